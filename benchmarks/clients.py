"""Many clients use the tab at once, for a bounded time, while a run is being written.

Target: no 5xx, and memory levels off. Exits 1 on a 5xx or a request that fails.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from logs import DEMO_LOGS, graph_records, scalars, write_run
from serving import Server, tensorboard

KEYS = (
    "catalog",
    "overview",
    "model/{a}",
    "variables/{a}",
    "ops/{a}",
    "attributes/{a}/0",
    "compare/{a}/{b}",
    "model/no-such-graph",
)
SAMPLES = 6


def browse(server: Server, seed: int, deadline: float) -> Counter[int]:
    choose, statuses = random.Random(seed).choice, Counter[int]()
    while time.monotonic() < deadline:
        ids = server.graph_ids()
        for _ in range(10):
            statuses[server.ask(choose(KEYS).format(a=choose(ids), b=choose(ids)))[0]] += 1
    return statuses


def train(path: Path, graphs: list[bytes], deadline: float) -> None:
    """Appends scalars and now and then a graph, pausing in the middle of records."""
    with path.open("ab", buffering=0) as file:
        for step in count():
            data = graphs[step % len(graphs)] if step % 25 == 0 else scalars(step, 9)
            for half in data[: len(data) // 2], data[len(data) // 2 :]:
                file.write(half)
                time.sleep(0.1)
            if time.monotonic() > deadline:
                return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--graphs", type=Path, default=DEMO_LOGS, help="where to take graphs from")
    args = parser.parse_args()
    graphs = graph_records(args.graphs)

    with tempfile.TemporaryDirectory() as folder:
        for number, graph in enumerate(graphs):
            write_run(Path(folder, f"run-{number}"), graph)
        live = write_run(Path(folder, "live"), b"")
        with tensorboard(Path(folder)) as server, ThreadPoolExecutor(args.clients + 1) as pool:
            deadline = time.monotonic() + args.seconds
            pool.submit(train, live, graphs, deadline)
            clients = [pool.submit(browse, server, seed, deadline) for seed in range(args.clients)]
            for _ in range(SAMPLES):
                time.sleep(args.seconds / SAMPLES)
                print(f"{server.megabytes():.0f} MB", flush=True)
            statuses = sum((client.result() for client in clients), Counter[int]())
    print("replies by status:", dict(sorted(statuses.items())))
    return int(max(statuses) >= 500)


if __name__ == "__main__":
    sys.exit(main())

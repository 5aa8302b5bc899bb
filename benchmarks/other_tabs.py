"""Times TensorBoard's own replies while the plugin analyses a large graph, and when it is idle."""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving import Server, tensorboard

import tb_structview as sv


def report_delays(name: str, server: Server, is_over: Callable[[], bool]) -> None:
    delays = []
    while not delays or not is_over():
        start = time.perf_counter()
        server.get("/data/plugin/scalars/tags")
        delays.append(1000 * (time.perf_counter() - start))
        time.sleep(0.02)
    print(f"{name:<10} median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a large graph")
    path = sv.find_graphs(parser.parse_args().source)[0].path

    with tempfile.TemporaryDirectory() as folder, tensorboard(Path(folder)) as server:
        deadline = time.monotonic() + 3
        report_delays("idle", server, lambda: time.monotonic() > deadline)
        shutil.copy(path, Path(folder, "graph.pb"))  # A name that TensorBoard itself passes over.
        graph = server.graph_ids()[0]
        with ThreadPoolExecutor(1) as pool:
            start = time.perf_counter()
            reply = pool.submit(server.ask, f"model/{graph}")
            report_delays("analysing", server, reply.done)
        status, body = reply.result()
        print(
            f"status {status}, {len(body) / 1e6:.1f} MB, after {time.perf_counter() - start:.1f} s"
        )
        print(f"{server.megabytes():.0f} MB resident")


if __name__ == "__main__":
    main()

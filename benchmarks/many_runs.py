"""Times listing a logdir of many runs, and grouping them by model in the tab.

Target: 500 runs listed in 2 s. The runs hold copies of a few graphs, each analysed once.
"""

import argparse
import tempfile
import time
from itertools import cycle
from pathlib import Path

from logs import DEMO_LOGS, graph_records, scalars, write_run
from serving import tensorboard

import tb_structview as sv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--scalars", type=int, default=2000, help="in each run")
    parser.add_argument("--graphs", type=Path, default=DEMO_LOGS, help="where to take graphs from")
    args = parser.parse_args()
    graphs, history = graph_records(args.graphs), scalars(1, 10) * (args.scalars // 10)

    with tempfile.TemporaryDirectory() as folder:
        for number, graph in zip(range(args.runs), cycle(graphs)):
            write_run(Path(folder, f"run-{number}"), graph + history)
        start = time.process_time()
        count = len(sv.find_graphs(folder))
        print(f"find_graphs  {time.process_time() - start:.2f} s of processor time, {count} graphs")

        with tensorboard(Path(folder)) as server:
            server.graph_ids()
            start = time.perf_counter()
            server.graph_ids()
            print(f"reload       {time.perf_counter() - start:.2f} s")
            start = time.perf_counter()
            while (overview := server.document("overview"))["done"] < overview["total"]:
                pass
            seconds = time.perf_counter() - start
            print(f"overview     {seconds:.1f} s, {len(overview['groups'])} models")


if __name__ == "__main__":
    main()

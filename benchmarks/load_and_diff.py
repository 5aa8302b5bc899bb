"""Times `load` with `to_dict`, and `diff`, against one bare Python pass over the same graph.

Targets at 100,000 ops: at most 3× each. Times are CPU seconds, the best of the runs.
"""

import argparse
import gc
import time
from collections.abc import Callable
from pathlib import Path

from graphs import TRAINED, read_graph_def, training_graph

import tb_structview as sv


def bare_pass(source: Path) -> list[list[int]]:
    """The least that any reader must do: parse the file, and resolve each node's inputs."""
    nodes = read_graph_def(source).node
    index = {node.name: place for place, node in enumerate(nodes)}
    return [[index[name.lstrip("^").partition(":")[0]] for name in node.input] for node in nodes]


def timed(work: Callable[..., object], *arguments: object) -> tuple[float, object]:
    gc.collect()  # Or the bare pass would pay to free the graphs of the run before.
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def describe(source: Path) -> sv.Structure:
    structure = sv.load(source)
    structure.to_dict()
    return structure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", type=Path, help="a graph and its edited twin")
    parser.add_argument("--ops", type=int, default=100_000, help="size to make, if none are given")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if len(options.graphs) not in (0, 2):
        parser.error("give two graphs or none")
    for kind in () if options.graphs else TRAINED:
        made = (training_graph(kind, options.ops, edited) for edited in (False, True))
        measure(*made, options.runs)
    if options.graphs:
        measure(*options.graphs, options.runs)


def measure(before: Path, after: Path, runs: int) -> None:
    passes, loads, diffs = [], [], []
    for _ in range(runs):
        passes.append(timed(bare_pass, before)[0])
        loads.append(timed(describe, before)[0])
        # Newly loaded, so that the diff pays for both canonical forms.
        seconds, changes = timed(
            lambda a, b: sv.diff(a, b).to_dict()["changes"], sv.load(before), sv.load(after)
        )
        diffs.append(seconds)

    floor, edits = min(passes), sum(change["part"] == "model" for change in changes)
    print(f"{before.name}, {len(read_graph_def(before).node):,} ops")
    print(f"bare pass       {floor:6.2f} s")
    print(f"load, to_dict   {min(loads):6.2f} s  {min(loads) / floor:4.1f}×")
    print(
        f"diff            {min(diffs):6.2f} s  {min(diffs) / floor:4.1f}×  model changes: {edits}"
    )


if __name__ == "__main__":
    main()

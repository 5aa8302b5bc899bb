"""Tiles one graph to growing sizes, and measures `load` with `to_dict` in a new process for each.

Targets for ten times the ops: at most 15× the time and 12× the memory; under 3 GB at a million.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from graphs import read_graph_def, residual_stack, tiled

# ru_maxrss would include this script's own peak, which a child inherits.
MEASURE = """
import re, sys, time
import tb_structview as sv
sv.load(sys.argv[1]).to_dict()
start = time.process_time()
sv.load(sys.argv[2]).to_dict()
seconds = time.process_time() - start
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure(warm_up: Path, graph: Path) -> tuple[float, float]:
    """CPU seconds without the imports, and the process's peak megabytes. Linux only."""
    output = subprocess.check_output([sys.executable, "-c", MEASURE, warm_up, graph], text=True)
    seconds, kilobytes = map(float, output.split())
    return seconds, kilobytes / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", type=Path, help="the tile; default: 10,000 ops, made")
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 10, 100])
    parser.add_argument("--runs", type=int, default=3, help="the best of these is reported")
    options = parser.parse_args()
    source = options.graph or residual_stack(10_000)
    tile = read_graph_def(source)

    previous = None
    with tempfile.TemporaryDirectory() as folder:
        for copies in options.copies:
            path = Path(folder, "tiled.pb")
            path.write_bytes(tiled(tile, copies))
            seconds, megabytes = min(measure(source, path) for _ in range(options.runs))
            line = f"{copies * len(tile.node):>10,} ops  {seconds:7.2f} s  {megabytes:6.0f} MB"
            if previous:
                line += (
                    f"  {seconds / previous[0]:4.1f}× time  {megabytes / previous[1]:4.1f}× memory"
                )
            print(line, flush=True)
            previous = seconds, megabytes


if __name__ == "__main__":
    main()

"""Grows graphs of several shapes, and measures each size in a new process. Linux only.

Targets for ten times the ops: at most 15× the time of each stage and 12× the memory; under 3 GB at
a million. Times are CPU seconds, the best of the runs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from shapes import SHAPES, serialized

# The first round pays for the imports. ru_maxrss would include the parent's peak.
MEASURE = """
import json, re, sys, time
import tb_structview as sv

def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start

for size in ("tiny", "full"):
    path, figures = f"{sys.argv[1]}/{size}", {}
    model, figures["load"] = timed(lambda: sv.load(f"{path}.pb"))
    _, figures["to_dict"] = timed(model.to_dict)
    peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    edited = sv.load(f"{path}-edited.pb")
    _, figures["diff"] = timed(lambda: sv.diff(model, edited).to_dict())
    _, figures["export"] = timed(lambda: sv.export_html(model, f"{path}.html"))
print(json.dumps(figures | {"MB": int(peak) / 1024}))
"""
TINY_OPS = 100


def measure(shape: str, ops: int, runs: int) -> dict[str, float]:
    """The seconds of each stage, and the peak megabytes of `load` and `to_dict`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, size in (("tiny", TINY_OPS), ("full", ops)):
            Path(folder, f"{name}.pb").write_bytes(serialized(shape, size))
            Path(folder, f"{name}-edited.pb").write_bytes(serialized(shape, size, edited=True))
        command = [sys.executable, "-c", MEASURE, folder]
        found = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    return {stage: min(run[stage] for run in found) for stage in found[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--ops", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for shape in options.shapes:
        previous = None
        for ops in options.ops:
            figures = measure(shape, ops, options.runs)
            cells = (
                f"{stage} {value:7.2f} "
                + (f"{value / previous[stage]:4.1f}×" if previous else " " * 5)
                for stage, value in figures.items()
            )
            print(f"{shape:12}{ops:>10,}", *cells, sep="  ", flush=True)
            previous = figures


if __name__ == "__main__":
    main()

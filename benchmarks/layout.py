"""Counts crossings and bends in the drawings of some graphs, and how many fit a window whole.

A bend is a piece of an edge that runs sideways. Edges that run together count once. Needs Node and
`npm ci` in frontend/. Text is taken to be 7 px a letter, as there is no browser to measure it.
"""

import argparse
import json
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from logs import DEMO_LOGS

import tb_structview as sv

FRONTEND = Path(__file__).resolve().parents[1] / "frontend"
COLUMNS = ("drawings", "whole", "edges", "crossings", "bends")
RUNNER = """
import { readFileSync } from "node:fs";
import { measure } from "./bench/measure";
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(measure)));
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", type=Path, default=sorted(DEMO_LOGS.iterdir()))
    documents = []
    for path in parser.parse_args().graphs:
        try:
            documents.append(sv.load(path)._documents.model())
        except sv.GraphError as error:
            print(f"Left out: {error}")
    script = FRONTEND / "bench" / ".measure.cjs"
    bundle = ["npx", "esbuild", "--bundle", "--platform=node", "--log-level=error"]
    subprocess.run(
        [*bundle, f"--outfile={script}"], input=RUNNER, text=True, cwd=FRONTEND, check=True
    )
    try:
        output = subprocess.check_output(["node", script], input=json.dumps(documents), text=True)
    finally:
        script.unlink()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for views in json.loads(output):
        for view, counts in views.items():
            totals[view].update(counts or {})
    print(f"{'':28}" + "".join(f"{column:>11}" for column in COLUMNS))
    for view, counts in totals.items():
        print(f"{view:28}" + "".join(f"{counts[column]:>11,}" for column in COLUMNS))


if __name__ == "__main__":
    main()

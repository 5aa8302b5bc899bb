"""Damages the demo's files at random. Each must give a result, or a GraphError that names it.

    python scripts/fuzz.py --seconds 300 [--only graphs|descriptions|results] [SOURCE...]

The first case to show each fault is kept in build/fuzz. Needs a system with SIGALRM.
"""

import argparse
import json
import random
import resource
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import damage

import tb_structview as sv
from tb_structview._analysis import guard
from tb_structview._results.run_graph import RunGraph
from tb_structview._results.runs import Runs
from tb_structview._sources.logged_graph import stored_size
from tb_structview._sources.payload import Payload
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.sweep.choice import Choice
from tb_structview._views.sweep.table import Sweep
from tb_structview._views.text.sweep import sweep_csv, sweep_markdown, sweep_text
from tb_structview._views.training import training_document

ROOT = Path(__file__).resolve().parents[1]
CASE_SECONDS = 20
MEMORY_BYTES = 4 * 1024**3
LARGEST_SEED_BYTES = 400_000


class Seed(NamedTuple):
    graph: sv.LoggedGraph
    payload: Payload
    structure: sv.Structure


def graph_case(seed: Seed, folder: Path, rng: random.Random) -> Callable[[], None]:
    path = folder / "graph"
    if seed.payload.weights is None:
        path.write_bytes(damage.damaged_file(seed.payload, rng))
    else:
        path.write_bytes(damage.damaged_weights_file(seed.graph.path.read_bytes(), rng))

    def read() -> None:
        structure = sv.load(path)
        found = sv.diff(seed.structure, structure)
        json.dumps([structure.to_dict(), found.to_dict()], allow_nan=False)
        sv.export_html([seed.structure, structure], path.with_suffix(".html"))

    return read


def description_case(seed: Seed, folder: Path, rng: random.Random) -> Callable[[], None]:
    path = folder / "description.json"
    description = seed.structure.to_dict()
    if rng.random() < 0.7:  # Layers are compared only where fingerprints differ.
        description = description | {"fingerprint": "sv1-" + "0" * 32}
    path.write_bytes(damage.damaged_description(description, rng))

    def read() -> None:
        for found in sv.diff(path, seed.structure), sv.diff(seed.structure, path):
            json.dumps([found.to_dict(), str(found)], allow_nan=False)

    return read


def results_case(seed: Seed, folder: Path, rng: random.Random) -> Callable[[], None]:
    """Two seeds of one trial, since the table averages them."""
    run = seed.graph.path.parent
    trial, analysis = run.parent if run.name == "train" else run, seed.structure._analysis
    for copy in folder / "seed_0", folder / "seed_1":
        for source in sorted(trial.rglob("*tfevents*")):
            path = copy / source.relative_to(trial)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(damage.damaged_results(source, rng))
        path = copy / "plugins" / "profile" / "1" / "host.xplane.pb"
        path.parent.mkdir(parents=True)
        path.write_bytes(damage.damaged_profile(list(analysis.graph.names), rng))

    def read() -> None:
        graphs, runs = sv.find_graphs(folder), Runs()
        places, sweep = [RunGraph.of(graph, folder) for graph in graphs], Sweep(runs)
        for graph in graphs:
            sweep.add(graph.id, graph.id, lambda: analysis)
        sweep.search(places)
        table, documents = sweep.table(Choice()), GraphDocuments(analysis, "GraphDef")
        texts = [write(table) for write in (sweep_text, sweep_csv, sweep_markdown)]
        trainings = [training_document(runs, place, documents) for place in places]
        json.dumps([table, texts, trainings], allow_nan=False)

    return read


CASES = {"graphs": graph_case, "descriptions": description_case, "results": results_case}


def attempt(read: Callable[[], None], folder: Path) -> str:
    """The outcome, which for a fault says where it was raised."""
    signal.alarm(CASE_SECONDS)
    try:
        read()
    except sv.GraphError as error:
        return "refused" if str(folder) in str(error) else f"FAULT names no file: {error}"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = [frames[0], *(frame for frame in frames if "tb_structview" in frame.filename)][-1]
        return f"FAULT {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    finally:
        signal.alarm(0)
    return "loaded"


class TooSlow(Exception):
    """Not TimeoutError, which the readers would report as a file that cannot be read."""


def time_out(*_: object) -> None:
    raise TooSlow


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=[ROOT / "demo_logs"])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "fuzz")
    args = parser.parse_args()
    signal.signal(signal.SIGALRM, time_out)
    guard.SURVIVED = ()  # A pass that fails is a fault, though a user would only get a warning.
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    args.output.mkdir(parents=True, exist_ok=True)

    graphs = [graph for source in args.sources for graph in sv.find_graphs(source)]
    seeds = [Seed(g, g.read(), sv.load(g)) for g in graphs if stored_size(g) <= LARGEST_SEED_BYTES]
    logged = [seed for seed in seeds if "tfevents" in seed.graph.path.name]
    kinds = [args.only] if args.only else [k for k in CASES if logged or k != "results"]
    rng, outcomes = random.Random(args.seed), Counter[str]()
    folder, deadline = args.output / f"case-{args.seed}", time.monotonic() + args.seconds
    while time.monotonic() < deadline:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        kind = rng.choice(kinds)
        seed = rng.choice(logged if kind == "results" else seeds)
        outcome = attempt(CASES[kind](seed, folder, rng), folder)
        outcomes[outcome] += 1
        if outcome.startswith("FAULT") and outcomes[outcome] == 1:
            kept = args.output / f"{args.seed}-{outcomes.total()}"
            shutil.copytree(folder, kept, dirs_exist_ok=True)
            print(f"{outcome}: {kept}", flush=True)
    print(dict(outcomes))
    return int(any(outcome.startswith("FAULT") for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())

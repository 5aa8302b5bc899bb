"""Times the table of a sweep, in the tab and from `list`.

Target: 500 runs of 1,000 steps in about 5 s, and four times the runs in four times as long. Each
run is laid out as Keras does it, with its own layer names, so every graph has to be analysed.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from logs import framed, write_run
from serving import tensorboard
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

SEEDS = 5


def model_record(run: int, units: int, depth: int) -> bytes:
    layers = [{"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 16]}}]
    for place, width in enumerate([units] * depth + [4]):
        config = {"name": f"dense_{10 * run + place}", "units": width, "activation": "relu"}
        layers.append({"class_name": "Dense", "config": config})
    model = {"class_name": "Sequential", "config": {"name": "net", "layers": layers}}
    event = Event(wall_time=1.0)
    value = event.summary.value.add(tag="keras")
    value.tensor.string_val.append(json.dumps(model).encode())
    value.metadata.plugin_data.plugin_name = "graph_keras_model"
    return framed(event)


def history(steps: int, tags: int, rng: random.Random) -> bytes:
    events = [Event(wall_time=1.0, step=step) for step in range(steps) for _ in range(tags)]
    for number, event in enumerate(events):
        value = event.summary.value.add(tag=f"epoch_loss{number % tags or ''}")
        value.tensor.dtype, value.metadata.plugin_data.plugin_name = 1, "scalars"
        value.tensor.tensor_shape.SetInParent()
        value.tensor.tensor_content = rng.randbytes(3) + b"\x3f"  # From 0.5 to 2.
    return b"".join(map(framed, events))


def write_sweep(folder: Path, runs: int, steps: int, tags: int) -> None:
    histories = [history(steps, tags, random.Random(seed)) for seed in range(7)]
    for run in range(runs):
        setting = run // SEEDS
        sizes = {"units": 16 + 8 * (setting // 4), "depth": 2 + setting % 4}
        summary = hparams_pb({**sizes, "seed": run % SEEDS})
        trial = folder / f"trial_{run}"
        write_run(trial, framed(Event(wall_time=1.0, summary=summary)))
        write_run(trial / "train", model_record(run, **sizes) + histories[run % 7])
        write_run(trial / "validation", histories[(run + 1) % 7])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--tags", type=int, default=1, help="in each of train and validation")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_sweep(Path(folder), args.runs, args.steps, args.tags)
        command = [sys.executable, "-m", "tb_structview", "list", folder, "--csv"]
        lines = subprocess.run(command, check=True, capture_output=True).stdout.count(b"\n")
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"list      {usage.ru_utime + usage.ru_stime:.1f} s of processor time, {lines - 1} rows"
        )

        with tensorboard(Path(folder)) as server:
            server.graph_ids()
            for name, key in ("table", "sweep/-/-"), ("reload", "sweep/-/-"), ("overview",) * 2:
                start, used, answered = time.perf_counter(), server.processor_seconds(), []
                is_done = False
                while not is_done:
                    document = server.document(key)
                    time.sleep(0.1 * (document["done"] < document["total"]))  # As the tab does.
                    is_done = document["done"] == document["total"]
                    answered.append(time.perf_counter() - start)
                work = f"{server.processor_seconds() - used:.1f} s of processor time"
                print(
                    f"{name:9} {answered[-1]:.1f} s, first rows after {answered[0]:.1f} s, {work}"
                )


if __name__ == "__main__":
    main()

"""Whatever sound records hold, the table and the training document are made, and are JSON."""

import json
import math
import random
import struct
from types import SimpleNamespace

import pytest

from tb_structview._views.sweep.choice import Choice
from tb_structview._views.text.sweep import sweep_csv, sweep_markdown, sweep_text
from tests.results.logs import LAYERS, curve, histograms, hparams, profile, sweep_of, training_of
from tests.results.test_training import capture
from tests.sources.files import dense_graph, graph_event, write_run

ODD_NUMBERS = (0, -0.0, 1e-320, 1e308, -1e308, math.inf, -math.inf, math.nan, -1, 2**63)


def damaged(data, rng):
    at = rng.randrange(len(data))
    number = struct.pack(rng.choice(["<d", "<d", ">d"]), rng.choice(ODD_NUMBERS))
    patch = rng.choice([number, number[4:], rng.randbytes(1), b"\xff" * 9, b""])
    return data[:at] + patch + data[at + max(1, len(patch)) :]


def odd_events(rng):
    events = [hparams(lr=rng.choice(ODD_NUMBERS), name="a"), profile(1, ("fc1/MatMul", 5, 8))]
    events += curve("loss", [rng.choice([1, 2, math.nan, 3e38]) for _ in range(3)], as_tensor=True)
    for tag in (f"{layer}.kernel{kind}" for layer in LAYERS for kind in ("", ".grad")):
        events += histograms(tag, [rng.choice([0.1, 9, *ODD_NUMBERS]) for _ in range(2)])
    for step in range(2):
        events += curve("val_loss", [0], step, as_tensor=True)
        tensor = events[-1].summary.value[0].tensor
        tensor.dtype, tensor.tensor_content = 2, struct.pack("<d", rng.choice(ODD_NUMBERS))
    for data in (event.SerializeToString() for event in events):
        changed = damaged(data, rng) if rng.random() < 0.3 else data
        yield SimpleNamespace(SerializeToString=lambda changed=changed: changed)


@pytest.mark.parametrize("seed", range(4))
def test_any_results_give_documents(tmp_path, seed, rounds=10):
    rng = random.Random(seed)
    for _ in range(rounds):
        for name in "a_seed1", "a_seed2", "b":
            write_run(tmp_path / name, graph_event(dense_graph(24, LAYERS)), *odd_events(rng))
        path = capture(tmp_path / "a_seed1", ("fc1/MatMul:MatMul", 0, 9), ("fc2/Relu:Relu", 1, 2))
        path.write_bytes(damaged(path.read_bytes(), rng))
        table = sweep_of(tmp_path).table(Choice())
        json.dumps([table, training_of(tmp_path)[0]], allow_nan=False)
        assert sum(len(row["runs"]) for row in table["rows"]) == 3
        assert all(
            "a_seed" in write(table).replace("\\", "")
            for write in (sweep_text, sweep_csv, sweep_markdown)
        )

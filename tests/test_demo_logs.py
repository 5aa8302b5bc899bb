"""The committed demo shows what each run's name promises."""

from pathlib import Path

import pytest

import tb_structview as sv
from tests.results.logs import rows_of

DEMO_LOGS = Path(__file__).resolve().parents[1] / "demo_logs"
MAX_BYTES = 3_000_000


def described(run):
    return sv.load(DEMO_LOGS / run).to_dict()


def test_the_demo_is_small():
    assert sum(path.stat().st_size for path in DEMO_LOGS.rglob("events*")) < MAX_BYTES


def test_only_the_sharing_bug_has_a_finding():
    found = {
        run.name: described(run.name)["findings"] for run in DEMO_LOGS.iterdir() if run.is_dir()
    }
    kinds = [(run, finding["kind"]) for run, findings in found.items() for finding in findings]
    assert kinds == [("siamese_sharing_bug", "duplicated-weights")]


@pytest.mark.parametrize(
    ("run", "layers", "loops", "looms", "repeats", "most_sites"),
    [
        ("fold_style", 6, 1, 1, [], 1),
        ("rnn_while_loop", 3, 1, 0, [], 1),
        ("rnn_unrolled", 3, 0, 0, [8], 8),
        ("cnn_train_and_validation", 4, 0, 0, [], 2),
        ("resnet_before", 11, 0, 0, [4], 1),
        ("keras3_transformer", 22, 0, 0, [4], 1),
        ("torch_transformer", 57, 0, 0, [6], 1),
        ("tf_function_autoencoder", 4, 0, 0, [], 1),
    ],
)
def test_each_run_has_its_structure(run, layers, loops, looms, repeats, most_sites):
    found = described(run)
    assert [len(found[key]) for key in ("layers", "loops", "looms")] == [layers, loops, looms]
    assert [repeat["count"] for repeat in found["repeats"]] == repeats
    assert max(layer["sites"] for layer in found["layers"]) == most_sites


def test_the_sweep_has_a_best_edit_and_a_fault():
    rows = rows_of(DEMO_LOGS / "sweep")
    assert list(rows)[:2] == ["baseline_0", "wide_skip"] and rows["wide_skip"]["like"] == "wide"
    found = [(name, each["kind"]) for name, row in rows.items() for each in row["findings"]]
    assert found == [("deep_sigmoid", "vanishing-gradients")]


def test_the_transformer_has_fewer_key_value_heads_and_another_rotary_base():
    found = str(sv.diff(DEMO_LOGS / "torch_transformer", DEMO_LOGS / "torch_transformer_edited"))
    assert "8 → 2 key-value heads" in found and "10,000 → 500,000" in found


def test_the_pair_differs_by_two_edits():
    changes = sv.diff(DEMO_LOGS / "resnet_before", DEMO_LOGS / "resnet_after").to_dict()["changes"]
    assert len([change for change in changes if change["part"] == "model"]) == 2


@pytest.mark.parametrize("has_weaver", [True, False])
@pytest.mark.parametrize("max_depth", [None, 3])
def test_the_demo_loom_is_read_in_each_of_its_forms(max_depth, has_weaver):
    from scripts.demo.layers import Dense, tf1_graph
    from scripts.demo.loom import Loom, LoomOp, TypeShape

    leaf, node = TypeShape("float32", (4,)), TypeShape("float32", (6,))
    with tf1_graph() as graph:
        lift, merge = Dense("lift", 4, 6), Dense("merge", 6, 6)
        ops = [
            LoomOp("lift", [leaf], [node], lambda x: [lift(x)]),
            LoomOp("merge", [node, node], [node], lambda left, right: [merge(left + right)]),
        ]
        loom = Loom(ops, max_depth)
        Dense("score", 6, 1)(loom.outputs[node])
    graph_def = graph.as_graph_def(add_shapes=True)
    if has_weaver:
        loom.add_weaver(graph_def)
    found = sv.load(graph_def).to_dict()
    assert (len(found["looms"]), len(found["loops"])) == (1, 0 if max_depth else 1)
    assert {"from": "lift", "to": "merge", "inferred": True} in found["layer_edges"]


def test_a_stored_recording_is_the_model_that_is_captured_today():
    """The file was written by version 1 of the format, as those that users keep were."""
    from scripts.demo.pytorch import language_model

    sv.assert_same_model(described("torch_transformer"), language_model(edited=False))

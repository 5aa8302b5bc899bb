import json

import pytest

import tb_structview as sv
from tests.api.models import logged, saved, two_towers, under_scope
from tests.sources.files import dense_graph


def test_every_kind_of_source_gives_the_same_description(tmp_path):
    run = logged(tmp_path / "run")
    (found,) = sv.find_graphs(run)
    file = saved(tmp_path / "graph.pb", dense_graph())
    expected = sv.load(dense_graph()).to_dict()
    for source in (run, str(run), found, found.id, file, sv.load(run)):
        assert sv.load(source).to_dict() == expected


def test_a_structure_can_be_narrowed_to_a_scope():
    whole = sv.load(two_towers(24, 48))
    assert sv.load(whole, scope="b").fingerprint == sv.load(dense_graph(48)).fingerprint


@pytest.mark.parametrize("source", ["no/such/logs", "", 5, None, b"bytes", {"a": 1}, [1]])
def test_what_is_no_graph_raises_graph_error(source):
    with pytest.raises(sv.GraphError):
        sv.load(source)
    with pytest.raises(sv.GraphError):
        sv.diff(dense_graph(), source)


def test_a_structure_describes_itself(tmp_path):
    structure = sv.load(logged(tmp_path / "run"))
    assert repr(structure) == "<Structure of run: GraphDef, 2 layers, 264 trainable parameters>"
    assert "hidden Dense 24 · relu 192" in " ".join(str(structure).split())
    assert (structure.trainable_parameters, structure.warnings) == (264, ())


def test_a_diff_as_data():
    found = sv.diff(dense_graph(24), dense_graph(48))
    data = found.to_dict()
    (change,) = data.pop("changes")
    assert data == {
        "schema": 1,
        "verdict": "different",
        "reason": "",
        "unseen": [],
        "caveats": [],
        "warnings": [],
        "parameters": {"a": 264, "b": 528, "change": 264},
        "trainable_parameters": {"a": 264, "b": 528, "change": 264},
        "parameters_text": "Trainable parameters: 264 → 528 (+264)",
        "flops": {"a": 528, "b": 1056, "message": "+100% FLOPs (528 → 1.06 k at input 1×8)"},
        "same_layers": False,
        "compared_by": "ops",
        "unchecked": [],
        "renames": [],
    }
    assert (change["part"], change["message"]) == ("model", "hidden: 24 → 48 units")
    assert change["layers_a"][0] == change["layers_b"][0] == "hidden"
    assert change["consequences"] == ["logits: input 24 → 48"]
    assert "hidden/kernel" in [difference["op_a"] for difference in change["differences"]]
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()
    assert repr(found) == "<Diff, different: hidden: 24 → 48 units>"


def test_renames_are_listed_and_keep_the_model_the_same():
    found = sv.diff(dense_graph(), dense_graph(layers=("first", "logits")))
    assert (found.verdict, found.same_model) == ("same-model", True)
    assert found.to_dict()["renames"] == [{"a": "hidden", "b": "first"}]


def test_assert_same_model_lists_the_changes():
    sv.assert_same_model(dense_graph(), under_scope("v2", dense_graph()))
    with pytest.raises(AssertionError, match="hidden: 24 → 48 units"):
        sv.assert_same_model(dense_graph(24), dense_graph(48))

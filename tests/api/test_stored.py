import json

import pytest

import tb_structview as sv
from tests.api.models import under_scope
from tests.sources.files import dense_graph, keras_json, write

STORED = sv.load(dense_graph()).to_dict()


def messages(a, b):
    return [change["message"] for change in sv.diff(a, b).to_dict()["changes"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [json.dumps(STORED), STORED["fingerprint"] + "\r\n"], ids=len)
def test_stored_files_are_read_as_shells_save_them(tmp_path, text, encoding):
    path = write(tmp_path / "stored", text.encode(encoding))
    assert sv.diff(path, under_scope("v2", dense_graph())).verdict == "same-model"
    assert sv.diff(dense_graph(48), path).verdict == "different"


def test_the_verdict_says_that_it_rests_on_fingerprints():
    (caveat,) = sv.diff(STORED["fingerprint"], dense_graph()).to_dict()["caveats"]
    assert "fingerprints" in caveat


def test_a_resized_layer_is_one_change_with_its_consequence():
    (change,) = sv.diff(STORED, dense_graph(48)).to_dict()["changes"]
    assert change["message"] == "hidden: 24 → 48 units"
    assert change["consequences"] == ["logits: 72 → 144 parameters"]


def test_an_inserted_layer_is_found_though_automatic_names_shift():
    before = sv.load(dense_graph(layers=("dense", "dense_1"))).to_dict()
    after = dense_graph(layers=("dense", "dense_1", "dense_2"))
    assert messages(before, after) == ["dense_1 added"]
    assert messages(after, before) == ["dense_1 removed"]
    assert sv.diff(before, after).to_dict()["renames"] == [{"a": "dense_1", "b": "dense_2"}]


def test_a_skip_connection_is_one_rewiring():
    def model(skipped_from):
        graph = dense_graph(8, layers=("a", "b", "logits"))
        graph.node.add(name="sum", op="Add", input=["b/Relu", skipped_from])
        next(node for node in graph.node if node.name == "logits/MatMul").input[0] = "sum"
        return graph

    (change,) = sv.diff(sv.load(model("x")).to_dict(), model("a/Relu")).to_dict()["changes"]
    assert (change["kind"], change["consequences"]) == ("rewired", ["a now feeds logits"])


def test_an_edit_that_no_layer_shows_is_still_different():
    edited = dense_graph()
    edited.node.add(name="Neg", op="Neg", input=["logits/Relu"])
    (message,) = messages(STORED, edited)
    assert "layers are alike" in message


def test_another_scheme_is_undecided_and_fails_the_assertion():
    old = "sv0-" + STORED["fingerprint"].partition("-")[2]
    assert sv.diff(old, dense_graph()).verdict == "undecided"
    with pytest.raises(AssertionError, match="sv0"):
        sv.assert_same_model(old, dense_graph())


def test_another_dialect_is_undecided_as_it_is_between_graphs(tmp_path):
    path = write(tmp_path / "model.json", keras_json())
    assert sv.diff(STORED, path).verdict == sv.diff(dense_graph(), path).verdict == "undecided"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"schema": 2}, "schema 2"),
        ({"fingerprint": "sv1-12"}, "not a fingerprint"),
        ({"fingerprint": None}, "damaged"),
        ({"layers": [{"name": "a"}]}, "lacks 'form'"),
        ({"layers": "many"}, "damaged"),
        ({"layer_edges": [{"from": [], "to": "a"}]}, "damaged"),
        ({"layer_edges": 7}, "damaged"),
        ({"other_mode": {"dropouts": [{"name": "a", "rate": 10**400}]}}, "damaged"),
        ({"trainable_parameters": "264"}, "damaged"),
        ({"trainable_parameters": 10**400}, "over 100 digits"),
    ],
)
def test_a_damaged_description_names_its_fault(damage, cause):
    with pytest.raises(sv.GraphError, match=cause):
        sv.diff({**STORED, **damage}, dense_graph())


def test_text_around_a_description_is_named_as_the_cause(tmp_path):
    path = write(tmp_path / "stored.json", f"```json\n{json.dumps(STORED)}\n```")
    with pytest.raises(sv.GraphError, match="other text before or around"):
        sv.diff(path, dense_graph())


def test_a_file_cut_short_is_refused(tmp_path):
    path = write(tmp_path / "stored.json", json.dumps(STORED)[:200])
    with pytest.raises(sv.GraphError, match=r"stored\.json: is not valid JSON"):
        sv.diff(path, dense_graph())


def test_keras_json_that_says_fingerprint_is_still_a_graph(tmp_path):
    path = write(tmp_path / "model.json", keras_json().replace('"net"', '"fingerprint"'))
    assert sv.diff(path, path).verdict == "identical"

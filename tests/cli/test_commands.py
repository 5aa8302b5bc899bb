import json

import pytest

import tb_structview as sv
from tests.api.models import logged, saved, two_towers, under_scope, with_validation_copy
from tests.sources.files import EVENTS, dense_graph, keras_json, write

pytestmark = pytest.mark.usefixtures("runs")


def rows(text):
    """The lines, without their alignment."""
    return [" ".join(line.split()) for line in text.splitlines()]


def test_summary_prints_the_layers_in_order(command):
    status, out, err = command("summary", "logs/base")
    assert (status, err) == (0, "")
    assert rows(out)[:7] == [
        "2 layers, 264 trainable parameters (GraphDef, 7 ops)",
        "528 FLOPs, 108 B of activations at input 1×8",
        "",
        "Parameters FLOPs Activations",
        "x input ?×8",
        "hidden Dense 24 · relu 192 384 96 B",
        "logits Dense 3 · relu 72 144 12 B",
    ]


def test_summary_shows_one_step_of_a_repeat(command, runs):
    logged(runs / "deep", units=8, layers=(*(f"block_{index}" for index in range(6)), "logits"))
    out = command("summary", "logs/deep").out
    assert "× 6" in out
    assert out.count("─ block_") == 1


def test_a_long_summary_does_not_repeat_a_shared_scope(command, runs, monkeypatch):
    monkeypatch.setattr("tb_structview._views.text.summary._LONG_TREE_ROWS", 3)
    graph = dense_graph(layers=("net/hidden", "net/logits"))
    graph.MergeFrom(under_scope("again", graph, shared_variables=True))
    path = saved(runs / "twice.pb", graph)
    abridged, whole = command("summary", path).out, command("summary", path, "--all").out
    assert (abridged.count("─ hidden"), abridged.count("as above")) == (1, 1)
    assert (whole.count("─ hidden"), whole.count("as above")) == (2, 0)


def test_summary_stops_at_a_depth(command, runs):
    logged(runs / "nested", layers=("encoder/inner", "encoder/outer", "logits"))
    assert "├─ inner" in command("summary", "logs/nested").out
    assert "inner" not in command("summary", "logs/nested", "--depth", 1).out


def test_summary_json_is_the_description(command):
    assert (
        json.loads(command("summary", "logs/base", "--json").out) == sv.load("logs/base").to_dict()
    )


def test_warnings_stay_out_of_json(command):
    status, out, err = command("summary", "logs", "--json")
    assert (status, json.loads(out)["schema"]) == (0, 1)
    assert err.startswith("warning: The folder holds 3 runs")


def test_variables_are_grouped_by_scope_in_natural_order(command, runs):
    logged(runs / "nested", layers=("net/fc10", "net/fc2", "logits"))
    assert rows(command("variables", "logs/nested").out) == [
        "Variable Shape Dtype Role Size",
        "logits/kernel 24×3 float32 trainable 72",
        "net/ 768",
        "├─ fc2/kernel 24×24 float32 trainable 576",
        "└─ fc10/kernel 8×24 float32 trainable 192",
        "",
        "trainable: 3 variables, 840 values",
    ]


def test_variables_say_what_is_shared(command, runs):
    path = saved(runs / "both.pb", with_validation_copy())
    assert command("variables", path).out.count("shared by 2 sites") == 2
    first = json.loads(command("variables", path, "--json").out)[0]
    assert (first["name"], first["layers"], first["sites"]) == ("hidden/kernel", ["hidden"], 2)


def test_fingerprint_prints_one_a_line(command):
    base, rerun, wide = command("fingerprint", "logs/base", "logs/rerun", "logs/wide").out.split()
    assert base == rerun == sv.load("logs/base").fingerprint != wide


def test_diff_prints_the_edit_and_exits_1(command):
    status, out, _ = command("diff", "logs/base", "logs/wide")
    assert status == 1
    assert rows(out)[:2] == [
        "Different: 1 change to the model",
        "Trainable parameters: 264 → 528 (+264)",
    ]
    assert "~ hidden: 24 → 48 units" in out
    assert "so logits: input 24 → 48" in out
    assert "hidden/kernel" not in out
    assert "hidden/kernel" in command("diff", "logs/base", "logs/wide", "--verbose").out


def test_diff_of_the_same_model_exits_0(command):
    status, out, _ = command("diff", "logs/base", "logs/rerun", "--json")
    assert (status, json.loads(out)["verdict"]) == (0, "identical")


def test_an_undecided_diff_exits_3_with_the_reason(command, runs):
    status, out, _ = command("diff", write(runs / "model.json", keras_json()), "logs/base")
    assert (status, rows(out)[0]) == (3, "Different layers: 2 changes")
    assert "op by op" in out


@pytest.mark.parametrize(("units", "status"), [(24, 0), (48, 1)])
def test_diff_takes_a_scope_for_each_side(command, runs, units, status):
    path = saved(runs / "towers.pb", two_towers(24, units))
    assert command("diff", path, path, "--scope-a", "a", "--scope-b", "b").status == status


def test_diff_checks_a_stored_summary(command, runs):
    stored = write(runs / "stored.json", command("summary", "logs/base", "--json").out)
    assert command("diff", stored, "logs/rerun").status == 0
    assert "hidden: 24 → 48 units" in command("diff", stored, "logs/wide").out
    assert command("diff", stored, "logs/wide", "--scope-a", "hidden").status == 2
    assert "no graph to draw" in command("diff", stored, "logs/wide", "--html", "x.html").err


def test_list_groups_runs_by_model(command):
    assert rows(command("list", "logs").out) == [
        "Model 1: 2 layers (dense), 264 trainable parameters",
        f"graph GraphDef logs/base/{EVENTS}#1",
        f"graph GraphDef logs/rerun/{EVENTS}#1",
        "",
        "Model 2: 2 layers (dense), 528 trainable parameters",
        "against model 1: hidden: 24 → 48 units",
        f"graph GraphDef logs/wide/{EVENTS}#1",
        "",
        "3 graphs, 2 models",
    ]


def test_listed_ids_are_sources(command):
    listed = json.loads(command("list", "logs", "--json").out)
    ids = command("list", "logs", "--ids").out.split()
    assert ids == [graph["id"] for graph in listed]
    assert command("fingerprint", *ids).out.split() == [graph["fingerprint"] for graph in listed]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["--min-parameters", "0.5k"], ["wide"]),
        (["--max-parameters", "264"], ["base", "rerun"]),
        (["--name", "RERUN"], ["rerun"]),
        (["--name", "dense 48"], ["wide"]),
        (["--kind", "dense"], ["base", "rerun", "wide"]),
        (["--kind", "dense", "--kind", "attention"], []),
    ],
)
def test_list_filters(command, options, kept):
    listed = json.loads(command("list", "logs", "--json", *options).out)
    assert [graph["run"] for graph in listed] == kept


def test_list_goes_on_past_a_bad_graph(command, runs):
    clashing = dense_graph()
    clashing.node.add(name="hidden/Relu", op="Tanh", input=["x"])
    saved(runs / "bad" / "graph.pb", clashing)
    status, out, err = command("list", "logs")
    assert (status, rows(out)[-1]) == (0, "3 graphs, 2 models")
    assert "hidden/Relu" in err
    assert command("list", "logs/bad").status == 2


def test_list_of_an_empty_folder_is_no_error(command, runs):
    (runs / "empty").mkdir()
    assert command("list", "logs/empty", "--json") == (0, "[]\n", "")


@pytest.mark.parametrize(
    "arguments",
    [
        ["summary", "missing"],
        ["variables", "missing"],
        ["fingerprint", "missing"],
        ["list", "missing"],
        ["view", "missing"],
        ["diff", "logs/base", "missing"],
        ["export", "missing", "-o", "out.html"],
        ["export", "logs/base", "-o", "missing/out.html"],
        ["summary", "logs/base", "--scope", "missing"],
    ],
    ids=" ".join,
)
def test_bad_input_is_one_line_and_status_2(command, arguments):
    status, out, err = command(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert err.startswith("error: ")
    assert "missing" in err


@pytest.mark.parametrize(
    "arguments", [[], ["sumary"], ["diff", "logs"], ["list", "logs", "--min-parameters", "many"]]
)
def test_bad_usage_is_status_2(command, arguments):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert "Usage:" in err


def test_a_crash_is_not_mistaken_for_a_difference(command, monkeypatch):
    monkeypatch.setattr("tb_structview._api.diffs.compare", lambda a, b: 1 / 0)
    status, _, err = command("diff", "logs/base", "logs/wide")
    assert status == 2
    assert "ZeroDivisionError" in err


@pytest.mark.parametrize("name", ["summary", "variables", "list", "diff"])
def test_names_cannot_drive_the_terminal(command, runs, name):
    logged(runs / "z\x1b[2J", units=5, layers=("\x1b]0;title\x07\nforged", "logits"))
    sources = {"list": ["logs"], "diff": ["logs/base", "logs/z\x1b[2J", "-v"]}
    out = command(name, *sources.get(name, ["logs/z\x1b[2J"])).out
    assert r"\x1b]0;title\x07\nforged" in out
    assert "\x1b" not in out

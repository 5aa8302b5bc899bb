"""The graphs are written by scripts/make_torch_fixtures.py."""

import contextlib
import gzip
import json
from pathlib import Path

import pytest
from google.protobuf import json_format
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.compat.proto.graph_pb2 import GraphDef

import tb_structview as sv
from tb_structview._importers import import_graph
from tb_structview._importers.pytorch.nodes import CONSTANT, Node, literal
from tb_structview._importers.writers import is_pytorch
from tb_structview._layer_wording import layer_text
from tb_structview._sources.payload import Format, Payload
from tests.sources.files import graph_event, write_run

FIXTURES = json.loads(gzip.decompress(Path(__file__).with_name("graphs.json.gz").read_bytes()))


def graph_def(name):
    return json_format.ParseDict(FIXTURES[name]["graph"], GraphDef())


def imported(name):
    return import_graph(Payload(name, Format.GRAPH_DEF, graph_def(name)))


def described(name):
    return sv.load(graph_def(name)).to_dict()


def sites(name):
    return {layer["name"]: layer["sites"] for layer in described(name)["layers"]}


def forms(name):
    return {layer.name: layer_text(layer.spec) for layer in imported(name).declared_layers.values()}


def shapes(name):
    return {variable.name: variable.shape for variable in imported(name).variables.values()}


def test_only_torchscript_graphs_are_recognised():
    tensorflow = GraphDef()
    tensorflow.node.add(name="x", op="Placeholder")
    assert is_pytorch(graph_def("cnn"))
    assert not is_pytorch(tensorflow)
    assert not is_pytorch(GraphDef())


@pytest.mark.parametrize("name", FIXTURES)
def test_variables_have_their_real_names_and_no_wrong_size(name):
    graph = imported(name)
    assert graph.warnings == ()
    assert len(set(graph.names)) == len(graph)
    for variable in graph.variables.values():
        real = FIXTURES[name]["shapes"][variable.name.replace("/", ".")]
        if variable.shape is not None:
            assert all(
                size in (None, true) for size, true in zip(variable.shape, real, strict=True)
            )


@pytest.mark.parametrize("name", ["cnn", "unet", "transformer", "lstm_cell", "one_linear"])
def test_activations_prove_every_shape(name):
    assert all(shape and None not in shape for shape in shapes(name).values())


def test_sizes_that_activations_do_not_prove_stay_unknown():
    assert shapes("cnn_stride_2")["features/0/weight"] == (4, 3, None, None)
    assert shapes("untied")["embed/weight"] == (None, 6)
    assert described("untied")["trainable_parameters"] is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cnn", {"features/0": "Conv 3×3, 4", "features/1": "BatchNorm 4", "fc": "Dense 7"}),
        ("lstm", {"rnn": "Bidirectional LSTM 8, 2 layers", "embed": "Embedding 6"}),
        ("gru", {"rnn": "GRU 8"}),
        ("lstm_cell", {"cell": "LSTM 8"}),
        ("unet", {"grow": "ConvTranspose 2×2, 4 /2"}),
        ("transformer", {"decoder/layers/1/multihead_attn": "Attention 2 heads"}),
        ("fused", {"layers/2/self_attn": "Attention 2 heads", "layers/2/linear2": "Dense 8"}),
    ],
)
def test_layers_have_the_form_a_person_would_give(name, expected):
    assert expected.items() <= forms(name).items()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lstm_cell", {"cell": 4}),
        ("tied", {"embed": 1, "out": 1}),
        ("tuple_input", {"fc": 2}),
        ("functional_layers", {"w1": 1, "w2": 1}),
        ("one_linear", {"Linear": 1}),
        ("bare_parameters", {"token": 1, "position": 1, "fc": 1, "projection": 1}),
        ("odd_names", dict.fromkeys(["weight", "bias", "relu", "heads.left", "heads.right"], 1)),
    ],
)
def test_layers_and_their_sites(name, expected):
    assert sites(name) == expected


def test_ops_lie_in_the_module_list_that_holds_their_module():
    graph = imported("unet")
    activations = [name for name in graph.names if name.endswith("/tanh")]
    assert activations == ["down/0/tanh", "down/1/tanh", "up/1/tanh", "up/0/tanh"]


def test_the_members_of_a_dictionary_or_tuple_are_the_inputs():
    def inputs(name):
        graph = imported(name)
        found = [op for op, op_type in enumerate(graph.types) if op_type == "Placeholder"]
        return {graph.names[op]: graph.details.shape(op) for op in found}

    assert inputs("dictionary_input") == {"image": (3, 4), "gain": (3, 1)}
    assert list(inputs("tuple_input").values()) == [(3, 4), (3, 4)]


def test_a_scripted_loop_hides_its_parameters():
    assert described("scripted_loop")["trainable_parameters"] is None
    assert "scripted" in imported("scripted_loop").unseen[0].what


def test_constants_are_folded_into_named_attributes():
    graph = imported("cnn_stride_2")
    attributes = graph.details.attributes(graph.types.index("aten::_convolution"))
    assert (attributes["stride"], attributes["padding"]) == ((2, 2), (0, 0))
    assert not [op_type for op_type in graph.types if op_type.startswith("prim::")]


def test_statistics_and_masks_are_state():
    variables = described("cnn")["variables"] + described("bare_parameters")["variables"]
    state = [v["name"].replace("/", ".") for v in variables if v["role"] == "state"]
    assert state == ["features.1.running_mean", "features.1.running_var", "mask"]


def test_layers_that_are_written_out_are_recognised():
    found = described("written_out")
    assert {layer["name"]: layer["form"] for layer in found["layers"]} == {
        "rms_norm": "RMSNorm",
        "pruned": "Dense 5 · relu6",
        "bias_table": "Bias",
    }
    assert [v["name"] for v in found["variables"] if v["role"] == "state"] == ["places"]


@pytest.mark.parametrize("name", ["transformer", "fused"])
def test_stacked_blocks_repeat(name):
    repeats = described(name)["repeats"]
    assert {(repeat["count"], repeat["shared_weights"]) for repeat in repeats} == {(3, False)}


@pytest.mark.parametrize("name", ["cnn_batch_5", "cnn_in_place"])
def test_same_model(name):
    sv.assert_same_model(graph_def("cnn"), graph_def(name))


def test_every_other_pair_of_models_differs():
    names = set(FIXTURES) - {"cnn_batch_5", "cnn_in_place"}
    assert len({sv.load(graph_def(name)).fingerprint for name in names}) == len(names)


def test_a_missing_node_is_reported():
    damaged = graph_def("cnn")
    del damaged.node[0]
    assert "Missing values" in import_graph(Payload("x", Format.GRAPH_DEF, damaged)).warnings[0]


@settings(max_examples=150)
@given(
    st.sampled_from(["cnn", "lstm", "fused", "bare_parameters", "slice_write_relu"]), st.randoms()
)
def test_a_damaged_graph_gives_a_result_or_a_graph_error(name, random):
    damaged = graph_def(name)
    for _ in range(3):
        node, other = random.choice(damaged.node), random.choice(damaged.node)
        field = random.choice(["op", "name", "input", "attr", "_output_shapes"])
        if field in ("op", "name"):
            setattr(node, field, getattr(other, field))
        elif field == "input":
            node.input[:] = [other.name if random.random() < 0.5 else n for n in node.input]
        else:
            node.attr[field].CopyFrom(other.attr[field])
    with contextlib.suppress(sv.GraphError):
        assert sv.load(damaged).to_dict()["schema"] == 1


def test_a_logged_graph_is_listed_as_pytorch(tmp_path):
    write_run(tmp_path, graph_event(graph_def("cnn")))
    assert [graph.format for graph in sv.find_graphs(tmp_path)] == ["PyTorch"]


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("tensor(4)", 4),
        ("tensor(0.5000, dtype=torch.float64)", 0.5),
        ("tensor(1.0000e-05, dtype=torch.float64)", 1e-5),
        ("tensor(4, dtype=torch.uint8)", "tensor(4, dtype=torch.uint8)"),
    ],
)
def test_a_python_number_is_shown_as_it_was_written(printed, value):
    assert literal(Node((), "Net", CONSTANT, (), f"{{ value : {printed}}}", [("1", ())])) == value

"""Graphs as tools leave them: quantized, folded, stripped, compiled, or exported for a browser."""

import json

import pytest
from google.protobuf import json_format
from tensorboard.compat.proto import graph_pb2, types_pb2

import tb_structview as sv
from tests.importers.tensorflow.building import (
    FLOAT,
    Value,
    const,
    node,
    placeholder,
    shape,
    tensor,
)


def load(nodes):
    return sv.load(graph_pb2.GraphDef(node=nodes))


def network(weight):
    """Two dense layers. `weight` gives the nodes that stand for one weight."""
    nodes, source = [placeholder("x", -1, 8)], "x"
    for name in "ab":
        nodes += [*weight(f"{name}/p", 8, 8), *weight(f"{name}/q", 8)]
        nodes.append(node(f"{name}/MatMul", "MatMul", source, f"{name}/p"))
        nodes.append(node(f"{name}/BiasAdd", "BiasAdd", f"{name}/MatMul", f"{name}/q"))
        source = f"{name}/BiasAdd"
    return nodes


def quantized(high):
    def weight(name, *sizes):
        values = Value(tensor=tensor(sizes, types_pb2.DT_QUINT8, int_val=[int(high)]))
        return [
            node(f"{name}_bytes", "Const", dtype=Value(type=types_pb2.DT_QUINT8), value=values),
            const(f"{name}_low", value=0.0),
            const(f"{name}_high", value=high),
            node(name, "Dequantize", f"{name}_bytes", f"{name}_low", f"{name}_high"),
        ]

    return weight


def plain(value):
    return lambda name, *sizes: [const(name, *sizes, value=value)]


def sizes(structure):
    return {layer["name"]: layer["parameters"] for layer in structure.to_dict()["layers"]}


@pytest.mark.parametrize("weight", [plain, quantized])
def test_constants_used_as_kernels_and_biases_are_weights_whatever_their_names(weight):
    first, retrained = load(network(weight(1.0))), load(network(weight(2.0)))
    assert sizes(first) == {"a": 72, "b": 72}
    assert first.fingerprint == retrained.fingerprint
    assert sv.diff(first, retrained).to_dict()["changes"] == []


def test_a_constant_table_in_a_folded_graph_is_an_embedding():
    _, *layers = network(plain(1.0))
    lookup = [placeholder("ids", -1), const("words/p", 9, 8), node("x", "Gather", "words/p", "ids")]
    assert sizes(load([*lookup, *layers])) == {"words": 72, "a": 72, "b": 72}


def test_fixed_filters_without_biases_keep_their_values():
    def filters(value):
        products = [node("y", "MatMul", "x", "dct"), node("z", "MatMul", "y", "mel")]
        return load(
            [
                placeholder("x", -1, 8),
                const("dct", 8, 8),
                const("mel", 8, 8, value=value),
                *products,
            ]
        )

    assert sv.diff(filters(1.0), filters(2.0)).verdict == "different"


def test_stripped_weights_leave_layers_of_unknown_size():
    stripped = load([*network(lambda *_: []), node("y", "Mean", "b/BiasAdd", "y/axis")])
    assert sizes(stripped) == {"a": None, "b": None}
    assert stripped.trainable_parameters is None
    assert [entry["name"] for entry in stripped.to_dict()["inputs"]] == ["x"]


def test_a_tensorflow_js_graph_has_fused_layers_and_no_values(tmp_path):
    fused = Value(list={"s": [b"BiasAdd", b"Relu"]})
    nodes = [n for n in network(plain(0.0)) if n.op in ("Placeholder", "Const")]
    nodes.append(node("a/fused", "_FusedMatMul", "x", "a/p", "a/q", fused_ops=fused))
    nodes.append(node("b/fused", "_FusedMatMul", "a/fused", "b/p", "b/q", fused_ops=fused))
    path = tmp_path / "model.json"
    topology = json_format.MessageToDict(graph_pb2.GraphDef(node=nodes))
    path.write_text(json.dumps({"format": "graph-model", "modelTopology": topology}))
    assert [layer["form"] for layer in sv.load(path).to_dict()["layers"]] == ["Dense 8 · relu"] * 2
    assert sv.diff(path, path, strict=True).verdict == "undecided"


def test_handles_with_one_shared_name_are_one_variable():
    def model(second):
        nodes = [placeholder("x", -1, 5)]
        for name, shared, source in ("a", b"w", "x"), ("b", second, "a/y"):
            nodes.append(
                node(name, "VarHandleOp", dtype=FLOAT, shape=shape(5, 5), shared_name=shared)
            )
            nodes.append(node(f"{name}/value", "ReadVariableOp", name, dtype=FLOAT))
            nodes.append(node(f"{name}/y", "MatMul", source, f"{name}/value"))
        return load(nodes)

    assert [model(name).trainable_parameters for name in (b"w", b"v")] == [25, 50]
    assert sv.diff(model(b"w"), model(b"v")).verdict == "different"


def test_summarize_decides_what_string_format_gives():
    one, three = (
        load([placeholder("x", 9), node("text", "StringFormat", "x", summarize=count)])
        for count in (1, 3)
    )
    assert sv.diff(one, three).verdict == "different"


def test_a_float8_constant_is_the_same_however_it_is_stored():
    def model(**stored):
        value = Value(tensor=tensor([4], types_pb2.DT_FLOAT8_E4M3FN, **stored))
        scale = node("c", "Const", dtype=Value(type=types_pb2.DT_FLOAT8_E4M3FN), value=value)
        cast = node("f", "Cast", "c", DstT=FLOAT)
        return load([placeholder("x", -1, 4), scale, cast, node("y", "Mul", "x", "f")]).fingerprint

    assert model(float8_val=b"8") == model(tensor_content=b"8888") != model(float8_val=b"9")


def test_compiled_code_is_never_shown_and_decides_nothing():
    def model(code, width=4):
        return load([placeholder("x", -1, width), node("f", "XlaCallModule", "x", module=code)])

    first, second = model(b"\0secret line 1"), model(b"\0secret line 2")
    difference = sv.diff(first, second)
    assert difference.verdict == "undecided"
    assert first.fingerprint != second.fingerprint
    edited = sv.diff(first, model(b"\0secret line 2", width=5))
    assert edited.verdict == "different"
    assert "secret" not in json.dumps([difference.to_dict(), edited.to_dict()])
    assert first._analysis.graph.details.shown_attributes(1) == {"module": "14 bytes"}

"""Sizes, settings and ops that only a damaged file has still give valid documents."""

import json
import math

import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef

import tb_structview as sv
from tests.importers.onnx.building import graph, model_bytes, node, tensor, value


def every_document(a, b, folder):
    found = sv.diff(a, b)
    sv.export_html([a, b], folder / "both.html")
    return json.dumps([a.to_dict(), b.to_dict(), found.to_dict(), str(b)], allow_nan=False)


def onnx_model(path, nodes, weights):
    path.write_bytes(model_bytes(graph(nodes, [value("x", [1, 4])], "y", weights)))
    return sv.load(path)


@pytest.mark.parametrize("rank", [20, 250])
def test_a_count_past_any_float_is_a_lower_bound(tmp_path, rank):
    def product(length):
        graph_def = GraphDef()
        for name, op in (("x", "Placeholder"), ("fc/w", "VariableV2")):
            attributes = graph_def.node.add(name=name, op=op).attr
            attributes["dtype"].type = 1
            for _ in range(rank):
                attributes["shape"].shape.dim.add(size=length)
        graph_def.node.add(name="fc/y", op="BatchMatMulV2", input=["x", "fc/w"])
        return sv.load(graph_def)

    huge = product(2**52)
    assert "at least" in every_document(product(1), huge, tmp_path)
    assert huge.to_dict()["flops"] is None


@pytest.mark.parametrize("epsilon", [math.nan, -math.inf])
def test_a_setting_that_is_no_number_is_left_out(tmp_path, epsilon):
    def norm(epsilon):
        nodes = [node("LayerNormalization", "x norm.weight", "y", epsilon=epsilon)]
        return onnx_model(tmp_path / f"{epsilon}.onnx", nodes, [tensor("norm.weight", [4])])

    damaged = norm(epsilon)
    assert "epsilon" in every_document(norm(0.5), damaged, tmp_path)
    assert "epsilon" not in damaged.to_dict()["layers"][0]["settings"]


def test_a_tied_weight_that_goes_to_unknown_ops(tmp_path):
    def tied(name, product, turn):
        nodes = [
            node("Gather", "embed.weight x", "embedded", "/embed/Gather"),
            node("Transpose", "mix.weight", "turned", "/mix/Transpose"),
            node(product, "embedded turned", "mixed", "/mix/MatMul"),
            node("Add", "mix.bias mixed", "biased", "/mix/Add"),
            node("Tanh", "biased", "hidden"),
            node(turn, "embed.weight", "back", "/unembed/Transpose"),
            node(product, "hidden back", "y", "/unembed/MatMul"),
        ]
        shapes = {"embed.weight": [30, 8], "mix.weight": [8, 8], "mix.bias": [8]}
        return onnx_model(tmp_path / name, nodes, [tensor(*pair) for pair in shapes.items()])

    a, b = tied("a.onnx", "MatMul", "Transpose"), tied("b.onnx", "Custom", "Tanh")
    assert '"different"' in every_document(a, b, tmp_path)
    assert b.to_dict()["flops"] is None


@pytest.mark.parametrize("op_type", ["Mean", "MaxPool", "Assign"])
def test_an_op_without_the_operands_that_its_type_needs(tmp_path, op_type):
    def chain(*types):
        graph_def = GraphDef()
        graph_def.node.add(name="0", op="Placeholder").attr["dtype"].type = 1
        graph_def.node.add(name="idle", op=op_type)
        for index, each in enumerate(types):
            graph_def.node.add(name=str(index + 1), op=each, input=[str(index), "^idle"])
        return sv.load(graph_def)

    documents = every_document(chain(op_type, "Relu"), chain(op_type, "Tanh"), tmp_path)
    assert "tanh" in documents

"""Tells which program wrote a GraphDef, without loading that program's importer."""

from typing import Any

from tb_structview._sources.payload import is_pytorch_op

TENSORBOARDX_ATTRIBUTE = "lanpa"  # Its author's name.


def is_pytorch(graph_def: Any) -> bool:
    return any(is_pytorch_op(node.op) for node in graph_def.node[:1])


def is_logged_onnx(graph_def: Any) -> bool:
    nodes = graph_def.node
    is_plain = bool(nodes) and nodes[0].op == "Variable" and list(nodes[-1].attr) == ["parameters"]
    return is_plain or is_tensorboardx(graph_def)


def is_tensorboardx(graph_def: Any) -> bool:
    nodes = graph_def.node
    is_marked = bool(nodes) and TENSORBOARDX_ATTRIBUTE in nodes[0].attr
    return is_marked and any(node.op.startswith("onnx::") for node in nodes)

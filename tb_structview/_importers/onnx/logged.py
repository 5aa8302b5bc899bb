"""Turns the GraphDef that `add_onnx_graph` logs back into an ONNX model, as far as it goes.

Inputs and outputs are `Variable` nodes. Initializers are left out, a node is named after its first
output, and its attributes are one text: "alpha = 1.0 = 1, pads = [0, 0] = 7".
"""

import re
from typing import Any

from google.protobuf import text_format

from tb_structview._importers.onnx.dialect import ONNX
from tb_structview._importers.onnx.tensorboardx import tensorboardx_model
from tb_structview._importers.writers import is_tensorboardx
from tb_structview._sources.decoding.onnx_files import VALUES_ELSEWHERE
from tb_structview._sources.decoding.onnx_schema import message_class

_ATTRIBUTE = re.compile(r"(\w+) = (.*?) = (\d{1,2})(?:, (?=\w+ = )|\Z)", re.S)
_LATER_OUTPUT = re.compile(r"(.*)(_output_|:)([1-9]\d{0,2})", re.S)
_FLOAT, _INT, _STRING, _TENSOR, _FLOATS, _INTS = 1, 2, 3, 4, 6, 7
_OPSET = 13  # Not logged. From this one on, a Softmax means the same.


def logged_model(graph_def: Any) -> Any:
    if is_tensorboardx(graph_def):
        return tensorboardx_model(graph_def)
    model = message_class("Model")(opset_import=[{"version": _OPSET}], producer_name="log")
    graph, makers, weights = model.graph, {}, set[str]()
    for logged in graph_def.node:
        if logged.op != "Variable":
            name = logged.name.removesuffix("_output_0").removesuffix(":0")
            node = graph.node.add(name=name, op_type=logged.op, input=logged.input)
            node.output.append(logged.name)
            text = logged.attr["parameters"].s if "parameters" in logged.attr else b""
            for key, value, kind in _ATTRIBUTE.findall(text.decode(errors="replace")):
                _set(node.attribute.add(name=key), value, int(kind))
            makers[logged.name] = node
            roles = zip(ONNX.spec(logged.op).operands, logged.input, strict=False)
            weights.update(name for role, name in roles if role not in ("input", "indices"))
    read = dict.fromkeys(name for node in graph.node for name in node.input if name)
    ends = {logged.name: logged for logged in graph_def.node if logged.op == "Variable"}
    for name in [*ends, *(name for name in read if name not in ends)]:
        is_made = name in makers or _add_later_output(name, makers)
        if name in ends and (is_made or name not in read or name not in weights or not graph.input):
            tensor = (graph.output if is_made else graph.input).add(name=name).type.tensor_type
            tensor.elem_type = ends[name].attr["dtype"].type
            for dimension in ends[name].attr["shape"].shape.dim:  # An open length is logged as 0.
                tensor.shape.dim.add(dim_value=dimension.size or -1)
        elif not is_made:
            # Early files list their weights as inputs too, which keeps the shapes.
            dims = [d.size for d in ends[name].attr["shape"].shape.dim] if name in ends else [-1]
            graph.initializer.add(name=name, dims=dims, data_type=1, data_location=VALUES_ELSEWHERE)
    return model


def _add_later_output(name: str, makers: dict[str, Any]) -> bool:
    """`/lstm/LSTM_output_1` is the second output of the node `/lstm/LSTM_output_0`."""
    match = _LATER_OUTPUT.fullmatch(name)
    node = makers.get(f"{match[1]}{match[2]}0") if match else None
    if match is None or node is None:
        return False
    node.output.extend([""] * (int(match[3]) + 1 - len(node.output)))
    node.output[int(match[3])] = name
    return True


def _set(attribute: Any, text: str, kind: int) -> None:
    """A value that cannot be read is kept as its text."""
    items = [item for item in text.strip("[]").split(",") if item]
    attribute.type = kind
    try:
        if kind == _FLOAT:
            attribute.f = float(text)
        elif kind == _INT:
            attribute.i = int(text)
        elif kind == _FLOATS:
            attribute.floats.extend(map(float, items))
        elif kind == _INTS:
            attribute.ints.extend(map(int, items))
        elif kind == _TENSOR:
            text_format.Parse(text, attribute.t, allow_unknown_field=True)
        else:
            attribute.type, attribute.s = (
                _STRING,
                (text[2:-1] if kind == _STRING else text).encode(),
            )
    except (ValueError, RecursionError, text_format.ParseError):
        attribute.type, attribute.s = _STRING, text.encode()

"""Turns the graph that tensorboardX logged before 2019 into an ONNX model.

It traced with PyTorch's ONNX exporter. Inputs and weights are `Parameter` nodes with shapes, a node
is named after its modules, and its attributes are one text: "{ axis : 1, pads : [0, 0]}".
"""

import json
import re
from typing import Any

from tb_structview._importers.writers import TENSORBOARDX_ATTRIBUTE
from tb_structview._sources.decoding.onnx_files import VALUES_ELSEWHERE
from tb_structview._sources.decoding.onnx_schema import message_class

_ATTRIBUTE = re.compile(r"[{,] *(\w+) : (.*?)(?=, *\w+ : |\}\Z)", re.S)
_TENSOR = re.compile(r"tensor\((\[[-\d., e+]*\]|[-\d.e+]+)[,)]")
_MODULE = re.compile(r"[^/\[]*\[([^/]*)\]")
_FLOAT_TYPE, _LONG_TYPE = 1, 7
_FLOAT, _INT, _STRING, _TENSOR_VALUE, _FLOATS, _INTS = 1, 2, 3, 4, 6, 7
_OPSET = 9


def tensorboardx_model(graph_def: Any) -> Any:
    model = message_class("Model")(opset_import=[{"version": _OPSET}], producer_name="log")
    graph = model.graph
    names = {logged.name: _name(logged.name) for logged in graph_def.node}
    for logged in graph_def.node:
        name, text = (
            names[logged.name],
            logged.attr[TENSORBOARDX_ATTRIBUTE].s.decode(errors="replace"),
        )
        inputs = [names.get(source, source) for source in logged.input]
        shapes = logged.attr["_output_shapes"].list.shape
        lengths = [dimension.size for dimension in shapes[0].dim] if shapes else None
        dtype = _LONG_TYPE if text.startswith("Long") else _FLOAT_TYPE
        if logged.op == "output":
            for source in inputs:
                graph.output.add(name=source)
        elif logged.op != "Parameter":
            op_type = logged.op.removeprefix("onnx::")
            node = graph.node.add(name=name, op_type=op_type, input=inputs, output=[name])
            for key, value in _ATTRIBUTE.findall(text):
                _set(node.attribute.add(name=key), value.strip())
            if lengths:
                _describe(graph.value_info.add(name=name), lengths, None)
        elif logged.name.startswith("input/") or (not graph.input and "/" not in logged.name):
            _describe(graph.input.add(name=name), lengths, dtype)
        else:
            dims = [-1] if lengths is None else lengths
            graph.initializer.add(
                name=name, dims=dims, data_type=dtype, data_location=VALUES_ELSEWHERE
            )
    return model


def _name(logged: str) -> str:
    """`Net/Linear[fc]/Gemm_7` is `/fc/Gemm_7`, and its weight `fc.Parameter_1`, as in ONNX."""
    *scopes, own = logged.split("/")
    modules = [match[1] for scope in scopes if (match := _MODULE.fullmatch(scope))]
    return (
        ".".join([*modules, own]) if own.startswith("Parameter") else "/".join(["", *modules, own])
    )


def _describe(value: Any, lengths: list[int] | None, dtype: int | None) -> None:
    value.type.tensor_type.elem_type = dtype or 0
    for length in lengths or ():
        value.type.tensor_type.shape.dim.add(dim_value=length)


def _set(attribute: Any, text: str) -> None:
    """A value that cannot be read is kept as its text."""
    tensor = _TENSOR.match(text)
    try:
        value = json.loads(tensor[1] if tensor else text)
        items = value if isinstance(value, list) else [value]
        is_whole = all(isinstance(item, int) for item in items)
        if tensor:
            attribute.type, attribute.t.data_type = (
                _TENSOR_VALUE,
                _LONG_TYPE if is_whole else _FLOAT_TYPE,
            )
            attribute.t.dims.extend([len(items)] if isinstance(value, list) else [])
            (attribute.t.int64_data if is_whole else attribute.t.float_data).extend(items)
        elif isinstance(value, list):
            attribute.type = _INTS if is_whole else _FLOATS
            (attribute.ints if is_whole else attribute.floats).extend(items)
        elif is_whole:
            attribute.type, attribute.i = _INT, value
        else:
            attribute.type, attribute.f = _FLOAT, value
    except (RecursionError, TypeError, ValueError):
        attribute.type, attribute.s = _STRING, text.encode()

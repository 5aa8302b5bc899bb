"""Writes small ONNX files, without the onnx package."""

import math
import random
import struct
from itertools import count

from tb_structview._sources.decoding.onnx_schema import message_class

_DTYPES = {"f": 1, "b": 3, "q": 7, "?": 9}
_seeds = count()


def tensor(name, shape, values=None, code="f"):
    rng = random.Random(next(_seeds))
    size = math.prod(shape)
    values = [rng.random() for _ in range(size)] if values is None else values
    data = struct.pack(f"<{size}{code}", *(values * size if len(values) == 1 else values))
    return {"name": name, "dims": shape, "data_type": _DTYPES[code], "raw_data": data}


def value(name, shape=None, dtype=1, **metadata):
    dims = None if shape is None else {"dim": [{"dim_value": length} for length in shape]}
    return {
        "name": name,
        "type": {"tensor_type": {"elem_type": dtype, "shape": dims}},
        "metadata_props": entries(metadata),
    }


def entries(metadata):
    return [{"key": key, "value": str(text)} for key, text in metadata.items()]


def _attribute(name, given):
    if isinstance(given, dict):
        field, kind = ("g", 5) if "output" in given else ("t", 4)
    else:
        field, kind = {float: ("f", 1), int: ("i", 2), bytes: ("s", 3), list: ("ints", 7)}[
            type(given)
        ]
    return {"name": name, field: given, "type": kind}


def node(op_type, inputs, outputs, name="", domain="", scopes=None, **attributes):
    return {
        "op_type": op_type,
        "input": [text.strip("-") for text in inputs.split()],
        "output": outputs.split(),
        "name": name,
        "domain": domain,
        "attribute": [_attribute(*item) for item in attributes.items()],
        "metadata_props": entries({"pkg.torch.onnx.name_scopes": scopes} if scopes else {}),
    }


def graph(nodes, inputs, outputs, initializers=(), **fields):
    results = [value(name) for name in outputs.split()]
    return {
        "node": nodes,
        "input": inputs,
        "output": results,
        "initializer": initializers,
        **fields,
    }


def model_bytes(body, opset=17, **fields):
    model = message_class("Model")(
        ir_version=8, graph=body, opset_import=[{"version": opset}], **fields
    )
    return model.SerializeToString()


def linear(name, source, taken, units):
    """Its nodes and weights. Its result has its name."""
    weights = [tensor(f"{name}.weight", [units, taken]), tensor(f"{name}.bias", [units])]
    inputs = f"{source} {name}.weight {name}.bias"
    return [node("Gemm", inputs, name, f"/{name}/Gemm", transB=1)], weights

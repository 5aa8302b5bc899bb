"""Reads attribute values, and knows which of them decide an op's result."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from tb_structview._graph import Attribute, Constant, Shape
from tb_structview._importers.tensorflow.constants import read_constant, read_text, shortest_float32
from tb_structview._importers.tensorflow.dtypes import dtype_name
from tb_structview._importers.tensorflow.op_table import op_signature
from tb_structview._names import name_set

FunctionReader = Callable[[Any], str]  # From a NameAttrList.

_MAX_SHOWN_CHARACTERS = 200

# Nothing is known about a custom op, so all its other attributes count.
_CUSTOM_OP_HINTS = frozenset({"seed", "seed2", "container", "shared_name"})
# Tuning, checks, names and inferred shapes, on any op of TensorFlow's own.
_HINTS = _CUSTOM_OP_HINTS | {
    "_output_shapes",
    "allowed_devices",
    "clear_after_read",
    "config",
    "config_proto",
    "debug_name",
    "element_shape",
    "element_shape_except0",
    "executor_type",
    "frame_name",
    "grad_a",
    "grad_b",
    "grad_x",
    "grad_y",
    "identical_element_shapes",
    "is_constant",
    "message",
    "metadata",
    "output_shapes",
    "parallel_iterations",
    "stack_name",
    "summarize",
    "swap_memory",
    "tensor_array_name",
    "token",
    "use_cudnn_on_gpu",
    "use_locking",
    "validate_indices",
    "validate_shape",
    "var_name",
}
# The hints that hold a name, a device or an inferred shape. No diff lists them.
_NAMES_AND_PLACES = name_set("""
    allowed_devices config config_proto container debug_name element_shape element_shape_except0
    frame_name metadata output_shapes shared_name stack_name tensor_array_name token var_name
""")
# Hints elsewhere, these decide the result of one op.
DECIDING_HINTS = {"StringFormat": "summarize"}
COMPILED_CODE = {"XlaCallModule": "module"}
_COMPILES = "_XlaMustCompile"  # The only attribute with an underscore that an author sets.
# What the variable or input already says through its shape and dtype.
_IMPLIED = {
    "Const": {"dtype"},
    "PlaceholderWithDefault": {"shape"},
    "ReadVariableOp": {"dtype"},
    "ResourceGather": {"dtype"},
    "ResourceGatherNd": {"dtype"},
}


def deciding_attributes(
    node: Any, op_type: str, read: Callable[[Any], Attribute]
) -> dict[str, Attribute]:
    ignored, defaults = _rules(op_type)
    attributes = node.attr
    deciding: dict[str, Attribute] = {}
    if ignored.issuperset(attributes):  # True of most ops.
        return deciding
    for key in sorted(attributes):
        if key not in ignored and key[:1] != "_":
            value = read(attributes[key])
            if key not in defaults or defaults[key] != repr(value):
                deciding[key] = value
    return deciding


def option_attributes(
    node: Any, op_type: str, read: Callable[[Any], Attribute]
) -> dict[str, Attribute]:
    """What `deciding_attributes` leaves out, less names and defaults."""
    listed, defaults = _option_rules(op_type)
    attributes = node.attr
    values = ((key, read(attributes[key])) for key in sorted(listed.intersection(attributes)))
    return {key: value for key, value in values if defaults.get(key) != repr(value)}


def compared_attributes(
    node: Any, op_type: str, read: Callable[[Any], Attribute]
) -> dict[str, Attribute]:
    """The deciding attributes and the options in one pass, with any defaults that are written."""
    skipped, attributes = _never_compared(op_type), node.attr
    return {key: read(attributes[key]) for key in attributes if key not in skipped}


@lru_cache(maxsize=4096)
def _never_compared(op_type: str) -> frozenset[str]:
    return (_rules(op_type)[0] - _option_rules(op_type)[0]) | {"_class", "_output_shapes"}


@lru_cache(maxsize=4096)
def _option_rules(op_type: str) -> tuple[frozenset[str], Mapping[str, str]]:
    ignored, defaults = _rules(op_type)
    repeated = {"dtype"} if op_type == "Const" else set()  # The value holds it too.
    listed = (ignored - _NAMES_AND_PLACES - repeated - {"_output_shapes"}) | {_COMPILES}
    return listed, {**defaults, _COMPILES: "False"}


@lru_cache(maxsize=4096)
def _rules(op_type: str) -> tuple[frozenset[str], Mapping[str, str]]:
    """The attributes to ignore, and the defaults of the others."""
    signature = op_signature(op_type)
    if signature is None:
        return _CUSTOM_OP_HINTS, {}
    hints = _HINTS - {DECIDING_HINTS.get(op_type, "")}
    return hints.union(signature.derived, _IMPLIED.get(op_type, ())), signature.defaults


def read_attribute(value: Any, read_function: FunctionReader) -> Attribute:
    kind = value.WhichOneof("value")
    if kind is None:
        return ()  # Some writers leave an empty list unset.
    if kind == "list":
        return tuple(
            _read_item(field.name, item, read_function)
            for field, items in value.list.ListFields()
            for item in items
        )
    return _read_item(kind, getattr(value, kind), read_function)


def read_shape(shape: Any) -> Shape | None:
    if shape.unknown_rank:
        return None
    return tuple([size if (size := dim.size) >= 0 else None for dim in shape.dim])


def is_binary(value: Any) -> bool:
    return value.WhichOneof("value") == "s" and b"\0" in value.s


def show_attribute(value: Attribute) -> str:
    text = _show(value)
    return text if len(text) <= _MAX_SHOWN_CHARACTERS else text[: _MAX_SHOWN_CHARACTERS - 1] + "…"


_READERS: dict[str, Callable[[Any], Attribute]] = {
    "s": read_text,
    "i": int,
    "f": shortest_float32,
    "b": bool,
    "type": dtype_name,
    "shape": read_shape,
    "tensor": read_constant,
    "placeholder": "${}".format,
}


def _read_item(kind: str, item: Any, read_function: FunctionReader) -> Attribute:
    return read_function(item) if kind == "func" else _READERS[kind](item)


def _show(value: Attribute) -> str:
    if isinstance(value, Constant):
        if value.values is None:
            return f"{value.dtype} {_show(value.shape)}"
        if len(value.values) == 1 and math.prod(value.shape) > 1:
            return f"{value.dtype} {_show(value.shape)}, all {_show(value.values[0])}"
        return _show(value.values if value.shape or not value.values else value.values[0])
    if isinstance(value, tuple):
        return f"[{', '.join(map(_show, value[:_MAX_SHOWN_CHARACTERS]))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "?" if value is None else str(value)

"""The values in an exported program's JSON. Each is an object with one key, which is its type."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tb_structview._importers.pytorch.op_tables import DTYPES
from tb_structview._importers.recorded.records import Argument, TensorType

# The export schema counts from 1, where TorchScript counts from 0, and has no quantized types.
_DTYPES = {code + 1: name for code, name in DTYPES.items() if code < 12} | {13: "bfloat16"}
_REFERENCES = ("name", "as_name")


def tensor_type(meta: Mapping[str, Any] | None) -> TensorType:
    """A dynamic length is unknown, and a value that is no tensor is a scalar."""
    if meta is None:
        return TensorType((), None)
    shape = tuple(int(size["as_int"]) if "as_int" in size else None for size in meta["sizes"])
    return TensorType(shape, _dtype(meta["dtype"]))


def value_names(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from value_names(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from (str(item),) if key in _REFERENCES else value_names(item)


def argument_of(value: Any, known: Mapping[str, Argument]) -> Argument:
    if isinstance(value, list):
        return tuple(argument_of(item, known) for item in value)
    if not isinstance(value, dict):
        return value  # type: ignore[no-any-return]
    if reference := next((key for key in _REFERENCES if key in value), None):
        return known[value[reference]]
    if len(value) != 1:
        return tuple(argument_of(item, known) for item in value.values())
    ((kind, content),) = value.items()
    if kind == "as_scalar_type":
        return _dtype(content)
    if kind == "as_float":
        return float(content)  # Infinity is written as a string.
    return None if kind == "as_none" else argument_of(content, known)


def output_names(module: Mapping[str, Any], count: int) -> list[str]:
    """The keys of what `forward` returns, from the description of its nesting."""
    try:
        names = list(_leaf_names(_nesting(module)))
    except (LookupError, TypeError, ValueError):
        names = []
    names = names if len(names) == count else [(str(index),) for index in range(count)]
    return [".".join(n if n and not n[0].isdigit() else ("output", *n)) for n in names]


def returns_dict(module: Mapping[str, Any]) -> bool:
    try:
        return bool(_nesting(module)["type"] == "builtins.dict")
    except (LookupError, TypeError, ValueError):
        return False


def _nesting(module: Mapping[str, Any]) -> Any:
    return json.loads(module["module_call_graph"][0]["signature"]["out_spec"])[1]


def _leaf_names(tree: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    if tree["type"] is None:
        yield ()
        return
    context, children = tree["context"], tree["children_spec"]
    keys = json.loads(context) if isinstance(context, str) and context.startswith("[") else context
    is_keyed = isinstance(keys, list) and len(keys) == len(children)
    for key, child in zip(keys if is_keyed else range(len(children)), children, strict=True):
        yield from ((str(key), *rest) for rest in _leaf_names(child))


def _dtype(code: int) -> str:
    return _DTYPES.get(code, f"dtype {code}")

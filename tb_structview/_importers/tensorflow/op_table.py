"""What TensorFlow's registry says of each op, from the table that make_op_table.py writes."""

import json
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from tb_structview._importers.tensorflow.dtypes import dtype_name


class Output(NamedTuple):
    """One named output, which is a list of tensors if either of the last two fields is set."""

    name: str
    dtype: str = ""
    dtype_attribute: str = ""
    count_attribute: str = ""
    dtypes_attribute: str = ""


class OpSignature(NamedTuple):
    defaults: Mapping[str, str]  # The repr of each default value.
    derived: frozenset[str]  # Attributes that follow from the inputs.
    outputs: tuple[Output, ...]


@cache
def _table() -> Any:
    return json.loads(files(__package__).joinpath("op_table.json").read_bytes())


@lru_cache(maxsize=4096)
def op_signature(op_type: str) -> OpSignature | None:
    entry = _table().get(op_type)
    if entry is None:
        return None
    outputs = tuple(Output(*output) for output in entry.get("outputs", ()))
    return OpSignature(entry.get("defaults", {}), frozenset(entry.get("derived", ())), outputs)


def first_port(node: Any, output_name: str) -> int | None:
    """Where a named output starts among the node's ports."""
    signature = op_signature(node.op)
    if signature and signature.outputs and signature.outputs[0].name == output_name:
        return 0
    return next((start for output, start, _ in _spans(node) if output.name == output_name), None)


def output_dtype(node: Any, port: int) -> str | None:
    for output, start, end in _spans(node):
        if not start <= port < end:
            continue
        if output.dtypes_attribute:
            return dtype_name(node.attr[output.dtypes_attribute].list.type[port - start])
        value = node.attr.get(output.dtype_attribute)
        if value is not None and value.type:
            return dtype_name(value.type)
        return output.dtype or None
    return None


def _spans(node: Any) -> Iterator[tuple[Output, int, int]]:
    signature = op_signature(node.op)
    start = 0
    for output in signature.outputs if signature else ():
        count = 1
        if output.count_attribute:
            value = node.attr.get(output.count_attribute)
            count = 1 if value is None else max(value.i, 0)
        elif output.dtypes_attribute:
            value = node.attr.get(output.dtypes_attribute)
            count = 0 if value is None else len(value.list.type)
        yield output, start, start + count
        start += count

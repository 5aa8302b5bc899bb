"""Matches expressions such as `mul(x, logistic(x))` against a recording.

A name in lower case stands for a tensor, a capitalized one for a number, and `a | b` for either.
Casts between floats are looked through, and so are the axes that are put back after a reduction.
"""

import ast
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

import jax.numpy as jnp

from tb_structview._graph import Tensor
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._importers.recorded.records import Record

# What each name stands for. Besides, "axes" are those of all its reductions, "casts" the dtypes
# that were looked through, and each op type gives its record.
Match: TypeAlias = dict[str, Any]
_COMMUTING = frozenset({"add", "mul", "max", "min"})


@cache
def _parsed(pattern: str) -> ast.expr:
    return ast.parse(pattern, mode="eval").body


class Matcher:
    def __init__(self, records: list[Record]) -> None:
        self._records = records

    def matches(self, pattern: str, op: int) -> Iterator[Match]:
        if self._records[op].type not in ("expand_dims", "convert_element_type"):
            yield from self._match(_parsed(pattern), Tensor(op, 0), {"casts": ()})

    def number(self, tensor: Tensor) -> Any:
        """None unless it is one number, however it is spread."""
        record = self._records[tensor.op]
        while record.type in ("broadcast", "expand_dims", "reshape"):
            record = self._records[record.operands()[0].op]
        values: Any = record.arguments.get("values", ()) if record.type == ops.CONST else ()
        return values[0] if len(values) == 1 else None

    def _dtype(self, tensor: Tensor) -> str:
        return self._records[tensor.op].results[tensor.port].dtype or ""

    def _match(self, node: Any, tensor: Tensor, found: Match) -> Iterator[Match]:
        record = self._records[tensor.op]
        if isinstance(node, ast.BinOp):
            yield from self._match(node.left, tensor, found)
            yield from self._match(node.right, tensor, found)
        elif isinstance(node, ast.Constant):
            number, dtype = self.number(tensor), self._dtype(tensor)
            rounded = jnp.dtype(dtype).type if "float" in dtype else float
            if number is not None and rounded(number) == rounded(float(str(node.value))):
                yield found
        elif record.type == "convert_element_type" and all(
            "float" in self._dtype(each) for each in (tensor, *record.operands())
        ):
            casts = (*found["casts"], self._dtype(tensor))
            yield from self._match(node, record.operands()[0], found | {"casts": casts})
        elif isinstance(node, ast.Name):
            value = self.number(tensor) if node.id[0].isupper() else tensor
            if value is not None and found.get(node.id, value) == value:
                yield found | {node.id: value}
        else:
            yield from self._match_call(node, record, found)

    def _match_call(self, node: Any, record: Record, found: Match) -> Iterator[Match]:
        operands, name = record.operands(), node.func.id
        if record.type not in (name, "expand_dims"):
            return
        if (axes := record.arguments.get("axes")) is not None:
            if found.get("axes", axes) != axes:
                return
            found = found | {"axes": axes}
        if record.type != name:
            yield from self._match(node, operands[0], found | {record.type: record})
        elif len(operands) == len(node.args):
            for order in (operands, operands[::-1]) if name in _COMMUTING else (operands,):
                yield from self._match_all(node.args, order, found | {name: record})

    def _match_all(self, nodes: Any, tensors: Sequence[Tensor], found: Match) -> Iterator[Match]:
        if not nodes:
            yield found
            return
        for more in self._match(nodes[0], tensors[0], found):
            yield from self._match_all(nodes[1:], tensors[1:], more)

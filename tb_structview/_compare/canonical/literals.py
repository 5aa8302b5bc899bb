"""Constants by value, so that it does not matter how a file spells or shares them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

from tb_structview._graph import MAX_LISTED_VALUES, Constant, OpGraph
from tb_structview._ops import OpKind, OpSpec

Scalar: TypeAlias = bool | int | float | str
BATCH = "batch"  # Stands for the batch size in a shape.


@dataclass(frozen=True, eq=False, slots=True)
class Literal:
    """A constant. Two are equal if their reprs are."""

    dtype: str  # For one that is computed but not worked out, the type of the op.
    shape: tuple[int | str, ...]
    values: tuple[Scalar, ...] | None  # Flat, or one value if they are all equal.
    digest: str = ""  # Stands in where the values are not known.
    parts: tuple["Literal", ...] = ()  # What it is computed from, for messages.
    recipe: str = ""  # The attributes and port that it is computed with.

    def __repr__(self) -> str:
        return f"<{self.dtype} {self.shape} {self.values} {self.digest}>"

    def elements(self) -> tuple[Scalar, ...] | None:
        if self.values is None or len(self.values) != 1:
            return self.values
        lengths = [length for length in self.shape if isinstance(length, int)]
        if len(lengths) < len(self.shape) or math.prod(lengths) > MAX_LISTED_VALUES:
            return None
        return self.values * math.prod(lengths)


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=16).hexdigest()


@lru_cache(maxsize=1024)  # Every step of an unrolled model has the same few.
def from_constant(constant: Constant) -> Literal:
    if constant.values is None:
        return Literal(constant.dtype, constant.shape, None, constant.digest)
    return listed(constant.dtype, constant.shape, constant.values)


def listed(dtype: str, shape: tuple[int | str, ...], values: Sequence[Scalar]) -> Literal:
    uniform = len(values) > 1 and len(set(map(repr, values))) == 1
    return Literal(dtype, shape, tuple(values[:1] if uniform else values))


def computed(graph: OpGraph, op: int, spec: OpSpec, operands: Sequence[Literal]) -> Literal:
    """The result of a pure op: its value if that is easy to work out, else how it is made."""
    value = _evaluate(graph, op, spec, operands)
    if value is not None:
        return value
    attributes = tuple(graph.details.attributes(op).items())
    digest = digest_of(ascii((attributes, operands)))
    return Literal(spec.identity, (), None, digest, tuple(operands), ascii(attributes))


def at_port(literal: Literal, port: int) -> Literal:
    if not port:
        return literal
    return replace(literal, digest=f"{literal.digest}:{port}", recipe=f"{literal.recipe}:{port}")


def _evaluate(graph: OpGraph, op: int, spec: OpSpec, operands: Sequence[Literal]) -> Literal | None:
    """Covers the ops that build shapes, and a fill, which is how large zeros are written."""
    parts = [elements for operand in operands if (elements := operand.elements()) is not None]
    if not parts or len(parts) < len(operands):
        return None
    ranks = [len(operand.shape) for operand in operands]
    if spec.kind is OpKind.FILL and ranks == [1, 0]:
        lengths = tuple(length for length in parts[0] if isinstance(length, int))
        return Literal(operands[1].dtype, lengths, parts[1])
    if spec.kind is OpKind.STACK and not any(ranks):
        dtypes = {operand.dtype for operand in operands}
        values = [value for part in parts for value in part]
        return listed(dtypes.pop(), (len(values),), values) if len(dtypes) == 1 else None
    if (
        spec.kind is OpKind.SLICE
        and ranks[:2] == [1, 1]
        and graph.dialect.takes_one_element(graph, op)
    ):
        index = parts[1][0] if parts[1] else None
        if isinstance(index, int) and -len(parts[0]) <= index < len(parts[0]):
            return Literal(operands[0].dtype, (), (parts[0][index],))
    if spec.kind is OpKind.EXPAND and ranks == [0, 0]:
        return Literal(operands[0].dtype, (1,), parts[0])
    if spec.kind is OpKind.CONCAT and spec.slot("axis") == -1 and set(ranks[:-1]) == {1}:
        values = [value for part in parts[:-1] for value in part]
        return listed(operands[0].dtype, (len(values),), values)
    return None


def shape_without_batch(kind: OpKind, literal: Literal, batch: int | None) -> Literal:
    """Frees a shape operand of the batch size that was baked into it."""
    lengths = literal.elements()
    if lengths is None or len(literal.shape) != 1 or not lengths:
        return literal
    # The other lengths of a reshape decide its first, so writing -1 there never changes it.
    if kind is OpKind.RESHAPE and -1 not in lengths:
        return listed(literal.dtype, literal.shape, (-1, *lengths[1:]))
    if len(lengths) > 1 and lengths[0] == batch:
        return listed(literal.dtype, literal.shape, (BATCH, *lengths[1:]))
    return literal


def fill_without_batch(literal: Literal, batch: int | None) -> Literal:
    """Frees a uniform constant, such as a zero state, of the batch size.

    A vector is left alone: it is as likely to be a layer's width that equals the batch size.
    """
    uniform = literal.values is not None and len(literal.values) == 1
    if uniform and len(literal.shape) > 1 and literal.shape[0] == batch:
        return replace(literal, shape=(BATCH, *literal.shape[1:]))
    return literal

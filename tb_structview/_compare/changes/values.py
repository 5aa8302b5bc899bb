"""One value that differs between two ops, as data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TypeAlias

from tb_structview._compare.canonical.literals import Literal, from_constant
from tb_structview._graph import Attribute, Constant, OpGraph, Shape

Numbers: TypeAlias = tuple[int, int]  # An integer that changed, before and after.
_DTYPE = re.compile(r"(b?float|q?u?int|complex)\d+\w*|bool|string|resource|variant")


@dataclass(frozen=True)
class TensorShape:
    """Tells a shape from a list of numbers."""

    lengths: Shape | None


@dataclass(frozen=True)
class Default:
    """An attribute that is left at its default, as the file spells it if it does."""

    spelling: str | None = None


Value: TypeAlias = "Attribute | Literal | TensorShape | Default"


class FieldKind(Enum):
    TYPE = "type"
    DTYPE = "dtype"
    SIZE = "size"  # It may follow from an edit elsewhere.
    SETTING = "setting"


@dataclass(frozen=True, eq=False)
class Field:
    kind: FieldKind
    name: str
    before: Value
    after: Value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Field) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def key(self) -> tuple[str, str, str]:
        """Equal for equal differences. As in a fingerprint, 1 is not True, and NaN is NaN."""
        return self.name, ascii(self.before), ascii(self.after)

    @property
    def numbers(self) -> tuple[Numbers, ...]:
        return changed_numbers(self.before, self.after)


def changed_numbers(before: object, after: object) -> tuple[Numbers, ...]:
    """The integers that changed: ((8, 16),) for the shapes 4×8 and 4×16."""
    mine, theirs = lengths_in(before), lengths_in(after)
    pairs = zip(mine, theirs, strict=True) if len(mine) == len(theirs) else ()
    return tuple((x, y) for x, y in pairs if type(x) is int and type(y) is int and x != y)


def default_of(graph: OpGraph, op: int, name: str) -> Default:
    return Default(graph.details.shown_attributes(op).get(name))


def is_dtype(value: object) -> bool:
    return isinstance(value, str) and _DTYPE.fullmatch(value) is not None


def is_one_value_rounded(before: object, after: object) -> bool:
    """Whether two numbers may be one in two precisions. bfloat16 keeps two digits."""
    return (
        isinstance(before, float)
        and isinstance(after, float)
        and abs(before - after) <= abs(before) / 100
    )


def lengths_in(value: object) -> tuple[object, ...]:
    if isinstance(value, TensorShape):
        return value.lengths or ()
    if isinstance(value, Literal):
        return value.shape
    return value if isinstance(value, tuple) else (value,)


def plain(value: Value) -> Value:
    """A short scalar or vector constant as its numbers."""
    literal = from_constant(value) if isinstance(value, Constant) else value
    if not isinstance(literal, Literal) or len(literal.shape) > 1:
        return literal
    elements = literal.elements()
    return literal if not elements else elements if literal.shape else elements[0]


def innermost(name: str, before: Value, after: Value) -> Iterator[tuple[str, Value, Value]]:
    """The parts that differ in two nested attributes, each under the nearest key.

    ("Dense", ("bias", True), ("units", 8)) against the same with 21 gives ("units", 8, 21).
    """
    if ascii(before) == ascii(after):
        return
    before, after = (from_constant(x) if isinstance(x, Constant) else x for x in (before, after))
    if not (isinstance(before, tuple) and isinstance(after, tuple) and _nests(before + after)):
        yield name, before, after
        return
    mine, theirs = _members(before), _members(after)
    if {key for key in mine.keys() ^ theirs.keys() if isinstance(key, int)}:
        yield name, before, after  # Lists of two lengths.
        return
    for key in dict.fromkeys([*mine, *theirs]):
        inner = key if isinstance(key, str) else name
        yield from innermost(inner, mine.get(key, Default()), theirs.get(key, Default()))


def _nests(items: tuple[Attribute, ...]) -> bool:
    """Whether a (key, value) pair lies somewhere inside. A matrix of numbers is one value."""
    return any(isinstance(x, tuple) and (_key_of(x) is not None or _nests(x)) for x in items)


def _key_of(item: Attribute) -> str | None:
    is_pair = isinstance(item, tuple) and len(item) == 2
    return item[0] if is_pair and isinstance(item, tuple) and isinstance(item[0], str) else None


def _members(items: tuple[Attribute, ...]) -> dict[str | int, Value]:
    members: dict[str | int, Value] = {}
    for index, item in enumerate(items):
        key = _key_of(item)
        if key is not None and isinstance(item, tuple) and key not in members:
            members[key] = item[1]
        else:
            members[index] = item
    return members

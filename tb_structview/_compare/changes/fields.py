"""What differs between the labels of two paired nodes, as text."""

from collections.abc import Iterator
from enum import Enum
from itertools import zip_longest
from typing import NamedTuple

from tb_structview._compare import op_tables
from tb_structview._compare.canonical.form import INPUT, LOOP_DEPTH, WEIGHT, Label
from tb_structview._compare.canonical.literals import Literal, from_constant
from tb_structview._compare.side import Side
from tb_structview._graph import Constant, Shape
from tb_structview._wording import shape_text

_MAX_VALUE_LENGTH = 60
_DIGEST_SHOWN = 6


class FieldKind(Enum):
    TYPE = "type"
    SIZE = "size"
    SETTING = "setting"


class Field(NamedTuple):
    kind: FieldKind
    name: str
    before: str
    after: str
    numbers: tuple[tuple[int, int], ...] = ()  # The integers that changed, before and after.

    @property
    def text(self) -> str:
        return f"{self.name} {self.before} → {self.after}"


def differing_fields(a: Side, node: int, b: Side, other: int) -> list[Field]:
    first, second = a.form.labels[node], b.form.labels[other]
    if first.type != second.type:
        return [Field(FieldKind.TYPE, "op", first.type, second.type)]
    return [
        *_attributes(a, node, b, other),
        *_constants(a, node, b, other),
        *_shapes(first, second),
    ]


def _attributes(a: Side, node: int, b: Side, other: int) -> Iterator[Field]:
    mine, theirs = dict(a.form.labels[node].attributes), dict(b.form.labels[other].attributes)
    for name in sorted(mine.keys() | theirs.keys()):
        if name in mine and name in theirs:
            if repr(mine[name]) != repr(theirs[name]):
                yield _field(name, mine[name], theirs[name])
        elif name in mine:
            yield _field(name, mine[name], _default(b, other, name))
        else:
            yield _field(name, _default(a, node, name), theirs[name])


def _default(side: Side, node: int, name: str) -> str:
    if name == LOOP_DEPTH:
        return "0"
    return side.analysis.graph.details.shown_attributes(side.form.ops[node]).get(name, "default")


def _constants(a: Side, node: int, b: Side, other: int) -> Iterator[Field]:
    """By slot. Where operands come or go, the slots shift, and constants are taken in order."""
    mine, theirs = a.form.labels[node].constants, b.form.labels[other].constants
    if len(mine) != len(theirs):
        kept = {repr(item) for item in mine} & {repr(item) for item in theirs}
        mine = tuple(item for item in mine if repr(item) not in kept)
        theirs = tuple(item for item in theirs if repr(item) not in kept)
    for first, second in zip_longest(mine, theirs):
        before, after = first and first[1], second and second[1]
        if repr(before) == repr(after):
            continue
        name = _operand_name(a, node, first[0]) if first else _operand_name(b, other, second[0])
        if before and after and before.parts and after.parts:
            yield _computed_field(name, before, after)
        else:
            yield _literal_field(name, before, after)


def _operand_name(side: Side, node: int, slot: int) -> str:
    names = op_tables.OPERAND_NAMES.get(side.type(node), {})
    count = len(side.analysis.flow.inputs[side.form.ops[node]])
    return names.get(slot) or names.get(slot - count, "constant")


def _computed_field(name: str, before: Literal, after: Literal) -> Field:
    """The whole expressions if they show the difference, else the first values that differ."""
    texts = value_text(before), value_text(after)
    while before.dtype == after.dtype and len(before.parts) == len(after.parts):
        parts = zip(before.parts, after.parts, strict=True)
        found = next((pair for pair in parts if repr(pair[0]) != repr(pair[1])), None)
        if found is None:
            break
        before, after = found
    inner = _literal_field(name, before, after)
    return inner if texts[0] == texts[1] else inner._replace(before=texts[0], after=texts[1])


def _literal_field(name: str, before: Literal | None, after: Literal | None) -> Field:
    if before is None or after is None:
        return _field(name, before, after)
    if before.dtype != after.dtype and before.values == after.values is not None:
        return _field(f"{name} dtype", before.dtype, after.dtype)
    rescaled = before.shape != after.shape and before.values in (after.values, None)
    if rescaled and name not in op_tables.WINDOW_FIELDS:
        numbers = _changed_numbers(before.shape, after.shape)
        return Field(FieldKind.SIZE, name, value_text(before), value_text(after), numbers)
    return _field(name, _plain(before), _plain(after))


def _plain(literal: Literal) -> object:
    elements = literal.elements()
    if not elements or len(literal.shape) > 1:
        return literal
    return elements if literal.shape else elements[0]


def _field(name: str, before: object, after: object) -> Field:
    kind = FieldKind.SIZE if name in op_tables.SIZE_FIELDS else FieldKind.SETTING
    numbers = _changed_numbers(before, after)
    if name in op_tables.WINDOW_FIELDS and isinstance(before, tuple) and isinstance(after, tuple):
        return Field(kind, op_tables.WINDOW_FIELDS[name], *_windows(before, after), numbers)
    return Field(kind, name, value_text(before), value_text(after), numbers)


def _windows(before: tuple[object, ...], after: tuple[object, ...]) -> tuple[str, str]:
    """Without the ones for the batch and channels, and as one number if all axes agree."""
    windows = [before, after]
    if len(before) == len(after) > 3 and before[0] == after[0] == 1:
        if before[-1] == after[-1] == 1:
            windows = [before[1:-1], after[1:-1]]
        elif before[1] == after[1] == 1:
            windows = [before[2:], after[2:]]
    if len(before) == len(after) and all(len(set(window)) == 1 for window in windows):
        windows = [window[:1] for window in windows]
    first, second = ("×".join(map(value_text, window)) for window in windows)
    return first, second


def _shapes(first: Label, second: Label) -> Iterator[Field]:
    names = ("shape",) if first.type in (INPUT, WEIGHT) else ("input", "output")
    mine: tuple[Shape | None, ...] = first.shapes or (None,) * len(second.shapes)
    theirs: tuple[Shape | None, ...] = second.shapes or (None,) * len(mine)
    for name, before, after in zip(names[-len(mine) :], mine, theirs, strict=False):
        if before != after:
            numbers = _changed_numbers(before, after)
            yield Field(FieldKind.SIZE, name, shape_text(before), shape_text(after), numbers)


def _changed_numbers(before: object, after: object) -> tuple[tuple[int, int], ...]:
    if isinstance(before, Literal) or isinstance(after, Literal):
        return ()
    mine = before if isinstance(before, tuple) else (before,)
    theirs = after if isinstance(after, tuple) else (after,)
    if len(mine) != len(theirs):
        return ()
    pairs = zip(mine, theirs, strict=True)
    return tuple((x, y) for x, y in pairs if type(x) is type(y) is int and x != y)


def value_text(value: object) -> str:
    if isinstance(value, Constant):
        value = from_constant(value)
    if isinstance(value, Literal):
        text = _literal_text(value)
    elif isinstance(value, tuple):
        text = f"[{', '.join(map(value_text, value))}]"
    else:
        text = "none" if value is None else str(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 1]}…"


def _literal_text(literal: Literal) -> str:
    shape = "×".join(map(str, literal.shape))
    if literal.parts:
        parts = ("…" if part.parts else _literal_text(part) for part in literal.parts)
        return f"{op_tables.short_type(literal.dtype)}({', '.join(parts)})"
    if literal.values is None:
        return f"{shape or literal.dtype} #{literal.digest[:_DIGEST_SHOWN]}"
    if not literal.shape:
        return str(literal.values[0])
    if len(literal.values) == 1:
        value = literal.values[0]
        return f"zeros({shape})" if value == 0 else f"fill({shape}, {value})"
    values = value_text(literal.values)
    return values if len(literal.shape) == 1 else f"{shape} {values}"

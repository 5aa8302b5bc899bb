"""What differs between the labels of two paired nodes."""

from collections.abc import Iterator
from itertools import zip_longest

from tb_structview._compare.canonical.form import LOOP_DEPTH
from tb_structview._compare.canonical.literals import Literal
from tb_structview._compare.changes.values import (
    Field,
    FieldKind,
    TensorShape,
    Value,
    default_of,
    innermost,
    is_dtype,
    is_one_value_rounded,
    lengths_in,
    plain,
)
from tb_structview._compare.side import Side
from tb_structview._graph import Attribute
from tb_structview._ops import ACTIVATIONS, REARRANGEMENTS, OpKind

UNNAMED = "constant"  # The name of an operand that its op's table does not name.


def differing_fields(a: Side, node: int, b: Side, other: int) -> list[Field]:
    if a.type(node) != b.type(other):
        # Keras' ReLU(max_value=1) and Activation("relu") differ in what the first is given.
        is_respelled = _activation(a, node) == _activation(b, other) != ""
        settings = _attributes(a, node, b, other) if is_respelled else ()
        fields = [
            Field(FieldKind.SETTING, *item)
            for item in settings
            if item[0] != "activation" and all(item[1:])
        ]
        return fields or [Field(FieldKind.TYPE, "op", a.type(node), b.type(other))]
    values = [*_attributes(a, node, b, other), *_constants(a, node, b, other)]
    fields = [Field(_kind(a, node, *value), *value) for value in values]
    return [*fields, *_shapes(a, node, b, other)]


def _activation(side: Side, node: int) -> str:
    graph, is_activation = side.analysis.graph, side.kind(node) in ACTIVATIONS
    return graph.dialect.activation(graph, side.form.ops[node]) if is_activation else ""


def _kind(side: Side, node: int, name: str, before: Value, after: Value) -> FieldKind:
    if name == "dtype" or (is_dtype(before) and is_dtype(after)):
        return FieldKind.DTYPE
    if name in side.analysis.graph.dialect.size_names:
        return FieldKind.SIZE
    if name == "window" and side.kind(node) is OpKind.CONV:  # It is the shape of the kernel.
        return FieldKind.SIZE
    if isinstance(before, Literal) and isinstance(after, Literal):
        # Zeros of another shape, or a table that is known only by its digest.
        is_stretched = before.shape != after.shape and before.values in (after.values, None)
        return FieldKind.SIZE if is_stretched else FieldKind.SETTING
    # A transpose lists one more axis when its input has one more.
    is_other_rank = len(lengths_in(before)) != len(lengths_in(after))
    is_list = isinstance(before, tuple) and isinstance(after, tuple)
    is_filled = len({*lengths_in(before), *lengths_in(after)}) == 1  # Three ones, then two.
    follows_rank = is_list and is_other_rank and (is_filled or side.kind(node) in REARRANGEMENTS)
    return FieldKind.SIZE if follows_rank else FieldKind.SETTING


def _attributes(a: Side, node: int, b: Side, other: int) -> Iterator[tuple[str, Value, Value]]:
    mine, theirs = dict(a.form.labels[node].attributes), dict(b.form.labels[other].attributes)
    if ascii(mine) == ascii(theirs):
        return
    shared = _settings(a, node), _settings(b, other)
    if ascii(shared[0]) != ascii(shared[1]):
        mine, theirs = shared
    for name in sorted(mine.keys() | theirs.keys()):
        before = mine[name] if name in mine else _default(a, node, name)
        after = theirs[name] if name in theirs else _default(b, other, name)
        yield from innermost(name, before, after)


def _settings(side: Side, node: int) -> dict[str, Attribute]:
    """The label's attributes, under the names that all dialects share."""
    graph, op = side.analysis.graph, side.form.ops[node]
    in_label = dict(side.form.labels[node].attributes)
    if side.is_weight(node) or node in side.form.inputs:
        return in_label
    in_file = graph.details.attributes(op)
    added = {name: value for name, value in in_label.items() if name not in in_file}
    return {**graph.dialect.settings(graph, op), **added}


def _default(side: Side, node: int, name: str) -> Value:
    if name == LOOP_DEPTH:
        return 0
    return default_of(side.analysis.graph, side.form.ops[node], name)


def _constants(a: Side, node: int, b: Side, other: int) -> Iterator[tuple[str, Value, Value]]:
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
        if before and after:
            before, after = _first_differing_parts(before, after)
        if before and after and before.dtype != after.dtype and is_dtype(before.dtype):
            is_rounded = before.shape == after.shape and "float" in before.dtype
            if is_dtype(after.dtype) and (is_rounded or before.values == after.values):
                yield "dtype", before.dtype, after.dtype
                pairs = zip(before.values or (), after.values or (), strict=False)
                if all(x == y or is_one_value_rounded(x, y) for x, y in pairs):
                    continue
        yield name, plain(before), plain(after)


def _first_differing_parts(before: Literal, after: Literal) -> tuple[Literal, Literal]:
    """For constants that one formula computes: (10000, 500000) for `1 / base ** range`."""
    while before.parts and before.dtype == after.dtype and len(before.parts) == len(after.parts):
        parts = zip(before.parts, after.parts, strict=True)
        found = next((pair for pair in parts if repr(pair[0]) != repr(pair[1])), None)
        if found is None:
            break
        before, after = found
    return before, after


def _operand_name(side: Side, node: int, slot: int) -> str:
    spec, count = side.op_spec(node), len(side.analysis.flow.inputs[side.form.ops[node]])
    if spec.kind is OpKind.LOOP_VARIABLE and slot == 0:
        return "initial value"
    names = (name for name in spec.operands if spec.slot(name) in (slot, slot - count))
    return next((name for name in names if name not in ("input", "...")), UNNAMED)


def _shapes(a: Side, node: int, b: Side, other: int) -> Iterator[Field]:
    first, second = a.form.labels[node].shapes, b.form.labels[other].shapes
    names = ("shape",) if a.is_weight(node) or node in a.form.inputs else ("input", "output")
    mine, theirs = first or (None,) * len(second), second or (None,) * len(first)
    for name, before, after in zip(names[-len(mine) :], mine, theirs, strict=False):
        if before != after:
            yield Field(FieldKind.SIZE, name, TensorShape(before), TensorShape(after))

"""Traces each changed size to the edit that it comes from, by the flow or by its numbers."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from fractions import Fraction

from tb_structview._compare.changes.edits import NO_SIZES, Aspect, Edit
from tb_structview._compare.changes.readings.settings import is_only_less_known
from tb_structview._compare.changes.readings.statements import (
    OpField,
    OpSwap,
    Reading,
    Setting,
    Settings,
    Sites,
    Trips,
)
from tb_structview._compare.changes.values import (
    FieldKind,
    Numbers,
    changed_numbers,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._layer_specs import LayerKind, SpecDifference
from tb_structview._ops import ACTIVATIONS, ARITHMETIC, REARRANGEMENTS, OpKind

_SIZED_BY_INPUT = (LayerKind.NORMALIZATION, LayerKind.OTHER)
# The ops that a width passes through on its way to a shape or a scale.
_CARRY_SIZES = (
    ARITHMETIC
    | REARRANGEMENTS
    | {*(OpKind.DIV, OpKind.ELEMENTWISE, OpKind.FILL, OpKind.RANGE, OpKind.BROADCAST, OpKind.TILE)}
)
_FLOAT32_TOLERANCE = 1e-5


def size_causes(
    alignment: Alignment, readings: list[Reading]
) -> tuple[dict[Reading, Reading], dict[Hashable, Reading]]:
    """The cause of each size that only follows, and the chosen sizes by their numbers."""
    resized = (reading for reading in readings if reading.edit.aspect is Aspect.SIZE)
    followers = {reading for reading in resized if not _is_chosen_size(reading)}
    parents = _upstream_causes(alignment, readings, followers)
    by_numbers = _causes_by_numbers(readings, followers)
    for reading in readings:  # A weight whose size follows from nothing was resized by hand.
        if (
            reading in followers
            and reading not in parents
            and _has_weights(alignment, reading.edit)
        ):
            by_numbers.update({n: by_numbers.get(n, reading) for n in _numbers(reading.edit)})
    wired = (reading for reading in readings if reading.edit.aspect is Aspect.WIRING)
    readers = {node: reading for reading in wired for node in reading.edit.paired}
    first_chosen = next((reading for reading in readings if reading not in followers), None)
    for reading in readings:
        parent = parents.get(reading)
        if reading not in followers:
            cause = _cause_of_constant(alignment, reading, by_numbers)
        elif parent is None:
            cause = _cause_with_same_numbers(alignment, reading, by_numbers)
            cause = cause or _cause_downstream(alignment, reading, readers)
            cause = cause or (first_chosen if _lost_size(alignment, reading.edit) else None)
        elif isinstance(parent.statement, Sites):  # More steps leave the widths as they were.
            cause = next(filter(None, map(by_numbers.get, _numbers(reading.edit))), None)
        else:
            continue
        if cause and cause.statement != reading.statement:
            parents[reading] = cause
    return parents, by_numbers


def _is_chosen_size(reading: Reading) -> bool:
    """Whether a change of size is its author's own, and cannot have followed from another."""
    statement = reading.statement
    if not isinstance(statement, Settings) or is_only_less_known(reading.edit):
        return False
    is_own_size = statement.specs is not None and statement.specs[1].kind not in _SIZED_BY_INPUT
    return any(
        item.field.kind is FieldKind.SETTING if isinstance(item, OpField) else is_own_size
        for item in statement.items
    )


def _upstream_causes(
    alignment: Alignment, readings: list[Reading], followers: set[Reading]
) -> dict[Reading, Reading]:
    """Carries each edit along the flow for as long as the shapes differ, or are unknown."""
    if not followers:
        return {}
    a = alignment.a
    starts: dict[int, Reading] = {}
    follows: dict[int, list[Reading]] = defaultdict(list)
    for reading in readings:
        if reading in followers:
            for node in ops_of(a, reading.edit):
                follows[node].append(reading)
        elif _may_reshape(reading):
            starts.update(dict.fromkeys(ops_of(a, reading.edit), reading))
    parents: dict[Reading, Reading] = {}
    carried: dict[int, Reading] = {}
    roots: set[Reading] = set()
    for node in sorted(alignment.pairs):
        arriving = (carried[at] for _, at in a.form.operands[node] if at in carried)
        cause = starts.get(node) or next(arriving, None)
        for follower in follows.get(node, ()):
            if follower not in parents and follower not in roots:
                if cause:
                    parents[follower] = cause
                else:
                    roots.add(follower)
            cause = cause or follower
        if cause and _shapes_may_differ(alignment, node):
            carried[node] = cause
    return parents


def ops_of(side: Side, edit: Edit) -> Iterator[int]:
    """The edit's paired nodes. A weight, or a transposed one, stands for the ops that apply it."""
    pending, seen = list(edit.paired), set(edit.paired)
    for node in pending:  # Grows as it is read.
        if side.is_made_of_weights(node):
            users = {user for _, user in side.form.users[node]} - seen
            pending += users
            seen |= users
        else:
            yield node


def _may_reshape(reading: Reading) -> bool:
    if reading.edit.aspect is Aspect.SETTING and isinstance(reading.statement, Settings):
        return not all(map(_keeps_shapes, reading.statement.items))
    return reading.edit.aspect not in (Aspect.OUTPUT, Aspect.OUTPUT_ORDER, Aspect.DTYPE)


def _keeps_shapes(item: Setting) -> bool:
    if isinstance(item, OpSwap):
        return item.before.kind in ACTIVATIONS
    if isinstance(item, OpField):
        return isinstance(item.field.before, float) or isinstance(item.field.after, float)
    return isinstance(item, SpecDifference) and item.field in ("activation", "epsilon")


def _shapes_may_differ(alignment: Alignment, node: int) -> bool:
    before, after = alignment.a.shape(node), alignment.b.shape(alignment.pairs[node])
    if before is None or after is None or len(before) < 2 or None in before[1:]:
        return True
    same_batch = alignment.a.form.batch == alignment.b.form.batch
    return before != after if same_batch else before[1:] != after[1:]


def _numbers(edit: Edit) -> list[Numbers]:
    return [pair for found in edit.fields() for pair in found.numbers]


def _relations(numbers: Numbers) -> Iterator[Hashable]:
    """A size that follows from 8 → 16 equals it, or is a multiple (32 → 64) or a sum (11 → 19)."""
    yield numbers
    before, after = numbers
    if before:
        yield "ratio", Fraction(after, before)
    yield "step", after - before


def _causes_by_numbers(readings: list[Reading], followers: set[Reading]) -> dict[Hashable, Reading]:
    causes: dict[Hashable, Reading] = {}
    for reading in readings:
        statement, numbers = reading.statement, []
        if isinstance(statement, Sites | Trips):
            numbers = [(statement.before or 1, statement.after or 1)]
        elif isinstance(statement, Settings) and statement.resized and reading not in followers:
            stated = [item for item in statement.items if isinstance(item, SpecDifference)]
            widths = [item for item in stated if item.field != "kernel"]
            numbers = [pair for item in widths for pair in changed_numbers(*item[1:])]
            numbers = numbers or _numbers(reading.edit)
        for pair in numbers:
            for relation in _relations(pair):
                causes.setdefault(relation, reading)
    return causes


def _cause_with_same_numbers(
    alignment: Alignment, reading: Reading, causes: Mapping[Hashable, Reading]
) -> Reading | None:
    """For sizes that lie before their cause, such as a zero state or a sequence's length."""
    a = alignment.a
    # A layer's width does not decide an input's, unless the input is a Loom's state.
    is_input = next(iter(reading.edit.paired)) in a.form.inputs and not a.analysis.looms
    for pair in _numbers(reading.edit):
        for cause in filter(None, map(causes.get, _relations(pair))):
            if not (is_input and isinstance(cause.statement, Settings)):
                return cause
    return None


def _cause_of_constant(
    alignment: Alignment, reading: Reading, causes: Mapping[Hashable, Reading]
) -> Reading | None:
    """A number that changed as a width did: the width itself, or attention's 1 / sqrt(width)."""
    edit = reading.edit
    if edit.aspect is not Aspect.SETTING or not causes:
        return None
    if any(alignment.a.kind(node) not in _CARRY_SIZES for node in edit.paired):
        return None
    candidates: set[Reading | None] = set()
    for found in edit.fields():
        keys: list[Hashable] = [*found.numbers] or [_ratio_of_squares(found.before, found.after)]
        candidates.update([None] if found.name in NO_SIZES else map(causes.get, keys))
    return candidates.pop() if len(candidates) == 1 else None


def _ratio_of_squares(before: object, after: object) -> Hashable:
    """For the roots of two widths, or their inverses, the relation between those widths."""
    if not (isinstance(before, float) and isinstance(after, float) and before > 0 < after):
        return None
    squares = [x * x if x > 1 else 1 / x / x for x in (before, after)]
    if not all(
        x < 2**31 and math.isclose(x, round(x), rel_tol=_FLOAT32_TOLERANCE) for x in squares
    ):
        return None
    # 2.0 → 4.0 is more likely a temperature than the root of 4 → 16.
    is_root = any(x != round(x) and 1 / x != round(1 / x) for x in (before, after))
    return ("ratio", Fraction(round(squares[1]), round(squares[0]))) if is_root else None


def _lost_size(alignment: Alignment, edit: Edit) -> bool:
    """A size that is worked out from activations can become unknown through any edit."""
    return is_only_less_known(edit) and _has_weights(alignment, edit)


def _has_weights(alignment: Alignment, edit: Edit) -> bool:
    return any(map(alignment.a.is_weight, edit.paired))


def _cause_downstream(
    alignment: Alignment, reading: Reading, readers: Mapping[int, Reading]
) -> Reading | None:
    """A zero state is made to fit the op that reads it, such as an LSTM with one more layer."""
    a, node = alignment.a, next(iter(reading.edit.paired))
    if a.kind(node) not in (OpKind.FILL, OpKind.FILL_LIKE):
        return None
    return next((readers[user] for _, user in a.form.users[node] if user in readers), None)

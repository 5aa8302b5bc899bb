"""Finds the edits that only follow from another, as a layer's input follows the layer before."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from fractions import Fraction

from tb_structview._compare.changes.block_edits import block_causes
from tb_structview._compare.changes.edits import NO_SIZES, Aspect, Edit, result_ports
from tb_structview._compare.changes.readings.settings import is_only_less_known
from tb_structview._compare.changes.readings.statements import (
    BlockSettings,
    Dtype,
    Layers,
    OpField,
    OpsReplaced,
    OpSwap,
    Reading,
    Rewiring,
    Setting,
    Settings,
    Sites,
    Trips,
)
from tb_structview._compare.changes.values import (
    FieldKind,
    Numbers,
    changed_numbers,
    is_one_value_rounded,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._layer_specs import LayerKind, SpecDifference
from tb_structview._names import shared_depth
from tb_structview._ops import ACTIVATIONS, ARITHMETIC, REARRANGEMENTS, OpKind

_SIZED_BY_INPUT = (LayerKind.NORMALIZATION, LayerKind.OTHER)
# The ops that a width passes through on its way to a shape or a scale.
_CARRY_SIZES = (
    ARITHMETIC
    | REARRANGEMENTS
    | {*(OpKind.DIV, OpKind.ELEMENTWISE, OpKind.FILL, OpKind.RANGE, OpKind.BROADCAST, OpKind.TILE)}
)
_FLOAT32_TOLERANCE = 1e-5


def find_causes(
    alignment: Alignment, readings: list[Reading]
) -> tuple[list[Reading], dict[Reading, Reading]]:
    """The author's edits, and for each consequence the one that it comes from."""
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
    parents.update(_moved_outputs(alignment, readings))
    parents.update(_new_last_layers(readings))
    parents.update(_vocabulary_heads(alignment, readings))
    parents.update(_casts(alignment, readings))
    parents.update(_paddings(readings))
    parents.update(_ops_of_new_blocks(readings))
    _add_loom_routing(readings, parents)
    blocks, in_blocks = block_causes(alignment, [r for r in readings if r not in parents])
    parents |= in_blocks
    parents.update(_wider_heads(blocks, by_numbers, parents))
    roots = _roots(parents)
    causes = {reading: roots[reading] for reading in (*blocks, *readings) if reading in roots}
    # A block takes the place of the first edit that follows from it.
    ordered = (in_blocks.get(reading, reading) for reading in readings)
    return [r for r in dict.fromkeys([*ordered, *blocks]) if r not in causes], causes


def _roots(parents: dict[Reading, Reading]) -> dict[Reading, Reading]:
    roots: dict[Reading, Reading] = {}
    for reading, parent in list(parents.items()):  # Those upstream come first, so chains are short.
        seen = {reading}
        while parent in parents and parent not in seen:
            seen.add(parent)
            parent = roots.get(parent) or parents[parent]
        if parent in seen:  # Edits that explain each other in a circle: one is told.
            parents.pop(parent, None)
        if parent is not reading and reading in parents:
            roots[reading] = parent
    return roots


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
            for node in _ops_of(a, reading.edit):
                follows[node].append(reading)
        elif _may_reshape(reading):
            starts.update(dict.fromkeys(_ops_of(a, reading.edit), reading))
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


def _ops_of(side: Side, edit: Edit) -> Iterator[int]:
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


def _moved_outputs(
    alignment: Alignment, readings: list[Reading]
) -> Iterator[tuple[Reading, Reading]]:
    """Ops that are put after an output become that output, and give it back when taken away."""
    a, b = alignment.a, alignment.b
    marks = {node: r for r in readings if r.edit.aspect is Aspect.OUTPUT for node in r.edit.paired}
    for reading in readings if marks else ():
        edit = reading.edit
        for side, nodes, in_a in ((a, edit.removed, None), (b, edit.added, alignment.reverse)):
            if any(result_ports(side, node) for node in nodes):
                for source in {at for node in nodes for _, at in side.form.operands[node]}:
                    marked = source if in_a is None else in_a.get(source)
                    if marked in marks and not result_ports(side, source):
                        yield marks[marked], reading


def _new_last_layers(readings: list[Reading]) -> Iterator[tuple[Reading, Reading]]:
    """When a head of numbered layers gets shorter or longer, another number gives its result.

    From 300, 300, 1 to 300, 1 units: `dense_2` is removed, and so `dense_1` has 1 unit.
    """
    neighbours = {
        (place.path, statement.added, statement.specs[-1].units): reading
        for reading in readings
        if isinstance(statement := reading.statement, Layers) and len(statement.specs) == 1
        for place in reading.others[1]
        if place.relation == "after"
    }
    for reading in readings if neighbours else ():
        if isinstance(statement := reading.statement, Settings) and statement.specs:
            (before, after), path = statement.specs, reading.places[0].path
            cause = neighbours.get((path, True, before.units)) or neighbours.get(
                (path, False, after.units)
            )
            if cause and statement.resized and before.units != after.units:
                yield reading, cause


def _wider_heads(
    blocks: list[Reading], causes: Mapping[Hashable, Reading], parents: Mapping[Reading, Reading]
) -> Iterator[tuple[Reading, Reading]]:
    """As many heads in a wider model are wider too."""
    for block in blocks:
        match block.statement:
            case BlockSettings([SpecDifference("head_size", int(before), int(after))]):
                cause = causes.get(("ratio", Fraction(after, before)))
                if cause and cause not in parents:
                    yield block, cause


def _vocabulary_heads(
    alignment: Alignment, readings: list[Reading]
) -> list[tuple[Reading, Reading]]:
    """A last layer that has one unit for each row of an embedding scores its vocabulary."""
    a, sizes = alignment.a, defaultdict(list)
    for reading in readings:
        for item in reading.statement.items if isinstance(reading.statement, Settings) else ():
            if isinstance(item, SpecDifference):
                sizes[item].append(reading)
    return [
        (head, tables[0])
        for item, tables in sizes.items()
        if item.field == "rows"
        for head in sizes.get(item._replace(field="units"), ())
        if len(a.layers(a.downstream(_ops_of(a, head.edit)))) == 1
    ]


def _paddings(readings: list[Reading]) -> Iterator[tuple[Reading, Reading]]:
    """To keep its size, a convolution pads by half its kernel: 7 → 5 makes that 3 → 2."""
    kernels: dict[Hashable, Reading] = {}
    for field in ("kernel", "padding"):
        for reading in readings:
            match reading.statement:
                case Settings(_, [SpecDifference(name, tuple(old), tuple(new))]) if name == field:
                    halves = [tuple((n or 0) // 2 for n in lengths) for lengths in (old, new)]
                    if field == "kernel":
                        kernels[reading.places[0].path, halves[0], halves[1]] = reading
                    elif cause := kernels.get((reading.places[0].path, old, new)):
                        yield reading, cause


def _ops_of_new_blocks(readings: list[Reading]) -> Iterator[tuple[Reading, Reading]]:
    """Ops that touch none of a new block's others, but lie in its scope."""
    scopes = {
        (place.side, place.path): reading
        for reading in readings
        if isinstance(reading.statement, Layers)
        for place in reading.places
    }
    for reading in readings if scopes else ():
        edit = reading.edit
        if isinstance(reading.statement, OpsReplaced) and bool(edit.added) != bool(edit.removed):
            side = reading.places[0].side
            names = [tuple(side.name(node).split("/")) for node in edit.added or edit.removed]
            prefixes = (names[0][:depth] for depth in range(shared_depth(names), 0, -1))
            if cause := next(filter(None, (scopes.get((side, path)) for path in prefixes)), None):
                yield reading, cause


def _casts(alignment: Alignment, readings: list[Reading]) -> Iterator[tuple[Reading, Reading]]:
    """With a new dtype, casts come and go, and what is worked out from stored values is rounded."""
    dtype = next((reading for reading in readings if isinstance(reading.statement, Dtype)), None)
    for reading in readings:
        edit, fields = reading.edit, reading.edit.fields()
        kinds = {*map(alignment.a.kind, edit.removed), *map(alignment.b.kind, edit.added)}
        is_rounded = edit.aspect is Aspect.SETTING and all(
            is_one_value_rounded(found.before, found.after) for found in fields
        )
        if dtype and (kinds == {OpKind.CAST} or is_rounded):
            yield reading, dtype


def _add_loom_routing(readings: list[Reading], parents: dict[Reading, Reading]) -> None:
    """A Loom has a state for each shape, so a new width adds, removes or merges states."""
    routing = [reading for reading in readings if reading.statement == Rewiring("Loom states")]
    causes = [r for r in readings if r not in parents and r not in routing] if routing else []
    if causes:
        cause = next((r for r in causes if r.edit.aspect is Aspect.SIZE), causes[0])
        parents.update((reading, cause) for reading in routing if reading not in parents)

"""Edits that an author cannot help making along with another."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from tb_structview._compare.changes.causes.sizes import ops_of
from tb_structview._compare.changes.edits import DILATION_PARTS, Aspect, result_ports
from tb_structview._compare.changes.readings.statements import (
    MAKE_ANOTHER_LAYER,
    Dtype,
    Layers,
    OpsReplaced,
    Reading,
    Settings,
)
from tb_structview._compare.changes.values import (
    is_one_value_rounded,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._layer_specs import SpecDifference
from tb_structview._names import shared_depth
from tb_structview._ops import OpKind


def known_companions(
    alignment: Alignment, readings: list[Reading]
) -> Iterator[tuple[Reading, Reading]]:
    """Pairs of a consequence and its cause."""
    yield from _moved_outputs(alignment, readings)
    yield from _new_last_layers(readings)
    yield from _vocabulary_heads(alignment, readings)
    yield from _casts(alignment, readings)
    yield from _paddings(readings)
    yield from _parts_of_a_setting(alignment, readings)
    yield from _ops_of_new_blocks(readings)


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
        if len(a.layers(a.downstream(ops_of(a, head.edit)))) == 1
    ]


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


def _parts_of_a_setting(
    alignment: Alignment, readings: list[Reading]
) -> Iterator[tuple[Reading, Reading]]:
    """A GRU has narrower weights than an LSTM, and TensorFlow dilates with ops of their own."""
    causes: dict[tuple[object, int], Reading] = {
        (item.field in MAKE_ANOTHER_LAYER or item.field, layer): reading
        for reading in readings
        if isinstance(reading.statement, Settings)
        for item in reading.statement.items
        if isinstance(item, SpecDifference)
        for layer in alignment.a.layers(reading.edit.paired)
    }
    a, b = alignment.a, alignment.b
    for reading in readings if causes else ():
        edit, statement, keys = reading.edit, reading.statement, list[tuple[object, int]]()
        if isinstance(statement, Settings) and statement.resized:
            is_stated = any(isinstance(item, SpecDifference) for item in statement.items)
            keys = [] if is_stated else [(True, layer) for layer in a.layers(edit.paired)]
        elif isinstance(statement, OpsReplaced):
            kinds = {*map(a.kind, edit.removed), *map(b.kind, edit.added)}
            beside = a.layers(edit.paired) if kinds & DILATION_PARTS else []
            keys = [("dilation", layer) for layer in beside]
        if (cause := next(filter(None, map(causes.get, keys)), None)) and cause is not reading:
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

"""Gathers equal edits, with what follows from them, and puts the largest first."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from tb_structview._compare.changes.edits import Edit
from tb_structview._compare.changes.readings.statements import (
    Layers,
    LayersReplaced,
    OpsReplaced,
    Reading,
    Rewiring,
    Settings,
    Sites,
    Statement,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._graph import element_count
from tb_structview._names import without_numbers

# A reader takes in this many changes at a glance. Past it, the minor ones are told together.
_HANDFUL = 6
_READ_IN_ORDER = 3  # So few fit on one line, and read best in the order of the flow.


@dataclass(eq=False)
class Group:
    """One entry of the list of changes."""

    readings: list[Reading]
    consequences: list[Reading] = field(default_factory=list)
    parts: list["Group"] = field(default_factory=list)  # If it sums up several unlike groups.

    @property
    def statement(self) -> Statement:
        return self.readings[0].statement

    @property
    def edits(self) -> list[Edit]:
        return [reading.edit for reading in self.readings]


def equal_readings(readings: Iterable[Reading]) -> list[Group]:
    groups: dict[Hashable, Group] = {}
    for reading in readings:
        groups.setdefault(_likeness(reading), Group([])).readings.append(reading)
    return list(groups.values())


def _likeness(reading: Reading) -> Hashable:
    """What two readings must share to be one edit made twice."""
    statement = reading.statement
    if isinstance(statement, Layers | LayersReplaced):
        return statement, *(without_numbers(place.path[-1]) for place in reading.places)
    if isinstance(statement, Settings):
        return statement
    ends = tuple(tuple(place.pattern for place in side) for side in reading.others)
    first = reading.places[:1] if isinstance(statement, OpsReplaced | Rewiring) else []
    return statement, ends, *((place.op, place.relation) for place in first)


def arranged(
    alignment: Alignment, groups: list[Group], causes: dict[Reading, Reading]
) -> list[Group]:
    """The groups with their consequences, in the order in which they are told."""
    group_of = {reading: group for group in groups for reading in group.readings}
    for reading, cause in causes.items():
        group_of[cause].consequences.append(reading)
    for minor in (OpsReplaced, Sites):
        parts = [group for group in groups if isinstance(group.statement, minor)]
        if len(groups) > _HANDFUL and len(parts) > 2:
            groups = [group for group in groups if not isinstance(group.statement, minor)]
            own = [reading for part in parts for reading in part.readings]
            groups.append(Group(own, [r for part in parts for r in part.consequences], parts))
    if len(groups) <= _READ_IN_ORDER:
        return groups
    return sorted(groups, key=lambda group: _size(alignment, group), reverse=True)


def _size(alignment: Alignment, group: Group) -> tuple[int, bool]:
    """How many parameters came or went, and whether it edits a layer. Ties stay in flow order."""
    a, b, parameters, in_layer = alignment.a, alignment.b, 0, False
    for reading in group.readings + group.consequences:
        edit = reading.edit
        parameters += sum(_parameters(a, node) for node in edit.removed)
        parameters += sum(_parameters(b, node) for node in edit.added)
        for node in edit.paired:
            parameters += abs(_parameters(a, node) - _parameters(b, alignment.pairs[node]))
        in_layer |= any(place.path and not place.relation for place in reading.places)
    return parameters, in_layer


def _parameters(side: Side, node: int) -> int:
    """A weight of unknown shape counts as one."""
    if not side.is_weight(node):
        return 0
    return element_count(side.form.labels[node].shapes[0]) or 1

"""Splits groups of units, where drawing a group as one box would mislead."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from tb_structview._views.drawing.parts import Unit


def acyclic_groups(units: Sequence[Unit], labels: Sequence[Hashable]) -> list[list[Unit]]:
    """Groups units by label, sources first. A group that others both follow and feed is cut up."""
    numbers: dict[Hashable, int] = {}
    group_of = {
        unit: numbers.setdefault(label, len(numbers))
        for unit, label in zip(units, labels, strict=True)
    }
    if len(numbers) == 1:
        return [list(units)]
    if len(numbers) == len(units):
        return [[unit] for unit in units]
    return _Schedule(group_of, len(numbers)).run()


class _Schedule:
    """Takes whole groups while any is free to go, and otherwise the part of one that is."""

    def __init__(self, group_of: dict[Unit, int], group_count: int) -> None:
        self.group_of = group_of
        self.waiting = dict.fromkeys(group_of, 0)
        self.blockers = [0] * group_count
        self.feeders: list[set[int]] = [set() for _ in range(group_count)]
        for unit, group in group_of.items():
            for source in unit.sources:
                other = group_of.get(source)
                if other is not None:
                    self.waiting[unit] += 1
                    if other != group:
                        self.blockers[group] += 1
                        self.feeders[group].add(other)
        self.after_cycles = self._groups_after_cycles()
        self.ready: list[list[Unit]] = [[] for _ in range(group_count)]
        self.free = [group for group, count in enumerate(self.blockers) if not count]
        self.partly_free: list[tuple[bool, int, int]] = []
        for unit, count in self.waiting.items():
            if not count:
                self._mark_ready(unit)

    def run(self) -> list[list[Unit]]:
        groups = []
        while self.free or self.partly_free:
            group = heapq.heappop(self.free) if self.free else heapq.heappop(self.partly_free)[2]
            if self.ready[group]:
                groups.append(self._take(group))
        return groups

    def _take(self, group: int) -> list[Unit]:
        taken, self.ready[group] = self.ready[group], []
        for unit in taken:
            for target in unit.targets:
                other = self.group_of.get(target)
                if other is None:
                    continue
                self.waiting[target] -= 1
                if other == group:
                    if not self.waiting[target]:
                        taken.append(target)
                    continue
                if not self.waiting[target]:
                    self._mark_ready(target)
                self.blockers[other] -= 1
                if not self.blockers[other]:
                    heapq.heappush(self.free, other)
        return sorted(taken, key=lambda unit: unit.order)

    def _mark_ready(self, unit: Unit) -> None:
        group = self.group_of[unit]
        if not self.ready[group]:
            heapq.heappush(self.partly_free, (group in self.after_cycles, unit.order, group))
        self.ready[group].append(unit)

    def _groups_after_cycles(self) -> set[int]:
        """The groups that lead into no cycle, and so never need to be cut."""
        leading = [0] * len(self.feeders)
        for feeders in self.feeders:
            for feeder in feeders:
                leading[feeder] += 1
        found = [group for group, count in enumerate(leading) if not count]
        for group in found:
            for feeder in self.feeders[group]:
                leading[feeder] -= 1
                if not leading[feeder]:
                    found.append(feeder)
        return set(found)


def connected_parts(units: Sequence[Unit]) -> dict[Unit, int]:
    """Numbers the sets of units that are linked to one another, in order of their first unit."""
    members = set(units)
    part_of: dict[Unit, int] = {}
    for number, first in enumerate(units):
        stack = [first]
        while stack:
            unit = stack.pop()
            if unit in members and unit not in part_of:
                part_of[unit] = number
                stack += unit.sources
                stack += unit.targets
    return part_of


def call_numbers(
    units: Sequence[Unit], uses: Mapping[Unit, tuple[int, Hashable]]
) -> dict[Unit, int]:
    """Which call of their scope the units belong to; empty if the scope is called once.

    `uses` gives each site's layer, and a value that the sites of one use of it share.
    """
    counts: dict[int, set[Hashable]] = defaultdict(set)
    for layer, use in uses.values():
        counts[layer].add(use)
    sizes = {len(found) for found in counts.values()}
    if len(sizes) != 1 or sizes == {1}:
        return {}
    part_of = connected_parts(units)
    seen: dict[int, dict[Hashable, int]] = defaultdict(dict)
    calls: dict[Unit, int] = {}
    for unit in sorted(uses, key=lambda unit: (part_of[unit], unit.order)):
        layer, use = uses[unit]
        calls[unit] = seen[layer].setdefault(use, len(seen[layer]))
    for unit in units:
        if unit not in calls and (found := [calls[s] for s in unit.sources if s in calls]):
            calls[unit] = max(found)
    for unit in reversed(units):
        if unit not in calls:
            calls[unit] = min((calls[t] for t in unit.targets if t in calls), default=0)
    return calls

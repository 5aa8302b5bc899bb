"""Cuts up a group of pieces where drawing it as one box would add a cycle."""

import heapq
from collections.abc import Hashable, Sequence

from tb_structview._views.drawing.elements import Piece


def acyclic_groups(pieces: Sequence[Piece], labels: Sequence[Hashable]) -> list[list[Piece]]:
    """Groups pieces by label, sources first, and cuts up a group that would lie on a cycle.

    With the labels A, B, A along one chain, A becomes two groups, or A and B would feed each other.
    """
    numbers: dict[Hashable, int] = {}
    group_of = {
        piece: numbers.setdefault(label, len(numbers))
        for piece, label in zip(pieces, labels, strict=True)
    }
    if len(numbers) == 1:
        return [list(pieces)]
    if len(numbers) == len(pieces):
        return [[piece] for piece in pieces]
    return _Schedule(group_of, len(numbers)).run()


class _Schedule:
    """A topological sort of groups. If none is ready whole, it takes the ready part of one."""

    def __init__(self, group_of: dict[Piece, int], group_count: int) -> None:
        self.group_of = group_of
        self.waiting = dict.fromkeys(group_of, 0)
        self.blockers = [0] * group_count
        self.feeders: list[set[int]] = [set() for _ in range(group_count)]
        for piece, group in group_of.items():
            for source in piece.sources:
                other = group_of.get(source)
                if other is not None:
                    self.waiting[piece] += 1
                    if other != group:
                        self.blockers[group] += 1
                        self.feeders[group].add(other)
        self.after_cycles = self._groups_after_cycles()
        self.ready: list[list[Piece]] = [[] for _ in range(group_count)]
        self.free = [group for group, count in enumerate(self.blockers) if not count]
        self.partly_free: list[tuple[bool, int, int]] = []
        for piece, count in self.waiting.items():
            if not count:
                self._mark_ready(piece)

    def run(self) -> list[list[Piece]]:
        groups = []
        while self.free or self.partly_free:
            group = heapq.heappop(self.free) if self.free else heapq.heappop(self.partly_free)[2]
            if self.ready[group]:
                groups.append(self._take(group))
        return groups

    def _take(self, group: int) -> list[Piece]:
        taken, self.ready[group] = self.ready[group], []
        for piece in taken:
            for target in piece.targets:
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
        return sorted(taken, key=lambda piece: piece.order)

    def _mark_ready(self, piece: Piece) -> None:
        group = self.group_of[piece]
        if not self.ready[group]:
            heapq.heappush(self.partly_free, (group in self.after_cycles, piece.order, group))
        self.ready[group].append(piece)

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

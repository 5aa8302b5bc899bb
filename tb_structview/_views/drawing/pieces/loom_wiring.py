"""Guesses which block of a Loom feeds which, since the graph holds only their type-shapes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tb_structview._analysis.results import Analysis, Loom, LoomBlock
from tb_structview._graph import Tensor


class Feed(NamedTuple):
    tensor: Tensor
    inferred: bool = False
    back: bool = False


def infer_feeds(analysis: Analysis, loom: Loom) -> dict[int, list[Feed]]:
    """What feeds each argument of the Loom's first depth, and each of its results."""
    wiring = _Wiring(analysis, loom)
    feeds: dict[int, list[Feed]] = {}
    for taker, block in enumerate(wiring.blocks):
        found = [wiring.feeds_for(taker, type_shape) for type_shape in block.takes]
        if found and all(feed.back for choices in found for feed in choices):
            found[0] += wiring.entry(block.takes[0])
        feeds.update(zip(block.arguments, found, strict=True))
    for result, type_shape in loom.results.items():
        feeds[result] = wiring.feeds_for_result(type_shape)
    return feeds


def _is_ordered(blocks: tuple[LoomBlock, ...]) -> bool:
    """Fold numbers its blocks as they were composed. A bare Loom keeps no order."""
    counters = {block.name.rpartition("_")[2] for block in blocks}
    return len(counters) == len(blocks) and all(map(str.isdecimal, counters))


class _Wiring:
    """Blocks are known by their place in `blocks`."""

    def __init__(self, analysis: Analysis, loom: Loom) -> None:
        self.loom = loom
        self.is_leftover = analysis.is_leftover(loom)
        self.blocks = loom.blocks
        self.is_ordered = _is_ordered(self.blocks)
        self.givers: dict[int, dict[int, Tensor]] = defaultdict(dict)
        self.takers: dict[int, set[int]] = defaultdict(set)
        for index, block in enumerate(self.blocks):
            for output, type_shape in zip(block.outputs, block.gives, strict=True):
                self.givers[type_shape].setdefault(index, output)
            for type_shape in block.takes:
                self.takers[type_shape].add(index)
        # The type-shapes of which an unweighted block joins several, as a tree's nodes do.
        self.joined = {
            type_shape
            for block in self.blocks
            if not any(op in analysis.site_of for op in block.ops)
            for type_shape in block.takes
            if block.takes.count(type_shape) > 1
        }
        self.read: set[int] = set()
        self._affected: dict[int, set[int]] = {}

    def feeds_for(self, taker: int, type_shape: int) -> list[Feed]:
        givers = self._givers_of(type_shape)
        if not givers:
            return self.entry(type_shape)
        others = [giver for giver in givers if giver != taker]
        back: list[int] = []
        if not self.is_ordered:
            # Blocks with one signature are alternatives, such as the operators of a calculator.
            forward = [giver for giver in others if not self._alike(giver, taker)]
        elif self._is_recursive(type_shape):
            forward, back = self._in_tree(taker, type_shape, others)
        else:
            forward, back = self._in_chain(taker, type_shape, others)
        self.read.update(forward)
        return [Feed(givers[giver], True, giver in back) for giver in forward + back]

    def feeds_for_result(self, type_shape: int) -> list[Feed]:
        givers = self._givers_of(type_shape)
        chosen = [giver for giver in givers if giver not in self.read] or list(givers)[-1:]
        feeds = [Feed(givers[giver], len(givers) > 1) for giver in chosen]
        return feeds or self.entry(type_shape)

    def entry(self, type_shape: int) -> list[Feed]:
        """Nothing is ever fed to a leftover Loom."""
        return [] if self.is_leftover else [Feed(self.loom.entries[type_shape])]

    def _in_chain(
        self, taker: int, type_shape: int, givers: list[int]
    ) -> tuple[list[int], list[int]]:
        """The nearest giver before the taker, and any before that which nothing else reads."""
        earlier = [giver for giver in givers if giver < taker]
        forward = [giver for giver in earlier[:-1] if giver not in self.read] + earlier[-1:]
        later = givers[len(earlier) :]
        block = self.blocks[taker]
        takes, gives = block.takes.count(type_shape), block.gives.count(type_shape)
        if 0 < gives < takes - 1:
            # A cell that takes the states of several of its kind is a node of a tree.
            kin = [giver for giver in givers if self._alike(giver, taker) and giver not in forward]
            return forward + [g for g in kin if g < taker], [g for g in kin if g > taker]
        if gives or len(forward) >= takes:
            return forward, []
        affected = self._affected_by(block.gives)
        returning = [giver for giver in later if giver in affected]
        return (forward, returning[:1]) if returning else (forward or later[-1:], [])

    def _in_tree(
        self, taker: int, type_shape: int, givers: list[int]
    ) -> tuple[list[int], list[int]]:
        """Any node can be the child of any other. One way back stands for all of them."""
        affected = self._affected_by([type_shape])
        if affected.isdisjoint(givers) or self._affected_by(self.blocks[taker].gives).isdisjoint(
            givers
        ):
            return givers, []
        later = [giver for giver in givers if giver in affected and giver > taker]
        return [giver for giver in givers if giver not in affected], later[:1]

    def _alike(self, one: int, other: int) -> bool:
        first, second = self.blocks[one], self.blocks[other]
        return (first.takes, first.gives) == (second.takes, second.gives)

    def _givers_of(self, type_shape: int) -> dict[int, Tensor]:
        givers = dict(self.givers[type_shape])
        for untagged, tagged in self.loom.retags:
            if tagged == type_shape:
                givers.update(self.givers[untagged])
        return dict(sorted(givers.items()))

    def _is_recursive(self, type_shape: int) -> bool:
        """Such values start somewhere, are joined, and more of them are made from the result."""
        if type_shape not in self.joined:
            return False
        affected, givers = self._affected_by([type_shape]), self.givers[type_shape].keys()
        return bool(givers & affected) and bool(givers - affected)

    def _affected_by(self, type_shapes: Sequence[int]) -> set[int]:
        """The blocks that values of these type-shapes can reach."""
        for start in set(type_shapes) - self._affected.keys():
            reached: set[int] = set()
            stack = [start]
            while stack:
                for taker in self.takers[stack.pop()] - reached:
                    reached.add(taker)
                    stack += self.blocks[taker].gives
            self._affected[start] = reached
        return set().union(*(self._affected[type_shape] for type_shape in type_shapes))

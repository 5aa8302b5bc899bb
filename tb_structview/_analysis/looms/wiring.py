"""Guesses which block of a Loom feeds which, since the graph holds only their type-shapes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tb_structview._analysis.results import Analysis, Loom, LoomBlock
from tb_structview._graph import Tensor


class Source(NamedTuple):
    tensor: Tensor
    inferred: bool = False  # Guessed from type-shapes.
    back: bool = False  # It comes from the previous trip of a loop, or from a child in a tree.


def infer_sources(analysis: Analysis, loom: Loom) -> dict[int, list[Source]]:
    """What feeds each argument of the Loom's first depth, and each of its results."""
    wiring = _Wiring(analysis, loom)
    sources: dict[int, list[Source]] = {}
    for consumer, block in enumerate(wiring.blocks):
        found = [wiring.sources_for(consumer, type_shape) for type_shape in block.takes]
        if found and all(feed.back for choices in found for feed in choices):
            found[0] += wiring.entry(block.takes[0])
        sources.update(zip(block.arguments, found, strict=True))
    for result, type_shape in loom.results.items():
        sources[result] = wiring.sources_for_result(type_shape)
    return sources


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
        self.producers: dict[int, dict[int, Tensor]] = defaultdict(dict)
        self.consumers: dict[int, set[int]] = defaultdict(set)
        for index, block in enumerate(self.blocks):
            for output, type_shape in zip(block.outputs, block.gives, strict=True):
                self.producers[type_shape].setdefault(index, output)
            for type_shape in block.takes:
                self.consumers[type_shape].add(index)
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

    def sources_for(self, consumer: int, type_shape: int) -> list[Source]:
        producers = self._producers_of(type_shape)
        if not producers:
            return self.entry(type_shape)
        others = [producer for producer in producers if producer != consumer]
        back: list[int] = []
        if not self.is_ordered:
            # Blocks with one signature are alternatives, such as the operators of a calculator.
            forward = [producer for producer in others if not self._alike(producer, consumer)]
        elif self._is_recursive(type_shape):
            forward, back = self._in_tree(consumer, type_shape, others)
        else:
            forward, back = self._in_chain(consumer, type_shape, others)
        self.read.update(forward)
        return [Source(producers[producer], True, producer in back) for producer in forward + back]

    def sources_for_result(self, type_shape: int) -> list[Source]:
        producers = self._producers_of(type_shape)
        chosen = [producer for producer in producers if producer not in self.read] or list(
            producers
        )[-1:]
        sources = [Source(producers[producer], len(producers) > 1) for producer in chosen]
        return sources or self.entry(type_shape)

    def entry(self, type_shape: int) -> list[Source]:
        """Nothing is ever fed to a leftover Loom."""
        return [] if self.is_leftover else [Source(self.loom.entries[type_shape])]

    def _in_chain(
        self, consumer: int, type_shape: int, producers: list[int]
    ) -> tuple[list[int], list[int]]:
        """The nearest earlier producer, and any before that which nothing else reads."""
        earlier = [producer for producer in producers if producer < consumer]
        forward = [producer for producer in earlier[:-1] if producer not in self.read] + earlier[
            -1:
        ]
        later = producers[len(earlier) :]
        block = self.blocks[consumer]
        takes, gives = block.takes.count(type_shape), block.gives.count(type_shape)
        if 0 < gives < takes - 1:
            # A cell that takes the states of several of its kind is a node of a tree.
            alike = [
                producer
                for producer in producers
                if self._alike(producer, consumer) and producer not in forward
            ]
            return forward + [g for g in alike if g < consumer], [g for g in alike if g > consumer]
        if gives or len(forward) >= takes:
            return forward, []
        affected = self._affected_by(block.gives)
        returning = [producer for producer in later if producer in affected]
        return (forward, returning[:1]) if returning else (forward or later[-1:], [])

    def _in_tree(
        self, consumer: int, type_shape: int, producers: list[int]
    ) -> tuple[list[int], list[int]]:
        """Any node can be the child of any other. One way back stands for all of them."""
        affected = self._affected_by([type_shape])
        if affected.isdisjoint(producers) or self._affected_by(
            self.blocks[consumer].gives
        ).isdisjoint(producers):
            return producers, []
        later = [producer for producer in producers if producer in affected and producer > consumer]
        return [producer for producer in producers if producer not in affected], later[:1]

    def _alike(self, one: int, other: int) -> bool:
        first, second = self.blocks[one], self.blocks[other]
        return (first.takes, first.gives) == (second.takes, second.gives)

    def _producers_of(self, type_shape: int) -> dict[int, Tensor]:
        producers = dict(self.producers[type_shape])
        for untagged, tagged in self.loom.retags:
            if tagged == type_shape:
                producers.update(self.producers[untagged])
        return dict(sorted(producers.items()))

    def _is_recursive(self, type_shape: int) -> bool:
        """Such values start somewhere, are joined, and more of them are made from the result."""
        if type_shape not in self.joined:
            return False
        affected, producers = self._affected_by([type_shape]), self.producers[type_shape].keys()
        return bool(producers & affected) and bool(producers - affected)

    def _affected_by(self, type_shapes: Sequence[int]) -> set[int]:
        """The blocks that values of these type-shapes can reach."""
        for start in set(type_shapes) - self._affected.keys():
            reached: set[int] = set()
            stack = [start]
            while stack:
                for consumer in self.consumers[stack.pop()] - reached:
                    reached.add(consumer)
                    stack += self.blocks[consumer].gives
            self._affected[start] = reached
        return set().union(*(self._affected[type_shape] for type_shape in type_shapes))

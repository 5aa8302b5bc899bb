"""Guesses which block of a Loom feeds which, since the graph holds only their type-shapes."""

from collections import defaultdict
from typing import NamedTuple

from tb_structview._analysis.results import Loom, LoomBlock
from tb_structview._graph import Tensor


class Feed(NamedTuple):
    tensor: Tensor
    inferred: bool = False
    back: bool = False


def infer_feeds(loom: Loom, site_of: dict[int, int]) -> dict[int, list[Feed]]:
    """What feeds each argument of the Loom's first depth, and each of its results."""
    wiring = _Wiring(loom, site_of)
    feeds: dict[int, list[Feed]] = {}
    for taker, block in enumerate(wiring.blocks):
        for argument, type_shape in zip(block.arguments, block.takes, strict=True):
            feeds[argument] = wiring.feeds_for(taker, type_shape)
        if block.arguments and not any(
            not feed.back for argument in block.arguments for feed in feeds[argument]
        ):
            feeds[block.arguments[0]] += wiring.entry(block.takes[0])
    for result, type_shape in loom.results.items():
        feeds[result] = wiring.feeds_for_result(type_shape)
    wiring.connect_unread(feeds)
    return feeds


class _Wiring:
    """Blocks are numbered in their author's order, in which a value mostly goes to the next."""

    def __init__(self, loom: Loom, site_of: dict[int, int]) -> None:
        self.loom = loom
        self.blocks: tuple[LoomBlock, ...] = loom.depths[0] if loom.depths else ()
        self.givers: dict[int, dict[int, Tensor]] = defaultdict(dict)
        self.takers: dict[int, dict[int, int]] = defaultdict(dict)
        for index, block in enumerate(self.blocks):
            for output, type_shape in zip(block.outputs, block.gives, strict=True):
                self.givers[type_shape].setdefault(index, output)
            for argument, type_shape in zip(block.arguments, block.takes, strict=True):
                self.takers[type_shape].setdefault(index, argument)
        self.combined = {
            type_shape
            for block in self.blocks
            if not any(op in site_of for op in block.ops)
            for type_shape in block.takes
            if block.takes.count(type_shape) > 1
        }
        self._downstream: dict[int, set[int]] = {}
        self.read: set[int] = set()

    def feeds_for(self, taker: int, type_shape: int) -> list[Feed]:
        givers = self._givers_of(type_shape)
        if not givers:
            return self.entry(type_shape)
        earlier = [giver for giver in givers if giver < taker]
        if self._is_recursive(type_shape):
            # In a tree any node can be the child of any other, so no one giver is the nearest.
            on_cycle = [giver for giver in givers if giver in self._reached_from(type_shape)]
            leaves = [giver for giver in givers if giver not in on_cycle]
            if type_shape not in self._gives_downstream(taker):
                chosen = list(givers)
            else:
                chosen = leaves + [giver for giver in on_cycle if giver >= taker][:1]
        else:
            chosen = earlier[-1:]
        self.read.update(giver for giver in chosen if giver != taker)
        return [Feed(givers[giver], True, giver >= taker) for giver in chosen]

    def feeds_for_result(self, type_shape: int) -> list[Feed]:
        givers = self._givers_of(type_shape)
        unread = [giver for giver in givers if giver not in self.read]
        chosen = unread or list(givers)[-1:]
        return [Feed(givers[giver], len(givers) > 1) for giver in chosen] or self.entry(type_shape)

    def entry(self, type_shape: int) -> list[Feed]:
        return [Feed(self.loom.entries[type_shape])]

    def connect_unread(self, feeds: dict[int, list[Feed]]) -> None:
        """Gives a block that nothing reads yet to the nearest block that could."""
        used = {feed.tensor for result in self.loom.results for feed in feeds[result]}
        for giver, block in enumerate(self.blocks):
            if giver in self.read or used.intersection(block.outputs):
                continue
            choices = [
                (taker < giver, abs(taker - giver), argument, output)
                for output, type_shape in zip(block.outputs, block.gives, strict=True)
                for taker, argument in self.takers[type_shape].items()
                if taker != giver
            ]
            if choices:
                back, _, argument, output = min(choices)
                feeds[argument].append(Feed(output, True, back))

    def _givers_of(self, type_shape: int) -> dict[int, Tensor]:
        givers = dict(self.givers[type_shape])
        for untagged, tagged in self.loom.retags:
            if tagged == type_shape:
                givers.update(self.givers[untagged])
        return dict(sorted(givers.items()))

    def _is_recursive(self, type_shape: int) -> bool:
        """Two such values are combined, and another such value is made from the result."""
        return type_shape in self.combined and any(
            giver in self._reached_from(type_shape) for giver in self.givers[type_shape]
        )

    def _gives_downstream(self, start: int) -> set[int]:
        reached = {start}.union(*map(self._reached_from, self.blocks[start].gives))
        return {type_shape for index in reached for type_shape in self.blocks[index].gives}

    def _reached_from(self, type_shape: int) -> set[int]:
        """The blocks that a value of this type-shape can affect."""
        if type_shape not in self._downstream:
            reached: set[int] = set()
            stack, seen = [type_shape], {type_shape}
            while stack:
                for taker in self.takers[stack.pop()].keys() - reached:
                    reached.add(taker)
                    stack.extend(set(self.blocks[taker].gives) - seen)
                    seen.update(self.blocks[taker].gives)
            self._downstream[type_shape] = reached
        return self._downstream[type_shape]

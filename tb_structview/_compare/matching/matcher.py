"""One attempt to pair the nodes of two models.

Pairs are anchored where a node's ancestry, descent or neighbourhood is unique on both sides, and
spread from there along edges, by the strictest rule that applies. Weights are paired last, by
their users.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tb_structview._compare.matching.nodes import MatchNodes
from tb_structview._compare.matching.pairs import UNPAIRED, one_to_one
from tb_structview._compare.matching.scopes import CommonScopes
from tb_structview._names import parent_scope, without_numbers
from tb_structview._ops import ACTIVATIONS

_NEIGHBOURHOOD_RADII = (3, 2, 1)

Labels = tuple[Sequence[int], Sequence[int]]


class _Rule(NamedTuple):
    """Pairs the unpaired neighbours of a pair that agree in label, and in slot if `by_slot`."""

    labels: Labels | None  # None lets any op replace another between the same neighbours.
    upward: bool
    by_slot: bool = True
    in_order: bool = False  # Also pair several equal neighbours, first with first.


class Matcher:
    """Goes by names too if it is given `scopes`."""

    def __init__(self, a: MatchNodes, b: MatchNodes, scopes: CommonScopes | None = None) -> None:
        self.sides, self.scopes = (a, b), scopes
        self.partners = [UNPAIRED] * len(a.plain), [UNPAIRED] * len(b.plain)
        self.left = [a.nodes, b.nodes]

    def follow_from_inputs(self) -> None:
        """Pairs what it can along the flow, before anything is anchored from the outputs."""
        a, b = self.sides
        first = (a.named, b.named) if self.scopes else (a.strict, b.strict)
        self._anchor_by_flow(first, directions=(True,))
        levels = (first, (a.plain, b.plain), (a.kinds, b.kinds), None)
        self._spread([_Rule(labels, upward=False) for labels in levels])

    def run(self) -> dict[int, int]:
        a, b = self.sides
        plain, named, kinds = (a.plain, b.plain), (a.named, b.named), (a.kinds, b.kinds)
        if self.scopes:
            # What follows a named layer goes with it, before a longer chain is met from its end.
            self._anchor_by_flow(named, directions=(True,))
            self._pair_unique(named, lambda side, node: side.named[node] != side.strict[node])
            self._spread([_Rule(named, upward=False)])
            self._anchor_by_flow(named)
            self._spread(_both_ways(named))
        self._anchor_by_flow((a.strict, b.strict))
        self._anchor_by_flow(plain)
        self._spread(_both_ways(plain))
        # A head stays the head when the layer that is put before it gives it another input.
        self._anchor_by_flow((a.described, b.described), directions=(False,))
        contexts = self._neighbourhoods(plain)
        for context in contexts:
            self._pair_unique(context)
            self._spread(_both_ways(plain))
        # Upward comes first: a layer before an insertion feeds the new one, which may be its like.
        rules = [
            *_both_ways(plain),
            *_both_ways(contexts[-1]),
            *_both_ways(plain, by_slot=False),
            *_both_ways(kinds),
            *_both_ways(plain, in_order=True),
            *_both_ways(None),
        ]
        self._spread(rules)
        self._anchor_in_order(plain, rules)
        self._pair_lone_nodes(plain)
        self._pair_lone_nodes(kinds)
        pairs = {node: other for node, other in enumerate(self.partners[0]) if other != UNPAIRED}
        return pairs | _pair_weights(a, b, pairs, trusts_names=self.scopes is not None)

    def _pair(self, node: int, other: int) -> bool:
        """Pairs two nodes unless their names forbid it."""
        a, b = self.sides
        by_name = a.named[node] == b.named[other] != a.strict[node]
        forbidden = self.scopes and not by_name and not self.scopes.agree(node, other)
        if forbidden and not self._is_same_activation(node, other):
            return False
        if self.scopes and not by_name and self._belongs_elsewhere(node, other):
            return False
        self.partners[0][node], self.partners[1][other] = other, node
        return True

    def _belongs_elsewhere(self, node: int, other: int) -> bool:
        """A new `fc/add` does not take `act/add` while the other model has an `act/add` too."""
        a, b = self.sides
        mine, theirs = a.side.name(node), b.side.name(other)
        scopes = {without_numbers(parent_scope(name)) for name in (mine, theirs)}
        if len(scopes) == 1 or "" in scopes or a.side.kind(node) in ACTIVATIONS:
            return False
        return b.plain_by_name.get(mine) == a.plain[node] or (
            a.plain_by_name.get(theirs) == b.plain[other]
        )

    def _is_same_activation(self, node: int, other: int) -> bool:
        """An activation joins the layer before it, so an inserted layer takes it over."""
        a, b = self.sides
        users = {self.partners[0][at] for _, at in a.users[node]}
        same_users = bool(users) and users == {at for _, at in b.users[other]}
        return same_users and a.plain[node] == b.plain[other] and a.side.kind(node) in ACTIVATIONS

    def _unpaired(self, index: int) -> list[int]:
        partners = self.partners[index]
        self.left[index] = [node for node in self.left[index] if partners[node] == UNPAIRED]
        return self.left[index]

    def _colours(self, index: int, labels: Sequence[int]) -> list[int]:
        """Labels, except that the two nodes of a pair have a colour of their own."""
        return [
            label if other == UNPAIRED else -2 - (other if index else node)
            for node, (label, other) in enumerate(zip(labels, self.partners[index], strict=True))
        ]

    def _anchor_by_flow(self, labels: Labels, directions: Sequence[bool] = (True, False)) -> None:
        for forward in directions:
            first, second = (self._flow_hashes(i, labels[i], forward) for i in (0, 1))
            self._pair_unique((first, second))

    def _flow_hashes(self, index: int, labels: Sequence[int], forward: bool) -> list[int]:
        side, colours, nodes = (
            self.sides[index],
            self._colours(index, labels),
            self._unpaired(index),
        )
        edges = side.earlier if forward else side.later
        for node in nodes if forward else reversed(nodes):
            total = 0
            for tag, other in edges[node]:
                total += hash((tag, colours[other]))
            colours[node] = hash((colours[node], total))
        return colours

    def _neighbourhoods(self, labels: Labels) -> list[Labels]:
        by_side = []
        for index, side in enumerate(self.sides):
            rounds = [self._colours(index, labels[index])]
            for _ in range(max(_NEIGHBOURHOOD_RADII)):
                last, colours = rounds[-1], list(rounds[-1])
                for node in self._unpaired(index):
                    above = sum([hash((tag, last[at])) for tag, at in side.operands[node]])
                    below = sum([hash((tag, last[at])) for tag, at in side.users[node]])
                    colours[node] = hash((last[node], above, below))
                rounds.append(colours)
            by_side.append(rounds)
        return [(by_side[0][radius], by_side[1][radius]) for radius in _NEIGHBOURHOOD_RADII]

    def _pair_unique(
        self, colours: Labels, eligible: Callable[[MatchNodes, int], bool] | None = None
    ) -> None:
        holders: tuple[dict[int, int], dict[int, int]] = ({}, {})
        for index, found in enumerate(holders):
            for node in self._unpaired(index):
                if eligible is None or eligible(self.sides[index], node):
                    colour = colours[index][node]
                    found[colour] = UNPAIRED if colour in found else node
        for colour, node in holders[0].items():
            other = holders[1].get(colour, UNPAIRED)
            if UNPAIRED not in (node, other):
                self._pair(node, other)

    def _anchor_in_order(self, labels: Labels, rules: list[_Rule]) -> None:
        """Reaches stretches that edits have cut off, by pairing equal weighted ops in order."""
        waiting = defaultdict(list)
        for other in reversed(self._unpaired(1)):
            waiting[labels[1][other]].append(other)
        for node in self._unpaired(0):
            if self.partners[0][node] == UNPAIRED and self.sides[0].side.is_anchor(node):
                others = waiting[labels[0][node]]
                while others and self.partners[1][others[-1]] != UNPAIRED:
                    others.pop()
                if others and self._pair(node, others[-1]):
                    self._spread(rules, [node])

    def _pair_lone_nodes(self, labels: Labels) -> None:
        """In order. No edge leads to a constant that is an output, so nothing else pairs it."""
        alike: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate(self.sides):
            for node in self._unpaired(index):
                if not (side.operands[node] or side.users[node]):
                    alike[labels[index][node]][index].append(node)
        for mine, theirs in alike.values():
            for node, other in zip(mine, theirs, strict=False):
                self._pair(node, other)

    def _frontier(self) -> list[int]:
        side, partners = self.sides[0], self.partners[0]
        near = {
            at for node in self._unpaired(0) for _, at in side.operands[node] + side.users[node]
        }
        return sorted(node for node in near if partners[node] != UNPAIRED)

    def _spread(self, rules: list[_Rule], starts: list[int] | None = None) -> None:
        """Each pair tries each rule once, and no pair tries a rule while a stricter one waits."""
        queues: list[list[int]] = [[] for _ in range(len(rules) + 1)]
        queues[0] = self._frontier() if starts is None else starts
        level = 0
        while level < len(rules):
            if not queues[level]:
                level += 1
                continue
            node = queues[level].pop()
            found = self._apply(rules[level], node)
            if self._has_unpaired_neighbour(node):
                queues[level + 1].append(node)
            if found:
                queues[0] += found
                level = 0

    def _has_unpaired_neighbour(self, node: int) -> bool:
        side, partners = self.sides[0], self.partners[0]
        return any(partners[at] == UNPAIRED for _, at in side.operands[node] + side.users[node])

    def _apply(self, rule: _Rule, node: int) -> list[int]:
        mine = self._neighbours(rule, 0, node)
        theirs = self._neighbours(rule, 1, self.partners[0][node]) if mine else {}
        found = []
        for key, nodes in mine.items():
            others = theirs.get(key, [])
            if not (rule.in_order or len(nodes) == len(others) == 1):
                continue
            for first, second in zip(nodes, others, strict=False):
                free = self.partners[0][first] == self.partners[1][second] == UNPAIRED
                fits = free and (rule.labels or self._replaces(first, second, rule.upward))
                if fits and self._pair(first, second):
                    found.append(first)
        return found

    def _neighbours(self, rule: _Rule, index: int, node: int) -> dict[tuple[int, int], list[int]]:
        side, partners = self.sides[index], self.partners[index]
        groups: dict[tuple[int, int], list[int]] = {}
        for tag, at in side.operands[node] if rule.upward else side.users[node]:
            if partners[at] == UNPAIRED:
                key = (tag if rule.by_slot else 0, rule.labels[index][at] if rule.labels else 0)
                group = groups.setdefault(key, [])
                if at not in group[-1:]:
                    group.append(at)
        return groups

    def _replaces(self, node: int, other: int, upward: bool) -> bool:
        """Whether two unlike ops hold the same place, as a tanh does that replaced a relu."""
        a, b = self.sides
        if node in a.weight_operands or other in b.weight_operands:
            return False
        if not 0 < len(a.operands[node]) == len(b.operands[other]):
            return False
        if a.side.kind(node) in ACTIVATIONS:
            return b.side.kind(other) in ACTIVATIONS
        mine = a.operands[node] if upward else a.users[node]
        theirs = b.operands[other] if upward else b.users[other]
        return {self.partners[0][at] for _, at in mine} == {at for _, at in theirs}


def _both_ways(labels: Labels | None, by_slot: bool = True, in_order: bool = False) -> list[_Rule]:
    return [_Rule(labels, upward, by_slot, in_order) for upward in (True, False)]


def _pair_weights(
    a: MatchNodes, b: MatchNodes, pairs: dict[int, int], trusts_names: bool
) -> dict[int, int]:
    """By their paired users; among equals, as when sharing ends, by name and then first use."""
    votes: Counter[tuple[int, int]] = Counter()
    for node in sorted(a.weight_operands.keys() & pairs.keys()):
        theirs = defaultdict(list)
        for tag, weight in b.weight_operands.get(pairs[node], ()):
            theirs[tag].append(weight)
        for tag, weight in a.weight_operands[node]:
            if theirs[tag]:
                votes[weight, theirs[tag].pop(0)] += 1
    ranked = sorted(
        votes, key=lambda pair: (-votes[pair], a.names.get(pair[0], 0) != b.names.get(pair[1], 1))
    )
    by_name = {(name, b.plain[node]): node for node, name in b.names.items()}
    same_names = [
        (weight, by_name[key])
        for weight in a.weights
        if weight in a.names and (key := (a.names[weight], a.plain[weight])) in by_name
    ]
    # A name tells more than the slot, which shifts when an LSTM loses its biases. And it tells more
    # than the readers of a counter or a running loss, which are alike.
    by_name_first = [
        (weight, other)
        for weight, other in (same_names if trusts_names else ())
        if weight not in a.side.layer_of
        or {pairs.get(at) for _, at in a.users[weight]} == {at for _, at in b.users[other]}
    ]
    return one_to_one([*by_name_first, *ranked, *same_names])

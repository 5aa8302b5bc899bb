"""Pairs the nodes of two models that differ, so that what is left over is the edit.

Pairs are anchored where a node's ancestry, descent or neighbourhood is unique on both sides, and
spread from there along edges, by the strictest rule that applies. Weights are paired last, by
their users. Names may mislead (an inserted layer shifts every automatic number), so the search
runs with them and without, and the result with fewer differences wins.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from tb_structview._compare import op_tables
from tb_structview._compare.form import INPUT, SLOT, Edge, Label
from tb_structview._compare.homes import Homes
from tb_structview._compare.names import shared_names
from tb_structview._compare.side import Side

UNPAIRED = -1
# The differences that one changed setting or width makes. No match can do much better.
_ONE_EDIT = 4
# The match without names wins if it leaves less than this share of the differences. After a small
# edit any gain will do, if layers of one name differ: that is how shifted numbers show.
_BLIND_SHARE = 0.4
_SMALL_EDIT = 60
_TORN_LAYER = 2  # The cost of matching one layer with parts of two.
_NEIGHBOURHOOD_RADII = (3, 2, 1)


def match_nodes(a: Side, b: Side) -> dict[int, int]:
    if a.canonical.fingerprint > b.canonical.fingerprint:
        # One fixed direction, so that swapping the sides mirrors the result.
        return {first: second for second, first in match_nodes(b, a).items()}
    numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
    sides = _Nodes(a, numbers), _Nodes(b, numbers)
    names = shared_names(_weight_names(a), _weight_names(b))
    input_names = shared_names(_input_names(a), _input_names(b))
    for side, weights, inputs in zip(sides, names, input_names, strict=True):
        side.learn_names({**weights, **inputs}, numbers)
    homes = Homes(a, b)
    if not (names[0] or input_names[0]):
        return _Matcher(*sides).run()
    named = _Matcher(*sides, homes).run()
    differing, cost = _differences(*sides, named)
    if cost <= _ONE_EDIT:
        return named
    blind = _Matcher(*sides).run()
    blind_cost = _differences(*sides, blind)[1]
    if not homes.differ and blind_cost > _ONE_EDIT:
        return named  # Numbers cannot have shifted, and authors seldom trade names.
    doubted = homes.differ and any(homes.is_namesake(layer) for layer in a.layers(differing))
    share = 1 if doubted and blind_cost <= _SMALL_EDIT else _BLIND_SHARE
    return blind if blind_cost < share * cost else named


def _weight_names(side: Side) -> dict[int, str]:
    variables = side.analysis.graph.variables
    return {
        node: f"{variables[op].name}:{variables[op].partition}"
        for node, op in enumerate(side.form.ops)
        if op in variables
    }


def _input_names(side: Side) -> dict[int, str]:
    return {node: model_input.name for node, model_input in side.form.inputs.items()}


def _differences(a: "_Nodes", b: "_Nodes", pairs: dict[int, int]) -> tuple[list[int], int]:
    """The nodes of A that are unpaired, changed or rewired, and a count for both sides."""
    first, second = a.side.form, b.side.form
    differing = [node for node in range(len(first)) if node not in pairs]
    for node, partner in pairs.items():
        if first.keys[node] != second.keys[partner] or a.strict[node] != b.strict[partner]:
            differing.append(node)
        if not same_operands(first.operands[node], second.operands[partner], pairs):
            differing.append(node)
    mine, theirs = a.side.layer_of, b.side.layer_of
    links = {(mine[x], theirs[y]) for x, y in pairs.items() if x in mine and y in theirs}
    torn = 2 * len(links) - len({x for x, _ in links}) - len({y for _, y in links})
    return differing, len(differing) + len(second) - len(pairs) + _TORN_LAYER * torn


def same_operands(mine: list[Edge], theirs: list[Edge], pairs: dict[int, int]) -> bool:
    mapped = [(tag, pairs.get(source, UNPAIRED)) for tag, source in mine]
    return mapped == theirs or sorted(mapped) == sorted(theirs)


class _Nodes:
    """One side's graph for matching: weights are part of their users' labels, which are numbers."""

    def __init__(self, side: Side, numbers: dict[Hashable, int]) -> None:
        self.side, form = side, side.form
        self.weights = [node for node in range(len(form)) if side.is_weight(node)]
        is_weight = set(self.weights)
        self.nodes = [node for node in range(len(form)) if node not in is_weight]
        self.operands, self.users = list(form.operands), form.users
        self.weight_operands: dict[int, list[Edge]] = defaultdict(list)
        for weight in self.weights:
            for tag, user in form.users[weight]:
                self.weight_operands[user].append((tag, weight))
        loose = dict(zip(form.keys, form.labels, strict=True))
        number = {key: numbers[_loose_label(label)] for key, label in loose.items()}
        self.plain = [number[key] for key in form.keys]
        self.kinds = [numbers[label.type] for label in form.labels]
        for user, edges in self.weight_operands.items():
            edges.sort(key=lambda edge: (edge[0], form.keys[edge[1]]))
            self.operands[user] = [e for e in form.operands[user] if e[1] not in is_weight]
            shapes = [(tag, self.plain[weight]) for tag, weight in edges]
            self.plain[user] = numbers[self.plain[user], tuple(shapes)]
            self.kinds[user] = numbers[self.kinds[user], "weighted"]
        self.strict = list(self.plain)
        for node in side.layer_of:
            # A layer is matched whole, not as the front of one layer and the end of the next.
            if (site := side.site(node)) and site.form.activation:
                self.strict[node] = numbers[self.plain[node], site.form.activation]
        self.names: dict[int, str] = {}
        self.named = list(self.strict)
        self._cut_back_edges()

    def _cut_back_edges(self) -> None:
        self.earlier, self.later = list(self.operands), list(self.users)
        for node, label in enumerate(self.side.form.labels):
            if label.type == "LoopVariable":
                self.earlier[node] = [edge for edge in self.operands[node] if edge[0] < SLOT]
                for tag, source in self.operands[node]:
                    if tag >= SLOT:
                        self.later[source] = [e for e in self.later[source] if e != (tag, node)]

    def learn_names(self, names: dict[int, str], numbers: dict[Hashable, int]) -> None:
        """An op that reads a named weight is known by that name, whatever its size or settings."""
        self.names, layer_of = names, self.side.layer_of
        layer_names: dict[int, str] = {}
        for weight in self.weights:
            if weight in names and weight in layer_of:
                layer_names[layer_of[weight]] = names[weight].rpartition("/")[0]
        for node in self.nodes:
            known = [names[w] for _, w in self.weight_operands.get(node, ()) if w in names]
            if node in names:
                self.named[node] = numbers[INPUT, names[node]]
            elif known:
                self.named[node] = numbers[self.kinds[node], min(known)]
            elif layer_of.get(node) in layer_names:
                self.named[node] = numbers[self.plain[node], "in", layer_names[layer_of[node]]]


def _loose_label(label: Label) -> str:
    """Leaves out the sizes that follow from other edits, so that they do not stop a match."""
    attributes = [item for item in label.attributes if item[0] not in op_tables.COUNT_ATTRIBUTES]
    shapes = () if label.type == INPUT else label.shapes
    constants = [
        (slot, value.values if value.values and len(value.values) == 1 else value)
        for slot, value in label.constants
        if slot != op_tables.SHAPE_OPERAND.get(label.type)
    ]
    return repr((label.type, attributes, constants, shapes))


Labels = tuple[Sequence[int], Sequence[int]]


class _Rule(NamedTuple):
    """Pairs the unpaired neighbours of a pair that agree in label, and in slot if `by_slot`."""

    labels: Labels | None  # None lets any op stand in for another between the same neighbours.
    upward: bool
    by_slot: bool = True
    in_order: bool = False  # Also pair several equal neighbours, first with first.


class _Matcher:
    """Goes by names too if it is given `homes`."""

    def __init__(self, a: _Nodes, b: _Nodes, homes: Homes | None = None) -> None:
        self.sides, self.homes = (a, b), homes
        self.partners = [UNPAIRED] * len(a.plain), [UNPAIRED] * len(b.plain)
        self.left = [a.nodes, b.nodes]

    def run(self) -> dict[int, int]:
        a, b = self.sides
        plain, named, kinds = (a.plain, b.plain), (a.named, b.named), (a.kinds, b.kinds)
        if self.homes:
            self._anchor_by_flow(named)
            self._pair_unique(named, lambda side, node: side.named[node] != side.strict[node])
            self._spread(_both_ways(named))
        self._anchor_by_flow((a.strict, b.strict))
        self._anchor_by_flow(plain)
        self._spread(_both_ways(plain))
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
        self._pair_unique(kinds, lambda side, node: not (side.operands[node] or side.users[node]))
        pairs = {node: other for node, other in enumerate(self.partners[0]) if other != UNPAIRED}
        return pairs | _pair_weights(a, b, pairs)

    def _pair(self, node: int, other: int) -> bool:
        """Pairs two nodes unless their names forbid it."""
        a, b = self.sides
        by_name = a.named[node] == b.named[other] != a.strict[node]
        if self.homes and not by_name and not self.homes.agree(node, other):
            return False
        self.partners[0][node], self.partners[1][other] = other, node
        return True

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

    def _anchor_by_flow(self, labels: Labels) -> None:
        for forward in (True, False):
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
        self, colours: Labels, eligible: Callable[[_Nodes, int], bool] | None = None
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
                fits = free and (rule.labels or self._stands_in(first, second, rule.upward))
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

    def _stands_in(self, node: int, other: int, upward: bool) -> bool:
        """Whether two unlike ops hold the same place, as a tanh does that replaced a relu."""
        a, b = self.sides
        if node in a.weight_operands or other in b.weight_operands:
            return False
        if not 0 < len(a.operands[node]) == len(b.operands[other]):
            return False
        if op_tables.activation_name(a.side.type(node)):
            return bool(op_tables.activation_name(b.side.type(other)))
        mine = a.operands[node] if upward else a.users[node]
        theirs = b.operands[other] if upward else b.users[other]
        return {self.partners[0][at] for _, at in mine} == {at for _, at in theirs}


def _both_ways(labels: Labels | None, by_slot: bool = True, in_order: bool = False) -> list[_Rule]:
    return [_Rule(labels, upward, by_slot, in_order) for upward in (True, False)]


def _pair_weights(a: _Nodes, b: _Nodes, pairs: dict[int, int]) -> dict[int, int]:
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
    namesakes = [
        (weight, by_name[key])
        for weight in a.weights
        if weight in a.names and (key := (a.names[weight], a.plain[weight])) in by_name
    ]
    return one_to_one([*ranked, *namesakes])


def one_to_one(candidates: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Takes each pair in turn unless one of its ends is taken."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for first, second in candidates:
        if first not in pairs and second not in taken:
            pairs[first] = second
            taken.add(second)
    return pairs

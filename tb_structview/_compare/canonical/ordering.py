"""Puts a form's nodes in an order that depends on its structure alone.

Each node gets a colour from its label, refined by sweeps along and against the flow until no more
nodes can be told apart. Nodes that still tie are symmetric in all but contrived graphs; those ties
are broken one at a time. Colours only decide the order: no verdict rests on their being unique.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tb_structview._compare.canonical.form import SLOT, CanonicalForm, Edge
from tb_structview._compare.canonical.literals import digest_of
from tb_structview._walks import connected_groups

_PRIME = 2**61 - 1
_MULTIPLIER = 0x1B873593CC9E2D51
_SINGLED_OUT = 0x5BD1E995  # Not 0: a sweep adds that to the rest of the class.
# The budget, in visits to nodes. Real models take under ten for each node.
_VISITS_PER_NODE = 40
_SPARE_VISITS = 2_000_000


class Ordering(NamedTuple):
    nodes: list[int]
    # Where ties were broken: a digest of the colours before any arbitrary choice had an effect.
    # Two orderings with equal outlines may differ although their forms are the same.
    outline: str | None
    exhausted: bool


class _EdgeWeights(dict[int, int]):
    def __missing__(self, tag: int) -> int:
        weight = self[tag] = _colour_of(str(tag))
        return weight


def _colour_of(text: str) -> int:
    return int(digest_of(text), 16) % _PRIME


def _mix(colour: int, addition: int) -> int:
    mixed = (colour * _MULTIPLIER + addition + 1) % _PRIME
    return mixed ^ (mixed >> 31)


def order_nodes(form: CanonicalForm, names: Sequence[str]) -> Ordering:
    """`names`, by op, only choose among symmetric nodes, so that equal names end up matched."""
    colouring = _Colouring(form, [names[op] for op in form.ops])
    tied = colouring.refine(range(len(form)))
    tied, parts = colouring.separate(tied)
    outline = None
    while tied and colouring.visits_left > 0:
        colouring.break_ties(parts)
        outline = outline or digest_of(str(sorted(colouring.colours)))
        tied, parts = colouring.separate(colouring.refine(tied))
    nodes = sorted(range(len(form)), key=colouring.names.__getitem__) if tied else range(len(form))
    exhausted = colouring.visits_left <= 0
    return Ordering(sorted(nodes, key=colouring.colours.__getitem__), outline, exhausted)


class _Colouring:
    def __init__(self, form: CanonicalForm, names: list[str]) -> None:
        self.form, self.names = form, names
        first = {key: _colour_of(key) for key in set(form.keys)}
        self.colours = [first[key] for key in form.keys]
        for node, ports in form.outputs.items():
            self.colours[node] = _mix(self.colours[node], _colour_of(str(ports)))
        for place, (node, port) in enumerate(form.output_order):
            self.colours[node] = _mix(self.colours[node], place * SLOT + port)
        self.weights = _EdgeWeights()
        self.visits_left = _VISITS_PER_NODE * len(form) + _SPARE_VISITS
        self.operands, self.users = list(form.operands), list(form.users)
        self.back_edges: dict[int, list[Edge]] = defaultdict(list)
        self._set_back_edges_apart()

    def _set_back_edges_apart(self) -> None:
        """Edges that close a cycle must read the last round's colours, or node order would show."""
        form = self.form
        cut = {
            (node, tag, source)
            for node, label in enumerate(form.labels)
            if label.type == "LoopVariable"
            for tag, source in form.operands[node]
            if tag >= SLOT
        }
        backward = (
            (node, tag, source)
            for node, edges in enumerate(form.operands)
            for tag, source in edges
            if source >= node
        )
        if not cut.issuperset(backward):
            # A cycle that is no loop has no one place to cut, so every edge is set apart.
            cut = {(node, *edge) for node, edges in enumerate(form.operands) for edge in edges}
        for node, tag, source in cut:
            self.back_edges[node].append((tag, source))
            self.back_edges[source].append((~tag, node))
        for node in self.back_edges:
            self.operands[node] = [e for e in form.operands[node] if (node, *e) not in cut]
            self.users[node] = [e for e in form.users[node] if (e[1], e[0], node) not in cut]

    def refine(self, nodes: Sequence[int]) -> list[int]:
        """Refines `nodes`, given in flow order, and returns those that still tie."""
        tied = self._tied(nodes)
        while tied and self.visits_left > 0:
            before = len(tied), self._class_count(tied)
            self._cross_back_edges(tied)
            self._sweep(tied, self.operands)
            tied = self._tied(tied)
            self._sweep(tied[::-1], self.users)
            tied = self._tied(tied)
            if (len(tied), self._class_count(tied)) == before:
                break
        return tied

    def _sweep(self, nodes: list[int], edges: list[list[Edge]]) -> None:
        colours, weights = self.colours, self.weights
        self.visits_left -= len(nodes)
        for node in nodes:
            total = colours[node] * _MULTIPLIER + 1
            for tag, other in edges[node]:
                total += colours[other] * weights[tag]
            total %= _PRIME
            colours[node] = total ^ (total >> 31)

    def _cross_back_edges(self, nodes: list[int]) -> None:
        colours, weights = self.colours, self.weights
        totals = [
            (node, sum(colours[other] * weights[tag] for tag, other in self.back_edges[node]))
            for node in nodes
            if node in self.back_edges
        ]
        for node, total in totals:
            colours[node] = _mix(colours[node], total)

    def _tied(self, nodes: Sequence[int]) -> list[int]:
        colours = self.colours
        counts = Counter(map(colours.__getitem__, nodes))
        return [node for node in nodes if counts[colours[node]] > 1]

    def _class_count(self, nodes: Iterable[int]) -> int:
        return len(set(map(self.colours.__getitem__, nodes)))

    def separate(self, tied: list[int]) -> tuple[list[int], list[list[int]]]:
        """Tells tied nodes apart by the connected part of the tied nodes that each lies in.

        Sweeps alone cannot tell a ring of six from two rings of three.
        """
        while True:
            parts, classes = self._connected_parts(tied), self._class_count(tied)
            for part in parts:
                self._recolour(part, self._summary(part))
            if self._class_count(tied) == classes or self.visits_left <= 0:
                return tied, parts
            tied = self.refine(tied)

    def _connected_parts(self, nodes: list[int]) -> list[list[int]]:
        def neighbours(node: int) -> list[int]:
            return [other for _, other in self.form.operands[node] + self.form.users[node]]

        self.visits_left -= len(nodes)
        return [sorted(group) for group in connected_groups(nodes, neighbours)]

    def _summary(self, part: list[int]) -> int:
        """A hash of the part's colours and edges. Colours alone stop changing once unique."""
        colours, weights, total = self.colours, self.weights, 0
        for node in part:
            operands = sum(colours[at] * weights[tag] for tag, at in self.form.operands[node])
            total += _mix(colours[node], operands)
        return total % _PRIME

    def _recolour(self, nodes: Iterable[int], addition: int) -> None:
        for node in nodes:
            self.colours[node] = _mix(self.colours[node], addition)

    def break_ties(self, parts: list[list[int]]) -> None:
        """Numbers the parts that are alike, and singles out a node in a part that has only ties."""
        alike = defaultdict(list)
        for part in parts:
            if len(self._tied(part)) == len(part):
                self._single_out(part)
            else:
                alike[self._summary(part)].append(part)
        for copies in alike.values():
            copies.sort(key=lambda part: min(self.names[node] for node in part))
            for number, part in enumerate(copies):
                self._recolour(part, number)

    def _single_out(self, part: list[int]) -> None:
        """Tries each node of the smallest class, and keeps the outcome with the least summary."""
        colours = self.colours
        start = [colours[node] for node in part]
        counts = Counter(start)
        smallest = min(counts, key=lambda colour: (counts[colour], colour))
        outcomes = []
        for candidate in [node for node in part if colours[node] == smallest]:
            self._recolour([candidate], _SINGLED_OUT)
            self.refine(part)
            outcomes.append((self._summary(part), self.names[candidate], candidate))
            for node, colour in zip(part, start, strict=True):
                colours[node] = colour
            if self.visits_left <= 0:
                break
        summary, _, chosen = min(outcomes)
        self._recolour([chosen], summary)

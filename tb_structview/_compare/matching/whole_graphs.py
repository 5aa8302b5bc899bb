"""Pairs every op of two files, starting from the pairs of their models.

The model's matcher sees a canonical form. This one sees the graphs as they are stored, with their
copies, constants and control edges, so that no difference can go unseen. Wiring comes before
names, which only break ties and pair what is left.
"""

from collections import Counter, defaultdict
from collections.abc import (
    Callable,
    Container,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
)
from functools import cached_property
from typing import TypeVar

from tb_structview._analysis.results import Analysis, Role
from tb_structview._compare.canonical.form import SLOT, Edge
from tb_structview._compare.matching.untouched import readers_of
from tb_structview._graph import Attribute
from tb_structview._ops import COPIES, REARRANGEMENTS, ROUTING, SHAPE_READERS, OpKind, Trait
from tb_structview._walks import postorder

CONTROL = -1  # The tag of a control edge.
_FEW_OPERANDS = 16  # An op with more, such as a saver, has one for each variable.
_PLUMBING = COPIES | ROUTING | {OpKind.NO_OP, OpKind.CONST}
_SOURCES = {OpKind.INPUT, OpKind.VARIABLE, OpKind.FILL, OpKind.RANGE}
# They say nothing about what a loss, an optimizer or an input pipeline computes.
_INCIDENTAL = _PLUMBING | _SOURCES | REARRANGEMENTS | SHAPE_READERS | {OpKind.ADD_MANY}

Key = Mapping[int, Hashable] | Sequence[Hashable]  # By op.
Keys = tuple[Key, Key]  # For each side.
Value = TypeVar("Value")


class _OnDemand(dict[int, Value]):
    def __init__(self, work: Callable[[int], Value]) -> None:
        self._work = work

    def __missing__(self, op: int) -> Value:
        value = self[op] = self._work(op)
        return value


class WholeGraph:
    """All the ops of a file. Equal labels have equal numbers in graphs that share `numbers`."""

    def __init__(
        self, analysis: Analysis, numbers: dict[Hashable, int], untouched: Iterable[int]
    ) -> None:
        self.analysis, self.graph = analysis, analysis.graph
        self._specs, self._numbers, self.types = analysis.flow.specs, numbers, analysis.flow.types
        self._computations: dict[Role, set[str]] = {}
        self._touched = set(range(len(self.graph))).difference(untouched)
        self.ops = sorted(self._touched)  # Those that are still to be matched.
        self.compared = sorted(self._touched | readers_of(self.graph, self._touched))
        self.labels, self.operands = _OnDemand(self._label), _OnDemand(self._edges)
        # It lacks edges between two untouched ops.
        self.users: dict[int, list[Edge]] = defaultdict(list)
        for op in self.compared:
            for tag, source in self.operands[op]:
                self.users[source].append((tag, op))
        self.nearby = self.users.keys() | self.compared

    @cached_property
    def _order(self) -> list[int]:
        is_sorted = all(source < op for op in self.ops for _, source in self.operands[op])
        return self.ops if is_sorted else list(postorder(self.ops, self._prerequisites))

    @cached_property
    def input_names(self) -> set[str]:
        return {self.graph.names[op] for op in self.analysis.flow.ops_of([OpKind.INPUT])}

    def attributes(self, op: int) -> Mapping[str, Attribute]:
        """All that can differ on an op but its type, its name and its device."""
        if stored := self.graph.variables.get(op):
            return {"shape": stored.shape, "dtype": stored.dtype}
        return {**self.graph.details.attributes(op), **self.graph.details.options(op)}

    def is_plumbing(self, op: int) -> bool:
        return self._specs[op].kind in _PLUMBING

    def computes(self, op: int) -> bool:
        return self._specs[op].kind not in _INCIDENTAL

    def types_computing(self, ops: Iterable[int]) -> set[str]:
        return {self.types[op] for op in ops if self.computes(op)}

    def computations(self, role: Role) -> set[str]:
        if role not in self._computations:
            ops = (op for op, own in enumerate(self.analysis.roles) if own is role)
            self._computations[role] = self.types_computing(ops)
        return self._computations[role]

    def _label(self, op: int) -> int:
        label = self.types[op], *self.attributes(op).items()
        return self._numbers.setdefault(label, len(self._numbers))

    def _edges(self, op: int) -> list[Edge]:
        graph = self.graph
        commutes = len(graph.inputs[op]) > 1 and Trait.COMMUTES in self._specs[op].traits
        step = 0 if commutes and graph.dialect.commutes(graph, op) else SLOT
        ports, controls = graph.ports.get(op), graph.controls.get(op)
        sources = enumerate(graph.inputs[op])
        edges = [(slot * step + (ports[slot] if ports else 0), at) for slot, at in sources]
        return edges + [(CONTROL, at) for at in dict.fromkeys(controls)] if controls else edges

    def _prerequisites(self, op: int) -> Iterable[int]:
        """A loop is cut open at its variables, whose first operand is the initial value."""
        merge = self.graph.merges.get(op)
        edges = self.operands[op][: 1 if merge and merge.kind is OpKind.LOOP_VARIABLE else None]
        return [source for _, source in edges if source in self._touched]

    def ancestries(self, fixed: dict[int, int]) -> dict[int, int]:
        """A hash of each op and all that it is made from. `fixed` gives some ops their hash."""
        colours = {op: self.labels[op] for op in self.ops if op not in fixed} | fixed
        return _sweep(colours, self._order, self.operands, fixed)

    def contexts(self, ancestries: dict[int, int], fixed: Container[int]) -> dict[int, int]:
        """Adds what reads each op, and what those readers are made from."""
        colours = _sweep(dict(ancestries), reversed(self._order), self.users, fixed)
        return _sweep(colours, self._order, self.operands, fixed)


def _sweep(
    colours: dict[int, int],
    order: Iterable[int],
    edges: Mapping[int, list[Edge]],
    fixed: Container[int],
) -> dict[int, int]:
    for op in order:
        if op not in fixed:
            colours[op] = hash((colours[op], sum([hash((t, colours[at])) for t, at in edges[op]])))
    return colours


def _colours(a: WholeGraph, b: WholeGraph, pairs: Mapping[int, int]) -> tuple[Keys, Keys]:
    """Ancestries and contexts in which the two ops of a pair have a value of their own."""
    mine = {op: ~op for op in pairs if op in a.nearby}
    theirs = {other: ~op for op, other in pairs.items() if other in b.nearby}
    first, second = a.ancestries(mine), b.ancestries(theirs)
    return (first, second), (a.contexts(first, mine), b.contexts(second, theirs))


def differ_only_in_names(a: WholeGraph, b: WholeGraph, untouched: Mapping[int, int]) -> bool:
    def are_alike(keys: Keys) -> bool:
        return Counter(keys[0][op] for op in a.ops) == Counter(keys[1][op] for op in b.ops)

    return are_alike((a.labels, b.labels)) and are_alike(_colours(a, b, untouched)[1])


def pair_ops(
    a: WholeGraph, b: WholeGraph, known: Mapping[int, int], settled: tuple[Set[int], Set[int]]
) -> dict[int, int]:
    """`settled` holds the two models' ops. Those that are not in `known` are no pair."""
    return _Pairing(a, b, known, settled).run()


class _Pairing:
    def __init__(
        self,
        a: WholeGraph,
        b: WholeGraph,
        known: Mapping[int, int],
        settled: tuple[Set[int], Set[int]],
    ) -> None:
        self.a, self.b = self.sides = a, b
        self.pairs, self.settled = dict(known), settled
        self.taken = set(known.values())
        self.is_strict = True  # No pair may contradict the pairs of its operands.

    def run(self) -> dict[int, int]:
        a, b = self.sides
        labels, types = (a.labels, b.labels), (a.types, b.types)
        self._spread(labels, self._nearby_pairs())
        if self._is_done():
            return self.pairs
        ancestries, contexts = _colours(a, b, self.pairs)
        self._spread(labels, self._pair_unique(contexts, with_sources=True))
        self._spread(labels, self._pair_unique(ancestries))
        self._spread(types, self._nearby_pairs())
        ancestries, contexts = _colours(a, b, self.pairs)
        self._spread(types, self._pair_unique(ancestries))
        self._spread(types, self._pair_unique(self._with_names(contexts)))
        self._pair_in_order(contexts, labels)
        self._spread(types, self._pair_unique(self._with_names(types)))
        self._spread(types, self._pair_variables())
        self.is_strict = False
        self._spread(types, self._nearby_pairs())
        self._spread(types, self._pair_unique(self._with_names(types)))
        self._spread(types, self._pair_replacements())
        return self.pairs

    def _is_done(self) -> bool:
        ends = zip(self.sides, self.settled, (self.pairs, self.taken), strict=True)
        return all(len({*settled, *paired}) == len(side.graph) for side, settled, paired in ends)

    def _nearby_pairs(self) -> list[int]:
        return list(filter(self.a.nearby.__contains__, self.pairs))

    def _with_names(self, keys: Keys) -> Keys:
        first, second = (
            {op: (own[op], side.graph.names[op]) for op in side.ops}
            for own, side in zip(keys, self.sides, strict=True)
        )
        return first, second

    def _pair(self, op: int, other: int) -> bool:
        if op in self.pairs or other in self.taken or self._is_ruled_out(op, other):
            return False
        self.pairs[op] = other
        self.taken.add(other)
        return True

    def _is_ruled_out(self, op: int, other: int) -> bool:
        if op in self.settled[0] and other in self.settled[1]:
            return True
        if self._has_namesake(op, other):
            return True
        # Looking through copies, since the many reads of one variable are all alike.
        mine, theirs = self.a.analysis.flow.inputs[op], self.b.analysis.flow.inputs[other]
        if self.is_strict and len(mine) <= _FEW_OPERANDS:
            partners = {self.pairs[at] for at in mine if at in self.pairs}
            if partners != self.taken.intersection(theirs):
                return True
        return self._write_to_other_weights(mine, theirs)

    def _has_namesake(self, op: int, other: int) -> bool:
        """A model's new input is not the label `y`, while both files have a `y`."""
        in_model = op in self.settled[0], other in self.settled[1]
        names = self.a.graph.names[op], self.b.graph.names[other]
        if in_model[0] == in_model[1] or names[0] == names[1]:
            return False
        own = int(in_model[1])
        return names[1 - own] in self.sides[own].input_names

    def _write_to_other_weights(self, mine: Sequence[int], theirs: Sequence[int]) -> bool:
        """A removed layer's initializer is not a new layer's, however alike they are."""
        if not (mine and theirs) or self.pairs.get(mine[0]) == theirs[0]:
            return False
        are_weights = mine[0] in self.a.graph.variables and theirs[0] in self.b.graph.variables
        return are_weights and (mine[0] in self.settled[0] or theirs[0] in self.settled[1])

    def _unpaired_by(self, keys: Keys) -> Iterable[tuple[list[int], list[int]]]:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, paired in enumerate((self.pairs, self.taken)):
            for op in self.sides[index].ops:
                if op not in paired:
                    groups[keys[index][op]][index].append(op)
        return groups.values()

    def _pair_unique(self, keys: Keys, with_sources: bool = False) -> list[int]:
        """That each file has one 0.5, or one 8×8 slot, is chance. Those go with their readers."""
        return [
            mine[0]
            for mine, theirs in self._unpaired_by(keys)
            if len(mine) == len(theirs) == 1
            and (with_sources or self.a.operands[mine[0]] or not self.a.users[mine[0]])
            and self._pair(mine[0], theirs[0])
        ]

    def _pair_in_order(self, keys: Keys, spread_by: Keys) -> None:
        """Among ops that nothing tells apart any choice is right, if their neighbours follow it."""
        for mine, theirs in self._unpaired_by(keys):
            for op, other in zip(
                _without(mine, self.pairs), _without(theirs, self.taken), strict=False
            ):
                if self._pair(op, other):
                    self._spread(spread_by, [op])

    def _spread(self, keys: Keys, pending: list[int]) -> None:
        """Pairs neighbours of pairs that agree in key and slot, if one on each side does."""
        for op in pending:  # Grows as it is read.
            other = self.pairs[op]
            if self.is_strict and self.a.analysis.flow.kinds[op] is OpKind.SAVER:
                continue  # It takes its variables in the order of their names.
            for mine, theirs in (
                (self.a.operands[op], self.b.operands[other]),
                (self.a.users[op], self.b.users[other]),
            ):
                groups: dict[Hashable, tuple[list[int], list[int]]] = {}
                for tag, at in mine:
                    if at not in self.pairs:
                        groups.setdefault((tag, keys[0][at]), ([], []))[0].append(at)
                for tag, at in theirs if groups else ():
                    if at not in self.taken and (tag, keys[1][at]) in groups:
                        groups[tag, keys[1][at]][1].append(at)
                for first, second in groups.values():
                    if len(first) == len(second) == 1 and self._pair(first[0], second[0]):
                        pending.append(first[0])

    def _pair_variables(self) -> list[int]:
        """By name, where nothing that reads them is paired."""
        theirs = {(v.name, v.partition): op for op, v in self.b.graph.variables.items()}
        mine = {(v.name, v.partition): op for op, v in self.a.graph.variables.items()}
        return [op for key, op in mine.items() if key in theirs and self._pair(op, theirs[key])]

    def _pair_replacements(self) -> list[int]:
        """An op of another type that has the same operands and readers: Abs in place of Square."""
        as_in_a = dict(zip(self.pairs.values(), self.pairs, strict=True))
        first, second = (
            {op: self._neighbours(side, op, known) or (index, op) for op in side.ops}
            for index, (side, known) in enumerate(
                ((self.a, dict(zip(self.pairs, self.pairs, strict=True))), (self.b, as_in_a))
            )
        )
        return self._pair_unique((first, second))

    @staticmethod
    def _neighbours(side: WholeGraph, op: int, in_a: Mapping[int, int]) -> Hashable:
        """None unless the op is unpaired and has neighbours, all of them paired."""
        ends = side.operands[op], side.users[op]
        if op in in_a or not ends[0] or any(at not in in_a for edges in ends for _, at in edges):
            return None
        return tuple(frozenset(in_a[at] for _, at in edges) for edges in ends)


def _without(ops: list[int], paired: Container[int]) -> Iterator[int]:
    """Lazily, since `paired` grows meanwhile."""
    return (op for op in ops if op not in paired)

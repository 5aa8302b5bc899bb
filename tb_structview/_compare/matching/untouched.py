"""Sets aside the ops of two large files that no edit came near, so that only the rest are matched.

A program writes its ops in one order, so an op's place suggests its partner. Each such pair is
checked in type, attributes and wiring, so a wrong guess costs time and can hide no difference.
"""

from collections.abc import Collection
from itertools import chain, compress, count
from operator import not_

from tb_structview._analysis.results import Analysis, Role
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._graph import OpGraph
from tb_structview._walks import reach_within

# Smaller files are matched by wiring alone, which takes them about half a second.
MIN_OPS = 10_000
_NO_OP = -1
# An op with more readers, such as a shared weight, does not tell which of them is meant.
_FEW_READERS = 8


def untouched_pairs(alignment: Alignment, unlisted: Collection[Role]) -> dict[int, int]:
    """In the roles whose differences are `unlisted`, equal wiring is enough."""
    a, b = alignment.a.analysis, alignment.b.analysis
    first, second = a.graph, b.graph
    if max(len(first), len(second)) < MIN_OPS:
        return {}
    roles, other_roles = a.roles, b.roles
    pairs = {
        op: other
        for op, other in _equally_wired(first, second, _guess_partners(alignment))
        if roles[op] is other_roles[other]
        and (roles[op] in unlisted or _hold_the_same(first, second, op, other))
    }
    mine, theirs = _near_edits(a, pairs), _near_edits(b, pairs.values())
    return {op: other for op, other in pairs.items() if op not in mine and other not in theirs}


def readers_of(graph: OpGraph, ops: set[int]) -> set[int]:
    """The ops that read one of `ops`, or wait for one."""
    reading = compress(count(), map(not_, map(ops.isdisjoint, graph.inputs)))
    waiting = compress(graph.controls, map(not_, map(ops.isdisjoint, graph.controls.values())))
    return {*reading, *waiting}


def _guess_partners(alignment: Alignment) -> list[int]:
    """B's ops lie at an offset from A's. The model's pairs and their readers say when it moves."""
    a, b, known = alignment.a.analysis, alignment.b.analysis, alignment.node_ops
    types, other_types, flow = a.graph.types, b.graph.types, b.flow
    free = set(range(len(other_types))).difference(alignment.b.node_of)
    partners, offset = [_NO_OP] * len(types), 0
    for op, sources in enumerate(a.flow.inputs):
        if op in alignment.a.node_of:
            if op in known:
                partners[op], offset = known[op], known[op] - op
            continue
        other = op + offset
        for source in sources:
            if source in known:
                if other not in free or known[source] not in flow.inputs[other]:
                    readers = flow.consumers[known[source]] if op not in a.flow.passed else []
                    few = readers if len(readers) <= _FEW_READERS else []
                    alike = (at for at in few if at in free and other_types[at] == types[op])
                    other = next(alike, other)
                    offset = other - op
                break
        if other in free:
            free.remove(other)
            partners[op] = other
    return partners


def _equally_wired(first: OpGraph, second: OpGraph, partners: list[int]) -> list[tuple[int, int]]:
    partner, types, inputs = partners.__getitem__, second.types, second.inputs
    ops = enumerate(zip(partners, first.types, first.inputs, strict=True))
    return [
        (op, other)
        for op, (other, op_type, sources) in ops
        if other != _NO_OP
        and types[other] == op_type
        and inputs[other] == (sources and tuple(map(partner, sources)))
        and second.ports.get(other) == first.ports.get(op)
        and second.controls.get(other)
        == ((controls := first.controls.get(op)) and tuple(map(partner, controls)))
    ]


def _hold_the_same(first: OpGraph, second: OpGraph, op: int, other: int) -> bool:
    mine, theirs = first.variables.get(op), second.variables.get(other)
    if mine and theirs:
        return (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype)
    return mine is theirs and first.details.content(op) == second.details.content(other)


def _near_edits(analysis: Analysis, equal: Collection[int]) -> set[int]:
    """What differs, what reads that, and what those are made from outside the model.

    Two initializers may be equal but for the variable that they are assigned to in the end.
    """
    graph = analysis.graph
    edited = set(range(len(graph))).difference(equal)
    edited |= readers_of(graph, edited)
    operands = chain.from_iterable(graph.inputs[op] for op in edited)
    beyond = (Role.MODEL, Role.GRADIENT)
    authored = {op for op, role in enumerate(analysis.roles) if role not in beyond}
    return reach_within(edited.union(operands), graph.inputs, authored)

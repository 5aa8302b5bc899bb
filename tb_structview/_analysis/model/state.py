"""Finds the writes that the model reads again: caches, counters, buffers and lookup tables."""

from collections import defaultdict
from functools import cached_property

from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._analysis.results import Flow, Guard
from tb_structview._analysis.training.backward import Training
from tb_structview._analysis.variables import moving_statistics
from tb_structview._graph import OpGraph
from tb_structview._ops import REDUCTIONS, WRITES, OpKind, Trait
from tb_structview._walks import postorder, reach

_SUMMING_UP = REDUCTIONS | {OpKind.BATCH_NORM}


def table_writes(forward: ForwardPass, ops: set[int]) -> set[int]:
    """The ops that fill the lookup tables among `ops`, other than from a checkpoint."""
    flow = forward.flow
    writes = flow.ops_of([OpKind.INITIALIZER, OpKind.TABLE_WRITE])
    writes = [op for op in writes if flow.operand(op, "table") in ops]
    restored = reach(flow.ops_of([OpKind.SAVER]), flow.consumers) if writes else ()
    return {op for op in writes if op not in restored}


def state_writes(forward: ForwardPass, training: Training, ops: set[int]) -> set[int]:
    """The writes to variables among `ops` that belong to running the model, not to training it."""
    flow = forward.flow
    candidates = [
        write
        for write in forward.writes - forward.aside - ops
        for state in flow.inputs[write][:1]
        if state in ops and flow.kinds[state] is OpKind.VARIABLE and state not in training.trained
    ]
    if not candidates:
        return set()
    finder = _StateWrites(forward, training, ops)
    return set(filter(finder.runs_with_model, candidates))


class _StateWrites:
    def __init__(self, forward: ForwardPass, training: Training, ops: set[int]) -> None:
        self._forward, self._training, self._ops = forward, training, ops
        self._graph, self._flow = forward.graph, forward.flow

    def runs_with_model(self, write: int) -> bool:
        forward, flow = self._forward, self._flow
        state, *values = flow.inputs[write]
        computed = [op for op in values if op in forward.varying and op not in forward.inputs]
        is_own_update = flow.kinds[write] is not OpKind.ASSIGN or state in self._new_ops(values)
        if not (computed or (is_own_update and not forward.trained) or write in self._awaited):
            return False  # An initializer, a loader of weights, or a count of training steps.
        if state in forward.weighted and not (computed or write in self._awaited):
            return False  # A constraint, or a copy from another network.
        return not (
            state in self._statistics
            or state not in self._read_for_values
            or (forward.trained and (self._sums_up_batch(values) or not self._is_forward(write)))
        )

    def _new_ops(self, values: list[int]) -> set[int]:
        """What the written values need beyond the model, and the model's ops that this reads."""
        own = reach(set(values) - self._ops, self._flow.inputs, avoid=self._ops)
        return own.union(values, *(self._flow.inputs[op] for op in own))

    def _sums_up_batch(self, values: list[int]) -> bool:
        return any(self._flow.kinds[op] in _SUMMING_UP for op in self._new_ops(values))

    def _is_forward(self, write: int) -> bool:
        """In a training step, a write that waits for an update counts the steps."""
        if write in self._forward.varying:
            return True
        waited_for = postorder([write], self._prerequisites)
        return self._flow.inputs[write][0] not in self._forward.weighted and set(
            self._training.updates
        ).isdisjoint(waited_for)

    def _prerequisites(self, op: int) -> tuple[int, ...]:
        return self._graph.inputs[op] + self._graph.controls.get(op, ())

    @cached_property
    def _awaited(self) -> set[int]:
        """What has run by the time that the model has."""
        graph, passed = self._graph, self._flow.passed
        if graph.outputs is not None:
            roots = {tensor.op for tensor in graph.outputs}
        else:
            roots = self._ops | {op for op, origin in passed.items() if origin.op in self._ops}
            roots -= {op for op in passed if passed[op].op not in self._forward.varying}
        return set(postorder(roots, self._prerequisites))

    @cached_property
    def _statistics(self) -> set[int]:
        return moving_statistics(self._graph, self._flow, self._ops, self._forward.varying)

    @cached_property
    def _read_for_values(self) -> set[int]:
        """The model, less what only seeds its random draws."""
        flow, forward = self._flow, self._forward
        draws = {op for op in self._ops if Trait.REDRAWN in flow.specs[op].traits}
        draws -= forward.varying
        ends = [op for op in self._ops if self._ops.isdisjoint(flow.consumers[op])]
        return reach(ends, forward.sources, avoid=draws)


def find_ordering(graph: OpGraph, flow: Flow, ops: set[int]) -> dict[int, tuple[int, ...]]:
    """For each op that reads or writes a variable after a write among `ops`, the last such write.

    `v.assign(h); y = v + 1` and `y = v + 1; v.assign(h)` have the same data flow.
    """
    writes: dict[int, list[int]] = defaultdict(list)
    for op in ops.intersection(flow.ops_of([*WRITES, OpKind.TABLE_WRITE])):
        writes[flow.inputs[op][0]].append(op)
    if not writes or not graph.controls:
        return {}
    users = sorted({user for state in writes for user in flow.consumers[state] if user in ops})
    order = list(postorder(users, lambda op: graph.inputs[op] + graph.controls.get(op, ())))
    written = {op for group in writes.values() for op in group}
    numbered = [op for op in order if op in written]
    bit = {op: 1 << index for index, op in enumerate(numbered)}
    earlier: dict[int, int] = {}  # The writes that each op waits for, as bits.
    for op in order:
        bits = 0
        for source in graph.inputs[op] + graph.controls.get(op, ()):
            bits |= earlier.get(source, 0) | bit.get(source, 0)
        earlier[op] = bits
    masks = {state: sum(map(bit.__getitem__, group)) for state, group in writes.items()}
    ordering: dict[int, tuple[int, ...]] = {}
    for user in users:
        for raw, state in zip(graph.inputs[user], flow.inputs[user], strict=False):
            if bits := earlier[_read_op(graph, flow, raw, user)] & masks.get(state, 0):
                ordering[user] = (*ordering.get(user, ()), numbered[bits.bit_length() - 1])
    return ordering


def _read_op(graph: OpGraph, flow: Flow, source: int, user: int) -> int:
    """The op that takes a variable's value for `user`: a read on the way, or else itself."""
    while source in flow.passed and flow.kinds[source] in (OpKind.IDENTITY, OpKind.COPY):
        source = graph.inputs[source][0]
    return source if flow.kinds[source] is OpKind.READ else user


def find_guards(
    forward: ForwardPass, writes: set[int], ops: set[int]
) -> dict[int, tuple[Guard, ...]]:
    """For each write in a loop or a branch, the conditions under which it runs.

    A branch that also holds all that reads the variable among `ops` decides nothing about it.
    """
    graph, flow, guards = forward.graph, forward.flow, {}
    for write in writes.intersection(graph.region_of):
        readers = ops.intersection(flow.consumers[flow.inputs[write][0]])
        found = []
        for index in graph.regions_around(write):
            region = graph.regions[index]
            owner = graph.regions[region.parent] if region.kind == "branch" else region
            holds_readers = all(index in graph.regions_around(op) for op in readers)
            if owner.predicate is not None and region.kind == "loop":
                found.append(Guard(flow.origin(owner.predicate), "loop"))
            elif owner.predicate is not None and region.kind == "branch" and not holds_readers:
                found.append(Guard(flow.origin(owner.predicate), region.name))
        guards[write] = tuple(found)
    return guards

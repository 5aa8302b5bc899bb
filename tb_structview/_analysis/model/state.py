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
        forward = self._forward
        state, *values = self._flow.inputs[write]
        if state not in self._read_for_values:
            return False  # A seed.
        if forward.serving and write in self._awaited:
            return True
        made_from = self._made_from(values)
        # A debiased average is made from a plain one.
        if state in self._statistics or not self._averages.isdisjoint({state, *made_from}):
            return False
        if any(op in forward.varying and op not in forward.inputs for op in values):
            return True
        if made_from & forward.weighted - {state}:
            return False  # A copy of other weights, or spectral normalization's estimate.
        if write in self._awaited:
            # In a training step, a write that waits for an update counts the steps.
            return set(self._training.updates).isdisjoint(postorder([write], self._prerequisites))
        # What is left runs only when asked to: `advance = position.assign_add(1)` may be the
        # model's, but not an initializer, a loader, or a constraint on a weight.
        advances = self._flow.kinds[write] is not OpKind.ASSIGN or state in made_from
        return advances and not forward.trained and state not in forward.weighted

    def _made_from(self, values: list[int]) -> set[int]:
        """What the written values need beyond the model, and the model's ops that this reads."""
        own = reach(set(values) - self._ops, self._flow.inputs, avoid=self._ops)
        return own.union(values, *(self._flow.inputs[op] for op in own))

    @cached_property
    def _averages(self) -> set[int]:
        writes = (self._flow.inputs[op] for op in self._forward.writes - self._forward.aside)
        return {
            operands[0]
            for operands in writes
            if operands and self._is_moving_average(operands[0], list(operands[1:]))
        }

    def _is_moving_average(self, state: int, values: list[int]) -> bool:
        """`average -= (average - mean(x)) * decay`, which training adds."""
        forward, flow = self._forward, self._flow
        if state not in self._made_from(values):
            return False
        # Every way back from the value to a layer or an input must pass a sum over the batch.
        unsummed = self._unsummed
        way_back = postorder(
            unsummed.intersection(values), lambda op: unsummed.intersection(flow.inputs[op])
        )
        return not forward.varying.isdisjoint(values) and not any(
            op in forward.applications or op in forward.inputs for op in way_back
        )

    @cached_property
    def _unsummed(self) -> set[int]:
        summing = self._flow.ops_of(REDUCTIONS | {OpKind.BATCH_NORM})
        return self._forward.varying.difference(summing)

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
        for state in flow.inputs[op][:1]:
            writes[state].append(op)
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

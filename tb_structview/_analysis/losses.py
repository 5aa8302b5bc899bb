"""Finds where the loss starts in the tail: the ops that follow the last weights.

Whatever is left out of the model cannot make two graphs differ, so each rule asks for evidence,
and an op that no rule claims stays in the model.
"""

import re
from dataclasses import dataclass

from tb_structview._analysis import op_tables
from tb_structview._analysis.literals import numbers
from tb_structview._analysis.results import Flow
from tb_structview._analysis.walks import reach_within
from tb_structview._graph import OpGraph, Tensor

_LOSS_SCOPE = re.compile(
    r"^(?:.*?/)??[^/]*(?:loss|cost|entropy|xent|objective|metric|accuracy|_error|hinge|log_prob"
    r"|likelihood|divergence)[^/]*/",
    re.IGNORECASE,
)
_ERRORS = {"Square": "squared error", "L2Loss": "squared error", "Abs": "absolute error"}
# A guard adds or clips by a constant this close to 0 or 1.
_GUARD_TOLERANCE = 1e-2
_READOUTS = op_tables.RESHAPES | {"ArgMax"}


@dataclass(frozen=True)
class Tail:
    """The forward pass as the loss rules see it."""

    core: set[int]  # The applications and their ancestors.
    derived: set[int]  # The applications and their descendants.
    ops: set[int]  # Derived, and not core.
    varying: set[int]
    labels: set[int]  # Made from inputs that the core does not read, and from nothing derived.
    backward: set[int]
    trained: bool


@dataclass(frozen=True)
class Loss:
    name: str | None
    ends: set[int]  # Ops past which everything is a loss or a metric.
    starts: set[int]  # Ops that compare a prediction with its target.


def find_loss(graph: OpGraph, flow: Flow, tail: Tail) -> Loss:
    if graph.forward_only:
        return Loss(None, set(), set())
    named = [op for op in flow.ops_of(op_tables.LOSSES) if op in tail.ops]
    starts = {op: op_tables.LOSSES[flow.types[op]] for op in named}
    compared = _comparisons(graph, flow, tail)
    reductions = _final_reductions(graph, flow, tail)
    labelled = {op for op in tail.ops if not tail.labels.isdisjoint(flow.inputs[op])}
    judged = reach_within(labelled.union(compared, named), flow.consumers, tail.ops)
    ends = {op for op in reductions if tail.trained or op in judged}.union(named)
    if tail.trained:
        ends.update(labelled.intersection(compared))
    leading_to_an_end = reach_within(ends, flow.inputs, tail.ops)
    starts |= {op: name for op, name in compared.items() if op in leading_to_an_end}
    starts |= dict.fromkeys(_last_label_uses(flow, tail, labelled & leading_to_an_end, set(starts)))
    return Loss(_name(flow, tail, starts) if ends else None, ends, set(starts))


def _name(flow: Flow, tail: Tail, starts: dict[int, str | None]) -> str:
    """In a trained graph, only what a gradient reads names the loss; the rest are metrics."""

    def is_differentiated(op: int) -> bool:
        return any(not tail.backward.isdisjoint(flow.consumers[o]) for o in (op, *flow.inputs[op]))

    ordered = sorted(starts, key=flow.rank.__getitem__)
    for op in ordered:
        if (name := starts[op]) and (not tail.trained or is_differentiated(op)):
            return name
    scored = reach_within(starts, flow.consumers, tail.ops)
    if any(flow.types[source] == "Log1p" for op in scored for source in flow.inputs[op]):
        return "cross-entropy"  # TensorFlow's sigmoid cross-entropy is made of plain ops.
    return "objective" if tail.trained else "metric"


def _comparisons(graph: OpGraph, flow: Flow, tail: Tail) -> dict[int, str | None]:
    """Ops that set a prediction against a target, each with the name of what it measures."""
    found: dict[int, str | None] = {}
    for op in tail.ops:
        kind, sources = flow.types[op], flow.inputs[op]
        with_label = not tail.labels.isdisjoint(sources)
        with_input = any(s in tail.varying and s not in tail.derived for s in sources)
        if kind in op_tables.COMPARISONS and with_label:
            found[op] = None
        elif kind == "Mul" and with_label:
            if any(_is_logarithm(flow, source) for source in sources):
                found[op] = "cross-entropy"
        elif kind == "SquaredDifference" and with_input:
            found[op] = "squared error"
        elif kind == "Sub" and with_input and (error := _error_taken_of(graph, flow, op)):
            found[op] = error
    return found


def _is_logarithm(flow: Flow, op: int) -> bool:
    if flow.types[op] in op_tables.RESHAPES | {"Neg"} and flow.inputs[op]:
        op = flow.inputs[op][0]
    return flow.types[op] in op_tables.LOGARITHMS


def _error_taken_of(graph: OpGraph, flow: Flow, difference: int) -> str | None:
    for op in flow.consumers[difference]:
        kind, sources = flow.types[op], flow.inputs[op]
        if kind in _ERRORS:
            return _ERRORS[kind]
        if (kind == "Mul" and sources == (difference, difference)) or (
            kind == "Pow" and numbers(graph, flow, sources[-1]) == (2,)
        ):
            return "squared error"
    return None


def _last_label_uses(flow: Flow, tail: Tail, uses: set[int], starts: set[int]) -> set[int]:
    """A product with a label, as in a hinge. If a later op takes the target, this one is a mask."""
    later = starts | uses
    before_another = reach_within(
        (source for op in later for source in flow.inputs[op]), flow.inputs, tail.ops
    )
    scored = reach_within(starts, flow.consumers, tail.ops)
    return {op for op in uses - before_another - scored if flow.types[op] in ("Mul", "Sub")}


def _final_reductions(graph: OpGraph, flow: Flow, tail: Tail) -> set[int]:
    """Reductions over the whole batch that never rejoin it, as `x - mean(x)` does."""
    full = {
        op
        for op in flow.ops_of(op_tables.REDUCTIONS)
        if op in tail.ops and _gives_scalar(graph, flow, op)
    }
    if not full:
        return full
    unreduced = reach_within(
        tail.derived & tail.core, flow.consumers, (tail.ops & tail.varying) - full
    )
    return full - reach_within(unreduced & tail.ops, flow.inputs, tail.ops)


def _gives_scalar(graph: OpGraph, flow: Flow, op: int) -> bool:
    shape = graph.details.shape(op)
    if shape is not None:
        return shape == ()
    if len(flow.inputs[op]) < 2:
        return True
    axes = flow.inputs[op][1]
    values = numbers(graph, flow, axes)
    if values is None:
        return flow.types[axes] == "Range"
    return 0 in values and sorted(values) == list(range(len(values)))


def peel(graph: OpGraph, flow: Flow, tail: Tail, fed: list[Tensor]) -> list[Tensor]:
    """Steps back from what the loss reads, over the ops that only put it in the loss's form."""
    model_scopes = _ModelScopes(graph, tail)
    predictions: dict[Tensor, None] = {}
    pending = [(tensor, False) for tensor in reversed(fed)]
    seen = set()
    while pending:
        tensor, guarding = item = pending.pop()
        op = tensor.op
        if item in seen or op not in tail.derived or op not in tail.varying:
            continue
        seen.add(item)
        kind = flow.types[op]
        derived = [s for s in flow.operands(op) if s.op in tail.derived and s.op in tail.varying]
        is_guard = guarding and _is_guard(graph, flow, tail, op)
        is_readout = kind in _READOUTS or (kind == "Pack" and len(flow.inputs[op]) == 1)
        logarithm = kind in ("Log", "Log1p")
        if op in tail.ops and (
            is_readout or logarithm or is_guard or model_scopes.in_loss_scope(op)
        ):
            pending += [(source, logarithm or is_guard) for source in reversed(derived)]
        else:
            predictions[tensor] = None
    return list(predictions)


def _is_guard(graph: OpGraph, flow: Flow, tail: Tail, op: int) -> bool:
    fixed = [s for s in flow.inputs[op] if s not in tail.varying]
    if flow.types[op] not in op_tables.LOGARITHM_GUARDS or len(fixed) != len(flow.inputs[op]) - 1:
        return False
    bounds = [numbers(graph, flow, source) for source in fixed]
    return all(
        min(abs(value), abs(value - 1)) <= _GUARD_TOLERANCE
        for values in bounds
        for value in values or ()
    )


class _ModelScopes:
    """Tells a scope that its author called a loss from one that also holds the model."""

    def __init__(self, graph: OpGraph, tail: Tail) -> None:
        self._names, self._tail = graph.names, tail
        self._holds_model: dict[str, bool] = {}

    def in_loss_scope(self, op: int) -> bool:
        name, end = self._names[op], 0
        while match := _LOSS_SCOPE.match(name[end:]):
            end += match.end()
            scope = name[:end]
            if scope not in self._holds_model:
                self._holds_model[scope] = any(
                    self._names[other].startswith(scope)
                    for other in self._tail.core & self._tail.derived
                )
            if not self._holds_model[scope]:
                return True
        return False

"""Finds where the loss starts in the tail: the ops that follow the last weights.

Whatever is left out of the model cannot make two graphs differ, so each rule asks for evidence,
and an op that no rule claims stays in the model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tb_structview._analysis.literals import gives_scalar, numbers
from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._analysis.model.loss_scopes import LossScopes
from tb_structview._analysis.model.tail import Tail
from tb_structview._analysis.results import ONLY_METRICS, UNNAMED_LOSS, Flow
from tb_structview._ops import ARITHMETIC, LOSSES, REDUCTIONS, RESHAPES, OpKind
from tb_structview._walks import reach_within

_LOGARITHMS = frozenset({OpKind.LOG, OpKind.LOG1P, OpKind.LOG_SOFTMAX})
_ERRORS = {
    OpKind.SQUARE: "squared error",
    OpKind.SUM_OF_SQUARES: "squared error",
    OpKind.ABS: "absolute error",
}


@dataclass(frozen=True)
class Loss:
    name: str | None
    ends: set[int]  # Ops past which everything is a loss or a metric.
    starts: set[int]  # Ops that compare a prediction with its target.


def find_loss(forward: ForwardPass, tail: Tail) -> Loss:
    flow = forward.flow
    if forward.graph.forward_only or (forward.serving and not forward.trained):
        return Loss(None, set(), set())
    named = [op for op in flow.ops_of(LOSSES) if op in tail.ops]
    starts = {op: flow.specs[op].word if flow.kinds[op] is OpKind.LOSS else None for op in named}
    for product, total in _sigmoid_cross_entropies(flow, tail):
        starts[product] = "cross-entropy"
        named.append(total)
    reductions = _final_reductions(forward, tail)
    compared = _comparisons(forward, tail)
    for op in _measured_again(flow, tail, compared | starts, reductions):
        compared.pop(op, None)
    labelled = {op for op in tail.ops if not tail.labels.isdisjoint(flow.inputs[op])}
    # With no gradient to go by, a second input may as well be a mask as a label.
    scopes = LossScopes(forward, reductions)
    evidence = {op for op in labelled if scopes.holds(op)}.union(compared, named)
    judged = reach_within(evidence, flow.consumers, tail.ops)
    ends = {op for op in reductions if forward.trained or op in judged}.union(named)
    if forward.trained:
        ends.update(labelled.intersection(compared))
    leading_to_an_end = reach_within(ends, flow.inputs, tail.ops)
    starts |= {op: name for op, name in compared.items() if op in leading_to_an_end}
    starts |= dict.fromkeys(_last_label_uses(flow, tail, labelled & leading_to_an_end, set(starts)))
    return Loss(_name(forward, tail, starts, ends) if ends else None, ends, set(starts))


def _name(forward: ForwardPass, tail: Tail, starts: dict[int, str | None], ends: set[int]) -> str:
    """In a trained graph, only what a gradient reads names the loss; the rest are metrics."""
    flow = forward.flow

    def is_differentiated(op: int) -> bool:
        return any(
            not forward.backward.isdisjoint(flow.consumers[o]) for o in (op, *flow.inputs[op])
        )

    ordered = sorted(starts, key=flow.rank.__getitem__)
    for op in ordered:
        if (name := starts[op]) and (not forward.trained or is_differentiated(op)):
            return name
    counting = (op for op in starts if flow.kinds[op] not in ARITHMETIC)
    only_metrics = ends <= reach_within(counting, flow.consumers, tail.ops)
    return UNNAMED_LOSS if forward.trained and not only_metrics else ONLY_METRICS


def _sigmoid_cross_entropies(flow: Flow, tail: Tail) -> Iterator[tuple[int, int]]:
    """The product and the sum in TensorFlow's max(x, 0) - x * z + log1p(exp(-|x|))."""

    def typed(ops: Sequence[int], kind: OpKind) -> list[int]:
        return [op for op in ops if flow.kinds[op] == kind and op in tail.ops]

    for logarithm in typed(flow.ops_of([OpKind.LOG1P]), OpKind.LOG1P):
        for total in typed(flow.consumers[logarithm], OpKind.ADD):
            for difference in typed(flow.inputs[total], OpKind.SUB):
                if typed(flow.inputs[logarithm], OpKind.EXP):
                    yield from (
                        (op, total) for op in typed(flow.inputs[difference][1:], OpKind.MUL)
                    )


def _comparisons(forward: ForwardPass, tail: Tail) -> dict[int, str | None]:
    """Ops that set a prediction against a target, each with the name of what it measures."""
    flow = forward.flow
    found: dict[int, str | None] = {}
    for op in tail.ops:
        kind, sources = flow.kinds[op], flow.inputs[op]
        with_label = not tail.labels.isdisjoint(sources)
        with_input = any(s in forward.varying and s not in tail.derived for s in sources)
        if kind is OpKind.EQUAL and with_label:
            found[op] = None
        elif kind is OpKind.MUL and (with_label or with_input):
            if any(_is_logarithm(flow, source) for source in sources):
                found[op] = "cross-entropy"
        elif kind is OpKind.SQUARED_DIFFERENCE and with_input:
            found[op] = "squared error"
        elif kind is OpKind.SUB and with_input and (error := _error_taken_of(forward, op)):
            found[op] = error
    return found


def _measured_again(
    flow: Flow, tail: Tail, measures: dict[int, str | None], reductions: set[int]
) -> set[int]:
    """Differences that are a prediction, because a loss goes on to set them against a target."""
    later = (
        source
        for op, name in measures.items()
        if name
        for source in flow.inputs[op]
        if source not in reductions
    )
    return reach_within(later, flow.inputs, tail.ops - reductions).intersection(measures)


def _is_logarithm(flow: Flow, op: int) -> bool:
    if flow.kinds[op] in RESHAPES | {OpKind.NEG} and flow.inputs[op]:
        op = flow.inputs[op][0]
    return flow.kinds[op] in _LOGARITHMS


def _error_taken_of(forward: ForwardPass, difference: int) -> str | None:
    graph, flow = forward.graph, forward.flow
    for op in flow.consumers[difference]:
        kind, sources = flow.kinds[op], flow.inputs[op]
        if kind in _ERRORS:
            return _ERRORS[kind]
        # A Gaussian's log-likelihood divides by a fixed scale before it squares.
        is_scaled = kind is OpKind.DIV and sources[-1] not in forward.varying
        if is_scaled and any(flow.kinds[user] is OpKind.SQUARE for user in flow.consumers[op]):
            return "squared error"
        if (kind is OpKind.MUL and sources == (difference, difference)) or (
            kind is OpKind.POW and numbers(graph, flow, sources[-1]) == (2,)
        ):
            return "squared error"
    return None


def _last_label_uses(flow: Flow, tail: Tail, uses: set[int], starts: set[int]) -> set[int]:
    """The last Mul or Sub with a label starts the loss, as in a hinge. An earlier one is a mask."""
    later = starts | uses
    before_another = reach_within(
        (source for op in later for source in flow.inputs[op]), flow.inputs, tail.ops
    )
    scored = reach_within(starts, flow.consumers, tail.ops)
    return {
        op for op in uses - before_another - scored if flow.kinds[op] in (OpKind.MUL, OpKind.SUB)
    }


def _final_reductions(forward: ForwardPass, tail: Tail) -> set[int]:
    """Reductions over the whole batch that never rejoin it, as `x - mean(x)` does."""
    graph, flow = forward.graph, forward.flow
    full = {
        op for op in flow.ops_of(REDUCTIONS) if op in tail.ops and gives_scalar(graph, flow, op)
    }
    if not full:
        return full
    # The core may be most of the graph, so the walk starts only from what the tail reads of it.
    read = {source for op in tail.ops for source in flow.inputs[op]}
    unreduced = reach_within(
        read & tail.derived & tail.core, flow.consumers, (tail.ops & forward.varying) - full
    )
    return full - reach_within(unreduced & tail.ops, flow.inputs, tail.ops)

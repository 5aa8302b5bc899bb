"""Decides where the model ends and the loss begins.

In `mean(square(sigmoid(x @ w + b) - y))`, the product and the sum apply weights: with what feeds
them they are the *core*. The rest is the *tail*. In it the subtraction starts the loss, so the
sigmoid is a prediction. The model is the core, the predictions, the results that no loss reads,
and all their ancestors.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._analysis.model.inputs import describe_input
from tb_structview._analysis.model.losses import find_loss
from tb_structview._analysis.model.outputs import can_be_fetched, find_results
from tb_structview._analysis.model.predictions import predictions_behind, unread_probabilities
from tb_structview._analysis.model.tail import Tail, find_tail
from tb_structview._analysis.results import Model
from tb_structview._graph import Tensor
from tb_structview._ops import ACTIVATIONS, REDUCTIONS, SHAPE_READERS, OpKind
from tb_structview._walks import reach, reach_within

_STATISTICS = REDUCTIONS | {OpKind.BATCH_NORM, OpKind.CHOICE, OpKind.SQUEEZE}


class ModelAndLoss(NamedTuple):
    model: Model
    loss_ops: set[int]  # The loss and metrics, from their starts onwards.


def find_model(forward: ForwardPass) -> ModelAndLoss:
    if not forward.applications:
        return ModelAndLoss(_whole_graph(forward), set())
    flow, tail = forward.flow, find_tail(forward)
    loss = find_loss(forward, tail)

    # What a result needs is the model's, even if it looks like the start of a loss.
    past_loss = reach_within(loss.ends, flow.consumers, tail.ops)
    results = find_results(forward, tail, past_loss)
    behind_results = _ancestors(forward, results)
    starts = loss.starts - behind_results
    loss_ops = reach_within(starts | past_loss, flow.consumers, tail.ops) - behind_results

    first_starts = {op for op in starts if loss_ops.isdisjoint(flow.inputs[op])}
    predictions = predictions_behind(forward, tail, first_starts, loss_ops)
    predictions += unread_probabilities(forward, tail, predictions, loss_ops)
    predictions += _other_heads(forward, tail, behind_results, predictions, loss_ops)

    ops = tail.core | behind_results
    ops |= reach([tensor.op for tensor in predictions], forward.sources, avoid=ops)
    declared = forward.outputs is not None and not loss_ops
    outputs = results if declared and results else _ends(forward, ops, results + predictions)
    ops |= forward.ancestors(_carried_state(forward, tail, ops))
    model = build_model(forward, ops, outputs, declared, loss.name if loss_ops else None)
    return ModelAndLoss(model, loss_ops - ops)


def _other_heads(
    forward: ForwardPass, tail: Tail, known: set[int], predictions: list[Tensor], loss_ops: set[int]
) -> list[Tensor]:
    """The results of layers that no prediction so far is made from.

    In `loss + mean(abs(h))` the second term is a penalty if `h` leads to a prediction. If `h` comes
    from a layer of its own, `abs(h)` is how that layer's result is used.
    """
    flow, found = forward.flow, list[Tensor]()

    def unexplained() -> set[int]:
        layers = forward.applications - known - _ancestors(forward, predictions + found)
        return reach_within(layers, flow.consumers, tail.derived)

    heads = unexplained()
    if readers := {op for op in loss_ops if heads.intersection(flow.inputs[op]) - loss_ops}:
        found += [t for t in predictions_behind(forward, tail, readers, loss_ops) if t.op in heads]
        heads = unexplained()
    return found + _reported(forward, tail, heads - loss_ops, has_loss=bool(loss_ops))


def every_op(forward: ForwardPass) -> Model:
    """What to fall back on: a model that leaves nothing out can never give a false "same"."""
    ops = set(forward.flow.ops_of(forward.flow.of_kind))
    ends = forward.tensors({op for op in ops if not forward.flow.consumers[op]})
    return build_model(forward, ops, forward.outputs or ends, bool(forward.outputs), None)


def _whole_graph(forward: ForwardPass) -> Model:
    """With no weights to go by, everything that is computed is the model."""
    flow = forward.flow
    computing = set(flow.ops_of(flow.of_kind.keys() - {OpKind.NO_OP}))
    savers = reach(flow.ops_of([OpKind.SAVER]), flow.consumers)
    candidates = computing.difference(forward.backward, savers, flow.ops_of([OpKind.INITIALIZER]))
    ends = {op for op in candidates if forward.backward.issuperset(flow.consumers[op])}
    if forward.outputs:
        ends = (ends & (forward.writes | forward.aside)) | {t.op for t in forward.outputs}
    ops = forward.ancestors(ends) if ends else computing or set(range(len(forward.graph)))
    outputs = forward.outputs or forward.tensors(ends or ops)
    return build_model(forward, ops, outputs, bool(forward.outputs), None)


def _ancestors(forward: ForwardPass, tensors: list[Tensor]) -> set[int]:
    return forward.ancestors({tensor.op for tensor in tensors})


def _reported(forward: ForwardPass, tail: Tail, heads: set[int], has_loss: bool) -> list[Tensor]:
    """Results that only a summary, an assertion or a variable receives."""
    flow = forward.flow
    if has_loss:
        # The model was found by its loss; how its other copies are plotted is not part of it.
        activations = tail.ops.intersection(flow.ops_of(ACTIVATIONS))
        ends = reach_within(heads & tail.core, flow.consumers, activations)
        for write in forward.writes - forward.aside:
            ends |= heads.intersection(flow.inputs[write])
        ends |= _plotted_heads(forward, tail, heads)
    else:
        receivers = (forward.aside - forward.backward) | forward.writes
        ends = {op for op in heads if not receivers.isdisjoint(flow.consumers[op])}
    return forward.tensors(ends & forward.varying)


def _plotted_heads(forward: ForwardPass, tail: Tail, heads: set[int]) -> set[int]:
    """What summaries receive of layers that no loss trains. Their endings show nowhere else."""
    flow, weighted = forward.flow, forward.weighted
    scored = reach_within(forward.applications - heads, flow.inputs, weighted)
    own = reach_within(weighted - scored, flow.consumers, weighted) & weighted
    layers = {op for op in forward.applications & heads if not own.isdisjoint(flow.inputs[op])}
    unreduced = (tail.ops & heads).difference(flow.ops_of(REDUCTIONS))
    plots = flow.ops_of([OpKind.HISTOGRAM])
    plotted = {source for op in plots for source in flow.inputs[op]}
    return plotted & reach_within(layers, flow.consumers, unreduced)


def _carried_state(forward: ForwardPass, tail: Tail, ops: set[int]) -> set[int]:
    """Writes of what the model reads on its next call, as a stateful cell's are.

    These are the writes that the first release's fingerprints cover. `state.py` finds the rest.
    """
    graph, flow = forward.graph, forward.flow
    return {
        write
        for write in forward.writes - forward.aside
        for state in flow.inputs[write][:1]
        if state in ops
        and state in graph.variables
        and state not in forward.weighted
        and (len(graph.variables[state].shape or ()) > 1 or not _is_statistic(forward, write, ops))
        and flow.inputs[write][-1] in tail.derived
        and can_be_fetched(graph, write)
    }


def _is_statistic(forward: ForwardPass, write: int, ops: set[int]) -> bool:
    """What is written sums up a batch, or is added to what was there."""
    flow = forward.flow
    if flow.kinds[write] is not OpKind.ASSIGN:
        return True
    update = reach([write], flow.inputs, avoid=ops)
    kinds = {flow.kinds[source] for op in update for source in flow.inputs[op]}
    return not kinds.isdisjoint(_STATISTICS)


def _ends(forward: ForwardPass, ops: set[int], candidates: list[Tensor]) -> list[Tensor]:
    """The candidates that no op of the model reads. A loss on a hidden layer adds no output."""
    flow = forward.flow
    users = {user for tensor in candidates for user in flow.consumers[tensor.op] if user in ops}
    used = {
        operand
        for user in users
        if flow.kinds[user] not in SHAPE_READERS
        for operand in flow.operands(user)
    }
    ends = [tensor for tensor in dict.fromkeys(candidates) if tensor not in used]
    return [tensor for tensor in ends if can_be_fetched(forward.graph, tensor.op)] or ends


def build_model(
    forward: ForwardPass, ops: set[int], outputs: Sequence[Tensor], declared: bool, loss: str | None
) -> Model:
    flow, inputs = forward.flow, forward.inputs & ops
    readers = {user for op in inputs for user in flow.consumers[op] if user in ops} - inputs
    read = {operand for user in readers for operand in flow.operands(user)}.union(outputs)
    ordered = sorted(ops, key=flow.rank.__getitem__)
    varying = forward.varying & ops | inputs
    depths: dict[int, int] = {}
    for op in ordered:
        if op in varying:
            deepest = 0
            for source in flow.feeders[op]:
                if source in depths and depths[source] > deepest:
                    deepest = depths[source]
            depths[op] = deepest + (op in forward.applications)
    return Model(
        ops=ordered,
        inputs=tuple(
            describe_input(forward.graph, flow, varying, t) for t in sorted(read) if t.op in inputs
        ),
        outputs=tuple(outputs),
        outputs_declared=declared,
        varying=varying,
        weighted=forward.weighted & ops,
        applications=forward.applications,
        depths=depths,
        loss=loss,
    )

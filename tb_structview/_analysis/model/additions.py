"""Adds to the model what the way from its weights to its predictions leaves out."""

from dataclasses import replace

from tb_structview._analysis.model.boundary import build_model
from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._analysis.model.inputs import with_unbatched_inputs
from tb_structview._analysis.model.state import (
    find_guards,
    find_ordering,
    state_writes,
    table_writes,
)
from tb_structview._analysis.results import Guard, Model
from tb_structview._analysis.training.backward import Training
from tb_structview._graph import Tensor
from tb_structview._ops import OpKind
from tb_structview._walks import reach, reach_within


def complete_model(
    forward: ForwardPass, training: Training, model: Model, loss_ops: set[int]
) -> Model:
    graph, flow, ops = forward.graph, forward.flow, set(model.ops)
    outputs = [
        *_weightless_outputs(forward, ops, loss_ops),
        *_alarms(forward, ops),
        *_classes_beside_probabilities(forward, model, loss_ops),
    ]
    added = {tensor.op for tensor in outputs}
    guards: dict[int, tuple[Guard, ...]] = {}
    while True:  # What is written may be made from further state.
        ops |= reach(added, forward.sources, avoid=ops)
        added = (table_writes(forward, ops) | state_writes(forward, training, ops)) - ops
        if not added:
            break
        guards |= find_guards(forward, added, ops)
        added.update(guard.condition.op for found in guards.values() for guard in found)
    if len(ops) > len(model.ops):
        given = [*model.outputs, *outputs]
        model = build_model(forward, ops, given, model.outputs_declared, model.loss)
    model = replace(model, guards=guards, after_writes=find_ordering(graph, flow, ops))
    return with_unbatched_inputs(graph, flow, model)


def _weightless_outputs(forward: ForwardPass, ops: set[int], loss_ops: set[int]) -> list[Tensor]:
    """Declared outputs that are made from the model's inputs with no layer, such as a baseline."""
    left_out = [t for t in forward.outputs or () if t.op not in ops and t.op not in loss_ops]
    if not left_out:
        return []
    allowed = forward.varying - loss_ops - forward.aside - forward.writes
    from_features = reach_within(forward.inputs & ops, forward.flow.consumers, allowed)
    # One iterator gives both features and labels, so what is made of its labels alone is not new.
    read = {t for op in ops - forward.inputs for t in _inputs_read(forward, op)}
    return [
        tensor
        for tensor in left_out
        if tensor.op in from_features
        and any(
            not read.isdisjoint(_inputs_read(forward, op))
            for op in reach_within([tensor.op], forward.sources, from_features)
        )
    ]


def _alarms(forward: ForwardPass, ops: set[int]) -> list[Tensor]:
    """A declared yes or no, such as `error > threshold`, is neither a loss nor a metric."""
    return [
        tensor
        for tensor in forward.outputs or ()
        if tensor.op in forward.varying - ops
        and not forward.trained
        and forward.graph.details.dtype(*tensor) == "bool"
        and ops.issuperset(forward.inputs & forward.ancestors({tensor.op}))
    ]


def _inputs_read(forward: ForwardPass, op: int) -> list[Tensor]:
    if forward.inputs.isdisjoint(forward.sources[op]):
        return []
    return [tensor for tensor in forward.flow.operands(op) if tensor.op in forward.inputs]


def _classes_beside_probabilities(
    forward: ForwardPass, model: Model, loss_ops: set[int]
) -> list[Tensor]:
    """An Estimator predicts `argmax(logits)` and `softmax(logits)` in every mode.

    In evaluation a running metric reads the first, which would make it pass for the metric's own.
    """
    flow = forward.flow
    if forward.outputs is not None:
        return []
    unread = (op for op, _ in model.outputs if not flow.consumers[op])
    logits = {s for op in unread if flow.kinds[op] is OpKind.SOFTMAX for s in flow.inputs[op]}
    classes = {op for s in logits for op in flow.consumers[s] if flow.kinds[op] is OpKind.ARGMAX}
    return forward.tensors(
        {
            op
            for op in classes.difference(model.varying)
            if not forward.writes.isdisjoint(reach([op], flow.consumers, avoid=forward.aside))
        }
    )

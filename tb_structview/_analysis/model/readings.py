"""Other places at which a model may end, where a loss or a metric makes that uncertain."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tb_structview._analysis.naming import authors_name
from tb_structview._analysis.results import Analysis, Model
from tb_structview._graph import Tensor
from tb_structview._ops import ACTIVATIONS, WRITES, OpKind
from tb_structview._walks import postorder, reach_within


def model_ending_at(
    analysis: Analysis, outputs: list[Tensor], effects: Iterable[int] = ()
) -> Model:
    """The part of the graph that gives these values and makes these writes."""
    flow, model = analysis.flow, analysis.model
    entries = model.inputs_at
    roots = [*(tensor.op for tensor in outputs), *effects]
    ops = set(postorder(roots, lambda op: () if op in entries else flow.inputs[op]))
    read = {
        t
        for op in ops
        if op not in entries and not entries.keys().isdisjoint(flow.inputs[op])
        for t in flow.operands(op)
    }
    inputs = {entry.tensor: entry for op in ops for entry in entries.get(op, ())}
    waiting = {op: model.after_writes[op] for op in ops if op in model.after_writes}
    return replace(
        model,
        ops=sorted(ops, key=flow.rank.__getitem__),
        inputs=tuple(inputs[tensor] for tensor in sorted(read.intersection(inputs))),
        outputs=tuple(outputs),
        outputs_declared=False,
        varying=reach_within(model.varying & ops, flow.consumers, ops - model.op_set),
        after_writes={op: writes for op, writes in waiting.items() if ops.issuperset(writes)},
    )


def other_readings(analysis: Analysis, other: Model) -> Iterator[Model]:
    """The model without what may be the loss's, and with what may be a prediction."""
    graph, flow, model = analysis.graph, analysis.flow, analysis.model
    if model.loss is None or graph.outputs is not None:
        return
    in_model = set(model.ops)
    effects = [
        op
        for op in flow.ops_of([*WRITES, OpKind.TABLE_WRITE, OpKind.INITIALIZER])
        if op in in_model
    ]
    unread = [tensor for tensor in model.outputs if not flow.consumers[tensor.op]]

    # In `loss(identity(h, "logits") / temperature)` the author named the output before dividing.
    named = [
        value
        for op, value in flow.passed.items()
        if flow.kinds[op] is OpKind.IDENTITY
        and value.op in model.varying
        and op not in graph.region_of
        and authors_name(analysis, op)
    ]
    if named and other.loss is None:  # Between two trained graphs, it may be the very edit.
        cut = model_ending_at(analysis, list(dict.fromkeys([*named, *unread])), effects)
        dropped = in_model.difference(cut.ops)
        if dropped and not any(
            op in model.applications or flow.kinds[op] in ACTIVATIONS for op in dropped
        ):
            yield cut

    # An argmax that a metric reads may be the metric's own, or the predicted class.
    classes = [op for op in flow.ops_of([OpKind.ARGMAX]) if flow.consumers[op] and flow.inputs[op]]
    scores = {tensor.op for tensor in model.outputs}
    scores |= {op for op in flow.ops_of([OpKind.SOFTMAX]) if scores.intersection(flow.inputs[op])}
    counted = [op for op in classes if op not in in_model and flow.inputs[op][0] in scores]
    if counted:
        yield model_ending_at(
            analysis, [*model.outputs, *(Tensor(op, 0) for op in counted)], effects
        )
    kept = [tensor for tensor in model.outputs if tensor.op not in classes]
    if kept and len(kept) < len(model.outputs):
        yield model_ending_at(analysis, kept, effects)

"""Finds where data enters the model, and which axis of it is the batch."""

from dataclasses import replace

from tb_structview._analysis.flow import assemble_flow
from tb_structview._analysis.literals import argument
from tb_structview._analysis.results import Flow, Model, ModelInput
from tb_structview._graph import NO_BATCH, OpGraph, Tensor
from tb_structview._ops import INPUTS, OpKind
from tb_structview._walks import reach

_KEEPING_AXES = frozenset({OpKind.CAST, OpKind.ADD, OpKind.SUB, OpKind.MUL, OpKind.DIV})


def input_ops(graph: OpGraph, flow: Flow) -> set[int]:
    """A resource that is no variable is a handle, not data."""
    ops = flow.ops_of(INPUTS)
    return {op for op in ops if graph.details.dtype(op) != "resource"} | graph.weavers.keys()


def through_inner_datasets(graph: OpGraph, flow: Flow) -> Flow:
    """A dataset that a function makes of its own arguments is part of it, and no input.

    In `from_tensor_slices(x).map(scale).get_single_element()`, `scale` is the model's.
    """
    if graph.outputs is None:
        return flow
    datasets = {
        iterator: dataset
        for op in flow.ops_of([OpKind.PIPELINE])
        if (iterator := flow.operand(op, "iterator")) is not None
        and (dataset := flow.operand(op, "dataset")) is not None
    }
    read = {
        op: dataset
        for op in flow.ops_of([OpKind.NEXT_BATCH])
        for source in flow.inputs[op][:1]
        if (dataset := datasets.get(source, flow.operand(op, "dataset"))) is not None
    }
    if not read:
        return flow
    arguments = [
        op
        for op in flow.ops_of([OpKind.INPUT])
        if graph.details.dtype(op) not in ("resource", "variant") and graph.details.shape(op) != ()
    ]
    fed = reach(arguments, flow.consumers)
    specs, inputs = list(flow.specs), list(flow.inputs)
    for op, dataset in read.items():
        if dataset in fed:
            specs[op], inputs[op] = replace(specs[op], kind=OpKind.OPAQUE), (dataset,)
    return assemble_flow(specs, inputs, flow.ports, flow.passed)


def describe_input(graph: OpGraph, flow: Flow, varying: set[int], tensor: Tensor) -> ModelInput:
    name, shape = graph.names[tensor.op], graph.details.shape(*tensor)
    # An input that is taken apart along its first axis is a sequence, with its batch on the second.
    is_time_major = len(shape or ()) > 2 and any(
        flow.kinds[user] is OpKind.UNSTACK
        and user in varying
        and flow.operands(user) == [tensor]
        and not graph.details.attributes(user).get("axis")
        for user in flow.consumers[tensor.op]
    )
    label = f"{name}:{tensor.port}" if tensor.port else name
    declared = graph.batch_axes.get(tensor.op, 0)
    batch_axis = declared if 0 < declared < len(shape or ()) else int(is_time_major)
    dtype = graph.details.dtype(*tensor)
    return ModelInput(tensor, label, shape, dtype, None if declared == NO_BATCH else batch_axis)


def with_unbatched_inputs(graph: OpGraph, flow: Flow, model: Model) -> Model:
    """An input has no batch axis if the model gives it one, as in `waveform[None]`."""
    inputs = tuple(
        replace(entry, batch_axis=None) if _gets_first_axis(graph, flow, model, entry) else entry
        for entry in model.inputs
    )
    return replace(model, inputs=inputs)


def _gets_first_axis(graph: OpGraph, flow: Flow, model: Model, entry: ModelInput) -> bool:
    if not entry.shape or entry.shape[0] in (None, 1) or graph.forward_only:
        return False
    readers = [u for u in flow.consumers[entry.tensor.op] if entry.tensor in flow.operands(u)]
    found = False
    for op in readers:  # Grows as it is read.
        if op not in model.varying:
            continue
        if _adds_first_axis(graph, flow, op):
            found = True
        elif (
            flow.kinds[op] in _KEEPING_AXES and op not in model.applications and flow.consumers[op]
        ):
            readers += set(flow.consumers[op]).difference(readers)
        else:
            return False
    return found


def _adds_first_axis(graph: OpGraph, flow: Flow, op: int) -> bool:
    if flow.kinds[op] is OpKind.EXPAND:
        return argument(graph, flow, op, "axis") == (0,)
    if flow.kinds[op] is OpKind.RESHAPE:
        lengths = argument(graph, flow, op, "shape")
        return isinstance(lengths, tuple) and lengths[:1] == (1,)
    return bool(graph.dialect.settings(graph, op).get("adds_first_axis"))

"""What a model gives: its results, with their names, and the values that its loss reads."""

from typing import NamedTuple

from tb_structview._analysis.data_flow import DataFlow
from tb_structview._analysis.naming import authors_name
from tb_structview._analysis.results import Analysis, Role
from tb_structview._graph import Shape, Tensor
from tb_structview._ops import SHAPE_READERS, OpKind
from tb_structview._walks import reach_within

# A training graph with more unread values than this beside its loss has loose ends, not results.
_MAX_RESULTS_BESIDE_LOSS = 3
# Among more values than this, those that only metrics read would hide the ones that are trained.
_FEW_SCORED = 5


class Output(NamedTuple):
    tensor: Tensor
    name: str  # Empty if neither the file nor its author gives one.
    shape: Shape | None
    dtype: str | None


class Outputs(NamedTuple):
    results: list[Output]
    scored: list[Tensor]  # What the loss reads.


def find_outputs(data: DataFlow) -> Outputs:
    scored = _scored(data)
    results = _results(data, {tensor.op for tensor in scored})
    return Outputs(described(data.analysis, results), scored)


def model_outputs(analysis: Analysis) -> list[Output]:
    """Those that the file declares, else the results and what the loss reads, by name."""
    graph = analysis.graph
    if analysis.model.outputs_declared:
        names = _declared_names(analysis)
        return [
            output._replace(name=name)
            for output in described(analysis, list(dict.fromkeys(analysis.model.outputs)))
            for name in names.get(output.tensor) or [output.name or graph.names[output.tensor.op]]
        ]
    results, scored = find_outputs(DataFlow(analysis))
    named = (
        output._replace(name=output.name or graph.names[output.tensor.op])
        for output in (*results, *described(analysis, scored))
    )
    return sorted(named, key=lambda output: (output.name, output.tensor.port))


def described(analysis: Analysis, tensors: list[Tensor]) -> list[Output]:
    graph, flow = analysis.graph, analysis.flow
    declared = _declared_names(analysis)
    # An author names a result on a copy of it, or on the op that makes it.
    bearers: dict[Tensor, list[int]] = {tensor: [] for tensor in tensors}
    for op, origin in flow.passed.items():
        is_copy = origin in bearers and flow.kinds[op] is OpKind.IDENTITY
        if is_copy and analysis.roles[op] in (Role.MODEL, Role.OTHER):
            bearers[origin].append(op)
    outputs = []
    for tensor, ops in bearers.items():
        if (
            flow.kinds[tensor.op] is not OpKind.LOOM_RESULT
            and tensor.op not in graph.declared_layers
        ):
            ops.append(tensor.op)
        names = [*declared.get(tensor, ()), *(authors_name(analysis, op) for op in ops)]
        shape, dtype = graph.details.shape(*tensor), graph.details.dtype(*tensor)
        outputs.append(Output(tensor, next(filter(None, names), ""), shape, dtype))
    return outputs


def _declared_names(analysis: Analysis) -> dict[Tensor, list[str]]:
    graph = analysis.graph
    names: dict[Tensor, list[str]] = {}
    for tensor, name in zip(graph.outputs or (), graph.output_names, strict=False):
        if name:
            names.setdefault(analysis.flow.origin(tensor), []).append(name)
    return names


def _results(data: DataFlow, scored: set[int]) -> list[Tensor]:
    analysis = data.analysis
    consumers = analysis.flow.consumers
    outputs = [
        tensor
        for tensor in dict.fromkeys(analysis.model.outputs)
        if tensor.op in data.ops and tensor.op not in scored
    ]
    if analysis.model.outputs_declared:
        return outputs
    # A Loom has a result for each type-shape, whether or not anyone wants it.
    unwanted = {op for loom in analysis.looms for op in loom.results if not consumers[op]}
    wanted = [tensor for tensor in outputs if tensor.op not in unwanted]
    if not scored:
        return wanted or outputs
    # What only summaries and state updates read is not a result.
    unread = [tensor for tensor in wanted if not consumers[tensor.op]]
    return unread if len(unread) <= _MAX_RESULTS_BESIDE_LOSS else []


def _scored(data: DataFlow) -> list[Tensor]:
    analysis = data.analysis
    if not analysis.model.loss:
        return []
    flow, loss = analysis.flow, Role.LOSS
    losses = {op for op, role in enumerate(analysis.roles) if role is loss}
    values = (data.after_layers or data.ops) - analysis.model.weighted
    readings = sorted(
        (op, reader)
        for reader in losses
        if reader not in flow.passed and flow.kinds[reader] not in SHAPE_READERS
        for op in values.intersection(flow.inputs[reader])
    )
    if len(dict(readings)) > _FEW_SCORED:
        minimized = _minimized(analysis, losses)
        readings = [reading for reading in readings if reading[1] in minimized] or readings
    return [
        next(tensor for tensor in flow.operands(reader) if tensor.op == op)
        for op, reader in dict(readings).items()
    ]


def _minimized(analysis: Analysis, losses: set[int]) -> set[int]:
    """The ops of the loss that lead to a gradient."""
    flow, roles = analysis.flow, analysis.roles
    differentiated = [
        op for op in losses if any(roles[reader] is Role.GRADIENT for reader in flow.consumers[op])
    ]
    return reach_within(differentiated, flow.inputs, losses)

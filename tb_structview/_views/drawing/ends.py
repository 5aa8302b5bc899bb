"""The units at the two ends of a drawing: inputs, outputs and the loss."""

from collections import defaultdict

from tb_structview._analysis.results import Analysis, ModelInput, Role
from tb_structview._graph import Tensor
from tb_structview._views.drawing.names import span, stem
from tb_structview._views.drawing.op_tables import plain_type
from tb_structview._views.drawing.parts import Unit
from tb_structview._views.drawing.signal import Signal
from tb_structview._wording import counted, shape_text

# More than this would not fit in one row, so they are drawn in groups.
MOST_ENDS = 6
LOSS_TITLE = "loss"


def input_units(signal: Signal) -> dict[Tensor, Unit]:
    inputs = signal.analysis.model.inputs
    groups: dict[object, list[ModelInput]] = defaultdict(list)
    for entry in inputs:
        groups[(stem(entry.name), entry.shape) if len(inputs) > MOST_ENDS else entry].append(entry)
    units = {}
    for members in groups.values():
        first = members[0]
        notes = [shape_text(first.shape)] if first.shape is not None else []
        if len(members) > 1:
            notes.append(counted(len(members), "input"))
        if first in signal.settings:
            notes.append("read throughout")
        title = span(first.name, members[-1].name)
        ops = list(dict.fromkeys(entry.tensor.op for entry in members))
        unit = Unit("input", ops, ops[0], title=title, subtitle=" · ".join(notes))
        units.update({entry.tensor: unit for entry in members})
    return units


def output_units(signal: Signal) -> dict[Unit, list[Tensor]]:
    """Each output unit with the tensors that it shows."""
    analysis = signal.analysis
    model, consumers, roles = analysis.model, analysis.flow.consumers, analysis.roles
    outputs = [tensor for tensor in dict.fromkeys(model.outputs) if tensor.op in signal.carriers]
    scored = [
        tensor
        for tensor in outputs
        if model.loss and any(roles[reader] is Role.LOSS for reader in consumers[tensor.op])
    ]
    others = sorted(set(outputs) - set(scored), key=outputs.index) if scored else outputs
    if scored and not model.outputs_declared:
        # Beside a loss, what only summaries and state updates read is not a result.
        others = [tensor for tensor in others if not consumers[tensor.op]]
    units = {}
    if scored:
        subtitle = "" if model.loss == LOSS_TITLE else model.loss or ""
        reader = next(op for op in consumers[scored[0].op] if roles[op] is Role.LOSS)
        units[Unit("output", [], reader, title=LOSS_TITLE, subtitle=subtitle)] = scored
    if len(others) > MOST_ENDS:
        units[Unit("output", [], others[0].op, title=counted(len(others), "output"))] = others
    else:
        units.update({_output_unit(analysis, tensor): [tensor] for tensor in others})
    return units


def _output_unit(analysis: Analysis, tensor: Tensor) -> Unit:
    graph = analysis.graph
    name = graph.names[tensor.op].rpartition("/")[2]
    named_by_author = (
        tensor.op not in analysis.site_of
        and not name.isdigit()
        and plain_type(stem(name)) not in plain_type(graph.types[tensor.op])
    )
    shape = graph.details.shape(*tensor)
    subtitle = "" if shape is None else shape_text(shape)
    return Unit(
        "output", [], tensor.op, title=name if named_by_author else "output", subtitle=subtitle
    )

"""The units at the two ends of a drawing: inputs, outputs and the loss."""

from collections import Counter, defaultdict

from tb_structview._analysis.results import Analysis, ModelInput, Role
from tb_structview._graph import Tensor
from tb_structview._views.drawing.names import last_part, name_scope, span, stem
from tb_structview._views.drawing.op_labels import authors_name
from tb_structview._views.drawing.op_tables import (
    NORMAL_NOISE,
    RANDOM_MASKS,
    SHAPE_READERS,
    plain_type,
)
from tb_structview._views.drawing.parts import Unit
from tb_structview._views.drawing.signal import Signal
from tb_structview._wording import counted, shape_text

# More than this would not fit in one row, so they are drawn in groups.
MOST_ENDS = 5
# A training graph with more results than this beside its loss has loose ends, not outputs.
MOST_OUTPUTS_BESIDE_LOSS = 3
# Noise is scaled, shifted and reshaped on its way to a layer.
FURTHEST_NOISE = 5
LOSS_TITLE = "loss"

_NAMING_ROLES = (Role.MODEL, Role.OTHER)


def input_units(signal: Signal) -> dict[Tensor, Unit]:
    inputs = signal.analysis.model.inputs
    titles = _input_titles(signal.analysis)
    groups: dict[object, list[ModelInput]] = defaultdict(list)
    flow = signal.analysis.flow
    # The sources that a cond picks between are one input to the model.
    choices = {
        tensor: op
        for op in flow.ops_of(["Choice"])
        if op in signal.movers
        for tensor in flow.operands(op)[1:]
    }
    for entry in inputs:
        likeness = (stem(titles[entry]), entry.shape) if len(inputs) > MOST_ENDS else entry
        groups[choices.get(entry.tensor, likeness)].append(entry)
    units = {}
    for members in groups.values():
        first = members[0]
        notes = [shape_text(first.shape)] if first.shape is not None else []
        if len(members) > 1:
            notes.append(counted(len(members), "input"))
        if first in signal.settings:
            notes = ["setting"]
        title = span(titles[first], titles[members[-1]])
        ops = list(dict.fromkeys(entry.tensor.op for entry in members))
        unit = Unit("input", ops, ops[0], title=title, subtitle=" · ".join(notes))
        units.update({entry.tensor: unit for entry in members})
    return units


def _input_titles(analysis: Analysis) -> dict[ModelInput, str]:
    """The name of a queue or an iterator says nothing of what comes out of it."""
    titles = {}
    for entry in analysis.model.inputs:
        is_fed = analysis.graph.types[entry.tensor.op].startswith("Placeholder")
        is_named = is_fed and stem(last_part(entry.name)) != "Placeholder"
        titles[entry] = last_part(entry.name) if is_named else "input"
    uses = Counter(titles.values())
    for entry, title in titles.items():
        if uses[title] > 1 and title != "input" and name_scope(entry.name):
            titles[entry] = f"{last_part(name_scope(entry.name))}/{title}"
    return titles


def output_units(signal: Signal) -> dict[Unit, list[Tensor]]:
    """Each output unit with the tensors that it shows."""
    analysis = signal.analysis
    model, consumers = analysis.model, analysis.flow.consumers
    scored = _scored(signal) if model.loss else {}
    outputs = [
        tensor
        for tensor in dict.fromkeys(model.outputs)
        if tensor.op in signal.carriers and tensor.op not in scored
    ]
    if not model.outputs_declared:
        # A Loom has a result for each type-shape, whether or not anyone wants it.
        unwanted = {op for loom in analysis.looms for op in loom.results if not consumers[op]}
        outputs = [tensor for tensor in outputs if tensor.op not in unwanted] or (
            [] if scored else outputs
        )
        if scored:
            # What only summaries and state updates read is not a result.
            outputs = [tensor for tensor in outputs if not consumers[tensor.op]]
            outputs = outputs if len(outputs) <= MOST_OUTPUTS_BESIDE_LOSS else []
    units = {}
    if scored:
        subtitle = "" if model.loss == LOSS_TITLE else model.loss or ""
        loss = Unit("output", [], next(iter(scored.values())), title=LOSS_TITLE, subtitle=subtitle)
        units[loss] = [
            next(tensor for tensor in analysis.flow.operands(reader) if tensor.op == op)
            for op, reader in scored.items()
        ]
    if len(outputs) > MOST_ENDS:
        units[Unit("output", [], outputs[0].op, title=counted(len(outputs), "output"))] = outputs
    else:
        units.update({_output_unit(analysis, tensor): [tensor] for tensor in outputs})
    return units


def _scored(signal: Signal) -> dict[int, int]:
    """The ops whose values the loss reads, each with an op of the loss that does."""
    analysis = signal.analysis
    flow, roles, loss = analysis.flow, analysis.roles, Role.LOSS
    return {
        op: reader
        for op in sorted((signal.after_layers or signal.carriers) - analysis.model.weighted)
        for reader in flow.consumers[op]
        if roles[reader] is loss and plain_type(flow.types[reader]) not in SHAPE_READERS
    }


def _output_unit(analysis: Analysis, tensor: Tensor) -> Unit:
    graph, flow = analysis.graph, analysis.flow
    # An author names a result on the op that makes it, or on a copy of it.
    bearers = [
        op
        for op, origin in flow.passed.items()
        if origin == tensor
        and graph.types[op] == "Identity"
        and analysis.roles[op] in _NAMING_ROLES
    ]
    if flow.types[tensor.op] != "LoomResult" and tensor.op not in graph.declared_layers:
        bearers.append(tensor.op)
    title = next(filter(None, (authors_name(analysis, op) for op in bearers)), "output")
    shape = graph.details.shape(*tensor)
    return Unit(
        "output", [], tensor.op, title=title, subtitle="" if shape is None else shape_text(shape)
    )


def noise_source(analysis: Analysis, site_ops: list[int]) -> tuple[Unit, Tensor] | None:
    """An input for the random values that a site is applied to, as in a generator."""
    flow, ops = analysis.flow, site_ops
    for _ in range(FURTHEST_NOISE):
        ops = sorted({source for op in ops for source in flow.inputs[op]})
        for op in ops:
            if plain_type(flow.types[op]) in NORMAL_NOISE | RANDOM_MASKS:
                shape = analysis.graph.details.shape(op)
                subtitle = "" if shape is None else shape_text(shape)
                return Unit("input", [op], op, title="noise", subtitle=subtitle), Tensor(op, 0)
    return None

"""The pieces at the two ends of a drawing: inputs, outputs and the loss."""

from collections import Counter, defaultdict

from tb_structview._analysis.data_flow import DataFlow
from tb_structview._analysis.naming import authors_name, stem
from tb_structview._analysis.results import UNNAMED_LOSS, Analysis, ModelInput, Role
from tb_structview._graph import Shape, Tensor
from tb_structview._names import last_part, parent_scope
from tb_structview._ops import NOISE, SHAPE_READERS, OpKind, common_spec
from tb_structview._views.drawing.elements import Piece
from tb_structview._views.drawing.names import span
from tb_structview._walks import reach_within
from tb_structview._wording import counted, shape_text

# More than this would not fit in one row, so they are drawn in groups.
_MAX_ENDS = 5
# A training graph with more results than this beside its loss has loose ends, not outputs.
_MAX_OUTPUTS_BESIDE_LOSS = 3
# Noise is scaled, shifted and reshaped on its way to a layer.
_FURTHEST_NOISE = 5

_NAMING_ROLES = (Role.MODEL, Role.OTHER)


def input_pieces(data: DataFlow) -> dict[Tensor, Piece]:
    analysis = data.analysis
    inputs = [entry for entry in analysis.model.inputs if entry not in data.switches]
    titles = _input_titles(analysis)
    # The sources that a cond picks between are one input to the model.
    choices = {
        tensor: op
        for op in data.passing.intersection(analysis.flow.ops_of([OpKind.CHOICE]))
        for tensor in analysis.flow.operands(op)[1:]
    }
    groups: dict[object, list[ModelInput]] = defaultdict(list)
    for entry in inputs:
        is_many = len(inputs) > _MAX_ENDS and not analysis.looms  # Most of a Loom's go unused.
        likeness = (stem(titles[entry]), entry.shape) if is_many else entry
        groups[choices.get(entry.tensor, likeness)].append(entry)
    pieces = {}
    for members in groups.values():
        first = members[0]
        subtitle = _shape_note(first.shape)
        if len(members) > 1 and first.tensor not in choices:
            subtitle = f"{len(members):,} of {subtitle or 'them'}"
        title = span(titles[first], titles[members[-1]])
        ops = list(dict.fromkeys(entry.tensor.op for entry in members))
        piece = Piece("input", ops, ops[0], title=title, subtitle=subtitle)
        pieces.update({entry.tensor: piece for entry in members})
    return pieces


def _shape_note(shape: Shape | None) -> str:
    return "" if shape is None else shape_text(shape)


def _input_titles(analysis: Analysis) -> dict[ModelInput, str]:
    """The name of a queue or an iterator says nothing of what comes out of it."""
    titles = {}
    for entry in analysis.model.inputs:
        op = entry.tensor.op
        is_fed = analysis.flow.kinds[op] in (OpKind.INPUT, OpKind.DEFAULT_INPUT)
        is_named = is_fed and stem(last_part(entry.name)) != common_spec(OpKind.INPUT).word
        titles[entry] = last_part(entry.name) if is_named else "input"
    uses = Counter(titles.values())
    for entry, title in titles.items():
        if uses[title] > 1 and title != "input" and parent_scope(entry.name):
            titles[entry] = f"{last_part(parent_scope(entry.name))}/{title}"
    return titles


def output_pieces(data: DataFlow) -> dict[Piece, list[Tensor]]:
    """Each output piece with the tensors that it shows."""
    analysis = data.analysis
    scored = _scored(data)
    outputs = _results(data, scored)
    pieces = {}
    if scored:
        kind = analysis.model.loss or ""
        subtitle = "" if kind == UNNAMED_LOSS else kind
        loss = Piece(
            "output", [], next(iter(scored.values())), title="loss", subtitle=subtitle, is_loss=True
        )
        pieces[loss] = [
            next(tensor for tensor in analysis.flow.operands(reader) if tensor.op == op)
            for op, reader in scored.items()
        ]
    if len(outputs) > _MAX_ENDS:
        pieces[Piece("output", [], outputs[0].op, title=counted(len(outputs), "output"))] = outputs
    else:
        pieces.update({_output_piece(analysis, tensor): [tensor] for tensor in outputs})
    return pieces


def _results(data: DataFlow, scored: dict[int, int]) -> list[Tensor]:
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
    return unread if len(unread) <= _MAX_OUTPUTS_BESIDE_LOSS else []


def _scored(data: DataFlow) -> dict[int, int]:
    """The ops whose values the loss reads, each with an op of the loss that does."""
    analysis = data.analysis
    if not analysis.model.loss:
        return {}
    flow, roles, loss = analysis.flow, analysis.roles, Role.LOSS
    readings = [
        (op, reader)
        for op in sorted((data.after_layers or data.ops) - analysis.model.weighted)
        for reader in flow.consumers[op]
        if roles[reader] is loss and flow.kinds[reader] not in SHAPE_READERS
    ]
    if len(dict(readings)) > _MAX_ENDS:
        # Among so many, those that only metrics read would hide the ones that are trained.
        minimized = _minimized(analysis)
        readings = [reading for reading in readings if reading[1] in minimized] or readings
    return dict(readings)


def _minimized(analysis: Analysis) -> set[int]:
    """The ops of the loss that lead to a gradient."""
    flow, roles = analysis.flow, analysis.roles
    losses = {op for op, role in enumerate(roles) if role is Role.LOSS}
    differentiated = [
        op for op in losses if any(roles[reader] is Role.GRADIENT for reader in flow.consumers[op])
    ]
    return reach_within(differentiated, flow.inputs, losses)


def _output_piece(analysis: Analysis, tensor: Tensor) -> Piece:
    graph, flow = analysis.graph, analysis.flow
    # An author names a result on the op that makes it, or on a copy of it.
    bearers = [
        op
        for op, origin in flow.passed.items()
        if origin == tensor
        and flow.kinds[op] is OpKind.IDENTITY
        and analysis.roles[op] in _NAMING_ROLES
    ]
    if flow.kinds[tensor.op] is not OpKind.LOOM_RESULT and tensor.op not in graph.declared_layers:
        bearers.append(tensor.op)
    title = next(filter(None, (authors_name(analysis, op) for op in bearers)), "output")
    shape = graph.details.shape(*tensor)
    return Piece("output", [], tensor.op, title=title, subtitle=_shape_note(shape))


def noise_source(analysis: Analysis, site_ops: list[int]) -> tuple[Piece, Tensor] | None:
    """An input for the random values that a site is applied to, as in a generator."""
    flow, ops = analysis.flow, site_ops
    for _ in range(_FURTHEST_NOISE):
        ops = sorted({source for op in ops for source in flow.inputs[op]})
        for op in ops:
            if flow.kinds[op] in NOISE:
                subtitle = _shape_note(analysis.graph.details.shape(op))
                return Piece("input", [op], op, title="noise", subtitle=subtitle), Tensor(op, 0)
    return None

"""The pieces at the two ends of a drawing: inputs, outputs and the loss."""

from collections import Counter, defaultdict

from tb_structview._analysis.data_flow import DataFlow
from tb_structview._analysis.naming import stem
from tb_structview._analysis.outputs import find_outputs
from tb_structview._analysis.results import UNNAMED_LOSS, Analysis, ModelInput
from tb_structview._graph import Shape, Tensor
from tb_structview._names import last_part, parent_scope
from tb_structview._ops import NOISE, OpKind, common_spec
from tb_structview._views.drawing.elements import Piece
from tb_structview._views.drawing.names import span
from tb_structview._wording import counted, shape_text

# More than this would not fit in one row, so they are drawn in groups.
_MAX_ENDS = 5
# Noise is scaled, shifted and reshaped on its way to a layer.
_FURTHEST_NOISE = 5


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
    results, scored = find_outputs(data)
    pieces = {}
    if scored:
        kind = data.analysis.model.loss or ""
        subtitle = "" if kind == UNNAMED_LOSS else kind
        loss = Piece("output", [], scored[0].op, title="loss", subtitle=subtitle, is_loss=True)
        pieces[loss] = scored
    if len(results) > _MAX_ENDS:
        together = Piece("output", [], results[0].tensor.op, title=counted(len(results), "output"))
        return pieces | {together: [result.tensor for result in results]}
    for tensor, name, shape, _ in results:
        piece = Piece("output", [], tensor.op, title=name or "output", subtitle=_shape_note(shape))
        pieces[piece] = [tensor]
    return pieces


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

"""Decides whether two graphs hold the same model, and gathers what changed."""

from dataclasses import replace
from itertools import chain

from tb_structview._analysis import analyse
from tb_structview._analysis.model.readings import other_readings
from tb_structview._analysis.results import Analysis
from tb_structview._compare.across import across_dialects
from tb_structview._compare.batch_sizes import differ_only_in_batch
from tb_structview._compare.canonical.fingerprint import canonical, is_isomorphism
from tb_structview._compare.changes.listing import model_changes
from tb_structview._compare.changes.outside.listing import outside_changes
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.matching.search import match_nodes
from tb_structview._compare.missing_shapes import borrowed_shapes, with_shapes
from tb_structview._compare.outside_weights import unexplained_weights
from tb_structview._compare.results import Change, Comparison, Verdict
from tb_structview._compare.side import Side
from tb_structview._compare.unseen import with_unseen
from tb_structview._graph import OpGraph
from tb_structview._ops import OpKind

_UNDECIDED = (
    "The models have many parts that look alike, and the search for a way to match them "
    "ran out of its budget."
)
_NO_SHAPES = (
    "The ops and their wiring are the same, but one file lacks the shapes of weights, so their "
    "widths cannot be compared. Save its GraphDef with add_shapes=True."
)
_PARTIAL_SHAPES = (
    "Lengths that only one file holds are not compared. They are why the fingerprints differ."
)
_OTHER_CODE = (
    "The model is one compiled function, whose bytes differ. They hold source locations too, so "
    "that may be no edit. Trace the two models with tb_structview.trace to compare their ops."
)
_OTHER_ENDING = (
    "One graph has further ops that only its loss or a metric reads. They are why the fingerprints "
    "differ."
)
_FOLDED_SHAPES = (
    "Only one graph fixes its batch size, so TensorFlow wrote constants where the other reads "
    "shapes. Changes to Shape ops may be only that; log both with one batch size to be sure."
)


def compare(a: Analysis, b: Analysis) -> Comparison:
    return with_unseen(_compare_graphs(a, b), a.unseen, b.unseen)


def _compare_graphs(a: Analysis, b: Analysis) -> Comparison:
    if a.graph.dialect.name != b.graph.dialect.name:
        return _across_dialects(a, b)
    alignment, is_same = _aligned(a, b)
    if is_same:
        comparison = _same(alignment)
        if not comparison.changes and _identical(a, b):
            return replace(comparison, verdict="identical")
        return comparison
    if differ_only_in_batch(a, b, alignment.a.form.batch, alignment.b.form.batch):
        return _same(alignment)
    settled = _with_other_ending(a, b) or _with_borrowed_shapes(alignment)
    return settled or _with_equal_rounding(alignment) or _not_the_same(alignment)


def _with_equal_rounding(alignment: Alignment) -> Comparison | None:
    """0.1250 in one file and 0.12 in the other may be one number, or two."""
    a, b = alignment.a.analysis, alignment.b.analysis
    ours, theirs = a.graph.printing, b.graph.printing
    if not ours or not theirs or ours.decimals == theirs.decimals:
        return None
    fewer = min(ours.decimals, theirs.decimals)
    rounded = analyse(ours.rounded_to(fewer), a.scope), analyse(theirs.rounded_to(fewer), b.scope)
    if not _aligned(*rounded)[1]:
        return None
    reason = f"The models agree to the {fewer} decimals that one file keeps of its constants."
    return replace(_comparison("undecided", alignment, []), reason=reason)


def _same(alignment: Alignment, *notes: str) -> Comparison:
    changes = unexplained_weights(alignment.a.analysis, alignment.b.analysis)
    comparison = _comparison("different" if changes else "same-model", alignment, changes)
    ours, theirs = alignment.a.analysis.graph.compiled, alignment.b.analysis.graph.compiled
    pairs = ((op, comparison.op_pairs[op]) for op in ours if op in comparison.op_pairs)
    if not changes and any(ours[op] != theirs.get(other) for op, other in pairs):
        comparison = replace(comparison, verdict="undecided", reason=_OTHER_CODE)
    return replace(comparison, caveats=(*comparison.caveats, *notes))


def _with_other_ending(a: Analysis, b: Analysis) -> Comparison | None:
    """Where a loss leaves it open at which op one model ends, the other graph may settle it."""
    pairs = chain(
        ((replace(a, model=model), b) for model in other_readings(a, b.model)),
        ((a, replace(b, model=model)) for model in other_readings(b, a.model)),
    )
    for first, second in pairs:
        is_as_large = len(first.model.varying) == len(second.model.varying)
        if is_as_large and canonical(first).fingerprint == canonical(second).fingerprint:
            return _same(_aligned(first, second)[0], _OTHER_ENDING)
    return None


def _aligned(a: Analysis, b: Analysis) -> tuple[Alignment, bool]:
    """The best match found, and whether it proves the models the same."""
    first, second = Side(a), Side(b)
    pairs = dict(zip(first.canonical.ordering.nodes, second.canonical.ordering.nodes, strict=False))
    is_same = is_isomorphism(first.form, second.form, pairs)
    if not is_same:
        pairs = match_nodes(first, second)
        is_same = is_isomorphism(first.form, second.form, pairs)
    return Alignment(first, second, pairs), is_same


def _with_borrowed_shapes(alignment: Alignment) -> Comparison | None:
    """Compares again with each side's unknown lengths taken from the other, if there are any."""
    a, b = alignment.a, alignment.b
    sides = (
        (a.analysis, borrowed_shapes(a, b, alignment.pairs)),
        (b.analysis, borrowed_shapes(b, a, alignment.reverse)),
    )
    lacking = [analysis.graph.variables[op] for analysis, shapes in sides for op in shapes]
    if not lacking:
        return None
    alignment, is_same = _aligned(*(with_shapes(*side) for side in sides))
    if not is_same:
        return _not_the_same(alignment)
    if any(weight.shape is None for weight in lacking):
        return replace(_comparison("undecided", alignment, []), reason=_NO_SHAPES)
    return _same(alignment, _PARTIAL_SHAPES)


def _not_the_same(alignment: Alignment) -> Comparison:
    mine, theirs = alignment.a.canonical.ordering, alignment.b.canonical.ordering
    # The failed check proves a difference, unless tie-breaking may have ordered equal models apart.
    tied_alike = mine.outline is not None and mine.outline == theirs.outline
    exhausted = mine.exhausted or theirs.exhausted
    if (tied_alike or exhausted) and sorted(alignment.a.form.keys) == sorted(alignment.b.form.keys):
        return replace(_comparison("undecided", alignment, []), reason=_UNDECIDED)
    alignment, changes = model_changes(alignment)
    comparison = _comparison("different", alignment, changes)
    if alignment.related and _may_be_folded_shapes(alignment):
        return replace(comparison, caveats=(*comparison.caveats, _FOLDED_SHAPES))
    return comparison


def _may_be_folded_shapes(alignment: Alignment) -> bool:
    """Whether one side fixes the batch size, and only the other reads some tensor's shape."""
    a, b = alignment.a, alignment.b
    if bool(a.form.batch) == bool(b.form.batch):
        return False
    side, paired = (b, alignment.reverse) if a.form.batch else (a, alignment.pairs)
    return any(
        side.kind(node) is OpKind.SHAPE and node not in paired for node in range(len(side.form))
    )


def _comparison(verdict: Verdict, alignment: Alignment, changes: list[Change]) -> Comparison:
    a, b, layers = alignment.a.analysis, alignment.b.analysis, alignment.layer_pairs
    return Comparison(
        verdict=verdict,
        reason="",
        caveats=_caveats(a, b),
        changes=(*changes, *outside_changes(alignment, verdict == "same-model")),
        renames=_renames(a, b, layers),
        op_pairs=alignment.op_pairs(),
        layer_pairs=layers,
        variable_pairs=alignment.variable_pairs(),
    )


def _across_dialects(a: Analysis, b: Analysis) -> Comparison:
    found = across_dialects(a, b)
    caveats, renames = (*_caveats(a, b), *found.caveats), _renames(a, b, found.layer_pairs)
    return replace(found, caveats=caveats, renames=renames)


def _caveats(a: Analysis, b: Analysis) -> tuple[str, ...]:
    return tuple(dict.fromkeys(a.graph.caveats + b.graph.caveats))


def _renames(a: Analysis, b: Analysis, layers: dict[int, int]) -> tuple[tuple[str, str], ...]:
    names = ((a.layers[first].name, b.layers[layers[first]].name) for first in sorted(layers))
    return tuple(pair for pair in names if pair[0] != pair[1])


def _identical(a: Analysis, b: Analysis) -> bool:
    """Whether the two graphs, and the models chosen in them, differ only in node order."""
    first, second = a.graph, b.graph
    if len(first) != len(second) or _model_names(a) != _model_names(b):
        return False
    if first is second:
        return True
    index = {name: op for op, name in enumerate(second.names)}
    if index.keys() != set(first.names):
        return False
    return all(
        _whole_op(first, op) == _whole_op(second, index[name])
        for op, name in enumerate(first.names)
    )


def _model_names(analysis: Analysis) -> set[str]:
    return {analysis.graph.names[op] for op in analysis.model.ops}


def _whole_op(graph: OpGraph, op: int) -> tuple[object, ...]:
    sources = [graph.names[source] for source in graph.inputs[op]]
    stored = graph.details.stored(op)
    return graph.types[op], sources, graph.ports.get(op), graph.variables.get(op), stored

"""The document of a comparison: both drawings as one tree, with its changes marked."""

from tb_structview._analysis.results import Analysis, Repeat
from tb_structview._compare.results import Change, Comparison
from tb_structview._parameters import size_change_text
from tb_structview._views.boxes import BoxTable
from tb_structview._views.cost import flops_change, flops_change_text, flops_of
from tb_structview._views.documents import (
    ChangeEntry,
    CompareDocument,
    ComparedSide,
    PairedBox,
)
from tb_structview._views.drawing.draw import draw
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.side_by_side.edges import paired_edges
from tb_structview._views.side_by_side.marks import mark, touched_pairs
from tb_structview._views.side_by_side.opening import opening_to_changes
from tb_structview._views.side_by_side.pairing import pair_boxes
from tb_structview._views.side_by_side.runs import cut_repeats
from tb_structview._views.side_by_side.union import BoxPair, unite
from tb_structview._views.side_by_side.variables import paired_variables


def compare_document(
    a: GraphDocuments, b: GraphDocuments, comparison: Comparison
) -> CompareDocument:
    changes, op_pairs = comparison.changes, comparison.op_pairs
    edits = [change for change in changes if change.part == "model"]
    repeats_a, repeats_b = a.analysis.repeats, b.analysis.repeats
    partners = {theirs: mine for mine, theirs in op_pairs.items()}
    table_a = _table(a, cut_repeats(repeats_a, repeats_b, op_pairs, [(c, c.ops_a) for c in edits]))
    table_b = _table(b, cut_repeats(repeats_b, repeats_a, partners, [(c, c.ops_b) for c in edits]))
    drawing_a, drawing_b = table_a.drawing, table_b.drawing

    union = unite(
        drawing_a, drawing_b, pair_boxes(drawing_a, drawing_b, op_pairs, comparison.is_by_layers)
    )
    touched = [touched_pairs(change, table_a, table_b, union) for change in changes]
    is_different = comparison.verdict == "different"
    mark(union, [pair for pairs in touched for pair in pairs], comparison)
    opening = opening_to_changes(union, drawing_b, touched[: len(edits)])
    boxes = [_paired_box(pair, table_a, table_b) for pair in union.pairs]
    flops = None if comparison.is_same else (flops_of(a.analysis), flops_of(b.analysis))
    return {
        "verdict": comparison.verdict,
        "same_layers": comparison.same_layers if comparison.is_by_layers else None,
        "reason": comparison.reason,
        "caveats": list(comparison.caveats),
        "has_unseen": bool(comparison.unseen),
        "parameter_change": size_change_text(a.analysis.parameters, b.analysis.parameters),
        "flops_change": flops_change(*flops) if flops else "",
        "flops_text": flops_change_text(*flops) if flops else "",
        "a": _side(table_a),
        "b": _side(table_b),
        "boxes": boxes + _paired_asides(table_a, table_b),
        "edges": paired_edges(table_a, table_b, union, is_different),
        "opening": opening,
        "changes": [
            _change_entry(change, pairs, a.analysis, b.analysis)
            for change, pairs in zip(changes, touched, strict=True)
        ],
        "renames": [list(pair) for pair in comparison.renames],
        "variables": paired_variables(a.analysis, b.analysis, comparison.variable_pairs),
        "op_pairs": [list(pair) for pair in sorted(op_pairs.items())],
    }


def _table(documents: GraphDocuments, repeats: tuple[Repeat, ...]) -> BoxTable:
    """Without sections, which the two sides would cut at different places."""
    analysis, own = documents.analysis, documents.table
    if repeats == analysis.repeats and all(box.kind != "section" for box in own.drawing.boxes):
        return own
    return BoxTable(analysis, draw(analysis, repeats, with_sections=False))


def _side(table: BoxTable) -> ComparedSide:
    return {
        "boxes": table.boxes,
        "op_boxes": table.op_boxes,
        "layers": table.layers,
        "trainable_parameters": table.analysis.trainable_parameters,
    }


def _paired_box(pair: BoxPair, a: BoxTable, b: BoxTable) -> PairedBox:
    key = b.boxes[pair.b.id]["key"] if pair.b else f"a/{a.boxes[pair.box.id]['key']}"
    return {
        "key": key,
        "parent": pair.parent.id if pair.parent and pair.parent.parent else None,
        "a": pair.a.id if pair.a else None,
        "b": pair.b.id if pair.b else None,
        "status": pair.status,
        "open": pair.open,
    }


def _paired_asides(a: BoxTable, b: BoxTable) -> list[PairedBox]:
    in_a, in_b = (
        {box["key"]: index for index, box in enumerate(table.boxes) if box["kind"] == "aside"}
        for table in (a, b)
    )
    return [
        {
            "key": key,
            "parent": None,
            "a": in_a.get(key),
            "b": in_b.get(key),
            "status": "same",
            "open": False,
        }
        for key in in_a | in_b
    ]


def _change_entry(change: Change, pairs: list[BoxPair], a: Analysis, b: Analysis) -> ChangeEntry:
    def name(op_a: int | None, op_b: int | None) -> str:
        if op_b is not None:
            return b.graph.names[op_b]
        return "" if op_a is None else a.graph.names[op_a]

    return {
        "part": change.part,
        "kind": change.kind,
        "message": change.message,
        "detail": change.detail,
        "consequences": list(change.consequences),
        "differences": [
            {
                "op_a": difference.op_a,
                "op_b": difference.op_b,
                "name": name(difference.op_a, difference.op_b),
                "field": difference.field,
                "before": difference.before,
                "after": difference.after,
            }
            for difference in change.differences
        ],
        "boxes": [pair.id for pair in pairs],
        "ops_a": list(change.ops_a),
        "ops_b": list(change.ops_b),
    }

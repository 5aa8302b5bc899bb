"""Marks the boxes that a comparison's changes touch."""

from collections.abc import Iterable, Sequence

from tb_structview._compare.results import Change, Comparison
from tb_structview._views.boxes import BoxTable
from tb_structview._views.documents import Status
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.side_by_side.runs import STEPS
from tb_structview._views.side_by_side.union import BoxPair, Union


def touched_pairs(change: Change, a: BoxTable, b: BoxTable, union: Union) -> list[BoxPair]:
    boxes_a = _touched_boxes(change, a, change.ops_a, change.layers_a)
    boxes_b = _touched_boxes(change, b, change.ops_b, change.layers_b)
    pairs = {union.of_a.get(box) for box in boxes_a} | {union.of_b.get(box) for box in boxes_b}
    touched = (pair for pair in filter(None, pairs) if not _is_input_beside_the_edit(pair, a, b))
    return sorted(touched, key=lambda pair: pair.id)


def _is_input_beside_the_edit(pair: BoxPair, a: BoxTable, b: BoxTable) -> bool:
    """When an iterator gives one more input, the change names the op that gives the others too."""
    if not (pair.a and pair.b and pair.box.kind == "input"):
        return False
    ours, theirs = _inputs_of_its_op(pair.a, a), _inputs_of_its_op(pair.b, b)
    fewer, more = sorted((ours, theirs), key=len)
    return pair.a.subtitle == pair.b.subtitle and fewer == more[: len(fewer)] != more


def _inputs_of_its_op(box: DrawnBox, table: BoxTable) -> list[object]:
    inputs = table.analysis.model.inputs_at.get(box.pieces[0].anchor, ())
    return [(each.shape, each.dtype) for each in inputs]


def _touched_boxes(
    change: Change, table: BoxTable, ops: Sequence[int], layers: Sequence[str]
) -> set[DrawnBox]:
    drawing = table.drawing
    bounded = {loop for op in ops if (loop := table.loop_bounds.get(op))}
    ids = {table.box_of(op) for op in ops if op not in table.loop_bounds}
    ids.update(loop.id for loop in bounded)
    if not ids and change.part == "model":
        ids = {box for entry in table.layers if entry["name"] in layers for box in entry["boxes"]}
    boxes = {drawing.boxes[index] for index in ids if index < len(drawing.boxes)}
    if change.kind == STEPS:
        return {_repeating_frame(box) for box in boxes}
    return {box.original() for box in boxes}


def _repeating_frame(box: DrawnBox) -> DrawnBox:
    frames = [
        frame for frame in (box, *box.ancestors()) if frame.kind in ("repeat", "loop", "loom")
    ]
    return (frames[0] if frames else box).original()


def mark(union: Union, touched: Iterable[BoxPair], comparison: Comparison) -> None:
    is_different = comparison.verdict == "different"
    matched = {"removed": set(comparison.op_pairs), "added": set(comparison.op_pairs.values())}
    for pair in touched:
        pair.status = "changed"
    for pair in reversed(union.pairs):
        inside = {child.status for child in pair.children}
        if pair.a and pair.b and pair.box.kind == "repeat":
            # Folded, a repeat shows its first step, and its count tells of the others.
            inside = {pair.children[0].status}
            if pair.a.count != pair.b.count and is_different:
                pair.status = "changed"
        elif not (pair.a and pair.b):
            own: Status = "added" if pair.b else "removed"
            if pair.children:
                is_new = inside == {own}
            else:
                is_new = pair.status == "changed" or (
                    is_different and _is_unmatched(pair, matched[own])
                )
            if is_new:
                pair.status = own
        if pair.status == "same" and inside - {"same"}:
            pair.status = "holds-change"


def _is_unmatched(pair: BoxPair, matched: set[int]) -> bool:
    """Whether its ops are new. A box that one side lacks may only be grouped differently there."""
    return any(piece.ops and matched.isdisjoint(piece.ops) for piece in pair.box.pieces)

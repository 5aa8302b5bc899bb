"""Marks the boxes that a comparison's changes touch, and opens the way to them."""

from collections.abc import Iterable, Sequence

from tb_structview._compare.results import Change, Comparison
from tb_structview._views.boxes import BoxTable
from tb_structview._views.documents import Status
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.drawing.first_screen import MAX_BOXES
from tb_structview._views.side_by_side.runs import STEPS
from tb_structview._views.side_by_side.union import Spot, Union

_MIN_LAYERS_IN_PART = 5


def touched_spots(change: Change, a: BoxTable, b: BoxTable, union: Union) -> list[Spot]:
    boxes_a = _touched_boxes(change, a, change.ops_a, change.layers_a)
    boxes_b = _touched_boxes(change, b, change.ops_b, change.layers_b)
    spots = {union.of_a.get(box) for box in boxes_a} | {union.of_b.get(box) for box in boxes_b}
    return sorted(filter(None, spots), key=lambda spot: spot.id)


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


def mark(union: Union, touched: Iterable[Spot], comparison: Comparison) -> None:
    is_different = comparison.verdict == "different"
    matched = {"removed": set(comparison.op_pairs), "added": set(comparison.op_pairs.values())}
    for spot in touched:
        spot.status = "changed"
    for spot in reversed(union.spots):
        inside = {child.status for child in spot.children}
        if spot.a and spot.b and spot.box.kind == "repeat":
            # Folded, a repeat shows its first step, and its count tells of the others.
            inside = {spot.children[0].status}
            if spot.a.count != spot.b.count and is_different:
                spot.status = "changed"
        elif not (spot.a and spot.b):
            own: Status = "added" if spot.b else "removed"
            if spot.children:
                is_new = inside == {own}
            else:
                is_new = spot.status == "changed" or (
                    is_different and _is_unmatched(spot, matched[own])
                )
            if is_new:
                spot.status = own
        if spot.status == "same" and inside - {"same"}:
            spot.status = "holds-change"


def _is_unmatched(spot: Spot, matched: set[int]) -> bool:
    """Whether its ops are new. A box that one side lacks may only be grouped differently there."""
    return any(piece.ops and matched.isdisjoint(piece.ops) for piece in spot.box.pieces)


def open_to_changes(union: Union, changes: Sequence[Sequence[Spot]]) -> None:
    """Opens the way to one change after another while the drawing stays small enough to read."""
    new_layers = [[spot for spot in spots if _is_new_layer(spot)] for spots in changes]
    if max(map(len, new_layers), default=0) >= _MIN_LAYERS_IN_PART:
        # When many layers are added or removed, opening every small edit would bury them.
        changes = new_layers
    changed = [spot for spots in changes for spot in spots]
    if not changed:
        for spot in union.spots:
            spot.open = spot.box.open
        return
    for spot in union.spots:
        spot.open = _is_bare(spot)
    shown = len(union.root.children)
    for spot in [spots[0] for spots in changes if spots] + changed:
        # What is added or removed whole is plain from its outermost frame.
        way = [
            frame
            for frame in spot.ancestors()
            if frame.parent and not frame.open and frame.status not in ("added", "removed")
        ]
        more = sum(1 if frame.box.kind == "repeat" else len(frame.children) for frame in way)
        if spot is changed[0] or shown + more <= MAX_BOXES:
            shown += more
            for frame in way:
                frame.open = True
    _open_lone_frames(union.root)


def _is_new_layer(spot: Spot) -> bool:
    return spot.box.kind == "layer" and spot.status in ("added", "removed")


def _is_bare(spot: Spot) -> bool:
    """A frame that would hide no more than one box."""
    box = spot.box
    if box.kind == "step":
        return not box.title
    if box.kind not in ("repeat", "loop"):
        return False
    inside = box.children[0].children if box.kind == "repeat" else box.children
    return len(inside) == 1 and not inside[0].children


def _open_lone_frames(root: Spot) -> None:
    inner = [spot for spot in root.children if spot.box.kind not in ("input", "output")]
    while len(inner) == 1 and inner[0].children:
        inner[0].open = True
        inner = inner[0].children[:1] if inner[0].box.kind == "repeat" else inner[0].children

"""Marks the boxes that a comparison's changes touch, and opens the way to them."""

from collections.abc import Iterable, Sequence

from tb_structview._compare.results import Change, Comparison
from tb_structview._views.boxes import BoxTable
from tb_structview._views.documents import Status
from tb_structview._views.drawing.first_screen import MOST_BOXES
from tb_structview._views.drawing.parts import DrawnBox
from tb_structview._views.side_by_side.runs import STEPS
from tb_structview._views.side_by_side.union import Slot, Union

FEWEST_LAYERS_IN_PART = 5


def touched_slots(change: Change, a: BoxTable, b: BoxTable, union: Union) -> list[Slot]:
    boxes_a = _touched_boxes(change, a, change.ops_a, change.layers_a)
    boxes_b = _touched_boxes(change, b, change.ops_b, change.layers_b)
    slots = {union.of_a.get(box) for box in boxes_a} | {union.of_b.get(box) for box in boxes_b}
    return sorted(filter(None, slots), key=lambda slot: slot.id)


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


def mark(union: Union, touched: Iterable[Slot], comparison: Comparison) -> None:
    is_different = comparison.verdict == "different"
    matched = {"removed": set(comparison.op_pairs), "added": set(comparison.op_pairs.values())}
    for slot in touched:
        slot.status = "changed"
    for slot in reversed(union.slots):
        inside = {child.status for child in slot.children}
        if slot.a and slot.b and slot.box.kind == "repeat":
            # Folded, a repeat shows its first step, and its count tells of the others.
            inside = {slot.children[0].status}
            if slot.a.count != slot.b.count and is_different:
                slot.status = "changed"
        elif not (slot.a and slot.b):
            own: Status = "added" if slot.b else "removed"
            if slot.children:
                is_new = inside == {own}
            else:
                is_new = slot.status == "changed" or (
                    is_different and _is_unmatched(slot, matched[own])
                )
            if is_new:
                slot.status = own
        if slot.status == "same" and inside - {"same"}:
            slot.status = "holds-change"


def _is_unmatched(slot: Slot, matched: set[int]) -> bool:
    """A box that one side lacks may only be drawn differently there, with its ops in another."""
    return any(unit.ops and matched.isdisjoint(unit.ops) for unit in slot.box.units)


def open_to_changes(union: Union, changes: Sequence[Sequence[Slot]]) -> None:
    """Opens the way to one change after another while the drawing stays small enough to read."""
    new_layers = [[slot for slot in slots if _is_new_layer(slot)] for slots in changes]
    if max(map(len, new_layers), default=0) >= FEWEST_LAYERS_IN_PART:
        # Where whole parts come and go, the way to every small edit would hide them.
        changes = new_layers
    changed = [slot for slots in changes for slot in slots]
    if not changed:
        for slot in union.slots:
            slot.open = slot.box.open
        return
    for slot in union.slots:
        slot.open = _is_bare(slot)
    shown = len(union.root.children)
    for slot in [slots[0] for slots in changes if slots] + changed:
        # What is added or removed whole is plain from its outermost frame.
        way = [
            frame
            for frame in slot.ancestors()
            if frame.parent and not frame.open and frame.status not in ("added", "removed")
        ]
        more = sum(1 if frame.box.kind == "repeat" else len(frame.children) for frame in way)
        if slot is changed[0] or shown + more <= MOST_BOXES:
            shown += more
            for frame in way:
                frame.open = True
    _open_lone_frames(union.root)


def _is_new_layer(slot: Slot) -> bool:
    return slot.box.kind == "layer" and slot.status in ("added", "removed")


def _is_bare(slot: Slot) -> bool:
    """A frame that would hide no more than one box."""
    box = slot.box
    if box.kind == "step":
        return not box.title
    if box.kind not in ("repeat", "loop"):
        return False
    inside = box.children[0].children if box.kind == "repeat" else box.children
    return len(inside) == 1 and not inside[0].children


def _open_lone_frames(root: Slot) -> None:
    inner = [slot for slot in root.children if slot.box.kind not in ("input", "output")]
    while len(inner) == 1 and inner[0].children:
        inner[0].open = True
        inner = inner[0].children[:1] if inner[0].box.kind == "repeat" else inner[0].children

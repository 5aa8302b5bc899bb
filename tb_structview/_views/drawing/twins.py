"""Pairs the boxes in the later steps of a repeat with those in its first."""

from collections import defaultdict, deque

from tb_structview._views.drawing.elements import DrawnBox


def assign_twins(root: DrawnBox) -> None:
    # Outer repeats come first, so that a box ends with its twin in the innermost one.
    for repeat in root.walk():
        if repeat.kind == "repeat":
            first, *later = repeat.children
            pairs = [(step, first) for step in later]
            while pairs:
                box, twin = pairs.pop()
                box.twin = twin
                if box.children:
                    pairs += alike_children(box, twin)


def alike_children(frame: DrawnBox, other: DrawnBox) -> list[tuple[DrawnBox, DrawnBox]]:
    """Steps can differ a little, as a first step does that starts from a constant state."""
    pairs = []
    mine, theirs = frame.children, other.children
    for likeness in (_same_name, _same_form, _same_kind):
        candidates: dict[object, deque[DrawnBox]] = defaultdict(deque)
        for box in theirs:
            candidates[likeness(box)].append(box)
        unpaired = []
        for box in mine:
            if found := candidates.get(likeness(box)):
                pairs.append((box, found.popleft()))
            else:
                unpaired.append(box)
        if not unpaired:
            break
        mine, theirs = unpaired, [box for found in candidates.values() for box in found]
    return pairs


def _same_name(box: DrawnBox) -> object:
    return box.kind, box.title, box.subtitle


def _same_form(box: DrawnBox) -> object:
    return box.kind, box.subtitle


def _same_kind(box: DrawnBox) -> object:
    return box.kind

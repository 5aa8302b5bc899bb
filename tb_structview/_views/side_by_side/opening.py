"""Which frames of a comparison are worth opening: those on the way to its changes."""

from collections.abc import Sequence

from tb_structview._views.documents import Opening
from tb_structview._views.drawing.draw import Drawing
from tb_structview._views.drawing.opening import MOST_OPENINGS, opening_order
from tb_structview._views.drawing.version1_screen import MAX_BOXES
from tb_structview._views.side_by_side.union import Spot, Union

# So many layers added or removed together are a part of the model, such as a new head.
_MIN_LAYERS_IN_PART = 5
# Of this few changes the first is shown even in a drawing that then overflows. With more, the
# whole drawing and its marks tell more than any one of them.
_FEW_CHANGES = 3


def opening_to_changes(
    union: Union, b: Drawing, changes: Sequence[Sequence[Spot]]
) -> list[Opening]:
    """Also sets each spot's `open`, for links of version 1."""
    new_layers = [[spot for spot in spots if _is_new_layer(spot)] for spots in changes]
    adds_part = max(map(len, new_layers), default=0) >= _MIN_LAYERS_IN_PART
    # Opening every small edit would bury a new part.
    changed = [spots for spots in (new_layers if adds_part else changes) if spots]
    if not changed:
        for spot in union.spots:
            spot.open = spot.box.open
        return [_on_union(entry, union, b) for entry in opening_order(b.root)]
    ways = [_way_to(spot) for spot in [s[0] for s in changed] + [s for c in changed for s in c]]
    lone = _lone_frames(union.root)
    _mark_version1_screen(union, ways, lone)
    needed = {*lone, *(ways[0] if len(changes) <= _FEW_CHANGES else ())}
    frames = dict.fromkeys([*lone, *(frame for way in ways for frame in way)])
    frames.update(dict.fromkeys(s for s in union.spots if _hides_one_box(s) and not s.box.twin))
    titled = [frame for frame in frames if frame.box.title][:MOST_OPENINGS]
    return [
        {"boxes": [frame.id], "framed": True, "needed": frame in needed, "after": None}
        for frame in titled
    ]


def _way_to(spot: Spot) -> list[Spot]:
    """Outermost first. What is added or removed whole is plain from its outermost frame."""
    frames = [f for f in spot.ancestors() if f.parent and f.status not in ("added", "removed")]
    return frames[::-1]


def _mark_version1_screen(union: Union, ways: list[list[Spot]], lone: list[Spot]) -> None:
    for spot in union.spots:
        spot.open = _hides_one_box(spot) or (spot.box.kind == "step" and not spot.box.title)
    shown = len(union.root.children)
    for way in ways:
        closed = [frame for frame in way if not frame.open]
        more = sum(1 if frame.box.kind == "repeat" else len(frame.children) for frame in closed)
        if way is ways[0] or shown + more <= MAX_BOXES:
            shown += more
            for frame in closed:
                frame.open = True
    for frame in lone:
        frame.open = True


def _is_new_layer(spot: Spot) -> bool:
    return spot.box.kind == "layer" and spot.status in ("added", "removed")


def _hides_one_box(spot: Spot) -> bool:
    box = spot.box
    if box.kind not in ("repeat", "loop"):
        return False
    inside = box.children[0].children if box.kind == "repeat" else box.children
    return len(inside) == 1 and not inside[0].children


def _lone_frames(root: Spot) -> list[Spot]:
    frames = []
    inner = [spot for spot in root.children if spot.box.kind not in ("input", "output")]
    while len(inner) == 1 and inner[0].children:
        frames.append(inner[0])
        inner = inner[0].children[:1] if inner[0].box.kind == "repeat" else inner[0].children
    return frames


def _on_union(entry: Opening, union: Union, b: Drawing) -> Opening:
    moved = entry.copy()
    moved["boxes"] = [union.of_b[b.boxes[box]].id for box in entry["boxes"]]
    return moved

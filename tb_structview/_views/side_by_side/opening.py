"""Which frames of a comparison are worth opening: those on the way to its changes."""

from collections.abc import Sequence

from tb_structview._views.documents import Opening
from tb_structview._views.drawing.draw import Drawing
from tb_structview._views.drawing.opening import MOST_OPENINGS, opening_order, wrapper_scopes
from tb_structview._views.drawing.version1_screen import MAX_BOXES
from tb_structview._views.side_by_side.union import BoxPair, Union

# So many layers added or removed together are a part of the model, such as a new head.
_MIN_LAYERS_IN_PART = 5
# Of this few changes the first is shown even in a drawing that then overflows. With more, the
# whole drawing and its marks tell more than any one of them.
_FEW_CHANGES = 3


def opening_to_changes(
    union: Union, b: Drawing, changes: Sequence[Sequence[BoxPair]]
) -> list[Opening]:
    """Also sets each pair's `open`, for links of version 1."""
    new_layers = [[pair for pair in pairs if _is_new_layer(pair)] for pairs in changes]
    adds_part = max(map(len, new_layers), default=0) >= _MIN_LAYERS_IN_PART
    # Opening every small edit would bury a new part.
    changed = [pairs for pairs in (new_layers if adds_part else changes) if pairs]
    if not changed:
        for pair in union.pairs:
            pair.open = pair.box.open
        return [_on_union(entry, union, b) for entry in opening_order(b.root)]
    ways = [_way_to(pair) for pair in [s[0] for s in changed] + [s for c in changed for s in c]]
    lone = _lone_frames(union.root)
    _mark_version1_screen(union, ways, lone)
    # Closed, a block such as attention already gives its settings on each side.
    first_way = [frame for frame in ways[0] if not frame.box.layer_kind]
    needed = {*lone, *(first_way if len(changes) <= _FEW_CHANGES else ())}
    wrappers = wrapper_scopes(b.root)
    unframed = {
        pair
        for pair in union.pairs
        if pair.status == "holds-change" and (pair.box.kind == "step" or pair.box in wrappers)
    }
    frames = dict.fromkeys([*lone, *(frame for way in ways for frame in way)])
    frames.update(dict.fromkeys(s for s in union.pairs if _hides_one_box(s) and not s.box.twin))
    titled = [frame for frame in frames if frame.box.title][:MOST_OPENINGS]
    return [
        {
            "boxes": [frame.id],
            "framed": frame not in unframed,
            "needed": frame in needed,
            "after": None,
        }
        for frame in titled
    ]


def _way_to(pair: BoxPair) -> list[BoxPair]:
    """Outermost first. What is added or removed whole is plain from its outermost frame."""
    frames = [f for f in pair.ancestors() if f.parent and f.status not in ("added", "removed")]
    return frames[::-1]


def _mark_version1_screen(union: Union, ways: list[list[BoxPair]], lone: list[BoxPair]) -> None:
    for pair in union.pairs:
        pair.open = _hides_one_box(pair) or (pair.box.kind == "step" and not pair.box.title)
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


def _is_new_layer(pair: BoxPair) -> bool:
    return pair.box.kind == "layer" and pair.status in ("added", "removed")


def _hides_one_box(pair: BoxPair) -> bool:
    box = pair.box
    if box.kind not in ("repeat", "loop"):
        return False
    inside = box.children[0].children if box.kind == "repeat" else box.children
    return len(inside) == 1 and not inside[0].children


def _lone_frames(root: BoxPair) -> list[BoxPair]:
    frames = []
    inner = [pair for pair in root.children if pair.box.kind not in ("input", "output")]
    while len(inner) == 1 and inner[0].children:
        frames.append(inner[0])
        inner = inner[0].children[:1] if inner[0].box.kind == "repeat" else inner[0].children
    return frames


def _on_union(entry: Opening, union: Union, b: Drawing) -> Opening:
    moved = entry.copy()
    moved["boxes"] = [union.of_b[b.boxes[box]].id for box in entry["boxes"]]
    return moved

"""Lists the frames that are worth opening, the most informative first.

The frontend goes down the list, and opens each entry that still fits its window.
"""

import heapq
from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

from tb_structview._views.documents import Opening
from tb_structview._views.drawing.elements import DrawnBox

# No window holds this many open frames, and the frontend lays the drawing out once for each.
MOST_OPENINGS = 48
# A lone frame is opened whatever its size, unless more boxes than this surround it.
_MOST_BOXES_AROUND_LONE_FRAME = 13
# A wrapper leaves out no more layers than this. BERT's head has three.
_MOST_LAYERS_BESIDE_WRAPPER = 3


class _Priority(IntEnum):
    WRAPPER = 0
    MAIN_BLOCK = 1
    SUBLAYER = 2
    SECTION = 3
    SUBMODELS = 4
    LAYERS = 5
    ARITHMETIC = 6


class _Candidate(NamedTuple):
    priority: _Priority
    depth: int
    is_untrained: bool
    smallness: int
    id: int
    frames: list[DrawnBox]


def opening_order(root: DrawnBox) -> list[Opening]:
    lone = _lone_frames(root)
    wrappers = wrapper_scopes(root)
    trained_parts = {box.layers for box in root.walk() if box.is_trained and box.children}
    order: list[Opening] = []
    # A frame stays closed if a larger one beside it did, or it would look the more important.
    larger_sibling: dict[tuple[DrawnBox | None, _Priority], int] = {}
    queue = sorted(_candidates(root, [root], wrappers))
    while queue and len(order) < MOST_OPENINGS:
        priority, *_, frames = heapq.heappop(queue)
        first = frames[0]
        if first not in lone and not _is_worth_opening(root, frames, trained_parts):
            continue
        siblings = first.parent, priority
        order.append(
            {
                "boxes": [frame.id for frame in frames],
                "framed": first not in wrappers and not _is_plain_without_frame(root, first),
                "needed": first in lone,
                "after": None if first.kind == "section" else larger_sibling.get(siblings),
            }
        )
        larger_sibling[siblings] = len(order) - 1
        for candidate in _candidates(root, frames, wrappers):
            heapq.heappush(queue, candidate)
    # Around nothing but named parts a frame does say something, so it is drawn if room is left.
    return order + [
        {"boxes": [frame.id], "framed": True, "needed": False, "after": None}
        for frame in wrappers
        if frame.children[1:]
        and all(box.kind == "scope" and _is_part(box) for box in frame.contents())
        and not any(_is_main_block(root, box) for box in frame.walk())
    ]


def _is_worth_opening(
    root: DrawnBox, frames: list[DrawnBox], trained_parts: set[frozenset[int]]
) -> bool:
    first = frames[0]
    if first.kind == "section" or _is_sublayer(root, first):
        return True
    is_evaluation_copy = first.layers in trained_parts and not any(f.is_trained for f in frames)
    return (
        first.layer_kind is None
        and bool(first.layers or not root.layers)
        and not is_evaluation_copy
    )


def _lone_frames(root: DrawnBox) -> list[DrawnBox]:
    """Closed, each of these would be the only box of note on screen."""
    frames: list[DrawnBox] = []
    shown = root.contents()
    while len(shown) <= _MOST_BOXES_AROUND_LONE_FRAME:
        main = [box for box in shown if box.kind == "layer" or box.children]
        if len(main) != 1 or not main[0].children:
            break
        frames.append(main[0])
        shown = [box for box in shown if box is not main[0]] + main[0].contents()
    return frames


def wrapper_scopes(root: DrawnBox) -> list[DrawnBox]:
    """The scopes that hold nearly the whole model, outermost first.

    Of `gpt2(transformer(wte, h, ln_f), lm_head)` these are `gpt2` and `transformer`.
    """
    wrappers: list[DrawnBox] = []
    frame = root
    while True:
        parts = [box for box in frame.contents() if len(box.layers) > _MOST_LAYERS_BESIDE_WRAPPER]
        parts = [box for box in parts if _is_part(box)]
        if len(parts) != 1 or parts[0].kind != "scope":
            return wrappers
        (frame,) = parts
        outside = len(root.layers - frame.layers)
        if outside > _MOST_LAYERS_BESIDE_WRAPPER or 2 * outside >= len(frame.layers):
            return wrappers
        wrappers.append(frame)


def _is_plain_without_frame(root: DrawnBox, frame: DrawnBox) -> bool:
    """A folded repeat's own frame serves its step too, and the list of modules around it."""
    inside = frame.contents()
    only_wraps = len(inside) == 2 and not inside[0].children and _is_main_block(root, inside[1])
    return (
        frame.kind == "step" or _is_sublayer(root, frame) or (frame.kind == "scope" and only_wraps)
    )


def _is_sublayer(root: DrawnBox, frame: DrawnBox) -> bool:
    """A scope that hides one of the main block's residual sums, as BERT's `output` does."""
    is_in_main_block = any(_is_main_block(root, outer) for outer in frame.ancestors())
    return frame.kind == "scope" and frame.has_residual and is_in_main_block


def _is_part(box: DrawnBox) -> bool:
    return len(box.layers) > 1 and box.layer_kind is None


def _is_main_block(root: DrawnBox, box: DrawnBox) -> bool:
    """A repeat with over 30% of the layers: each of T5's two stacks, but no stage of ResNet-50."""
    return box.kind == "repeat" and len(box.layers) > 0.3 * len(root.layers)


def _candidates(
    root: DrawnBox, opened: list[DrawnBox], wrappers: list[DrawnBox]
) -> list[_Candidate]:
    """The closed frames that came on screen. Those that look alike, as towers do, open together."""
    alike: dict[object, list[DrawnBox]] = defaultdict(list)
    for box in (box for frame in opened for box in frame.shown_inside()):
        if box.children and not box.is_unused:
            likeness = box.kind, len(box.children), len(box.layers), box.parameters
            alike[box if box.kind == "section" else likeness].append(box)
    return [
        _Candidate(
            _Priority.WRAPPER if box in wrappers else _priority(root, box),
            box.depth,
            not box.is_trained,
            -(box.parameters or 0),
            box.id,
            frames,
        )
        for frames in alike.values()
        for box in frames[:1]
    ]


def _priority(root: DrawnBox, frame: DrawnBox) -> _Priority:
    if frame.kind == "step" and frame.parent and _is_main_block(root, frame.parent):
        return _Priority.MAIN_BLOCK
    if any(_is_main_block(root, box) for box in frame.walk()):
        return _Priority.MAIN_BLOCK
    if _is_sublayer(root, frame):
        return _Priority.SUBLAYER
    if frame.kind == "section":
        return _Priority.SECTION
    shown = frame.contents()
    weighted = [box for box in shown if box.layers]
    if frame.layers and 2 * len(weighted) < len(shown):
        return _Priority.ARITHMETIC
    has_parts = any(box.children and not box.layer_kind for box in weighted)
    return _Priority.SUBMODELS if has_parts or frame.kind != "scope" else _Priority.LAYERS

"""Chooses the frames that are open at first: as many as fit, the most informative first."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable

from tb_structview._views.drawing.elements import DrawnBox, Ends
from tb_structview._views.drawing.extent import Extents, Size
from tb_structview._views.drawing.labels.frames import UNUSED_LOOM

# The canvas, at the smallest zoom that keeps its text legible.
_SCREEN = Size(1050, 840)
MAX_BOXES = 40
# A lone closed frame is opened whatever its size, unless more boxes than this surround it.
_MAX_BOXES_AROUND_ONE = MAX_BOXES // 3
# Fewer weighted boxes than this tell nothing of a model, so it is opened beyond the screen.
_MIN_BOXES = 4
_TALLEST_SCREENS = 2
# So is a repeated block with this share of the parameters, if little else is on screen.
_MAIN_BLOCK_SHARE = 0.5
# How many more edges than closed boxes make a tangle.
_MAX_SPARE_EDGES = 10
# Each such edge needs a lane of its own, and room to bend into it.
_ROOM_PER_EDGE = Size(14, 20)

_PARTS, _LAYERS, _ARITHMETIC = range(3)


def choose_first_screen(root: DrawnBox, edges: Iterable[Ends]) -> None:
    for box in root.walk():
        box.open = box is root or (box.kind == "step" and not box.title)
    trained_parts = {box.layers for box in root.walk() if box.is_trained and box.children}
    screen = _Screen(root, edges)
    queue = _queue_entries([root])
    heapq.heapify(queue)
    refused: set[tuple[DrawnBox | None, int]] = set()
    while queue:
        (priority, *_), frames = heapq.heappop(queue)
        first = frames[0]
        stays_closed = (
            first.layer_kind is not None
            or (bool(root.layers) and not first.layers)
            # A copy of a trained part, made for validation or for summaries.
            or (first.layers in trained_parts and not any(frame.is_trained for frame in frames))
            # It would look more important than a larger frame beside it.
            or (first.parent, priority) in refused
        )
        if stays_closed and not screen.has_one_box():
            continue
        if screen.try_open(frames) or (len(frames) > 1 and screen.try_open([first])):
            for entry in _queue_entries([frame for frame in frames if frame.open]):
                heapq.heappush(queue, entry)
        else:
            refused.add((first.parent, priority))
    for box in root.walk():
        if box.twin:
            box.open = box.twin.open


def _queue_entries(opened: list[DrawnBox]) -> list[tuple[tuple[int, ...], list[DrawnBox]]]:
    """Queue entries, (priority, frames), for the closed frames that came on screen.

    Frames that look alike, such as two towers, open together if they can.
    """
    alike: dict[object, list[DrawnBox]] = defaultdict(list)
    for box in (box for frame in opened for box in _shown_inside(frame)):
        if box.children and box.note != UNUSED_LOOM:
            alike[box.subtitle.removeprefix(box.note), box.parameters].append(box)
    return [
        ((_priority(box), box.depth, not box.is_trained, -(box.parameters or 0), box.id), frames)
        for frames in alike.values()
        for box in frames[:1]
    ]


def _shown_inside(frame: DrawnBox) -> list[DrawnBox]:
    """The boxes that opening a frame brings on screen. An untitled step has no frame."""
    if frame.kind != "repeat":
        return frame.children
    step = frame.children[0]
    return [step] if step.title else step.children


def _priority(frame: DrawnBox) -> int:
    """The lowest opens first: frames of sub-models, then of layers, then of mostly plain ops."""
    shown = _shown_inside(frame)
    weighted = [box for box in shown if box.layers]
    if frame.layers and 2 * len(weighted) < len(shown):
        return _ARITHMETIC
    has_parts = any(box.children and not box.layer_kind for box in weighted)
    return _PARTS if has_parts or frame.kind != "scope" else _LAYERS


class _Screen:
    """Opens frames for as long as the drawing stays legible."""

    def __init__(self, root: DrawnBox, edges: Iterable[Ends]) -> None:
        self.root = root
        self.edges = {(source.original(), target.original()) for source, target in edges}
        self.spare_edges = self._count_spare_edges()
        self.extents = Extents()
        self.count = len(root.children)
        self.main_count = _main_count(root.children)

    def has_one_box(self) -> bool:
        """Apart from its ends and a few unweighted ops, the model is a single closed box."""
        return self.main_count < 2 and self.count <= _MAX_BOXES_AROUND_ONE

    def try_open(self, frames: list[DrawnBox]) -> bool:
        shown = [box for frame in frames for box in _shown_inside(frame)]
        before = self._size(self.spare_edges)
        tallest = max(before.height, _SCREEN.height * self._screens_for(frames[0]))
        for frame in frames:
            self.extents.set_open(frame, True)
        # Edges are costly to count, so the size is first tried with those there were.
        fits = self.has_one_box() or self._fits(tallest, len(shown), self.spare_edges)
        spare_edges = self._count_spare_edges() if fits else 0
        if not (self.has_one_box() or (fits and self._fits(tallest, len(shown), spare_edges))):
            for frame in frames:
                self.extents.set_open(frame, False)
            return False
        self.spare_edges = spare_edges
        self.count += len(shown)
        self.main_count += _main_count(shown) - len(frames)
        return True

    def _screens_for(self, frame: DrawnBox) -> int:
        repeat = frame.parent if frame.kind == "step" and frame.parent else frame
        share = (repeat.parameters or 0) / (self.root.parameters or math.inf)
        is_main_block = repeat.kind == "repeat" and share > _MAIN_BLOCK_SHARE
        return _TALLEST_SCREENS if self.main_count < _MIN_BOXES * (2 if is_main_block else 1) else 1

    def _fits(self, tallest: float, more_boxes: int, spare_edges: int) -> bool:
        after = self._size(spare_edges)
        return (
            self.count + more_boxes <= MAX_BOXES
            and spare_edges <= max(_MAX_SPARE_EDGES, self.spare_edges)
            and after.width <= _SCREEN.width
            and after.height <= tallest
        )

    def _size(self, spare_edges: int) -> Size:
        width, height = self.extents.of(self.root)
        lanes = max(spare_edges, 0)
        return Size(width + lanes * _ROOM_PER_EDGE.width, height + lanes * _ROOM_PER_EDGE.height)

    def _count_spare_edges(self) -> int:
        shown_as: dict[DrawnBox, DrawnBox] = {}

        def shown(box: DrawnBox) -> DrawnBox:
            if box not in shown_as:
                closed = [frame for frame in box.ancestors() if not frame.open]
                shown_as[box] = closed[-1] if closed else box
            return shown_as[box]

        lifted = {(shown(source), shown(target)) for source, target in self.edges}
        return sum(source is not target for source, target in lifted) - len(set(shown_as.values()))


def _main_count(boxes: list[DrawnBox]) -> int:
    return sum(box.kind == "layer" or bool(box.children) for box in boxes)

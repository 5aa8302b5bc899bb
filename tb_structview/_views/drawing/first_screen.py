"""Chooses the frames that are open at first: as many as fit, the weightiest first."""

import heapq
from typing import NamedTuple

from tb_structview._analysis.results import Analysis, Role
from tb_structview._views.drawing.parts import DrawnBox


class Size(NamedTuple):
    width: float
    height: float


# Estimates of the frontend's layout, in pixels at full size.
CLOSED_BOX = Size(220, 48)
SMALL_BOX = Size(150, 28)
GAP = Size(24, 32)
FRAME_MARGIN = Size(28, 44)
# The canvas, at the smallest zoom that keeps its text legible.
SCREEN = Size(1100, 1000)
MOST_BOXES = 40
# With fewer boxes than this nothing can be told of a model, so it is opened beyond the screen.
FEWEST_BOXES = 5
TALLEST_SCREENS = 2.0

UNTRAINED_SHARE = 0.02


def choose_first_screen(analysis: Analysis, root: DrawnBox) -> None:
    worth = _worth(analysis, root)
    screen = _Screen(root)
    queue: list[tuple[float, int, DrawnBox]] = []

    def offer(frame: DrawnBox) -> None:
        for box in _shown_children(frame):
            if box.open:
                offer(box)
            elif box.children and box.subtitle != "unused Loom":
                heapq.heappush(queue, (-worth[box], box.id, box))

    for box in root.walk():
        box.open = box is root or (box.kind == "step" and not box.title)
    offer(root)
    while queue:
        frame = heapq.heappop(queue)[2]
        is_whole = frame.layer_kind is not None or (analysis.sites and frame.parameters == 0)
        if (screen.is_sparse() or not is_whole or frame.kind == "repeat") and screen.try_open(
            frame
        ):
            offer(frame)
    for box in root.walk():
        if box.twin:
            box.open = box.twin.open


def _shown_children(frame: DrawnBox) -> list[DrawnBox]:
    return frame.children[:1] if frame.kind == "repeat" else frame.children


def _worth(analysis: Analysis, root: DrawnBox) -> dict[DrawnBox, float]:
    """A box's share of the layers and of the parameters, where training reaches them."""
    consumers, roles = analysis.flow.consumers, analysis.roles
    total = root.parameters or 1
    worth: dict[DrawnBox, float] = {}
    for box in reversed(list(root.walk())):
        if box.children:
            worth[box] = sum(worth[child] for child in box.children)
        elif box.layer is None:
            worth[box] = UNTRAINED_SHARE / len(analysis.graph)
        else:
            is_trained = box.twin is None and any(
                roles[reader] is Role.GRADIENT for op in box.ops for reader in consumers[op]
            )
            share = 1 / len(analysis.layers) + (box.parameters or 0) / total
            worth[box] = (
                worth[box.twin]
                if box.twin in worth
                else share * (1 if is_trained else UNTRAINED_SHARE)
            )
    return worth


class _Screen:
    """Estimates the size of the drawing as frames open."""

    def __init__(self, root: DrawnBox) -> None:
        self.root = root
        self.sizes: dict[DrawnBox, Size] = {}
        self.count = len(root.children)
        self.closed = sum(box.kind not in ("input", "output", "ops") for box in root.children)

    def is_sparse(self) -> bool:
        return self.closed < FEWEST_BOXES

    def try_open(self, frame: DrawnBox) -> bool:
        shown = _shown_children(frame)
        if len(shown) == 1 and shown[0].open:
            shown = shown[0].children
        if self.count + len(shown) > MOST_BOXES and self.closed > 1:
            return False
        before = self._size(self.root)
        self._set_open(frame, True)
        after = self._size(self.root)
        tallest = SCREEN.height * (TALLEST_SCREENS if self.is_sparse() else 1)
        fits = after.width <= max(SCREEN.width, before.width + FRAME_MARGIN.width) and (
            after.height <= max(tallest, before.height)
        )
        if not fits and self.closed > 1:
            self._set_open(frame, False)
            return False
        self.count += len(shown)
        self.closed += sum(box.kind != "ops" for box in shown) - 1
        return True

    def _set_open(self, frame: DrawnBox, is_open: bool) -> None:
        frame.open = is_open
        for box in (frame, *frame.ancestors()):
            self.sizes.pop(box, None)

    def _size(self, box: DrawnBox) -> Size:
        if not box.open:
            is_small = box.kind in ("input", "output") or (box.kind == "ops" and not box.subtitle)
            return SMALL_BOX if is_small else CLOSED_BOX
        if box not in self.sizes:
            margin = FRAME_MARGIN if box.title else Size(0, 0)
            rows = [[self._size(child) for child in row] for row in _rows(_shown_children(box))]
            width = max((sum(size.width + GAP.width for size in row) for row in rows), default=0)
            height = sum(max(size.height for size in row) + GAP.height for row in rows)
            self.sizes[box] = Size(
                width - GAP.width + margin.width, height - GAP.height + margin.height
            )
        return self.sizes[box]


def _rows(boxes: list[DrawnBox]) -> list[list[DrawnBox]]:
    """The rows of a layered layout: each box lies just below the lowest of its sources."""
    row_of: dict[DrawnBox, int] = {}
    rows: dict[int, list[DrawnBox]] = {}
    for box in boxes:
        row = row_of.get(box, 0)
        rows.setdefault(row, []).append(box)
        for target in box.feeds:
            row_of[target] = max(row_of.get(target, 0), row + 1)
    return list(rows.values())

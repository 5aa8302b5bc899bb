"""Chooses the frames that are open at first: as many as fit, the most telling first."""

import heapq
from collections import defaultdict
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
# Fewer weighted boxes than this tell nothing of a model, so it is opened beyond the screen.
FEWEST_BOXES = 4
TALLEST_SCREENS = 2


def choose_first_screen(analysis: Analysis, root: DrawnBox) -> None:
    for box in root.walk():
        box.open = box is root or (box.kind == "step" and not box.title)
    trained = _trained(analysis, root)
    screen = _Screen(root)
    queue: list[tuple[tuple[int, ...], list[DrawnBox]]] = []

    def offer(frames: list[DrawnBox]) -> None:
        # Frames that look alike, such as two towers, open together or not at all.
        alike: dict[tuple[str, int | None], list[DrawnBox]] = defaultdict(list)
        for box in (box for frame in frames for box in _shown_inside(frame)):
            if box.children and not _is_unused(analysis, box):
                alike[box.subtitle, box.parameters].append(box)
        for boxes in alike.values():
            box = boxes[0]
            # The parts of a model come before the layers of any one part.
            order = (not _holds_parts(box), box not in trained, box.depth, -(box.parameters or 0))
            heapq.heappush(queue, ((*order, box.id), boxes))

    offer([root])
    while queue:
        frames = heapq.heappop(queue)[1]
        first = frames[0]
        says_it_all = first.layer_kind is not None or (analysis.sites and first.parameters == 0)
        if (screen.has_one_box() or not says_it_all) and screen.try_open(frames):
            offer(frames)
    for box in root.walk():
        if box.twin:
            box.open = box.twin.open


def _shown_children(frame: DrawnBox) -> list[DrawnBox]:
    return frame.children[:1] if frame.kind == "repeat" else frame.children


def _shown_inside(frame: DrawnBox) -> list[DrawnBox]:
    """The boxes that opening a frame brings on screen. An untitled step has no frame."""
    shown = _shown_children(frame)
    return shown[0].children if frame.kind == "repeat" and not shown[0].title else shown


def _is_unused(analysis: Analysis, box: DrawnBox) -> bool:
    container = box.container
    return bool(container and box.kind == "loom" and not analysis.looms[container.number].used)


def _holds_parts(frame: DrawnBox) -> bool:
    return frame.kind != "scope" or any(
        box.children and box.parameters != 0 and box.layer_kind is None for box in frame.children
    )


def _trained(analysis: Analysis, root: DrawnBox) -> set[DrawnBox]:
    """The frames in which some op has a gradient."""
    consumers, roles, gradient = analysis.flow.consumers, analysis.roles, Role.GRADIENT
    trained: set[DrawnBox] = set()
    for box in root.walk():
        if box.parent not in trained and any(
            roles[reader] is gradient
            for unit in box.units
            for op in unit.ops
            for reader in consumers[op]
        ):
            trained.update(box.ancestors())
    return trained


class _Screen:
    """Estimates the size of the drawing as frames open."""

    def __init__(self, root: DrawnBox) -> None:
        self.root = root
        self.sizes: dict[DrawnBox, Size] = {}
        self.count = len(root.children)
        self.main_count = _main_count(root.children)

    def has_one_box(self) -> bool:
        return self.main_count < 2

    def try_open(self, frames: list[DrawnBox]) -> bool:
        shown = [box for frame in frames for box in _shown_inside(frame)]
        before = self._size(self.root)
        self._set_open(frames, True)
        after = self._size(self.root)
        tallest = SCREEN.height * (TALLEST_SCREENS if self.main_count < FEWEST_BOXES else 1)
        fits = (
            self.count + len(shown) <= MOST_BOXES
            and after.width <= max(SCREEN.width, before.width)
            and after.height <= max(tallest, before.height)
        )
        if not fits and not self.has_one_box():
            self._set_open(frames, False)
            return False
        self.count += len(shown)
        self.main_count += _main_count(shown) - len(frames)
        return True

    def _set_open(self, frames: list[DrawnBox], is_open: bool) -> None:
        for frame in frames:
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


def _main_count(boxes: list[DrawnBox]) -> int:
    return sum(box.kind == "layer" or bool(box.children) for box in boxes)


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

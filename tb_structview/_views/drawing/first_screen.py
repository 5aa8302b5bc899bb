"""Chooses the frames that are open at first: as many as fit, the most telling first."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from tb_structview._analysis.results import Analysis, Role
from tb_structview._views.drawing.extent import Extents, Size
from tb_structview._views.drawing.parts import DrawnBox, Ends

# The canvas, at the smallest zoom that keeps its text legible.
SCREEN = Size(1050, 880)
MOST_BOXES = 40
# Fewer weighted boxes than this tell nothing of a model, so it is opened beyond the screen.
FEWEST_BOXES = 4
TALLEST_SCREENS = 2
# How many more edges than closed boxes make a tangle.
MOST_SPARE_EDGES = 10
# Each of them needs a lane of its own, and room to swing over to it.
ROOM_PER_EDGE = Size(14, 20)


def choose_first_screen(analysis: Analysis, root: DrawnBox, edges: Iterable[Ends]) -> None:
    for box in root.walk():
        box.open = box is root or (box.kind == "step" and not box.title)
    trained = _trained(analysis, root)
    trained_sizes = {box.parameters for box in trained} - {0, None}
    screen = _Screen(root, edges)
    queue: list[tuple[tuple[int, ...], list[DrawnBox]]] = []

    def offer(frames: list[DrawnBox]) -> None:
        # Frames that look alike, such as two towers, open together or not at all.
        alike: dict[tuple[str, int | None], list[DrawnBox]] = defaultdict(list)
        for box in (box for frame in frames for box in _shown_inside(frame)):
            if box.children and not _is_unused(analysis, box):
                alike[box.subtitle, box.parameters].append(box)
        for boxes in alike.values():
            box = boxes[0]
            order = (_dullness(box), box.depth, box not in trained, -(box.parameters or 0))
            heapq.heappush(queue, ((*order, box.id), boxes))

    offer([root])
    while queue:
        frames = heapq.heappop(queue)[1]
        first = frames[0]
        says_it_all = (
            first.layer_kind is not None
            or (bool(analysis.sites) and first.parameters == 0)
            # A copy of a trained part, made for validation or for summaries.
            or (trained.isdisjoint(frames) and first.parameters in trained_sizes)
        )
        if (screen.has_one_box() or not says_it_all) and screen.try_open(frames):
            offer(frames)
    for box in root.walk():
        if box.twin:
            box.open = box.twin.open


def _shown_inside(frame: DrawnBox) -> list[DrawnBox]:
    """The boxes that opening a frame brings on screen. An untitled step has no frame."""
    if frame.kind != "repeat":
        return frame.children
    step = frame.children[0]
    return [step] if step.title else step.children


def _is_unused(analysis: Analysis, box: DrawnBox) -> bool:
    container = box.container
    return bool(container and box.kind == "loom" and not analysis.looms[container.number].used)


def _dullness(frame: DrawnBox) -> int:
    """The parts of a model come before the layers of any one part, and arithmetic comes last."""
    shown = _shown_inside(frame)
    weighted = [box for box in shown if box.parameters != 0]
    if 2 * len(weighted) < len(shown):
        return 2
    return (
        0
        if frame.kind != "scope" or any(box.children and not box.layer_kind for box in weighted)
        else 1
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
    """Opens frames for as long as the drawing stays legible."""

    def __init__(self, root: DrawnBox, edges: Iterable[Ends]) -> None:
        self.root = root
        self.edges = {(source.original(), target.original()) for source, target in edges}
        self.spare_edges = self._count_spare_edges()
        self.extents = Extents()
        self.count = len(root.children)
        self.main_count = _main_count(root.children)

    def has_one_box(self) -> bool:
        return self.main_count < 2

    def try_open(self, frames: list[DrawnBox]) -> bool:
        shown = [box for frame in frames for box in _shown_inside(frame)]
        before = self._size(self.spare_edges)
        for frame in frames:
            self.extents.set_open(frame, True)
        # Edges are costly to count, so the size is first tried with those there were.
        fits = self.has_one_box() or self._fits(before, len(shown), self.spare_edges)
        spare_edges = self._count_spare_edges() if fits else 0
        if not (self.has_one_box() or (fits and self._fits(before, len(shown), spare_edges))):
            for frame in frames:
                self.extents.set_open(frame, False)
            return False
        self.spare_edges = spare_edges
        self.count += len(shown)
        self.main_count += _main_count(shown) - len(frames)
        return True

    def _fits(self, before: Size, more_boxes: int, spare_edges: int) -> bool:
        after = self._size(spare_edges)
        tallest = SCREEN.height * (TALLEST_SCREENS if self.main_count < FEWEST_BOXES else 1)
        return (
            self.count + more_boxes <= MOST_BOXES
            and spare_edges <= max(MOST_SPARE_EDGES, self.spare_edges)
            and after.width <= max(SCREEN.width, before.width)
            and after.height <= max(tallest, before.height)
        )

    def _size(self, spare_edges: int) -> Size:
        width, height = self.extents.of(self.root)
        lanes = max(spare_edges, 0)
        return Size(width + lanes * ROOM_PER_EDGE.width, height + lanes * ROOM_PER_EDGE.height)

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

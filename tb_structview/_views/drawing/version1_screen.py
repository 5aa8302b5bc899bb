"""The frames that the first release had open at first. Do not tune this.

A link of version 1 holds only its differences from that screen, so it needs this as its base. That
release chose the screen for a fixed canvas, from the estimated sizes below. Nothing else uses them.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from tb_structview._views.drawing.elements import DrawnBox, Ends, rows_of

_WIDTH, _HEIGHT = 1050, 840
_GAP_X, _GAP_Y = 22, 32
MAX_BOXES = 40
_MAX_SPARE_EDGES = 10  # Edges beyond one for each closed box.


def mark_version1_screen(root: DrawnBox, edges: Iterable[Ends]) -> None:
    position = {box: index for index, box in enumerate(root.walk())}
    for box in position:
        box.open = box is root or (box.kind == "step" and not box.title)
    trained_parts = {box.layers for box in position if box.is_trained and box.children}
    screen = _Screen(root, edges)
    queue: list[tuple[tuple[int, ...], list[DrawnBox]]] = []

    def enqueue(opened: list[DrawnBox]) -> None:
        alike: dict[object, list[DrawnBox]] = defaultdict(list)
        for box in (box for frame in opened for box in frame.shown_inside()):
            if box.children and not box.is_unused:
                alike[box.subtitle.removeprefix(box.note), box.parameters].append(box)
        for box, *others in alike.values():
            rank = box.depth, not box.is_trained, -(box.parameters or 0), position[box]
            heapq.heappush(queue, ((_priority(box), *rank), [box, *others]))

    enqueue([root])
    refused: set[tuple[DrawnBox | None, int]] = set()
    while queue:
        (priority, *_), frames = heapq.heappop(queue)
        first = frames[0]
        stays_closed = (
            first.layer_kind is not None
            or (bool(root.layers) and not first.layers)
            or (first.layers in trained_parts and not any(frame.is_trained for frame in frames))
            or (first.parent, priority) in refused
        )
        if stays_closed and not screen.has_one_box():
            continue
        if screen.try_open(frames) or (len(frames) > 1 and screen.try_open([first])):
            enqueue([frame for frame in frames if frame.open])
        else:
            refused.add((first.parent, priority))
    for box in position:
        if box.twin:
            box.open = box.twin.open


def _priority(frame: DrawnBox) -> int:
    shown = frame.shown_inside()
    weighted = [box for box in shown if box.layers]
    if frame.layers and 2 * len(weighted) < len(shown):
        return 2
    has_parts = any(box.children and not box.layer_kind for box in weighted)
    return 0 if has_parts or frame.kind != "scope" else 1


class _Screen:
    def __init__(self, root: DrawnBox, edges: Iterable[Ends]) -> None:
        self.root = root
        self.edges = {(source.original(), target.original()) for source, target in edges}
        self.spare_edges = self._count_spare_edges()
        self.count = len(root.children)
        self.main_count = _main_count(root.children)

    def has_one_box(self) -> bool:
        return self.main_count < 2 and self.count <= MAX_BOXES // 3

    def try_open(self, frames: list[DrawnBox]) -> bool:
        shown = [box for frame in frames for box in frame.shown_inside()]
        is_forced = self.has_one_box()
        if not is_forced and self.count + len(shown) > MAX_BOXES:
            return False
        before = _size(self.root)[1] + 20 * max(self.spare_edges, 0)
        tallest = max(before, _HEIGHT * self._screens_for(frames[0]))
        for frame in frames:
            frame.open = True
        width, height = _size(self.root)

        def fits(spare: int) -> bool:
            lanes = max(spare, 0)
            is_tangled = spare > max(_MAX_SPARE_EDGES, self.spare_edges)
            return (
                not is_tangled and width + 14 * lanes <= _WIDTH and height + 20 * lanes <= tallest
            )

        if is_forced or fits(self.spare_edges):
            spare_edges = self._count_spare_edges()
            if is_forced or fits(spare_edges):
                self.spare_edges = spare_edges
                self.count += len(shown)
                self.main_count += _main_count(shown) - len(frames)
                return True
        for frame in frames:
            frame.open = False
        return False

    def _screens_for(self, frame: DrawnBox) -> int:
        repeat = frame.parent if frame.kind == "step" and frame.parent else frame
        total = self.root.parameters or 0
        is_main_block = repeat.kind == "repeat" and 2 * (repeat.parameters or 0) > total > 0
        return 2 if self.main_count < (8 if is_main_block else 4) else 1

    def _count_spare_edges(self) -> int:
        shown = {
            box: next((frame for frame in reversed([*box.ancestors()]) if not frame.open), box)
            for box in {box for ends in self.edges for box in ends}
        }
        lifted = {(shown[source], shown[target]) for source, target in self.edges}
        return sum(source is not target for source, target in lifted) - len(set(shown.values()))


def _main_count(boxes: list[DrawnBox]) -> int:
    return sum(box.kind == "layer" or bool(box.children) for box in boxes)


def _size(box: DrawnBox) -> tuple[float, float]:
    if not box.open:
        is_end = box.kind in ("input", "output")
        width = _text_width((sum if is_end else max)((len(box.title), len(box.subtitle)))) + 56
        if is_end or box.kind == "ops":
            return max(width, 90), 38 if box.subtitle and not is_end else 26
        return max(width, 150), 46
    shown = box.children[:1] if box.kind == "repeat" else box.children
    fed = {target for child in shown for target in child.feeds}
    rows = rows_of([child for child in shown if child.feeds or child in fed])
    apart = [[[child]] for child in shown if not child.feeds and child not in fed]
    columns = [_column_size(column) for column in (rows, *apart) if column]
    width = sum(column[0] + _GAP_X for column in columns) - _GAP_X
    height = max((column[1] for column in columns), default=0)
    if not box.title:
        return width, height
    heading = 2 * _text_width(max(len(box.title), len(box.note) + 7))
    return max(width, heading) + 28, height + (62 if box.kind == "repeat" else 48)


def _column_size(rows: list[list[DrawnBox]]) -> tuple[float, float]:
    sizes = [[_size(box) for box in row] for row in rows]
    width = max(sum(size[0] + _GAP_X for size in row) for row in sizes)
    height = sum(max(size[1] for size in row) + _GAP_Y for row in sizes)
    forks = sum(len(row) > 1 or len(row[0].feeds) > 1 for row in rows)
    return width - _GAP_X, height - _GAP_Y + 10 * forks


def _text_width(letters: int) -> float:
    return min(letters * 6.6, 230)

"""Estimates how much room the frontend's layout gives a drawing."""

from collections import defaultdict
from typing import NamedTuple

from tb_structview._views.drawing.elements import DrawnBox


class Size(NamedTuple):
    width: float
    height: float


# In pixels at full size.
GAP = Size(22, 32)
_FRAME_MARGIN = Size(28, 48)
_REPEAT_PAGER_HEIGHT = 14
# Where edges fork or join they run sideways, and the gap between two rows grows.
_SIDESTEP_HEIGHT = 10
_CARD_HEIGHT = 46
_CHIP_HEIGHTS = (26, 38)  # Of one line, and of two.
_NARROWEST_CARD = 150
_NARROWEST_CHIP = 90
_WIDEST_TEXT = 230
_LETTER_WIDTH = 6.6
_TEXT_MARGIN = 56
_COUNT_LETTERS = 7  # " · 832 k"


class Extents:
    """Remembers the size of each open frame until something inside it opens or closes."""

    def __init__(self) -> None:
        self._sizes: dict[DrawnBox, Size] = {}

    def set_open(self, frame: DrawnBox, is_open: bool) -> None:
        frame.open = is_open
        for box in (frame, *frame.ancestors()):
            self._sizes.pop(box, None)

    def of(self, box: DrawnBox) -> Size:
        if not box.open:
            return _closed_size(box)
        if box not in self._sizes:
            shown = box.children[:1] if box.kind == "repeat" else box.children
            columns = [self._of_rows(rows) for rows in _columns(shown) if rows]
            width = sum(column.width + GAP.width for column in columns) - GAP.width
            height = max((column.height for column in columns), default=0)
            if box.title:
                # Its title and its note lie on either side of the edge that enters it.
                heading = 2 * _text_width(max(len(box.title), len(box.note) + _COUNT_LETTERS))
                width = max(width, heading) + _FRAME_MARGIN.width
                height += _FRAME_MARGIN.height + _REPEAT_PAGER_HEIGHT * (box.kind == "repeat")
            self._sizes[box] = Size(width, height)
        return self._sizes[box]

    def _of_rows(self, boxes: list[list[DrawnBox]]) -> Size:
        rows = [[self.of(box) for box in row] for row in boxes]
        width = max(sum(size.width + GAP.width for size in row) for row in rows)
        height = sum(max(size.height for size in row) + GAP.height for row in rows)
        forks = sum(len(row) > 1 or len(row[0].feeds) > 1 for row in boxes)
        return Size(width - GAP.width, height - GAP.height + forks * _SIDESTEP_HEIGHT)


def _text_width(letters: int) -> float:
    return min(letters * _LETTER_WIDTH, _WIDEST_TEXT)


def _closed_size(box: DrawnBox) -> Size:
    is_end = box.kind in ("input", "output")
    letters = (sum if is_end else max)((len(box.title), len(box.subtitle)))
    width = _text_width(letters) + _TEXT_MARGIN
    if is_end or box.kind == "ops":
        return Size(max(width, _NARROWEST_CHIP), _CHIP_HEIGHTS[bool(box.subtitle) and not is_end])
    return Size(max(width, _NARROWEST_CARD), _CARD_HEIGHT)


def _columns(boxes: list[DrawnBox]) -> list[list[list[DrawnBox]]]:
    """The rows of each column. Boxes that are linked to no sibling stand beside the others."""
    fed = {target for box in boxes for target in box.feeds}
    linked = [box for box in boxes if box.feeds or box in fed]
    apart = [box for box in boxes if not box.feeds and box not in fed]
    return [rows_of(linked), *([[box]] for box in apart)]


def rows_of(boxes: list[DrawnBox]) -> list[list[DrawnBox]]:
    """The rows of a layered layout: each box lies just below the lowest of its sources."""
    row_of: dict[DrawnBox, int] = defaultdict(int)
    rows: dict[int, list[DrawnBox]] = defaultdict(list)
    for box in boxes:
        rows[row_of[box]].append(box)
        for target in box.feeds:
            row_of[target] = max(row_of[target], row_of[box] + 1)
    return [rows[row] for row in sorted(rows)]

"""Gathers the children of a crowded frame into sections, so that it can be taken in at a glance."""

from collections import Counter
from itertools import accumulate, groupby

from tb_structview._layer_specs import LayerKind
from tb_structview._views.drawing.elements import DrawnBox, rows_of
from tb_structview._views.drawing.names import SPAN_MARK, numbered_prefix, span

_MAX_IN_ROW = 6
# Above this, names such as "conv2_block1_out" are read as scopes.
_FEW_CHILDREN = 12
# Above this, each stretch between a fork and a join is gathered, if that leaves few enough.
_MANY_CHILDREN = 18
_MIN_STRETCHES = 4
# Above this, the children are cut into pages.
MAX_CHILDREN = 36
PAGES = 10
_MIN_PAGE_SIZE = 8


def add_sections(root: DrawnBox) -> None:
    """Each section gathers one row, or neighbours in flow order, so it adds no cycle."""
    for frame in root.walk():
        if frame.kind == "repeat" or len(frame.children) <= _MAX_IN_ROW:
            continue
        inputs = [box for box in frame.children if box.kind == "input"]
        outputs = [box for box in frame.children if box.kind == "output"]
        inner = frame.children[len(inputs) : len(frame.children) - len(outputs)]
        if frame is not root and not inner:
            frame.children = _by_page(frame.children)
            continue
        if len(inner) > _FEW_CHILDREN or _is_stage(frame):
            inner = _regrouped(inner, _by_name(inner, frame.title))
        inner = _regrouped(inner, _by_row(inner))
        if len(inner) > _MANY_CHILDREN:
            inner = _regrouped(inner, _by_stretch(inner))
        frame.children = _row(inputs, "inputs") + _by_page(inner) + _row(outputs, "outputs")


def _regrouped(before: list[DrawnBox], after: list[DrawnBox]) -> list[DrawnBox]:
    """Makes the boxes that were gathered into sections feed, and be fed, as those sections."""
    if len(after) == len(before):
        return before
    kept = set(before)
    holder = {box: top for top in after for box in ([top] if top in kept else top.children)}
    feeds: dict[DrawnBox, dict[DrawnBox, None]] = {top: {} for top in after}
    for box, top in holder.items():
        others = [holder[target] for target in box.feeds if target in holder]
        feeds[top].update({other: None for other in others if other is not top})
    for top in after:
        top.feeds = feeds[top]
    return after


def _row(ends: list[DrawnBox], title: str) -> list[DrawnBox]:
    return ends if len(ends) <= _MAX_IN_ROW else [DrawnBox("scope", title, children=ends)]


def _by_row(boxes: list[DrawnBox]) -> list[DrawnBox]:
    rows = rows_of(boxes)
    if len(rows) < 2 or all(len(row) <= _MAX_IN_ROW for row in rows):
        return boxes
    return [
        box
        for row in rows
        for box in (row if len(row) <= _MAX_IN_ROW else [_section(row, "side by side")])
    ]


def _by_stretch(boxes: list[DrawnBox]) -> list[DrawnBox]:
    """Shows the shape of a network with long skips, such as a U-Net."""
    source_counts = Counter(target for box in boxes for target in box.feeds)
    stretches: list[list[DrawnBox]] = []
    for box in boxes:
        if stretches and list(stretches[-1][-1].feeds) == [box] and source_counts[box] == 1:
            stretches[-1].append(box)
        else:
            stretches.append([box])
    if not _MIN_STRETCHES <= len(stretches) <= _FEW_CHILDREN:
        return boxes
    return [_section(stretch) if len(stretch) > 1 else stretch[0] for stretch in stretches]


def _is_stage(frame: DrawnBox) -> bool:
    return frame.kind == "scope" and not frame.path


def _shared_prefix(title: str, known: str) -> str:
    """A repeat's title spans two names, and belongs only with what both belong with."""
    prefixes = {numbered_prefix(name, known) for name in title.split(SPAN_MARK)}
    return prefixes.pop() if len(prefixes) == 1 else ""


def _by_name(boxes: list[DrawnBox], known: str) -> list[DrawnBox]:
    prefixes = [_shared_prefix(box.title, known) for box in boxes]
    last_use = {prefix: index for index, prefix in enumerate(prefixes) if prefix}
    for index in range(1, len(boxes)):
        if not prefixes[index] and last_use.get(prefixes[index - 1], 0) > index:
            prefixes[index] = prefixes[index - 1]
    runs = [
        (prefix, [box for _, box in run])
        for prefix, run in groupby(zip(prefixes, boxes, strict=True), key=lambda pair: pair[0])
    ]
    # A prefix that comes back after another is a kind of layer ("conv2d"), not a stage.
    if len(runs) < 2 or sum(bool(prefix) for prefix, _ in runs) > len(last_use):
        return boxes
    return [
        box
        for prefix, run in runs
        for box in ([DrawnBox("scope", prefix, children=run)] if prefix and len(run) > 1 else run)
    ]


def _by_page(boxes: list[DrawnBox]) -> list[DrawnBox]:
    """Cuts into about PAGES runs, each where the fewest values cross."""
    if len(boxes) <= MAX_CHILDREN:
        return boxes
    position = {box: index for index, box in enumerate(boxes)}
    change = [0] * (len(boxes) + 1)
    for index, box in enumerate(boxes):
        reach = max((position.get(target, index) for target in box.feeds), default=index)
        change[index + 1] += 1
        change[reach + 1] -= 1
    crossing = list(accumulate(change))
    size = max(len(boxes) // PAGES, _MIN_PAGE_SIZE)
    pages, start = [], 0
    while start < len(boxes):
        end, aim = len(boxes), start + size
        if end - start > size * 3 // 2:
            window = range(start + size // 2, min(start + size * 2, end - 1))
            end = min(window, key=lambda cut: (crossing[cut], abs(cut - aim)))
        pages.append(_section(boxes[start:end]))
        start = end
    return pages


def _section(boxes: list[DrawnBox], note: str = "") -> DrawnBox:
    minor = LayerKind.NORMALIZATION.value
    named = [box for box in boxes if box.kind != "ops" and box.layer_kind != minor] or boxes
    return DrawnBox("scope", span(named[0].title, named[-1].title), children=boxes, note=note)

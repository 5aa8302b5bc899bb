"""Gathers the children of a crowded frame into groups, so that it can be taken in at a glance.

A group is one row, or a run of neighbours in flow order, so it adds no cycle.
"""

from collections import Counter
from itertools import accumulate, groupby

from tb_structview._analysis.naming import stem
from tb_structview._layer_specs import LayerKind
from tb_structview._views.documents import BoxKind
from tb_structview._views.drawing.elements import DrawnBox, rows_of
from tb_structview._views.drawing.names import SPAN_MARK, numbered_prefix, span

_MAX_IN_ROW = 6
# Above this, names such as "conv2_block1_out" are read as scopes.
_FEW_CHILDREN = 12
# Above this, each stretch between a fork and a join is gathered, if that leaves few enough.
_MANY_CHILDREN = 18
_MIN_STRETCHES = 4
# Above this, the children are cut into about `_RUNS` runs.
_MAX_CHILDREN = 36
_RUNS = 7
_SHORTEST_RUN = 8
# What the tab has room for in a window of 1280×720.
_ROWS_ON_SCREEN = 7
_COLUMNS_ON_SCREEN = 3
_SHORTEST_SECTION = 3
# A block that halves the resolution does so within this many boxes: norm, relu, padding, conv.
_RESIZE_LOOKAHEAD = 4


def group_crowded_frames(root: DrawnBox) -> None:
    for frame in root.walk():
        if frame.kind == "repeat" or len(frame.children) <= _MAX_IN_ROW:
            continue
        inputs, inner, outputs = _between_ends(frame)
        if frame is not root and not inner:
            frame.children = _by_run(frame.children)
            continue
        is_stage = frame.kind == "scope" and not frame.path
        if len(inner) > _FEW_CHILDREN or is_stage:
            inner = _regrouped(inner, _by_name(inner, frame.title))
        inner = _regrouped(inner, _by_row(inner))
        if len(inner) > _MANY_CHILDREN:
            inner = _regrouped(inner, _by_stretch(inner))
        frame.children = _ends(inputs, "inputs") + _by_run(inner) + _ends(outputs, "outputs")


def add_sections(root: DrawnBox) -> bool:
    """Adds the groups that are drawn only in a window too small for their boxes. False if none."""
    pending, is_changed = [root], False
    for frame in pending:
        pending += [box for box in frame.children if box.children and box.kind != "repeat"]
        inputs, inner, outputs = _between_ends(frame)
        if frame.layer_kind or not (frame.layers or frame is root):
            continue
        grouped = _regrouped(inner, _by_namesakes(inner))
        is_tall = len(rows_of(frame.children)) > _ROWS_ON_SCREEN - (frame is not root)
        if is_tall or any(box.kind == "repeat" for box in grouped):
            grouped = _regrouped(grouped, _between_parts(grouped))
        if len(grouped) < len(inner):
            frame.children, is_changed = inputs + grouped + outputs, True
    return is_changed


def _between_ends(frame: DrawnBox) -> tuple[list[DrawnBox], list[DrawnBox], list[DrawnBox]]:
    inputs = [box for box in frame.children if box.kind == "input"]
    outputs = [box for box in frame.children if box.kind == "output"]
    return inputs, frame.children[len(inputs) : len(frame.children) - len(outputs)], outputs


def _regrouped(before: list[DrawnBox], after: list[DrawnBox]) -> list[DrawnBox]:
    """Makes the boxes that were gathered into groups feed, and be fed, as those groups."""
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


def _ends(ends: list[DrawnBox], title: str) -> list[DrawnBox]:
    return ends if len(ends) <= _MAX_IN_ROW else [DrawnBox("scope", title, children=ends)]


def _by_row(boxes: list[DrawnBox]) -> list[DrawnBox]:
    rows = rows_of(boxes)
    if len(rows) < 2 or all(len(row) <= _MAX_IN_ROW for row in rows):
        return boxes
    return [
        box
        for row in rows
        for box in (row if len(row) <= _MAX_IN_ROW else [_group(row, note="side by side")])
    ]


def _by_namesakes(boxes: list[DrawnBox]) -> list[DrawnBox]:
    """Gathers the likes of "head_image" and "head_reward" where they make a row too wide."""
    result = []
    for row in rows_of(boxes):
        words = {box: stem(box.title).partition("_")[0] for box in row}
        ((word, count),) = Counter(words.values()).most_common(1)
        if _COLUMNS_ON_SCREEN < count < len(boxes):
            group = _group([box for box in row if words[box] == word], "section")
            group.title, group.is_range = f"{count} × {word}", False
            row = [group, *(box for box in row if words[box] != word)]
        result += row
    return result


def _between_parts(boxes: list[DrawnBox]) -> list[DrawnBox]:
    """Gathers the plain layers around a model's larger parts: its stem, say, or its head."""
    parts = {box for box in boxes if box.children and not box.layer_kind and len(box.layers) > 1}
    if sum(not parts.isdisjoint(row) for row in rows_of(boxes)) > _ROWS_ON_SCREEN - 1:
        parts = {box for box in parts if box.kind == "repeat" and 3 * len(box.layers) > len(boxes)}
    length = max(_SHORTEST_SECTION + 1, -(-len(boxes) // (_ROWS_ON_SCREEN - 3)))
    result = []
    for is_part, neighbours in groupby(boxes, parts.__contains__):
        for run in [list(neighbours)] if is_part else _cut(list(neighbours), length):
            is_section = not is_part and _SHORTEST_SECTION <= len(run) < len(boxes)
            result += [_group(run, "section")] if is_section else run
    return result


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
    return [_group(stretch) if len(stretch) > 1 else stretch[0] for stretch in stretches]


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


def _by_run(boxes: list[DrawnBox]) -> list[DrawnBox]:
    if len(boxes) <= _MAX_CHILDREN:
        return boxes
    return list(map(_group, _cut(boxes, max(len(boxes) // _RUNS, _SHORTEST_RUN))))


def _cut(boxes: list[DrawnBox], length: int) -> list[list[DrawnBox]]:
    """Runs of about this length, cut where the graph narrows, branches or changes resolution."""
    position = {box: index for index, box in enumerate(boxes)}
    width_change, branch_points = [0] * (len(boxes) + 1), set()
    for index, box in enumerate(boxes):
        targets = [position[target] for target in box.feeds if target in position]
        near = [target for target in targets if target - index <= 2 * length]
        if near and len(near) < len(targets):
            branch_points.add(index + 1)  # A head or a long skip leaves here.
        width_change[index + 1] += 1
        width_change[max(near or targets, default=index) + 1] -= 1
    width = list(accumulate(width_change))
    resizes = [any(inner.resizes for inner in box.walk()) for box in boxes]

    def cost(cut: int, aim: int) -> tuple[int, bool, int, int]:
        ahead = resizes[cut : cut + min(_RESIZE_LOOKAHEAD, max(1, length // 4))]
        to_resize = ahead.index(True) if any(ahead) else _RESIZE_LOOKAHEAD
        return width[cut], cut not in branch_points, to_resize, abs(cut - aim)

    runs, start = [], 0
    while start < len(boxes):
        end = len(boxes)
        if end - start > length * 3 // 2:
            half = -(-length * 2 // 3)
            window = range(start + half, min(start + length * 2, end - half) + 1)
            end = min(window, key=lambda cut: cost(cut, start + length), default=end)
        runs.append(boxes[start:end])
        start = end
    return runs


def _group(boxes: list[DrawnBox], kind: BoxKind = "scope", note: str = "") -> DrawnBox:
    minor = LayerKind.NORMALIZATION.value
    named = [box for box in boxes if box.kind != "ops" and box.layer_kind != minor] or boxes
    if kind == "section" and len(named) == 1:
        named = boxes  # It must not pass for its one layer.
    group = DrawnBox(kind, span(named[0].title, named[-1].title), children=boxes, note=note)
    group.is_range = len({box.title for box in named}) > 1
    group.open = kind == "section"
    return group

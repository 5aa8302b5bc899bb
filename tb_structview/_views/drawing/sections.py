"""Gathers the children of a crowded frame into sections, so that it can be taken in at a glance."""

import re
from itertools import accumulate, groupby

from tb_structview._views.drawing.names import span
from tb_structview._views.drawing.parts import DrawnBox

# Above this, names such as "conv2_block1_out" are read as scopes.
FEW_CHILDREN = 12
MOST_CHILDREN = 40
PAGES = 10
MOST_ENDS_IN_ROW = 8

# "block2" and "Mixed_5", but not the "conv2" of "conv2d".
_NUMBERED_WORD = re.compile(
    r"(?!(?i:[a-z]*(?:conv|pool|pooling)[123]d))[A-Za-z]+_?\d+(?=[a-z]\b|[a-z]?_)"
)
_LETTER = re.compile(r"[a-z](?=_)")
_HAS_LETTER = re.compile(r"[A-Za-z]")


def add_sections(root: DrawnBox) -> bool:
    """Returns whether anything was gathered."""
    changed = False
    for kind in ("input", "output"):
        ends = [box for box in root.children if box.kind == kind]
        if len(ends) > MOST_ENDS_IN_ROW:
            start = root.children.index(ends[0])
            root.children[start : start + len(ends)] = [
                DrawnBox("scope", f"{kind}s", children=ends)
            ]
            changed = True
    for frame in root.walk():
        if frame.kind == "repeat" or (len(frame.children) <= FEW_CHILDREN and not _is_stage(frame)):
            continue
        before, inner, after = (
            _around_ends(frame.children) if frame is root else ([], frame.children, [])
        )
        gathered = _by_name(inner, frame.title)
        if len(before) + len(gathered) + len(after) > MOST_CHILDREN:
            gathered = _by_page(gathered)
        if len(gathered) < len(inner):
            frame.children = before + gathered + after
            changed = True
    return changed


def _is_stage(frame: DrawnBox) -> bool:
    return frame.kind == "scope" and not frame.path and len(frame.children) > FEW_CHILDREN // 2


def _around_ends(boxes: list[DrawnBox]) -> tuple[list[DrawnBox], list[DrawnBox], list[DrawnBox]]:
    def is_end(box: DrawnBox, kind: str) -> bool:
        return box.kind == kind or any(child.kind == kind for child in box.children[:1])

    before = [box for box in boxes if is_end(box, "input")]
    after = [box for box in boxes if is_end(box, "output")]
    return before, boxes[len(before) : len(boxes) - len(after)], after


def numbered_prefix(title: str, known: str = "") -> str:
    """The next numbered word of a name: after "conv2", "conv2_block1_out" gives "conv2_block1"."""
    rest = title[len(known) :] if known and title.startswith(known) else ""
    if _LETTER.match(rest):
        return title[: len(known) + 1]
    if rest and not rest.startswith("_"):
        return ""
    match = _NUMBERED_WORD.match(title, len(known) + 1 if rest else 0)
    # A name that goes on with numbers alone was made unique by a framework.
    return title[: match.end()] if match and _HAS_LETTER.search(title, match.end()) else ""


def _shared_prefix(title: str, known: str) -> str:
    """A repeat's title spans two names, and belongs only with what both belong with."""
    prefixes = {numbered_prefix(name, known) for name in title.split(" … ")}
    return prefixes.pop() if len(prefixes) == 1 else ""


def _by_name(boxes: list[DrawnBox], known: str) -> list[DrawnBox]:
    """Neighbours in flow order can always be gathered without adding a cycle."""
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
    position = {box: index for index, box in enumerate(boxes)}
    change = [0] * (len(boxes) + 1)
    for index, box in enumerate(boxes):
        reach = max((position.get(target, index) for target in box.feeds), default=index)
        change[index + 1] += 1
        change[reach + 1] -= 1
    crossing = list(accumulate(change))
    size = max(len(boxes) // PAGES, FEW_CHILDREN * 2 // 3)
    pages, start = [], 0
    while start < len(boxes):
        end, aim = len(boxes), start + size
        if end - start > size * 3 // 2:
            window = range(start + size // 2, min(start + size * 2, end - 1))
            end = min(window, key=lambda cut: (crossing[cut], abs(cut - aim)))
        pages.append(_page(boxes[start:end]))
        start = end
    return pages


def _page(boxes: list[DrawnBox]) -> DrawnBox:
    named = [box for box in boxes if box.kind != "ops"] or boxes
    first, last = named[0].title.partition(" … ")[0], named[-1].title.rpartition(" … ")[2]
    return DrawnBox("scope", span(first, last), children=boxes)

"""Names the frames of loops, conds, Looms and repeats."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tb_structview._analysis.loops import stacked_loops
from tb_structview._analysis.naming import region_title
from tb_structview._analysis.results import Analysis, Repeat
from tb_structview._names import last_part, without_numbers
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.drawing.names import SPAN_MARK, numbered_prefix, span

# "block.3.layer" is entry 3 of the list "block".
_LIST_ENTRY = re.compile(r"(.+?)\.(\d+)(?=\.|$)")


def name_containers(analysis: Analysis, root: DrawnBox, repeats: Sequence[Repeat]) -> None:
    """Gives loops, conds, Looms and repeats their titles and what is particular to them."""
    trips = {loop.region: loop.trips for loop in analysis.loops}
    stacked = stacked_loops(analysis.graph)
    for box in reversed(list(root.walk())):
        if box.container is None:
            continue
        number = box.container.number
        if box.kind == "repeat":
            _name_repeat(box, repeats[number])
        elif box.kind == "loom":
            loom = analysis.looms[number]
            box.title = box.title or region_title(analysis, loom.name) or "loom"
            box.is_unused = analysis.is_leftover(loom)
            box.note = "unused Loom" if box.is_unused else "Fold"
        elif box.kind == "branch":
            box.title = analysis.graph.regions[number].name
        elif box.kind in ("loop", "cond"):
            name = analysis.graph.regions[number].name
            box.title = box.title or region_title(analysis, name) or box.kind
            box.path = box.path or name
            box.count = trips.get(number)
            box.note = f"loop of {box.count:,}" if box.count else _region_note(analysis, number)
            if box.count and number in stacked:
                box.note = f"× {box.count:,}, own weights"


def _region_note(analysis: Analysis, number: int) -> str:
    """A flag such as is_training is not drawn, so a cond that tests one gives its name."""
    region = analysis.graph.regions[number]
    if region.kind == "cond" and region.predicate:
        selector = analysis.flow.origin(region.predicate)
        for entry in analysis.model.inputs:
            if entry.tensor == selector:
                return f"cond on {last_part(entry.name)}"
    return region.kind


def _name_repeat(box: DrawnBox, repeat: Repeat) -> None:
    box.count = len(box.children)
    box.is_chain, box.shares_weights = repeat.chained, repeat.shared_weights
    has_own_weights = repeat.layers and not repeat.shared_weights
    box.note = repeat_words(box) + (", own weights" if has_own_weights else "")
    if not repeat.shared_weights:
        for step in box.children:
            step.title = step.title or _shared_words(step.children)
    box.title = box.title or _steps_title(box.children[0], box.children[-1])


def repeat_words(box: DrawnBox) -> str:
    if box.shares_weights:
        return f"{box.count:,} {'steps' if box.is_chain else 'copies'}, shared weights"
    return f"× {box.count:,}{'' if box.is_chain else ' side by side'}"


def _steps_title(first: DrawnBox, last: DrawnBox) -> str:
    """A step that holds several of one numbered series ends at the last of them."""
    listed = [_LIST_ENTRY.match(step.title) for step in (first, last)]
    if listed[0] and listed[1] and listed[0][1] == listed[1][1]:
        return f"{listed[0][1]}.{span(listed[0][2], listed[1][2])}"
    start = _step_name(first)
    series = without_numbers(start.partition(SPAN_MARK)[0])
    titles = [] if last.title else [box.title.rpartition(SPAN_MARK)[2] for box in last.children]
    ends = [title for title in titles if without_numbers(title) == series]
    end = ends[-1] if ends else _step_name(last)
    if end == start and not last.title:  # Steps that share their layers share their names too.
        end = next((box.title for box in reversed(last.children) if box.kind != "ops"), end)
    return span(start, end)


def _shared_words(boxes: list[DrawnBox]) -> str:
    """The start of names such as "block2_conv" and "block2_norm", if it holds a number."""
    titles = [box.title for box in boxes if box.kind != "ops"]
    shared = ""
    while len(titles) > 1:
        longer = {numbered_prefix(title, shared) for title in titles}
        if len(longer) > 1 or len(min(longer)) <= len(shared):
            break
        (shared,) = longer
    return shared


def _step_name(step: DrawnBox) -> str:
    return step.title or next((box.title for box in step.children if box.kind != "ops"), "repeat")


def tell_calls_apart(root: DrawnBox, copies: dict[int, str]) -> None:
    """Notes which call of a scope, or which part of one, each of its frames is."""
    for parent in root.walk():
        namesakes: dict[tuple[str, str], list[DrawnBox]] = defaultdict(list)
        for box in parent.children:
            if box.kind == "scope" and box.path:
                namesakes[box.title, box.path].append(box)
        for frames in (frames for frames in namesakes.values() if len(frames) > 1):
            are_calls = bool(frames[0].layers) and len({frame.layers for frame in frames}) == 1
            for number, frame in enumerate(frames, 1):
                site = next((box.site for box in frame.walk() if box.site is not None), -1)
                copy = last_part(copies.get(site, frame.title))
                if are_calls and copy not in frame.title.split("/"):
                    frame.note = f"as {copy}"
                else:
                    frame.note = f"{'call' if are_calls else 'part'} {number}"

"""Lists a run's graphs: gives each its label, and marks the one that the run opens with."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple

from tb_structview._sources.entry import Entry, Priority
from tb_structview._sources.faults import Problem
from tb_structview._sources.locations import Location
from tb_structview._sources.logged_graph import LoggedGraph, preferred_index
from tb_structview._sources.payload import Format


@dataclass
class Listing:
    """What a search found."""

    graphs: list[LoggedGraph] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What the search itself cannot see.


class Found(NamedTuple):
    id: str
    path: Location
    entry: Entry
    warnings: tuple[str, ...] = ()


def run_graphs(run: str, found: Sequence[Found]) -> list[LoggedGraph]:
    if not found:
        return []
    preferred = preferred_index([item.entry for item in found])
    labels = _numbered([_label(item) for item in found])
    return [
        LoggedGraph(
            id=item.id,
            run=run,
            label=labels[index],
            format=item.entry.framework or item.entry.format.value,
            path=item.path,
            step=item.entry.step,
            preferred=index == preferred,
            _entry=item.entry,
            _warnings=item.warnings,
        )
        for index, item in enumerate(found)
    ]


def with_siblings(found: list[Found]) -> list[Found]:
    """Keras' callback writes a file of its own, so its one JSON and one op graph are one model."""
    main = [item for item in found if item.entry.priority is not Priority.SIDE]
    if sorted(item.entry.priority for item in main) != [Priority.KERAS_JSON, Priority.LOGGED]:
        return found
    others = {main[0].id: main[1], main[1].id: main[0]}
    return [
        item._replace(entry=replace(item.entry, sibling=(other.entry, other.id)))
        if (other := others.get(item.id))
        else item
        for item in found
    ]


def distinct_tail(path: PurePath, paths: Sequence[PurePath]) -> str:
    """As little of a path as tells it from the others, since documents hold no local path."""
    others = [other for other in paths if other != path]
    length = 1
    while any(other.parts[-length:] == path.parts[-length:] for other in others):
        length += 1
    return PurePath(*path.parts[-length:]).as_posix()


def _label(found: Found) -> str:
    entry = found.entry
    if entry.step is None:
        return f"{found.path.name}: {entry.name}" if entry.name else found.path.name
    if entry.format is Format.TRACE:
        label = entry.name if "trace" in entry.name else f"trace {entry.name}"
    elif entry.format is Format.KERAS_JSON:
        label = "Keras model" if entry.name == "keras" else f"Keras model {entry.name}"
    else:
        label = "graph"
    return f"{label}, step {entry.step}" if entry.step else label


def _numbered(labels: list[str]) -> list[str]:
    totals, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(
            f"{label} ({seen[label]} of {totals[label]})" if totals[label] > 1 else label
        )
    return numbered

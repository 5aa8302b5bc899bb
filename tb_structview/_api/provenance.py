"""Names for where graphs came from, which give away no more of a local path than they must."""

import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from tb_structview._sources import LoggedGraph
from tb_structview._sources.payload import Format


class Provenance(NamedTuple):
    place: tuple[str, ...]  # The parts of the path of its run or file, or a live object's name.
    label: str
    format: str


def provenance_of(graph: LoggedGraph) -> Provenance:
    path = PurePath(os.path.abspath(graph.path))
    named_by_folder = graph.step is not None or graph.format == Format.SAVED_MODEL.value
    place = path.parent if named_by_folder else path
    return Provenance(place.parts[1:] or (path.name,), graph.label, graph.format)


def short_names(places: Sequence[tuple[str, ...]]) -> list[str]:
    """The shortest ending of each place that tells it from the other places."""
    names = []
    for place in places:
        others = set(places) - {place}
        length = 1
        while length < len(place) and any(other[-length:] == place[-length:] for other in others):
            length += 1
        names.append("/".join(place[-length:]))
    return names

"""Where a graph came from, to name it by."""

from pathlib import PurePath
from typing import NamedTuple

from tb_structview._sources import LoggedGraph
from tb_structview._sources.locations import plain_path
from tb_structview._sources.payload import Format


class Provenance(NamedTuple):
    place: PurePath  # Its run's folder or its file, or a live object's name.
    label: str
    format: str


def provenance_of(graph: LoggedGraph) -> Provenance:
    path = plain_path(graph.path)
    named_by_folder = graph.step is not None or graph.format == Format.SAVED_MODEL.value
    return Provenance(path.parent if named_by_folder else path, graph.label, graph.format)

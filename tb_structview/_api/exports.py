"""The viewer as a file, and in a notebook's cell."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tb_structview._api.diffs import Diff
from tb_structview._api.structures import Structure, load
from tb_structview._collector import collector_paused
from tb_structview._errors import GraphError
from tb_structview._export.bundle import ExportedGraph, gather
from tb_structview._export.page import opening_view, render_html
from tb_structview._export.writing import write_atomically
from tb_structview._sources import choose_graph, list_graphs
from tb_structview._sources.runs import distinct_tail
from tb_structview._wording import printable

# More would make a file too large to send, and slow to open.
MAX_GRAPHS_PER_FOLDER = 16
_FRAME_HEIGHT_PX = 640


@dataclass
class Contents:
    """What an export will hold."""

    structures: list[Structure] = field(default_factory=list)
    opened: Structure | None = None
    notes: list[str] = field(default_factory=list)  # What was left out. They hold no local path.


def export_html(source: object, path: str | os.PathLike[str]) -> None:
    """Writes one HTML file that is the whole viewer, and needs no server or network.

    Args:
        source: A `Diff`, anything that `load` takes, or a list of such sources. A path given
            alone gives every graph in it. The file can compare the graphs that it holds.
        path: The file to write. It is replaced whole or not at all.

    Raises:
        GraphError: A source cannot be read.
        OSError: The file cannot be written.
    """
    if not isinstance(source, Diff):
        page = page_of(collect(source if isinstance(source, list | tuple) else [source]))
    elif source._structures is None:
        raise GraphError("a stored description or fingerprint holds no graph to draw")
    else:
        page = page_of(Contents(source._structures))
    write_atomically(Path(path).expanduser(), page)


@collector_paused()
def collect(sources: Sequence[object]) -> Contents:
    if not sources:
        raise GraphError("there is no source to export")
    if len(sources) == 1 and isinstance(sources[0], str | os.PathLike):
        return _every_graph(sources[0])
    return Contents([load(source) for source in sources])


def _every_graph(source: str | os.PathLike[str]) -> Contents:
    chosen, listing = choose_graph(source), list_graphs(source)
    notes = [f"{problem.source} was left out: {problem.message}." for problem in listing.problems]
    # When not all fit: the one that opens, then one for each run, then the latest of the rest.
    ranked = sorted(listing.graphs, key=lambda graph: (graph.id == chosen.id, graph.preferred))
    kept = {graph.id for graph in ranked[-MAX_GRAPHS_PER_FOLDER:]}
    if len(kept) < len(ranked):
        notes.append(f"The file holds {len(kept)} of the {len(ranked):,} graphs that were found.")
    contents = Contents(notes=notes)
    for graph in listing.graphs:
        if graph.id == chosen.id:
            contents.opened = load(graph)
            contents.structures.append(contents.opened)
        elif graph.id in kept:
            try:
                contents.structures.append(load(graph))
            except GraphError as error:
                cause = str(error).removeprefix(f"{printable(graph.id)}: ")
                notes.append(f"{graph.label} of run {graph.run} was left out: {cause}.")
    return contents


@collector_paused()
def page_of(contents: Contents) -> str:
    """Opens on the chosen graph; if none is, on the comparison of two, or else on the first."""
    structures = contents.structures
    origins = [structure._provenance for structure in structures]
    places = [origin.place for origin in origins]
    names = [(distinct_tail(origin.place, places), origin.label) for origin in origins]
    if len(set(names)) < len(names):
        names = [(f"{index + 1}: {run}", label) for index, (run, label) in enumerate(names)]
    graphs = [
        ExportedGraph(f"g{index + 1}", *name, each._documents)
        for index, (name, each) in enumerate(zip(names, structures, strict=True))
    ]
    if contents.opened is None and len(graphs) == 2:
        view = opening_view(graphs[0].id, graphs[1].id)
    else:
        view = opening_view(graphs[structures.index(contents.opened or structures[0])].id)
    return render_html(gather(graphs, contents.notes), view)


def notebook_frame(structures: list[Structure]) -> str:
    """A frame keeps the viewer's styles and keys apart from the notebook's."""
    page = html.escape(page_of(Contents(structures)))
    style = f"width: 100%; height: {_FRAME_HEIGHT_PX}px; border: 0"
    return f'<iframe title="Structure" style="{style}" srcdoc="{page}"></iframe>'

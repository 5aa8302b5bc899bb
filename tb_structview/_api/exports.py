"""The viewer and its pictures as files, and in a notebook's cell."""

import base64
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path

from tb_structview._api.diffs import Diff
from tb_structview._api.exported_runs import places_under, ranks_in, sweep_of
from tb_structview._api.structures import Structure, load
from tb_structview._collector import collector_paused
from tb_structview._errors import GraphError
from tb_structview._export import pictures
from tb_structview._export.bundle import ExportedGraph, gather
from tb_structview._export.page import opening_view, render_html
from tb_structview._export.results import ExportedResults, results_of
from tb_structview._export.writing import write_atomically
from tb_structview._results.run_graph import RunGraph
from tb_structview._sources import choose_graph, find_graphs, list_graphs
from tb_structview._sources.runs import distinct_tail
from tb_structview._views import compare_document
from tb_structview._views.sweep.table import Sweep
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
    places: list[RunGraph | None] = field(
        default_factory=list
    )  # For each structure, if any has one.
    neighbours: list[RunGraph] = field(default_factory=list)  # All graphs under the same paths.
    sweep: Sweep | None = None  # Of a whole folder.


def export_html(source: object, path: str | os.PathLike[str], *, training: bool = False) -> None:
    """Writes one HTML file that is the whole viewer, and needs no server or network.

    Args:
        source: A `Diff`, anything that `load` takes, or a list of such sources. A path given
            alone gives every graph in it. The file can compare the graphs that it holds.
        path: The file to write. It is replaced whole or not at all.
        training: Whether to include the histograms and profiles of runs that are given by path.

    Raises:
        GraphError: A source cannot be read.
        OSError: The file cannot be written.
    """
    if isinstance(source, Diff):
        page = page_of(Contents(_sides_of(source)))
    else:
        page = page_of(collect(source if isinstance(source, list | tuple) else [source]), training)
    write_atomically(Path(path).expanduser(), page)


def export_image(source: object, path: str | os.PathLike[str]) -> None:
    """Writes a model's first screen, or a comparison under its verdict and changes, as a picture.

    Args:
        source: A `Diff`, or anything that `load` takes.
        path: A `.svg` or `.png` file. It is replaced whole or not at all.

    Raises:
        GraphError: The source cannot be read, or the path has another ending.
        ModuleNotFoundError: The `pictures` extra is not installed.
        OSError: The file cannot be written.
    """
    target = Path(path).expanduser()
    suffix = target.suffix.lower()
    if suffix not in pictures.SUFFIXES:
        raise GraphError(f"{printable(str(path))}: a picture's name must end in .svg or .png")
    picture = _picture_of(source if isinstance(source, Diff) else load(source))
    write_atomically(target, picture.svg if suffix == ".svg" else picture.png())


@collector_paused()
def collect(sources: Sequence[object]) -> Contents:
    if not sources:
        raise GraphError("there is no source to export")
    if len(sources) == 1 and isinstance(sources[0], str | os.PathLike):
        return _every_graph(sources[0])
    contents = Contents([load(source) for source in sources])
    for source in sources:
        place = None
        if isinstance(source, str | os.PathLike):
            place, *others = places_under(source, [choose_graph(source), *find_graphs(source)])
            contents.neighbours += others
        contents.places.append(place)
    return contents


def _every_graph(source: str | os.PathLike[str]) -> Contents:
    chosen, listing = choose_graph(source), list_graphs(source)
    notes = [f"{problem.source} was left out: {problem.message}." for problem in listing.problems]
    places = places_under(source, listing.graphs)
    sweep = sweep_of(listing.graphs, places)
    ranks = ranks_in(sweep)
    # When not all fit: the one that opens, the best runs, one for each run, and then the latest.
    ranked = sorted(
        listing.graphs, key=lambda g: (g.id == chosen.id, ranks.get(g.id, 0), g.preferred)
    )
    kept = {graph.id for graph in ranked[-MAX_GRAPHS_PER_FOLDER:]}
    if len(kept) < len(ranked):
        notes.append(f"The file holds {len(kept)} of the {len(ranked):,} graphs that were found.")
    contents = Contents(notes=notes, neighbours=places, sweep=sweep)
    for graph, place in zip(listing.graphs, places, strict=True):
        if graph.id == chosen.id:
            contents.opened = load(graph)
            contents.structures.append(contents.opened)
        elif graph.id in kept:
            try:
                contents.structures.append(load(graph))
            except GraphError as error:
                cause = str(error).removeprefix(f"{printable(graph.id)}: ")
                notes.append(f"{graph.label} of run {graph.run} was left out: {cause}.")
        if len(contents.places) < len(contents.structures):
            contents.places.append(place)
    return contents


@collector_paused()
def page_of(contents: Contents, training: bool = False) -> str:
    """Opens on the chosen graph; if none is, on the comparison of two, or else on the first."""
    structures = contents.structures
    graphs = [
        ExportedGraph(f"g{index + 1}", *name, each._documents)
        for index, (name, each) in enumerate(zip(_names(structures), structures, strict=True))
    ]
    if contents.opened is None and len(graphs) == 2:
        view = opening_view(graphs[0].id, graphs[1].id)
    else:
        view = opening_view(graphs[structures.index(contents.opened or structures[0])].id)
    results = replace(_results(contents, graphs), training=training)
    return render_html(gather(graphs, contents.notes, results), view)


def _results(contents: Contents, graphs: list[ExportedGraph]) -> ExportedResults:
    placed = list(zip_longest(graphs, contents.places))
    if contents.sweep:
        return ExportedResults(
            contents.sweep, {graph.id: place for graph, place in placed if place}
        )
    held = {
        graph.id: (
            place._replace(run=graph.run) if place else graph.without_results(),
            graph.documents,
        )
        for graph, place in placed
    }
    return results_of(held, contents.neighbours)


def _names(structures: list[Structure]) -> list[tuple[str, str]]:
    """The run and label of each, with as little of its path as tells it from the others."""
    origins = [structure._provenance for structure in structures]
    places = [origin.place for origin in origins]
    names = [(distinct_tail(origin.place, places), origin.label) for origin in origins]
    if len(set(names)) < len(names):
        return [(f"{index + 1}: {run}", label) for index, (run, label) in enumerate(names)]
    return names


@collector_paused()
def _picture_of(source: Structure | Diff) -> pictures.Picture:
    if isinstance(source, Structure):
        return pictures.model_picture(source._documents.model())
    a, b = _sides_of(source)
    (run_a, label_a), (run_b, label_b) = _names([a, b])
    names = [run_a, run_b] if run_a != run_b else [f"{run_a} · {label_a}", f"{run_b} · {label_b}"]
    document = compare_document(a._documents, b._documents, source._comparison)
    return pictures.comparison_picture(document, names)


def _sides_of(found: Diff) -> list[Structure]:
    if found._structures is None:
        raise GraphError("a stored description or fingerprint holds no graph to draw")
    return found._structures


def notebook_png(source: Structure | Diff) -> bytes | None:
    """None without the pictures extra."""
    try:
        return _picture_of(source).png()
    except ModuleNotFoundError:
        return None


def notebook_html(source: Structure | Diff) -> str:
    """The viewer in a frame, which keeps its styles and keys apart from the notebook's.

    A picture, or else text, lies under the frame. It shows where frames are removed or scripts do
    not run, as on GitHub and in a notebook that is not trusted.
    """
    structures = [source] if isinstance(source, Structure) else _sides_of(source)
    page = html.escape(page_of(Contents(structures)))
    if source._png is None:
        text = html.escape(str(source))
        still = f'<pre style="max-height: {_FRAME_HEIGHT_PX}px; overflow: auto">{text}</pre>'
    else:
        still = (
            f'<img alt="{html.escape(repr(source))}" '
            f'style="max-width: 100%; max-height: {_FRAME_HEIGHT_PX}px" '
            f'src="data:image/png;base64,{base64.b64encode(source._png).decode()}">'
        )
    cover = "position: absolute; inset: 0; width: 100%; height: 100%; border: 0"
    return (
        f'<div style="position: relative; min-height: {_FRAME_HEIGHT_PX}px">{still}'
        f'<iframe title="Structure" style="{cover}" srcdoc="{page}"></iframe></div>'
    )

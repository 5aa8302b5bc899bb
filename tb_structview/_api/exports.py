"""The viewer and its pictures as files."""

import os
from collections.abc import Sequence
from pathlib import Path

from tb_structview._api.diffs import Diff
from tb_structview._api.exported_runs import places_under, ranks_in, sweep_of
from tb_structview._api.pages import Contents, page_of, picture_of
from tb_structview._api.structures import Structure, load
from tb_structview._collector import collector_paused
from tb_structview._errors import GraphError
from tb_structview._export import pictures
from tb_structview._export.writing import write_atomically
from tb_structview._sources import choose_graph, find_graphs, list_graphs
from tb_structview._wording import printable

# More would make a file too large to send, and slow to open.
MAX_GRAPHS_PER_FOLDER = 16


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
        page = page_of(Contents([*_sides_of(source)]))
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
    if isinstance(source, Diff):
        picture = picture_of(_sides_of(source), source._comparison)
    else:
        picture = picture_of([load(source)])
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


def _sides_of(found: Diff) -> list[Structure]:
    if found._structures is None:
        raise GraphError("a stored description or fingerprint holds no graph to draw")
    return found._structures

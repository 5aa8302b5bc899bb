"""The viewer and the picture of loaded models, for a file or a notebook's cell."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Protocol

from tb_structview._api.provenance import Provenance
from tb_structview._collector import collector_paused
from tb_structview._compare.results import Comparison
from tb_structview._export import pictures
from tb_structview._export.bundle import ExportedGraph, gather
from tb_structview._export.page import opening_view, render_html
from tb_structview._export.results import ExportedResults, results_of
from tb_structview._results.run_graph import RunGraph
from tb_structview._sources.runs import distinct_tail
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.side_by_side.document import compare_document
from tb_structview._views.sweep.table import Sweep

_FRAME_HEIGHT_PX = 640


class Loaded(Protocol):
    """What is needed of a `Structure`, which imports this module to show itself."""

    _provenance: Provenance

    @property
    def warnings(self) -> tuple[str, ...]: ...

    @property
    def _documents(self) -> GraphDocuments: ...


@dataclass
class Contents:
    """What an export will hold."""

    structures: list[Loaded] = field(default_factory=list)
    opened: Loaded | None = None
    notes: list[str] = field(default_factory=list)  # What was left out. They hold no local path.
    # For each structure, if any has one.
    places: list[RunGraph | None] = field(default_factory=list)
    neighbours: list[RunGraph] = field(default_factory=list)  # All graphs under the same paths.
    sweep: Sweep | None = None  # Of a whole folder.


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


def _names(structures: Sequence[Loaded]) -> list[tuple[str, str]]:
    """The run and label of each, with as little of its path as tells it from the others."""
    origins = [structure._provenance for structure in structures]
    places = [origin.place for origin in origins]
    names = [(distinct_tail(origin.place, places), origin.label) for origin in origins]
    if len(set(names)) < len(names):
        return [(f"{index + 1}: {run}", label) for index, (run, label) in enumerate(names)]
    return names


@collector_paused()
def picture_of(sides: Sequence[Loaded], comparison: Comparison | None = None) -> pictures.Picture:
    if comparison is None:
        return pictures.model_picture(sides[0]._documents.model())
    (run_a, label_a), (run_b, label_b) = _names(sides)
    names = [run_a, run_b] if run_a != run_b else [f"{run_a} · {label_a}", f"{run_b} · {label_b}"]
    document = compare_document(sides[0]._documents, sides[1]._documents, comparison)
    return pictures.comparison_picture(document, names)


def notebook_png(sides: Sequence[Loaded], comparison: Comparison | None = None) -> bytes | None:
    """None without the pictures extra."""
    try:
        return picture_of(sides, comparison).png()
    except ModuleNotFoundError:
        return None


def notebook_html(source: object, sides: Sequence[Loaded], png: bytes | None) -> str:
    """The viewer in a frame, which keeps its styles and keys apart from the notebook's.

    A picture, or else text, lies under the frame. It shows where frames are removed or scripts do
    not run, as on GitHub and in a notebook that is not trusted.
    """
    page = html.escape(page_of(Contents(list(sides))))
    if png is None:
        text = html.escape(str(source))
        still = f'<pre style="max-height: {_FRAME_HEIGHT_PX}px; overflow: auto">{text}</pre>'
    else:
        still = (
            f'<img alt="{html.escape(repr(source))}" '
            f'style="max-width: 100%; max-height: {_FRAME_HEIGHT_PX}px" '
            f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        )
    cover = "position: absolute; inset: 0; width: 100%; height: 100%; border: 0"
    return (
        f'<div style="position: relative; min-height: {_FRAME_HEIGHT_PX}px">{still}'
        f'<iframe title="Structure" style="{cover}" srcdoc="{page}"></iframe></div>'
    )

"""Loading one model. Comparing and drawing are imported when used, as many callers need neither."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from tb_structview._analysis import analyse
from tb_structview._analysis.results import Analysis
from tb_structview._api.provenance import Provenance, provenance_of
from tb_structview._collector import collector_paused
from tb_structview._importers import import_graph
from tb_structview._sources import LoggedGraph, choose_graph
from tb_structview._sources.payload import Payload
from tb_structview._wording import counted, printable

if TYPE_CHECKING:
    from tb_structview._views.graph_documents import GraphDocuments


class Structure:
    """One graph, understood as a model. `load` makes these.

    `print` shows the model as a tree, and a notebook shows it in the viewer.
    """

    def __init__(self, analysis: Analysis, provenance: Provenance) -> None:
        self._analysis = analysis
        self._provenance = provenance

    @cached_property
    def fingerprint(self) -> str:
        """A short string that is equal for the same model, and different otherwise."""
        from tb_structview._compare.canonical.fingerprint import fingerprint

        with collector_paused():
            return fingerprint(self._analysis)

    @property
    def trainable_parameters(self) -> int | None:
        """None where the file holds no shapes."""
        return self._analysis.trainable_parameters

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was skipped or repaired in reading the graph."""
        return self._analysis.graph.warnings

    def to_dict(self) -> dict[str, Any]:
        """A description without weights, ready for JSON. `diff` can check it against a graph."""
        from tb_structview._views.description import describe

        with collector_paused():
            return dict(describe(self._analysis, self.fingerprint))

    @cached_property
    def _documents(self) -> "GraphDocuments":
        from tb_structview._views.graph_documents import GraphDocuments

        return GraphDocuments(self._analysis, self._provenance.format)

    def __repr__(self) -> str:
        from tb_structview._parameters import parameters_text

        facts = [self._provenance.format, counted(len(self._analysis.layers), "layer")]
        facts.append(parameters_text(self._analysis.parameters))
        return f"<Structure of {printable(self._provenance.place.name)}: {', '.join(facts)}>"

    def __str__(self) -> str:
        from tb_structview._views.text.summary import summary_text
        from tb_structview._views.text.tables import plain

        with collector_paused():
            return plain(summary_text(self._documents))

    def _repr_html_(self) -> str:
        from tb_structview._api.pages import notebook_html

        return notebook_html(self, [self], self._png)

    def _repr_png_(self) -> bytes | None:
        return self._png

    @cached_property
    def _png(self) -> bytes | None:
        from tb_structview._api.pages import notebook_png

        return notebook_png([self])


def load(source: object, scope: str | None = None) -> Structure:
    """Reads a graph and finds the model in it.

    Args:
        source: A path, a graph's id, an item from `find_graphs`, a `Structure`, a `GraphDef`, or a
            live `tf.Graph`, `ConcreteFunction` or Keras model. Of a run with several graphs the
            newest is taken, an op graph before Keras JSON.
        scope: Keeps only the model under this name scope, with the variables and inputs it uses.

    Raises:
        GraphError: The source holds no graph that can be read, or no such scope.
    """
    return load_in_stages(source, scope, lambda stage: None)


@collector_paused()
def load_in_stages(source: object, scope: str | None, report: Callable[[str], None]) -> Structure:
    if isinstance(source, Structure):
        if scope is None:
            return source
        graph, provenance = source._analysis.graph, source._provenance
    else:
        report("reading")
        payload, provenance = _read(source)
        report("importing")
        graph = import_graph(payload)
    report(f"analysing {counted(len(graph), 'op')}")
    if scope is not None:
        provenance = provenance._replace(label=f"{provenance.label} › {scope}")
    return Structure(analyse(graph, scope), provenance)


def _read(source: object) -> tuple[Payload, Provenance]:
    if isinstance(source, str | os.PathLike):
        source = choose_graph(source)
    if isinstance(source, LoggedGraph):
        return source.read(), provenance_of(source)
    from tb_structview._live import payload_of

    payload = payload_of(source)
    return payload, Provenance(PurePath(payload.origin), "graph", payload.format.value)

"""Where a graph was logged. It is apart from `runs`, which the tab's server need not import."""

from typing import NamedTuple

from tb_structview._sources import LoggedGraph
from tb_structview._sources.locations import Location
from tb_structview._sources.logged_graph import is_minor, op_graph_id


class RunGraph(NamedTuple):
    """Where a graph was logged."""

    id: str
    root: Location | None  # The logdir. None where there are no files, as for a live model.
    folder: str  # Relative to the root.
    run: str  # The folder as it is shown: after the logdir's name, if there are several.
    label: str
    format: str
    preferred: bool
    is_minor: bool = False  # One of a trace's lesser functions, or a SavedModel's other signatures.
    op_graph: str = ""  # For a Keras JSON, the id of the op graph that was logged with it.
    is_saved: bool = False  # As a file of its own, and not logged.

    @classmethod
    def of(cls, graph: LoggedGraph, root: Location | None) -> "RunGraph":
        facts = graph.label, graph.format, graph.preferred, is_minor(graph), op_graph_id(graph)
        return cls(graph.id, root, graph.run, graph.run, *facts, is_saved=graph.step is None)

    def shown(self, path: str) -> str:
        """Another path under the same root, named as `run` is."""
        if path == self.folder:
            return self.run
        prefix = self.run if self.folder == "." else self.run.rpartition(self.folder)[0]
        parts = (prefix.rstrip("/"), path)
        return "/".join(part for part in parts if part not in ("", ".")) or "."

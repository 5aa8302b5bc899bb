"""Reads the results of the runs that are exported from a path."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from tb_structview._analysis.results import Analysis
from tb_structview._api.structures import load
from tb_structview._errors import GraphError
from tb_structview._results.run_graph import RunGraph
from tb_structview._results.runs import Runs
from tb_structview._sources import LoggedGraph, content_digest
from tb_structview._sources.search import FileSearch
from tb_structview._views.sweep.choice import Choice
from tb_structview._views.sweep.table import Sweep


def places_under(source: str | os.PathLike[str], graphs: Sequence[LoggedGraph]) -> list[RunGraph]:
    root = FileSearch(source).root
    return [RunGraph.of(graph, root) for graph in graphs]


def sweep_of(graphs: Sequence[LoggedGraph], places: Sequence[RunGraph]) -> Sweep | None:
    """Of all the graphs, also those that the file has no room for. None if none has a metric."""
    runs = Runs()
    runs.search(places)
    if not any(results and results.metrics for results in map(runs.read, places)):
        return None
    sweep, failed = Sweep(runs), {graph.id for graph in graphs}
    for graph in graphs:
        with suppress(GraphError):
            sweep.add(graph.id, content_digest(graph.read()), partial(_analysis, graph))
            failed.remove(graph.id)
    sweep.search(places, failed)
    return sweep


def ranks_in(sweep: Sweep | None) -> dict[str, int]:
    """By id, highest for the baseline and then the best rows; 1 for a row's further runs."""
    rows = sweep.table(Choice())["rows"] if sweep else []
    return {
        run["graph"]: 1 if place else len(rows) - index + 1
        for index, row in enumerate(rows)
        for place, run in enumerate(row["runs"])
    }


def _analysis(graph: LoggedGraph) -> Analysis:
    return load(graph)._analysis

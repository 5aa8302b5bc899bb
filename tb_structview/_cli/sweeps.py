"""`list --metric` and `--baseline`: the runs under a path, by their edit and their result."""

import math
import os
from typing import NamedTuple

from tb_structview._results.metrics import Metric, metric_key
from tb_structview._results.run_graph import RunGraph
from tb_structview._sources import LoggedGraph, choose_graph
from tb_structview._sources.locations import plain_path
from tb_structview._sources.search import FileSearch
from tb_structview._views.result_documents import SweepDocument
from tb_structview._views.sweep.choice import Choice
from tb_structview._views.sweep.table import Sweep


class SweepOptions(NamedTuple):
    metric: str | None = None
    best: str | None = None  # "lowest" or "highest".
    baseline: str | None = None
    format: str | None = None  # "csv" or "markdown".


def with_baseline(
    path: str, found: list[LoggedGraph], baseline: str | None
) -> tuple[list[LoggedGraph], list[RunGraph]]:
    """The baseline comes first. It is a run's name under the path, or any source."""
    root = FileSearch(path).root
    places = [RunGraph.of(graph, root) for graph in found]
    if baseline is None:
        return found, places
    inside = f"{path.rstrip('/')}/{baseline}"
    is_run = any(f"{graph.run}/".startswith(f"{baseline.rstrip('/')}/") for graph in found)
    source = inside if is_run and not os.path.exists(baseline) else baseline
    chosen = choose_graph(source)
    for index, graph in enumerate(found):
        if _identity(graph) == _identity(chosen):
            return [graph, *found[:index], *found[index + 1 :]], places
    other_root = FileSearch(source).root
    run = other_root.name if chosen.run == "." else f"{other_root.name}/{chosen.run}"
    return [chosen, *found], [RunGraph.of(chosen, other_root)._replace(run=run), *places]


def _identity(graph: LoggedGraph) -> tuple[str, str]:
    return os.path.realpath(plain_path(graph.path)), graph.id.removeprefix(str(graph.path))


def choice_of(
    options: SweepOptions, sweep: Sweep, found: list[LoggedGraph], kept: set[str] | None
) -> Choice:
    return Choice(
        baseline=found[0].id if options.baseline is not None else None,
        metric=options.metric and metric_key(options.metric, sweep.results()),
        higher_is_better=options.best == "highest" if options.best else None,
        graphs=kept,
    )


def result_fields(sweep: Sweep, table: SweepDocument, graph_id: str) -> dict[str, object]:
    """What each object of `--json` gains."""
    choice = table["metric"]
    metric = choice and Metric(choice["key"], choice["higher_is_better"])
    fields: dict[str, object] = {"metric": None, "findings": sweep.findings(graph_id)}
    if metric and (score := sweep.score(graph_id, metric)):
        fields["metric"] = {
            "tag": metric.key,
            "better": "higher" if metric.higher_is_better else "lower",
            **score._asdict(),
            "last": _json_number(score.last),
        }
    return fields


def _json_number(value: float) -> float | str:
    """JSON has no such numbers. `float` in Python and `Number` in JavaScript read these."""
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"

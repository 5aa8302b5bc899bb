"""The table of runs, their curves, and on request their histograms and profiles, for an export."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from tb_structview._export.redaction import redacted
from tb_structview._results.run_graph import RunGraph
from tb_structview._results.runs import Runs
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.result_documents import MetricChoice, SweepDocument
from tb_structview._views.sweep.choice import Choice
from tb_structview._views.sweep.table import Sweep
from tb_structview._views.training import curves_document, training_document

# The file has a table for each baseline and metric that it offers, the likeliest first, until this
# much JSON is spent. It packs to about a tenth.
_TABLE_BYTES = 4 * 1024**2
_MOST_METRICS = 8
# Each further baseline is compared with every model. This many ops take a few seconds.
_COMPARED_OPS = 200_000


@dataclass(frozen=True)
class ExportedResults:
    sweep: Sweep  # It may list more runs than the file holds graphs.
    places: Mapping[str, RunGraph]  # By the id that a graph has in the file.
    training: bool = False
    baseline: str = ""  # With `metric`, the table that the file opens with.
    metric: str = ""


def results_of(
    held: Mapping[str, tuple[RunGraph, GraphDocuments]],
    others: Sequence[RunGraph] = (),
    runs: Runs | None = None,
) -> ExportedResults:
    """A table of the file's own graphs. `others` only decide which folders belong to which."""
    sweep = Sweep(runs or Runs())
    places = {graph_id: place._replace(id=graph_id) for graph_id, (place, _) in held.items()}
    for graph_id, (_, documents) in held.items() if len(held) > 1 else ():
        sweep.add(graph_id, id(documents), partial(getattr, documents, "analysis"))
    unlisted = [other._replace(id="") for other in others]
    sweep.search([*unlisted, *places.values()], failed={""})
    return ExportedResults(sweep, places)


def run_documents(
    results: ExportedResults, held: Mapping[str, GraphDocuments]
) -> Iterator[tuple[str, object]]:
    runs = results.sweep.runs
    for graph_id, place in results.places.items():
        if (curves := curves_document(runs, place))["metrics"]:
            yield f"curves/{graph_id}", curves
        if results.training:
            yield f"training/{graph_id}", training_document(runs, place, held[graph_id])


def sweep_documents(
    results: ExportedResults, held: Mapping[str, GraphDocuments]
) -> dict[str, SweepDocument]:
    """The first is the one that the file opens with."""
    opening = results.baseline if results.baseline in held else "", results.metric
    first = _table(results, *opening)
    metrics = [_metric_name(metric, False) for metric in first["metrics"][:_MOST_METRICS]]
    reversed_metrics = [_metric_name(metric, True) for metric in first["metrics"][:_MOST_METRICS]]
    baselines = [row["runs"][0]["graph"] for row in first["rows"] if row["runs"][0]["graph"]]
    ops = sum(len(documents.analysis.graph) for documents in held.values()) / len(held)
    baselines = baselines[: max(1, int(_COMPARED_OPS / ops / len(first["rows"] or [0])))]
    choices = [
        ("", ""),
        *((opening[0], metric) for metric in metrics),
        *((baseline, opening[1]) for baseline in baselines),
        *((b, m) for m in ["", *metrics, *reversed_metrics] for b in ["", *baselines]),
    ]
    tables = {_key(*opening): first}
    room = max(2, _TABLE_BYTES // len(json.dumps(first)))
    for choice in choices:
        if _key(*choice) not in tables and len(tables) < room:
            tables[_key(*choice)] = _table(results, *choice)
    return tables


def _metric_name(metric: MetricChoice, is_reversed: bool) -> str:
    return f"{'highest' if metric['higher_is_better'] != is_reversed else 'lowest'}:{metric['key']}"


def _key(baseline: str, metric: str) -> str:
    encoded = base64.urlsafe_b64encode(metric.encode(errors="replace")).decode().rstrip("=")
    return f"sweep/{baseline or '-'}/{encoded or '-'}"


def _table(results: ExportedResults, baseline: str, metric: str) -> SweepDocument:
    """A run whose graph the file does not hold gets no id."""
    ids = {place.id: graph_id for graph_id, place in results.places.items()}
    table = results.sweep.table(Choice.of_view(baseline and results.places[baseline].id, metric))
    for row in table["rows"]:
        row["runs"] = [{**run, "graph": ids.get(run["graph"], "")} for run in row["runs"]]
        row["edit"], row["hparams"] = redacted(row["edit"]), list(map(redacted, row["hparams"]))
    table["conclusion"] = redacted(table["conclusion"])
    return table

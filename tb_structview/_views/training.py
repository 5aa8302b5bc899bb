"""The documents about one run: its curves, and its histograms and profiles on the boxes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tb_structview._graph import VariableRole
from tb_structview._results.findings import training_findings
from tb_structview._results.histograms import Histogram, LayerIndex
from tb_structview._results.logged import OpCost, Profile
from tb_structview._results.metrics import offered_metrics, score_of, spaced
from tb_structview._results.profiles import read_profiles
from tb_structview._results.run_graph import RunGraph
from tb_structview._results.runs import Runs
from tb_structview._views.boxes import BoxTable
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.result_documents import (
    BoxSize,
    Cost,
    CurvesDocument,
    HistogramEntry,
    ProfileEntry,
    Quantity,
    TrainingDocument,
)
from tb_structview._views.sweep.scores import curve_of, rounded
from tb_structview._views.sweep.table import finding_entry
from tb_structview._views.timed_boxes import BETWEEN_LAYERS, Phase, TimedBoxes, with_frames

# About one for each two pixels of a panel's chart.
_CURVE_POINTS = 150
_HISTOGRAM_POINTS = 40
_MAX_CURVES = 50


def curves_document(runs: Runs, graph: RunGraph) -> CurvesDocument:
    if (results := runs.read(graph)) is None:
        return {"metrics": []}
    return {
        "metrics": [
            {
                "key": metric.key,
                "higher_is_better": metric.higher_is_better,
                "curve": curve_of(series, metric, _CURVE_POINTS),
                "lowest": score_of(series, higher_is_better=False).best,
                "highest": score_of(series, higher_is_better=True).best,
            }
            for metric in offered_metrics([results])[:_MAX_CURVES]
            for series in [results.metrics[metric.key].series]
        ]
    }


def training_document(runs: Runs, graph: RunGraph, documents: GraphDocuments) -> TrainingDocument:
    results, logdir = runs.read(graph), runs.logdir(graph)
    if results is None or logdir is None:
        return {"histograms": [], "sizes": [], "findings": [], "profiles": [], "problems": []}
    index = LayerIndex(documents.analysis)
    histograms = index.join(results.histograms)
    profiles, faults = read_profiles(logdir, results.trial)
    timed = TimedBoxes(documents.table, profiles[-1].ops) if profiles else None
    return {
        "histograms": [_histogram_entry(histogram, graph) for histogram in histograms],
        "sizes": list(_sizes(histograms, documents.table)),
        "findings": list(map(finding_entry, training_findings(index.layers, histograms, results))),
        "profiles": [_profile_entry(each, timed, documents.table) for each in profiles if timed],
        "problems": [{"source": file, "message": fault} for file, fault in faults.items()],
    }


def _histogram_entry(histogram: Histogram, graph: RunGraph) -> HistogramEntry:
    (quantity, layer, variable), logged, by_step = histogram
    every_step = list(by_step)
    steps = [every_step[at] for at in spaced(len(every_step), _HISTOGRAM_POINTS)]
    points = [by_step[step] for step in steps]
    return {
        "layer": layer,
        "quantity": quantity,
        "variable": variable.name if variable else "",
        "run": graph.shown(logged.folder),
        "tag": logged.tag,
        "steps": steps,
        "low": [rounded(point.low) for point in points],
        "high": [rounded(point.high) for point in points],
        "mean": [rounded(point.mean) for point in points],
        "deviation": [rounded(point.deviation) for point in points],
    }


def _sizes(histograms: Sequence[Histogram], table: BoxTable) -> Iterator[BoxSize]:
    """Over all elements, so that a bias near zero does not hide its kernel."""
    sums: defaultdict[tuple[int, Quantity], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for (quantity, layer, variable), _, points in histograms:
        if variable and variable.role is VariableRole.STATE:
            continue
        last = next(reversed(points.values()))
        elements = max(last.elements, 1)
        for box in {b for site in table.layers[layer]["boxes"] for b in with_frames(table, site)}:
            sums[box, quantity][0] += last.size * last.size * elements
            sums[box, quantity][1] += elements
    for (box, quantity), (squares, elements) in sums.items():
        yield {"box": box, "quantity": quantity, "size": rounded(math.sqrt(squares / elements))}


def _profile_entry(profile: Profile, timed: TimedBoxes, table: BoxTable) -> ProfileEntry:
    costs: defaultdict[int, dict[Phase, OpCost]] = defaultdict(lambda: defaultdict(OpCost))
    total = between = unplaced = OpCost()
    for name, cost in profile.ops.items():
        total = total.plus(cost)
        owner, phase = timed.of(name)
        if owner is None:
            unplaced = unplaced.plus(cost)
        elif owner == BETWEEN_LAYERS:
            between = between.plus(cost)
        for box in with_frames(table, owner):
            costs[box][phase] = costs[box][phase].plus(cost)
    return {
        "name": profile.name,
        "step": profile.step,
        "boxes": [
            {
                "box": box,
                "forward": _cost(phases["forward"]),
                "backward": _cost(phases["backward"]),
                "update": _cost(phases["update"]),
            }
            for box, phases in sorted(costs.items())
        ],
        "total": _cost(total),
        "between": _cost(between),
        "unplaced": _cost(unplaced),
    }


def _cost(cost: OpCost) -> Cost:
    return {"micros": round(cost.micros, 1), "allocated_bytes": cost.allocated_bytes}

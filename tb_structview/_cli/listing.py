"""`list`: the graphs under a path, grouped by model."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

from tb_structview._analysis import analyse
from tb_structview._analysis.results import Analysis
from tb_structview._cli import terminal
from tb_structview._cli.sweeps import SweepOptions, choice_of, result_fields, with_baseline
from tb_structview._collector import collector_paused
from tb_structview._errors import GraphError
from tb_structview._importers import import_graph
from tb_structview._results.runs import Runs
from tb_structview._sources import LoggedGraph, choose_graph, content_digest, list_graphs
from tb_structview._views.documents import ModelGroup
from tb_structview._views.overview import Overview
from tb_structview._views.sweep.table import Sweep
from tb_structview._views.text.sweep import sweep_csv, sweep_markdown, sweep_text
from tb_structview._views.text.tables import Cell, paragraphs, styled, table
from tb_structview._wording import counted, printable

# Takes a graph's id, a digest of its content, and a way to analyse it.
_Add: TypeAlias = Callable[[str, str, Callable[[], Analysis]], None]
_TABLE_WRITERS = {None: sweep_text, "csv": sweep_csv, "markdown": sweep_markdown}


class Filter(NamedTuple):
    kinds: Sequence[str] = ()
    text: str = ""
    min_parameters: int | None = None
    max_parameters: int | None = None

    def keeps(self, graph: LoggedGraph, group: ModelGroup) -> bool:
        size, low, high = group["parameters"], self.min_parameters, self.max_parameters
        names = (graph.run, graph.label, *group["layers"])
        return (
            set(self.kinds) <= set(group["layer_kinds"])
            and (low is None or group["least_parameters"] >= low)
            and (high is None or (size is not None and size <= high))
            and any(self.text.casefold() in name.casefold() for name in names)
        )


class Listed(NamedTuple):
    number: int  # Counted before filtering, so that "model 1" is always the one compared with.
    group: ModelGroup
    graphs: list[LoggedGraph]


def show_listing(path: str, wanted: Filter, ids_only: bool, as_json: bool) -> None:
    found = _find(path)
    if ids_only and wanted == Filter():
        _show_ids(found)
        return
    overview = Overview()
    _analyse_each(found, overview.add_by_content)
    models = _filtered(found, overview.groups(), wanted)
    if as_json:
        terminal.show(terminal.json_bytes(_rows(models)))
    elif ids_only:
        _show_ids([graph for model in models for graph in model.graphs])
    elif models:
        terminal.show(paragraphs(*map(_lines, models), [_total(models)]))
    else:
        terminal.show("No graph matches." if found else f"No graphs in {printable(path)}.")


def show_sweep(
    path: str, wanted: Filter, options: SweepOptions, ids_only: bool, as_json: bool
) -> None:
    found, places = with_baseline(path, _find(path), options.baseline)
    sweep, overview = Sweep(Runs()), Overview(with_differences=as_json)
    needs_groups = as_json or wanted != Filter()

    def add(graph_id: str, content: str, load: Callable[[], Analysis]) -> None:
        if needs_groups:
            overview.add_by_content(graph_id, content, load)
        sweep.add(graph_id, content, load)

    failed = _analyse_each(found, add)
    models = _filtered(found, overview.groups(), wanted)
    with terminal.progress("reading results"), collector_paused():
        sweep.search(places, failed)
        kept = {graph.id for model in models for graph in model.graphs}
        document = sweep.table(choice_of(options, sweep, found, kept if needs_groups else None))
    for problem in document["problems"]:
        terminal.warn(f"{problem['source']}: {problem['message']}")
    if as_json:
        rows = [row | result_fields(sweep, document, str(row["id"])) for row in _rows(models)]
        terminal.show(terminal.json_bytes(rows))
    elif ids_only:
        for run in (run for row in document["rows"] for run in row["runs"]):
            terminal.show(printable(run["graph"]))
    elif document["rows"] or options.format == "csv":
        terminal.show(_TABLE_WRITERS[options.format](document))
    else:
        terminal.show("No graph matches." if found else f"No graphs in {printable(path)}.")


def _filtered(found: list[LoggedGraph], groups: list[ModelGroup], wanted: Filter) -> list[Listed]:
    by_id = {graph.id: graph for graph in found}
    models = []
    for number, group in enumerate(groups, 1):
        members = (by_id[graph_id] for graph_id in group["graphs"])
        if graphs := [graph for graph in members if wanted.keeps(graph, group)]:
            models.append(Listed(number, group, graphs))
    return models


def _find(path: str) -> list[LoggedGraph]:
    with terminal.progress(f"searching {path}"):
        listing = list_graphs(path)
    if listing.problems and not listing.graphs:
        choose_graph(path)  # Raises, with the cause.
    for problem in listing.problems:
        terminal.warn(f"{problem.source}: {problem.message}")
    return listing.graphs


def _analyse_each(graphs: list[LoggedGraph], add: _Add) -> set[str]:
    """Returns the ids of those that failed, unless all did."""
    errors: dict[str, GraphError] = {}
    with terminal.progress("") as set_stage:
        for done, graph in enumerate(graphs):
            set_stage(f"{terminal.bar(done, len(graphs))} {graph.run}")
            try:
                with collector_paused():
                    add(graph.id, content_digest(graph.read()), partial(_analysis, graph))
            except GraphError as error:
                errors[graph.id] = error
    if errors and len(errors) == len(graphs):
        raise errors[graphs[0].id]
    for skipped in errors.values():
        terminal.warn(str(skipped))
    return set(errors)


@lru_cache(maxsize=1)  # The overview and the sweep ask in turn.
def _analysis(graph: LoggedGraph) -> Analysis:
    return analyse(import_graph(graph.read()))


def _show_ids(graphs: list[LoggedGraph]) -> None:
    for graph in graphs:
        terminal.show(printable(graph.id))


def _rows(models: list[Listed]) -> list[dict[str, object]]:
    return [
        {
            "id": graph.id,
            "run": graph.run,
            "label": graph.label,
            "format": graph.format,
            "step": graph.step,
            "preferred": graph.preferred,
            "model": number,
            "fingerprint": group["other_fingerprints"].get(graph.id, group["fingerprint"]),
            "parameters": group["all_parameters"],
            "trainable_parameters": group["trainable_parameters"],
            "layer_count": group["layer_count"],
            "layer_kinds": group["layer_kinds"],
            "difference": group["difference"],
        }
        for number, group, graphs in models
        for graph in graphs
    ]


def _lines(model: Listed) -> list[str]:
    number, group, graphs = model
    facts = counted(group["layer_count"], "layer")
    if group["layer_kinds"]:
        facts += f" ({', '.join(group['layer_kinds'])})"
    facts += f", {group['parameters_text']}"
    lines = [f"{styled(f'Model {number}', 'strong')}: {facts}"]
    if group["difference"]:
        lines.append(f"  {styled('against model 1: ' + group['difference'], 'notice')}")
    rows = [
        [
            Cell("" if graph.label == graph.path.name else graph.label),
            Cell(graph.format, "faint"),
            Cell(graph.id, "accent"),
        ]
        for graph in graphs
    ]
    return lines + [f"  {row}" for row in table(rows)]


def _total(models: list[Listed]) -> str:
    graph_count = sum(len(model.graphs) for model in models)
    return f"{counted(graph_count, 'graph')}, {counted(len(models), 'model')}"

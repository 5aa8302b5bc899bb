"""Turns what a user names (a folder, a file, a URL or a graph's id) into graphs."""

import os
from dataclasses import replace

from tb_structview._sources.faults import blaming, graph_error
from tb_structview._sources.logged_graph import (
    LoggedGraph,
    preferred_index,
    read_payload,
    source_name,
)
from tb_structview._sources.payload import Format, Payload
from tb_structview._sources.runs import Listing
from tb_structview._sources.search import FileSearch
from tb_structview._sources.walking import is_graph_file_name

_NO_GRAPH = "holds no graph; log one with tb_structview.log_graph, tf.summary.graph or add_graph"


def list_graphs(source: str | os.PathLike[str]) -> Listing:
    """Every graph, and every file that could not be read."""
    return _search(source)[0]


def find_graphs(path: str | os.PathLike[str]) -> list[LoggedGraph]:
    """Lists every graph in a file or under a folder, run by run, without parsing any.

    A path that holds no graph gives an empty list; `load` on the same path says why.

    Raises:
        GraphError: If the path does not exist.
    """
    return list_graphs(path).graphs


def choose_graph(source: str | os.PathLike[str]) -> LoggedGraph:
    """The graph that a path stands for. Of several runs, the folder's own or else the newest."""
    listing, search = _search(source)
    if not listing.graphs:
        raise graph_error(os.fspath(source), _why_none(listing, search))
    choices = [graph for graph in listing.graphs if graph.preferred] or listing.graphs
    own = [graph for graph in choices if graph.run == "."]
    chosen = own[0] if own else choices[preferred_index([graph._entry for graph in choices])]
    warnings = [
        f"Skipped {problem.source}: {problem.message}."
        for problem in listing.problems
        if problem.source != source_name(chosen)
    ]
    if len(choices) > 1:
        taken = "the top folder's" if own else f"the newest, {chosen.run}"
        warnings.append(f"The folder holds {len(choices)} runs with graphs; this is {taken}.")
    alike = [g for g in listing.graphs if (g.run, g.format) == (chosen.run, chosen.format)]
    # A SavedModel's signatures and a trace's functions are parts of one model: no warning.
    if len(alike) > 1 and chosen._entry.format not in (Format.SAVED_MODEL, Format.TRACE):
        warnings.append(f"The run holds {len(alike)} graphs; this is the newest.")
    return replace(chosen, _warnings=(*chosen._warnings, *warnings))


def read_source(source: str | os.PathLike[str] | LoggedGraph) -> Payload:
    graph = source if isinstance(source, LoggedGraph) else choose_graph(source)
    return read_payload(graph, graph.id)


def _search(source: str | os.PathLike[str]) -> tuple[Listing, FileSearch]:
    name = os.fspath(source)
    if not name or "\0" in name:
        raise graph_error(repr(name), "is not a path")
    search, listing = FileSearch(source), Listing()
    with blaming(name):
        for run in search.runs():
            listing.graphs += run.graphs
            listing.problems += run.problems
    return listing, search


def _why_none(listing: Listing, search: FileSearch) -> str:
    if search.root in search.files:
        return listing.problems[0].message if listing.problems else _NO_GRAPH
    if listing.problems:
        return f"{listing.problems[0].source}: {listing.problems[0].message}"
    if not any(file.is_event_log for file in search.files.values()):
        for path, file in search.files.items():
            if file.other_kind and is_graph_file_name(path.name):
                return f"holds no graph: {path.name} {file.other_kind}"
    return _NO_GRAPH

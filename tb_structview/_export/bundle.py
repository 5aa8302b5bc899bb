"""Gathers the documents that the viewer would fetch from the plugin."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from tb_structview._compare import compare
from tb_structview._export.redaction import redact_attributes, redact_comparison, redacted
from tb_structview._views import GraphDocuments, compare_document
from tb_structview._views.documents import CatalogDocument, OverviewDocument
from tb_structview._views.overview import Overview

# Each pair is stored in both directions, and each direction holds both drawings.
MAX_PAIRS = 15


@dataclass(frozen=True)
class ExportedGraph:
    id: str
    run: str
    label: str
    documents: GraphDocuments


def gather(graphs: Sequence[ExportedGraph], notes: Sequence[str] = ()) -> dict[str, object]:
    """A graph that is given twice is listed once, and compared with itself."""
    pairs = [(graphs[a], graphs[b]) for a, b in _compared_pairs(len(graphs))]
    graphs = list({graph.id: graph for graph in graphs}.values())
    if len(pairs) < len(graphs) * (len(graphs) - 1) // 2:
        notes = [*notes, "This file compares each graph with the one before it, not every pair."]
    documents: dict[str, object] = {
        "catalog": _catalog(graphs, notes),
        "overview": _overview(graphs),
    }
    for graph in graphs:
        documents[f"model/{graph.id}"] = graph.documents.model()
        documents[f"variables/{graph.id}"] = graph.documents.variables()
        documents[f"ops/{graph.id}"] = graph.documents.ops()
        for page in range(graph.documents.page_count):
            documents[f"attributes/{graph.id}/{page}"] = redact_attributes(
                graph.documents.attributes(page)
            )
    for first, second in pairs:
        for a, b in (first, second), (second, first):
            comparison = compare(a.documents.analysis, b.documents.analysis)
            documents[f"compare/{a.id}/{b.id}"] = redact_comparison(
                compare_document(a.documents, b.documents, comparison)
            )
    return documents


def _compared_pairs(count: int) -> list[tuple[int, int]]:
    every_pair = list(combinations(range(count), 2))
    return every_pair if len(every_pair) <= MAX_PAIRS else list(pairwise(range(count)))


def _catalog(graphs: Sequence[ExportedGraph], notes: Sequence[str]) -> CatalogDocument:
    newest = {graph.run: graph.id for graph in graphs}
    return {
        "graphs": [
            {
                "id": graph.id,
                "run": graph.run,
                "label": graph.label,
                "format": graph.documents.model()["format"],
                "preferred": newest[graph.run] == graph.id,
                "revision": "",
            }
            for graph in graphs
        ],
        "problems": [],
        "notes": list(notes),
        "scanning": False,
    }


def _overview(graphs: Sequence[ExportedGraph]) -> OverviewDocument:
    overview = Overview()
    for graph in graphs:
        overview.add(graph.id, graph.documents.analysis)
    groups = overview.groups()
    for group in groups:
        group["difference"] = redacted(group["difference"])
    return {"groups": groups, "problems": [], "done": len(graphs), "total": len(graphs)}

"""Gathers the documents that the viewer would fetch from the plugin."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from tb_structview._compare.modes import compare
from tb_structview._export.redaction import redact_attributes, redact_comparison
from tb_structview._export.results import (
    ExportedResults,
    results_of,
    run_documents,
    sweep_documents,
)
from tb_structview._results.run_graph import RunGraph
from tb_structview._views.documents import CatalogDocument
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.side_by_side.document import compare_document

# Each pair is stored in both directions, and each direction holds both drawings.
MAX_PAIRS = 15


@dataclass(frozen=True)
class ExportedGraph:
    id: str
    run: str
    label: str
    documents: GraphDocuments

    def without_results(self) -> RunGraph:
        return RunGraph(self.id, None, self.run, self.run, self.label, "", preferred=True)


def gather(
    graphs: Sequence[ExportedGraph],
    notes: Sequence[str] = (),
    results: ExportedResults | None = None,
) -> dict[str, object]:
    """A graph that is given twice is listed once, and compared with itself."""
    pairs = [(graphs[a], graphs[b]) for a, b in _compared_pairs(len(graphs))]
    graphs = list({graph.id: graph for graph in graphs}.values())
    held = {graph.id: graph.documents for graph in graphs}
    results = results or results_of({g.id: (g.without_results(), g.documents) for g in graphs})
    tables = sweep_documents(results, held) if len(graphs) > 1 else {}
    if len(pairs) < len(graphs) * (len(graphs) - 1) // 2:
        table, partner = next(iter(tables.values())), "the one before it"
        baseline = table["metric"] and table["rows"][0]["runs"][0]["graph"]
        if first := next((graph for graph in graphs if graph.id == baseline), None):
            pairs, partner = [(first, g) for g in graphs if g is not first], "the baseline"
        notes = [*notes, f"This file compares each graph with {partner}, not every pair."]
    documents: dict[str, object] = {"catalog": _catalog(graphs, notes), **tables}
    documents.update(run_documents(results, held))
    for graph in graphs:
        documents[f"model/{graph.id}"] = graph.documents.model()
        documents[f"variables/{graph.id}"] = graph.documents.variables()
        documents[f"cost/{graph.id}"] = graph.documents.cost()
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

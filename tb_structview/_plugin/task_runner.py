"""Makes the document that each task asks for. Runs in the worker process.

The first drawing waits for this module, so all else is imported when it is used.
"""

import threading
from http import HTTPStatus
from typing import TYPE_CHECKING

from tb_structview._plugin import tasks
from tb_structview._plugin.analyses import Analyses, Report
from tb_structview._plugin.tasks import Reply, Subject
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.overview import Overview

if TYPE_CHECKING:
    from tb_structview._plugin.result_runner import ResultRunner

_GRAPH_DOCUMENTS = {
    "model": GraphDocuments.model,
    "variables": GraphDocuments.variables,
    "ops": GraphDocuments.ops,
    "cost": GraphDocuments.cost,
}


class TaskRunner:
    def __init__(self) -> None:
        self._analyses = Analyses()
        self._overview = Overview()
        self._result_runner: ResultRunner | None = None
        self._lock = threading.Lock()

    @property
    def _results(self) -> "ResultRunner":
        from tb_structview._plugin.result_runner import ResultRunner

        with self._lock:
            self._result_runner = self._result_runner or ResultRunner(self._analyses)
            return self._result_runner

    def run(self, task: tasks.Task, report: Report) -> Reply:
        match task:
            case tasks.GraphTask(document, subject):
                documents = self._analyses.documents(subject, report)
                report("Drawing", 0.8)
                return Reply.of_document(_GRAPH_DOCUMENTS[document](documents))
            case tasks.AttributesTask(subject, page):
                documents = self._analyses.documents(subject, report)
                if page >= documents.page_count:
                    return Reply.of_error(f"There is no page {page}.", HTTPStatus.NOT_FOUND)
                return Reply.of_document(documents.attributes(page))
            case tasks.CompareTask():
                return self._compare(task, report)
            case tasks.ExportTask():
                return self._export(task, report)
            case tasks.AddToOverviewTask():
                return self._add_to_overview(task, report)
            case tasks.OverviewGroupsTask():
                return Reply.of_document(self._overview.groups())
            case _:
                return self._results.run(task, report)

    def _compare(self, task: tasks.CompareTask, report: Report) -> Reply:
        from tb_structview._compare.modes import compare
        from tb_structview._views.side_by_side.document import compare_document

        a = self._analyses.documents(task.a, _share(report, 0.0, 0.35))
        b = self._analyses.documents(task.b, _share(report, 0.35, 0.7))
        report("Comparing", 0.7)
        comparison = compare(a.analysis, b.analysis)
        report("Drawing", 0.85)
        return Reply.of_document(compare_document(a, b, comparison))

    def _export(self, task: tasks.ExportTask, report: Report) -> Reply:
        from tb_structview._export.bundle import ExportedGraph, gather
        from tb_structview._export.page import opening_view, render_html

        graphs = []
        for subject in task.subjects:
            documents, graph = self._analyses.documents(subject, report), subject.listed.graph
            graphs.append(ExportedGraph(subject.key, graph.run, graph.label, documents))
        view = task.view or opening_view(*(graph.id for graph in graphs))
        documents_by_key = gather(graphs, results=self._results.exported(task, graphs))
        return Reply.of_text(render_html(documents_by_key, view))

    def _add_to_overview(self, task: tasks.AddToOverviewTask, report: Report) -> Reply:
        if task.is_first:
            self._overview = Overview()
        listed = task.listed
        self._overview.add_by_content(
            listed.id,
            self._analyses.content_key(listed),
            lambda: self._analyses.documents(Subject(listed.id, listed), report).analysis,
        )
        return Reply.of_document(None)


def _share(report: Report, start: float, end: float) -> Report:
    return lambda stage, fraction: report(stage, start + (end - start) * fraction)

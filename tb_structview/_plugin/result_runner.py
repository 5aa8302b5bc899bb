"""Makes the documents about what runs logged. Runs in the worker process."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tb_structview._errors import GraphError
from tb_structview._export.bundle import ExportedGraph
from tb_structview._export.results import ExportedResults, results_of
from tb_structview._plugin import tasks
from tb_structview._plugin.analyses import Analyses, Report
from tb_structview._plugin.tasks import ListedGraph, Reply, Subject
from tb_structview._results.runs import Runs
from tb_structview._views.sweep.choice import Choice
from tb_structview._views.sweep.table import Sweep
from tb_structview._views.training import curves_document, training_document


class ResultRunner:
    def __init__(self, analyses: Analyses) -> None:
        self._analyses = analyses
        self._runs = Runs()
        self._sweep = Sweep(self._runs)

    def run(self, task: tasks.ResultTask, report: Report) -> Reply:
        match task:
            case tasks.AddToSweepTask(listed, is_first):
                if is_first:
                    self._sweep = Sweep(self._runs)
                self._add(self._sweep, listed)
                return Reply.of_document(None)
            case tasks.SweepTask():
                sweep = self._sweep
                sweep.search(task.graphs, task.failed)
                table = sweep.table(Choice.of_view(task.baseline, task.metric), task.seconds)
                told = {problem["source"] for problem in task.problems}
                others = [problem for problem in table["problems"] if problem["source"] not in told]
                return Reply.of_document({**table, "problems": [*task.problems, *others]})
            case tasks.RunTask(document, subject, graphs):
                graph = subject.listed.run_graph
                self._runs.search(graphs)
                if document == "curves":
                    return Reply.of_document(curves_document(self._runs, graph))
                documents = self._analyses.documents(subject, report)
                return Reply.of_document(training_document(self._runs, graph, documents))

    def exported(self, task: tasks.ExportTask, graphs: Sequence[ExportedGraph]) -> ExportedResults:
        held = {
            graph.id: (subject.listed.run_graph, graph.documents)
            for subject, graph in zip(task.subjects, graphs, strict=True)
        }
        if not task.listed:
            return replace(results_of(held, task.graphs), training=task.training)
        sweep, failed = Sweep(self._runs), {graph.id for graph in task.graphs}
        for listed in task.listed:
            with suppress(GraphError):
                self._add(sweep, listed)
                failed.discard(listed.id)
        sweep.search(task.graphs, failed)
        places = {graph_id: place for graph_id, (place, _) in held.items()}
        return ExportedResults(sweep, places, task.training, *task.table)

    def _add(self, sweep: Sweep, listed: ListedGraph) -> None:
        subject = Subject(listed.id, listed)
        sweep.add(
            listed.id,
            self._analyses.content_key(listed),
            lambda: self._analyses.documents(subject, lambda *progress: None).analysis,
        )

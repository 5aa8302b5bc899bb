"""Answers for what runs logged. These files grow, so unlike a graph's documents none is cached."""

from __future__ import annotations

from http import HTTPStatus
from typing import TYPE_CHECKING

from tb_structview._plugin import tasks
from tb_structview._plugin.catalog import Catalog
from tb_structview._plugin.jobs import Jobs
from tb_structview._plugin.overview import GraphFeeder
from tb_structview._plugin.tasks import Reply, Subject
from tb_structview._plugin.worker import Worker
from tb_structview._results.run_graph import RunGraph

if TYPE_CHECKING:
    from tb_structview._views.documents import ProgressDocument

_STARTING: ProgressDocument = {"stage": "Reading the runs", "fraction": 0.0}


class ResultRoutes:
    def __init__(self, catalog: Catalog, worker: Worker, jobs: Jobs) -> None:
        self._catalog = catalog
        self._worker = worker
        self._feeder = GraphFeeder(worker, jobs, tasks.AddToSweepTask)

    def sweep(self, baseline: str, metric: str, seconds: float) -> Reply:
        """As much of the table as is ready after about `seconds`, or longer if it is large."""
        graphs = self._catalog.graphs()
        added, failed, seconds = self._feeder.feed(graphs, seconds / 2)
        task = tasks.SweepTask(
            self.run_graphs(),
            frozenset(listed.id for listed in failed),
            (*self._catalog.document(scanning=False)["problems"], *failed.values()),
            baseline,
            metric,
            seconds,
        )
        if len(failed) == len(graphs):
            return self._worker.run(task)
        reply = self._feeder.ask(task) if added else None
        return reply or Reply.of_document(_STARTING, HTTPStatus.ACCEPTED)

    def of_run(self, document: str, subject: Subject) -> Reply:
        return self._worker.run(tasks.RunTask(document, subject, self.run_graphs()))

    def run_graphs(self) -> tuple[RunGraph, ...]:
        return tuple(listed.run_graph for listed in self._catalog.graphs())

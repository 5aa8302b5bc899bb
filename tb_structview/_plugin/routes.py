"""Answers requests under `v1/`. They name graphs by id, and never reach the file system."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import IO, TYPE_CHECKING

from tb_structview._plugin import tasks
from tb_structview._plugin.catalog import Catalog, catalog_entry
from tb_structview._plugin.jobs import Jobs
from tb_structview._plugin.opened_files import OpenedFiles
from tb_structview._plugin.overview import GraphFeeder, overview_document
from tb_structview._plugin.results import ResultRoutes
from tb_structview._plugin.tasks import Refusal, Reply, Subject
from tb_structview._plugin.worker import Worker
from tb_structview._sources.logged_graph import stored_size

if TYPE_CHECKING:
    from tb_structview._views.documents import CatalogDocument, ProgressDocument

# A request is held this long, so that quick work answers at once and asking again adds no lag.
HOLD_SECONDS = 1.0
# A larger graph takes too much memory to analyse for someone who may never open the tab.
_LARGEST_WARMED_BYTES = 64 * 1024**2
_MAX_EXPORTED_RUNS = 16
_SCOPE = re.compile(r"[A-Za-z0-9_-]+")
_PAGE = re.compile(r"[0-9]{1,9}")
_STILL_LISTING: ProgressDocument = {"stage": "Looking for graphs", "fraction": 0.0}


class _StillListing(Exception):
    reply = Reply.of_document(_STILL_LISTING, HTTPStatus.ACCEPTED)


class Routes:
    def __init__(self, catalog: Catalog, worker: Worker) -> None:
        self._catalog = catalog
        self._opened = OpenedFiles()
        self._jobs = Jobs(worker)
        self._overview = GraphFeeder(worker, self._jobs, tasks.AddToOverviewTask)
        self._results = ResultRoutes(catalog, worker, self._jobs)

    def warm_up(self) -> None:
        """Analyses the graph that the tab opens with, while TensorBoard's page is loading."""
        self._catalog.wait_for_anything(timeout=None)
        listed = next((item for item in self._catalog.graphs() if item.graph.preferred), None)
        if listed and stored_size(listed.graph) <= _LARGEST_WARMED_BYTES:
            self._jobs.reply(tasks.GraphTask("model", Subject(listed.id, listed)), timeout=0)

    def reply(self, key: str, query: Mapping[str, str]) -> Reply:
        try:
            if key == "catalog":
                scanning = not self._catalog.refresh(HOLD_SECONDS)
                document = self._catalog.document(scanning)
                opened = self._opened.graphs(query.get("opened", "").split(","))
                document["graphs"] += map(catalog_entry, opened)
                return Reply.of_document(document)
            if key == "overview":
                return self._reply_overview()
            if key == "export":  # A download cannot ask again, so it waits.
                return self._jobs.reply(self._export_task(query), timeout=None)
            return self._reply_results(key) or self._jobs.reply(self._task(key), HOLD_SECONDS)
        except (Refusal, _StillListing) as error:
            return error.reply

    def open_file(self, name: str, size: int, body: IO[bytes]) -> Reply:
        try:
            key = self._opened.add(name, size, body)
        except Refusal as error:
            return error.reply
        graphs = list(map(catalog_entry, self._opened.graphs([key])))
        document: CatalogDocument = {
            "graphs": graphs,
            "problems": [],
            "notes": [],
            "scanning": False,
        }
        return Reply.of_document(document)

    def close_file(self, key: str) -> Reply:
        self._opened.close(key)
        return Reply(HTTPStatus.NO_CONTENT, b"")

    def _reply_overview(self) -> Reply:
        self._wait_for_first_scan()
        graphs = self._catalog.graphs()
        return Reply.of_document(overview_document(self._overview, graphs, HOLD_SECONDS / 2))

    def _reply_results(self, key: str) -> Reply | None:
        match key.split("/"):
            case ["sweep", baseline, metric]:
                self._wait_for_first_scan()
                chosen = "" if metric == "-" else _decode(metric, "metric")
                return self._results.sweep(baseline, chosen, HOLD_SECONDS)
            case ["curves" | "training" as document, graph]:
                self._wait_for_first_scan()
                return self._results.of_run(document, self._subject(graph))
        return None

    def _wait_for_first_scan(self) -> None:
        if not self._catalog.wait_for_scans(1, HOLD_SECONDS):
            raise _StillListing

    def _task(self, key: str) -> tasks.Task:
        match key.split("/"):
            case ["model" | "variables" | "ops" | "cost" as document, graph]:
                return tasks.GraphTask(document, self._subject(graph))
            case ["attributes", graph, page] if _PAGE.fullmatch(page):
                return tasks.AttributesTask(self._subject(graph), int(page))
            case ["compare", a, b]:
                return tasks.CompareTask(self._subject(a), self._subject(b))
        raise Refusal("There is no such document.", HTTPStatus.NOT_FOUND)

    def _export_task(self, query: Mapping[str, str]) -> tasks.ExportTask:
        if not query.get("graph"):
            raise Refusal("An export needs a graph.")
        runs = query.get("runs", "").split(",")[:_MAX_EXPORTED_RUNS] if query.get("runs") else []
        keys = runs or filter(None, [query["graph"], query.get("other")])
        subjects = tuple(self._subject(key, waits=True) for key in keys)
        return tasks.ExportTask(
            subjects,
            query.get("view"),
            self._results.run_graphs(),
            listed=tuple(self._catalog.graphs()) if runs else (),
            table=(query.get("baseline", ""), query.get("metric", "")),
            training=bool(query.get("training")),
        )

    def _subject(self, key: str, waits: bool = False) -> Subject:
        graph_id, has_scope, scope = key.partition("~")
        listed = self._opened.get(graph_id) or self._catalog.get(graph_id)
        # A link may be opened before its run has been found.
        if listed is None and not self._catalog.refresh(None if waits else HOLD_SECONDS):
            raise _StillListing
        listed = listed or self._catalog.get(graph_id)
        if listed is None:
            message = "There is no such graph. Its file may have been moved, deleted or closed."
            raise Refusal(message, HTTPStatus.NOT_FOUND)
        return Subject(key, listed, _decode(scope, "scope") if has_scope else None)


def _decode(text: str, what: str) -> str:
    with suppress(ValueError):
        if _SCOPE.fullmatch(text):
            return base64.urlsafe_b64decode(f"{text}==").decode()
    raise Refusal(f"A {what} must be UTF-8 in unpadded URL-safe base64.")

"""Fills in the overview one graph at a time, for as long as someone is watching."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING

from tb_structview._plugin.jobs import Jobs
from tb_structview._plugin.tasks import AddToOverviewTask, ListedGraph, OverviewGroupsTask
from tb_structview._plugin.worker import Worker

if TYPE_CHECKING:
    from tb_structview._views.documents import OverviewDocument, Problem

_UNWATCHED_SECONDS = 10.0
# How long the overview waits for work on a graph that someone has opened.
_GIVE_WAY_SECONDS = 2.0


class OverviewBuilder:
    def __init__(self, worker: Worker, jobs: Jobs) -> None:
        self._worker = worker
        self._jobs = jobs
        self._changed = threading.Condition()
        self._wanted: Sequence[ListedGraph] = ()
        self._added: list[ListedGraph] = []
        # These outlast a new start, or a graph that kills the worker would be tried for ever.
        self._failed: dict[ListedGraph, Problem] = {}
        self._worker_starts = 0
        self._watched_until = 0.0
        self._building = False

    def document(self, graphs: Sequence[ListedGraph], timeout: float) -> OverviewDocument:
        with self._changed:
            self._wanted = graphs
            self._failed = {graph: self._failed[graph] for graph in graphs if graph in self._failed}
            self._watched_until = time.monotonic() + _UNWATCHED_SECONDS
            if not self._building:
                self._building = True
                threading.Thread(
                    target=self._build, name="structview-overview", daemon=True
                ).start()
            self._changed.wait_for(lambda: not self._building, timeout)
            added, problems = len(self._added), list(self._failed.values())
        reply = self._worker.run(OverviewGroupsTask()) if added else None
        with self._changed:  # Only now is it known whether the worker has died, and lost them.
            is_sound = reply and reply.status == HTTPStatus.OK and self._is_current()
        return {
            "groups": reply.document() if reply and is_sound else [],
            "problems": problems,
            "done": len(problems) + (added if is_sound else 0),
            "total": len(graphs),
        }

    def _is_current(self) -> bool:
        """New graphs extend an overview. It starts again if one goes, or another comes first."""
        readable = [graph for graph in self._wanted if graph not in self._failed]
        return (
            self._added[:1] == readable[:1]
            and set(self._added) <= set(readable)
            and self._worker_starts == self._worker.starts
        )

    def _build(self) -> None:
        while task := self._next_task():
            self._jobs.wait_until_idle(_GIVE_WAY_SECONDS)
            reply = self._worker.run(task)
            with self._changed:
                if reply.status == HTTPStatus.OK:
                    self._added.append(task.listed)
                else:
                    source = task.listed.source
                    message = reply.document()["error"].removeprefix(f"{source}: ")
                    self._failed[task.listed] = {"source": source, "message": message}
                if task.is_first:
                    self._worker_starts = self._worker.starts

    def _next_task(self) -> AddToOverviewTask | None:
        with self._changed:
            if not self._is_current():
                self._added = []
            done = {*self._added, *self._failed}
            listed = next((graph for graph in self._wanted if graph not in done), None)
            if listed is None or time.monotonic() > self._watched_until:
                self._building = False
                self._changed.notify_all()
                return None
            return AddToOverviewTask(listed, is_first=not self._added)

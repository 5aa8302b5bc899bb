"""Fills in the overview and the sweep's table a graph at a time, while someone is watching."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple

from tb_structview._plugin import tasks
from tb_structview._plugin.jobs import Jobs
from tb_structview._plugin.tasks import ListedGraph, Reply, Task
from tb_structview._plugin.worker import Worker

if TYPE_CHECKING:
    from tb_structview._views.documents import OverviewDocument, Problem

_UNWATCHED_SECONDS = 10.0
# How long this waits for work on a graph that someone has opened.
_GIVE_WAY_SECONDS = 2.0
# A failure may pass, as a lack of memory or a lost connection does.
_RETRY_SECONDS = 60.0
# An answer takes time in proportion to its graphs. So requests are held longer for each so many
# more, or the answers alone would take quadratic time.
_GRAPHS_PER_HOLD = 200


class Progress(NamedTuple):
    added: int
    failed: dict[ListedGraph, Problem]
    seconds: float  # How long a request may now be held.


class GraphFeeder:
    """Hands the worker each graph in turn. `add` makes the task, given whether it is the first."""

    def __init__(
        self, worker: Worker, jobs: Jobs, add: Callable[[ListedGraph, bool], Task]
    ) -> None:
        self._worker, self._jobs, self._add = worker, jobs, add
        self._changed = threading.Condition()
        self._waiting: deque[ListedGraph] = deque()
        self._added: dict[ListedGraph, None] = {}
        # These outlast a new start, or a graph that kills the worker would be tried for ever.
        self._failed: dict[ListedGraph, Problem] = {}
        self._wanted: Sequence[ListedGraph] = ()
        self._worker_starts = 0
        self._watched_until = 0.0
        self._is_feeding = False

    def feed(self, graphs: Sequence[ListedGraph], timeout: float) -> Progress:
        with self._changed:
            # Only after a pause, so that a watcher always sees the end.
            if time.monotonic() > self._watched_until + _RETRY_SECONDS:
                self._failed = {}
            self._wanted = graphs
            timeout *= max(1, len(self._added) / _GRAPHS_PER_HOLD)
            self._watched_until = time.monotonic() + 3 * timeout + _UNWATCHED_SECONDS
            self._plan()
            if self._waiting and not self._is_feeding:
                self._is_feeding = True
                threading.Thread(target=self._run, name="structview-overview", daemon=True).start()
            self._changed.wait_for(lambda: not self._is_feeding, timeout)
            return Progress(len(self._added), dict(self._failed), timeout)

    def ask(self, task: Task) -> Reply | None:
        """None if the worker has died, and lost the graphs that it was given."""
        reply = self._worker.run(task)
        with self._changed:
            return reply if self._worker_starts == self._worker.starts else None

    def _plan(self) -> None:
        """New graphs are added to the rest. All start again if one goes, or another comes first."""
        self._failed = {g: self._failed[g] for g in self._wanted if g in self._failed}
        readable = [graph for graph in self._wanted if graph not in self._failed]
        if (
            list(self._added)[:1] != readable[:1]
            or not self._added.keys() <= set(readable)
            or self._worker_starts != self._worker.starts
        ):
            self._added = {}
        self._waiting = deque(graph for graph in readable if graph not in self._added)

    def _run(self) -> None:
        while listed := self._next():
            added = self._added
            self._jobs.wait_until_idle(_GIVE_WAY_SECONDS)
            reply = self._worker.run(self._add(listed, not added))
            with self._changed:
                if not added:
                    self._worker_starts = self._worker.starts
                if reply.status != HTTPStatus.OK:
                    message = reply.document()["error"].removeprefix(f"{listed.source}: ")
                    self._failed[listed] = {"source": listed.source, "message": message}
                elif added is self._added or not added:
                    self._added[listed] = None
                if added is not self._added or self._worker_starts != self._worker.starts:
                    self._plan()

    def _next(self) -> ListedGraph | None:
        with self._changed:
            while self._waiting and time.monotonic() < self._watched_until:
                listed = self._waiting.popleft()
                if listed not in self._added and listed not in self._failed:
                    return listed
            self._is_feeding = False
            self._changed.notify_all()
            return None


def overview_document(
    feeder: GraphFeeder, graphs: Sequence[ListedGraph], timeout: float
) -> OverviewDocument:
    added, failed, _ = feeder.feed(graphs, timeout)
    reply = feeder.ask(tasks.OverviewGroupsTask()) if added else None
    is_sound = reply is not None and reply.status == HTTPStatus.OK
    return {
        "groups": reply.document() if reply and is_sound else [],
        "problems": list(failed.values()),
        "done": len(failed) + (added if is_sound else 0),
        "total": len(graphs),
    }

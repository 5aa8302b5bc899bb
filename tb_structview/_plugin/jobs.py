"""Gives each task one job, however many requests ask for it, and keeps the replies."""

import math
import threading
import time
from concurrent.futures import wait
from http import HTTPStatus

from tb_structview._plugin.cache import BoundedCache
from tb_structview._plugin.tasks import Reply, Task
from tb_structview._plugin.worker import Job, Worker

CACHE_BYTES = 128 * 1024**2
_BYTES_PER_REPLY = 2048
# A failure is kept for the request that is about to ask again, and no longer: its cause may pass.
_FAILURE_SECONDS = 2.0
# Each job under way holds a graph in memory.
_MAX_JOBS = 8


class Jobs:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._replies: BoundedCache[tuple[Reply, float]] = BoundedCache(CACHE_BYTES)
        self._running: dict[Task, Job] = {}
        self._changed = threading.Condition()

    def reply(self, task: Task, timeout: float | None) -> Reply:
        """The task's reply, or 202 and its progress if that takes longer than `timeout`."""

        def may_go_on() -> bool:
            has_room = task in self._running or len(self._running) < _MAX_JOBS
            return has_room or self._cached(task) is not None

        with self._changed:
            if not self._changed.wait_for(may_go_on, timeout):
                return Reply.of_document(Job().progress, HTTPStatus.ACCEPTED)
            if reply := self._cached(task):
                return reply
            is_new = task not in self._running
            job = self._running.setdefault(task, Job())
        if is_new:
            job.reply.add_done_callback(lambda done: self._finish(task, done.result()))
            self._worker.submit(task, job)
        if not wait([job.reply], timeout).done:
            return Reply.of_document(job.progress, HTTPStatus.ACCEPTED)
        return job.reply.result()

    def wait_until_idle(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._running, timeout)

    def _cached(self, task: Task) -> Reply | None:
        reply, expiry = self._replies.get(task) or (None, 0.0)
        return reply if time.monotonic() < expiry else None

    def _finish(self, task: Task, reply: Reply) -> None:
        lifetime = math.inf if reply.status == HTTPStatus.OK else _FAILURE_SECONDS
        weight = _BYTES_PER_REPLY + len(reply.body)
        with self._changed:
            self._replies.put(task, (reply, time.monotonic() + lifetime), weight)
            del self._running[task]
            self._changed.notify_all()

"""Runs tasks in a child process.

Analysis is pure Python. In TensorBoard's own process it would hold the interpreter's lock against
every other tab, and a graph too large for memory would take TensorBoard down with it.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future
from typing import IO, TYPE_CHECKING

from tb_structview._plugin.shared_stores import SharedStores, StoreCall
from tb_structview._plugin.tasks import READY_LINE, Reply, StoreAnswer, Task
from tb_structview._sources.faults import Unreadable

if TYPE_CHECKING:
    from tb_structview._views.documents import ProgressDocument

# The child gets this process's import path, which a notebook or a launcher may have changed.
# Ctrl-C is for TensorBoard, whose exit ends the child.
_CHILD_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "sys.path[:] = sys.argv[1:]; "
    "from tb_structview._plugin.worker_main import main; main()"
)
WORKER_DIED = Reply.of_error("The analysis stopped unexpectedly, perhaps for lack of memory.")


class Job:
    def __init__(self) -> None:
        self.progress: ProgressDocument = {"stage": "Starting", "fraction": 0.0}
        self.reply: Future[Reply] = Future()


class Worker:
    """Starts its process when first needed, and again if it has died.

    A task that was under way then is tried once more, since another may have been the cause.
    """

    def __init__(self) -> None:
        self.starts = 0
        self._lock = threading.Lock()
        self._child: _Child | None = None
        self._stores = SharedStores()
        self._retrying = threading.Lock()
        self._closes = 0

    def submit(self, task: Task, job: Job) -> None:
        """The job always gets a reply."""
        try:
            data = self._stores.pickle(task)
        except Unreadable as error:
            job.reply.set_result(Reply.of_error(f"The graph cannot be read: {error}"))
            return
        closes = self._closes

        def retry() -> None:
            # One at a time, so that the task that killed the process does not fail the rest again.
            with self._retrying:
                reply = self._send(data, job, closes).result()
            job.reply.set_result(reply)

        def finish(attempt: Future[Reply]) -> None:
            if attempt.result() is WORKER_DIED:
                threading.Thread(target=retry, name="structview-retry", daemon=True).start()
            else:
                job.reply.set_result(attempt.result())

        self._send(data, job, closes).add_done_callback(finish)

    def _send(self, task: bytes, job: Job, closes: int) -> Future[Reply]:
        attempt: Future[Reply] = Future()
        try:
            with self._lock:
                if closes != self._closes:  # Stopped on purpose, so it must not start again.
                    attempt.set_result(WORKER_DIED)
                    return attempt
                if self._child is None or self._child.stopped:
                    self._child = _Child(self._stores)
                    self.starts += 1
                child = self._child
            child.send(task, job, attempt)
        except OSError as error:
            attempt.set_result(Reply.of_error(f"The analysis cannot start: {error.strerror}"))
        return attempt

    def run(self, task: Task) -> Reply:
        job = Job()
        self.submit(task, job)
        return job.reply.result()

    def close(self) -> None:
        with self._lock:
            self._closes += 1
            if self._child is not None:
                self._child.close()
                self._child = None


class _Child:
    def __init__(self, stores: SharedStores) -> None:
        self.stopped = False
        self._stores = stores
        self._process = subprocess.Popen(
            [sys.executable, "-c", _CHILD_PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # NumPy would start a busy thread for each core, though no matrix is multiplied here.
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        assert self._process.stdin and self._process.stdout
        self._input = self._process.stdin
        self._jobs: dict[int, tuple[Job, Future[Reply]]] = {}
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        threading.Thread(
            target=self._receive,
            args=[self._process.stdout],
            name="structview-replies",
            daemon=True,
        ).start()

    def send(self, task: bytes, job: Job, attempt: Future[Reply]) -> None:
        with self._sending:
            if self.stopped:
                attempt.set_result(WORKER_DIED)
                return
            number = next(self._numbers)
            self._jobs[number] = job, attempt
            self._write(number, task)

    def _write(self, number: int, message: bytes | StoreAnswer) -> None:
        with contextlib.suppress(OSError, ValueError):  # It has died, and `_receive` tells the job.
            pickle.dump((number, message), self._input)
            self._input.flush()

    def _answer(self, number: int, call: StoreCall) -> None:
        answer = StoreAnswer(self._stores.answer(call))
        with self._sending:
            self._write(number, answer)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _receive(self, output: IO[bytes]) -> None:
        with output, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            for line in output:
                if line.endswith(READY_LINE):
                    break
            while True:
                number, message = pickle.load(output)
                if isinstance(message, Reply):
                    self._jobs.pop(number)[1].set_result(message)
                elif isinstance(message, StoreCall):
                    threading.Thread(
                        target=self._answer, args=[number, message], daemon=True
                    ).start()
                elif number in self._jobs:
                    self._jobs[number][0].progress = message
        self.close()
        with self._sending, contextlib.suppress(OSError):
            self.stopped = True
            self._input.close()
        for _, attempt in self._jobs.values():
            attempt.set_result(WORKER_DIED)

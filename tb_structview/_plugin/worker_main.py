"""The worker process: takes tasks on standard input, and answers on standard output."""

import contextlib
import itertools
import logging
import os
import pickle
import sys
import threading
from concurrent.futures import Future
from typing import IO

from tb_structview._collector import collector_paused
from tb_structview._errors import GraphError
from tb_structview._plugin.shared_stores import StoreCall, unpickle
from tb_structview._plugin.task_runner import TaskRunner
from tb_structview._plugin.tasks import READY_LINE, Reply, StoreAnswer
from tb_structview._views.documents import ProgressDocument

_log = logging.getLogger(__name__)


class _Server:
    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self._sending = threading.Lock()
        self._runner = TaskRunner()
        self._store_calls: dict[int, Future[object]] = {}
        self._call_numbers = itertools.count()

    def receive(self, number: int, message: bytes | StoreAnswer) -> None:
        if isinstance(message, StoreAnswer):
            self._store_calls.pop(number).set_result(message.result)
        else:  # A thread for each task, so that a small graph does not wait for a large one.
            threading.Thread(target=self._answer, args=[number, message], daemon=True).start()

    def _ask(self, call: StoreCall) -> object:
        number = next(self._call_numbers)
        result = self._store_calls[number] = Future()
        self._send(number, call)
        return result.result()

    def _answer(self, number: int, task: bytes) -> None:
        def report(stage: str, fraction: float) -> None:
            self._send(number, {"stage": stage, "fraction": fraction})

        with collector_paused():
            try:
                reply = self._runner.run(unpickle(task, self._ask), report)
            except GraphError as error:
                reply = Reply.of_error(str(error))
            except MemoryError:
                reply = Reply.of_error("There is not enough memory for this graph.")
            except Exception as error:
                _log.exception("tb-structview failed on a graph")
                reply = Reply.of_error(
                    f"tb-structview failed on this graph ({type(error).__name__}). "
                    "TensorBoard's log has the details; please report them."
                )
            self._send(number, reply)

    def _send(self, number: int, message: Reply | ProgressDocument | StoreCall) -> None:
        with self._sending, contextlib.suppress(OSError):
            pickle.dump((number, message), self._output)
            self._output.flush()


def main() -> None:
    os.write(1, READY_LINE)
    server = _Server(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # A stray print must not land among the replies.
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            server.receive(*pickle.load(sys.stdin.buffer))
    os._exit(0)  # Freeing millions of objects one by one takes seconds.

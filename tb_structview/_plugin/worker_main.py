"""The worker process: takes tasks on standard input, and answers on standard output."""

import contextlib
import logging
import os
import pickle
import signal
import sys
import threading
from typing import IO

from tb_structview._collector import collector_paused
from tb_structview._errors import GraphError
from tb_structview._plugin.tasks import Reply
from tb_structview._plugin.workshop import Workshop
from tb_structview._views.documents import ProgressDocument

_log = logging.getLogger(__name__)


class _Server:
    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self._sending = threading.Lock()
        self._workshop = Workshop()

    def answer(self, number: int, task: bytes) -> None:
        def report(stage: str, fraction: float) -> None:
            self._send(number, {"stage": stage, "fraction": fraction})

        with collector_paused():
            try:
                reply = self._workshop.run(pickle.loads(task), report)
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

    def _send(self, number: int, message: Reply | ProgressDocument) -> None:
        with self._sending, contextlib.suppress(OSError):
            pickle.dump((number, message), self._output)
            self._output.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for TensorBoard, whose exit ends this.
    server = _Server(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # A stray print must not land among the replies.
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            # A thread for each task, so that a small graph does not wait for a large one.
            request = pickle.load(sys.stdin.buffer)
            threading.Thread(target=server.answer, args=request, daemon=True).start()
    os._exit(0)  # Freeing millions of objects one by one takes seconds.

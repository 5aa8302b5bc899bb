"""Analyses each distinct graph once, however many requests and runs share it."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from tb_structview._analysis import analyse
from tb_structview._importers import import_graph
from tb_structview._plugin.cache import BoundedCache
from tb_structview._plugin.tasks import ListedGraph, Subject
from tb_structview._sources import content_digest
from tb_structview._sources.logged_graph import read_payload
from tb_structview._sources.payload import Payload
from tb_structview._views import GraphDocuments
from tb_structview._wording import counted

Report: TypeAlias = Callable[[str, float], None]

CACHE_BYTES = 1024**3
# An analysis with its documents, measured on graphs of 10,000 and 100,000 ops.
_BYTES_PER_OP = 2000
_BYTES_PER_GRAPH = 64 * 1024
_MOST_DIGESTS = 100_000


class _Turn:
    """Lets one task at a time work on a graph, and tells those that wait how far it has got."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.listeners: list[Report] = []

    def report(self, stage: str, fraction: float) -> None:
        for listener in list(self.listeners):
            listener(stage, fraction)


class Digested(NamedTuple):
    digest: str
    payload: Payload | None  # None if the digest was known without reading.


class Analyses:
    def __init__(self) -> None:
        self._documents: BoundedCache[GraphDocuments] = BoundedCache(CACHE_BYTES)
        self._digests: BoundedCache[str] = BoundedCache(_MOST_DIGESTS)
        self._turns: WeakValueDictionary[Hashable, _Turn] = WeakValueDictionary()
        self._lock = threading.Lock()

    def digest(self, listed: ListedGraph, report: Report) -> Digested:
        key = listed.id, listed.revision
        with self._turn(key, report) as report_all:
            if digest := self._digests.get(key):
                return Digested(digest, None)
            report_all("Reading the file", 0.05)
            payload = read_payload(listed.graph, listed.source)
            digest = content_digest(payload)
            self._digests.put(key, digest, weight=1)
            return Digested(digest, payload)

    def documents(
        self, subject: Subject, report: Report, digested: Digested | None = None
    ) -> GraphDocuments:
        listed = subject.listed
        digest, payload = digested or self.digest(listed, report)
        key = digest, subject.scope
        with self._turn(key, report) as report_all:
            if documents := self._documents.get(key):
                return documents
            report_all("Reading ops", 0.15)
            payload = payload or read_payload(listed.graph, listed.source)
            graph = import_graph(payload)
            report_all(f"Finding the model in {counted(len(graph), 'op')}", 0.45)
            documents = GraphDocuments(analyse(graph, subject.scope), payload.format.value)
            weight = _BYTES_PER_GRAPH + _BYTES_PER_OP * len(graph)
            self._documents.put(key, documents, weight)
            return documents

    @contextmanager
    def _turn(self, key: Hashable, report: Report) -> Iterator[Report]:
        with self._lock:
            turn = self._turns.setdefault(key, _Turn())
        turn.listeners.append(report)
        try:
            with turn.lock:
                yield turn.report
        finally:
            turn.listeners.remove(report)

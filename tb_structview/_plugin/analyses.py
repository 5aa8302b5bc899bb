"""Analyses each distinct graph once, however many requests and runs share it."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeAlias
from weakref import WeakValueDictionary

from tb_structview._analysis import analyse
from tb_structview._errors import GraphError
from tb_structview._importers import import_graph
from tb_structview._plugin.cache import BoundedCache
from tb_structview._plugin.tasks import ListedGraph, Subject
from tb_structview._sources import content_digest
from tb_structview._sources.logged_graph import read_payload, stored_size
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._wording import counted

Report: TypeAlias = Callable[[str, float], None]

CACHE_BYTES = 1024**3
# An analysis with its documents, measured on graphs of 10,000 and 100,000 ops.
_BYTES_PER_OP = 2000
_BYTES_PER_GRAPH = 64 * 1024
_MAX_REMEMBERED = 10_000


class _GraphLock:
    """Lets one task at a time work on a graph, and tells those that wait how far it has got."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.listeners: list[Report] = []

    def report(self, stage: str, fraction: float) -> None:
        for listener in list(self.listeners):
            listener(stage, fraction)


class Analyses:
    def __init__(self) -> None:
        self._documents: BoundedCache[GraphDocuments] = BoundedCache(CACHE_BYTES)
        self._digests: BoundedCache[str] = BoundedCache(_MAX_REMEMBERED)
        self._first_of_size: BoundedCache[ListedGraph] = BoundedCache(_MAX_REMEMBERED)
        self._graph_locks: WeakValueDictionary[Hashable, _GraphLock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def documents(self, subject: Subject, report: Report) -> GraphDocuments:
        listed = subject.listed
        report("Reading the file", 0.05)
        key = self.content_key(listed), subject.scope
        with self._working_on(key, report) as report_all:
            if documents := self._documents.get(key):
                return documents
            payload = read_payload(listed.graph, listed.source)
            report_all("Reading ops", 0.15)
            graph = import_graph(payload)
            report_all(f"Finding the model in {counted(len(graph), 'op')}", 0.45)
            documents = GraphDocuments(analyse(graph, subject.scope), payload.format.value)
            weight = _BYTES_PER_GRAPH + _BYTES_PER_OP * len(graph) + stored_size(listed.graph)
            self._documents.put(key, documents, weight)
            return documents

    def content_key(self, listed: ListedGraph) -> Hashable:
        """A key that is equal for equal graphs.

        A digest adds a tenth to the wait for a large graph, so it is made only when two graphs
        have the same size. The first graph of each size is keyed by its id, as are its copies.
        """
        size = stored_size(listed.graph)
        with self._lock:
            first = self._first_of_size.get(size) or listed
            self._first_of_size.put(size, first, weight=1)
        if first != listed:
            digest = self._digest(listed)
            with suppress(GraphError):  # The first may have been damaged, or deleted since.
                if digest == self._digest(first):
                    return first.id, first.revision
            return digest
        return listed.id, listed.revision

    def _digest(self, listed: ListedGraph) -> str:
        key = listed.id, listed.revision
        digest = self._digests.get(key) or content_digest(read_payload(listed.graph, listed.source))
        self._digests.put(key, digest, weight=1)
        return digest

    @contextmanager
    def _working_on(self, key: Hashable, report: Report) -> Iterator[Report]:
        with self._lock:
            graph_lock = self._graph_locks.setdefault(key, _GraphLock())
        graph_lock.listeners.append(report)
        try:
            with graph_lock.lock:
                yield graph_lock.report
        finally:
            graph_lock.listeners.remove(report)

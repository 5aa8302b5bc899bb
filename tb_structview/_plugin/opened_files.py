"""Files that users open in the tab. They are held in memory, and never written to the logdir.

Each has a random key that only its browser knows, so other users of the TensorBoard do not see it.
"""

import secrets
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from http import HTTPStatus
from typing import IO, NamedTuple

from tb_structview import _limits
from tb_structview._plugin.tasks import ListedGraph, Refusal
from tb_structview._sources.containers import InFile, InMemory
from tb_structview._sources.decoding.opening import Stamp
from tb_structview._sources.locations import RemotePath
from tb_structview._sources.logged_graph import revision_of
from tb_structview._sources.search import FileSearch
from tb_structview._sources.stores import MemoryStore
from tb_structview._wording import printable

_ROOT_URL = "opened:///"
_CHUNK_BYTES = 1024**2
_MAX_NAME_CHARACTERS = 200


class _OpenedFile(NamedTuple):
    stores: list[MemoryStore]  # The file itself, and what listing it unpacked.
    graphs: list[ListedGraph]  # Their ids are "<key>-1", "<key>-2" and so on.

    def discard(self) -> None:
        for store in self.stores:
            store.discard()


class OpenedFiles:
    """Past its limits, it drops the file that was used longest ago."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, _OpenedFile] = OrderedDict()
        self._arriving_bytes = 0
        self._lock = threading.Lock()

    def add(self, name: str, size: int, body: IO[bytes]) -> str:
        """Returns the file's key."""
        name = printable(name.rpartition("/")[2][-_MAX_NAME_CHARACTERS:]) or "file"
        with self._room_for(name, size):
            store, key = MemoryStore(_received(name, size, body)), secrets.token_hex(8)
            file = _listed(store, name, key)
            with self._lock:
                self._files[key] = file
                while self._is_over_limits():
                    self._files.popitem(last=False)[1].discard()
        return key

    def close(self, key: str) -> None:
        with self._lock:
            if file := self._files.pop(key, None):
                file.discard()

    def get(self, graph_id: str) -> ListedGraph | None:
        key = graph_id.partition("-")[0]
        with self._lock:
            if key not in self._files:
                return None
            self._files.move_to_end(key)
            return next((each for each in self._files[key].graphs if each.id == graph_id), None)

    def graphs(self, keys: Iterable[str]) -> list[ListedGraph]:
        """Each file is a run of its own, also where two have one name."""
        with self._lock:
            files = [self._files[key] for key in dict.fromkeys(keys) if key in self._files]
        graphs, seen = [], Counter[str]()
        for file in files:
            name = file.graphs[0].source
            seen[name] += 1
            run = _run_name(name, seen[name])
            graphs += [replace(each, graph=replace(each.graph, run=run)) for each in file.graphs]
        return graphs

    def _is_over_limits(self) -> bool:
        held = sum(len(store.data) for file in self._files.values() for store in file.stores)
        return held > _limits.MAX_HELD_BYTES or len(self._files) > _limits.MAX_HELD_FILES

    @contextmanager
    def _room_for(self, name: str, size: int) -> Iterator[None]:
        if size > _limits.MAX_OPENED_BYTES:
            raise Refusal(
                f"{name}: is larger than {_limits.MAX_OPENED_BYTES // 1024**2} MiB, the limit for "
                "opening a file here; put it in the logdir, or run tb-structview view on it",
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            )
        with self._lock:
            if self._arriving_bytes + size > _limits.MAX_OPENED_BYTES:
                message = f"{name}: another large file is being opened; try again in a moment"
                raise Refusal(message, HTTPStatus.TOO_MANY_REQUESTS)
            self._arriving_bytes += size
        try:
            yield
        finally:
            with self._lock:
                self._arriving_bytes -= size


def _received(name: str, size: int, body: IO[bytes]) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (chunk := body.read(min(_CHUNK_BYTES, size - len(data)))):
            raise Refusal(f"{name}: only a part of it arrived")
        data += chunk
    return data


def _listed(store: MemoryStore, name: str, key: str) -> _OpenedFile:
    (listing,) = FileSearch(RemotePath(_ROOT_URL, store, name)).runs()
    if not listing.graphs:
        cause = listing.problems[0].message if listing.problems else "holds no graph"
        raise Refusal(f"{name}: {cause}", HTTPStatus.UNPROCESSABLE_ENTITY)
    graphs = []
    unpacked: dict[bytes, MemoryStore] = {}
    for number, graph in enumerate(listing.graphs, 1):
        entry = graph._entry
        # Such as a .keras file's config. In a store it is counted, and freed with the file.
        if isinstance(entry.container, InMemory):
            data = entry.container.data
            path = RemotePath(_ROOT_URL, unpacked.setdefault(data, MemoryStore(data)), "unpacked")
            entry = replace(entry, container=InFile(path, Stamp.of(path)))
        graph = replace(graph, run=_run_name(name), _entry=entry)
        graphs.append(ListedGraph(f"{key}-{number}", revision_of(graph), name, graph))
    return _OpenedFile([store, *unpacked.values()], graphs)


def _run_name(name: str, number: int = 1) -> str:
    return f"{name} (opened)" if number == 1 else f"{name} (opened, {number})"

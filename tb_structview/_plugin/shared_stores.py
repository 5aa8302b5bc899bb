"""Lets the worker process read the stores of TensorBoard's process.

Only that process has a file that was opened in the tab, or the file systems and credentials that a
notebook has set up. So a task carries a number for each store, and the worker asks for what it
needs. A graph that it has already analysed is not fetched again.
"""

import io
import itertools
import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from tb_structview._sources.stores import Status, Store


class StoreCall(NamedTuple):
    store: int
    method: str
    arguments: tuple[Any, ...]


class SharedStores:
    """The side in TensorBoard's process."""

    def __init__(self) -> None:
        self._numbers: WeakKeyDictionary[Store, int] = WeakKeyDictionary()
        self._counter = itertools.count()
        self._lock = threading.Lock()

    def pickle(self, task: object) -> bytes:
        pickler = _Pickler(output := io.BytesIO())
        pickler.number_of = self._number_of
        pickler.dump(task)
        return output.getvalue()

    def answer(self, call: StoreCall) -> object:
        """The call's result, or its error."""
        with self._lock:
            stores = {number: store for store, number in self._numbers.items()}
        if call.store not in stores:
            return FileNotFoundError()
        try:
            return getattr(stores[call.store], call.method)(*call.arguments)
        except (OSError, MemoryError) as error:
            return error

    def _number_of(self, store: Store) -> int:
        with self._lock:
            return self._numbers.setdefault(store, next(self._counter))


class _Pickler(pickle.Pickler):
    number_of: Callable[[Store], int]

    def persistent_id(self, value: object) -> int | None:
        return self.number_of(value) if isinstance(value, Store) else None


def unpickle(task: bytes, ask: Callable[[StoreCall], object]) -> Any:
    """The side in the worker process."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Store:
            return _StoreProxy(number, ask)

    return Unpickler(io.BytesIO(task)).load()


class _StoreProxy(Store):
    def __init__(self, number: int, ask: Callable[[StoreCall], object]) -> None:
        self._number, self._ask = number, ask

    def status(self, path: str) -> Status:
        return Status(*self._call("status", path))

    def children(self, path: str) -> dict[str, Status]:
        return dict(self._call("children", path))

    def read(self, path: str, start: int, end: int) -> bytes:
        return bytes(self._call("read", path, start, end))

    def _call(self, method: str, *arguments: object) -> Any:
        result = self._ask(StoreCall(self._number, method, arguments))
        if isinstance(result, Exception):
            raise result
        return result

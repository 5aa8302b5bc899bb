"""Files that the operating system cannot open: those behind a URL, and those held in memory."""

import errno
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

# Each of fsspec's file systems has its own names for these facts.
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "modificationTime", "created")
_VERSION_KEYS = ("ino", "ETag", "etag", "generation", "blob_id")


class Status(NamedTuple):
    kind: Literal["file", "folder", "other"]
    size: int = 0
    modified_ns: int = 0
    version: int = 0  # Stands for an inode or an ETag. 0 if the store has none.
    is_link: bool = False


class Store(ABC):
    """Paths are relative to the store's root, which is "". Every failure is an OSError."""

    @abstractmethod
    def status(self, path: str) -> Status: ...

    @abstractmethod
    def children(self, path: str) -> dict[str, Status]: ...

    @abstractmethod
    def read(self, path: str, start: int, end: int) -> bytes: ...


class MemoryStore(Store):
    """One file, under any name."""

    def __init__(self, data: bytes | bytearray) -> None:
        self.data = data

    def discard(self) -> None:
        """Frees the memory, though caches may still refer to the store."""
        self.data = bytearray()

    def status(self, path: str) -> Status:
        return Status("file", len(self.data))

    def children(self, path: str) -> dict[str, Status]:
        return {}

    def read(self, path: str, start: int, end: int) -> bytes:
        return bytes(memoryview(self.data)[start:end])


class FsspecStore(Store):
    """Connects when it is first used."""

    def __init__(self, url: str) -> None:
        self._url = url

    def status(self, path: str) -> Status:
        with _as_os_error():
            system, full_path = self._uncached(path)
            return _status_of(system.info(full_path))

    def children(self, path: str) -> dict[str, Status]:
        with _as_os_error():
            system, folder = self._uncached(path)
            children = {}
            for details in system.ls(folder, detail=True):
                full_path = details["name"].rstrip("/")
                if full_path.strip("/") == folder.strip("/"):  # An object that marks the folder.
                    continue
                status = _status_of(details)
                if details.get("islink") or details["type"] == "link":
                    with suppress(OSError):  # A link to nothing.
                        status = _status_of(system.info(full_path))._replace(is_link=True)
                children[full_path.rpartition("/")[2]] = status
            return children

    def read(self, path: str, start: int, end: int) -> bytes:
        with _as_os_error():
            return bytes(self._opened[0].cat_file(self._full_path(path), start=start, end=end))

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        try:
            from fsspec.core import url_to_fs
            from fsspec.implementations.cached import CachingFileSystem
        except ImportError:
            raise OSError(0, 'a URL needs fsspec; pip install "tb-structview[remote]"') from None
        try:
            system, root = url_to_fs(self._url)
        except (ImportError, ValueError) as error:  # These name the protocol, or its package.
            raise OSError(0, str(error).partition("\n")[0]) from None
        # simplecache:: and its like keep their first copy of a file, and a log grows.
        while isinstance(system, CachingFileSystem):
            system = system.fs
        return system, root

    def _full_path(self, path: str) -> str:
        root = self._opened[1]
        return f"{root.rstrip('/')}/{path}" if root and path else root or path

    def _uncached(self, path: str) -> tuple[Any, str]:
        """Object stores remember listings for ever, and a logdir changes."""
        system = self._opened[0]
        system.invalidate_cache()
        return system, self._full_path(path)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Each file system has errors of its own. Their text is left out, as it may hold a token."""
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "no such file") from None
    except MemoryError:
        raise
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) else None
        raise OSError(0, cause or type(error).__name__) from error


def _status_of(details: Mapping[str, Any]) -> Status:
    time = next((details[key] for key in _TIME_KEYS if details.get(key)), 0)
    version = next((details[key] for key in _VERSION_KEYS if details.get(key)), "")
    facts = int(_seconds(time) * 1e9), zlib.crc32(str(version).encode())
    if details["type"] == "directory":
        # The objects that mark folders are all empty, so their ETags are equal.
        return Status("folder", 0, facts[0], details.get("ino", 0))
    if details["type"] == "file" and details.get("size") is not None:
        return Status("file", details["size"], *facts)
    return Status("other")


def _seconds(time: object) -> float:
    if isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time.replace("Z", "+00:00"))
    if isinstance(time, datetime):
        return time.timestamp()
    return time if isinstance(time, int | float) else 0

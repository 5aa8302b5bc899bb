"""Where a file or folder is: a local path, or a path in a store."""

import io
import os
import re
import stat
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, TypeAlias, cast

from tb_structview._sources.stores import FsspecStore, Status, Store

# fsspec chains file systems, and the first with a path is the one that is walked:
# simplecache::s3://bucket/logs, or zip://logs::s3://bucket/logs.zip.
_URL = re.compile(r"((?:[A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://)(.*?)(::[a-z].*)?", re.S)
# A request takes about as long as a megabyte does to arrive. So reads start small, for files that
# are only sniffed, and grow while they follow one another.
_FIRST_READ_BYTES = 64 * 1024
_READ_GROWTH = 4
_LARGEST_READ_BYTES = 16 * 1024**2
_KEPT_READS = 4


@dataclass(frozen=True)
class RemotePath:
    """The part of `pathlib.Path` that names files. `str` gives its URL."""

    root_url: str
    store: Store = field(compare=False, repr=False)
    inner: str = ""  # Its path in the store.
    # What its folder's listing said, if that is where it came from. It may be out of date.
    listed: Status | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return "".join(self._url_parts())

    def __truediv__(self, name: str) -> "RemotePath":
        return replace(self, inner=f"{self.inner}/{name}" if self.inner else name, listed=None)

    @property
    def name(self) -> str:
        return self.inner.rpartition("/")[2] or plain_path(self).name

    @property
    def parent(self) -> "RemotePath":
        if self.inner:
            return replace(self, inner=self.inner.rpartition("/")[0], listed=None)
        scheme, path, chained = self._url_parts()
        url = f"{scheme}{path.rstrip('/').rpartition('/')[0]}{chained}"
        return RemotePath(url, FsspecStore(url))

    def absolute(self) -> "RemotePath":
        return self

    def _url_parts(self) -> tuple[str, str, str]:
        match = _URL.fullmatch(self.root_url)
        assert match
        scheme, path, chained = match.groups("")
        separator = "/" if self.inner and path and not path.endswith("/") else ""
        return scheme, f"{path}{separator}{self.inner}", chained


Location: TypeAlias = Path | RemotePath


def is_remote(source: str) -> bool:
    return _URL.fullmatch(source) is not None


def locate(source: str | os.PathLike[str]) -> Location:
    name = os.fspath(source)
    if is_remote(name):
        return RemotePath(name, FsspecStore(name))
    return Path(os.path.expanduser(name))


def plain_path(location: Location) -> PurePath:
    """An absolute path to name it by, without a URL's scheme, password or query."""
    if isinstance(location, Path):
        return PurePath(os.path.abspath(location))
    path = re.sub(r"^[^/]*@|\?[^/]*=.*", "", location._url_parts()[1])
    return PurePosixPath("/", path)


def status_of(location: Location) -> Status:
    if isinstance(location, RemotePath):
        return location.store.status(location.inner)
    status = os.stat(location)
    if stat.S_ISREG(status.st_mode):
        return Status("file", status.st_size, status.st_mtime_ns, status.st_ino)
    return Status("folder" if stat.S_ISDIR(status.st_mode) else "other")


def relative_path(path: Location, root: Location) -> str:
    """With forward slashes, and "." for the root itself."""
    if isinstance(path, RemotePath):
        return path.inner or "."
    assert isinstance(root, Path)
    return path.relative_to(root).as_posix()


def kind_of(location: Location) -> str | None:
    """None if nothing is there, or it cannot be reached."""
    try:
        return status_of(location).kind
    except (OSError, ValueError):
        return None


def open_file(location: Location, size: int) -> IO[bytes]:
    if isinstance(location, Path):
        return open(location, "rb")
    return cast(IO[bytes], _RemoteFile(location, size))


class _RemoteFile(io.BufferedIOBase):
    """Turns a reader's many small reads and seeks into few requests.

    fsspec's own files read ahead by a fixed amount, 50 MB on S3, and cannot be shared with the
    tab's worker process.
    """

    def __init__(self, path: RemotePath, size: int) -> None:
        self._path, self._size, self._position = path, size, 0
        self._kept: deque[tuple[int, bytes]] = deque(maxlen=_KEPT_READS)  # Start and bytes.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = (0, self._position, self._size)[whence] + offset
        if position < 0:
            raise OSError(0, "a position before the start of the file")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < end:
            start, data = self._kept_at(self._position) or self._fetch(self._position, end)
            parts.append(data[self._position - start : end - start])
            self._position += len(parts[-1])
        return b"".join(parts)

    def _kept_at(self, position: int) -> tuple[int, bytes] | None:
        return next((kept for kept in self._kept if 0 <= position - kept[0] < len(kept[1])), None)

    def _fetch(self, start: int, wanted_end: int) -> tuple[int, bytes]:
        size = max(_FIRST_READ_BYTES, wanted_end - start)
        for earlier_start, earlier in self._kept:
            if 0 <= start - (earlier_start + len(earlier)) < _FIRST_READ_BYTES:
                size = max(size, _READ_GROWTH * len(earlier))
        end = min(start + min(size, _LARGEST_READ_BYTES), self._size)
        data = self._path.store.read(self._path.inner, start, end)
        if len(data) == self._size:  # Some web servers answer every request with the whole file.
            start = 0
        elif len(data) != end - start:
            raise OSError(0, "it changed while it was read")
        self._kept.append((start, data))
        return start, data

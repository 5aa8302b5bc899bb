"""Opens a file's content, unpacking gzip within the limits."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from tb_structview import _limits
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import NotAGraph, Unreadable
from tb_structview._sources.locations import Location, open_file, status_of

_GZIP_MAGIC = b"\x1f\x8b\x08"
_CHUNK_BYTES = 1024**2
_IN_MEMORY_BYTES = 16 * 1024**2


class Stamp(NamedTuple):
    """Changes when a file does."""

    version: int
    size: int
    modified_ns: int

    @classmethod
    def of(cls, path: Location) -> "Stamp":
        status = status_of(path)
        if status.kind != "file":  # Opening a pipe or a device could wait for ever.
            raise NotAGraph("is not a regular file; save it to one first")
        return cls(status.version, status.size, status.modified_ns)


class Content(NamedTuple):
    span: Span
    cut_short: bool  # A gzip stream that ends early, of which this is the start.


@contextmanager
def open_content(path: Location, stamp: Stamp | None = None) -> Iterator[Content]:
    """Every reader opens files through this, so that it reads remote and gzipped ones too."""
    size = (stamp or Stamp.of(path)).size
    with open_file(path, size) as file:
        if file.read(len(_GZIP_MAGIC)) != _GZIP_MAGIC:
            yield Content(Span(file, 0, size), cut_short=False)
            return
        from tempfile import SpooledTemporaryFile  # Slow to import, and seldom needed.

        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spooled:
            whole = _unpack(file, size, spooled)
            unpacked = spooled._file  # Before Python 3.11 the wrapper lacks what zipfile needs.
            yield Content(Span(unpacked, 0, unpacked.tell()), cut_short=not whole)


def check_unpacked_size(size: int, packed_size: int) -> None:
    by_ratio = max(_limits.PACKING_RATIO_FLOOR_BYTES, packed_size * _limits.MAX_PACKING_RATIO)
    limit = min(by_ratio, _limits.MAX_UNPACKED_BYTES)
    if size > limit:
        raise Unreadable(
            f"unpacks to more than {_megabytes(limit)}, the limit for a compressed file of its "
            "size; unpack it first"
        )


def check_size(size: int, limit: int, kind: str) -> None:
    if size > limit:
        raise Unreadable(
            f"is too large: {_megabytes(size)}, and the limit for {kind} is {_megabytes(limit)}"
        )


def _megabytes(size: int) -> str:
    return f"{size / 1024**2:,.0f} MiB"


def _unpack(packed: IO[bytes], packed_size: int, target: IO[bytes]) -> bool:
    """Returns whether the stream was whole."""
    packed.seek(0)
    try:
        with gzip.GzipFile(fileobj=packed) as stream:
            while chunk := stream.read1(_CHUNK_BYTES):
                check_unpacked_size(target.tell() + len(chunk), packed_size)
                target.write(chunk)
    except EOFError:
        return False
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Unreadable(f"is a damaged gzip file ({error})") from None
    return True

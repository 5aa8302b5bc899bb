"""Finds the records of an event file that may hold graphs, seeking past the rest.

A record is an 8-byte length, the length's checksum, the data and the data's checksum. Every length
is checked. Data is checked only when it is read, because a log is mostly scalars and images.
"""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import google_crc32c

HEADER_BYTES = 12
FOOTER_BYTES = 4
# An Event's optional time and step, then its graph_def or meta_graph_def field.
_GRAPH_EVENT = re.compile(rb"(?:\x09.{8})?(?:\x10[\x80-\xff]{0,9}[\x00-\x7f])?[\x22\x4a]", re.S)
# A summary names its plugin after its tensor, so near the end of its record.
_GRAPH_PLUGIN = re.compile(rb"graph_(?:keras_model|run_metadata)")
_TAIL_BYTES = 512
# The high half of a length, its checksum, and the key of an Event's time.
_LIKELY_HEADER = re.compile(rb"\x00{4}.{4}\x09", re.S)
_SMALL_READ_BYTES = 4096
_LARGE_READ_BYTES = 256 * 1024
_MAX_KNOWN_HEADERS = 4096
_KEPT_TAIL_BYTES = 64  # A record's checksum and more.


class Record(NamedTuple):
    start: int  # Of its data.
    size: int


def checksum(data: bytes) -> bytes:
    crc: int = google_crc32c.value(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def record_size(header: bytes) -> int | None:
    """The size of the data that follows, or None if this is no header."""
    if header[8:HEADER_BYTES] != checksum(header[:8]):
        return None
    return int.from_bytes(header[:8], "little")


class RecordScanner:
    """Keeps its place, so that scanning a file again reads only what was appended."""

    def __init__(self) -> None:
        self.position = 0
        self.first_damage: int | None = None  # The offset of a header that failed its checksum.
        self.ends_in_graph = False

    def scan(self, file: IO[bytes], end: int) -> Iterator[Record]:
        self.ends_in_graph = False
        known: dict[bytes, int] = {}
        read_size = _SMALL_READ_BYTES
        while self.position + HEADER_BYTES <= end:
            file.seek(self.position)
            block = file.read(min(read_size, end - self.position))
            size = record_size(block)
            if size is None:
                if not self.skip_damage(file, end):
                    return
            elif HEADER_BYTES + size + FOOTER_BYTES <= len(block):
                yield from self._scan_block(block, known)
                read_size = min(2 * read_size, _LARGE_READ_BYTES)
            else:
                record = Record(self.position + HEADER_BYTES, size)
                is_graph = _GRAPH_EVENT.match(block, HEADER_BYTES) is not None
                if record.start + size + FOOTER_BYTES > end:
                    self.ends_in_graph = is_graph
                    return
                self.position = record.start + size + FOOTER_BYTES
                if is_graph or _names_graph_plugin(file, record):
                    yield record
                read_size = _SMALL_READ_BYTES

    def _scan_block(self, block: bytes, known: dict[bytes, int]) -> list[Record]:
        """Passes the whole records at the start of a block. This loop is the cost of a scan."""
        found = []
        at, block_size = 0, len(block)
        match_graph, known_size = _GRAPH_EVENT.match, known.get
        plugin_at = _find_plugin(block, 0)
        while True:
            start = at + HEADER_BYTES
            size = known_size(block[at:start])
            if size is None:
                size = record_size(block[at:start])
                if size is None:
                    break
                if len(known) < _MAX_KNOWN_HEADERS:
                    known[block[at:start]] = size
            following = start + size + FOOTER_BYTES
            if following > block_size:
                break
            if plugin_at < following:
                found.append(Record(self.position + start, size))
                plugin_at = _find_plugin(block, following)
            elif match_graph(block, start):
                found.append(Record(self.position + start, size))
            at = following
        self.position += at
        return found

    def tail(self, file: IO[bytes]) -> bytes:
        """The last bytes that were scanned. They differ if the file has been replaced since."""
        size = min(self.position, _KEPT_TAIL_BYTES)
        file.seek(self.position - size)
        return file.read(size)

    def skip_damage(self, file: IO[bytes], end: int) -> bool:
        """Moves to the next sound header, if the file has one yet."""
        if self.first_damage is None:
            self.first_damage = self.position
        start, read_size = self.position + 1, _SMALL_READ_BYTES
        while start + HEADER_BYTES < end:
            file.seek(start)
            block = file.read(min(read_size, end - start))
            match = _LIKELY_HEADER.search(block, 4)
            while match:
                at = match.start() - 4
                if record_size(block[at : at + HEADER_BYTES]) is not None:
                    self.position = start + at
                    return True
                match = _LIKELY_HEADER.search(block, match.start() + 1)
            start += read_size - HEADER_BYTES
            read_size = min(2 * read_size, _LARGE_READ_BYTES)
        return False


def _find_plugin(block: bytes, start: int) -> int:
    match = _GRAPH_PLUGIN.search(block, start)
    return match.start() if match else len(block)


def _names_graph_plugin(file: IO[bytes], record: Record) -> bool:
    size = min(record.size, _TAIL_BYTES)
    file.seek(record.start + record.size - size)
    return _GRAPH_PLUGIN.search(file.read(size)) is not None

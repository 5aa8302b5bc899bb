"""Locates the fields of a serialised protobuf by seeking, so that listing parses no graph."""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_MAX_VARINT_BYTES = 10
_MAX_NAME_BYTES = 1024
# Far above what the messages walked here hold. It bounds the time that junk can take.
_MAX_FIELDS = 100_000


class Span(NamedTuple):
    """A stretch of a file. Walking it stops without an error where the bytes are no protobuf."""

    file: IO[bytes]
    start: int
    size: int
    max_fields: int = _MAX_FIELDS  # For this message and each inside it.

    def read(self, limit: int | None = None) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size if limit is None else min(self.size, limit))

    def text(self) -> str:
        return self.read(_MAX_NAME_BYTES).decode(errors="replace")

    def fields(self) -> Iterator[tuple[int, "Span | int | float"]]:
        """Each field's number and value. A field that is cut short gives what there is of it."""
        return islice(self._walk(), self.max_fields)

    def children(self, number: int) -> Iterator["Span"]:
        for found, value in self.fields():
            if found == number and isinstance(value, Span):
                yield value

    def child(self, *numbers: int) -> "Span | None":
        """Follows the first field of each number in turn."""
        span: Span | None = self
        for number in numbers:
            span = None if span is None else next(span.children(number), None)
        return span

    def child_text(self, *numbers: int) -> str:
        span = self.child(*numbers)
        return "" if span is None else span.text()

    def _walk(self) -> Iterator[tuple[int, "Span | int | float"]]:
        position, end = self.start, self.start + self.size
        while position < end:
            self.file.seek(position)
            head = self.file.read(min(2 * _MAX_VARINT_BYTES, end - position))
            try:
                key, used = read_varint(head, 0)
                number, kind = key >> 3, key & 7
                value: Span | int | float
                if kind == VARINT:
                    value, used = read_varint(head, used)
                elif kind == DELIMITED:
                    size, used = read_varint(head, used)
                    start = position + used
                    value = self._replace(start=start, size=min(size, end - start))
                    used += size
                elif kind in (FIXED64, FIXED32):
                    layout = "<d" if kind == FIXED64 else "<f"
                    (value,) = struct.unpack_from(layout, head, used)
                    used += struct.calcsize(layout)
                else:
                    return
            except (IndexError, struct.error):
                return
            if number == 0:
                return
            yield number, value
            position += used


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number, and where it ends. Raises IndexError if it is cut short."""
    value = shift = 0
    while True:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7

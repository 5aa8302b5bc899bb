"""Where a graph's bytes lie. A container is small, and reads them when asked."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from typing import Protocol

from tb_structview import _limits
from tb_structview._sources.decoding.opening import Stamp, check_size, open_content
from tb_structview._sources.decoding.records import FOOTER_BYTES, Record, checksum
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import Unreadable
from tb_structview._sources.locations import Location

_CHANGED = "has changed since its graphs were listed"


class Container(Protocol):
    @property
    def revision(self) -> str:
        """Changes when the bytes do."""

    def read(self) -> bytes: ...


@dataclass(frozen=True)
class InRecord:
    path: Location
    record: Record
    footer: bytes

    @property
    def revision(self) -> str:
        return f"{self.record.size:x}-{self.footer.hex()}"

    def read(self) -> bytes:
        check_size(self.record.size, _limits.MAX_GRAPH_BYTES, "a graph")
        with open_content(self.path) as content:
            file = content.span.file
            file.seek(self.record.start)
            data = file.read(self.record.size)
            if file.read(FOOTER_BYTES) != self.footer:
                raise Unreadable(_CHANGED)
        if checksum(data) != self.footer:
            raise Unreadable("the graph is damaged: its record fails its checksum")
        return data


@dataclass(frozen=True)
class InFile:
    path: Location
    stamp: Stamp

    @property
    def revision(self) -> str:
        return f"{self.stamp.size:x}-{self.stamp.modified_ns:x}"

    def read(self) -> bytes:
        with opened(self) as span:
            return span.read()


@dataclass(frozen=True)
class InMemory:
    data: bytes = field(repr=False)

    @property
    def revision(self) -> str:
        return f"{len(self.data):x}-{checksum(self.data).hex()}"

    def read(self) -> bytes:
        return self.data


@contextmanager
def opened(container: Container) -> Iterator[Span]:
    """For readers that seek, so that a file's weights stay on disk."""
    if isinstance(container, InFile):
        if Stamp.of(container.path) != container.stamp:
            raise Unreadable(_CHANGED)
        with open_content(container.path, container.stamp) as content:
            yield content.span
    else:
        data = container.read()
        yield Span(BytesIO(data), 0, len(data))

"""The graphs of one event file, kept up to date as it grows."""

from dataclasses import replace
from typing import IO

from tb_structview._sources.containers import InRecord
from tb_structview._sources.decoding.opening import Content
from tb_structview._sources.decoding.parsing import canonical_bytes, parse_binary
from tb_structview._sources.decoding.records import FOOTER_BYTES, Record, RecordScanner
from tb_structview._sources.decoding.sniffing import GRAPH_DEF_NODE, META_GRAPH_GRAPH_DEF
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.entry import Entry, Priority
from tb_structview._sources.events import event_entries
from tb_structview._sources.faults import Unreadable
from tb_structview._sources.locations import Location
from tb_structview._sources.payload import Format

_OP_GRAPH_FORMATS = frozenset({Format.GRAPH_DEF, Format.META_GRAPH})
_CUT_SHORT = "ends inside a graph: it is still being written, or was cut short"
# Above this, a MetaGraph is a copy of the GraphDef before it if their graphs are of one size.
# Comparing them would make listing a logdir as slow as reading it.
_MAX_COMPARED_BYTES = 256 * 1024


class EventLog:
    def __init__(self, path: Location) -> None:
        self.entries: list[Entry] = []
        self._empty_graphs = 0
        self._path = path
        self._scanner = RecordScanner()
        self._first_unreadable: int | None = None
        self._last_graph = (0, 0)  # The start and size of the last entry's GraphDef.
        self._scanned_tail = b""
        self._cut_short = False

    @property
    def faults(self) -> list[str]:
        """What was skipped, and so may have been a graph."""
        faults = []
        if self._first_unreadable is not None:
            faults.append(f"holds a damaged graph at byte {self._first_unreadable:,}")
        if self._scanner.first_damage is not None:
            faults.append(
                f"is damaged at byte {self._scanner.first_damage:,}; records were skipped"
            )
        if self._scanner.ends_in_graph:
            faults.append(_CUT_SHORT)
        elif self._cut_short:
            faults.append("is a gzip file that was cut short")
        if self._empty_graphs and not self.entries:
            faults.append("holds an empty graph; was it logged before the model was built?")
        return faults

    def continues_in(self, content: Content) -> bool:
        """Whether the file has only grown since the last scan."""
        file = content.span.file
        containers = [entry.container for entry in self.entries]
        return self._scanner.tail(file) == self._scanned_tail and all(
            _footer(file, container.record) == container.footer
            for container in containers
            if isinstance(container, InRecord)
        )

    def scan(self, content: Content) -> None:
        file = content.span.file
        for record in self._scanner.scan(file, content.span.size):
            container = InRecord(self._path, record, _footer(file, record))
            try:
                for entry in event_entries(Span(file, *record), container):
                    self._add(entry, Span(file, record.start + entry.start, entry.size or 0))
            except Unreadable:
                self._first_unreadable = self._first_unreadable or record.start
        self._scanned_tail = self._scanner.tail(file)
        self._cut_short = content.cut_short

    def _add(self, entry: Entry, content: Span) -> None:
        is_meta_graph = entry.format is Format.META_GRAPH
        graph = content.child(META_GRAPH_GRAPH_DEF) if is_meta_graph else content
        is_op_graph = entry.format in _OP_GRAPH_FORMATS
        if graph is None or (is_op_graph and graph.child(GRAPH_DEF_NODE) is None):
            entry.read()  # Fails if it is damage that hides the ops.
            self._empty_graphs += 1
            return
        last = self.entries[-1] if self.entries else None
        is_other_form = last is not None and {last.format, entry.format} == _OP_GRAPH_FORMATS
        if not (is_other_form and self._equals_last(graph)):
            earlier = last and (last if last.format is Format.META_GRAPH else last.earlier)
            is_graph_def = entry.format is Format.GRAPH_DEF
            self.entries.append(replace(entry, earlier=earlier) if is_graph_def else entry)
        elif is_meta_graph:
            self.entries[-1] = replace(entry, fallback=last)
        else:  # add_graph after FileWriter(logdir, graph): newer, but without the collections.
            self.entries.append(replace(entry, priority=Priority.SAVED))
        self._last_graph = graph.start, graph.size

    def _equals_last(self, graph: Span) -> bool:
        last = Span(graph.file, *self._last_graph)
        if last.size != graph.size:
            return False
        if graph.size > _MAX_COMPARED_BYTES:
            return True
        first, second = last.read(), graph.read()
        try:
            return first == second or _canonical(first) == _canonical(second)
        except Unreadable:
            return False


def _footer(file: IO[bytes], record: Record) -> bytes:
    return Span(file, record.start + record.size, FOOTER_BYTES).read()


def _canonical(graph_def: bytes) -> bytes:
    return canonical_bytes(parse_binary(graph_def, Format.GRAPH_DEF))

"""What one file holds, kept up to date."""

from tb_structview._sources.containers import InFile
from tb_structview._sources.decoding.opening import Content, Stamp, open_content
from tb_structview._sources.decoding.records import HEADER_BYTES
from tb_structview._sources.decoding.sniffing import Kind, Sniffed, sniff
from tb_structview._sources.entry import Entry
from tb_structview._sources.event_log import EventLog
from tb_structview._sources.faults import NotAGraph, Unreadable, cause_of
from tb_structview._sources.graph_files import file_entries
from tb_structview._sources.locations import Location
from tb_structview._sources.stores import Status
from tb_structview._sources.walking import is_event_file_name


class SourceFile:
    def __init__(self, path: Location) -> None:
        self.path = path
        self.entries: list[Entry] = []
        self.warnings: list[str] = []  # For each of its graphs.
        self.faults: list[str] = []  # Why a graph is, or may be, missing.
        self.other_kind: str | None = None  # What it is, if no kind of graph file.
        self._stamp: Stamp | None = None
        self._listed: Status | None = None
        self._log: EventLog | None = None

    @property
    def is_event_log(self) -> bool:
        return self._log is not None

    def refresh(self, listed: Status | None = None) -> None:
        """`listed` is what a remote folder's listing says of it, which saves a request."""
        if listed is not None and listed == self._listed and self._stamp is not None:
            return
        self._listed = listed
        try:
            stamp = Stamp.of(self.path)
            if stamp != self._stamp:
                self._clear(stamp)
                with open_content(self.path, stamp) as content:
                    self._read(content, stamp)
        except NotAGraph as error:
            self._clear(self._stamp)
            self.other_kind = str(error)
        except Unreadable as error:
            self._log, self.faults = None, [str(error)]
        except OSError as error:  # It may pass, as a lock does, so the next refresh tries again.
            self._clear(None)
            self._log, self.faults = None, [cause_of(error)]

    def _clear(self, stamp: Stamp | None) -> None:
        self._stamp, self.other_kind = stamp, None
        self.entries, self.warnings, self.faults = [], [], []

    def _read(self, content: Content, stamp: Stamp) -> None:
        if self._log is None or not self._log.continues_in(content):
            self._log = None
            sniffed = self._sniff(content)
            if sniffed.kind is not Kind.EVENT_LOG:
                if content.cut_short:
                    raise Unreadable("is a gzip file that was cut short")
                container = InFile(self.path.absolute(), stamp)
                self.entries, self.warnings = file_entries(content.span, sniffed, container)
                return
            self._log = EventLog(self.path.absolute())
        self._log.scan(content)
        self.entries, self.faults = list(self._log.entries), self._log.faults
        self.warnings = [f"The event file {fault}." for fault in self.faults]

    def _sniff(self, content: Content) -> Sniffed:
        try:
            return sniff(content.span)
        except NotAGraph:
            if is_event_file_name(self.path.name) and content.span.size >= HEADER_BYTES:
                return Sniffed(Kind.EVENT_LOG)  # Its first record is damaged.
            raise

"""Reads every scalar and histogram of an event file, and later only what was appended.

TensorBoard's data provider keeps a sample of each tag, which usually loses the best value.
"""

import re
import struct
from contextlib import suppress
from typing import IO, Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

from tb_structview._results.logged import Logged, Series
from tb_structview._results.repeated_records import ScalarRecord, read_repeats
from tb_structview._results.summaries import SummaryReader
from tb_structview._sources.decoding.opening import Stamp, open_content
from tb_structview._sources.decoding.records import (
    FOOTER_BYTES,
    HEADER_BYTES,
    Record,
    RecordScanner,
    checksum,
    record_size,
)
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import Unreadable, cause_of
from tb_structview._sources.locations import Location

_STEP, _SUMMARY, _RUN_METADATA, _VALUE = 2, 5, 8, 1  # Field numbers in Event and Summary.
_BLOCK_BYTES = 512 * 1024
# A larger value is an image, audio or a graph. PyTorch's widest histogram takes 25 kB.
_LARGEST_VALUE_BYTES = 64 * 1024
_LARGEST_SCALAR_BYTES = 512
_MAX_TEMPLATES = 20_000
# An Event's time, its step, and a summary that is split around what may be its one float.
_SCALAR_EVENT = re.compile(
    rb"\x09.{8}(\x10[\x80-\xff]{0,9}[\x00-\x7f]|)(\x2a.*(?:\x15|\x22\x04))(.{4})(\x4a.*|)", re.S
)
_FLOAT = struct.Struct("<f")
_PROBE = 1234.5
# A try at reading repeats costs about as much as twenty records read one by one.
_STEPS_BEFORE_REPEATS = 8
_LOOKAHEAD = 16


class EventFile:
    def __init__(self, path: Location) -> None:
        self.path = path
        self.stamp: Stamp | None = None
        self._start_over()

    def _start_over(self) -> None:
        self.logged = Logged()
        self.profiles: list[Record] = []  # Events with a RunMetadata, which are read on demand.
        self.fault: str | None = None  # Why values may be missing.
        self._summaries = SummaryReader(self.logged)
        self._scanner = RecordScanner()
        self._scanned_tail = b""
        self._templates: dict[tuple[bytes, bytes], Series | None] = {}

    def refresh(self) -> None:
        try:
            if (stamp := Stamp.of(self.path)) != self.stamp:
                with open_content(self.path) as content:
                    if self._scanner.tail(content.span.file) != self._scanned_tail:
                        self._start_over()
                    self._read(content.span.file, content.span.size)
                    self._scanned_tail = self._scanner.tail(content.span.file)
                self.stamp = stamp
        except (Unreadable, OSError) as error:
            self._start_over()
            self.stamp, self.fault = None, cause_of(error)

    def _read(self, file: IO[bytes], end: int) -> None:
        scanner = self._scanner
        while scanner.position + HEADER_BYTES <= end:
            block = Span(file, scanner.position, end - scanner.position).read(_BLOCK_BYTES)
            size = record_size(block)
            if size is None:
                self._note_damage(scanner.position)
                if not scanner.skip_damage(file, end):
                    return
            elif scanner.position + HEADER_BYTES + size + FOOTER_BYTES > end:
                return  # It is still being written.
            elif HEADER_BYTES + size + FOOTER_BYTES > _BLOCK_BYTES:
                self._add_large(Span(file, scanner.position + HEADER_BYTES, size))
                scanner.position += HEADER_BYTES + size + FOOTER_BYTES
            elif used := self._read_block(block):
                scanner.position += used
            else:
                return  # It was cut while it was being read.

    def _read_block(self, block: bytes) -> int:
        """Takes the whole records at the start of a block, and returns their length."""
        at = streak = 0  # The streak counts the bytes since the last record that was no scalar.
        step: dict[int, ScalarRecord] = {}  # The records since a tag last came again, by series.
        while (size := record_size(block[at : at + HEADER_BYTES])) is not None:
            start, end = at + HEADER_BYTES, at + HEADER_BYTES + size
            if end + FOOTER_BYTES > len(block):
                break
            data = block[start:end]
            found = _SCALAR_EVENT.fullmatch(data) if size <= _LARGEST_SCALAR_BYTES else None
            series = self._templates.get((found[2], found[4])) if found else None
            if series and id(series) in step:
                records, step = list(step.values()), {}
                first = records[0].start - HEADER_BYTES
                # Waiting for a streak, and then looking only so far, bounds what a miss can cost.
                if (rows := streak // (at - first)) >= _STEPS_BEFORE_REPEATS:
                    used = read_repeats(block, first, records, rows * _LOOKAHEAD)
                    at, streak = at + used, streak + used if used else 0
                    continue
            at = end + FOOTER_BYTES
            if checksum(data) != block[end:at]:
                self._note_damage(self._scanner.position + start)
            elif found and series:
                series.append(_step_of(found[1]), *_FLOAT.unpack(found[3]))
                value = start + found.start(3)
                step[id(series)] = ScalarRecord(start, end, len(found[1]), value, series)
                streak += HEADER_BYTES + size + FOOTER_BYTES
                continue
            else:
                self._add(data, self._scanner.position + start)
                if found:
                    self._learn(found[2], found[4])
            step, streak = {}, 0
        return at

    def _learn(self, head: bytes, tail: bytes) -> None:
        """A tag's events differ only in time, step and value, so their other bytes identify them.

        That holds if a value put between `head` and `tail` comes out as the event's only scalar.
        """
        if (head, tail) in self._templates or len(self._templates) >= _MAX_TEMPLATES:
            return
        self._templates[head, tail] = None
        with suppress(DecodeError):
            values = Event.FromString(head + _FLOAT.pack(_PROBE) + tail).summary.value
            if len(values) == 1 and self._summaries.scalar(values[0]) == _PROBE:
                self._templates[head, tail] = self.logged.scalars.get(values[0].tag)

    def _add(self, data: bytes, start: int) -> None:
        try:
            event: Any = Event.FromString(data)
            for value in event.summary.value:
                self._summaries.add(event.step, value)
            if event.HasField("tagged_run_metadata"):
                self.profiles.append(Record(start, len(data)))
        except DecodeError:
            self._note_damage(start)

    def _add_large(self, event: Span) -> None:
        """TF1 merges a step's scalars into one event with its images, which are passed over."""
        fields = dict(event.fields())
        step, summary = fields.get(_STEP, 0), fields.get(_SUMMARY)
        if _RUN_METADATA in fields:
            self.profiles.append(Record(event.start, event.size))
        if isinstance(summary, Span) and isinstance(step, int) and step < 2**63:
            try:
                for value in summary.children(_VALUE):
                    if value.size <= _LARGEST_VALUE_BYTES:
                        self._summaries.add(step, Summary.Value.FromString(value.read()))
            except DecodeError:
                self._note_damage(event.start)

    def _note_damage(self, position: int) -> None:
        self.fault = self.fault or f"is damaged at byte {position:,}; values may be missing"


def _step_of(field: bytes) -> int:
    number = 0
    for byte in field[:0:-1]:
        number = number << 7 | byte & 0x7F
    return (number + 2**63) % 2**64 - 2**63

"""Writes the histograms that the tab shows on each layer."""

import math
import os
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from tb_structview._live.event_files import is_writer, write_events

BUCKETS = 30  # As many as TensorBoard draws.


class Histogram(NamedTuple):
    """Of equal buckets from `low` to `high`. There are none if a value is not finite."""

    elements: int
    low: float
    high: float
    total: float
    squares: float
    buckets: Sequence[float]


class HistogramLog:
    def __init__(self, every: int) -> None:
        if not isinstance(every, int) or every < 0:
            raise ValueError(f"histograms_every must be a number of steps, or 0, not {every!r}")
        self._every = every
        self._file: Any = None

    def is_due(self, step: int) -> bool:
        return self._every > 0 and step % self._every == 0

    def write(self, histograms: Iterable[tuple[str, Histogram]], target: Any, step: int) -> None:
        """A folder gets a run of its own inside: TensorBoard follows only one file in each."""
        events = [_event(tag, histogram, step) for tag, histogram in histograms]
        if is_writer(target):
            write_events(events, target)
            return
        self._file = self._file or EventFileWriter(os.path.join(target, "histograms"))
        for event in events:
            self._file.add_event(event)
        self._file.flush()

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()


def _event(tag: str, histogram: Histogram, step: int) -> Any:
    event = event_pb2.Event(wall_time=time.time(), step=step)
    proto = event.summary.value.add(tag=tag).histo
    proto.num, proto.min, proto.max, proto.sum, proto.sum_squares, buckets = histogram
    if not buckets:  # TensorBoard cannot draw edges that are not finite, so only the sums say so.
        proto.min, proto.max, proto.sum, buckets = 0, 0, math.nan, [0]
    width = (proto.max - proto.min) / len(buckets)
    proto.bucket_limit.extend(proto.min + width * (place + 1) for place in range(len(buckets)))
    proto.bucket.extend(buckets)
    return event

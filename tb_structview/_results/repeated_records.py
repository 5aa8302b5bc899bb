"""Reads many steps of scalars at once.

A training loop writes the same tags at every step, so a log is mostly one stretch of bytes over and
over, with other times, steps, values and checksums. Laid out as a matrix with a row for each step,
those are columns. This is several times as fast as taking the records one by one.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import google_crc32c

from tb_structview._results.logged import Series
from tb_structview._sources.decoding.records import FOOTER_BYTES

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_STEP_KEY = 9  # An Event starts with its time's key and 8 bytes.
_LONGEST_STEP_BYTES = 9  # A longer one is negative.


class ScalarRecord(NamedTuple):
    """Offsets are in the block."""

    start: int  # Of the Event.
    end: int
    step_bytes: int  # With its key.
    value: int
    series: Series


def read_repeats(block: bytes, start: int, records: Sequence[ScalarRecord], most: int) -> int:
    """Reads the repeats of `records`, which begin at `start`, and returns how many bytes they took.

    The records are of different series, and have been read. It stops at the first row that differs.
    """
    import numpy as np  # Slow to import, and the first drawing must not wait for it.

    period = records[-1].end + FOOTER_BYTES - start
    count = min(most + 1, (len(block) - start) // period)
    if not all(2 <= record.step_bytes <= _LONGEST_STEP_BYTES + 1 for record in records):
        return 0
    rows = np.frombuffer(block, np.uint8, count * period, start).reshape(count, period)
    fixed = np.full(period, 0xFF, np.uint8)
    for record in records:
        event, value, end = record.start - start, record.value - start, record.end - start
        fixed[event + 1 : event + _STEP_KEY] = fixed[value : value + 4] = fixed[end : end + 4] = 0
        fixed[event + _STEP_KEY + 1 : event + _STEP_KEY + record.step_bytes] = 0x80
    count = _leading(~((rows ^ rows[0]) & fixed).any(axis=1))
    for record in records:
        size, places = (
            record.end - record.start,
            range(record.start, start + count * period, period),
        )
        crcs = np.array([google_crc32c.value(block[at : at + size]) for at in places], np.uint32)
        masked = (crcs >> 15 | crcs << 17) + np.uint32(0xA282EAD8)
        count = _leading(masked == _column(rows[:count], record.end - start).view("<u4")[:, 0])
    rows = rows[1:count]
    for record in records:
        first = record.start - start + _STEP_KEY + 1
        digits = rows[:, first : first + record.step_bytes - 1].astype(np.int64) & 0x7F
        steps = (digits << 7 * np.arange(record.step_bytes - 1)).sum(axis=1, dtype=np.int64)
        with np.errstate(invalid="ignore"):  # A signalling NaN is a value like any other.
            values = _column(rows, record.value - start).view("<f4").astype(np.float64)
        record.series.steps.frombytes(steps.tobytes())
        record.series.values.frombytes(values.tobytes())
    return len(rows) * period


def _column(rows: "NDArray[np.uint8]", at: int) -> "NDArray[np.uint8]":
    return rows[:, at : at + 4].copy()


def _leading(holds: "NDArray[np.bool_] | np.bool_") -> int:
    return int(holds.size if holds.all() else holds.argmin())

"""Takes the batch size out of a recording, by comparing it with one at twice that size.

`x.view(len(x), 2, -1)` is recorded as `view(2, 2, -1)` and then as `view(4, 2, -1)`, so the first
2 is the batch and the second is the model's. No rule on one recording could tell them apart.
"""

import math

from tb_structview._graph import Tensor
from tb_structview._importers.recorded.records import (
    BATCH_FORMULA,
    FOLLOWS_BATCH,
    VARIABLE,
    Argument,
    Gap,
    Recording,
)

BATCH = "<batch>"
_MAX_POWER = 2  # A loss over pairs of rows divides by the square.


def mask_batch_size(recording: Recording, doubled: Recording, batch: int) -> bool:
    """Returns False, and changes nothing, if the two passes ran different ops."""
    if [r.type for r in recording.records] != [r.type for r in doubled.records]:
        return False
    unexplained: dict[str, None] = {}
    for record, other in zip(recording.records, doubled.records, strict=True):
        if record.type == VARIABLE and record.results != other.results:  # State for each row.
            pairs = zip(record.results[0].shape or (), other.results[0].shape or (), strict=False)
            shape = tuple(mine if mine == theirs else None for mine, theirs in pairs)
            record.results[0] = record.results[0]._replace(shape=shape)
        if record.arguments == other.arguments:
            continue
        # An argument that equals its default at one size is recorded only at the other.
        fuller = max(record.arguments, other.arguments, key=len)
        record.arguments = {
            name: _masked(record.arguments.get(name), other.arguments.get(name), batch)
            for name in {**fuller, **record.arguments, **other.arguments}
        }
        if FOLLOWS_BATCH in repr(record.arguments):
            unexplained[recording.calls[record.call].module] = None
    if unexplained:
        recording.gaps.append(Gap(BATCH_FORMULA, tuple(unexplained)))
    return True


def halve_batch(recording: Recording, doubled: Recording) -> None:
    """Gives the recording the shapes of half its batch: a length of 6 and then 12 becomes 3."""
    for record, other in zip(recording.records, doubled.records, strict=True):
        for port, (mine, theirs) in enumerate(zip(record.results, other.results, strict=False)):
            if mine.shape and theirs.shape and mine.shape != theirs.shape:
                pairs = zip(mine.shape, theirs.shape, strict=False)
                record.results[port] = mine._replace(shape=tuple(_halved(*pair) for pair in pairs))


def _halved(length: int | None, doubled: int | None) -> int | None:
    if length == doubled:
        return length
    return length // 2 if length and doubled == 2 * length and length % 2 == 0 else None


def _masked(value: Argument, doubled: Argument, batch: int) -> Argument:
    if isinstance(value, Tensor) or repr(value) == repr(doubled):  # NaN is not equal to itself.
        return value
    if isinstance(value, tuple) and isinstance(doubled, tuple):
        if len(value) == len(doubled):
            return tuple(_masked(*pair, batch) for pair in zip(value, doubled, strict=True))
        if any(isinstance(item, Tensor) for item in value):
            return value
    if type(value) is int and doubled == 2 * value and value % batch == 0:
        return BATCH if value == batch else f"{value // batch}×{BATCH}"
    if isinstance(value, int | float) and isinstance(doubled, int | float):
        return _formula(value, doubled, batch)
    return FOLLOWS_BATCH


def _formula(value: float, doubled: float, batch: int) -> str:
    """`len(x) - 1`, or a power as in `1 / len(x)`. Two points fit any formula, so few are tried."""
    if type(value) is int and doubled - value == batch:
        return f"{BATCH}{value - batch:+}"
    if value and 0 < doubled / value < math.inf:
        power = round(2 * math.log2(doubled / value)) / 2
        if 0 < abs(power) <= _MAX_POWER and math.isclose(value * 2**power, doubled, rel_tol=1e-6):
            return f"{value / batch**power:.5g}×{BATCH}" + (f"^{power:g}" if power != 1 else "")
    return FOLLOWS_BATCH

"""Takes the batch size out of a recording, by comparing it with one at twice that size.

`x.view(len(x), 2, -1)` is recorded as `view(2, 2, -1)` and then as `view(4, 2, -1)`, so the first
2 is the batch and the second is the model's. No rule on one recording could tell them apart.
"""

from tb_structview._graph import Tensor
from tb_structview._importers.recorded.records import FOLLOWS_BATCH, Argument, Recording

BATCH = "<batch>"


def mask_batch_size(recording: Recording, doubled: Recording, batch: int) -> bool:
    """Returns False, and changes nothing, if the two passes ran different ops."""
    if [r.type for r in recording.records] != [r.type for r in doubled.records]:
        return False
    for record, other in zip(recording.records, doubled.records, strict=True):
        if record.arguments == other.arguments:
            continue
        # An argument that equals its default at one size is recorded only at the other.
        fuller = max(record.arguments, other.arguments, key=len)
        record.arguments = {
            name: _masked(record.arguments.get(name), other.arguments.get(name), batch)
            for name in {**fuller, **record.arguments, **other.arguments}
        }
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
    return FOLLOWS_BATCH

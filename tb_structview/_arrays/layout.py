"""Operations that move elements about and compute nothing."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tb_structview._arrays.array import Array, MismatchError, all_known, literal
from tb_structview._arrays.counts import product
from tb_structview._layer_specs import Lengths

# More parts than any real split has. The number comes from a file.
_MAX_PARTS = 100_000


def shape_of(x: Array) -> Array:
    return Array((None,)) if x.shape is None else literal(x.shape)


def with_shape(x: Array, shape: Iterable[int | None]) -> Array:
    """The same elements in the same order."""
    lengths = tuple(shape)
    return Array(lengths, lambda: x.values.reshape(all_known(lengths)))


def reshape(x: Array, target: Lengths) -> Array:
    """One length may be -1. One that is unknown follows from the others in the same way."""
    free = [axis for axis, length in enumerate(target) if length is None or length < 0]
    lengths = [None if axis in free else length for axis, length in enumerate(target)]
    have = None if x.shape is None else product(x.shape).exact
    wanted = product(lengths).at_least
    if have and wanted and len(free) <= 1:
        if have % wanted or (have != wanted and not free):
            raise MismatchError(wanted // have if wanted % have == 0 else 0)
        lengths = [have // wanted if length is None else length for length in lengths]
    return with_shape(x, lengths)


def expand(x: Array, axes: Sequence[int]) -> Array:
    rank, lengths = len(x.lengths) + len(axes), list(x.lengths)
    for axis in sorted(axis % rank for axis in axes):
        lengths.insert(axis, 1)
    return with_shape(x, lengths)


def squeeze(x: Array, axes: Sequence[int] | None) -> Array:
    """Without `axes`, every axis of length 1 goes."""
    if not axes:
        return with_shape(x, (length for length in all_known(x.lengths) if length != 1))
    gone = {axis % len(x.lengths) for axis in axes}
    return with_shape(x, (length for axis, length in enumerate(x.lengths) if axis not in gone))


def transpose(x: Array, order: Sequence[int]) -> Array:
    lengths = x.shape or (None,) * len(order)
    return Array([lengths[axis] for axis in order], lambda: x.values.transpose(order))


def replaced(lengths: Lengths, axis: int, *new: int | None) -> Lengths:
    """`lengths`, with any number of others in place of one."""
    axis = range(len(lengths))[axis]
    return (*lengths[:axis], *new, *lengths[axis + 1 :])


def concatenate(parts: Sequence[Array], axis: int) -> Array:
    shapes = [part.shape for part in parts if part.shape is not None]
    axis %= len(shapes[0])
    lengths: list[int | None] = []
    for index, column in enumerate(zip(*shapes, strict=True)):
        known = [length for length in column if length is not None]
        if index == axis:
            lengths.append(sum(known) if len(known) == len(parts) else None)
        elif len(set(known)) > 1:
            raise MismatchError(max(known) // min(known))
        else:
            lengths.append(known[0] if known else None)
    return Array(lengths, lambda: np.concatenate([part.values for part in parts], axis))


def stack(parts: Sequence[Array], axis: int) -> Array:
    known = next((part.shape for part in parts if part.shape is not None), None)
    alike = [part if part.shape is not None else Array(known) for part in parts]
    return concatenate([expand(part, [axis]) for part in alike], axis)


def index(x: Array, items: Sequence[Any]) -> Array:
    """As Python's `x[items]`. NaN stands for an index, or a slice's bound, that is unknown."""
    given = iter(x.lengths)
    skipped = len(x.lengths) - sum(item is not None and item is not ... for item in items)
    lengths: list[int | None] = []
    for item in items:
        if item is None:
            lengths.append(1)
        elif item is ...:
            lengths += [next(given, None) for _ in range(skipped)]
        else:
            length = next(given, None)
            lengths += [_sliced_length(length, item)] if isinstance(item, slice) else []
    return Array((*lengths, *given), lambda: x.values[tuple(items)])


def _sliced_length(length: int | None, part: slice) -> int | None:
    if length is None or any(bound != bound for bound in (part.start, part.stop, part.step)):
        return None
    return len(range(length)[part])


def along(x: Array, axis: int, item: Any) -> Array:
    """As `x[:, :, item]`, for axis 2."""
    return index(x, [*[slice(None)] * (axis % len(x.lengths)), item])


def indices(x: Array) -> list[Any]:
    """The values of `x`, as `index` takes them."""
    return [np.nan if value is None else value for value in x.integers()]


def split(x: Array, axis: int, sizes: Lengths) -> list[Array]:
    """One size may be -1."""
    length = x.lengths[axis]
    if None in sizes or (length is None and -1 in sizes):
        return [Array(replaced(x.lengths, axis, None if n == -1 else n)) for n in sizes]
    known = all_known(sizes)
    known = tuple((length or 0) - sum(known) - 1 if size == -1 else size for size in known)
    whole = with_shape(x, replaced(x.lengths, axis, sum(known)))
    ends = accumulate(known)
    return [along(whole, axis, slice(end - n, end)) for n, end in zip(known, ends, strict=True)]


def split_evenly(x: Array, axis: int, count: int) -> list[Array]:
    length = x.lengths[axis]
    if count > _MAX_PARTS:
        raise ValueError("too many parts")
    if length is None:
        return [Array(x.lengths)] * count
    size = -(-length // count)
    return split(x, axis, (*[size] * (count - 1), length - size * (count - 1)))


def unstack(x: Array, axis: int, count: int) -> list[Array]:
    return [along(x, axis, position) for position in range(min(count, _MAX_PARTS))]


def gather(table: Array, positions: Array, axis: int, batch_axes: int = 0) -> Array:
    def compute() -> Any:
        taken = np.take(table.values, positions.known_integers(), axis)
        return np.nan if batch_axes else taken.reshape(all_known(lengths))

    lengths = replaced(table.lengths, axis, *positions.lengths[batch_axes:])
    return Array(lengths, compute)


def gather_points(table: Array, points: Array, batch_axes: int = 0) -> Array:
    """The last axis of `points` holds one index for each leading axis of the table."""
    (depth,) = all_known(points.lengths[-1:])
    return Array(points.lengths[:-1] + table.lengths[batch_axes + depth :])


def tile(x: Array, counts: Lengths) -> Array:
    lengths = x.shape or (None,) * len(counts)
    tiled = [product(pair).exact for pair in zip(lengths, counts, strict=True)]
    return Array(tiled, lambda: np.tile(x.values, all_known(counts)))


def pad(x: Array, before: Lengths, after: Lengths) -> Array:
    sums = zip(x.lengths, before, after, strict=True)
    return Array(None if None in terms else sum(all_known(terms)) for terms in sums)


def spread(x: Array, shape: Iterable[int | None]) -> Array:
    """Broadcasts, which also fills a shape with one number."""
    return Array(shape, lambda: x.compact, is_compact=True)


def count_up(start: Array, stop: Array, step: Array) -> Array:
    first, last, stride = (float(bound.values.item()) for bound in (start, stop, step))
    steps = (last - first) / stride
    length = None if steps != steps else max(0, int(np.ceil(steps)))
    return Array((length,), lambda: first + stride * np.arange(length or 0))


def band(x: Array, lowest: float, highest: float) -> Array:
    """Zeroes each matrix outside a range of diagonals. Those above the main one count up."""

    def compute() -> Any:
        rows, columns = x.values.shape[-2:]
        diagonal = np.arange(columns) - np.arange(rows)[:, None]
        return np.where((lowest <= diagonal) & (diagonal <= highest), x.values, 0)

    return Array(x.shape, compute)

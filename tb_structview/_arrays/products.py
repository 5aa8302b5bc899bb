"""Matrix products, convolutions and attention: their shapes and their multiply-adds."""

from collections.abc import Sequence
from typing import NamedTuple

from tb_structview._arrays.arithmetic import broadcast
from tb_structview._arrays.array import Array
from tb_structview._arrays.counts import Count, product
from tb_structview._layer_specs import Lengths

_ELLIPSIS = "..."


def matmul(a: Array, b: Array, flip_a: bool = False, flip_b: bool = False) -> Array:
    """As NumPy's `a @ b`, after transposing the matrices of either."""
    if a.shape is None or b.shape is None:
        return Array(None, multiply_adds=product((None, *(a.shape or b.shape or ()))))
    left = (*a.shape[:-2], *a.shape[:-3:-1]) if flip_a else a.shape
    right = (*b.shape[:-2], *b.shape[:-3:-1]) if flip_b else b.shape
    columns = right[-1:] if len(right) > 1 else ()
    shape = (*broadcast([left[:-2], right[:-2]]), *left[-2:-1], *columns)
    inner = right[-2:][0] if left[-1] is None else left[-1]
    return Array(shape, multiply_adds=product((*shape, inner)))


def einsum(equation: str, operands: Sequence[Array]) -> Array:
    """Operands are multiplied from the left. A step that sums over no axis is no matrix product."""
    sides, arrow, result = equation.replace(" ", "").partition("->")
    terms = [_labels(t, len(x.lengths)) for t, x in zip(sides.split(","), operands, strict=True)]
    lengths: dict[str | int, int | None] = {}
    for term, operand in zip(terms, operands, strict=True):
        for label, length in zip(term, operand.lengths, strict=True):
            lengths[label] = broadcast([(lengths.get(label, 1),), (length,)])[0]
    if not arrow:
        result = _ELLIPSIS + "".join(
            sorted(c for c in sides if c.isalpha() and sides.count(c) == 1)
        )
    unnamed = sum(isinstance(label, int) for label in lengths)
    kept = _labels(result, len(result.replace(_ELLIPSIS, "")) + unnamed)
    work, held = Count(), set(terms[0])
    for position, term in enumerate(terms[1:], start=2):
        needed = set(kept).union(*terms[position:])
        if summed := held.intersection(term) - needed:
            work += product(lengths[label] for label in (held.union(term) & needed) | summed)
        held = held.union(term) & needed
    return Array([lengths[label] for label in kept], multiply_adds=work)


def _labels(term: str, rank: int) -> list[str | int]:
    """The axes under an ellipsis are numbered from its end, as they broadcast."""
    before, ellipsis, after = term.partition(_ELLIPSIS)
    unnamed = range(len(before) + len(after) - rank, 0) if ellipsis else ()
    return [*before, *unnamed, *after]


class Sliding(NamedTuple):
    """How a window moves over the axes of space. An empty list stands for the usual value."""

    window: Lengths
    stride: Sequence[int] = ()
    dilation: Sequence[int] = ()
    padding: Sequence[int] | None = ()  # Of both ends together. None is "same".
    rounds_up: bool = False

    def positions(self, lengths: Lengths, transposed: bool = False) -> Lengths:
        pairs = enumerate(zip(lengths, self.window, strict=True))
        return tuple(self._along(axis, *pair, transposed) for axis, pair in pairs)

    def _along(self, axis: int, length: int | None, size: int | None, back: bool) -> int | None:
        stride = self.stride[axis] if self.stride else 1
        if length is not None and self.padding is None:
            return length * stride if back else -(-length // stride)
        if length is None or size is None:
            return None
        span = (size - 1) * (self.dilation[axis] if self.dilation else 1) + 1
        span -= self.padding[axis] if self.padding else 0
        if back:
            return (length - 1) * stride + span
        return (length - span + (stride - 1) * self.rounds_up) // stride + 1


def convolved(shape: Lengths | None, positions: Lengths, kernel: Lengths) -> Array:
    """Each element of the kernel is used once at each position, the batch's included.

    The positions are the result's, or for a transposed convolution the input's.
    """
    return Array(shape, multiply_adds=product((*positions, *kernel)))


def attended(query: Lengths, keys: int | None, value_size: int | None) -> Count:
    """Each query is scored against all keys, and then sums all values. Masks save nothing."""
    return product((*query, keys)) + product((*query[:-1], keys, value_size))

"""Follows an axis back through reshapes, transposes and slices, since lengths alone can mislead."""

import math
from contextlib import suppress
from itertools import pairwise

from tb_structview._analysis.blocks.wiring import Wiring
from tb_structview._arrays.array import UNKNOWABLE, all_known
from tb_structview._graph import Tensor
from tb_structview._ops import RESHAPES, OpKind


def summed_axis(wiring: Wiring, product: int, factor: Tensor) -> int | None:
    """The one axis of `factor` that a product of two activations sums over."""
    with suppress(*UNKNOWABLE):
        portable, factors = wiring.portable(product), wiring.factors(product)
        terms, result = (portable.equation or "...ab,...bc->...ac").replace(" ", "").split("->")
        term = terms.split(",")[factors.index(factor)]
        (letter,) = set(term) - set(result) - {"."}
        if portable.kind is not OpKind.OPAQUE:
            place = term.index(letter)
            return place if "." in term[place:] else place - len(term)
    return None


def axis_before(wiring: Wiring, tensor: Tensor, axis: int | None, path: list[int]) -> int | None:
    """The axis of the last op's result, counted from its end, that `axis` of `tensor` was cut from.

    `path` leads back from the tensor's own op. None where the axis is lost.
    """
    with suppress(*UNKNOWABLE):
        shape = _lengths(wiring, tensor)
        if axis is None or shape[axis] == 1:
            return None
        # How far apart two neighbours along the axis lie, which no reshape changes.
        step = _stride(shape, axis)
        for op, source in pairwise(path):
            before = _lengths(wiring, next(t for t in wiring.flow.operands(op) if t.op == source))
            if wiring.kinds[op] not in RESHAPES:
                axis = _axis_of(shape, step)
                moved = _source_axis(wiring, op, shape, before, axis)
                step = step // _stride(shape, axis) * _stride(before, moved)
            shape = before
        return _axis_of(shape, step)
    return None


def _source_axis(
    wiring: Wiring, op: int, shape: tuple[int, ...], before: tuple[int, ...], axis: int
) -> int:
    kind = wiring.kinds[op]
    if kind is OpKind.TRANSPOSE and (order := wiring.portable(op).permutation):
        return order[axis]
    if before == shape[:-1] or shape == before[:-1]:  # As when pairs become complex numbers.
        return min(axis + len(shape) - len(before), -1)
    keeps_order = len(shape) == len(before) or shape[axis:] == before[axis:]
    if keeps_order and kind not in (OpKind.TRANSPOSE, OpKind.OPAQUE):
        return axis
    if shape.count(shape[axis]) > 1 or before.count(shape[axis]) > 1:
        raise ValueError("its length does not tell it from the others")
    return before.index(shape[axis])


def _lengths(wiring: Wiring, tensor: Tensor) -> tuple[int, ...]:
    return all_known(wiring.inference.array(tensor).lengths)


def _stride(shape: tuple[int, ...], axis: int) -> int:
    return math.prod(shape[axis:][1:])


def _axis_of(shape: tuple[int, ...], step: int) -> int:
    return max(axis for axis in range(-len(shape), 0) if step < math.prod(shape[axis:]))

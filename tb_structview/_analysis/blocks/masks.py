"""Tells which keys a query may see, by working out what is known of the mask."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tb_structview._analysis.blocks.wiring import MAX_PATH_OPS, Wiring
from tb_structview._arrays.arithmetic import MASKED_SCORE
from tb_structview._graph import Tensor
from tb_structview._ops import OpKind

_REARRANGING = frozenset(
    {OpKind.RESHAPE, OpKind.EXPAND, OpKind.TRANSPOSE, OpKind.SLICE, OpKind.BROADCAST, OpKind.TILE}
)


class Mask(NamedTuple):
    causal: bool | None
    window: int | None = None


def fused_mask(wiring: Wiring, op: int) -> Mask:
    settings = wiring.graph.dialect.settings(wiring.graph, op)
    window = settings.get("window")
    if settings.get("causal"):
        return Mask(True, window if isinstance(window, int) and window > 0 else None)
    slot, operands = wiring.flow.specs[op].slot("mask"), wiring.flow.operands(op)
    if slot is None or slot >= len(operands) or not _may_be_causal(wiring, operands[slot]):
        return Mask(False if settings.get("mask") is None else None)
    values, dtype = (
        wiring.inference.compact(operands[slot]),
        wiring.graph.details.dtype(*operands[slot]),
    )
    is_boolean = (
        dtype == "bool"
        if dtype
        else not (values <= MASKED_SCORE).any() and _is_test(wiring, operands[slot].op)
    )
    blocked = values == 0 if is_boolean else values <= MASKED_SCORE
    return _mask_of(blocked, is_whole=not np.isnan(values).any())


def _is_test(wiring: Wiring, op: int) -> bool:
    """For a file without dtypes: a mask of ones and zeros, or one that ends in a logical op."""
    op = _before_rearranging(wiring, op)
    return wiring.kinds[op] is OpKind.AND or bool((wiring.inference.compact((op, 0)) == 1).any())


def written_mask(wiring: Wiring, scoring: list[int]) -> Mask:
    """`scoring` leads from the softmax back to the product of queries and keys."""
    flow, inference = wiring.flow, wiring.inference
    beside = [t for op in scoring[:-1] for t in flow.operands(op) if t.op not in scoring]
    beside += flow.operands(scoring[-1])[:-2]
    masks = [tensor for tensor in beside if _may_be_causal(wiring, tensor)]
    has_literal = any(_holds_tensor(wiring, op) for op in scoring)
    if not masks:
        return Mask(None if has_literal else False)
    is_whole = not has_literal and not any(
        np.isnan(inference.compact(mask)).any() for mask in masks
    )
    # The scores are unknown but where they are masked. A later op may hide that again.
    squares = [(wiring.shape(op) or ())[-2:] for op in (scoring[0], scoring[-1])]
    for op in scoring[1:]:
        blocked = inference.compact((op, 0)) <= MASKED_SCORE
        if blocked.any() and blocked.shape[-2:] in squares:
            return _mask_of(blocked, is_whole)
    return Mask(
        False if is_whole and all(np.ptp(inference.compact(m)) == 0 for m in masks) else None
    )


def _holds_tensor(wiring: Wiring, op: int) -> bool:
    """Some files keep a constant operand as an attribute, whose values are then not known."""
    is_joining = wiring.kinds[op] in (OpKind.ADD, OpKind.SUB, OpKind.SELECT)
    values = wiring.graph.details.attributes(op).values() if is_joining else ()
    return any(isinstance(value, str | tuple) for value in values)


def _may_be_causal(wiring: Wiring, tensor: Tensor) -> bool:
    """A learned bias cannot, nor a mask that is the same for every query, as for padding."""
    if _is_learned(wiring, tensor.op):
        return False
    shape = wiring.shape(tensor)
    if shape is None:
        return wiring.kinds[tensor.op] is not OpKind.SIZE
    return len(shape) > 1 and 1 not in shape[-2:]


def _is_learned(wiring: Wiring, op: int) -> bool:
    """Whether it is looked up in a table of weights, as a bias for each distance is."""
    op = _before_rearranging(wiring, op)
    weighted = wiring.analysis.model.weighted
    return wiring.kinds[op] is OpKind.GATHER and not weighted.isdisjoint(wiring.flow.inputs[op])


def _before_rearranging(wiring: Wiring, op: int) -> int:
    for _ in range(MAX_PATH_OPS):
        if wiring.kinds[op] not in _REARRANGING or not wiring.flow.inputs[op]:
            break
        op = wiring.flow.inputs[op][0]
    return op


def _mask_of(blocked: NDArray[np.bool_], is_whole: bool) -> Mask:
    """`is_whole` says that what is not known to be blocked is known to be open."""
    unproved = Mask(False if is_whole else None)
    if blocked.ndim < 2 or not 1 < blocked.shape[-2] == blocked.shape[-1]:
        return unproved if not blocked.any() else Mask(None)
    matrices = blocked.reshape(-1, *blocked.shape[-2:])
    length = blocked.shape[-1]
    offsets = np.arange(length) - np.arange(length)[:, None]  # How far the key is ahead.
    seen = offsets[~matrices.all(0)]
    if not seen.size:
        return Mask(None)
    behind, ahead = -int(seen.min()), int(seen.max())
    is_band = not (matrices.any(0) & (-behind <= offsets) & (offsets <= ahead)).any()
    window = behind + ahead + 1 if is_band and max(behind, ahead) < length - 1 else None
    return Mask(True if ahead <= 0 else unproved.causal, window)

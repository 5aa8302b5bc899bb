"""The work of JAX's products, and the values that masks are made of. Every shape is recorded."""

from typing import Any

import numpy as np

from tb_structview._arrays import arithmetic, layout, products
from tb_structview._arrays.array import Array, Call, all_known, by_type, literal
from tb_structview._importers.jax import recorded_ops as ops


def _stated(call: Call) -> tuple[int, ...]:
    shape: Any = call.stated()
    return all_known(shape)


def _convolution(call: Call) -> Array:
    given, _, made = call.attributes["dimension_numbers"]
    is_transposed = max(call.attributes["lhs_dilation"], default=1) > 1
    lengths, axes = (call.operands[0].lengths, given) if is_transposed else (_stated(call), made)
    positions = tuple(lengths[axis] for axis in (axes[0], *axes[2:]))
    return products.convolved(call.stated(), positions, call.operands[1].lengths)


def _iota(call: Call) -> Array:
    shape, axis = _stated(call), call.attributes["dimension"]
    counted = layout.count_up(literal(0), literal(shape[axis]), literal(1))
    lengths = [length if index == axis else 1 for index, length in enumerate(shape)]
    return layout.spread(layout.with_shape(counted, lengths), shape)


def _slice(call: Call) -> Array:
    x = call.operands[0]
    for axis, *bounds in call.attributes["ranges"]:
        x = layout.along(x, axis, slice(*bounds))
    return x


def _expand(call: Call) -> Array:
    """It keeps the values compact, so that a mask stays one matrix however large the batch."""
    x = call.operands[0]

    def compute() -> Any:
        values = x.compact
        whole = values.reshape((1,) * (len(x.lengths) - values.ndim) + values.shape)
        return np.expand_dims(whole, call.attributes["axes"])

    return Array(call.stated(), compute, is_compact=True)


RULES = by_type(
    {
        "dot_general": lambda call: products.einsum(
            str(call.attributes["equation"]), call.operands
        ),
        "conv_general_dilated": _convolution,
        ops.FIRST_LENGTH: lambda call: literal(call.operands[0].lengths[0]),
        "iota": _iota,
        "slice": _slice,
        "expand_dims": _expand,
        "broadcast": lambda call: layout.spread(call.operands[0], _stated(call)),
        "reshape squeeze": lambda call: layout.with_shape(call.operands[0], _stated(call)),
        "transpose": lambda call: layout.transpose(
            call.operands[0], call.attributes["permutation"]
        ),
        "concatenate": lambda call: layout.concatenate(call.operands, call.attributes["dimension"]),
        "eq": arithmetic.rule_of(arithmetic.comparison(np.equal)),
        "ne": arithmetic.rule_of(arithmetic.comparison(np.not_equal)),
        "or": arithmetic.rule_of(arithmetic.disjunction),
        "not": arithmetic.rule_of(arithmetic.negation),
    }
)

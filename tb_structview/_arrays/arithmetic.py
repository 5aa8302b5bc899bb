"""Operations element by element, and along axes. An unknown element gives an unknown result."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from tb_structview._arrays.array import Array, Call, Rule, Values, is_small
from tb_structview._layer_specs import Lengths
from tb_structview._ops import ACTIVATIONS, OpKind

Function: TypeAlias = Callable[..., Any]
# A score this low gets no attention. BERT's mask adds -10,000, and most others far less.
MASKED_SCORE = -1e4


def broadcast(shapes: Sequence[Lengths]) -> Lengths:
    result = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != result:
            extra = len(shape) - len(result)
            pairs = zip((1,) * extra + result, (1,) * -extra + shape, strict=True)
            result = tuple(b if a == 1 or (a is None and b != 1) else a for a, b in pairs)
    return result


def elementwise(function: Function | None, operands: Sequence[Array]) -> Array:
    def compute() -> Any:
        given = [operand.compact for operand in operands]
        fits = is_small(np.broadcast_shapes(*(values.shape for values in given)))
        return function(*given) if function and fits else np.nan

    shape = broadcast([operand.lengths for operand in operands])
    return Array(shape, compute if function else None, is_compact=True)


def rule_of(function: Function | None) -> Rule:
    return lambda call: elementwise(function, call.operands)


def same_shape(call: Call) -> Array:
    return Array(call.operands[0].shape)


def reduced(x: Array, axes: Sequence[int] | None, keep: bool, function: Function | None) -> Array:
    """Over all axes if `axes` is None."""
    rank = len(x.lengths)
    gone = set(range(rank)) if axes is None else {axis % rank for axis in axes}
    lengths = [1 if i in gone else n for i, n in enumerate(x.lengths) if keep or i not in gone]
    return Array(lengths, function and (lambda: function(x.values, tuple(gone), keepdims=keep)))


def comparison(function: Function) -> Function:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, function(a, b))


def negation(a: Values) -> Any:
    return comparison(np.equal)(a, 0)


def conjunction(a: Values, b: Values) -> Any:
    """False and unknown is false, so a causal mask shows through an unknown padding mask."""
    return np.where((a == 0) | (b == 0), 0, np.minimum(np.abs(np.sign(a)), np.abs(np.sign(b))))


def disjunction(a: Values, b: Values) -> Any:
    return negation(conjunction(negation(a), negation(b)))


def select(condition: Values, a: Values, b: Values) -> Any:
    either = np.where((a == b) | (np.maximum(a, b) <= MASKED_SCORE), a, np.nan)
    return np.where(np.isnan(condition), either, np.where(condition != 0, a, b))


def add(a: Values, b: Values) -> Any:
    """A masked score stays masked, whatever unknown bias is added to it."""
    total, known = a + b, np.fmin(a, b)
    return np.where(np.isnan(total) & (known <= MASKED_SCORE), known, total)


def multiply(a: Values, b: Values) -> Any:
    return np.where((a == 0) | (b == 0), 0, a * b)


def converted(x: Array, dtype: str | None) -> Array:
    if dtype == "bool":
        return elementwise(lambda values: negation(negation(values)), [x])
    return elementwise(np.trunc, [x]) if dtype and "int" in dtype else x


FUNCTIONS: dict[OpKind, Function | None] = {
    OpKind.ADD: add,
    OpKind.ADD_MANY: lambda *terms: reduce(add, terms),
    OpKind.SUB: lambda a, b: add(a, -b),
    OpKind.MUL: multiply,
    OpKind.DIV: lambda a, b: a / b,
    OpKind.POW: lambda a, b: a**b,
    OpKind.MAXIMUM: lambda a, b: np.maximum(a, b),
    OpKind.MINIMUM: lambda a, b: np.minimum(a, b),
    OpKind.NEG: np.negative,
    OpKind.ABS: np.abs,
    OpKind.SQUARE: np.square,
    OpKind.SQRT: np.sqrt,
    OpKind.EXP: np.exp,
    OpKind.LOG: np.log,
    OpKind.FLOOR: np.floor,
    OpKind.ROUND: np.round,
    OpKind.SELECT: select,
    OpKind.AND: conjunction,
    OpKind.LESS: comparison(np.less),
    OpKind.LESS_EQUAL: comparison(np.less_equal),
    OpKind.GREATER: comparison(np.greater),
    OpKind.GREATER_EQUAL: comparison(np.greater_equal),
    **dict.fromkeys((OpKind.EQUAL, OpKind.SQUARED_DIFFERENCE, OpKind.ELEMENTWISE)),
}
_KEEPING_SHAPE = ACTIVATIONS | {
    *(OpKind.RSQRT, OpKind.LOG1P, OpKind.ERF, OpKind.SINUSOID, OpKind.CLIP, OpKind.BIAS_ADD),
    *(OpKind.BATCH_NORM, OpKind.NORM, OpKind.DROPOUT, OpKind.FILL_LIKE, OpKind.NOISE_LIKE),
    *(OpKind.DEFAULT_INPUT, OpKind.ASSIGN, OpKind.INCREMENT, OpKind.SCATTER),
}
# For an op that its dialect has no rule for.
RULES_BY_KIND: dict[OpKind, Rule] = {
    **dict.fromkeys(_KEEPING_SHAPE, same_shape),
    **{kind: rule_of(function) for kind, function in FUNCTIONS.items()},
}

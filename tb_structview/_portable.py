"""What an op computes, said without any framework's layouts, so that ports can be compared."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from tb_structview._layer_specs import Lengths
from tb_structview._ops import OpKind, OpSpec

Formula: TypeAlias = Callable[..., float]  # Of one element of each operand.
Range: TypeAlias = tuple[int, int | None, int | None, int | None]  # Axis, start, stop, step.
CellResult: TypeAlias = Literal["sequence", "state", "memory"]


class OpFacts(NamedTuple):
    spec: OpSpec
    settings: Mapping[str, Any]  # `Dialect.settings`, and named operands that are constant.
    constants: Sequence[tuple[Any, ...] | None]  # The values of each operand, where known.
    shapes: Sequence[Lengths | None]  # Of each operand.

    @property
    def rank(self) -> int:
        """Of the first operand. Raises TypeError if it is not known."""
        return len(self.shapes[0])  # type: ignore[arg-type]


@dataclass(frozen=True)
class PortableOp:
    """An op that lacks the fields which its kind needs is compared with no other op."""

    kind: OpKind | None = None  # Where it is more exact than the op table's.
    word: str = ""  # "max" or "mean" for a pool or a reduction, a resize's method, or "reverse".
    formula: Formula | None = None
    thresholds: tuple[float, ...] = ()  # Where the formula may jump.
    then: Formula | None = None  # An activation that the op applies to its result.
    axes: tuple[int, ...] | None = None  # Those it works along. For a cell, time.
    channel_axis: int = 1
    permutation: tuple[int, ...] | None = None
    ranges: tuple[Range, ...] | None = None
    pads: tuple[tuple[int, int], ...] | None = None  # Before and after, for every axis.
    equation: str | None = None  # Of a product that is no plain matrix product.
    results: tuple[CellResult, ...] = ()  # What each output of a cell is.
    # For attention, the places of query, key, value and mask among the operands.
    operands: tuple[int, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # Named in plain words.


def _sigmoid(x: float) -> float:
    return 0.5 + 0.5 * math.tanh(x / 2)


def _softplus(x: float) -> float:
    return max(x, 0) + math.log1p(math.exp(-abs(x)))


def leaky_relu(slope: float) -> Formula:
    return lambda x: x if x > 0 else slope * x


def elu(alpha: float) -> Formula:
    return lambda x: x if x > 0 else alpha * math.expm1(x)


def clip(low: float | None, high: float | None) -> Formula:
    return lambda x: min(
        max(x, -math.inf if low is None else low), math.inf if high is None else high
    )


ACTIVATION_FORMULAS: dict[str, Formula] = {
    "relu": clip(0, None),
    "relu6": clip(0, 6),
    "sigmoid": _sigmoid,
    "tanh": math.tanh,
    "gelu": lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2))),
    "gelu (tanh)": lambda x: (
        x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    ),
    "quick gelu": lambda x: x * _sigmoid(1.702 * x),
    "swish": lambda x: x * _sigmoid(x),
    "mish": lambda x: x * math.tanh(_softplus(x)),
    "hard swish": lambda x: x * min(max(x / 6 + 0.5, 0), 1),
    "hard sigmoid": lambda x: min(max(x / 6 + 0.5, 0), 1),
    "elu": elu(1),
    "selu": lambda x: 1.0507009873554805 * elu(1.6732632423543772)(x),
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + abs(x)),
}
# By an op's word in lower case. Activations with settings are left to their dialects.
_BY_WORD: dict[str, Formula] = {
    **{word: ACTIVATION_FORMULAS[word] for word in ("relu6", "swish", "mish", "selu", "softsign")},
    **{word: getattr(math, word) for word in ("erf", "erfc", "sin", "cos", "expm1", "isnan")},
    "hard swish": ACTIVATION_FORMULAS["hard swish"],
    "reciprocal": lambda x: 1 / x,
}
_BY_KIND: dict[OpKind, Formula] = {
    **dict.fromkeys(
        (OpKind.ADD, OpKind.BIAS_ADD, OpKind.ADD_MANY), lambda a, b, *c: a + b + sum(c)
    ),
    OpKind.SUB: lambda a, b: a - b,
    OpKind.MUL: lambda a, b, *others: a * b * math.prod(others),
    OpKind.DIV: lambda a, b: a / b,
    OpKind.NEG: lambda x: -x,
    OpKind.ABS: abs,
    OpKind.POW: math.pow,
    OpKind.SQUARE: lambda x: x * x,
    OpKind.SQUARED_DIFFERENCE: lambda a, b: (a - b) ** 2,
    OpKind.SQRT: math.sqrt,
    OpKind.RSQRT: lambda x: 1 / math.sqrt(x),
    OpKind.EXP: math.exp,
    OpKind.LOG: lambda x: math.log(x),
    OpKind.LOG1P: math.log1p,
    OpKind.MAXIMUM: lambda a, b, *others: max(a, b, *others),
    OpKind.MINIMUM: lambda a, b, *others: min(a, b, *others),
    OpKind.CLIP: lambda x, low, high: min(max(x, low), high),
    OpKind.SELECT: lambda test, a, b: a if test else b,
    OpKind.LESS: lambda a, b: a < b,
    OpKind.LESS_EQUAL: lambda a, b: a <= b,
    OpKind.GREATER: lambda a, b: a > b,
    OpKind.GREATER_EQUAL: lambda a, b: a >= b,
    OpKind.RELU: ACTIVATION_FORMULAS["relu"],
    OpKind.SIGMOID: _sigmoid,
    OpKind.TANH: math.tanh,
}
_REDUCTIONS = {OpKind.MEAN: "mean", OpKind.SUM: "sum", OpKind.MIN: "min"}


def whole_numbers(value: Any) -> tuple[int, ...]:
    """A setting that is one number or several. Raises TypeError or ValueError for any other."""
    return tuple(map(int, value if isinstance(value, tuple) else (value,)))


def plain_op(facts: OpFacts) -> PortableOp:
    """What the op table alone tells."""
    kind, word, axis = facts.spec.kind, facts.spec.word.lower(), facts.settings.get("axis")
    return PortableOp(
        word=_REDUCTIONS.get(kind) or (word if kind is OpKind.REDUCE else ""),
        formula=_BY_KIND.get(kind) or _BY_WORD.get(word),
        axes=None if axis is None else whole_numbers(axis),
        equation=facts.settings.get("equation"),
    )


def resize(method: str, alignment: str | None) -> PortableOp:
    """`alignment` is what the old and new pixels share: "centres", "corners" or "starts"."""
    return PortableOp(word=method, settings={} if method == "nearest" else {"aligning": alignment})


def with_scalars(formula: Formula, arguments: Sequence[Any]) -> Formula:
    """`arguments` are numbers, with None in each place that an operand fills."""
    scalars = [None if argument is None else float(argument) for argument in arguments]

    def bound(*operands: float) -> float:
        if len(operands) != scalars.count(None):
            raise TypeError("the operands do not fit")
        rest = iter(operands)
        return formula(*(next(rest) if scalar is None else scalar for scalar in scalars))

    return bound

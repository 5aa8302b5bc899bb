"""Names the activation among some ops, also where its author wrote it out as arithmetic.

A function is known by its values, so an op that is only a part of one does not give it a name.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from math import isclose, nan
from typing import NamedTuple, TypeAlias

from tb_structview._analysis.literals import numbers
from tb_structview._analysis.results import Flow
from tb_structview._dialect import Dialect
from tb_structview._graph import Attribute, OpGraph, Tensor
from tb_structview._ops import ACTIVATIONS, RESHAPES, SHAPE_READERS, OpKind
from tb_structview._portable import ACTIVATION_FORMULAS, OpFacts, leaky_relu
from tb_structview._walks import reach_within

_Samples: TypeAlias = tuple[float, ...]

SPELLED = frozenset({"gelu", "quick gelu", "swish", "mish"})
_MARKS = ACTIVATIONS | {OpKind.ERF}
# `OpKind` lists those that work element by element together, and the activations after them.
_ELEMENTWISE = frozenset(
    kind for kind in OpKind if OpKind.ADD <= kind <= OpKind.ACTIVATION or kind in RESHAPES
)
# The first two fix a scale and an offset. The last show where a function is clipped.
_POINTS = (-0.6, 1.7, -3.3, -2.1, -1.2, -0.15, 0.07, 0.45, 0.9, 2.6, 4.1, 6.7, -80.0, 600.0)
# Allows for constants in bfloat16 and for gelu's two forms. Quick gelu is 0.02 away from those.
_TOLERANCE = 5e-3
_MAX_CONSTANT_DEPTH = 4  # cast(sqrt(2 / pi))
_MAX_CACHED = 1024  # Thousands of layers spell a few functions.
_FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
# For an activation without a formula, such as softmax: enough to test what is done to its result.
_STAND_IN = tuple(map(ACTIVATION_FORMULAS["sigmoid"], _POINTS))
_UNKNOWN = (nan,) * len(_POINTS)


class _Curve(NamedTuple):
    """An op's result as a function of one tensor."""

    of: Tensor
    samples: _Samples


def activation_of(graph: OpGraph, flow: Flow, ops: Sequence[int]) -> str | None:
    """`ops` are in flow order. Empty if they hold no activation, None if it has no name."""
    kinds = flow.kinds
    marks = [op for op in ops if kinds[op] in _MARKS]
    if not marks:
        return ""
    mark = marks[-1]
    own = graph.dialect.activation(graph, mark) if kinds[mark] in ACTIVATIONS else None
    if all(op == mark or _passes_on(flow, op) for op in ops):
        return own
    curves = _curves(graph, flow, ops)
    if mark not in curves:
        return None
    inside = {op for op in ops if kinds[op] not in SHAPE_READERS}
    before = reach_within([mark], flow.inputs, {op for op in ops if kinds[op] in _ELEMENTWISE})
    sources = {*before, *flow.inputs[mark][:1], curves[mark].of.op}
    for end in reversed(ops[ops.index(mark) :]):
        if end in curves and curves[end].of == curves[mark].of:
            # The function ends where nothing that went into it is read again.
            after = reach_within([end], flow.consumers, inside)
            around = reach_within(sources - {end}, flow.consumers, inside - {end})
            if mark in around | {end} and after.isdisjoint(around):
                operand = None if curves[mark].of.op == mark else curves.get(flow.inputs[mark][0])
                return _name(
                    own, operand.samples if operand else _POINTS, curves[mark], curves[end]
                )
    return None


def _name(own: str | None, operand: _Samples, mark: _Curve, end: _Curve) -> str | None:
    """`2·tanh(y / 3)` is its author's tanh. Only an exact match outranks that name."""
    is_rising = operand[0] < operand[1] and _is_scaled(operand, _POINTS)
    is_own = is_rising and _is_scaled(end.samples, mark.samples)
    if own and is_own:
        return own if operand == _POINTS else _word(end.samples, may_scale=False) or own
    return _word(end.samples, may_scale=True)


def _passes_on(flow: Flow, op: int) -> bool:
    """Most layers have only a bias and reshapes beside their activation."""
    kind = flow.kinds[op]
    return (
        kind in RESHAPES
        or kind is OpKind.BIAS_ADD
        or (kind is OpKind.ADD and flow.kinds[flow.inputs[op][-1]] is OpKind.VARIABLE)
    )


def _curves(graph: OpGraph, flow: Flow, ops: Sequence[int]) -> dict[int, _Curve]:
    curves: dict[int, _Curve] = {}
    for op in ops:
        if (kind := flow.kinds[op]) not in _ELEMENTWISE:
            continue
        columns, read = [], set()
        for operand in flow.operands(op)[: 1 if kind in RESHAPES else None]:
            if operand.op in curves or not (samples := _constant(graph, flow, operand.op)):
                tensor, samples = curves.get(operand.op) or (operand, _POINTS)
                read.add(tensor)
            columns.append(samples)
        samples = _result(graph, flow, op, columns) if len(read) == 1 else None
        if kind in ACTIVATIONS and columns and not samples:
            curves[op] = _Curve(Tensor(op, 0), _STAND_IN)
        elif len(read) == 1:
            curves[op] = _Curve(read.pop(), samples or _UNKNOWN)
    return curves


def _constant(
    graph: OpGraph, flow: Flow, op: int, depth: int = _MAX_CONSTANT_DEPTH
) -> _Samples | None:
    if flow.kinds[op] is OpKind.CONST:
        values = numbers(graph, flow, op) or ()
        return values[:1] * len(_POINTS) if len(set(values)) == 1 else None
    if not depth or flow.kinds[op] not in _ELEMENTWISE:
        return None
    columns = []
    for source in flow.inputs[op][: 1 if flow.kinds[op] in RESHAPES else None]:
        if not (samples := _constant(graph, flow, source, depth - 1)):
            return None
        columns.append(samples)
    return _result(graph, flow, op, columns)


def _result(graph: OpGraph, flow: Flow, op: int, columns: list[_Samples]) -> _Samples | None:
    if not columns:
        return None
    if flow.kinds[op] in RESHAPES:
        return columns[0]
    settings = tuple(graph.dialect.settings(graph, op).items())
    return _evaluated(graph.dialect, graph.types[op], settings, tuple(columns))


@lru_cache(maxsize=_MAX_CACHED)
def _evaluated(
    dialect: Dialect,
    op_type: str,
    settings: tuple[tuple[str, Attribute], ...],
    columns: tuple[_Samples, ...],
) -> _Samples | None:
    constants = [column[:1] if len(set(column)) == 1 else None for column in columns]
    facts = OpFacts(dialect.spec(op_type), dict(settings), constants, [None] * len(columns))
    with suppress(*_FAILURES):
        portable = dialect.portable(facts)
        if formula := portable.formula or portable.then:
            return tuple(map(float, map(formula, *columns)))
    return None


@lru_cache(maxsize=_MAX_CACHED)
def _word(samples: _Samples, may_scale: bool) -> str | None:
    formulas = dict(ACTIVATION_FORMULAS)
    if samples[1] and 0 < (slope := samples[0] / _POINTS[0] / samples[1] * _POINTS[1]) < 1:
        formulas["leaky relu"] = leaky_relu(slope)
    known = {word: tuple(map(formula, _POINTS)) for word, formula in formulas.items()}
    equal = (word for word in known if all(map(_is_close, samples, known[word])))
    scaled = (word for word in known if may_scale and _is_scaled(samples, known[word]))
    return next(equal, None) or next(scaled, None)


def _is_close(first: float, second: float) -> bool:
    return isclose(first, second, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)


@lru_cache(maxsize=_MAX_CACHED)
def _is_scaled(samples: _Samples, known: _Samples) -> bool:
    """Whether the function is the known one, times a factor and plus an offset."""
    if samples == known or samples[1] == samples[0]:
        return samples == known
    factor = (known[1] - known[0]) / (samples[1] - samples[0])
    return all(
        _is_close((y - samples[0]) * factor + known[0], x)
        for y, x in zip(samples, known, strict=True)
    )

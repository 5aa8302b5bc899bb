"""Steps for ops that work element by element, and the norms that such ops spell."""

import math
from dataclasses import replace
from typing import Any

from tb_structview._compare.layers import functions, layouts
from tb_structview._compare.layers.functions import MODERATE_POINTS, POINTS, Samples
from tb_structview._compare.layers.layer_steps import add_to_layer, norm_step
from tb_structview._compare.layers.steps import Operator, StepKind
from tb_structview._compare.layers.values import Fixed, Operation, Statistic, Value
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import OpKind
from tb_structview._portable import Formula

_COMPARISONS = (OpKind.LESS, OpKind.LESS_EQUAL, OpKind.GREATER, OpKind.GREATER_EQUAL)
# A norm is checked in float64, where an epsilon in the wrong place still shows.
_NORM_TOLERANCE = 1e-9
_MAX_NORM_OPERANDS = 6
_MAX_SPELLING_OPS = 32
_COMBINATIONS: dict[str, Formula] = {
    Operator.ADD: lambda *terms: sum(terms),
    Operator.MULTIPLY: lambda *factors: math.prod(factors),
    Operator.AVERAGE: lambda *terms: sum(terms) / len(terms),
    Operator.SUBTRACT: lambda a, b, *_: a - b,
    Operator.DIVIDE: lambda a, b, *_: a / b,
    Operator.MAX: max,
    Operator.MIN: min,
}


def elementwise(operation: Operation, formula: Formula) -> Value:
    if _wraps_index(operation):
        return operation.data[-1]
    result = _plain(operation, formula)
    statistic = _statistic(operation, formula)
    if statistic is None:
        return result
    for operand in statistic.operands:
        for is_centred in (True, False):
            wanted = functions.normalised(
                operand.samples[:MODERATE_POINTS], statistic.epsilon, is_centred
            )
            if functions.agree(statistic.samples, wanted, _NORM_TOLERANCE):
                step = norm_step(operation, operand, statistic, is_centred)
                return Value(step, result.layout)
    return replace(result, statistic=statistic)


def apply(value: Value, formula: Formula, op: int) -> Value:
    samples = functions.evaluated(formula, value.samples)
    return replace(value, samples=samples, ops=(*value.ops, op), statistic=None)


def _wraps_index(operation: Operation) -> bool:
    """Before a lookup, Keras 3 adds the number of rows to a negative index."""
    site, flow = operation.site, operation.context.analysis.flow
    is_lookup = site is not None and site.spec.kind is LayerKind.EMBEDDING
    test = flow.inputs[operation.op][0]
    return is_lookup and operation.kind is OpKind.SELECT and flow.kinds[test] is OpKind.LESS


def _plain(operation: Operation, formula: Formula) -> Value:
    data, operands = operation.data, operation.operands
    # A mask does not change what the axes of attention's scores are.
    scores = [value for value in data if value.source.kind is StepKind.PRODUCT]
    layout = layouts.broadcast([value.layout for value in scores or data], operation.shape())
    tensors = [o for o in operands if isinstance(o, Value) or o.scalar is None]
    alike = {(v.source, *map(layouts.labels_of, v.layout or ())) for v in data}
    if len(tensors) == len(data) and len(alike) == 1:
        columns = (o.samples if isinstance(o, Value) else _spread(o) for o in operands)
        ops = (*dict.fromkeys(op for value in data for op in value.ops), operation.op)
        thresholds = frozenset().union(*(value.thresholds for value in data))
        thresholds |= {round(at, 6) for at in operation.portable.thresholds if at}
        if operation.kind in _COMPARISONS:
            thresholds |= {round(o.scalar or 0, 6) for o in operands if isinstance(o, Fixed)}
        samples = functions.evaluated(formula, *columns)
        return Value(data[0].source, layout, samples, ops[-_MAX_SPELLING_OPS:], thresholds)
    points = [functions.operand_points(index) for index in range(len(tensors))]
    rest = iter(points)
    columns = (next(rest) if any(o is t for t in tensors) else _spread(o) for o in operands)
    samples = functions.evaluated(formula, *columns)
    known = (
        w
        for w, f in _COMBINATIONS.items()
        if functions.agree(samples, functions.evaluated(f, *points))
    )
    word = next(known, None)
    if len(data) == 1 and (layer := add_to_layer(operation, word)) is not None:
        return Value(layer, layout)
    notes = {"crosses axes": layouts.are_crossed([value.layout for value in data])}
    if word in (Operator.ADD, Operator.AVERAGE, Operator.MULTIPLY):
        kind = StepKind.MULTIPLY if word == Operator.MULTIPLY else StepKind.ADD
        step = operation.step(kind, tensors, notes=notes)
        # A scale may be all that an exporter left of a batch norm.
        step.is_doubtful = word == Operator.MULTIPLY and len(data) == 1
        value = Value(step, layout)
        return (
            apply(value, lambda x: x / len(tensors), operation.op)
            if word == Operator.AVERAGE
            else value
        )
    spelled = operation.context.analysis.flow.specs[operation.op].word
    step = operation.step(
        StepKind.COMBINE, tensors, word=word or spelled, samples=samples, notes=notes
    )
    # With a reduction among its operands it may be part of a softmax or a norm.
    step.is_doubtful = not word or any(v.source.kind is StepKind.REDUCE for v in data)
    return Value(step, layout)


def _spread(fixed: Any) -> Samples:
    return (fixed.scalar,) * len(POINTS)


def averaged(value: Value, labels: layouts.Labels | None, count: int | None) -> Statistic | None:
    """The mean of `value`, as a candidate for a norm's mean or variance."""
    known = value.statistic
    if known is None:
        known = Statistic(value.source, value.samples[:MODERATE_POINTS], (value,), labels, count)
    elif (known.labels, known.length) != (labels, count):
        return None
    return known._replace(samples=(sum(known.samples) / MODERATE_POINTS,) * MODERATE_POINTS)


def _statistic(operation: Operation, formula: Formula) -> Statistic | None:
    known = [value.statistic for value in operation.data if value.statistic]
    if not known or len({(own.source, own.labels, own.length) for own in known}) > 1:
        return None
    epsilon, weights = max(own.epsilon for own in known), operation.weights
    operands = dict.fromkeys(value for own in known for value in own.operands)
    columns: list[Samples] = []
    for operand in operation.operands:
        if isinstance(operand, Fixed):
            if operand.scalar is None and not operand.weights:
                return None
            neutral = float(operation.kind is OpKind.MUL)
            columns.append(
                (neutral if operand.scalar is None else operand.scalar,) * MODERATE_POINTS
            )
        elif operand.statistic is not None:
            columns.append(operand.statistic.samples)
        elif operand.source is known[0].source:
            columns.append(operand.samples[:MODERATE_POINTS])
            operands[operand] = None
        else:
            return None
    samples = functions.evaluated(formula, *columns)
    if operation.kind is OpKind.ADD and len(operation.data) == 1 and not weights:
        epsilon = functions.evaluated(
            formula, *((0.0,) if isinstance(o, Value) else _spread(o) for o in operation.operands)
        )[0]
    weights = weights.union(*(own.weights for own in known))
    recent = tuple(operands)[-_MAX_NORM_OPERANDS:]
    return known[0]._replace(samples=samples, operands=recent, epsilon=epsilon, weights=weights)

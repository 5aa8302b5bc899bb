"""Steps for the ops that apply weights, each in one form for every framework."""

import math
from dataclasses import replace
from typing import Any

from tb_structview._compare.layers import layouts
from tb_structview._compare.layers.functions import POINTS
from tb_structview._compare.layers.layouts import labels_of, length_of
from tb_structview._compare.layers.steps import Operator, Step, StepKind
from tb_structview._compare.layers.values import Fixed, Operation, Statistic, Value, lost
from tb_structview._compare.layers.windows import slide
from tb_structview._graph import Shape, Tensor
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant
from tb_structview._ops import SLICES, OpKind

_NORM_WEIGHTS = 2  # A scale and an offset. `add_graph` shows moving statistics as weights too.


def layer_step(operation: Operation, spec: LayerSpec, operands: list[Any] | None = None) -> Step:
    analysis, site = operation.context.analysis, operation.site
    step = operation.step(StepKind.LAYER, operands, spec=replace(spec, activation=None))
    step.layers = () if site is None else (site.layer,)
    # Biases are left out, since exporters merge those that are equal.
    sizes = {weight: analysis.variables[weight].size or 0 for weight in sorted(operation.weights)}
    step.weights = max(sizes, key=sizes.__getitem__, default=None)
    sources = analysis.flow.inputs[operation.op]
    if step.weights is not None and _is_cut(operation, sources):
        step.weights = (step.weights, operation.op)
    step.notes["folded"] = operation.op in analysis.graph.folded_norms
    return step


def _is_cut(operation: Operation, sources: tuple[int, ...]) -> bool:
    """Whether it reads a part of a weight, as cross-attention does of a packed projection."""
    flow, weighted = operation.context.analysis.flow, operation.context.analysis.model.weighted
    near = [op for source in sources if source in weighted for op in (source, *flow.inputs[source])]
    return any(flow.kinds[op] in SLICES for op in near)


def _own_spec(operation: Operation, kind: LayerKind) -> LayerSpec | None:
    site = operation.site
    return site.spec if site is not None and site.spec.kind is kind else None


def _fixed_weights(operation: Operation) -> list[Fixed]:
    return [o for o in operation.operands if isinstance(o, Fixed) and o.weights]


def _weight_shape(operation: Operation, tensor: Tensor) -> Shape | None:
    """A variable's op may give a handle, whose shape is not the weight's."""
    graph = operation.context.analysis.graph
    stored = graph.variables.get(tensor.op)
    return stored.shape if stored else graph.details.shape(*tensor)


def dense(operation: Operation) -> Value:
    (value,) = operation.data
    analysis, shape, known = (
        operation.context.analysis,
        operation.shape(),
        _own_spec(operation, LayerKind.DENSE),
    )
    site, equation = operation.site, operation.portable.equation
    if site is not None and site.spec.kind is LayerKind.RECURRENT:
        raise ValueError("a cell that is written out has no one form")
    layout, taken, units = layouts.unlabelled(shape), None, None
    is_first = operation.operands[0] is value or len(operation.operands) > 2
    if value.layout is not None:
        kernel = next(
            t
            for t, o in zip(analysis.flow.operands(operation.op), operation.operands, strict=True)
            if o is not value
        )
        weight = layouts.unlabelled(_weight_shape(operation, kernel))
        if equation and weight is not None and shape is not None:
            both = [value.layout, weight] if is_first else [weight, value.layout]
            operands, summed, kept = layouts.contracted(equation, both)
            own = operands[not is_first]
            taken = tuple(part for letter in summed for part in own.get(letter, ()))
            made = [length for letter, length in zip(kept, shape, strict=True) if letter not in own]
            units = None if None in made else math.prod(filter(None, made))
            parts = iter(layouts.reshaped((layouts.resized(taken, units),), tuple(made)) or ())
            layout = tuple(own[letter] if letter in own else next(parts) for letter in kept)
        elif shape is None or len(shape) == len(value.layout):
            axis = -1 if is_first else -2
            taken, units = value.layout[axis], shape[axis] if shape else None
            units = units or (known.units if known else None)
            layout = layouts.replaced(value.layout, axis, layouts.resized(taken, units))
    if units is None and known and known.units:
        units = known.units * (known.heads or 1)
    step = layer_step(operation, LayerSpec(LayerKind.DENSE, units=units))
    step.settings["bias"] = len(_fixed_weights(operation)) > 1
    step.axes["features"] = None if taken is None else labels_of(taken)
    step.sizes["input width"] = None if taken is None else length_of(taken)
    return Value(step, layout)


def convolution(operation: Operation) -> Value:
    (value,) = operation.data
    analysis, spec = operation.context.analysis, _own_spec(operation, LayerKind.CONVOLUTION)
    if spec is None:
        raise ValueError("it is part of another kind of layer")
    is_declared = operation.op in analysis.graph.declared_layers
    if spec.variant is Variant.SEPARABLE and not is_declared:  # It is one of the two ops.
        kernel = _weight_shape(operation, analysis.flow.operands(operation.op)[1])
        spec = analysis.graph.dialect.layer(analysis.graph, operation.op, kernel) or spec
    elif not is_declared and spec.padding is None and max(spec.dilation or (1,)) == 1:
        spec = replace(spec, padding=operation.settings.get("padding"))
    channel = operation.portable.channel_axis
    width = layouts.length_at(value.layout, channel)
    has_bias = len(_fixed_weights(operation)) > 1 + (spec.variant is Variant.SEPARABLE)
    if spec.variant is not Variant.SEPARABLE:
        return _one_convolution(operation, value, spec, width, has_bias)
    units = width and width * operation.settings["depth_multiplier"]
    first = replace(spec, variant=Variant.DEPTHWISE, units=units)
    value = _one_convolution(operation, value, first, width, has_bias=False)
    value.source.weights = (value.source.weights, "depthwise")
    ones = (1,) * len(spec.kernel or ())
    second = replace(spec, variant=Variant.CONV, kernel=ones, stride=ones, dilation=ones, groups=1)
    return _one_convolution(operation, value, replace(second, padding="valid"), units, has_bias)


def _one_convolution(
    operation: Operation, value: Value, spec: LayerSpec, width: int | None, has_bias: bool
) -> Value:
    groups = width if spec.variant is Variant.DEPTHWISE else spec.groups
    variant = Variant.TRANSPOSED if spec.variant is Variant.TRANSPOSED else Variant.CONV
    plain = LayerSpec(LayerKind.CONVOLUTION, variant, units=spec.units, groups=groups)
    step, channel = layer_step(operation, plain, [value]), operation.portable.channel_axis
    step.settings["bias"], step.sizes["input width"] = has_bias, width
    layout = slide(operation, step, value, spec)
    step.axes["features"] = layouts.labels_at(value.layout, channel)
    if layout is not None:
        layout = layouts.replaced(layout, channel, layouts.resized(layout[channel], spec.units))
    return Value(step, layout)


def embedding(operation: Operation) -> Value:
    (value,), spec = operation.data, _own_spec(operation, LayerKind.EMBEDDING)
    if spec is None or (operation.shape() is None and value.layout is None):
        raise ValueError("it is no plain lookup")
    # Keras 3 adds the number of rows to a negative index, and changes no other.
    if all(y == x for x, y in zip(POINTS, value.samples, strict=True) if x > 0):
        value = Value(value.source, value.layout)
    step = layer_step(operation, LayerSpec(spec.kind, units=spec.units, rows=spec.rows), [value])
    step.settings.update(operation.portable.settings)
    if value.layout is None:
        return lost(step, operation.shape())
    return Value(step, (*value.layout, layouts.new_axis(layouts.FEATURES, spec.units)))


def prelu(operation: Operation) -> Value:
    """One op, or the sum at the end of `relu(x) - slope * relu(-x)`."""
    value = operation.data[0]
    step = layer_step(
        operation,
        LayerSpec(LayerKind.OTHER, Variant.PRELU),
        [value.source if len(operation.data) > 1 else value],
    )
    analysis = operation.context.analysis
    step.settings["parameters"] = analysis.layers[step.layers[0]].parameters
    return Value(step, value.layout)


def fused_norm(operation: Operation) -> Value:
    (value,), portable = operation.data, operation.portable
    epsilon, site = operation.settings.get("epsilon"), operation.site
    if operation.kind is OpKind.BATCH_NORM or (site and site.spec.variant is Variant.BATCH_NORM):
        step = _batch_norm(operation, epsilon, len(_fixed_weights(operation)))
        step.axes["features"] = layouts.labels_at(value.layout, portable.channel_axis)
        step.notes["uses the batch"] = operation.settings.get("training") is True
        return Value(step, value.layout)
    axes = [value.layout[axis] for axis in portable.axes] if value.layout else None  # type: ignore[union-attr]
    count = None if axes is None else length_of(*axes)
    groups = portable.settings.get("groups", 1)
    if portable.axes is None or (epsilon is None and not portable.settings):
        raise ValueError("no rule knows this norm")
    if axes and groups > 1 and count:
        count //= groups
        channel = value.layout[portable.channel_axis] if value.layout else ()
        axes = [a for a in axes if a is not channel] if length_of(channel) == groups else axes
    labels = None if axes is None else labels_of(*axes)
    statistic = Statistic(value.source, (), (), labels, count, epsilon or 0.0, operation.weights)
    is_rms = site is not None and site.spec.variant is Variant.RMS_NORM
    step = norm_step(operation, value, statistic, portable.settings.get("centring", not is_rms))
    step.spec = step.spec and replace(
        step.spec, epsilon=epsilon, groups=portable.settings.get("groups")
    )
    return Value(step, value.layout)


def _batch_norm(operation: Operation, epsilon: float | None, learned: int | None) -> Step:
    step = layer_step(
        operation, LayerSpec(LayerKind.NORMALIZATION, Variant.BATCH_NORM, epsilon=epsilon)
    )
    step.settings["learned vectors"] = learned and min(learned, _NORM_WEIGHTS)
    return step


def norm_step(operation: Operation, value: Value, statistic: Statistic, is_centred: bool) -> Step:
    """Layer, group and instance norms differ only in the elements that they average."""
    known = _own_spec(operation, LayerKind.NORMALIZATION)
    variant = Variant.LAYER_NORM if is_centred else Variant.RMS_NORM
    if known and known.variant is Variant.BATCH_NORM:
        variant = Variant.BATCH_NORM
    spec = LayerSpec(LayerKind.NORMALIZATION, variant, epsilon=statistic.epsilon)
    step = layer_step(operation, spec, [value])
    step.layers = operation.context.layers_of(statistic.weights)
    step.weights = None  # Exporters merge equal norms, so their sharing cannot be told.
    step.settings["learned vectors"] = len(statistic.weights)
    if variant is not Variant.BATCH_NORM:
        step.axes["averaged"], step.sizes["averaged elements"] = statistic.labels, statistic.length
    step.notes["title"] = known.variant.value if known and known.variant else None
    return step


def add_to_layer(operation: Operation, word: str | None) -> Step | None:
    """The layer with this op in it, if the op is its bias or its scale, or part of a batch norm."""
    (value,), site = operation.data, operation.site
    context, weights = operation.context, operation.weights
    source = context.step_of(value, operation.op)
    if site is not None and site.spec.variant is Variant.BATCH_NORM:
        if source.notes.get("site") is site:
            return source
        trained = context.analysis.layers[site.layer].variables
        roles = [context.analysis.variables[variable].role.value for variable in trained]
        step = _batch_norm(operation, site.spec.epsilon, len(roles) - roles.count("state"))
        step.notes["site"], step.weights = site, None
        return step
    if len(weights) != 1 or source.spec is None or len(operation.operands) != 2:
        return None
    layers = context.layers_of(weights)
    is_own = (
        not source.layers or source.layers == layers or (site and source.layers == (site.layer,))
    )
    settings = dict(source.settings)
    if (
        source.is_layer(LayerKind.NORMALIZATION)
        and is_own
        and word in (Operator.ADD, Operator.MULTIPLY)
    ):
        if settings["learned vectors"] >= _NORM_WEIGHTS:
            return None
        settings["learned vectors"] += 1
    elif word == Operator.ADD and is_own and settings.get("bias") is False:
        settings["bias"] = True
    else:
        return None
    ops = [*source.ops, operation.op]
    return replace(source, settings=settings, ops=ops, layers=source.layers or layers)

"""Steps for ops without weights that work along axes. Reshapes and transposes only move labels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tb_structview._compare.layers import functions, layouts
from tb_structview._compare.layers.elementwise import apply, averaged
from tb_structview._compare.layers.layouts import Layout, labels_at, labels_of, length_of
from tb_structview._compare.layers.sequences import LAST
from tb_structview._compare.layers.steps import Operator, Step, StepKind
from tb_structview._compare.layers.values import Fixed, Operation, Value, lost
from tb_structview._compare.layers.windows import slide, space_axes
from tb_structview._graph import Shape
from tb_structview._layer_specs import LayerKind, LayerSpec
from tb_structview._ops import OpKind
from tb_structview._portable import Range, whole_numbers

_ENDLESS = 2**31 - 1  # Exporters write a stop at least this large for "to the end".
_REPEATED = "repeated"
_POOL_WORDS = {"max": Operator.MAX_POOL, "mean": Operator.AVERAGE_POOL}


def _axes(operation: Operation) -> tuple[int, ...]:
    if operation.portable.axes is None:
        raise ValueError("its axes are not known")
    return operation.portable.axes


def copy(operation: Operation) -> Value:
    details, value = operation.context.analysis.graph.details, operation.operands[0]
    before = details.dtype(*operation.context.analysis.flow.operands(operation.op)[0]) or ""
    after = details.dtype(operation.op) or ""
    is_rounded = (
        "float" in before and after.startswith(("int", "bool")) and len(operation.operands) == 1
    )
    if not isinstance(value, Value) or (is_rounded and value.source.kind is not StepKind.INPUT):
        raise TypeError("it changes values")
    return value


def reshape(operation: Operation) -> Value:
    value = copy(operation)
    layout = layouts.reshaped(value.layout, operation.shape())
    for index, parts in enumerate(layout or ()):
        if layout and len(parts) > 1 and parts[-1].mark == _REPEATED:
            return _upsampled(operation, layout, index)
    axis = None if layout is None else layouts.shuffled_axis(layout)
    if layout is None or axis is None:
        return value.laid_out(layout)
    step = operation.step(StepKind.SHUFFLE, settings={"groups": layout[axis][-1].size})
    step.axes["along"] = labels_of(layout[axis])
    whole = layouts.resized(layout[axis], length_of(layout[axis]))
    return Value(step, layouts.replaced(layout, axis, whole))


def _upsampled(operation: Operation, layout: Layout, axis: int) -> Value:
    """Repeating each element along an axis is a resize to the nearest. Two axes make one."""
    step = operation.step(StepKind.RESIZE, word="nearest resize")
    labels, sizes, source = labels_of(layout[axis]), (length_of(layout[axis]),), step.inputs[0]
    earlier = source.axes["along"] if source.notes.get("repeats") else None
    if earlier and labels and earlier.isdisjoint(labels):
        labels, sizes = labels | earlier, source.sizes["output size"] + sizes
        step.inputs = list(source.inputs)
    step.axes["along"], step.sizes["output size"], step.notes["repeats"] = labels, sizes, True
    whole = layouts.resized(layout[axis], length_of(layout[axis]))
    return Value(step, layouts.replaced(layout, axis, whole))


def transpose(operation: Operation) -> Value:
    value, order = copy(operation), operation.portable.permutation
    if value.layout is None:
        return value.laid_out(layouts.unlabelled(operation.shape()))
    if order is None:
        # Tensordot works out an order that changes nothing.
        site, same = operation.site, tuple(map(length_of, value.layout)) == operation.shape()
        is_idle = same and site is not None and site.spec.kind is LayerKind.DENSE
        return value if is_idle else value.laid_out(layouts.unlabelled(operation.shape()))
    return value.laid_out(tuple(value.layout[axis] for axis in order))


def spread(operation: Operation) -> Value:
    value = copy(operation)
    layout = layouts.broadcast([value.layout], operation.shape())
    if layout is None:
        return value
    new = (layouts.marked(a, _REPEATED) if labels_of(a) == frozenset() else a for a in layout)
    return value.laid_out(tuple(new))


def repeat(operation: Operation) -> Value:
    layout, shape = operation.data[0].layout, operation.shape()
    if layout and shape and len(layout) == len(shape):
        pairs = zip(layout, shape, strict=True)
        if all(not axis or length_of(axis) == length for axis, length in pairs):
            return spread(operation)
    return lost(operation.step(StepKind.REPEAT), operation.shape())


def reverse(operation: Operation) -> Value:
    (value,) = operation.data
    step = operation.step(
        StepKind.REVERSE, axes={"along": labels_at(value.layout, *_axes(operation))}
    )
    return Value(step, value.layout)


def softmax(operation: Operation, value: Value, word: str, axes: tuple[int, ...]) -> Value:
    step = operation.step(StepKind.SOFTMAX, [value], word=word)
    step.axes["along"], layout = labels_at(value.layout, *axes), value.layout
    if layout is not None:
        step.sizes["length"] = length_of(*(layout[axis] for axis in axes))
        step.notes["split"] = layouts.split_parts(layout, *axes)
        step.notes["marks"] = {part.mark for axis in axes for part in layout[axis]}
    return Value(step, layout)


def reduce(operation: Operation, axes: tuple[int, ...] | None = None) -> Value:
    """A sum is a mean that is scaled, so `sum(x) / n` is a mean."""
    (value,), word = operation.data, operation.portable.word
    axes, layout = axes or _axes(operation), value.layout
    count = layouts.length_at(layout, *axes)
    is_mean = word == "mean" or (word == "sum" and count is not None)
    step = operation.step(StepKind.REDUCE, word=Operator.MEAN if is_mean else word.title())
    step.axes["along"], step.sizes["length"] = labels_at(value.layout, *axes), count
    labels, step.notes["split"] = step.axes["along"], layouts.split_parts(layout, *axes)
    is_labelled = layout is not None and all(part.labels for a in axes for part in layout[a])
    for axis in axes:
        layout = layout and layouts.replaced(layout, axis, ())
    result = Value(step, layouts.reshaped(layout, operation.shape()))
    if is_labelled and _continues(step, value):
        _join_reductions(step, value.source)
        result = replace(result, samples=value.samples, ops=value.ops)
    # Over a part of an axis it may be a pool, as in x.reshape(-1, n // 2, 2).mean(2).
    is_partial = any((step.axes["along"] or set()) & (labels_of(a) or set()) for a in layout or ())
    step.notes["split"] = step.notes["split"] if is_partial else frozenset()
    step.is_doubtful = is_partial or (word not in ("mean", "max") and not is_mean)
    statistic = averaged(value, labels, count) if is_mean else None
    if word == "sum" and count:
        result = apply(result, lambda x: x * count, operation.op)
        if statistic is not None:
            statistic = statistic._replace(samples=tuple(x * count for x in statistic.samples))
    return replace(result, statistic=statistic)


def _continues(step: Step, value: Value) -> bool:
    """Whether it reduces the result of its like, with at most a positive scale between them."""
    earlier = value.source
    is_alike = earlier.kind is StepKind.REDUCE and earlier.word == step.word
    if not (is_alike and earlier.axes["along"]) or value.thresholds:
        return False
    passes_scales = step.word in (Operator.MEAN, Operator.MAX, Operator.MIN)
    return passes_scales and (functions.scale_of(value.samples) or 0) > 0


def _join_reductions(step: Step, earlier: Step) -> None:
    """x.mean(3).mean(2) is x.mean((2, 3))."""
    step.inputs, step.ops = list(earlier.inputs), earlier.ops + step.ops
    step.axes["along"] = frozenset().union(*(s.axes["along"] or () for s in (step, earlier)))
    step.notes["split"] |= earlier.notes["split"]
    first, second = earlier.sizes["length"], step.sizes["length"]
    step.sizes["length"] = first and second and first * second


def pool(operation: Operation) -> Value:
    (value,), settings, shape = operation.data, operation.settings, operation.shape()
    word, layout = _POOL_WORDS[operation.portable.word], value.layout
    axes = space_axes(len(layout or shape), operation.portable.channel_axis)  # type: ignore[arg-type]

    def per_axis(setting: Any) -> tuple[int, ...]:
        numbers = whole_numbers(setting)
        return numbers * len(axes) if len(numbers) == 1 else numbers

    before: list[Any] = [layout and length_of(layout[axis]) for axis in axes]
    after: list[Any] = [shape and shape[axis] for axis in axes]
    window = per_axis(settings["window"]) if "window" in settings else None
    if set(after) == {1} and (window is None or list(window) == before):
        return reduce(operation, tuple(axes))
    if window is None:  # An adaptive pool is a plain one where the sizes divide.
        if any(whole % part for whole, part in zip(before, after, strict=True)):
            raise ValueError("its windows are uneven")
        window = tuple(whole // part for whole, part in zip(before, after, strict=True))
    padding = settings.get("padding", "valid")
    spec = LayerSpec(
        LayerKind.OTHER,
        kernel=window,
        stride=per_axis(settings.get("stride") or window),
        dilation=per_axis(settings.get("dilation", 1)),
        padding=padding if isinstance(padding, str) else per_axis(padding),
    )
    if set(window) == {1} and before == after:
        return value
    step = operation.step(StepKind.POOL, word=word, spec=LayerSpec(LayerKind.OTHER, type_name=word))
    step.settings.update(operation.portable.settings)
    return Value(step, slide(operation, step, value, spec))


def resize(operation: Operation) -> Value:
    value, shape = operation.data[0], operation.shape()
    if not operation.portable.word or value.layout is None or shape is None:
        raise ValueError("no rule knows how it resizes")
    pairs = list(zip(value.layout, shape, strict=True))
    changed = [(axis, n) for axis, n in pairs if length_of(axis) != n]
    if not changed and None not in shape[1:]:
        return value
    step = operation.step(StepKind.RESIZE, word=f"{operation.portable.word} resize")
    step.settings.update(operation.portable.settings)
    step.sizes["output size"] = tuple(n for _, n in changed) or None
    step.axes["along"] = labels_of(*(axis for axis, _ in changed))
    return Value(step, tuple(layouts.new_axis(labels_of(axis), n) for axis, n in pairs))


def pad(operation: Operation) -> Value:
    (value,), pads, shape = operation.data, operation.portable.pads, operation.shape()
    if pads is None or value.layout is None or shape is None:
        raise ValueError("its lengths are not known")
    padded = [axis for axis, pair in enumerate(pads) if any(pair)]
    if not padded:
        return value
    step = operation.step(StepKind.PAD, settings=dict(operation.portable.settings))
    step.settings["lengths"] = tuple(pads[axis] for axis in padded)
    step.axes["along"] = labels_at(value.layout, *padded)
    step.notes["pads"] = {labels_of(value.layout[axis]): pads[axis] for axis in padded}
    step.is_doubtful = len(step.notes["pads"]) < len(padded) or not all(step.notes["pads"])
    pairs = zip(value.layout, shape, strict=True)
    return Value(step, tuple(layouts.new_axis(labels_of(axis), n) for axis, n in pairs))


def concat(operation: Operation) -> Value:
    flow, details = operation.context.analysis.flow, operation.context.analysis.graph.details
    (axis,), shape = _axes(operation), operation.shape()
    axis_op = flow.operand(operation.op, "axis")
    parts = [
        operand
        for operand, tensor in zip(operation.operands, flow.operands(operation.op), strict=True)
        if not (isinstance(operand, Fixed) and tensor.op == axis_op)
        and 0 not in (details.shape(*tensor) or ())
    ]
    if len(parts) == 1 and operation.kind is OpKind.CONCAT:
        return operation.data[0]
    step = operation.step(StepKind.CONCAT, parts, is_doubtful=operation.kind is OpKind.STACK)
    known = [value.layout for value in operation.data if value.layout is not None]
    if len(known) < len(operation.data) or operation.kind is OpKind.STACK:
        step.axes["along"] = None
        return lost(step, shape)
    labels = step.axes["along"] = labels_of(*(layout[axis] for layout in known))
    others = layouts.broadcast([layouts.replaced(layout, axis, ()) for layout in known], None) or ()
    joined = layouts.new_axis(labels, shape[axis] if shape else None)
    return Value(step, layouts.replaced(others, axis, joined))


def take(operation: Operation, ranges: Iterable[Range], shape: Shape | None) -> Value:
    value = operation.data[0]
    for axis, start, stop, stride in ranges:
        layout = value.layout
        length = layouts.length_at(layout, axis)
        stop = None if stop is not None and stop >= _ENDLESS else stop
        picked = None if length is None else range(length)[start:stop:stride]
        if (not start and stop is None and stride in (1, None)) or (
            length and picked == range(length)
        ):
            continue
        text = _range_text(picked or slice(start, stop, stride), length)
        source = operation.context.step_of(value, operation.op)
        if source.kind is StepKind.STATES and text == LAST == source.inputs[0].settings["taking"]:
            value = lost(source.inputs[0], shape)
            continue
        step = operation.step(StepKind.SLICE, [value], settings={"taking": text})
        step.axes["along"] = labels_at(value.layout, axis)
        step.notes["share"] = len(picked) / length if picked and length else None
        step.notes["start"] = picked.start / length if picked and length else None
        step.notes["split"] = layouts.split_parts(layout, axis)
        step.notes["cropped"] = _cropped(picked or slice(start, stop, stride), length)
        # Some exporters take a two-way layer apart by direction, and join it again.
        is_by_direction = (
            source.is_layer(LayerKind.RECURRENT) and step.axes["along"] != source.axes["time"]
        )
        step.is_doubtful = is_by_direction or source.kind in (StepKind.CONCAT, StepKind.STATES)
        count = len(picked) if picked else 1 if text in ("first", LAST) else None
        if layout is not None:
            stride = min((part.stride for part in layout[axis]), default=1)
            rest = tuple(
                p._replace(stride=stride) for p in layouts.new_axis(step.axes["along"], count)
            )
            layout = layouts.replaced(layout, axis, rest)
        value = Value(step, layout)
    return value.laid_out(layouts.reshaped(value.layout, shape))


def _cropped(picked: Any, length: int | None) -> tuple[int, int] | None:
    """How many elements it cuts off each end, if it keeps all of the several between."""
    start, stop = picked.start or 0, picked.stop or 0
    if (picked.step or 1) != 1:
        return None
    if isinstance(picked, range) and length:
        return (start, length - stop) if len(picked) > 1 else None
    return (start, -stop) if stop <= 0 <= start and picked.stop != 0 else None


def _range_text(picked: Any, length: int | None) -> str:
    start, stop, stride = picked.start or 0, picked.stop, picked.step or 1
    if length and len(picked) == 1:
        stop = start + 1
    elif length and stride > 0 and start + len(picked) * stride >= length:
        stop = None
    if (start, stop) == (0, 1):
        return "first"
    if (start, stop) == (-1, None) or (length and start == length - 1):
        return LAST
    return f"{start or ''}:{stop or ''}" + (f":{stride}" if stride != 1 else "")


def split(operation: Operation, count: int) -> list[Value]:
    """`count` is how many of its outputs are needed."""
    (axis,), results, start = _axes(operation), [], 0
    for port in range(count):
        shape: Any = operation.shape(port) or operation.shape(count - 1)
        length = 1 if len(shape) < len(operation.data[0].layout or shape) else shape[axis]
        results.append(take(operation, [(axis, start, start + length, 1)], shape))
        start += length
    return results

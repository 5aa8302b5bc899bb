"""Steps for the layers that read sequences: recurrent layers and attention."""

import math
from dataclasses import replace
from typing import Any

from tb_structview._compare.layers import layouts
from tb_structview._compare.layers.layer_steps import layer_step
from tb_structview._compare.layers.layouts import Axis, Layout, labels_of, length_of
from tb_structview._compare.layers.steps import Step, StepKind
from tb_structview._compare.layers.values import Fixed, Operation, Value, lost
from tb_structview._layer_specs import LayerKind, LayerSpec

LAST = "last"
BOTH_ENDS = "final state of each direction"


def recurrent(operation: Operation) -> list[Value]:
    portable, site, value = operation.portable, operation.site, operation.data[0]
    if site is None or site.spec.kind is not LayerKind.RECURRENT or not portable.axes:
        raise ValueError("no rule knows this cell")
    time, spec = portable.axes[0], site.spec
    if portable.word == "reverse":
        labels = layouts.labels_at(value.layout, time)
        value = Value(operation.step(StepKind.REVERSE, axes={"along": labels}), value.layout)
    widths = spec.stacked_units or (spec.units,)
    for depth, units in enumerate(widths):
        value = cell_step(operation, [value, *operation.data[1:]], replace(spec, units=units), time)
        value.source.weights = (value.source.weights, depth)
    results = []
    for port, result in enumerate(portable.results):
        shape = operation.shape(port)
        if result == "sequence":
            results.append(value.laid_out(_with_directions(value.layout, shape)))
            continue
        final = final_state(operation, value, time, "memory" if result == "memory" else "")
        if shape and len(shape) > 2 and (spec.bidirectional or len(widths) > 1):
            final = lost(operation.step(StepKind.STATES, [final]), shape)
        results.append(final.laid_out(layouts.reshaped(final.layout, shape) or final.layout))
    return results


def cell_step(operation: Operation, operands: list[Value], spec: LayerSpec, time: int) -> Value:
    layout, both = operands[0].layout, bool(spec.bidirectional)
    plain = LayerSpec(
        LayerKind.RECURRENT, spec.variant, units=spec.units, bidirectional=both, bias=spec.bias
    )
    step = layer_step(operation, plain, operands)
    step.settings.update(operation.portable.settings or {"cell activation": None})
    step.axes["time"] = layouts.labels_at(layout, time)
    step.axes["features"] = layouts.labels_at(layout, -1)
    step.sizes["input width"] = layouts.length_at(layout, -1)
    step.sizes["steps"] = layouts.length_at(layout, time)
    width = spec.units and spec.units * (1 + both)
    return Value(step, layout and layouts.replaced(layout, -1, layouts.resized(layout[-1], width)))


def final_state(operation: Operation, sequence: Value, time: int, part: str = "") -> Value:
    """One direction's final state is its last output."""
    spec, layout = sequence.source.spec, sequence.layout
    taken = part or (BOTH_ENDS if spec and spec.bidirectional else LAST)
    step = operation.step(StepKind.SLICE, [sequence], settings={"taking": taken})
    step.axes["along"] = sequence.source.axes["time"]
    return Value(step, layout and layouts.replaced(layout, time))


def _with_directions(layout: Layout | None, shape: Any) -> Layout | None:
    """ONNX gives (time, directions, batch, units)."""
    if layout is None or shape is None or len(shape) == len(layout):
        return layout
    directions, units = layouts.reshaped(layout[-1:], (shape[1], shape[3])) or ((), ())
    return (layout[0], directions, layout[1], units)


def product(operation: Operation) -> Value:
    """Of two tensors that both depend on the inputs."""
    first, second = operation.operands
    step = operation.step(StepKind.PRODUCT, [first, second])
    both = [value.layout for value in operation.data if value.layout is not None]
    if len(both) < 2:
        step.axes["summed"] = None
        return lost(step, operation.shape())
    equation = operation.portable.equation or "...ab,...bc->...ac"
    (left, right), summed, kept = layouts.contracted(equation, both)
    sums = [tuple(part for letter in summed for part in own[letter]) for own in (left, right)]
    step.axes.update({"summed": labels_of(sums[0]), "summed with": labels_of(sums[1])})
    step.notes["marks"] = {part.mark for part in sums[0]}
    step.notes["size"] = length_of(sums[0])
    step.notes["heads"] = [_heads(own, summed) for own in (left, right)]
    axes = [
        left[letter] or right[letter]
        if letter in left and letter in right
        else layouts.marked(left[letter], "left")
        if letter in left
        else layouts.marked(right[letter], "right")
        for letter in kept
    ]
    return Value(step, tuple(axes))


def _heads(axes: dict[Any, Axis], summed: list[Any]) -> int | None:
    """The other parts that were cut from the axis that is summed."""
    labels = labels_of(*(axes[letter] for letter in summed))
    rest = [part for letter, axis in axes.items() if letter not in summed for part in axis]
    if not labels or any(part.labels is None for part in rest):
        return None
    return math.prod(part.size for part in rest if part.labels == labels)


def attention(operation: Operation) -> Value:
    places, own = operation.portable.operands, operation.portable.settings
    query, key, value, *masks = (
        operation.operands[i] for i in places if i < len(operation.operands)
    )
    if not (isinstance(query, Value) and isinstance(key, Value) and isinstance(value, Value)):
        raise TypeError("it attends to weights")
    masks = [mask for mask in masks if not (isinstance(mask, Fixed) and mask.scalar is not None)]
    if "head size" in own:
        return _whole_attention(operation, query, key, value, masks)
    step = operation.step(StepKind.ATTENTION, [query, key, value, *masks])
    size = layouts.length_at(query.layout, -1)
    step.settings["heads"] = (
        query.layout and _heads(dict(enumerate(query.layout)), [len(query.layout) - 1])
    ) or None
    step.settings.update({"head size": size, "scale": own["scale"] or (size and size**-0.5)})
    step.settings.update({"causal": own["causal"], "softmax over": "keys"})
    step.axes["keys"] = layouts.labels_at(key.layout, -2)
    if query.layout is None or value.layout is None:
        return lost(step, operation.shape())
    return Value(step, (*query.layout[:-1], value.layout[-1]))


def _whole_attention(
    operation: Operation, query: Value, key: Value, value: Value, masks: list[Any]
) -> Value:
    """One op that holds the four projections too."""
    own, spec = operation.portable.settings, operation.site.spec  # type: ignore[union-attr]
    heads, shared = spec.heads or 0, spec.key_value_heads or 0

    def project(source: Any, layout: Layout | None, units: int | None, name: str) -> Step:
        step = layer_step(operation, LayerSpec(LayerKind.DENSE, units=units), [source])
        step.weights, step.settings["bias"], step.notes["part"] = (
            (step.weights, name),
            spec.bias,
            name,
        )
        step.axes["features"] = layouts.labels_at(layout, -1)
        step.sizes["input width"] = layouts.length_at(layout, -1)
        return step

    inputs = [
        project(query, query.layout, heads * own["head size"], "query"),
        project(key, key.layout, shared * own["head size"], "key"),
        project(value, value.layout, shared * own["value size"], "value"),
    ]
    step = operation.step(StepKind.ATTENTION, [*inputs, *masks])
    step.settings.update(heads=heads, causal=own["causal"], scale=own["head size"] ** -0.5)
    step.settings.update({"head size": own["head size"], "softmax over": "keys"})
    step.axes["keys"] = layouts.labels_at(key.layout, 1)
    units = (operation.shape() or (None,))[-1]
    output = project(step, query.layout, units, "output")
    output.sizes["input width"] = heads * own["value size"]
    layout = query.layout
    return Value(
        output, layout and layouts.replaced(layout, -1, layouts.resized(layout[-1], units))
    )

"""Convolutions and pools slide a window. Here their padding gets one form: pairs of lengths."""

from dataclasses import replace
from typing import Any

from tb_structview._compare.layers import layouts
from tb_structview._compare.layers.layouts import Layout, labels_of, length_of
from tb_structview._compare.layers.steps import Step
from tb_structview._compare.layers.values import Operation, Value
from tb_structview._layer_specs import LayerSpec, Variant
from tb_structview._ops import OpKind


def space_axes(rank: int, channel_axis: int) -> list[int]:
    return [axis for axis in range(1, rank) if axis != channel_axis % rank]


def slide(operation: Operation, step: Step, value: Value, window: LayerSpec) -> Layout | None:
    """Gives the step its window, padding and axes. Returns the layout, with channels unchanged."""
    shape, layout = operation.shape(), value.layout
    count = len(window.kernel or window.stride or ())
    axes = space_axes(len(layout), operation.portable.channel_axis) if layout else []
    # One axis of space is often run as two, of which one has length 1. The window may lack it.
    if layout and len(axes) == count + 1 and _was_expanded(operation):
        added = [axis for axis in axes if not layout[axis]][:1]
        axes = [axis for axis in axes if axis not in added]
    lengths: list[int | None] = (
        [length_of(layout[axis]) for axis in axes] if layout else [None] * count
    )
    if len(lengths) != count:
        layout, axes, lengths = None, [], [None] * count
    dilation = ((1,) * count + (window.dilation or ()))[-count:]
    kept = list(range(count))
    if count == 2 and window.kernel and _was_expanded(operation):
        idle = [i for i in kept if window.kernel[i] == 1 == (lengths[i] or 1)]
        kept = [i for i in kept if i not in idle[:1]]

    def of_kept(values: Any) -> Any:
        return values and tuple(values[index] for index in kept)

    own = {"kernel": window.kernel, "stride": window.stride, "dilation": dilation}
    step.spec = step.spec and replace(step.spec, **{key: of_kept(v) for key, v in own.items()})
    window = replace(window, dilation=dilation)
    pads = _pads(window, lengths)
    step.settings["padding"], step.notes["padding"] = of_kept(pads), window.padding
    step.notes["unreached"] = of_kept(_unreached(window, lengths, pads))
    if layout is None:
        step.axes["space 1"] = None
        return layouts.unlabelled(shape)
    sizes = [shape[axis] if shape else None for axis in axes]
    step.sizes["output size"] = of_kept(sizes)
    for number, axis in enumerate(of_kept(axes), start=1):
        step.axes[f"space {number}"] = labels_of(layout[axis])
    for axis, size in zip(axes, sizes, strict=True):
        layout = layouts.replaced(layout, axis, layouts.new_axis(labels_of(layout[axis]), size))
    return layout


def _was_expanded(operation: Operation) -> bool:
    """By an op of its own layer, or by one of the two ops before it."""
    analysis, site = operation.context.analysis, operation.site
    flow = analysis.flow
    near = [op for s in flow.inputs[operation.op] for op in (s, *flow.inputs[s][:1])]
    near += site.ops if site else ()
    return any(flow.kinds[op] is OpKind.EXPAND and op in analysis.model.varying for op in near)


def _unreached(
    window: LayerSpec, lengths: list[int | None], pads: tuple[tuple[int, int], ...] | None
) -> tuple[int, ...] | None:
    """The most elements that may lie past the last window on each axis."""
    columns: Any = (window.kernel, window.stride, window.dilation, lengths, pads)
    if not all(columns):
        return None
    return tuple(
        ((length + sum(pair) - (kernel - 1) * dilation if length and kernel else 0) - 1) % stride
        for kernel, stride, dilation, length, pair in zip(*columns, strict=True)
    )


def _pads(window: LayerSpec, lengths: list[int | None]) -> tuple[tuple[int, int], ...] | None:
    padding, count = window.padding, len(lengths)
    if padding == "valid":
        return ((0, 0),) * count
    if isinstance(padding, tuple):  # For each axis, or all the starts and then all the ends.
        return tuple(zip(padding[:count], padding[-count:], strict=True))
    pads = []
    columns: Any = (window.kernel, window.stride, window.dilation, lengths)
    for kernel, stride, dilation, length in zip(*columns, strict=True) if all(columns) else ():
        is_transposed = window.variant is Variant.TRANSPOSED
        if kernel is None or (length is None and stride > 1 and not is_transposed):
            return None
        last = stride if is_transposed or length is None else (length - 1) % stride + 1
        total = max((kernel - 1) * dilation + 1 - last, 0)
        if padding == "causal":
            pads.append(((kernel - 1) * dilation, 0))
        elif padding == "same":
            pads.append((total // 2, total - total // 2))
    return tuple(pads) or None

"""TensorFlow dilates a convolution by moving rows into the batch before it, and back after it."""

from dataclasses import replace
from functools import cached_property

from tb_structview._analysis.inference import Inference
from tb_structview._analysis.results import Analysis
from tb_structview._compare.layers import layouts
from tb_structview._compare.layers.layouts import Layout, labels_of, length_of
from tb_structview._compare.layers.values import Operation, Value
from tb_structview._graph import Tensor
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import OpKind

# Stands for a length that the file leaves open. Padded less cropped is the same at any length.
_TRIAL_LENGTH = 256


class Dilations:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._layouts: dict[int, Layout | None] = {}  # From before each move into the batch.

    def move_in(self, operation: Operation) -> Value:
        value = operation.data[0]
        self._layouts[operation.op] = value.layout
        return value.laid_out(layouts.unlabelled(operation.shape()))

    def move_back(self, operation: Operation) -> Value:
        """Gives the convolution between the two moves its axes, dilation and padding."""
        value, shape = operation.data[0], operation.shape()
        step, start = value.source, self._start_of(operation.op)
        layout = self._layouts.get(start)
        spec = step.spec if step.is_layer(LayerKind.CONVOLUTION) else None
        if spec:
            step.sizes.pop("output size", None)  # It was measured with rows in the batch.
        if not (layout and shape and spec and spec.kernel and len(layout) == len(shape)):
            return value.laid_out(layouts.unlabelled(shape))
        batch, *space, channels = layout
        rates = self._integers(self._analysis.flow.operands(start)[1])
        # One axis of space may be run as two, of which the first has length 1.
        own = slice(-len(spec.kernel), None)
        if len(rates) != len(space) or any(space[: own.start]):
            return value.laid_out(layouts.unlabelled(shape))
        padding = self._padding(start, operation.op, len(space))
        step.spec = replace(spec, dilation=rates[own])
        step.settings["padding"] = padding and padding[own]
        step.sizes["output size"], step.sizes["input width"] = shape[1:-1][own], length_of(channels)
        step.axes = {f"space {n}": labels_of(axis) for n, axis in enumerate(space[own], start=1)}
        step.axes["features"] = labels_of(channels)
        moved = map(layouts.new_axis, map(labels_of, space), shape[1:-1])
        return value.laid_out((batch, *moved, layouts.resized(channels, shape[-1])))

    def _start_of(self, end: int) -> int:
        """The op before the convolution that `end` follows."""
        flow, passed = self._analysis.flow, (OpKind.SQUEEZE, OpKind.CONV, OpKind.EXPAND)
        op = flow.inputs[end][0]
        for kind in passed:
            op = flow.inputs[op][0] if flow.kinds[op] is kind else op
        return op

    def _padding(self, start: int, end: int, count: int) -> tuple[tuple[int, int], ...] | None:
        """What the first move pads, less what the second crops."""
        padded, cropped = (
            self._integers(self._analysis.flow.operands(op)[2]) for op in (start, end)
        )
        if not len(padded) == len(cropped) == 2 * count:
            return None
        kept = [pad - crop for pad, crop in zip(padded, cropped, strict=True)]
        return tuple(zip(kept[::2], kept[1::2], strict=True))

    def _integers(self, tensor: Tensor) -> tuple[int, ...]:
        try:
            return self._inference.settle(lambda: self._inference.array(tensor).known_integers())
        except ValueError:
            return ()

    @cached_property
    def _inference(self) -> Inference:
        return Inference(self._analysis, _TRIAL_LENGTH)

"""Gives one form to a convolution or pool with the pads, crops and activations around it."""

import math
from dataclasses import replace

from tb_structview._compare.layers.steps import Operator, Readers, Step, StepKind
from tb_structview._layer_specs import Variant

_NEVER_FALLING = frozenset({"relu", "relu6", "elu", "selu", "sigmoid", "tanh", "softplus"})
_MAXIMA = frozenset({(StepKind.POOL, Operator.MAX_POOL), (StepKind.REDUCE, Operator.MAX)})


def _join_pads(step: Step, _: Readers) -> None:
    """Padding twice with one value is padding once by the sum."""
    source = step.inputs[0] if step.inputs else step
    if {step.kind, source.kind} != {StepKind.PAD} or step.is_doubtful or source.is_doubtful:
        return
    fills = {(own.settings["mode"], own.settings["value"]) for own in (step, source)}
    first, second = source.notes["pads"], step.notes["pads"]
    is_cut = any(min(pair) < 0 for pair in first.values())
    if len(fills) > 1 or step.settings["mode"] != "constant" or is_cut:
        return
    pads = {}
    for labels in sorted({*first, *second}, key=sorted):
        (a, b), (c, d) = first.get(labels, (0, 0)), second.get(labels, (0, 0))
        pads[labels] = a + c, b + d
    step.notes["pads"], step.settings["lengths"] = pads, tuple(pads.values())
    step.axes["along"] = frozenset().union(*pads)
    step.inputs, step.ops = list(source.inputs), source.ops + step.ops


def _merge_padding(step: Step, _: Readers) -> None:
    source = step.inputs[0] if step.inputs else step
    if source.kind is not StepKind.PAD or "padding" not in step.settings or step.spec is None:
        return
    is_zeros = (source.settings["mode"], source.settings["value"]) == ("constant", 0)
    # Zeros never win a maximum over values that are not negative.
    is_neutral = step.word != Operator.MAX_POOL or min(source.inputs[0].samples or (-1,)) >= 0
    if step.word == Operator.MAX_POOL and source.settings["value"] == -math.inf:
        is_zeros = is_neutral = True
    if not (is_zeros and is_neutral) or step.spec.variant is Variant.TRANSPOSED:
        return
    space = [labels for role, labels in step.axes.items() if role.startswith("space")]
    added, own = source.notes["pads"], step.settings["padding"]
    if own is None or not all(space):  # Then the padding is reported as not checked.
        step.settings["padding"] = None
    elif source.is_doubtful or not added.keys() <= set(space):
        return
    else:
        extra = [added.get(labels, (0, 0)) for labels in space]
        step.settings["padding"] = tuple(
            (a + c, b + d) for (a, b), (c, d) in zip(own, extra, strict=True)
        )
    if "counting padding" in step.settings:
        step.settings["counting padding"] = True
    step.inputs, step.notes["padding"] = list(source.inputs), None
    step.ops += source.ops


def _merge_cropping(step: Step, readers: Readers) -> None:
    """Padding whose results are cut off was never added: (2, 2) and `[:-2]` is (2, 0)."""
    if step.kind is not StepKind.SLICE or not (cropped := step.notes.get("cropped")):
        return
    source = window = step.inputs[0]
    while _is_pointwise(window) and len(readers[window]) == 1:
        window = window.inputs[0]
    spec, padding = window.spec, window.settings.get("padding")
    if not (spec and spec.stride and padding) or spec.variant is not Variant.CONV:
        return
    space = [labels for role, labels in window.axes.items() if role.startswith("space")]
    if len(readers[window]) > 1 or not all(space) or space.count(step.axes["along"]) != 1:
        return
    axis = space.index(step.axes["along"])
    stride, unreached = spec.stride[axis], window.notes.get("unreached")
    before, after = (pad - cut * stride for pad, cut in zip(padding[axis], cropped, strict=True))
    # It may cut past the padding at the end, if that leaves no room for one more window.
    if before < 0 or (unreached[axis] if unreached else stride - 1) - after >= stride:
        return
    window.settings["padding"] = (*padding[:axis], (before, max(after, 0)), *padding[axis + 1 :])
    window.notes["padding"] = None
    if unreached:
        window.notes["unreached"] = (*unreached[:axis], stride - 1, *unreached[axis + 1 :])
    if (sizes := window.sizes.get("output size")) and sizes[axis]:
        window.sizes["output size"] = (
            *sizes[:axis],
            sizes[axis] - sum(cropped),
            *sizes[axis + 1 :],
        )
    step.become(replace(source, ops=source.ops + step.ops))


def _activate_before_pooling(step: Step, readers: Readers) -> None:
    """relu(max_pool(x)) is max_pool(relu(x)), as relu keeps the order of values."""
    while step.kind is StepKind.FUNCTION and step.word in _NEVER_FALLING:
        (pool,) = step.inputs
        if (pool.kind, pool.word) not in _MAXIMA:
            return
        if pool.inputs[0].kind is StepKind.FUNCTION or len(readers[pool]) > 1:
            return
        moved = replace(step, inputs=list(pool.inputs))
        step.become(replace(pool, inputs=[moved]))
        step = moved


def _is_pointwise(step: Step) -> bool:
    return step.kind is StepKind.FUNCTION or step.notes.get("uses the batch") is False


WINDOW_RULES = (_join_pads, _merge_padding, _merge_cropping, _activate_before_pooling)

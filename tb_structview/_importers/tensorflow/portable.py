"""TensorFlow's ops, as the comparison across frameworks needs them."""

from dataclasses import replace

from tb_structview import _portable
from tb_structview._ops import OpKind
from tb_structview._portable import ACTIVATION_FORMULAS, OpFacts, PortableOp, Range, whole_numbers

_RESIZES = {
    "ResizeBilinear": "linear",
    "ResizeNearestNeighbor": "nearest",
    "ResizeBicubic": "cubic",
}
_DEFAULT_SLOPE = 0.2


def portable(facts: OpFacts) -> PortableOp:
    name, kind, settings = facts.spec.identity, facts.spec.kind, facts.settings
    channel_axis = 1 if str(settings.get("data_format")).startswith(("NC", "CHANNELS_F")) else -1
    op = replace(_portable.plain_op(facts), channel_axis=channel_axis)
    if name == "LeakyRelu":
        return PortableOp(formula=_portable.leaky_relu(settings.get("alpha", _DEFAULT_SLOPE)))
    if name in ("Elu", "Softplus"):
        return PortableOp(formula=ACTIVATION_FORMULAS[name.lower()])
    if kind in (OpKind.SOFTMAX, OpKind.LOG_SOFTMAX):
        return PortableOp(axes=(-1,))
    if kind in (OpKind.UNSTACK, OpKind.STACK):
        return PortableOp(axes=op.axes or (0,))
    if kind is OpKind.TRANSPOSE and "permutation" in settings:
        return PortableOp(permutation=whole_numbers(settings["permutation"]))
    if kind is OpKind.MATMUL and op.equation is None:
        left = "...ba" if settings.get("transpose_a") or settings.get("adj_x") else "...ab"
        right = "...cb" if settings.get("transposed_kernel") else "...bc"
        return PortableOp(equation=f"{left},{right}->...ac")
    if name == "ReverseV2":
        return PortableOp(word="reverse", axes=whole_numbers(facts.constants[1]))
    if kind is OpKind.SLICE:
        return PortableOp(ranges=_ranges(facts))
    if name in ("Pad", "MirrorPad"):
        pads = whole_numbers(settings["padding"])
        own = {"mode": settings.get("mode", "constant").lower(), "value": 0}
        return PortableOp(pads=tuple(zip(pads[::2], pads[1::2], strict=True)), settings=own)
    if kind is OpKind.POOL and "window" in settings:
        if name.startswith("Max"):
            return replace(op, word="max")
        return replace(op, word="mean", settings={"counting padding": False})
    if name in _RESIZES:
        otherwise = "centres" if settings.get("half_pixel_centers") else "starts"
        return _portable.resize(
            _RESIZES[name], "corners" if settings.get("align_corners") else otherwise
        )
    if kind is OpKind.BATCH_NORM and settings.get("training", True):
        # Keras computes a layer norm with it, on a tensor whose channels are the examples.
        axes = tuple(a for a in range(facts.rank) if a != channel_axis % facts.rank)
        return replace(op, kind=OpKind.NORM, axes=axes)
    return op


def _ranges(facts: OpFacts) -> tuple[Range, ...]:
    settings = facts.settings
    if "size" in settings:
        pairs = enumerate(zip(settings["begin"], settings["size"], strict=True))
        return tuple((a, at, None if n < 0 else at + n, 1) for a, (at, n) in pairs)
    ranges: list[Range] = []
    columns = list(zip(settings["begin"], settings["end"], settings["strides"], strict=True))
    flags = [
        {
            mask
            for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
            if settings.get(f"{mask}_mask", 0) >> place & 1
        }
        for place in range(len(columns))
    ]
    axis = 0
    for place, ((start, stop, step), own) in enumerate(zip(columns, flags, strict=True)):
        if "ellipsis" in own:  # What follows it is counted from the end.
            axis = -sum("new_axis" not in later for later in flags[place + 1 :])
        elif "new_axis" not in own:
            if "shrink_axis" in own:
                ranges.append((axis, start, start + 1 or None, 1))
            else:
                ranges.append(
                    (axis, None if "begin" in own else start, None if "end" in own else stop, step)
                )
            axis += 1
    return tuple(ranges)

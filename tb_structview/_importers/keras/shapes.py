"""The output shapes of Keras' own layers, from their configs and input shapes."""

import math
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import TypeAlias

from tb_structview._graph import Shape, element_count, known_sum
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.bytecode import is_arithmetic
from tb_structview._importers.keras.layers import (
    RULE_FAILURES,
    Layer,
    Shapes,
    plain,
    read_shape,
    size_at,
    sizes,
)
from tb_structview._importers.keras.preprocessing import PREPROCESSING_RULES
from tb_structview._names import name_set

_Rule: TypeAlias = Callable[[Layer, list[Shape]], list[Shape]]
_ELLIPSIS = "..."


def output_shapes(layer: Layer, shapes: Shapes) -> list[Shape]:
    """One for each output, as far as they are known."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return []
    try:
        results = _outputs(layer, known)
    except RULE_FAILURES:
        return []
    return results if all(read_shape(shape) is not None for shape in results) else []


def time_step(shape: Shape | None) -> Shape | None:
    return None if shape is None else (shape[0], *shape[2:])


def value_widths(attention: Layer, query: Shape | None) -> Shape:
    """The last sizes of an attention layer's output."""
    given = attention.config.get("output_shape")
    return sizes(given) if given else (size_at(query, -1),)


def einsum_sizes(layer: Layer, shape: Shape | None) -> tuple[str, str, dict[str, int | None]]:
    """An EinsumDense's kernel axes, its output axes, and the size of each axis."""
    operands, result = layer.config["equation"].split("->")
    taken, kernel = operands.split(",")
    declared = plain(layer.config["output_shape"])
    declared = declared if isinstance(declared, list) else [declared]
    size_of: dict[str, int | None] = dict.fromkeys(taken + result)
    size_of.update(_named_sizes(result, tuple(declared)))
    size_of.update((axis, size) for axis, size in _named_sizes(taken, shape or ()) if size)
    return kernel, result, size_of


def _named_sizes(axes: str, shape: Shape) -> Iterable[tuple[str, int | None]]:
    if axes.endswith(_ELLIPSIS):
        named = axes.removesuffix(_ELLIPSIS)
        # A declared output shape lacks the batch.
        return zip(named[max(0, len(named) - len(shape)) :], shape, strict=False)
    return zip(reversed(axes.removeprefix(_ELLIPSIS)), reversed(shape), strict=False)


def _outputs(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    if layer.rules.first_release and layer.kind in catalog.LATER_WEIGHT_RULES:
        return []
    if not layer.rules.respell and layer.kind in catalog.LATER_SHAPE_RULES:
        return []  # They follow from settings that fingerprints cover anyway.
    return [] if layer.is_operation else _RULES[layer.kind or ""](layer, shapes)


def space_of(layer: Layer, shape: Shape) -> Shape:
    return shape[2:] if layer.channel_axis == 1 else shape[1:-1]


def _image(
    layer: Layer, like: Shape, space: Iterable[int | None], depth: int | None = None
) -> Shape:
    channels = depth or like[layer.channel_axis]
    return (like[0], channels, *space) if layer.channel_axis == 1 else (like[0], *space, channels)


def _windowed(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    config, space = layer.config, space_of(layer, shapes[0])
    window = sizes(config.get("kernel_size") or config["pool_size"], len(space))
    strides = sizes(config.get("strides") or window, len(space))
    dilations = sizes(config.get("dilation_rate", 1), len(space))
    extras = config.get("output_padding")
    lengths: list[int | None] = []
    for axis, size in enumerate(space):
        span, stride = (window[axis] - 1) * dilations[axis] + 1, strides[axis]
        is_valid = config["padding"] == "valid"
        if size is None:
            lengths.append(size)
        elif layer.kind not in catalog.TRANSPOSED_CONVOLUTIONS:
            lengths.append(-(-(size - span + 1 if is_valid else size) // stride))
        elif extras is None:
            lengths.append(size * stride + (max(span - stride, 0) if is_valid else 0))
        else:
            cut = 0 if is_valid else span // 2 * 2
            lengths.append((size - 1) * stride + span - cut + sizes(extras, len(space))[axis])
    depth = config.get("filters")
    if layer.kind in catalog.DEPTHWISE_CONVOLUTIONS:
        depth = element_count((shapes[0][layer.channel_axis], *sizes(config["depth_multiplier"])))
    return [_image(layer, shapes[0], lengths, depth)]


def _global_pool(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    kept = [1 for _ in space_of(layer, shapes[0])] if layer.config.get("keepdims") else []
    return [_image(layer, shapes[0], kept)]


def _adaptive_pool(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    return [_image(layer, shapes[0], sizes(layer.config["output_size"], len(shapes[0]) - 2))]


def _bordered(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    key, sign = ("padding", 1) if layer.kind in catalog.PADDINGS else ("cropping", -1)
    space = space_of(layer, shapes[0])
    borders = [layer.config[key]] if len(space) == 1 else plain(layer.config[key])
    lengths = [
        size and size + sign * sum(sizes(border, 2))
        for size, border in zip(space, borders, strict=True)
    ]
    return [_image(layer, shapes[0], lengths)]


def _upsampled(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    space = space_of(layer, shapes[0])
    factors = sizes(layer.config["size"], len(space))
    return [_image(layer, shapes[0], map(element_count, zip(space, factors, strict=True)))]


def _resized(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    return [_image(layer, shapes[0], (layer.config["height"], layer.config["width"]))]


def _reshaped(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    target, total = sizes(layer.config["target_shape"]), element_count(shapes[0][1:])
    rest = total and total // abs(math.prod(target))
    return [(shapes[0][0], *(rest if size == -1 else size for size in target))]


def _permuted(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    return [tuple(shapes[0][axis] for axis in (0, *sizes(layer.config["dims"])))]


def _broadcast(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    axes = zip_longest(*(reversed(shape[1:]) for shape in shapes), fillvalue=1)
    merged = [None if None in axis else max(size or 0 for size in axis) for axis in axes]
    return [(shapes[0][0], *reversed(merged))]


def _concatenated(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    axis, result = layer.config["axis"], list(shapes[0])
    result[axis] = known_sum(shape[axis] for shape in shapes)
    return [tuple(result)]


def _dot(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    left, right = map(list, shapes)
    left_axis, right_axis = sizes(layer.config["axes"], 2)
    del left[left_axis], right[right_axis]
    result = (*left, *right[1:])
    return [result if len(result) > 1 else (*result, 1)]


def _einsum_dense(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    _, result, size_of = einsum_sizes(layer, shapes[0])
    named = tuple(size_of[axis] for axis in result.replace(_ELLIPSIS, ""))
    taken = len(layer.config["equation"].split(",")[0].replace(_ELLIPSIS, ""))
    if result.startswith(_ELLIPSIS):
        return [shapes[0][:-taken] + named]
    return [named + shapes[0][taken:]]


def _state_widths(cell: Layer) -> list[int]:
    if cell.kind == "RNN":
        cell = cell.inner("cell")
    cells = cell.cells() if cell.kind == "StackedRNNCells" else [cell]
    widths = []
    for member in cells:
        family = (member.kind or "").removesuffix("Cell").removeprefix("CuDNN")
        if family not in catalog.GATE_COUNTS:
            raise ValueError("a custom cell")
        widths += [member.config["units"]] * (2 if family == "LSTM" else 1)
    return widths


def _recurrent(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    first, second, *rest = shapes[0]
    batch = second if layer.config.get("time_major") else first
    if layer.kind in catalog.CONVOLUTIONAL_LSTMS:
        states = _windowed(layer, [(batch, *rest)]) * 2
    else:
        states = [(batch, width) for width in _state_widths(layer)]
    result = (first, second, *states[-1][1:]) if layer.config["return_sequences"] else states[-1]
    return [result, *states] if layer.config.get("return_state") else [result]


def _bidirectional(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    back = "backward_layer" if layer.config.get("backward_layer") else "layer"
    forward, backward = (_outputs(layer.inner(key), shapes) for key in ("layer", back))
    mode, results = layer.config["merge_mode"], [forward[0]]
    if mode is None:
        results.append(backward[0])
    elif mode == "concat":
        results = [(*forward[0][:-1], (forward[0][-1] or 0) + (backward[0][-1] or 0))]
    return results + forward[1:] + backward[1:]


def _time_distributed(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    steps = _outputs(layer.inner("layer"), [(shape[0], *shape[2:]) for shape in shapes])
    return [(*shapes[0][:2], *step[1:]) for step in steps]


def _same(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    return shapes[:1]


def _tensorflow_call(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    name = layer.config["function"].rpartition(".")[2]
    is_known = name in _ELEMENTWISE_CALLS and len(set(map(len, shapes))) == 1
    return _broadcast(layer, shapes) if is_known else []


def _declared(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    """A Lambda's code is never run. Its `output_shape` may tell, or its being plain arithmetic."""
    if (declared := read_shape(layer.config.get("output_shape"))) is not None:
        return [(shapes[0][0], *declared)]
    function = plain(layer.config["function"])
    code = function["config"]["code"] if isinstance(function, dict) else function[0]
    return shapes if len(shapes) == 1 and is_arithmetic(code) else []


_ELEMENTWISE_CALLS = name_set(
    "abs add cast exp gelu log multiply relu relu6 sigmoid silu softmax sqrt subtract tanh truediv"
)
_WINDOWED = catalog.ALL_CONVOLUTIONS | catalog.POOLS | catalog.LOCALLY_CONNECTED
_RULES: dict[str, _Rule] = {
    **PREPROCESSING_RULES,
    "Lambda": _declared,
    "TFOpLambda": _tensorflow_call,
    **dict.fromkeys(catalog.CUDNN_LAYERS, _recurrent),
    **dict.fromkeys([*catalog.WEIGHTLESS_OF_SAME_SHAPE, *catalog.NORMALIZATIONS], _same),
    **dict.fromkeys(["Normalization", "PReLU", "LayerScale", "CustomScaleLayer"], _same),
    **dict.fromkeys(_WINDOWED, _windowed),
    **dict.fromkeys(catalog.GLOBAL_POOLS, _global_pool),
    **dict.fromkeys(catalog.ADAPTIVE_POOLS, _adaptive_pool),
    **dict.fromkeys(catalog.PADDINGS | catalog.CROPPINGS, _bordered),
    **dict.fromkeys(catalog.UPSAMPLINGS, _upsampled),
    **dict.fromkeys(catalog.IMAGE_RESIZERS, _resized),
    **dict.fromkeys(catalog.ELEMENTWISE_MERGES, _broadcast),
    **dict.fromkeys([*catalog.GATE_COUNTS, *catalog.CONVOLUTIONAL_LSTMS, "RNN"], _recurrent),
    **dict.fromkeys(
        catalog.ATTENTIONS, lambda layer, shapes: [shapes[0][:-1] + value_widths(layer, shapes[0])]
    ),
    **dict.fromkeys(
        ["Attention", "AdditiveAttention"], lambda _, shapes: [(*shapes[0][:-1], shapes[1][-1])]
    ),
    **dict.fromkeys(
        ["Dense", "TernaryDense", "LinearModel"],
        lambda layer, shapes: [(*shapes[0][:-1], layer.config["units"])],
    ),
    "RandomFourierFeatures": lambda layer, shapes: [(shapes[0][0], layer.config["output_dim"])],
    "EinsumDense": _einsum_dense,
    **dict.fromkeys(
        ["Embedding", "ReversibleEmbedding"],
        lambda layer, shapes: [(*shapes[0], layer.config["output_dim"])],
    ),
    "Flatten": lambda _, shapes: [(shapes[0][0], element_count(shapes[0][1:]))],
    "Reshape": _reshaped,
    "Permute": _permuted,
    "RepeatVector": lambda layer, shapes: [(shapes[0][0], layer.config["n"], shapes[0][1])],
    "Concatenate": _concatenated,
    "Dot": _dot,
    "Bidirectional": _bidirectional,
    "TimeDistributed": _time_distributed,
    "SpectralNormalization": lambda layer, shapes: _outputs(layer.inner("layer"), shapes),
}

"""The weights that each of Keras' own layers makes, from its config and its input shapes."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from tb_structview._graph import Shape, VariableRole, element_count
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.layers import (
    Layer,
    Shapes,
    size_at,
    sizes,
)
from tb_structview._importers.keras.preprocessing import frequency_count
from tb_structview._importers.keras.shapes import (
    einsum_sizes,
    output_shapes,
    space_of,
    time_step,
    value_widths,
)


class Weight(NamedTuple):
    name: str
    shape: Shape | None
    role: VariableRole = VariableRole.TRAINABLE
    maker: Layer | None = None  # If it is a wrapped layer, which other wrappers may hold too.
    name_in_maker: str = ""  # "kernel", where `name` is "cell_0/kernel".


Rule: TypeAlias = Callable[[Layer, Shapes], list[Weight]]


def frozen(weight: Weight) -> Weight:
    is_trainable = weight.role is VariableRole.TRAINABLE
    return weight._replace(role=VariableRole.FROZEN) if is_trainable else weight


def under(scope: str, weights: list[Weight]) -> list[Weight]:
    return [weight._replace(name=f"{scope}/{weight.name}") for weight in weights]


def _bias(layer: Layer, *shape: int | None) -> list[Weight]:
    return [Weight("bias", shape)] if layer.config.get("use_bias", True) else []


def _times(size: int | None, factor: int) -> int | None:
    return None if size is None else size * sizes(factor)[0]


def _dense(layer: Layer, shapes: Shapes) -> list[Weight]:
    units = layer.config["units"]
    return [Weight("kernel", (size_at(shapes[0], -1), units)), *_bias(layer, units)]


def _einsum_dense(layer: Layer, shapes: Shapes) -> list[Weight]:
    kernel, result, size_of = einsum_sizes(layer, shapes[0])
    weights = [Weight("kernel", tuple(size_of[axis] for axis in kernel))]
    if biased := layer.config.get("bias_axes"):
        spanned = result[min(map(result.index, biased)) :].replace("...", "")
        weights.append(Weight("bias", tuple(size_of[a] if a in biased else 1 for a in spanned)))
    return weights


def _window(layer: Layer, shapes: Shapes) -> tuple[tuple[int, ...], int | None]:
    return sizes(layer.config["kernel_size"]), size_at(shapes[0], layer.channel_axis)


def _convolution(layer: Layer, shapes: Shapes) -> list[Weight]:
    (window, channels), filters = _window(layer, shapes), layer.config["filters"]
    in_group = channels and channels // layer.config.get("groups", 1)
    return [Weight("kernel", (*window, in_group, filters)), *_bias(layer, filters)]


def _transposed_convolution(layer: Layer, shapes: Shapes) -> list[Weight]:
    (window, channels), filters = _window(layer, shapes), layer.config["filters"]
    return [Weight("kernel", (*window, filters, channels)), *_bias(layer, filters)]


def _depthwise_convolution(layer: Layer, shapes: Shapes) -> list[Weight]:
    (window, channels), copies = _window(layer, shapes), layer.config["depth_multiplier"]
    return [Weight("kernel", (*window, channels, copies)), *_bias(layer, _times(channels, copies))]


def _separable_convolution(layer: Layer, shapes: Shapes) -> list[Weight]:
    window, channels = _window(layer, shapes)
    copies, filters = layer.config["depth_multiplier"], layer.config["filters"]
    return [
        Weight("depthwise_kernel", (*window, channels, copies)),
        Weight("pointwise_kernel", (*(1 for _ in window), _times(channels, copies), filters)),
        *_bias(layer, filters),
    ]


def _embedding(layer: Layer, shapes: Shapes) -> list[Weight]:
    rows, width = layer.config["input_dim"], layer.config["output_dim"]
    weights = [Weight("embeddings", (rows, width))]
    if layer.config.get("tie_weights") is False:
        weights.append(Weight("reverse_embeddings", (width, rows)))
    return weights


def _along_axes(layer: Layer, shapes: Shapes) -> Shape:
    axes = layer.config.get("axis", -1)
    return () if axes is None else tuple(size_at(shapes[0], axis) for axis in sizes(axes))


def _scale_and_offset(layer: Layer, shapes: Shapes) -> list[Weight]:
    shape = _along_axes(layer, shapes)
    if layer.config.get("rms_scaling"):
        return [Weight("gamma", shape)]
    switches = {"gamma": "scale", "beta": "center"}
    return [Weight(name, shape) for name, key in switches.items() if layer.config.get(key, True)]


def _batch_normalization(layer: Layer, shapes: Shapes) -> list[Weight]:
    names = ["moving_mean", "moving_variance"]
    if layer.config.get("renorm"):
        names += ["moving_stddev", "renorm_mean", "renorm_stddev"]
    statistics = [Weight(name, _along_axes(layer, shapes), VariableRole.STATE) for name in names]
    return _scale_and_offset(layer, shapes) + statistics


def _feature_normalization(layer: Layer, shapes: Shapes) -> list[Weight]:
    if layer.config.get("mean") is not None:
        return []
    shape = _along_axes(layer, shapes)
    named = {"mean": shape, "variance": shape, "count": ()}
    return [Weight(name, shape, VariableRole.STATE) for name, shape in named.items()]


def _prelu(layer: Layer, shapes: Shapes) -> list[Weight]:
    if shapes[0] is None:
        return [Weight("alpha", None)]
    shared = sizes(layer.config.get("shared_axes") or [])
    if (
        not layer.rules.first_release
    ):  # Keras sets `sizes_without_batch[axis - 1]`, whatever the sign.
        shared = tuple((axis - 1) % (len(shapes[0]) - 1) + 1 for axis in shared)
    slopes = tuple(1 if axis in shared else size for axis, size in enumerate(shapes[0]))
    return [Weight("alpha", slopes[1:])]


def _gated(layer: Layer, shapes: Shapes) -> list[Weight]:
    units = layer.config["units"]
    width = _times(units, catalog.GATE_COUNTS[layer.class_name.removesuffix("Cell")])
    return [
        Weight("kernel", (size_at(shapes[0], -1), width)),
        Weight("recurrent_kernel", (units, width)),
        *(_bias(layer, 2, width) if layer.config.get("reset_after") else _bias(layer, width)),
    ]


def _cudnn(layer: Layer, shapes: Shapes) -> list[Weight]:
    units = layer.config["units"]
    width = _times(units, catalog.GATE_COUNTS[layer.class_name.removeprefix("CuDNN")])
    return [
        Weight("kernel", (size_at(shapes[0], -1), width)),
        Weight("recurrent_kernel", (units, width)),
        Weight("bias", (_times(width, 2),)),
    ]


def _convolutional_lstm(layer: Layer, shapes: Shapes) -> list[Weight]:
    window, channels = _window(layer, [time_step(shapes[0])])
    filters = layer.config["filters"]
    width = _times(filters, catalog.GATE_COUNTS["LSTM"])
    return [
        Weight("kernel", (*window, channels, width)),
        Weight("recurrent_kernel", (*window, filters, width)),
        *_bias(layer, width),
    ]


def _attention(layer: Layer, shapes: Shapes) -> list[Weight]:
    config = layer.config
    query, value = size_at(shapes[0], -1), size_at(shapes[1], -1)
    key = size_at(shapes[2], -1) if len(shapes) > 2 else value
    heads = config.get("num_heads") or config["num_query_heads"]
    key_heads = config.get("num_key_value_heads", heads)
    key_width = config.get("key_dim") or config["head_dim"]
    value_width = config.get("value_dim") or key_width
    projections: dict[str, tuple[Shape, Shape]] = {
        "query": ((query,), (heads, key_width)),
        "key": ((key,), (key_heads, key_width)),
        "value": ((value,), (key_heads, value_width)),
        "attention_output": ((heads, value_width), value_widths(layer, shapes[0])),
    }
    if config.get("use_gate"):
        projections["gate"] = ((query,), (heads, value_width))
    return [
        weight
        for name, (taken, given) in projections.items()
        for weight in under(name, [Weight("kernel", taken + given), *_bias(layer, *given)])
    ]


def _dot_attention(layer: Layer, shapes: Shapes) -> list[Weight]:
    present = {
        "scale": layer.config.get("use_scale"),
        "concat_score_weight": layer.config.get("score_mode") == "concat",
    }
    return [Weight(name, ()) for name, is_present in present.items() if is_present]


def _additive_attention(layer: Layer, shapes: Shapes) -> list[Weight]:
    sized_by = shapes[0 if layer.rules.keras_3 else 1]  # The query, or the value.
    return [Weight("scale", (size_at(sized_by, -1),))] if layer.config.get("use_scale") else []


def _locally_connected(layer: Layer, shapes: Shapes) -> list[Weight]:
    (window, channels), filters = _window(layer, shapes), layer.config["filters"]
    given, (result,) = shapes[0] or (), output_shapes(layer, shapes[:1])
    places = space_of(layer, result)
    kernel: Shape = (element_count(places), element_count((*window, channels)), filters)
    if layer.config.get("implementation") == 2:  # A dense matrix under a mask.
        kernel = (*given[1:], *result[1:])
    elif layer.config.get("implementation") == 3:  # The values of a sparse matrix.
        kernel = (element_count(kernel) if layer.config["padding"] == "valid" else None,)
    return [Weight("kernel", kernel), *_bias(layer, *places, filters)]


def _fourier_features(layer: Layer, shapes: Shapes) -> list[Weight]:
    width = layer.config["output_dim"]
    fixed = [Weight("unscaled_kernel", (size_at(shapes[0], -1), width)), Weight("bias", (width,))]
    return [*map(frozen, fixed), Weight("kernel_scale", (1,))]


def _spectrogram(layer: Layer, shapes: Shapes) -> list[Weight]:
    shape = (layer.config["frame_length"], 1, frequency_count(layer))
    parts = [part for part in ("real", "imag") if {part, layer.config["mode"]} != {"real", "imag"}]
    return [Weight(f"{part}_kernel", shape) for part in parts]


LAYER_RULES: dict[str, Rule] = {
    **dict.fromkeys(["Dense", "TernaryDense", "LinearModel"], _dense),
    **dict.fromkeys(catalog.LOCALLY_CONNECTED, _locally_connected),
    **dict.fromkeys(catalog.CUDNN_LAYERS, _cudnn),
    "RandomFourierFeatures": _fourier_features,
    "STFTSpectrogram": _spectrogram,
    "EinsumDense": _einsum_dense,
    **dict.fromkeys(catalog.CONVOLUTIONS, _convolution),
    **dict.fromkeys(catalog.TRANSPOSED_CONVOLUTIONS, _transposed_convolution),
    **dict.fromkeys(catalog.DEPTHWISE_CONVOLUTIONS, _depthwise_convolution),
    **dict.fromkeys(catalog.SEPARABLE_CONVOLUTIONS, _separable_convolution),
    "Embedding": _embedding,
    "ReversibleEmbedding": _embedding,
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _scale_and_offset,
    "GroupNormalization": _scale_and_offset,
    "RMSNormalization": lambda layer, shapes: [Weight("scale", _along_axes(layer, shapes))],
    "Normalization": _feature_normalization,
    "LayerScale": lambda layer, _: [Weight("gamma", (layer.config["projection_dim"],))],
    "PReLU": _prelu,
    **dict.fromkeys([*catalog.GATE_COUNTS, *catalog.CELLS], _gated),
    **dict.fromkeys(catalog.CONVOLUTIONAL_LSTMS, _convolutional_lstm),
    **dict.fromkeys(catalog.ATTENTIONS, _attention),
    "Attention": _dot_attention,
    "AdditiveAttention": _additive_attention,
}

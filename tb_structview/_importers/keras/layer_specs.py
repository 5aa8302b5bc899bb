"""What each of Keras' weighted layers is, from its config."""

from dataclasses import replace

from tb_structview._graph import Shape
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.layers import RULE_FAILURES, Layer, size_at, sizes
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant, activation_word
from tb_structview._layer_wording import layer_title

_CELLS = {"SimpleRNN": Variant.RNN, "GRU": Variant.GRU, "LSTM": Variant.LSTM}
_CONVOLUTIONS = {
    **dict.fromkeys(catalog.CONVOLUTIONS, Variant.CONV),
    **dict.fromkeys(catalog.TRANSPOSED_CONVOLUTIONS, Variant.TRANSPOSED),
    **dict.fromkeys(catalog.DEPTHWISE_CONVOLUTIONS, Variant.DEPTHWISE),
    **dict.fromkeys(catalog.SEPARABLE_CONVOLUTIONS, Variant.SEPARABLE),
    **dict.fromkeys(catalog.CONVOLUTIONAL_LSTMS, Variant.LSTM),
}


def spec_of(layer: Layer, output: Shape | None) -> LayerSpec:
    try:
        return _spec(layer, output)
    except RULE_FAILURES:
        return LayerSpec(LayerKind.OTHER, type_name=layer.class_name)


def _spec(layer: Layer, output: Shape | None) -> LayerSpec:
    kind, config = layer.kind or "", layer.config
    if kind in catalog.WRAPPED_KEYS:
        return _spec(layer.inner(catalog.WRAPPED_KEYS[kind]), output)
    if kind == "Bidirectional":
        return replace(_spec(layer.inner("layer"), output), bidirectional=True)
    if kind == "StackedRNNCells":
        cells = [_spec(cell, output) for cell in layer.cells()]
        spec = replace(cells[-1], stacked_units=tuple(cell.units for cell in cells))
        titles = list(map(layer_title, cells))
        is_mixed = len(set(titles)) > 1
        return replace(spec, variant=None, type_name="+".join(titles)) if is_mixed else spec
    if cell := _CELLS.get(kind.removesuffix("Cell").removeprefix("CuDNN")):
        units, bias = _count(config["units"]), _has_bias(layer)
        return LayerSpec(LayerKind.RECURRENT, cell, units=units, bidirectional=False, bias=bias)
    if kind in catalog.DENSE:
        units = _count(config.get("units")) or size_at(output, -1)
        bias = _has_bias(layer) if kind != "EinsumDense" else bool(config.get("bias_axes"))
        return LayerSpec(LayerKind.DENSE, units=units, bias=bias, activation=_activation(layer))
    if kind in _CONVOLUTIONS:
        return _convolution(layer, output)
    if kind in ("Embedding", "ReversibleEmbedding"):
        rows, width = sizes([config["input_dim"], config["output_dim"]])
        return LayerSpec(LayerKind.EMBEDDING, units=width, rows=rows)
    if kind in catalog.NORMALIZATIONS:
        channels = size_at(output, sizes(config.get("axis", -1))[-1])
        epsilon = float(config["epsilon"]) if config.get("epsilon") else None
        variant = catalog.NORMALIZATIONS[kind]
        return LayerSpec(LayerKind.NORMALIZATION, variant, units=channels, epsilon=epsilon)
    if kind in catalog.ATTENTIONS:
        heads = _count(config.get("num_heads") or config["num_query_heads"])
        shared = _count(config.get("num_key_value_heads")) or heads
        size = _count(config.get("key_dim") or config.get("head_dim"))
        return LayerSpec(
            LayerKind.ATTENTION,
            heads=heads,
            key_value_heads=shared,
            head_size=size,
            bias=_has_bias(layer),
        )
    if kind == "PReLU":
        return LayerSpec(LayerKind.OTHER, Variant.PRELU)
    is_attention = kind in ("Attention", "AdditiveAttention")
    family = LayerKind.ATTENTION if is_attention else LayerKind.OTHER
    return LayerSpec(family, type_name=layer.class_name)


def _convolution(layer: Layer, output: Shape | None) -> LayerSpec:
    config, kernel = layer.config, sizes(layer.config["kernel_size"])
    spec = LayerSpec(
        LayerKind.CONVOLUTION,
        _CONVOLUTIONS[layer.class_name],
        units=_count(config.get("filters")) or size_at(output, layer.channel_axis),
        kernel=kernel,
        stride=sizes(config.get("strides", 1), len(kernel)),
        dilation=sizes(config.get("dilation_rate", 1), len(kernel)),
        padding=str(config.get("padding", "valid")).lower(),
        groups=_count(config.get("groups", 1)) if layer.kind in catalog.CONVOLUTIONS else None,
        bias=_has_bias(layer),
    )
    if layer.kind in catalog.CONVOLUTIONAL_LSTMS:
        return replace(spec, kind=LayerKind.RECURRENT)
    return replace(spec, activation=_activation(layer))


def _count(value: object) -> int | None:
    return value if type(value) is int else None


def _has_bias(layer: Layer) -> bool:
    return bool(layer.config.get("use_bias", True))


def _activation(layer: Layer) -> str:
    activation = layer.config.get("activation")
    if isinstance(activation, dict):  # A layer, or the author's own function.
        function = activation.get("config")
        activation = function if isinstance(function, str) else activation.get("class_name")
    return activation_word(str(activation))

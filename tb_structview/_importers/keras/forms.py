"""What a person would call each of Keras' weighted layers."""

from dataclasses import replace

from tb_structview._graph import LayerForm, LayerKind, Shape
from tb_structview._importers.declared_forms import attention_form, sized_form
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.layers import RULE_FAILURES, Layer, size_at, sizes
from tb_structview._wording import shape_text

_WRAPPED_KEYS = {"TimeDistributed": "layer", "SpectralNormalization": "layer", "RNN": "cell"}
_CONVOLUTION_TITLES = {
    **dict.fromkeys(catalog.CONVOLUTIONS, "Conv"),
    **dict.fromkeys(catalog.TRANSPOSED_CONVOLUTIONS, "ConvTranspose"),
    **dict.fromkeys(catalog.DEPTHWISE_CONVOLUTIONS, "DepthwiseConv"),
    **dict.fromkeys(catalog.SEPARABLE_CONVOLUTIONS, "SeparableConv"),
    **dict.fromkeys(catalog.CONVOLUTIONAL_LSTMS, "ConvLSTM"),
}


def form_of(layer: Layer, output: Shape | None) -> LayerForm:
    try:
        return _form(layer, output)
    except RULE_FAILURES:
        return LayerForm(LayerKind.OTHER, layer.class_name)


def _form(layer: Layer, output: Shape | None) -> LayerForm:
    kind, config = layer.kind or "", layer.config
    if kind in _WRAPPED_KEYS:
        return _form(layer.inner(_WRAPPED_KEYS[kind]), output)
    if kind == "Bidirectional":
        half = _form(layer.inner("layer"), output)
        return replace(half, title=f"Bidirectional {half.title}")
    if kind == "StackedRNNCells":
        cells = [_form(cell, output) for cell in layer.cells()]
        titles = "+".join(dict.fromkeys(cell.title for cell in cells))
        return replace(cells[-1], title=titles, size="+".join(cell.size for cell in cells))
    if (family := kind.removesuffix("Cell")) in catalog.GATE_COUNTS:
        return sized_form(LayerKind.RECURRENT, family.removeprefix("Simple"), config["units"])
    if kind in ("Dense", "EinsumDense"):
        units = config.get("units") or (output[-1] if output else None)
        return sized_form(LayerKind.DENSE, kind, units, _activation(layer))
    if kind in _CONVOLUTION_TITLES:
        return _convolution(layer, output)
    if kind in ("Embedding", "ReversibleEmbedding"):
        rows, width = sizes([config["input_dim"], config["output_dim"]])
        return LayerForm(LayerKind.EMBEDDING, "Embedding", shape_text((rows, width)), units=width)
    if kind in catalog.NORMALIZATION_TITLES:
        channels = size_at(output, sizes(config.get("axis", -1))[-1])
        return sized_form(LayerKind.NORMALIZATION, catalog.NORMALIZATION_TITLES[kind], channels)
    if kind in catalog.ATTENTIONS:
        heads = config.get("num_heads") or config["num_query_heads"]
        return attention_form(heads)
    is_attention = kind in ("Attention", "AdditiveAttention")
    return LayerForm(LayerKind.ATTENTION if is_attention else LayerKind.OTHER, layer.class_name)


def _convolution(layer: Layer, output: Shape | None) -> LayerForm:
    window = shape_text(sizes(layer.config["kernel_size"]))
    title = f"{_CONVOLUTION_TITLES[layer.class_name]} {window}"
    filters = layer.config.get("filters") or (output[layer.channel_axis] if output else None)
    if layer.kind in catalog.CONVOLUTIONAL_LSTMS:
        return sized_form(LayerKind.RECURRENT, title, filters)
    stride = max(sizes(layer.config.get("strides", 1)))
    form = sized_form(LayerKind.CONVOLUTION, title, filters, _activation(layer), stride)
    return replace(form, dilation=max(sizes(layer.config.get("dilation_rate", 1))))


def _activation(layer: Layer) -> str:
    activation = layer.config.get("activation")
    if isinstance(activation, dict):  # A layer, or the author's own function.
        function = activation.get("config")
        activation = function if isinstance(function, str) else activation.get("class_name")
    return "" if activation in (None, "linear") else str(activation)

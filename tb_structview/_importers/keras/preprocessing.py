"""The output shapes of Keras' layers for text, categories and sound."""

from collections.abc import Callable

from tb_structview._graph import Shape
from tb_structview._importers.keras.layers import Layer, plain


def frequency_count(spectrogram: Layer) -> int:
    config = spectrogram.config
    length: int = config["fft_length"] or 1 << (config["frame_length"] - 1).bit_length()
    return length // 2 + 1


def _token_count(layer: Layer) -> int | None:
    config = layer.config
    boundaries = plain(config.get("bin_boundaries"))
    if isinstance(boundaries, list):
        return len(boundaries) + 1
    limit = "max_tokens" if config.get("pad_to_max_tokens") else "vocabulary_size"
    return config.get("num_tokens") or config.get("num_bins") or config.get(limit)


def _encoded(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    mode, shape = layer.config.get("output_mode", "int"), shapes[0]
    if mode == "int":
        return [shape]
    keeps_last = len(shape) == 1 or (mode == "one_hot" and shape[-1] != 1)
    return [(*(shape if keeps_last else shape[:-1]), _token_count(layer))]


def _vectorized(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    is_indexed = layer.config["output_mode"] == "int"
    length = layer.config["output_sequence_length"] if is_indexed else _token_count(layer)
    return [(shapes[0][0], length)]


def _spectrogram(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    config, (batch, *rest) = layer.config, shapes[0]
    length, channels = rest[::-1] if layer.channel_axis == 1 else rest
    step = config["frame_step"] or config["frame_length"] // 2
    lost = config["frame_length"] - 1 if config["padding"] == "valid" else 0
    frames = length and -(-(length - lost) // step)
    width = frequency_count(layer) * (2 if config["mode"] == "stft" else 1)
    space, depth = (
        ((frames, width), channels)
        if config["expand_dims"]
        else ((frames,), channels and channels * width)
    )
    return [(batch, depth, *space) if layer.channel_axis == 1 else (batch, *space, depth)]


def _mel_spectrogram(layer: Layer, shapes: list[Shape]) -> list[Shape]:
    *batch, length = shapes[0]
    stride = layer.config["sequence_stride"]
    return [(*batch, layer.config["num_mel_bins"], length and (length + stride + 1) // stride)]


PREPROCESSING_RULES: dict[str, Callable[[Layer, list[Shape]], list[Shape]]] = {
    **dict.fromkeys(["CategoryEncoding", "Discretization", "Hashing", "HashedCrossing"], _encoded),
    **dict.fromkeys(["IntegerLookup", "StringLookup"], _encoded),
    "TextVectorization": _vectorized,
    "STFTSpectrogram": _spectrogram,
    "MelSpectrogram": _mel_spectrogram,
    "RandomHeight": lambda _, shapes: [(*shapes[0][:-3], None, *shapes[0][-2:])],
    "RandomWidth": lambda _, shapes: [(*shapes[0][:-2], None, shapes[0][-1])],
}

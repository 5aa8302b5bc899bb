"""Tells which Keras wrote a file, and rewrites the configs of Keras 1 as Keras 2 writes them."""

from collections.abc import Iterator
from typing import Any

from tb_structview._importers.keras.layers import Json, Rules

_CLASSES = {
    **{f"Convolution{rank}D": f"Conv{rank}D" for rank in (1, 2, 3)},
    **{f"AtrousConvolution{rank}D": f"Conv{rank}D" for rank in (1, 2)},
    "Deconvolution2D": "Conv2DTranspose",
    "SeparableConvolution2D": "SeparableConv2D",
    "TimeDistributedDense": "Dense",
}
_KEYS = {
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "subsample": "strides",
    "subsample_length": "strides",
    "atrous_rate": "dilation_rate",
    "border_mode": "padding",
    "pool_length": "pool_size",
    "stride": "strides",
    "length": "size",
    "bias": "use_bias",
    "p": "rate",
    "sigma": "stddev",
    "inner_activation": "recurrent_activation",
    "dropout_W": "dropout",
    "dropout_U": "recurrent_dropout",
    "consume_less": "implementation",
    "init": "kernel_initializer",
    "inner_init": "recurrent_initializer",
    "forget_bias_init": "forget_bias_initializer",
    "beta_init": "beta_initializer",
    "gamma_init": "gamma_initializer",
    "input_dtype": "dtype",
}
# Keras 2 has none of these, so one of them in a built-in layer marks a file of Keras 1.
_KERAS_1_KEYS = frozenset({"border_mode", "W_regularizer", "dim_ordering", "input_dtype"})
_KERAS_1_LAYERS = frozenset({*_CLASSES, "Dense", "Embedding", "InputLayer", "LSTM", "GRU"})
_SIZED_BY_UNITS = frozenset({"Dense", "SimpleRNN", "GRU", "LSTM"})
_WINDOW_KEYS = ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3")
_DATA_FORMATS = {"th": "channels_first", "tf": "channels_last"}
_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum"}


def rules_for(document: Json) -> Rules:
    objects = list(_objects(document))
    inputs = [item for item in objects if "batch_shape" in item]
    # Older releases of Keras 3 write each call's default arguments as if the author had given
    # them: `{"training": false, "mask": null}`.
    keywords = (item["kwargs"] for item in objects if isinstance(item.get("kwargs"), dict))
    writes_defaults = any("optional" not in config for config in inputs) or any(
        value is None and key.endswith("mask") for given in keywords for key, value in given.items()
    )
    return Rules(keras_3=bool(inputs), writes_defaults=writes_defaults)


def upgraded(document: Json) -> Json:
    is_keras_1 = any(
        str(item.get("class_name")) in _KERAS_1_LAYERS
        and isinstance(config := item.get("config"), dict)
        and not _KERAS_1_KEYS.isdisjoint(config)
        for item in _objects(document)
    )
    return dict(_upgraded(document)) if is_keras_1 else document


def _objects(value: Any) -> Iterator[Json]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


def _upgraded(value: Any) -> Any:
    if isinstance(value, list):
        return [_upgraded(item) for item in value]
    if not isinstance(value, dict):
        return value
    entry = {key: _upgraded(item) for key, item in value.items()}
    if isinstance(entry.get("class_name"), str) and isinstance(entry.get("config"), dict):
        entry["class_name"], entry["config"] = _layer(entry["class_name"], entry["config"])
    return entry


def _layer(class_name: str, old: Json) -> tuple[str, Json]:
    class_name = _CLASSES.get(class_name, class_name)
    # An old name beside its new one is an author's own setting, and stays.
    config = {key if _KEYS.get(key) in old else _KEYS.get(key, key): old[key] for key in old}
    if class_name in _SIZED_BY_UNITS and "output_dim" in config:
        config["units"] = config.pop("output_dim")
    if "units" in config or "filters" in config:
        config.pop("input_dim", None)  # Written only for a first layer, beside its input's shape.
    if window := [config.pop(key) for key in _WINDOW_KEYS if key in config]:
        config["kernel_size"] = window
    if str(config.get("dim_ordering")) in _DATA_FORMATS:
        config["data_format"] = _DATA_FORMATS[config.pop("dim_ordering")]
    if class_name == "Merge" and "layers" not in config:
        kept = {"name": config.get("name")}
        if config.get("mode") == "concat":
            return "Concatenate", {**kept, "axis": config.get("concat_axis", -1)}
        if str(config.get("mode")) in _MERGES:
            return _MERGES[config["mode"]], kept
    return class_name, config

"""The config keys that decide no result: initializers, regularizers, and what `compile` was given.

They are no part of the model, but a diff lists them. An object is written out flat:
`{"kernel_regularizer": "L2", "kernel_regularizer.l2": 0.01}`.
"""

from collections.abc import Iterator
from typing import Any

from tb_structview._graph import Attribute
from tb_structview._importers.keras.attributes import (
    UNWRITTEN_DEFAULTS,
    as_attribute,
    decides,
    is_object,
)
from tb_structview._importers.keras.layers import Layer, Rules, is_layer, plain, read_layer
from tb_structview._importers.keras.models import Model
from tb_structview._importers.keras.spellings import is_idle

# Names, and what the op graph holds already: wiring, shapes and dtypes.
_HELD_ELSEWHERE = frozenset(
    {"name", "module", "registered_name", "shared_object_id", "dtype"}
    | {"layers", "input_layers", "output_layers"}
    | {"batch_shape", "batch_input_shape", "build_input_shape"}
    | {"query_shape", "key_shape", "value_shape"}
)
_FLAGS_OFF = dict.fromkeys(("synchronized", "ragged", "optional"), False)
_DEFAULTS = {**UNWRITTEN_DEFAULTS, **_FLAGS_OFF, "trainable": True}
_PLAIN = (None, "float32")


def layer_options(layer: Layer) -> dict[str, Attribute]:
    """With those of the layers that it wraps."""
    options: dict[str, Attribute] = {}
    for key, value in layer.config.items():
        if not decides(layer, key, value) or is_idle(layer, key):
            options.update(_flattened(key, value))
            continue
        for entry in value if isinstance(value, list) else [value]:
            if is_layer(entry):
                inner = layer_options(read_layer(entry, layer.rules))
                prefix = f"{key}.{value.index(entry)}" if isinstance(value, list) else key
                options.update({f"{prefix}.{name}": item for name, item in inner.items()})
    return options


def container_options(layer: Layer) -> dict[str, Attribute]:
    """Of a model or an input, which are no ops with attributes of their own."""
    options = dict(_members("", layer.config))
    is_model = "layers" in layer.config  # An input's dtype is the model's own business.
    return options | ({"policy": layer.policy} if is_model and layer.policy not in _PLAIN else {})


def nested_model_options(model: Model) -> dict[str, Attribute]:
    """With what its inputs declare, which the values that it is called on override."""
    options = container_options(model.layer)
    for index, entry in enumerate(model.inputs):
        if entry.layer and entry.layer.kind == "InputLayer":
            declared = {
                **container_options(entry.layer),
                "shape": entry.shape,
                "dtype": entry.dtype,
            }
            options |= {f"input_{index}.{key}": value for key, value in declared.items()}
    return {f"model.{key}": value for key, value in options.items()}


def compile_options(document: Any) -> dict[str, Attribute]:
    config = document.get("compile_config") or document.get("training_config")
    return dict(_members("", config)) if isinstance(config, dict) else {}


def _members(prefix: str, config: dict[str, Any]) -> Iterator[tuple[str, Attribute]]:
    for key, value in config.items():
        yield from _flattened(key, value, prefix)


def _flattened(key: str, value: Any, prefix: str = "") -> Iterator[tuple[str, Attribute]]:
    value, name = plain(value), f"{prefix}{key}"
    if value is None or key in _HELD_ELSEWHERE or value == _DEFAULTS.get(name):
        return
    if is_object(value):
        yield name, value["class_name"]
        config = value.get("config")
        yield from _members(f"{name}.", config if isinstance(config, dict) else {"config": config})
    elif isinstance(value, dict):
        yield from _members(f"{name}.", value)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield from _members(f"{name}.", {str(index): item for index, item in enumerate(value)})
    else:
        yield name, as_attribute(value, Rules())

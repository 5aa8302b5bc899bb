"""Gives one spelling to what authors, and versions of Keras, write in several ways.

`Dense(4, activation="relu")`, `Dense(4)` + `ReLU()` and `Dense(4)` + `Activation("relu")` all
become a Dense op and an Activation op. Fingerprints are made without this step.
"""

import struct
from typing import NamedTuple, TypeAlias

from tb_structview._graph import Attribute
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.layers import Layer

Attributes: TypeAlias = dict[str, Attribute]

_ENDS_IN_ACTIVATION = catalog.DENSE | catalog.ALL_CONVOLUTIONS
# Layers and ops that are `Activation(name)` when they have just these settings.
_ACTIVATIONS: list[tuple[str, Attributes, str]] = [
    ("ReLU", {}, "relu"),
    ("ReLU", {"max_value": 6}, "relu6"),
    ("LeakyReLU", {"negative_slope": 0.2}, "leaky_relu"),
    ("ELU", {"alpha": 1}, "elu"),
    ("Elu", {"alpha": 1}, "elu"),
    ("Gelu", {"approximate": False}, "gelu"),
    ("Softmax", {"axis": -1}, "softmax"),
    ("LogSoftmax", {"axis": -1}, "log_softmax"),
    *[
        (name, {}, name.lower())
        for name in ("Relu", "Relu6", "Sigmoid", "Tanh", "Selu", "Silu", "Softplus", "Softsign")
    ],
    ("tf.nn.relu", {}, "relu"),
    ("tf.nn.relu6", {}, "relu6"),
    ("tf.math.sigmoid", {}, "sigmoid"),
    ("tf.math.tanh", {}, "tanh"),
]
_SAME_OPS = {
    "tf.__operators__.add": "Add",
    "tf.math.add": "Add",
    "tf.math.subtract": "Subtract",
    "tf.math.multiply": "Multiply",
    "LeakyRelu": "LeakyReLU",
}
# They decide only a weight's first value, or how a loop or a random generator is run.
_IDLE_KEYS = frozenset({"unit_forget_bias", "unroll", "rng_type"})
# Defaults that only some versions of Keras write.
_DEFAULTS: dict[str, Attributes] = {
    "ReLU": {"negative_slope": 0, "threshold": 0},
    "Resizing": {
        "pad_to_aspect_ratio": False,
        "crop_to_aspect_ratio": False,
        "antialias": False,
        "fill_value": 0,
        "fill_mode": "constant",
    },
    "Conv3DTranspose": {"dilation_rate": (1, 1, 1)},
    "UpSampling2D": {"interpolation": "nearest"},
    "GRU": {"reset_after": False},
    "IntegerLookup": {"oov_method": "floormod", "dtype": "int64"},
    "StringLookup": {"oov_method": "floormod", "dtype": "int64"},
    "Discretization": {"dtype": "int64"},
    "TextVectorization": {"dtype": "string"},
}
_HARD_SLOPE = "hard_sigmoid_slope"
_FLOAT32_DIGITS = 7


class Respelled(NamedTuple):
    op_type: str
    attributes: Attributes
    activation: Attributes | None = None  # Of an Activation op that follows.


def respelled(layer: Layer, op_type: str, attributes: Attributes) -> Respelled:
    if not layer.is_built_in:
        return Respelled(op_type, attributes)
    own = respelled_settings(layer, attributes)
    if op_type.startswith("tf."):
        own.pop("function", None)  # The type says it.
        if own.get("call.y") == "<tensor>" and "call" not in own and op_type in _SAME_OPS:
            del own["call.y"]
    op_type = op_type if own and op_type.startswith("tf.") else _SAME_OPS.get(op_type, op_type)
    policy = {"dtype": own.pop("dtype")} if "dtype" in own else {}
    slope = {_HARD_SLOPE: own[_HARD_SLOPE]} if _HARD_SLOPE in own else {}
    if op_type == "ReLU" and own.keys() == {"negative_slope"}:
        op_type = "LeakyReLU"
    for spelled_type, settings, name in _ACTIVATIONS:
        if (spelled_type, settings) == (op_type, own):
            return Respelled("Activation", {"activation": name, **policy})
    if op_type == "Activation" and own == {"activation": "linear"} and not policy:
        return Respelled("Identity", {})
    if op_type in _ENDS_IN_ACTIVATION and isinstance(own.get("activation"), str):
        activation = own.pop("activation")
        own.pop(_HARD_SLOPE, None)
        following = (
            None if activation == "linear" else {"activation": activation, **policy, **slope}
        )
        return Respelled(op_type, own | policy, following)
    return Respelled(op_type, own | policy)


def respelled_settings(layer: Layer, settings: Attributes) -> Attributes:
    """The part of `respelled` that also holds for a layer inside a wrapper."""
    if not layer.is_built_in:
        return settings
    own = {key: _rounded(value) for key, value in settings.items() if not is_idle(layer, key)}
    if layer.kind == "LeakyReLU" and "alpha" in own and "negative_slope" not in own:
        own["negative_slope"] = own.pop("alpha")
    if "hard_sigmoid" in own.values() and not layer.rules.keras_3:
        own[_HARD_SLOPE] = 0.2  # Keras 3 kept the name, and made it 1/6.
    defaults = _DEFAULTS.get(layer.kind or "", {})
    return {key: value for key, value in own.items() if (key, value) not in defaults.items()}


def is_idle(layer: Layer, key: str) -> bool:
    return layer.rules.respell and layer.is_built_in and key in _IDLE_KEYS


def _rounded(value: Attribute) -> Attribute:
    """tf-keras writes 0.2 as the float32 that it has become, 0.20000000298023224."""
    if not isinstance(value, float) or abs(value) > 1e38:
        return value
    short = float(f"{value:.{_FLOAT32_DIGITS}g}")
    return short if struct.unpack("f", struct.pack("f", short))[0] == value else value

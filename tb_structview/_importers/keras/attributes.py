"""Which of a layer's settings decide its result.

A setting is kept unless it is known not to, since dropping one could make two models look the same.
"""

import math
import re
from typing import Any

from tb_structview._graph import Attribute
from tb_structview._importers.builder import digest
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.bytecode import code_meaning
from tb_structview._importers.keras.calls import Call, Reference
from tb_structview._importers.keras.layers import (
    Json,
    Layer,
    Rules,
    Shapes,
    is_layer,
    plain,
    read_layer,
)
from tb_structview._importers.keras.spellings import respelled_settings

TENSOR = "<tensor>"
_MAX_LISTED_VALUES = 32  # A longer list, such as a vocabulary, is kept as its digest.

# A vocabulary file, say. Attributes end up in exports, which hold no local path.
_LOCAL_PATH = re.compile(r"(/|~/|[A-Za-z]:[\\/])\w")
# Where tf-keras keeps a Lambda's code, and the module in which it was written.
_LAMBDA_FUNCTIONS = {"function": "module", "output_shape": "output_shape_module"}

_BOOKKEEPING = frozenset({"name", "trainable", "batch_input_shape", "dtype"})
# For Keras' own layers: hints, seeds, and choices between kernels that give one result.
_HINTS = frozenset(
    {"seed", "implementation", "input_length", "use_cudnn", "synchronized", "flash_attention"}
    | {"query_shape", "key_shape", "value_shape"}
)
_TRAINING_SUFFIXES = ("_initializer", "_regularizer", "_constraint")
# Defaults that only some versions of Keras write.
UNWRITTEN_DEFAULTS: Json = {
    "autocast": True,
    "groups": 1,
    "data_format": "channels_last",
    "time_major": False,
    "zero_output_for_mask": False,
    "rms_scaling": False,
    "renorm": False,
    "renorm_momentum": 0.99,
    "use_gate": False,
    "softmax_robust_masking": False,
    "sparse": False,
    "keepdims": False,
}
_DEFAULT_POLICY = "float32"
# Keras 3 and tf-keras write the same axis as -1 and as [3].
_NORMALIZED_AXIS = frozenset({"BatchNormalization", "LayerNormalization"})
# The type of such an op is the function that it calls.
FUNCTION_LAYERS = {
    "TFOpLambda": "function",
    "SlicingOpLambda": "function",
    "InstanceMethod": "method_name",
    "InstanceProperty": "attr_name",
}


def settings(layer: Layer, shapes: Shapes = ()) -> dict[str, Attribute]:
    kept = {
        key: as_attribute(value, layer.rules)
        for key, value in layer.config.items()
        if decides(layer, key, value)
    }
    if layer.policy not in (None, _DEFAULT_POLICY):
        kept["dtype"] = layer.policy
    if layer.from_keras and kept.get("activation") == "swish":
        kept["activation"] = "silu"  # Keras 3's name for the same function.
    if layer.kind == "Lambda":
        for key, module_key in _LAMBDA_FUNCTIONS.items():
            parts = plain(layer.config.get(key))
            if layer.config.get(f"{key}_type") == "lambda" and isinstance(parts, list):
                kept[key] = _code(parts, layer.rules)
                kept.pop(module_key, None)
    if layer.kind == "Bidirectional" and kept.get("backward_layer") == _mirrored(kept.get("layer")):
        kept.pop("backward_layer", None)  # Keras 3 writes it even where the author gave none.
    if layer.kind in _NORMALIZED_AXIS and "axis" in kept and shapes and shapes[0]:
        kept["axis"] = _from_the_end(kept["axis"], len(shapes[0]))
    return kept


def has_sizing_settings(layer: Layer) -> bool:
    return any(not key.endswith(_TRAINING_SUFFIXES) for key in settings(layer))


def remarks(layer: Layer) -> dict[str, Attribute]:
    """The settings that `settings` leaves out, for the inspector."""
    return {
        key: str(value["class_name"]) if is_object(value) else as_attribute(value, layer.rules)
        for key, value in layer.config.items()
        if value is not None and key not in ("name", "dtype") and not decides(layer, key, value)
    }


def _call_keywords(layer: Layer, call: Call) -> dict[str, Attribute]:
    return {
        f"call.{key}": as_attribute(value, layer.rules)
        for key, value in call.keywords.items()
        if not _is_idle_keyword(layer, key, value)
    }


def call_arguments(layer: Layer, call: Call) -> dict[str, Attribute]:
    """Literals, and where the tensors stand among them: `x - 1` is not `1 - x`."""
    arguments = call.arguments
    if len(arguments) == 1 and isinstance(arguments[0], list):
        arguments = arguments[0]
    if all(isinstance(argument, Reference) for argument in arguments):
        return _call_keywords(layer, call)
    return {"call": as_attribute(call.arguments, layer.rules), **_call_keywords(layer, call)}


def _mirrored(recurrent: Attribute) -> Attribute:
    flipped: dict[Attribute, Attribute] = {
        ("go_backwards", way): ("go_backwards", not way) for way in (False, True)
    }
    return (
        tuple(flipped.get(item, item) for item in recurrent)
        if isinstance(recurrent, tuple)
        else None
    )


def _is_hard_coded_inference(layer: Layer) -> bool:
    """Whether `training=False` in a call of this layer changes what it computes in training."""
    if layer.rules.first_release or layer.kind in catalog.IGNORE_TRAINING:
        return False
    has_no_default = layer.kind == "BatchNormalization" or "layers" in layer.config
    return has_no_default or not layer.rules.writes_defaults


def _is_idle_keyword(layer: Layer, key: str, value: Any) -> bool:
    if key == "name":
        return not isinstance(value, Reference)
    if key == "training" and value is False:
        return not _is_hard_coded_inference(layer)
    if key in ("training", "use_causal_mask", "return_attention_scores"):
        return value is None or value is False
    if key.endswith("mask") or key in ("key", "initial_state"):
        return value is None or (isinstance(value, list) and all(item is None for item in value))
    return False


def decides(layer: Layer, key: str, value: Any) -> bool:
    if key == "dtype" and layer.is_operation:  # The result's type, as in a cast.
        return value is not None
    if key in _BOOKKEEPING:
        return False
    if key.endswith(_TRAINING_SUFFIXES):
        # An author's layer may call its `state_initializer` at every step.
        return value is not None and not (layer.is_built_in or layer.rules.first_release)
    if key in _HINTS and not (layer.is_built_in or layer.rules.first_release):
        return value is not None or not layer.from_keras
    if not layer.from_keras:
        return key != "autocast" or value is not True
    return value is not None and key not in _HINTS and value != UNWRITTEN_DEFAULTS.get(key)


def is_object(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("class_name"), str)


def as_attribute(value: Any, rules: Rules) -> Attribute:
    value = plain(value)
    if isinstance(value, Reference):
        return TENSOR
    if isinstance(value, list | tuple):
        items = tuple(as_attribute(item, rules) for item in value)
        return items if len(items) <= _MAX_LISTED_VALUES else digest(ascii(items))
    if isinstance(value, dict):
        return _object(value, rules)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # NaN would not equal itself.
    if isinstance(value, str) and _LOCAL_PATH.match(value):
        return digest(value)
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)


def _object(value: Json, rules: Rules) -> Attribute:
    config = value.get("config")
    if value.get("class_name") == "__lambda__" and isinstance(config, dict):
        return _code([config.get(key) for key in ("code", "defaults", "closure")], rules)
    if is_layer(value):  # Its name is no part of the computation.
        inner = read_layer(value, rules)
        own = respelled_settings(inner, settings(inner)) if rules.respell else settings(inner)
        return (inner.class_name, *sorted(own.items()))
    return tuple(
        (key, as_attribute(value[key], rules)) for key in sorted(value) if key != "shared_object_id"
    )


def _code(parts: list[Any], rules: Rules) -> str:
    """The digest of a Lambda's bytecode, defaults and closure."""
    return digest(
        ascii([(code_meaning(code), as_attribute(parts[1:], rules)) for code in parts[:1]])
    )


def _from_the_end(axis: Attribute, rank: int) -> Attribute:
    axes = axis if isinstance(axis, tuple) else (axis,)
    counted = tuple(a - rank if isinstance(a, int) and a >= 0 else a for a in axes)
    return counted[0] if len(counted) == 1 else counted

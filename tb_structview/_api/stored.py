"""Reads a description or fingerprint that was stored earlier."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from tb_structview._arrays.counts import Count
from tb_structview._compare.dropouts import Dropout
from tb_structview._compare.modes import ModeSummary
from tb_structview._compare.results import Flops
from tb_structview._compare.stored import Outline, StoredLayer, StoredModel
from tb_structview._graph import WEIGHT_ROLES, Gap, Mode, VariableRole, element_count, known_sum
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant, activation_word
from tb_structview._parameters import Parameters
from tb_structview._sources.decoding.text_encoding import decode_text, encoding_of
from tb_structview._sources.faults import blaming, graph_error
from tb_structview._sources.locations import Location, kind_of, locate, open_file, status_of
from tb_structview._views.description import SCHEMA

_FINGERPRINT = re.compile(r"sv[0-9]+-[0-9a-f]{32,}")
_HEAD_BYTES = 256
# Ten times the description of a million ops. A larger file is left to the graph readers.
_MAX_BYTES = 256 * 1024**2
_FIRST_FORM = re.compile(
    r"(?:Bidirectional )?(?P<variant>\w+)(?:(?<=Conv) (?P<kernel>\d+(?:×\d+)*),)?"
)
_VARIANTS = [variant.value for variant in Variant]
_SETTING_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("variant", "type_name"), str),
    **dict.fromkeys(("rows", "groups", "heads", "key_value_heads", "bias", "bidirectional"), int),
    **dict.fromkeys(("shape", "kernel", "stride", "dilation", "stacked_units"), list),
    "head_size": int,
    "padding": (str, list),
    "epsilon": float,
}
_MAX_DIGITS = 100  # Far below what a float holds, so that any ratio of two counts can be shown.
_Value = TypeVar("_Value")


def read_stored(source: object) -> StoredModel | None:
    """None if the source is something else, such as a graph."""
    if isinstance(source, StoredModel):
        return source
    if isinstance(source, Mapping):
        return from_description(source, "the description") if "fingerprint" in source else None
    if not isinstance(source, str | os.PathLike):
        return None
    name, location = os.fspath(source), locate(source)
    kind = kind_of(location)
    if kind == "file":
        return _from_file(location)
    return StoredModel(name) if _FINGERPRINT.fullmatch(name) and kind != "folder" else None


def _from_file(location: Location) -> StoredModel | None:
    name = str(location)
    with blaming(name), open_file(location, size := status_of(location).size) as file:
        head = file.read(_HEAD_BYTES)
        start = head.decode(encoding_of(head), errors="replace").strip()
        if _FINGERPRINT.fullmatch(start):
            return StoredModel(start)
        if not start.startswith("{") or size > _MAX_BYTES:
            return None
        text, _ = decode_text(head + file.read())
    if '"fingerprint"' not in text:
        return None
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise graph_error(name, f"is not valid JSON: {error}") from None
    return from_description(content, name) if "fingerprint" in content else None


def from_description(description: Mapping[str, Any], origin: str) -> StoredModel:
    if (schema := description.get("schema")) != SCHEMA:
        raise graph_error(origin, f"has schema {schema!r}, and this version reads {SCHEMA}")
    try:
        fingerprint = description["fingerprint"]
        if not _FINGERPRINT.fullmatch(fingerprint):
            raise TypeError(f"{fingerprint!r} is not a fingerprint")
        return StoredModel(
            fingerprint,
            _parameters(description),
            _outline(description),
            _other_mode(description),
            _unseen(description),
            _flops(description),
        )
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise graph_error(origin, f"is a damaged description: {cause}") from None


def _parameters(description: Mapping[str, Any]) -> Parameters:
    """The first release stored no total, but its variables tell."""
    weights = [v for v in description.get("variables", ()) if v["role"] in WEIGHT_ROLES]
    trained = [weight for weight in weights if weight["role"] == VariableRole.TRAINABLE]
    trainable = description["trainable_parameters"]
    sizes = [_size(weight) for weight in weights]
    total = description.get("parameters", None if trainable is None else known_sum(sizes))
    least = _checked(description.get("least_parameters", 0), int)
    least_trained = least if len(trained) == len(weights) else 0
    return Parameters(
        Count(least, False) if total is None else Count(_checked(total, int)),
        Count(least_trained, False) if trainable is None else Count(_checked(trainable, int)),
        all_frozen=bool(weights) and not trained,
    )


def _size(variable: Mapping[str, Any]) -> int | None:
    shape = variable["shape"]
    return None if shape is None else element_count(tuple(n and _checked(n, int) for n in shape))


def _outline(description: Mapping[str, Any]) -> Outline:
    layers = [
        StoredLayer(
            _checked(layer["name"], str),
            _spec(layer),
            _checked(layer["sites"], int),
            None if layer["parameters"] is None else _checked(layer["parameters"], int),
        )
        for layer in description["layers"]
    ]
    listed = description["layer_edges"]
    edges = [(_checked(e["from"], str), _checked(e["to"], str)) for e in listed or ()]
    return Outline(_checked(description["dialect"], str), layers, None if listed is None else edges)


def _spec(layer: Mapping[str, Any]) -> LayerSpec:
    settings = layer["settings"] if "settings" in layer else _settings_in(layer["form"])
    known: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in _checked(settings, dict).items()
        if name in _SETTING_TYPES and _holds(value, _SETTING_TYPES[name])
    }
    variant = known.pop("variant", None)
    units, activation = layer["units"], layer["activation"]
    return LayerSpec(
        LayerKind(layer["kind"]),
        variant=Variant(variant) if variant in _VARIANTS else None,
        units=None if units is None else _checked(units, int),
        activation=activation_word(_checked(activation or "", str)),
        **known,
    )


def _holds(value: object, expected: type | tuple[type, ...]) -> bool:
    items = value if isinstance(value, list) else ()
    return isinstance(value, expected) and all(isinstance(item, int) for item in items)


def _settings_in(form: object) -> dict[str, object]:
    """The first release stored a layer's settings only as words: "Conv 3×3, 64 /2 · relu"."""
    match = _FIRST_FORM.match(_checked(form, str))
    if not match or match["variant"] not in _VARIANTS:
        return {}
    kernel = match["kernel"] and [int(length) for length in match["kernel"].split("×")]
    return {"variant": match["variant"], "kernel": kernel}


def _unseen(description: Mapping[str, Any]) -> tuple[Gap, ...] | None:
    if "unseen" not in description:
        return None
    return tuple(
        Gap(_checked(gap["what"], str), tuple(_checked(name, str) for name in gap["layers"]))
        for gap in description["unseen"]
    )


def _flops(description: Mapping[str, Any]) -> Flops | None:
    if (cost := description.get("cost")) is None:
        return None
    shapes = tuple(
        None if shape is None else tuple(n if n is None else _checked(n, int) for n in shape)
        for shape in (entry["shape"] for entry in cost["inputs"])
    )
    batch = None if cost["batch"] is None else _checked(cost["batch"], int)
    at_least = _checked(cost["flops_at_least"], int)
    return Flops(at_least, description["flops"] is not None, shapes, batch)


def _other_mode(description: Mapping[str, Any]) -> ModeSummary | None:
    if (other := description.get("other_mode")) is None:
        return None
    dropouts = tuple(Dropout(_checked(d["name"], str), float(d["rate"])) for d in other["dropouts"])
    adjusted = _checked(other["adjusted"], bool) if "adjusted" in other else None
    return ModeSummary(Mode(other["mode"]), _checked(other["fingerprint"], str), dropouts, adjusted)


def _checked(value: object, kind: type[_Value]) -> _Value:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} is not of type {kind.__name__}")
    if isinstance(value, int) and abs(value) > 10**_MAX_DIGITS:
        raise ValueError(f"a number has over {_MAX_DIGITS} digits")
    return value

"""Reads a description or fingerprint that was stored earlier."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from tb_structview._compare.modes import Dropout, ModeSummary
from tb_structview._compare.stored import Outline, StoredLayer, StoredModel
from tb_structview._graph import Mode
from tb_structview._sources.decoding.text_encoding import decode_text, encoding_of
from tb_structview._sources.faults import blaming, graph_error
from tb_structview._sources.locations import Location, kind_of, locate, open_file, status_of
from tb_structview._views.description import SCHEMA

_FINGERPRINT = re.compile(r"sv[0-9]+-[0-9a-f]{32,}")
_HEAD_BYTES = 256
# Ten times the description of a million ops. A larger file is left to the graph readers.
_MAX_BYTES = 256 * 1024**2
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
        fingerprint, parameters = description["fingerprint"], description["trainable_parameters"]
        if not _FINGERPRINT.fullmatch(fingerprint):
            raise TypeError(f"{fingerprint!r} is not a fingerprint")
        count = None if parameters is None else _checked(parameters, int)
        return StoredModel(fingerprint, count, _outline(description), _other_mode(description))
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise graph_error(origin, f"is a damaged description: {cause}") from None


def _outline(description: Mapping[str, Any]) -> Outline:
    layers = [
        StoredLayer(
            _checked(layer["name"], str),
            _checked(layer["form"], str),
            _checked(layer["sites"], int),
            None if layer["parameters"] is None else _checked(layer["parameters"], int),
        )
        for layer in description["layers"]
    ]
    edges = [(_checked(e["from"], str), _checked(e["to"], str)) for e in description["layer_edges"]]
    return Outline(_checked(description["dialect"], str), layers, edges)


def _other_mode(description: Mapping[str, Any]) -> ModeSummary | None:
    if (other := description.get("other_mode")) is None:
        return None
    dropouts = tuple(Dropout(_checked(d["name"], str), float(d["rate"])) for d in other["dropouts"])
    return ModeSummary(Mode(other["mode"]), _checked(other["fingerprint"], str), dropouts)


def _checked(value: object, kind: type[_Value]) -> _Value:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} is not of type {kind.__name__}")
    return value

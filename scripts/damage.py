"""Damages graphs, descriptions and runs at random, for fuzz.py."""

import copy
import gzip
import io
import json
import random
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from tb_structview._results.xplane import _space_class
from tb_structview._sources.decoding.parsing import saved_model_class
from tb_structview._sources.decoding.records import FOOTER_BYTES, HEADER_BYTES, checksum
from tb_structview._sources.payload import FRAMEWORK_ATTRIBUTE, Format, Payload

WIRING_FIELDS = ("NodeDef.input", "NodeDef.op", "NodeDef.attr", "Node.input", "Node.op_type")
NUMBERS = (0, 1, -1, -2, 2, 3, 7, 1000, 2**31 - 1, -(2**31))
WORDS = ("", "/", ":", "^", "a:b:c", "x:-1", "x:99", "x:²", "__proto__", "\x1b[31m", "é/ /0")
FLOATS = (0.0, 1e-320, 3e38, -1e308, 1e308, 1e999, -1e999, float("nan"))
JSON_VALUES = (None, True, 0.5, 1e999, 10**400, [], {}, [[]], [None], [0, 0], *NUMBERS, *WORDS)


def message_slots(message: Any) -> Iterator[tuple[Any, Any]]:
    """Every field that is set, at any depth, with the message that holds it."""
    pending = [message]
    while pending:
        holder = pending.pop()
        for field, value in holder.ListFields():
            yield holder, field
            if field.message_type is None:
                continue
            if field.message_type.GetOptions().map_entry:
                pending += [
                    value[key] for key in sorted(value) if hasattr(value[key], "ListFields")
                ]
            else:
                pending += [value] if hasattr(value, "ListFields") else value


def mutate_message(message: Any, rng: random.Random) -> None:
    by_field: dict[str, list[tuple[Any, Any]]] = {}
    for holder, field in message_slots(message):
        by_field.setdefault(field.full_name, []).append((holder, field))
    # Two nodes of one name are refused at once, which tests little.
    wiring = [name for name in by_field if name.endswith(WIRING_FIELDS)]
    for _ in range(rng.choice((1, 2, 5, 20))):
        peers = by_field[rng.choice(rng.choice((wiring, [])) or list(by_field))]
        (holder, field), (donor, _) = rng.choice(peers), rng.choice(peers)
        mutate_field(holder, field, getattr(donor, field.name), rng)


def mutate_field(holder: Any, field: Any, other: Any, rng: random.Random) -> None:
    value = getattr(holder, field.name)
    if hasattr(value, "ListFields") or rng.random() < 0.1:
        holder.ClearField(field.name)
    elif isinstance(value, str | bytes | int | float):
        setattr(holder, field.name, changed(value, other, field, rng))
    elif value and hasattr(value, "keys"):
        del value[rng.choice(sorted(value))]
    elif value and other:
        index = rng.randrange(len(value))
        if rng.random() < 0.3:
            del value[index]
        elif field.message_type or rng.random() < 0.3:
            value.append(rng.choice(other))
        else:
            value[index] = changed(value[index], rng.choice(other), field, rng)


def changed(value: Any, other: Any, field: Any, rng: random.Random) -> Any:
    if isinstance(value, bool):
        return not value
    if rng.random() < 0.6:
        return other
    if isinstance(value, str):
        return rng.choice(("", value)) + rng.choice(WORDS)
    if isinstance(value, bytes):
        return mutate_bytes(value, rng)
    number = rng.choice(FLOATS if isinstance(value, float) else NUMBERS)
    is_unsigned = field.cpp_type in (field.CPPTYPE_UINT32, field.CPPTYPE_UINT64)
    return abs(number) if is_unsigned else number


def mutate_json(model: Any, rng: random.Random) -> None:
    slots, pending = [], [model]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            slots.append((holder, key))
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])
    for holder, key in rng.choices(slots, k=rng.choice((1, 1, 2, 5, 20))):
        donor, donor_key = rng.choice([slot for slot in slots if slot[1] == key])
        holder[key] = copy.deepcopy(rng.choice((donor[donor_key], rng.choice(JSON_VALUES))))


def mutate_bytes(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice((1, 1, 3))):
        start = rng.randrange(rng.choice((40, len(data))) + 1)
        end = start + rng.choice((0, 1, 1, 8, 500, len(data)))
        filling = rng.choice((b"", rng.randbytes(1), bytes(8), b"\xff" * 11, data[start:end] * 2))
        data = data[:start] + filling + data[end:]
    return data


def event_of(payload: Payload, data: bytes) -> bytes:
    event = Event(wall_time=1.0)
    if payload.format is Format.KERAS_JSON:
        value = event.summary.value.add(tag="keras")
        value.tensor.string_val.append(data)
        value.metadata.plugin_data.plugin_name = "graph_keras_model"
    elif payload.format is Format.TRACE:
        value = event.summary.value.add(tag="trace")
        value.tensor.string_val.append(data)
        value.metadata.plugin_data.plugin_name = "graph_run_metadata_graph"
    elif payload.format is Format.GRAPH_DEF:
        event.graph_def = data
    else:
        event.meta_graph_def = data
    return event.SerializeToString()


def framed(data: bytes) -> bytes:
    length = len(data).to_bytes(8, "little")
    return length + checksum(length) + data + checksum(data)


def damaged_weights_file(data: bytes, rng: random.Random) -> bytes:
    """HDF5 is full of offsets, so only damage that keeps the length gets far into it."""
    damaged = bytearray(data)
    filled = [place for place, byte in enumerate(data) if byte]
    for place in rng.choices(filled, k=rng.choice((1, 3, 10))):
        damaged[max(0, place - rng.randrange(4))] = rng.choice((0, 1, 0xFF, rng.randrange(256)))
    return mutate_bytes(data, rng) if rng.random() < 0.2 else bytes(damaged)


def damaged_file(payload: Payload, rng: random.Random) -> bytes:
    """Mostly a sound file with a damaged graph, which reaches the importers."""
    content, damage_file = copy.deepcopy(payload.content), rng.random() < 0.3
    if payload.format is Format.EXPORTED_PROGRAM:
        return damaged_archive(content, damage_file, rng)
    is_recording = (
        payload.format is Format.GRAPH_DEF and FRAMEWORK_ATTRIBUTE in content.node[0].attr
    )
    if is_recording and rng.random() < 0.7:
        mutate_recording(content, rng)
        return bytes(content.SerializeToString())
    is_json = payload.format is Format.KERAS_JSON
    if not damage_file:
        (mutate_json if is_json else mutate_message)(content, rng)
    if payload.format is Format.SAVED_MODEL:
        content = saved_model_class()(meta_graphs=[content])
    elif payload.format is Format.TRACE:
        content = RunMetadata(function_graphs=[content])
    data = json.dumps(content).encode() if is_json else content.SerializeToString()
    if not damage_file:
        return framed(event_of(payload, data)) if payload.format is Format.TRACE else data
    forms = [
        lambda: mutate_bytes(data, rng),
        lambda: mutate_bytes(gzip.compress(data, 1), rng),
        lambda: mutate_bytes(event_of(payload, data), rng),
        lambda: mutate_bytes(framed(event_of(payload, data)) * 2, rng),
        lambda: framed(mutate_bytes(event_of(payload, data), rng)),
    ]
    if payload.format is Format.ONNX:  # No event holds it, and it is not read as text.
        del forms[2:]
    elif not is_json:
        forms.append(lambda: mutate_bytes(text_format.MessageToBytes(content, as_utf8=True), rng))
    return rng.choice(forms)()


def mutate_recording(graph_def: Any, rng: random.Random) -> None:
    """Its facts are JSON in attributes, and one attribute is the other mode's deflated graph."""
    attributes = [value for node in graph_def.node for _, value in sorted(node.attr.items())]
    modes = [v for key, v in graph_def.node[0].attr.items() if key.endswith("_graph") and v.s]
    if modes and rng.random() < 0.2:
        other = type(graph_def).FromString(zlib.decompress(modes[0].s))
        mutate_recording(other, rng)
        modes[0].s = zlib.compress(other.SerializeToString())
        return
    holders = [value for value in attributes if value.s.startswith(b"{")]
    contents = [json.loads(value.s) for value in holders]
    # Arguments are the least checked, so damage to them gets furthest.
    mutate_json(rng.choice((contents, [each.get("arguments", {}) for each in contents])), rng)
    for holder, content in zip(holders, contents, strict=True):
        holder.s = json.dumps(content).encode()


def damaged_archive(content: Any, damage_file: bool, rng: random.Random) -> bytes:
    if not damage_file:
        mutate_json(content, rng)
    names = {"program": "models/model.json", "weights": "data/weights/model_weights_config.json"}
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for key, part in content.items():
            archive.writestr(f"archive/{names[key]}", json.dumps(part))
    return damaged_weights_file(file.getvalue(), rng) if damage_file else file.getvalue()


def damaged_description(description: dict[str, Any], rng: random.Random) -> bytes:
    """Each key is as likely as any other, however much it holds."""
    key = rng.choice(list(description))
    part = {key: copy.deepcopy(description[key])}
    mutate_json(part, rng)
    data = json.dumps(description | part).encode()
    return mutate_bytes(data, rng) if rng.random() < 0.1 else data


def events_in(path: Path) -> Iterator[Any]:
    data, start = path.read_bytes(), 0
    while start < len(data):
        end = start + HEADER_BYTES + int.from_bytes(data[start : start + 8], "little")
        yield Event.FromString(data[start + HEADER_BYTES : end])
        start = end + FOOTER_BYTES


def damaged_results(path: Path, rng: random.Random) -> bytes:
    """An event file with its graph whole, and its scalars, histograms and hparams damaged."""
    events = list(events_in(path))
    values = [value for event in events for value in event.summary.value]
    values = [v for v in values if not v.metadata.plugin_data.plugin_name.startswith("graph")]
    for value in rng.choices(values, k=rng.choice((1, 5, 50))) if values else ():
        plugin, tensor = value.metadata.plugin_data, value.tensor
        if plugin.plugin_name == "hparams" and len(values) == 1:
            hparams = HParamsPluginData.FromString(plugin.content)
            mutate_message(hparams, rng)
            plugin.content = hparams.SerializeToString()
            break
        if tensor.tensor_content and rng.random() < 0.7:
            at = 8 * rng.randrange(len(tensor.tensor_content) // 8 + 1)
            number, content = struct.pack("<d", rng.choice(FLOATS)), tensor.tensor_content
            tensor.tensor_content = content[:at] + number + content[at + 8 :]
        elif value.ListFields():
            mutate_message(value, rng)
        rng.choice(events).step = rng.choice((*NUMBERS, 2**63 - 1, -(2**63)))
    data = b"".join(framed(event.SerializeToString()) for event in events)
    return mutate_bytes(data, rng) if rng.random() < 0.2 else data


def damaged_profile(op_names: list[str], rng: random.Random) -> bytes:
    space = _space_class()()
    plane = space.planes.add(name=rng.choice(("/host:CPU", "/device:GPU:0")))
    plane.stat_names.add(key=1).values.add(name="tf_op")
    events = plane.lines.add(name="Stream #1").events
    for key, name in enumerate(op_names):
        plane.event_names.add(key=key).values.add(name=f"{name}:Op")
        duration = rng.choice((10**6, 10**6, 2**63 - 1, *NUMBERS))
        events.add(id=key, start_ps=key * 10**6, duration_ps=duration).stats.add(id=1, text=name)
    mutate_message(space, rng)
    data: bytes = space.SerializeToString()
    return mutate_bytes(data, rng) if rng.random() < 0.3 else data

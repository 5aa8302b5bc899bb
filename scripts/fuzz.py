"""Damages the demo's graphs at random. Each must load, compare and export, or give a GraphError.

    python scripts/fuzz.py --seconds 300 [SOURCE...]

The first file to show each fault is kept in build/fuzz. Needs a system with SIGALRM.
"""

import argparse
import copy
import gzip
import json
import random
import resource
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event

import tb_structview as sv
from tb_structview._analysis import guard
from tb_structview._sources.decoding.parsing import saved_model_class
from tb_structview._sources.decoding.records import checksum
from tb_structview._sources.logged_graph import stored_size
from tb_structview._sources.payload import Format, Payload

ROOT = Path(__file__).resolve().parents[1]
CASE_SECONDS = 20
MEMORY_BYTES = 4 * 1024**3
LARGEST_SEED_BYTES = 400_000
WIRING_FIELDS = ("NodeDef.input", "NodeDef.op", "NodeDef.attr", "Node.input", "Node.op_type")
NUMBERS = (0, 1, -1, -2, 2, 3, 7, 1000, 2**31 - 1, -(2**31))
WORDS = ("", "/", ":", "^", "a:b:c", "x:-1", "x:99", "x:²", "__proto__", "\x1b[31m", "é/ /0")
JSON_VALUES = (None, True, 0.5, 1e999, 10**30, [], {}, [[]], [None], [0, 0], *NUMBERS, *WORDS)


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
        peers = by_field[rng.choice(rng.choice((wiring, list(by_field))))]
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
    number = rng.choice(NUMBERS)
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
    for holder, key in rng.choices(slots, k=rng.choice((1, 2, 5, 20))):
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


def attempt(path: Path, original: sv.Structure) -> str:
    """The outcome, which for a fault says where it was raised."""
    signal.alarm(CASE_SECONDS)
    try:
        structure = sv.load(path)
        json.dumps([structure.to_dict(), sv.diff(original, structure).to_dict()], allow_nan=False)
        sv.export_html([original, structure], path.with_suffix(".html"))
    except sv.GraphError:
        return "refused"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = [frames[0], *(frame for frame in frames if "tb_structview" in frame.filename)][-1]
        return f"FAULT {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    finally:
        signal.alarm(0)
    return "loaded"


class TooSlow(Exception):
    """Not TimeoutError, which the readers would report as a file that cannot be read."""


def time_out(*_: object) -> None:
    raise TooSlow


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=[ROOT / "demo_logs"])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "fuzz")
    args = parser.parse_args()
    signal.signal(signal.SIGALRM, time_out)
    guard.SURVIVED = ()  # A pass that fails is a fault, though a user would only get a warning.
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    args.output.mkdir(parents=True, exist_ok=True)

    graphs = [graph for source in args.sources for graph in sv.find_graphs(source)]
    seeds = [(g, g.read(), sv.load(g)) for g in graphs if stored_size(g) <= LARGEST_SEED_BYTES]
    rng, outcomes = random.Random(args.seed), Counter[str]()
    path, deadline = args.output / "case", time.monotonic() + args.seconds
    while time.monotonic() < deadline:
        graph, payload, original = rng.choice(seeds)
        if payload.weights is None:
            path.write_bytes(damaged_file(payload, rng))
        else:
            path.write_bytes(damaged_weights_file(graph.path.read_bytes(), rng))
        outcome = attempt(path, original)
        outcomes[outcome] += 1
        if outcome.startswith("FAULT") and outcomes[outcome] == 1:
            kept = path.replace(args.output / f"{args.seed}-{outcomes.total()}")
            print(f"{outcome}: {kept}", flush=True)
    print(dict(outcomes))
    return int(any(outcome.startswith("FAULT") for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())

"""Reads ops' times from the `xplane.pb` files of TensorFlow 2's profiler."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tb_structview._results.logged import OpCost

# TensorBoard ships no proto for these files. Each field used here: its number, and its type.
_MESSAGES: dict[str, dict[str, tuple[int, str | type]]] = {
    "Space": {"planes": (1, "Plane")},
    "Plane": {
        "name": (2, str),
        "lines": (3, "Line"),
        "event_names": (4, "Entry"),
        "stat_names": (5, "Entry"),
    },
    "Line": {"name": (2, str), "events": (4, "Event")},
    "Event": {"id": (1, int), "start_ps": (2, int), "duration_ps": (3, int), "stats": (4, "Stat")},
    "Stat": {"id": (1, int), "text": (5, str), "reference": (7, int)},
    "Entry": {"key": (1, int), "values": (2, "Name")},
    "Name": {"name": (2, str)},
}
_OP_EVENT = re.compile(r"([\w.][\w./>-]*):[A-Za-z_]\w*")  # "dense/MatMul:_FusedMatMul"
_PICOSECONDS_PER_MICRO = 1e6


@cache
def _space_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="xplane.proto", package="x", syntax="proto3")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message).field
        for name, (number, kind) in fields.items():
            added = declared.add(name=name, number=number)
            if isinstance(kind, str):
                added.label, added.type = field.LABEL_REPEATED, field.TYPE_MESSAGE
                added.type_name = f".x.{kind}"
            else:
                added.type = field.TYPE_STRING if kind is str else field.TYPE_INT64
    pool: Any = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("x.Space"))


def read_xplane(data: bytes) -> dict[str, OpCost]:
    """Where a GPU ran kernels, their times: the host's are then only those of the launches."""
    planes = _space_class().FromString(data).planes
    timed = [item for p in planes if p.name.startswith("/device:GPU") for item in _kernels(p)]
    timed = timed or [item for p in planes if p.name == "/host:CPU" for item in _host_ops(p)]
    totals: defaultdict[str, int] = defaultdict(int)
    for name, picoseconds in timed:
        totals[name] += picoseconds
    return {name: OpCost(total / _PICOSECONDS_PER_MICRO) for name, total in totals.items()}


def _names(entries: Any) -> dict[int, str]:
    return {entry.key: value.name for entry in entries for value in entry.values}


def _host_ops(plane: Any) -> Iterator[tuple[str, int]]:
    """An op that runs others on its own thread, as a loop or a call does, counts without them."""
    matches = {key: _OP_EVENT.fullmatch(name) for key, name in _names(plane.event_names).items()}
    ops = {key: match[1] for key, match in matches.items() if match}
    for line in plane.lines:
        events = [(e.start_ps, -e.duration_ps, ops[e.id]) for e in line.events if e.id in ops]
        running: list[tuple[int, str]] = []  # The end and name of each enclosing op.
        for start, negated, name in sorted(events):
            while running and running[-1][0] < start - negated:
                running.pop()
            if running:
                yield running[-1][1], negated
            yield name, -negated
            running.append((start - negated, name))


def _kernels(plane: Any) -> Iterator[tuple[str, int]]:
    stat_names = _names(plane.stat_names)
    for line in plane.lines:
        for event in line.events if line.name.startswith("Stream") else ():
            ops = [s for s in event.stats if stat_names.get(s.id) == "tf_op"]
            name = (ops[0].text or stat_names.get(ops[0].reference, "")) if ops else ""
            yield name.partition(":")[0], event.duration_ps

"""Decides what a recorded pass gave out."""

from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import WEIGHT_ROLES, Tensor
from tb_structview._importers.pytorch import recorded_ops as ops
from tb_structview._live.pytorch.containers import Found, find_tensors
from tb_structview._live.pytorch.dataflow import Dataflow
from tb_structview._live.pytorch.values import type_of
from tb_structview._walks import reach


def record_outputs(flow: Dataflow, output: Any, origin: str) -> None:
    recording, records = flow.recording, flow.recording.records
    if type(output) is dict:  # Its readers go by key, so the order that it was filled in is none.
        output = {key: output[key] for key in sorted(output, key=str)}
    found = [(_name(each.path), _value(flow, each), each.in_cache) for each in find_tensors(output)]
    flow.finish()
    sources = recording.sources()
    recording.outputs = [(name, value) for name, value, in_cache in found if not in_cache]
    needed = reach([value.op for _, value in recording.outputs], sources)

    # What goes to a cache or to Python is an output only if it has layers of its own, as in
    # `if self.gate(x) > 0`. Any other is a copy of what the real outputs are made from.
    reads = [op for op, record in enumerate(records) if record.type == ops.TO_PYTHON]
    others = [(name, value) for name, value, in_cache in found if in_cache]
    others += [("read by Python", Tensor(op, 0)) for op in reads]
    for name, value in others:
        behind = reach([value.op], sources, avoid=needed) - needed
        if not recording.outputs or any(records[op].role in WEIGHT_ROLES for op in behind):
            recording.outputs.append((name, value))
            needed |= behind
    if not recording.outputs:
        raise GraphError(f"{origin}: forward returned no tensor, but {type(output).__name__}")


def _value(flow: Dataflow, found: Found) -> Tensor:
    value = flow.read(found.tensor)
    if not found.family:
        return value
    return flow.add(
        ops.DISTRIBUTION, {"self": value, "family": found.family}, type_of(found.tensor)
    )


def _name(path: tuple[str, ...]) -> str:
    return ".".join(path if path and not path[0].isdigit() else ("output", *path))

"""Decides what a recorded pass gave out."""

from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import WEIGHT_ROLES, Tensor
from tb_structview._importers.pytorch import recorded_ops as ops
from tb_structview._importers.recorded.records import INPUT, Gap
from tb_structview._live.pytorch.containers import find_tensors
from tb_structview._live.pytorch.recorder import Recorder
from tb_structview._walks import reach


def record_outputs(recorder: Recorder, output: Any, origin: str) -> None:
    recording, records = recorder.recording, recorder.recording.records
    found = [(_name(path), recorder.read(t), hidden) for path, t, hidden in find_tensors(output)]
    recorder.finish()
    sources = recording.sources()
    recording.outputs = [(name, value) for name, value, hidden in found if not hidden]
    needed = reach([value.op for _, value in recording.outputs], sources)
    # A key-value cache holds values that the logits are made from, and so adds nothing.
    recording.outputs += [
        (n, value) for n, value, hidden in found if hidden and value.op not in needed
    ]
    needed = reach([value.op for _, value in recording.outputs], sources)

    # Layers whose results only Python reads, as in `if self.gate(x) > 0`, are the model too.
    reads = [op for op, record in enumerate(records) if record.type == ops.TO_PYTHON]
    for op in reads:
        behind = reach([op], sources, avoid=needed) - needed
        if not recording.outputs or any(records[each].role in WEIGHT_ROLES for each in behind):
            recording.outputs.append(("read by Python", Tensor(op, 0)))
            needed |= behind
    if not recording.outputs:
        raise GraphError(f"{origin}: forward returned no tensor, but {type(output).__name__}")

    from_data: set[int] = set()
    for op, record in enumerate(records):
        if record.type == INPUT or not from_data.isdisjoint(sources[op]):
            from_data.add(op)
    if modules := [recording.calls[records[op].call].module for op in reads if op in from_data]:
        recording.gaps.append(Gap(ops.READS_VALUES, tuple(dict.fromkeys(modules))))


def _name(path: tuple[str, ...]) -> str:
    return ".".join(path if path and not path[0].isdigit() else ("output", *path))

"""Turns a recording of a JAX model into the op graph."""

from dataclasses import dataclass, field, replace
from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import (
    TOP_LEVEL,
    Constant,
    Merge,
    OpGraph,
    StoredVariable,
    Tensor,
    Unseen,
    VariableRole,
)
from tb_structview._importers.builder import GraphBuilder, RecordedDetails, digest
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._importers.jax.dialect import JAX
from tb_structview._importers.jax.layers import declare_layers
from tb_structview._importers.recorded.records import (
    CAVEAT_WORDS,
    FOLLOWS_BATCH,
    INPUT,
    UNSEEN_WORDS,
    VARIABLE,
    Record,
    Recording,
    tensors_of,
)

_UNSEEN = UNSEEN_WORDS | {ops.OPAQUE_CALL: "the Python code that an op calls"}
_OPERAND_COUNTS = {ops.LOOP_VARIABLE: 3, ops.LOOP_RESULT: 1, ops.CHOICE: 2, ops.SCAN_WEIGHT: 1}


@dataclass
class _Details(RecordedDetails):
    constants: dict[int, Constant] = field(default_factory=dict)

    def constant(self, op: int) -> Constant | None:
        return self.constants.get(op)


def import_jax(recording: Recording, origin: str) -> OpGraph:
    """Each record becomes the op of the same index."""
    builder = GraphBuilder(origin, JAX)
    graph = builder.graph
    graph.details = builder.details = details = _Details()
    for name in (*recording.classes, *(r.name for r in recording.records if r.role)):
        builder.reserve(name)
    try:
        for op, record in enumerate(recording.records):
            _add(builder, recording, record)
            if record.type == ops.CONST:
                details.constants[op] = _constant(record)
        graph.module_classes = recording.classes
        declare_layers(builder)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise GraphError(f"{origin}: is a damaged recording: {error}") from None
    graph.outputs = tuple(tensor for _, tensor in recording.outputs) or None
    graph.output_names = tuple(name for name, _ in recording.outputs)
    graph.batch_axes = recording.batch_axes
    _add_regions(graph, recording)
    elsewhere = set(recording.read_in_other_mode)
    graph.read_in_other_mode = {op for op, v in graph.variables.items() if v.name in elsewhere}
    _add_gaps(graph, recording)
    return graph


def _add(builder: GraphBuilder, recording: Recording, record: Record) -> None:
    graph, operands = builder.graph, record.operands()
    op = len(graph)
    earlier = operands[:1] if record.type == ops.LOOP_VARIABLE else operands
    if any(t.op >= op for t in earlier) or len(operands) < _OPERAND_COUNTS.get(record.type, 0):
        raise ValueError("an op lacks an operand, or reads the result of a later one")
    if record.type == VARIABLE:
        builder.add_variable(
            StoredVariable(record.name or "variable", *record.results[0], record.role)
        )
    elif record.type == INPUT:
        builder.add(builder.spare_name(record.name or "input"), INPUT)
    else:
        path, word = recording.calls[record.call].path, JAX.spec(record.type).word
        settings: Any = {
            key: value
            for key, value in record.arguments.items()
            if key != ops.OPERANDS and not any(tensors_of(value))
        }
        builder.add(
            builder.spare_name(f"{path}/{word}" if path else word), record.type, operands, settings
        )
        graph.module_calls[op] = record.call
    for port, (shape, dtype) in enumerate(record.results):
        builder.describe(Tensor(op, port), shape, dtype)
    if record.type in (ops.LOOP_VARIABLE, ops.CHOICE):
        kind: Any = JAX.spec(record.type).kind
        graph.merges[op] = Merge(kind, tuple(operands))
    if record.region != TOP_LEVEL:
        graph.region_of[op] = record.region
    if record.source:
        graph.source_lines[op] = record.source


def _constant(record: Record) -> Constant:
    (shape, dtype), values = record.results[0], record.arguments.get("values")
    listed: Any = values if isinstance(values, tuple) else None
    if not all(isinstance(value, int | float | str) for value in listed or ()):
        raise TypeError("a constant holds no numbers")
    follows_batch = FOLLOWS_BATCH in record.arguments.values()
    lengths: Any = () if follows_batch else shape or ()
    return Constant(dtype or "", lengths, digest(repr(record.arguments)), listed)


def _add_regions(graph: OpGraph, recording: Recording) -> None:
    """A loop or cond is named in its module, or else by the scope of the weights that it scans."""
    modules = {
        r.region: recording.calls[r.call].path
        for r in recording.records
        if r.type in (ops.LOOP_VARIABLE, ops.CHOICE)
    }
    for index, region in enumerate(recording.regions):
        is_plain = region.name in ("scan", "while", "cond") and modules.get(index)
        graph.regions.append(
            replace(region, name=f"{modules[index]}/{region.name}") if is_plain else region
        )


def _add_gaps(graph: OpGraph, recording: Recording) -> None:
    for reason, _ in recording.gaps:
        if reason in CAVEAT_WORDS:
            graph.caveats += (CAVEAT_WORDS[reason],)
        else:
            graph.unseen += (Unseen(_UNSEEN.get(reason, reason)),)
    # Moving statistics are learned. Other state may be a mask or a table that the author chose.
    state = {op for op, v in graph.variables.items() if v.role is VariableRole.STATE}
    reads = list(zip(graph.types, graph.inputs, strict=True))
    written = {sources[0] for op_type, sources in reads if op_type == ops.ASSIGN and sources}
    read = {s for op_type, sources in reads if op_type != "batch_norm" for s in sources}
    if tables := state & read - written:
        graph.unseen += (
            Unseen("the values of variables that are no weights", tuple(sorted(tables))),
        )

"""Turns a recording, of a live model or from a `.pt2` archive, into the op graph."""

from functools import cache

from tb_structview._dialect import Dialect
from tb_structview._errors import GraphError
from tb_structview._graph import Attribute, OpGraph, StoredVariable, Tensor, Unseen
from tb_structview._importers.builder import GraphBuilder
from tb_structview._importers.pytorch import op_tables, recorded_ops
from tb_structview._importers.pytorch.calls import Call, Packed, Value, in_usual_spelling
from tb_structview._importers.pytorch.dialect import CAPTURED
from tb_structview._importers.pytorch.layers import declare_layers
from tb_structview._importers.pytorch.modules import Module
from tb_structview._importers.pytorch.mutation import Memory
from tb_structview._importers.pytorch.schemas import with_defaults
from tb_structview._importers.pytorch.synonyms import without_aliases, without_synonyms
from tb_structview._importers.recorded.records import (
    CAVEAT_WORDS,
    INPUT,
    UNSEEN_WORDS,
    VARIABLE,
    Argument,
    Record,
    Recording,
    tensors_of,
)
from tb_structview._names import parent_scope

# Each completes "The file does not hold ...".
_UNSEEN = UNSEEN_WORDS | {
    recorded_ops.READS_VALUES: "the ops that Python would choose for other input values",
    recorded_ops.UNKNOWN_TIES: "which weights are tied",
    recorded_ops.OTHER_THREAD: "the ops that ran in other threads",
    recorded_ops.OPAQUE_CALL: "the code or packed weights inside an op",
    recorded_ops.OTHER_CALLS: "what other calls do, since Python keeps state between them",
    recorded_ops.PYTHON_RANDOM: "what other random numbers from Python or NumPy would change",
    recorded_ops.SAVED_VALUES: "the values of buffers that are saved with the weights",
}
_CAVEATS = CAVEAT_WORDS | {
    recorded_ops.DECOMPOSED: (
        "The forward pass takes gradients, so it was recorded as the smaller ops that autograd "
        "runs. Those can vary with the device."
    ),
    recorded_ops.CUSTOM_BACKWARD: (
        "The model uses a custom autograd.Function. Its backward pass is not recorded, so an edit "
        "to that does not show."
    ),
}


def _module_of(recording: Recording, record: Record) -> str:
    return parent_scope(record.name) if record.name else recording.calls[record.call].module


def import_capture(recording: Recording, origin: str) -> OpGraph:
    return lower_recording(recording, origin, CAPTURED)


def lower_recording(recording: Recording, origin: str, dialect: Dialect) -> OpGraph:
    lowering = _Lowering(recording, origin, dialect, respells=True)
    graph = lowering.build()
    if lowering.has_respelled:
        graph.as_fingerprinted = lambda: _Lowering(
            recording, origin, dialect, respells=False
        ).build()
    return graph


class _Lowering:
    def __init__(self, recording: Recording, origin: str, dialect: Dialect, respells: bool) -> None:
        self._recording, self._respells, self.has_respelled = recording, respells, False
        self._builder = GraphBuilder(origin, dialect)
        self._memory = Memory(self._builder, op_tables.VIEWS)
        self._ops: list[int] = []  # For each record.
        self._calls: dict[int, Call] = {}
        self._module = cache(self._module_at)

    def build(self) -> OpGraph:
        recording, builder, graph = self._recording, self._builder, self._builder.graph
        for name in (*recording.classes, *(r.name for r in recording.records if r.role)):
            builder.reserve(name)
        for record in recording.records:
            op = self._add(record)
            self._ops.append(op)
            for port, (shape, dtype) in enumerate(record.results):
                builder.describe(Tensor(op, port), shape, dtype)
            if record.source:
                graph.source_lines[op] = record.source
        graph.outputs = tuple(self._read(tensor, "") for _, tensor in recording.outputs) or None
        self._memory.keep_writes()
        graph.output_names = tuple(name for name, _ in recording.outputs)
        graph.module_classes = recording.classes
        graph.batch_axes = {
            op: axis
            for index, op in enumerate(self._ops)
            if (axis := recording.batch_axes.get(index))
        }
        elsewhere = set(recording.read_in_other_mode)
        graph.read_in_other_mode = {op for op, v in graph.variables.items() if v.name in elsewhere}
        owners = {op: self._module(parent_scope(v.name)) for op, v in graph.variables.items()}
        root_class = recording.classes.get("", "model")
        declare_layers(builder, self._calls, owners, root_class, exact=True)
        graph.uncounted = {
            op for op, call in self._calls.items() if recorded_ops.PACKED in call.arguments.values()
        }
        self._add_gaps()
        return graph

    def _module_at(self, path: str) -> Module:
        if not path:
            return ()
        parent, _, name = path.rpartition("/")
        return (*self._module(parent), f"{self._recording.classes.get(path, '')}[{name}]")

    def _add(self, record: Record) -> int:
        builder = self._builder
        if record.type in (INPUT, VARIABLE) and len(record.results) != 1:
            raise GraphError(f"{builder.graph.origin}: an input or variable is not one tensor")
        if record.type == INPUT:
            return builder.add(builder.spare_name(record.name or "input"), INPUT)
        if record.type == VARIABLE:
            variable = StoredVariable(record.name or "variable", *record.results[0], record.role)
            return builder.add_variable(variable).op
        called = self._recording.calls[record.call]
        scope = f"{called.path}/" if called.path else ""
        op_type = op_tables.without_mutation(record.type)
        given = {name: self._value(value, scope) for name, value in record.arguments.items()}
        shapes = [shape for shape, _ in record.results] or [None]
        call = in_usual_spelling(
            Call(op_type, self._module(called.module), with_defaults(op_type, given), shapes)
        )
        name = builder.spare_name(scope + (call.op.rpartition("::")[2].strip("_") or "op"))
        types = (self._recording.records[op].results[port] for op, port in record.operands())
        operand = next(types, None)
        if self._respells and (plain := without_aliases(call, operand)) != call:
            call, self.has_respelled = plain, True
        call = without_synonyms(call, operand)
        op = builder.add(
            name,
            call.op,
            call.operands(),
            call.literals({"train"} if call.is_stuck_in_training() else set()),
        )
        builder.add_options(op, call.gradient_options() | {"no_grad": record.no_grad})
        builder.graph.module_calls[op] = record.call
        self._calls[op] = call
        # A live recording has no in-place ops: it followed the tensors' real memory.
        self._memory.follow(op, call, is_in_place=op_type != record.type)
        if builder.graph.dialect is not CAPTURED:
            self._memory.follow_out(op, call)
        return op

    def _read(self, tensor: Tensor, scope: str) -> Tensor:
        if tensor.op >= len(self._ops):
            raise GraphError(f"{self._builder.graph.origin}: an op reads the result of a later one")
        return self._memory.read(Tensor(self._ops[tensor.op], tensor.port), scope)

    def _value(self, argument: Argument, scope: str) -> Value:
        if isinstance(argument, Tensor):
            return self._read(argument, scope)
        if not isinstance(argument, tuple) or not any(tensors_of(argument)):
            return argument
        items: list[Tensor | Attribute] = []
        for value in (self._value(item, scope) for item in argument):
            items += value.items if isinstance(value, Packed) else (value,)
        return Packed(tuple(items))

    def _add_gaps(self) -> None:
        graph, recording = self._builder.graph, self._recording
        for reason, names in recording.gaps:
            if reason == recorded_ops.ADJUSTED_TRAINING:
                graph.is_training_adjusted = True
                continue
            if reason in _CAVEATS:
                graph.caveats += (_CAVEATS[reason],)
                continue
            named = set(names)
            ops = tuple(
                op
                for op, record in zip(self._ops, recording.records, strict=True)
                if (record.name in named or _module_of(recording, record) in named)
                and (reason != recorded_ops.READS_VALUES or record.type == recorded_ops.TO_PYTHON)
            )
            what = _UNSEEN.get(reason, reason)
            graph.unseen += (Unseen(what, ops),)
            if reason == recorded_ops.READS_VALUES:
                # No output reads the test of an `if`, so it lies outside the model. It still
                # decides what the model is, from the next op on.
                following = (op + 1 for op in ops if op + 1 < len(graph))
                graph.unseen += (Unseen(what, tuple(following)), Unseen(what, ()))

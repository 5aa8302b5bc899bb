"""Walks a model's ops in order and turns them into steps."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from tb_structview._analysis.results import Analysis
from tb_structview._compare.layers import array_steps, functions, layer_steps, layouts, sequences
from tb_structview._compare.layers.dilation import Dilations
from tb_structview._compare.layers.elementwise import apply, elementwise
from tb_structview._compare.layers.steps import Step, StepKind
from tb_structview._compare.layers.values import (
    RULE_FAILURES,
    Context,
    Fixed,
    Operation,
    Value,
    lost,
)
from tb_structview._graph import WEIGHT_ROLES, Tensor
from tb_structview._layer_specs import LayerKind, Variant
from tb_structview._ops import COPIES, NOISE, RESHAPES, SHAPE_READERS, WRITES, OpKind
from tb_structview._portable import OpFacts, PortableOp

_MAX_RANK = 64
_MAX_PORTS = 4096
_MAX_WEIGHTS = 64  # Of one fixed tensor. More would make a long chain quadratic.
_KEEPING_NUMBERS = RESHAPES | COPIES | {OpKind.BROADCAST}
_LOOP_PLUMBING = frozenset({OpKind.LOOP_VARIABLE, OpKind.LIST_READ, OpKind.LIST_WRITE})
_RULES: dict[OpKind, Callable[[Operation], Any]] = {
    **dict.fromkeys(COPIES | {OpKind.CAST, OpKind.DROPOUT, OpKind.LIST_WRITE}, array_steps.copy),
    **dict.fromkeys((OpKind.RESHAPE, OpKind.SQUEEZE, OpKind.EXPAND), array_steps.reshape),
    **dict.fromkeys((OpKind.MEAN, OpKind.SUM, OpKind.MIN, OpKind.REDUCE), array_steps.reduce),
    **dict.fromkeys((OpKind.CONCAT, OpKind.STACK), array_steps.concat),
    **dict.fromkeys((OpKind.BATCH_NORM, OpKind.NORM), layer_steps.fused_norm),
    OpKind.TRANSPOSE: array_steps.transpose,
    OpKind.BROADCAST: array_steps.spread,
    OpKind.TILE: array_steps.repeat,
    OpKind.PAD: array_steps.pad,
    OpKind.POOL: array_steps.pool,
    OpKind.RESIZE: array_steps.resize,
    OpKind.CONV: layer_steps.convolution,
    OpKind.GATHER: layer_steps.embedding,
    OpKind.CELL: sequences.recurrent,
    OpKind.ATTENTION: sequences.attention,
}


def trace(analysis: Analysis) -> list[Step]:
    """The steps that give the model's results."""
    return _Tracer(analysis).run()


class _Tracer:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._graph, self._flow = analysis, analysis.graph, analysis.flow
        self._context = Context(analysis)
        self._dilations = Dilations(analysis)
        self._known: dict[Tensor, Value | Fixed] = {}
        self._whole: dict[int, Fixed] = {}  # For every output of an op.
        self._loops: dict[int, list[int]] = defaultdict(list)  # The ops of each outermost loop.
        self._loop_results: dict[int, Value | Fixed] = {}
        self._ports: dict[int, int] = defaultdict(lambda: 1)  # How many outputs are needed.
        read = [tensor for op in analysis.flow.ports for tensor in analysis.flow.operands(op)]
        for op, port in (*read, *analysis.model.outputs):
            self._ports[op] = min(max(self._ports[op], port + 1), _MAX_PORTS)

    def run(self) -> list[Step]:
        model = self._analysis.model
        for number, entry in enumerate(model.inputs):
            step = Step(StepKind.INPUT, [], [entry.tensor.op], notes={"shape": entry.shape})
            axes = list(enumerate(entry.shape or (), start=number * _MAX_RANK))
            step.notes["lengths"] = dict(axes[1:])  # By label, without the batch.
            layout = tuple(layouts.new_axis(frozenset({label}), n) for label, n in axes)
            self._known[entry.tensor] = Value(step, None if entry.shape is None else layout)
        inputs = {entry.tensor.op for entry in model.inputs}
        for op in model.ops:
            if (loop := self._loop_of(op)) is not None:
                self._loops[loop].append(op)
            elif op not in inputs:
                self._visit(op)
        # What a stateful model keeps for its next call is a result too.
        written = (Tensor(op, 0) for op in model.ops if self._flow.kinds[op] in WRITES)
        results = [*model.outputs, *(tensor for tensor in written if tensor in self._known)]
        return [self._context.step_of(self._value(tensor), tensor.op) for tensor in results]

    def _loop_of(self, op: int) -> int | None:
        regions = self._graph.regions_around(op) if op in self._graph.region_of else ()
        return next((r for r in regions if self._graph.regions[r].kind == "loop"), None)

    def _value(self, tensor: Tensor) -> Value | Fixed:
        return self._known.get(tensor) or self._whole.get(tensor.op) or Fixed()

    def _operation(self, op: int) -> Operation:
        tensors, spec = self._flow.operands(op), self._flow.specs[op]
        operands = list(map(self._value, tensors))
        constants = [o.numbers if isinstance(o, Fixed) else None for o in operands]
        shapes = [self._graph.details.shape(*tensor) for tensor in tensors]
        settings: dict[str, Any] = dict(self._graph.dialect.settings(self._graph, op))
        for name in spec.operands:
            slot = spec.slot(name) if name != "..." else None
            if slot is not None and -len(constants) <= slot < len(constants) and constants[slot]:
                settings[name] = constants[slot]
        try:
            portable = self._graph.dialect.portable(OpFacts(spec, settings, constants, shapes))
        except RULE_FAILURES:
            portable = PortableOp(OpKind.OPAQUE)
        return Operation(
            self._context, op, portable.kind or spec.kind, portable, settings, operands
        )

    def _visit(self, op: int) -> None:
        kind, details = self._flow.kinds[op], self._graph.details
        if (index := self._analysis.variable_of.get(op)) is not None:
            is_weight = self._analysis.variables[index].role in WEIGHT_ROLES
            self._whole[op] = Fixed(None, frozenset({index} if is_weight else ()))
            return
        if kind is OpKind.CONST:
            self._whole[op] = Fixed(_constant_numbers(details.constant(op)))
            return
        operation = self._operation(op)
        if kind is OpKind.LOOP_RESULT and self._flow.inputs[op]:
            self._known[Tensor(op, 0)] = self._loop_result(operation)
        elif kind in NOISE:
            step = Step(
                StepKind.NOISE, [], [op], kind.name.lower().replace("_like", "").replace("_", " ")
            )
            self._known[Tensor(op, 0)] = Value(step, layouts.broadcast([()], operation.shape()))
        elif kind in SHAPE_READERS or not operation.data:
            weights = frozenset() if kind in SHAPE_READERS else operation.weights
            kept = frozenset(sorted(weights)[:_MAX_WEIGHTS])
            self._whole[op] = Fixed(None if kept else self._numbers(operation), kept)
        else:
            results = self._results(operation)
            self._known.update((Tensor(op, port), value) for port, value in enumerate(results))

    def _results(self, operation: Operation) -> list[Value]:
        count = self._ports[operation.op]
        try:
            found = self._apply(operation, count)
            results: list[Value] = found if isinstance(found, list) else [found]
            if operation.portable.then is not None:
                results[0] = apply(results[0], operation.portable.then, operation.op)
            elif operation.portable.word.endswith("softmax"):
                results[0] = array_steps.softmax(
                    operation, results[0], operation.portable.word, (-1,)
                )
        except RULE_FAILURES:
            results = []
        for port in range(len(results), count):
            step = operation.unknown()
            step.settings["output"] = port
            results.append(lost(step, operation.shape(port)))
        return results

    def _apply(self, operation: Operation, count: int) -> Any:
        kind, portable = operation.kind, operation.portable
        if (site := operation.site) and site.spec.variant is Variant.PRELU:
            is_whole = operation.op in self._graph.declared_layers
            if is_whole or (kind is OpKind.ADD and len(operation.data) == 2):
                return layer_steps.prelu(operation)
        if portable.formula is not None:
            return elementwise(operation, portable.formula)
        if kind is OpKind.MATMUL:
            is_layer = len(operation.data) == 1 and operation.weights
            return layer_steps.dense(operation) if is_layer else sequences.product(operation)
        if kind in (OpKind.SOFTMAX, OpKind.LOG_SOFTMAX):
            (value,), word = operation.data, kind.name.lower().replace("_", " ")
            return array_steps.softmax(operation, value, word, portable.axes)  # type: ignore[arg-type]
        if kind is OpKind.SLICE and len(operation.data) == 1:
            return array_steps.take(operation, portable.ranges, operation.shape())  # type: ignore[arg-type]
        if kind in (OpKind.SPLIT, OpKind.UNSTACK):
            return array_steps.split(operation, count)
        if kind is OpKind.SPACE_TO_BATCH and operation.site:
            return self._dilations.move_in(operation)
        if kind is OpKind.BATCH_TO_SPACE and operation.site:
            return self._dilations.move_back(operation)
        if (
            kind is OpKind.LIST_READ
            and self._flow.kinds[self._flow.inputs[operation.op][0]] is OpKind.LOOP_RESULT
        ):
            return array_steps.reshape(operation)
        if portable.word == "reverse" and kind is not OpKind.CELL:
            return array_steps.reverse(operation)
        return _RULES[kind](operation)

    def _numbers(self, operation: Operation) -> tuple[Any, ...] | None:
        """Works out the few numbers that scales, axes and paddings are made from."""
        if known := _constant_numbers(self._graph.details.constant(operation.op)):
            return known
        kind, portable = operation.kind, operation.portable
        columns: list[Any] = [
            o.numbers if isinstance(o, Fixed) else None for o in operation.operands
        ]
        try:
            if kind in (OpKind.SHAPE, OpKind.SIZE):
                shape: Any = self._graph.details.shape(*self._flow.operands(operation.op)[0])
                if kind is OpKind.SIZE:
                    return tuple(shape[axis] for axis in portable.axes or ()) or None
                return tuple(shape[operation.settings.get("start") : operation.settings.get("end")])
            if kind in _KEEPING_NUMBERS:
                return (
                    tuple(columns[0])
                    if kind is not OpKind.BROADCAST or len(columns[0]) == 1
                    else None
                )
            if kind is OpKind.SLICE and len(operation.shape() or ()) <= 1:
                ((_, *bounds),) = portable.ranges or ()
                return tuple(columns[0][slice(*bounds)])
            if portable.formula is not None and all(len(column) == 1 for column in columns):
                return functions.evaluated(portable.formula, *columns)
        except RULE_FAILURES:
            pass
        return None

    def _loop_result(self, operation: Operation) -> Value | Fixed:
        variable = self._flow.inputs[operation.op][0]
        loop = self._loop_of(variable)
        if loop is None:
            return lost(operation.unknown(), operation.shape())
        if loop not in self._loop_results:
            self._loop_results[loop] = self._loop(operation, self._loops[loop])
        result, flow = self._loop_results[loop], self._flow
        if isinstance(result, Fixed):
            return result
        if result.source.kind is StepKind.UNKNOWN:
            return lost(
                operation.step(StepKind.UNKNOWN, [result], word="loop result"), operation.shape()
            )
        following = flow.inputs[variable][1]
        written = {
            flow.inputs[op][-1] for op in self._loops[loop] if flow.kinds[op] is OpKind.LIST_WRITE
        }
        if flow.kinds[following] is not OpKind.LIST_WRITE:
            return sequences.final_state(
                operation, result, 0, "" if following in written else "memory"
            )
        # Keras keeps only the last output by writing each one to the same place.
        is_last = flow.kinds[flow.inputs[following][1]] is OpKind.CONST
        return sequences.final_state(operation, result, 0) if is_last else result

    def _loop(self, operation: Operation, ops: list[int]) -> Value | Fixed:
        """A loop around one cell and nothing else is a recurrent layer."""
        analysis, flow = self._analysis, self._flow
        outside = (self._value(t) for op in ops for t in flow.operands(op))
        data = list(dict.fromkeys(value for value in outside if isinstance(value, Value)))
        if not data:
            data = [lost(Step(StepKind.UNKNOWN, [], [operation.op], "loop"), None)]
        sites = {
            analysis.site_of.get(op)
            for op in ops
            if op in analysis.model.varying and flow.kinds[op] not in _LOOP_PLUMBING
        }
        index = sites.pop() if len(sites) == 1 else None
        site = None if index is None else analysis.sites[index]
        if (
            site
            and site.spec.kind is LayerKind.RECURRENT
            and not site.spec.kernel
            and len(data) == 1
        ):
            weights = Fixed(None, frozenset(analysis.layers[site.layer].variables))
            cell = Operation(self._context, site.anchor, OpKind.CELL, PortableOp(), {}, [weights])
            if data[0].layout is None or len(data[0].layout) > 1:
                return sequences.cell_step(cell, data, site.spec, 0)
        step = operation.step(StepKind.UNKNOWN, data, word="loop")
        step.layers = tuple(
            sorted(
                {analysis.sites[analysis.site_of[op]].layer for op in ops if op in analysis.site_of}
            )
        )
        return lost(step, None)


def _constant_numbers(constant: Any) -> tuple[Any, ...] | None:
    values = constant and constant.values
    return values if values and not isinstance(values[0], str) else None

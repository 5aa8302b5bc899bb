"""Works out the shapes and constant values that a file leaves out, by its dialect's rules.

Nothing is worked out until it is asked for, and nothing is written to the graph, so no result
here can enter a fingerprint.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from tb_structview._analysis.results import Analysis
from tb_structview._arrays.arithmetic import RULES_BY_KIND, converted
from tb_structview._arrays.array import (
    UNKNOWABLE,
    UNKNOWN,
    Array,
    MismatchError,
    Rule,
    Values,
    is_sound,
)
from tb_structview._graph import Shape, Tensor
from tb_structview._ops import OpKind, OpSpec

_Result = TypeVar("_Result")
# Each op on the way takes up to 8 of Python's 1,000 frames.
_MAX_DEPTH = 60
# About a second of arithmetic. After that, values are unknown.
_MAX_COMPUTED_ELEMENTS = 2**27
_MAX_ATTEMPTS = 4
_NOT_KNOWN: Values = np.asarray(np.nan)


class _TooDeepError(Exception):
    """Asks the outermost caller to do `step` first, since a graph can be a million ops deep."""

    def __init__(self, step: Callable[[], object]) -> None:
        self.step = step


class _Operand(Array):
    """A tensor of the graph, about which nothing is worked out until a rule looks."""

    __slots__ = ("_inference", "_tensor")

    def __init__(self, inference: "Inference", tensor: tuple[int, int]) -> None:
        self._inference, self._tensor, self.multiply_adds = inference, tensor, None

    @property
    def shape(self) -> Shape | None:
        return self._inference.shape(self._tensor)

    @property
    def compact(self) -> Values:
        return self._inference.compact(self._tensor)


class _Call:
    __slots__ = ("_inference", "_op", "operands", "spec")

    def __init__(self, inference: "Inference", op: int) -> None:
        flow = inference.flow
        self._inference, self._op = inference, op
        self.spec: OpSpec = flow.specs[op]
        ports = flow.ports.get(op)
        self.operands = [
            _Operand(inference, (source, ports[slot] if ports else 0))
            for slot, source in enumerate(flow.inputs[op])
        ]

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self._inference.graph.details.attributes(self._op)

    @property
    def name(self) -> str:
        return self._inference.graph.names[self._op]

    @property
    def dtype(self) -> str | None:
        return self._inference.graph.details.dtype(self._op)

    def stated(self, port: int = 0) -> Shape | None:
        return self._inference.graph.details.shape(self._op, port)

    def source(self, slot: int) -> "_Call":
        return _Call(self._inference, self._inference.flow.inputs[self._op][slot])


class Inference:
    """The model at one input size. An input's first length, if it is unknown, is the batch."""

    def __init__(self, analysis: Analysis, other_lengths: int | None = None) -> None:
        self.graph, self.flow = analysis.graph, analysis.flow
        self._inputs = {entry.tensor: entry.shape for entry in analysis.model.inputs}
        self._other_lengths = other_lengths
        self._rule: Callable[[str, OpKind], Rule | None] = cache(self._look_up)
        self._batch, self._implied_batch = 1, 0
        self._changing: dict[int, Shape | None] = {}  # What stays of a loop variable's shape.
        self._start()

    def _start(self) -> None:
        self._shapes: dict[tuple[int, int], Shape | None] = {}
        self._values: dict[tuple[int, int], Values] = {}
        self._results: dict[int, Sequence[Array]] = {}
        self._assumed: list[int] = []  # Loop variables that were taken to keep their first shape.
        self._depth = self._computed = 0
        for tensor, shape in self._inputs.items():
            given = (self._other_lengths if n is None else n for n in (shape or ())[1:])
            self._shapes[tensor] = shape and (self._batch if shape[0] is None else shape[0], *given)

    def settle(self, ask: Callable[[], _Result]) -> _Result:
        """Asks again while what was assumed on the way turns out to be false."""
        for _ in range(_MAX_ATTEMPTS):
            with np.errstate(all="ignore"):
                answer = ask()
                if not self._revise():
                    break
            self._start()
        return answer

    def _revise(self) -> bool:
        is_revised = False
        for op in self._assumed:  # Grows as it is read.
            first, later = self.shape((op, 0)), self.shape(self.flow.operands(op)[1])
            if first and later and len(first) == len(later):
                kept = tuple(
                    a if b in (a, None) else None for a, b in zip(first, later, strict=True)
                )
                if kept != first:
                    self._changing[op], is_revised = kept, True
        is_open = any(shape and shape[0] is None for shape in self._inputs.values())
        if self._implied_batch > 1 and self._batch == 1 and is_open:
            # The input allows any batch, but a reshape or a first state allows only one.
            self._batch, self._changing = self._implied_batch, {}
            return True
        return is_revised

    def shape(self, tensor: tuple[int, int]) -> Shape | None:
        """What the file states, with the lengths that it lacks filled in."""
        if tensor in self._shapes:
            return self._shapes[tensor]
        op, port = tensor
        variable = self.graph.variables.get(op)  # Its op's own shape may be that of a handle.
        shape = variable.shape if variable else self.graph.details.shape(op, port)
        if shape is None or None in shape:
            found = self.result(op, port).shape
            if found is None or not is_sound(found):
                found = shape
            elif shape is not None:
                pairs = zip(shape, found, strict=False)
                found = (
                    tuple([b if a is None else a for a, b in pairs])
                    if len(found) == len(shape)
                    else shape
                )
            shape = found
        self._shapes[tensor] = shape
        return shape

    def integer(self, tensor: Tensor) -> int | None:
        try:
            return self.array(tensor).integer()
        except UNKNOWABLE:
            return None

    def array(self, tensor: Tensor) -> Array:
        return _Operand(self, tensor)

    def compact(self, tensor: tuple[int, int]) -> Values:
        if tensor not in self._values:
            if self._computed > _MAX_COMPUTED_ELEMENTS:
                return _NOT_KNOWN
            self._work_out(self._values, tensor, _NOT_KNOWN, lambda: self.result(*tensor).compact)
            self._computed += self._values[tensor].size
        return self._values[tensor]

    def result(self, op: int, port: int = 0) -> Array:
        """What the op's rule gives, whatever the file states."""
        if op not in self._results:
            self._work_out(self._results, op, (), lambda: self._apply(op))
        results = self._results[op]
        return results[port] if port < len(results) else UNKNOWN

    def _work_out(
        self, known: dict[Any, Any], key: object, unknown: object, do: Callable[[], object]
    ) -> None:
        def step() -> None:
            known[key] = unknown  # For a cycle that leads back here.
            self._depth += 1
            try:
                known[key] = do()
            except _TooDeepError:
                if self._depth > 1:
                    del known[key]
                raise
            finally:
                self._depth -= 1

        if self._depth >= _MAX_DEPTH:
            raise _TooDeepError(step)
        if self._depth:
            step()
            return
        pending: list[Callable[[], object]] = [step]
        while pending:
            try:
                pending[-1]()
                pending.pop()
            except _TooDeepError as error:
                pending.append(error.step)

    def _apply(self, op: int) -> Sequence[Array]:
        spec = self.flow.specs[op]
        try:
            if (rule := self._rule(spec.identity, spec.kind)) is None:
                return [self._by_kind(op, spec.kind)]
            results = rule(_Call(self, op))
        except MismatchError as error:
            self._implied_batch = self._implied_batch or error.factor
            return ()
        except UNKNOWABLE:
            return ()
        return [results] if isinstance(results, Array) else results

    def _look_up(self, identity: str, kind: OpKind) -> Rule | None:
        return self.graph.dialect.array_rule(identity, kind) or RULES_BY_KIND.get(kind)

    def _by_kind(self, op: int, kind: OpKind) -> Array:
        """The ops that mean the same in every dialect, and that need more than a `Call` shows."""
        operands = self.flow.operands(op)
        if (
            kind is OpKind.CONST
            and (constant := self.graph.details.constant(op))
            and constant.values is not None
        ):
            values, lengths = constant.values, constant.shape
            return Array(
                lengths,
                lambda: np.reshape(values, lengths if len(values) != 1 else ()),
                is_compact=True,
            )
        if kind is OpKind.CAST:
            return converted(self.array(operands[0]), self.graph.details.dtype(op))
        if kind is OpKind.LOOP_VARIABLE and op in self._changing:
            return Array(self._changing[op])
        if kind is OpKind.LOOP_VARIABLE and len(operands) > 1:
            self._assumed.append(op)
        if kind in (OpKind.LOOP_VARIABLE, OpKind.LOOP_RESULT):
            return Array(self.shape(operands[0]))
        if kind is OpKind.CHOICE:
            shapes = [shape for tensor in operands[1:] if (shape := self.shape(tensor)) is not None]
            columns = (set(column) for column in zip(*shapes, strict=True))
            return Array([c.pop() if len(c) == 1 else None for c in columns] if shapes else None)
        return UNKNOWN

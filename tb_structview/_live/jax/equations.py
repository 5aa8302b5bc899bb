"""Turns a jaxpr into records. Calls are inlined, and scan, while and cond become regions."""

from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix
from typing import Any, Literal, NamedTuple

from tb_structview._graph import TOP_LEVEL, Region, SourceLine, Tensor
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._importers.recorded.records import (
    ROOT_CALL,
    VARIABLE,
    Argument,
    Gap,
    Record,
    Recording,
    TensorType,
)
from tb_structview._live.jax.modules import Calls, marks_of, source_line
from tb_structview._live.jax.primitives import OPAQUE, constant_arguments, spelled
from tb_structview._names import name_set, parent_scope

_CALLS = name_set("""
    jit pjit closed_call core_call remat remat2 checkpoint custom_jvp_call custom_vjp_call
    custom_vjp_call_jaxpr
""")
_COPIES = name_set("copy copy_p device_put name pvary reshard sharding_constraint")
# The functions of `jax.random`, which are each a `jit` around arithmetic on random bits.
_DRAWS = name_set("_bernoulli _normal _uniform _truncated_normal _gumbel _randint")
_COUNTER, _TEST = TensorType((), "int32"), TensorType((), "bool")


class _Place(NamedTuple):
    call: int = ROOT_CALL
    region: int = TOP_LEVEL
    source: SourceLine | None = None


def type_of(value: Any) -> TensorType:
    """A token has no shape, and a symbolic length is unknown."""
    shape = getattr(value, "shape", None)
    lengths = shape and tuple(n if isinstance(n, int) else None for n in shape)
    return TensorType(lengths, str(value.dtype) if hasattr(value, "dtype") else None)


class Walker:
    def __init__(self, recording: Recording) -> None:
        self._recording, self.calls = recording, Calls(recording)
        self._place = _Place()

    def add(
        self, op: str, operands: Sequence[Tensor], *results: TensorType, **settings: Argument
    ) -> Tensor:
        call, region, source = self._place
        arguments = {ops.OPERANDS: tuple(operands), **settings} if operands else settings
        for name in filter(None, map(self._variable_name, operands)):
            self.calls.reads(call, name)
        return self._recording.add(Record(op, arguments, [*results], call, source, region=region))

    def _variable_name(self, tensor: Tensor) -> str:
        record = self._recording.records[tensor.op]
        while record.type in (ops.SCAN_WEIGHT, "convert_element_type"):
            record = self._recording.records[record.operands()[0].op]
        return record.name if record.type == VARIABLE else ""

    def _type(self, tensor: Tensor) -> TensorType:
        return self._recording.records[tensor.op].results[tensor.port]

    def walk(self, closed: Any, operands: Sequence[Tensor]) -> list[Tensor]:
        jaxpr, outer, visit = getattr(closed, "jaxpr", closed), self._place, object()
        known = dict(zip(jaxpr.invars, operands, strict=True))
        for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            known[variable] = self._constant(value, variable.aval, is_literal=False)

        def read(atom: Any) -> Tensor:
            return (
                self._constant(atom.val, atom.aval, True) if hasattr(atom, "val") else known[atom]
            )

        for equation in jaxpr.eqns:
            own, fallback = source_line(equation)
            call = self.calls.inside(outer.call, marks_of(equation), visit)
            self._place = _Place(call, outer.region, own or outer.source or fallback)
            results = self._equation(equation, list(map(read, equation.invars)))
            known.update(zip(equation.outvars, results, strict=True))
        self._place = outer
        return list(map(read, jaxpr.outvars))

    def _constant(self, value: Any, aval: Any, is_literal: bool) -> Tensor:
        return self.add(ops.CONST, (), type_of(aval), **constant_arguments(value, is_literal))

    def _equation(self, equation: Any, operands: list[Tensor]) -> list[Tensor]:
        name, given = equation.primitive.name, equation.params
        results = [type_of(variable.aval) for variable in equation.outvars]
        values = [t for t in operands if not (self._type(t).dtype or "").startswith("key<")]
        is_draw = name in _CALLS and given.get("name") in _DRAWS
        if len(values) < len(operands) and (is_draw or name == "random_bits"):
            # Which key a draw takes is a seed, and no part of the model.
            word = given.get("name", name).lstrip("_")
            return [self.add(word, values, *results, shape=results[0].shape)]
        if name in _CALLS:
            bodies = (given[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in given)
            return self.walk(next(bodies), operands)
        is_idle_cast = name == "convert_element_type" and self._type(operands[0]) == results[0]
        if name in _COPIES or is_idle_cast:
            return operands
        if name in ("scan", "while", "cond"):
            outer = self._place
            control = {"scan": self._scan, "while": self._while, "cond": self._cond}[name]
            found: list[Tensor] = control(given, operands, results)
            self._place = outer
            return found
        first = spelled(self.add, name, given, operands, list(map(self._type, operands)), results)
        gaps = self._recording.gaps
        is_opaque = OPAQUE in self._recording.records[first.op].arguments.values()
        if is_opaque and "debug" not in name and Gap(ops.OPAQUE_CALL) not in gaps:
            gaps.append(Gap(ops.OPAQUE_CALL))
        return [first] if len(results) == 1 else [Tensor(first.op, i) for i in range(len(results))]

    def _enter(self, kind: Literal["loop", "cond", "branch"], name: str, parent: int) -> int:
        self._recording.regions.append(Region(kind, name, parent))
        self._place = self._place._replace(region=len(self._recording.regions) - 1)
        return self._place.region

    def _loop_variables(self, initial: Sequence[Tensor]) -> list[Tensor]:
        return [self.add(ops.LOOP_VARIABLE, [value], self._type(value)) for value in initial]

    def _close(
        self, variables: list[Tensor], following: list[Tensor], test: Tensor
    ) -> list[Tensor]:
        regions, loop = self._recording.regions, self._place.region
        regions[loop] = replace(regions[loop], predicate=test)
        for variable, value in zip(variables, following, strict=True):
            record = self._recording.records[variable.op]
            record.arguments[ops.OPERANDS] = (*record.operands(), value, test)
        self._place = self._place._replace(region=regions[loop].parent)
        return [self.add(ops.LOOP_RESULT, [v], self._type(v)) for v in variables]

    def _while(self, given: Any, operands: list[Tensor], _: list[TensorType]) -> list[Tensor]:
        tested, fixed = given["cond_nconsts"], given["cond_nconsts"] + given["body_nconsts"]
        self._enter("loop", "while", self._place.region)
        variables = self._loop_variables(operands[fixed:])
        (test,) = self.walk(given["cond_jaxpr"], operands[:tested] + variables)
        following = self.walk(given["body_jaxpr"], operands[tested:fixed] + variables)
        return self._close(variables, following, test)

    def _scan(self, given: Any, operands: list[Tensor], results: list[TensorType]) -> list[Tensor]:
        fixed, carried = given["num_consts"], given["num_carry"]
        sequences = operands[fixed + carried :]
        order: dict[str, Any] = {"reverse": True} if given["reverse"] else {}
        zero, one, length = (
            self.add(ops.CONST, (), _COUNTER, values=(n,)) for n in (0, 1, int(given["length"]))
        )
        empty = [self.add("scan_results", (), result) for result in results[carried:]]
        stacked = [name for name in map(self._variable_name, sequences) if name]
        scope = parent_scope(commonprefix(stacked))  # noqa: RUF071 - The last part is dropped.
        self._enter("loop", scope or "scan", self._place.region)
        counter, *variables = self._loop_variables([zero, *operands[fixed:][:carried], *empty])
        test = self.add("lt", [counter, length], _TEST)
        parts = [
            self.add(ops.SCAN_WEIGHT, [whole], type_of(part.aval), **order)
            if self._variable_name(whole)
            else self.add(ops.SCAN_READ, [whole, counter], type_of(part.aval), **order)
            for whole, part in zip(
                sequences, given["jaxpr"].jaxpr.invars[fixed + carried :], strict=True
            )
        ]
        made = self.walk(given["jaxpr"], operands[:fixed] + variables[:carried] + parts)
        written = [
            self.add(ops.SCAN_WRITE, [variable, counter, value], self._type(variable), **order)
            for variable, value in zip(variables[carried:], made[carried:], strict=True)
        ]
        following = [self.add("add", [counter, one], _COUNTER), *made[:carried], *written]
        return self._close([counter, *variables], following, test)[1:]

    def _cond(self, given: Any, operands: list[Tensor], results: list[TensorType]) -> list[Tensor]:
        selector, source = operands[0], self._recording.records[operands[0].op]
        names = [f"case {number}" for number in range(len(given["branches"]))]
        is_cast = source.type == "convert_element_type"
        if is_cast and self._type(source.operands()[0]) == _TEST and len(names) == 2:
            selector, names = source.operands()[0], ["false", "true"]
        regions, cond = self._recording.regions, self._enter("cond", "cond", self._place.region)
        regions[cond] = replace(regions[cond], predicate=selector)
        branches = []
        for name, branch in zip(names, given["branches"], strict=True):
            self._enter("branch", name, cond)
            branches.append(self.walk(branch, operands[1:]))
        self._place = self._place._replace(region=cond)
        rows = zip(results, *branches, strict=True)
        return [self.add(ops.CHOICE, [selector, *values], result) for result, *values in rows]

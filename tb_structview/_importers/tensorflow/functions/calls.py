"""Decides which calls, loops and conds can be inlined, and bounds the result beforehand."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from tb_structview._errors import GraphError
from tb_structview._importers.tensorflow.bodies import Body
from tb_structview._importers.tensorflow.functions.library import Library
from tb_structview._importers.tensorflow.repairs import Repair, Repairs
from tb_structview._limits import MAX_NESTING, MAX_OPS
from tb_structview._walks import postorder

CallKind = Literal["call", "while", "if", "case"]

# For each op that runs functions: its kind, and the attributes that name them.
_CALLERS: dict[str, tuple[CallKind, tuple[str, ...]]] = {
    "PartitionedCall": ("call", ("f",)),
    "StatefulPartitionedCall": ("call", ("f",)),
    "TPUPartitionedCall": ("call", ("f",)),
    "While": ("while", ("cond", "body")),
    "StatelessWhile": ("while", ("cond", "body")),
    "If": ("if", ("else_branch", "then_branch")),
    "StatelessIf": ("if", ("else_branch", "then_branch")),
    "Case": ("case", ("branches",)),
    "StatelessCase": ("case", ("branches",)),
}
# Edges take memory too, so this many of them count as one op toward the limit.
_EDGES_PER_OP = 8


class Call(NamedTuple):
    kind: CallKind
    functions: tuple[str, ...]  # (cond, body) for a loop; false before true for an If.


class _Cost(NamedTuple):
    ops: int
    depth: int


class CallPlan:
    """The calls to inline at the top level and in each function. They form no cycle."""

    def __init__(self, body: Body, ops: Iterable[int], library: Library, repairs: Repairs) -> None:
        self._library = library
        self._repairs = repairs
        self._costs: dict[str, _Cost] = {}
        self.in_function: dict[str, dict[int, Call]] = {}
        self.top_level = self._find_calls(body, ops)
        for name in postorder(_callees(self.top_level), self._visit):
            calls = self.in_function[name]
            for op, call in list(calls.items()):
                if not all(callee in self._costs for callee in call.functions):
                    repairs.note(Repair.RECURSIVE_FUNCTION, name)
                    del calls[op]
            self._costs[name] = self._cost(library[name].body, calls)
        if self.top_level or len(body.names) > MAX_OPS:
            self._check(self._cost(body, self.top_level))

    def _visit(self, name: str) -> Iterator[str]:
        body = self._library[name].body
        self.in_function[name] = self._find_calls(body, range(len(body.names)))
        return _callees(self.in_function[name])

    def _find_calls(self, body: Body, ops: Iterable[int]) -> dict[int, Call]:
        types = body.types
        callers = {kind for kind in set(types) if kind in _CALLERS or kind in self._library}
        if not callers:
            return {}
        calls = {op: _read_call(body.nodes[op]) for op in ops if types[op] in callers}
        return {op: call for op, call in calls.items() if self._can_inline(body, op, call)}

    def _can_inline(self, body: Body, op: int, call: Call) -> bool:
        missing = [name for name in call.functions if name not in self._library]
        for name in missing:
            self._repairs.note(Repair.MISSING_FUNCTION, name)
        if missing or any(self._library[name].is_template for name in call.functions):
            return False
        if not self._fits(call, len(body.inputs[op])):
            self._repairs.note(Repair.MISMATCHED_CALL, body.names[op])
            return False
        return True

    def _fits(self, call: Call, input_count: int) -> bool:
        functions = [self._library[name] for name in call.functions]
        passed = input_count - 1 if call.kind in ("if", "case") else input_count
        results = [len(function.results) for function in functions]
        if any(len(function.arguments) != passed for function in functions):
            return False
        return results == [1, passed] if call.kind == "while" else len(set(results)) == 1

    def _cost(self, body: Body, calls: dict[int, Call]) -> _Cost:
        ops, depth = len(body.names), 0
        for call in calls.values():
            costs = [self._costs[name] for name in call.functions]
            results = len(self._library[call.functions[-1]].results)
            ops += sum(cost.ops for cost in costs) + (0 if call.kind == "call" else 2 * results)
            depth = max(depth, 1 + max(cost.depth for cost in costs))
        edges = sum(map(len, body.inputs)) + sum(map(len, body.controls.values()))
        return _Cost(max(ops, ops - len(body.names) + edges // _EDGES_PER_OP), depth)

    def _check(self, cost: _Cost) -> None:
        origin = self._repairs.origin
        if cost.depth > MAX_NESTING:
            raise GraphError(f"{origin}: calls are nested more than {MAX_NESTING} deep")
        if cost.ops > MAX_OPS:
            raise GraphError(
                f"{origin}: the graph has more than {MAX_OPS:,} ops, counting those of each call"
            )


def _callees(calls: dict[int, Call]) -> Iterator[str]:
    return iter([name for call in calls.values() for name in call.functions])


def _read_call(node: Any) -> Call:
    if node.op not in _CALLERS:
        return Call("call", (node.op,))  # A Defun is called by using its name as the op type.
    kind, keys = _CALLERS[node.op]
    values = [node.attr[key] for key in keys if key in node.attr]
    if kind == "case":
        return Call(kind, tuple(branch.name for value in values for branch in value.list.func))
    return Call(kind, tuple(value.func.name for value in values if len(values) == len(keys)))

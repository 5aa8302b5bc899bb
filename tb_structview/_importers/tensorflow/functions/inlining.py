"""Inlines calls, and lowers While, If and Case to the regions and merges that v1 graphs get."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tensorboard.compat.proto import types_pb2

from tb_structview._graph import TOP_LEVEL, Merge, Region, Tensor
from tb_structview._importers.tensorflow.control_flow import mark_frames
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.functions.calls import Call, CallPlan
from tb_structview._importers.tensorflow.functions.library import Function
from tb_structview._ops import OpKind

# Endings of the op types whose order matters. Inside a call they wait for what the call does.
_ORDERED = (
    "VariableOp",
    "ResourceGather",
    "ScatterUpdate",
    "ScatterAdd",
    "PartitionedCall",
    "If",
    "While",
)


def inline_calls(draft: Draft, ops: Iterable[int]) -> None:
    """Inlines the calls among `ops`, and all calls in those. Each stays as an IdentityN."""
    _Inliner(draft, CallPlan(draft.body, ops, draft.library, draft.repairs)).run()


class _Inliner:
    def __init__(self, draft: Draft, plan: CallPlan) -> None:
        self._draft = draft
        self._graph = draft.graph
        self._plan = plan
        self._pending = deque(plan.top_level.items())
        self._waited_for: tuple[int, ...] = ()  # The control inputs of the call being inlined.

    def run(self) -> None:
        graph = self._graph
        while self._pending:
            op, call = self._pending.popleft()
            self._waited_for = graph.controls.get(op, ())
            results = self._expand(op, call, graph.region_of.get(op, TOP_LEVEL))
            self._draft.retype(op, "IdentityN")
            self._draft.connect(op, results)

    def _expand(self, op: int, call: Call, region: int) -> list[Tensor]:
        functions = [self._draft.library[name] for name in call.functions]
        if call.kind == "call":
            self._graph.calls[op] = functions[0].name
            return self._copy(functions[0], op, self._graph.operands(op), region)
        if call.kind == "while":
            return self._lower_loop(op, functions[0], functions[1], region)
        cases = [f"case {number}" for number in range(len(functions))]
        labels = ["false", "true"] if call.kind == "if" else cases
        return self._lower_cond(op, dict(zip(labels, functions, strict=True)), region)

    def _lower_loop(self, op: int, test: Function, body: Function, region: int) -> list[Tensor]:
        draft, graph = self._draft, self._graph
        loop = draft.add_region(Region("loop", graph.names[op], region))
        initial = graph.operands(op)
        varying = [i for i in range(len(initial)) if not _is_invariant(body, i)]
        current, final = list(initial), list(initial)
        for i in varying:
            current[i] = self._add_result(op, i, "Merge", loop)
        (condition,) = self._copy(test, op, current, loop)
        following = self._copy(body, op, current, loop)
        graph.regions[loop] = replace(graph.regions[loop], predicate=condition)
        for i in varying:
            merge = current[i].op
            draft.connect(merge, [initial[i], following[i]])
            graph.merges[merge] = Merge(OpKind.LOOP_VARIABLE, (initial[i], following[i], condition))
            final[i] = self._add_result(op, i, "Exit", region)
            draft.connect(final[i].op, [current[i]])
        return final

    def _lower_cond(self, op: int, branches: dict[str, Function], region: int) -> list[Tensor]:
        draft, graph = self._draft, self._graph
        selector, *captures = graph.operands(op)
        cond = draft.add_region(Region("cond", graph.names[op], region, selector))
        outcomes = [
            self._copy(function, op, captures, draft.add_region(Region("branch", label, cond)))
            for label, function in branches.items()
        ]
        results = []
        for port, choices in enumerate(zip(*outcomes, strict=True)):
            results.append(self._add_result(op, port, "Merge", cond))
            draft.connect(results[-1].op, choices)
            graph.merges[results[-1].op] = Merge(OpKind.CHOICE, (selector, *choices))
        return results

    def _add_result(self, caller: int, port: int, op_type: str, region: int) -> Tensor:
        op = self._draft.add_op(f"{self._graph.names[caller]}/{op_type}", op_type, region)
        self._draft.details.typed_like[op] = Tensor(caller, port)
        return Tensor(op, 0)

    def _copy(
        self, function: Function, caller: int, arguments: Sequence[Tensor], region: int
    ) -> list[Tensor]:
        """Adds the function's ops under its caller's name, and gives its results."""
        draft, graph, body = self._draft, self._graph, function.body
        first = len(graph)
        prefix = f"{graph.names[caller]}/"
        repeated = "" if caller in graph.calls else _own_scope(function, draft.nodes[caller].name)
        for name, op_type, node in zip(body.names, body.types, body.nodes, strict=True):
            op = draft.add_op(prefix + name.removeprefix(repeated), op_type, region, node)
            draft.callers[op] = caller

        def bind(source: int, port: int = 0) -> Tensor:
            return Tensor(first + source, port) if source >= 0 else arguments[-1 - source]

        for local, sources in enumerate(body.inputs):
            if local in body.ports or (sources and min(sources) < 0):
                ports = body.ports.get(local) or (0,) * len(sources)
                draft.connect(first + local, list(map(bind, sources, ports)))
            else:
                graph.inputs[first + local] = tuple([first + source for source in sources])
        for local, sources in body.controls.items():
            graph.controls[first + local] = tuple(bind(source).op for source in sources)
        if self._waited_for:
            for op in range(first, len(graph)):
                if graph.types[op].endswith(_ORDERED):
                    graph.controls[op] = graph.controls.get(op, ()) + self._waited_for
        if function.effects:
            effects = tuple(bind(source).op for source in function.effects)
            graph.controls[caller] = graph.controls.get(caller, ()) + effects
        for tensor, argument in zip(arguments, function.arguments, strict=True):
            if argument.type == types_pb2.DT_RESOURCE and argument.handle_data:
                draft.described_handles.append((tensor, argument.handle_data[0]))
        mark_frames(draft, range(first, len(graph)), region)
        calls = self._plan.in_function[function.name]
        self._pending.extend((first + local, call) for local, call in calls.items())
        return [bind(*result) for result in function.results]


def _own_scope(function: Function, caller_name: str) -> str:
    """A body or branch is traced in the scope of its loop or cond, and so are its results.

    That is the caller's name, unless a gradient rewrote the caller under another.
    """
    results = (function.body.names[op] for op, _ in function.results if op >= 0)
    for name in results:
        if name.endswith("/Identity"):
            return name.removesuffix("Identity")
    return f"{caller_name}/"


def _is_invariant(body: Function, position: int) -> bool:
    """Whether a loop body hands this argument on unchanged."""
    op = body.results[position].op
    for _ in body.body.names:
        if op < 0 or body.body.types[op] != "Identity" or not body.body.inputs[op]:
            break
        op = body.body.inputs[op][0]
    return op == -1 - position

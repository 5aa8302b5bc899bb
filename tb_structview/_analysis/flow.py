"""Strips the plumbing from an op graph, so that later passes see values and what computes them."""

from collections import defaultdict
from itertools import compress, count
from operator import not_

from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph, Tensor
from tb_structview._ops import COPIES, OpKind, OpSpec, common_spec


def build_flow(graph: OpGraph) -> Flow:
    spec_of = {op_type: graph.dialect.spec(op_type) for op_type in set(graph.types)}
    specs = list(map(spec_of.__getitem__, graph.types))
    inputs = list(graph.inputs)
    ports = dict(graph.ports)
    for op in graph.variables:
        specs[op], inputs[op] = common_spec(OpKind.VARIABLE), ()
        ports.pop(op, None)
    for op, merge in graph.merges.items():
        specs[op] = common_spec(merge.kind)
        set_operands(inputs, ports, op, list(merge.inputs))
    kinds = [spec.kind for spec in specs]
    loop_variables = [op for op in graph.merges if kinds[op] is OpKind.LOOP_VARIABLE]
    passed = _look_through_copies(kinds, inputs, ports, loop_variables)
    return assemble_flow(specs, inputs, ports, passed)


def assemble_flow(
    specs: list[OpSpec],
    inputs: list[tuple[int, ...]],
    ports: dict[int, tuple[int, ...]],
    passed: dict[int, Tensor],
) -> Flow:
    kinds = [spec.kind for spec in specs]
    consumers: list[list[int]] = [[] for _ in kinds]
    of_kind: dict[OpKind, list[int]] = defaultdict(list)
    is_sorted = True
    for op, sources in enumerate(inputs):
        if op not in passed:
            of_kind[kinds[op]].append(op)
            for source in sources:
                consumers[source].append(op)
                if source >= op:
                    is_sorted = False
        else:
            for source in sources:
                if source >= op:
                    is_sorted = False
    order = rank = list(range(len(kinds)))
    if not is_sorted:
        order = _flow_order(_prerequisites(inputs, of_kind))
        rank = sorted(rank, key=order.__getitem__)
    return Flow(specs, kinds, inputs, ports, consumers, order, rank, passed, dict(of_kind))


def set_operands(
    inputs: list[tuple[int, ...]],
    ports: dict[int, tuple[int, ...]],
    op: int,
    operands: list[Tensor],
) -> None:
    inputs[op] = tuple([operand[0] for operand in operands])
    read = tuple([operand[1] for operand in operands])
    if any(read):
        ports[op] = read
    else:
        ports.pop(op, None)


class _Copies:
    """Follows a tensor back to the op that computed it."""

    def __init__(
        self, kinds: list[OpKind], inputs: list[tuple[int, ...]], ports: dict[int, tuple[int, ...]]
    ) -> None:
        self._kinds, self._inputs, self._ports = kinds, inputs, ports
        self.ops = {op for op in compress(count(), map(COPIES.__contains__, kinds)) if inputs[op]}
        self._origins: dict[tuple[int, int], Tensor] = {}

    def operand(self, op: int, index: int) -> tuple[int, int]:
        ports = self._ports.get(op)
        return self._inputs[op][index], ports[index] if ports else 0

    def origin(self, tensor: tuple[int, int]) -> Tensor:
        followed = set()
        while tensor[0] in self.ops and tensor not in self._origins:
            op, port = tensor
            index = port if self._kinds[op] is OpKind.CALL else 0
            if tensor in followed or index >= len(self._inputs[op]):
                self.ops.discard(op)  # A cycle of copies, or a missing output: keep the op.
                break
            followed.add(tensor)
            tensor = self.operand(op, index)
        found = self._origins.get(tensor) or Tensor(*tensor)
        for step in followed:
            self._origins[step] = found
        return found

    def first_outputs(self) -> dict[int, Tensor]:
        """The origin of each copy's first output. Nearly all copy a first output directly."""
        inputs, copies, ports = self._inputs, self.ops, self._ports
        origins = {}
        for op in sorted(copies):
            source = inputs[op][0]
            direct = source not in copies and op not in ports
            origins[op] = Tensor(source, 0) if direct else self.origin((op, 0))
        return self.without_kept(origins)

    def without_kept(self, origins: dict[int, Tensor]) -> dict[int, Tensor]:
        """Following a copy may show that it has to stay an op."""
        for op in origins.keys() - self.ops:
            del origins[op]
        return origins

    def add_invariants(self, pending: list[int]) -> None:
        """A loop variable that returns itself is a copy of its first value."""
        while True:
            invariant = {op for op in pending if self.origin(self.operand(op, 1)) == (op, 0)}
            if not invariant:
                break
            # An inner loop that only carries a value along leaves the outer one invariant too.
            self.ops |= invariant
            self.ops.update(
                op
                for op, kind in enumerate(self._kinds)
                if kind is OpKind.LOOP_RESULT
                and self._inputs[op]
                and self.origin(self.operand(op, 0)).op in invariant
            )
            self._origins.clear()
            pending = [op for op in pending if op not in invariant]


def _look_through_copies(
    kinds: list[OpKind],
    inputs: list[tuple[int, ...]],
    ports: dict[int, tuple[int, ...]],
    loop_variables: list[int],
) -> dict[int, Tensor]:
    """Points every operand at its origin, in place, and returns what each copy carries."""
    copies = _Copies(kinds, list(inputs), dict(ports))
    copies.add_invariants(loop_variables)
    passed = copies.first_outputs()
    first_outputs = list(range(len(kinds)))
    other_outputs = set()
    for op, origin in passed.items():
        first_outputs[op] = origin.op
        if origin.port:
            other_outputs.add(op)
    reads_a_copy = map(not_, map(set(passed).isdisjoint, inputs))
    for op, sources in compress(enumerate(inputs), reads_a_copy):
        if not other_outputs.isdisjoint(sources) or (
            op in ports and not passed.keys().isdisjoint(compress(sources, ports[op]))
        ):
            operands = [copies.origin(copies.operand(op, i)) for i in range(len(sources))]
            set_operands(inputs, ports, op, operands)
        else:
            inputs[op] = tuple([first_outputs[source] for source in sources])
    return copies.without_kept(passed)


def _prerequisites(
    inputs: list[tuple[int, ...]], of_kind: dict[OpKind, list[int]]
) -> list[tuple[int, ...]]:
    """Inputs, but a loop variable comes before the loop's body and its Exit after."""
    loop_variables = set(of_kind.get(OpKind.LOOP_VARIABLE, ()))
    before = list(inputs)
    for op in loop_variables:
        before[op] = inputs[op][:1]
    for op in of_kind.get(OpKind.LOOP_RESULT, ()):
        if inputs[op] and inputs[op][0] in loop_variables:
            before[op] = inputs[op] + inputs[inputs[op][0]]
    return before


def _flow_order(before: list[tuple[int, ...]]) -> list[int]:
    """Topological, and the file's own order where that already is."""
    order: list[int] = []
    seen = bytearray(len(before))
    for root, sources in enumerate(before):
        if seen[root]:
            continue
        seen[root] = 1
        if not sources or max(sources) < root:
            order.append(root)
            continue
        stack = [(root, iter(sources))]
        while stack:
            for source in stack[-1][1]:
                if not seen[source]:
                    seen[source] = 1
                    stack.append((source, iter(before[source])))
                    break
            else:
                order.append(stack.pop()[0])
    return order

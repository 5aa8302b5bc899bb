"""Decodes the Looms of TensorFlow Fold into their blocks.

A Loom keeps one state for each type-shape. At each depth every block gathers its arguments from
the states, and the blocks' outputs are concatenated into the next states. The first gathers of a
depth are pass-throughs, one for each state. Which rows a gather takes is decided at run time, so
the graph does not say which block feeds which.
"""

from collections import defaultdict

from tb_structview._analysis.flow import assemble_flow, set_operands
from tb_structview._analysis.literals import integer
from tb_structview._analysis.looms.blocks import Depth, find_blocks
from tb_structview._analysis.results import Flow, Loom
from tb_structview._graph import OpGraph, Tensor, TypeShape
from tb_structview._names import parent_scope
from tb_structview._ops import OpKind, common_spec


def find_looms(graph: OpGraph, flow: Flow) -> tuple[Flow, tuple[Loom, ...]]:
    """The Looms, and the flow without their index arithmetic."""
    decoded = [
        (indices, depths)
        for indices, gathers in _argument_gathers(graph, flow).items()
        if (depths := _split_depths(flow, gathers))
    ]
    if not decoded:
        return flow, ()
    looms = tuple(_decode(graph, flow, indices, depths) for indices, depths in decoded)
    specs, inputs, ports = list(flow.specs), list(flow.inputs), dict(flow.ports)

    def retype(op: int, kind: OpKind, kept: slice) -> None:
        specs[op] = common_spec(kind)
        set_operands(inputs, ports, op, flow.operands(op)[kept])

    for loom, (_, depths) in zip(looms, decoded, strict=True):
        for depth in depths:
            for op in depth.next_states:
                retype(op, OpKind.LOOM_STATE, slice(-1))
            for op in depth.gathers:
                retype(op, OpKind.LOOM_ARGUMENT, slice(1))
            for op, _ in depth.states:
                if flow.kinds[op] is OpKind.LOOP_VARIABLE:
                    retype(op, OpKind.LOOP_VARIABLE, slice(2))
        for op in loom.results:
            retype(op, OpKind.LOOM_RESULT, slice(1))
    return assemble_flow(specs, inputs, ports, flow.passed), looms


def _argument_gathers(graph: OpGraph, flow: Flow) -> dict[Tensor, list[int]]:
    """Gather(state, Slice(indices, Slice(starts, p, 1), Slice(sizes, p, 1))), by their indices."""

    def is_slice(op: int) -> bool:
        return flow.kinds[op] is OpKind.SLICE and len(flow.inputs[op]) == 3

    found: dict[Tensor, list[tuple[int, int]]] = defaultdict(list)
    for op in flow.ops_of([OpKind.GATHER]) if OpKind.SLICE in flow.of_kind else ():
        if len(flow.inputs[op]) < 2 or not is_slice(rows := flow.inputs[op][1]):
            continue
        indices, start, size = flow.operands(rows)
        if not (is_slice(start.op) and is_slice(size.op)):
            continue
        fed = (indices.op, flow.inputs[start.op][0], flow.inputs[size.op][0])
        position = _position(graph, flow, flow.inputs[start.op][1])
        if position is not None and all(
            source in graph.weavers or flow.kinds[source] is OpKind.INPUT for source in fed
        ):
            found[indices].append((position, op))
    return {
        indices: [op for _, op in sorted(gathers)]
        for indices, gathers in found.items()
        if sorted(position for position, _ in gathers) == list(range(len(gathers)))
    }


def _position(graph: OpGraph, flow: Flow, op: int) -> int | None:
    """The constant k in [k] or [depth * arguments + k]."""
    if flow.kinds[op] is OpKind.STACK and flow.inputs[op]:
        op = flow.inputs[op][0]
    if flow.kinds[op] is OpKind.ADD and flow.inputs[op]:
        op = flow.inputs[op][-1]
    return integer(graph, flow, op)


def _split_depths(flow: Flow, gathers: list[int]) -> list[Depth]:
    """Empty if the gathers do not form a Loom after all."""
    read = [flow.operands(op)[0] for op in gathers]
    state_count = next((i for i, state in enumerate(read) if state in read[:i]), len(read))
    first_states = set(read[:state_count])
    width = next((i for i, state in enumerate(read) if state not in first_states), len(read))
    depths = []
    for start in range(0, len(gathers), width):
        states = read[start : start + state_count]
        if len(gathers) % width or set(read[start : start + width]) != set(states):
            return []
        passes = gathers[start : start + state_count]
        next_states = [_state_after(flow, op) for op in passes]
        depths.append(Depth(gathers[start : start + width], states, next_states))
    has_blocks = any(flow.kinds[op] is OpKind.CONCAT for op in depths[0].next_states)
    return depths if has_blocks else []


def _state_after(flow: Flow, pass_through: int) -> int:
    for op in flow.consumers[pass_through]:
        if flow.kinds[op] is OpKind.CONCAT and flow.inputs[op][0] == pass_through:
            return op
    return pass_through


def _decode(graph: OpGraph, flow: Flow, indices: Tensor, depths: list[Depth]) -> Loom:
    metadata = graph.weavers.get(indices.op)
    first = depths[0]
    looped = all(flow.kinds[state.op] is OpKind.LOOP_VARIABLE for state in first.states)
    entries, finals = _first_and_last_states(flow, depths, looped)
    results = {
        op: type_shape
        for type_shape, ends in enumerate(finals)
        for end in ends
        for op in flow.consumers[end]
        if flow.kinds[op] is OpKind.GATHER and flow.inputs[op][0] == end
    }
    wiring = {op for depth in depths for op in depth.gathers + depth.next_states}
    wiring.update(results, *finals, (state.op for state in first.states if looped))
    blocks = [find_blocks(graph, flow, depth, metadata) for depth in depths]
    described = metadata is not None and len(metadata.type_shapes) == len(entries)
    return Loom(
        name=parent_scope(graph.names[indices.op]) or "loom",
        form="loop" if looped else "unrolled",
        direct_feed=indices.op not in graph.weavers,
        region=graph.region_of.get(first.states[0].op) if looped else None,
        type_shapes=metadata.type_shapes if metadata and described else _type_shapes(graph, first),
        depths=tuple(tuple(block for block in depth if block.ops) for depth in blocks),
        retags=tuple(
            pair
            for block in blocks[0]
            if not block.ops
            for pair in zip(block.takes, block.gives, strict=False)
        ),
        entries=entries,
        results=results,
        wiring=frozenset(wiring),
        used=any(flow.consumers[op] for op in results),
    )


def _first_and_last_states(
    flow: Flow, depths: list[Depth], looped: bool
) -> tuple[tuple[Tensor, ...], list[list[int]]]:
    """For each type-shape, the state that enters the Loom and the ops that give its last one."""
    states = depths[0].states
    if not looped:
        return tuple(states), [[op] for op in depths[-1].next_states]
    exits = [
        [op for op in flow.consumers[s.op] if flow.kinds[op] is OpKind.LOOP_RESULT] for s in states
    ]
    return tuple(flow.operands(state.op)[0] for state in states), exits


def _type_shapes(graph: OpGraph, depth: Depth) -> tuple[TypeShape, ...]:
    def of_state(op: int) -> TypeShape:
        shape = graph.details.shape(op)
        return TypeShape(graph.details.dtype(op), None if shape is None else shape[1:])

    return tuple(map(of_state, depth.next_states))

"""Divides one depth of a Loom into its blocks, by the metadata or else by the wiring."""

from dataclasses import dataclass, replace

from tb_structview._analysis.results import Flow, LoomBlock
from tb_structview._graph import LoomMetadata, OpGraph, Tensor
from tb_structview._names import last_part, shared_depth
from tb_structview._ops import OpKind
from tb_structview._walks import reach, reach_within


@dataclass(frozen=True)
class Depth:
    gathers: list[int]  # In the order of their positions.
    states: list[Tensor]
    next_states: list[int]  # A concat, or the pass-through where no block gives that type-shape.


def find_blocks(
    graph: OpGraph, flow: Flow, depth: Depth, metadata: LoomMetadata | None
) -> list[LoomBlock]:
    given = [
        flow.operands(op)[1:-1] if flow.kinds[op] is OpKind.CONCAT else []
        for op in depth.next_states
    ]
    arguments = depth.gathers[len(depth.states) :]
    boundary = {*depth.gathers, *depth.next_states}
    computed = reach(arguments, flow.consumers, avoid=boundary)

    def body(block: LoomBlock) -> tuple[int, ...]:
        ends = [output.op for output in block.outputs if output.op in computed]
        ops = reach_within(ends, flow.inputs, computed) - boundary
        return tuple(sorted(ops, key=flow.rank.__getitem__))

    blocks = _described_blocks(depth, given, metadata) if metadata else None
    if blocks is None:
        blocks = _connected_blocks(graph, flow, depth, given, computed)
    return [replace(block, ops=body(block)) for block in sorted(blocks, key=_counter)]


def _counter(block: LoomBlock) -> tuple[int, str]:
    """Fold numbers its blocks as it walks the author's tree; the metadata sorts them as text."""
    digits = block.name.rpartition("_")[2]
    return (len(digits), digits) if digits.isdecimal() else (0, "")


def _described_blocks(
    depth: Depth, given: list[list[Tensor]], metadata: LoomMetadata
) -> list[LoomBlock] | None:
    """Deals out the gathers and the concats' operands in order. None if they do not fit."""
    described = metadata.ops[len(depth.states) :]
    wanted = sorted(type_shape for op in described for type_shape in op.gives)
    offered = [type_shape for type_shape, outputs in enumerate(given) for _ in outputs]
    takes = [type_shape for op in described for type_shape in op.takes]
    if (
        wanted != offered
        or len(takes) != len(depth.gathers) - len(depth.states)
        or not all(0 <= type_shape < len(given) for type_shape in takes)
    ):
        return None
    arguments = iter(depth.gathers[len(depth.states) :])
    outputs = [iter(tensors) for tensors in given]
    return [
        LoomBlock(
            name=op.name,
            ops=(),
            arguments=tuple(next(arguments) for _ in op.takes),
            takes=op.takes,
            outputs=tuple(next(outputs[type_shape]) for type_shape in op.gives),
            gives=op.gives,
        )
        for op in described
    ]


def _connected_blocks(
    graph: OpGraph, flow: Flow, depth: Depth, given: list[list[Tensor]], computed: set[int]
) -> list[LoomBlock]:
    """Without metadata, a block is the outputs that share a gather, with their gathers."""
    position = {op: k for k, op in enumerate(depth.gathers)}
    groups: list[tuple[set[int], list[tuple[int, Tensor]]]] = []
    for type_shape, tensors in enumerate(given):
        for tensor in tensors:
            gathers = reach_within([tensor.op], flow.inputs, computed) & position.keys()
            outputs = [(type_shape, tensor)]
            for group in [group for group in groups if group[0] & gathers]:
                groups.remove(group)
                gathers, outputs = gathers | group[0], group[1] + outputs
            if gathers:
                groups.append((gathers, outputs))
    blocks = []
    for gathers, outputs in groups:
        arguments = sorted(gathers, key=position.__getitem__)
        members = [*arguments, *(tensor.op for _, tensor in outputs)]
        scopes = [graph.names[op].split("/")[:-1] for op in members]
        scope = "/".join(scopes[0][: shared_depth(scopes)])
        blocks.append(
            LoomBlock(
                name=last_part(scope) or "block",
                ops=(),
                arguments=tuple(arguments),
                takes=tuple(depth.states.index(flow.operands(op)[0]) for op in arguments),
                outputs=tuple(tensor for _, tensor in outputs),
                gives=tuple(type_shape for type_shape, _ in outputs),
            )
        )
    return sorted(blocks, key=lambda block: position[block.arguments[0]])

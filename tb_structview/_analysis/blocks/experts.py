"""Finds mixtures of experts: a router scores them, and the best few are applied to its input."""

from collections.abc import Iterator
from heapq import heappop, heappush

from tb_structview._analysis.blocks.wiring import PRODUCTS, Wiring
from tb_structview._analysis.results import Block
from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import INPUTS, ROUTING, OpKind

# A loop over experts takes about 30 ops for each. These bound the search at 512 experts.
_MAX_OPS_AN_EXPERT = 64
_MAX_EXPERTS = 512
_NO_EXPERTS = frozenset({LayerKind.EMBEDDING, LayerKind.RECURRENT, LayerKind.ATTENTION})


def find_experts(wiring: Wiring) -> Iterator[Block]:
    taken: set[int] = set()
    choices = wiring.ops_of([OpKind.TOP_K, OpKind.ARGMAX])
    # A router that first picks groups of experts has several. The last picks the experts.
    for choice in sorted(choices, key=wiring.flow.rank.__getitem__, reverse=True):
        if choice not in taken and (block := _routed_by(wiring, choice)):
            taken.update(block.ops)
            yield block


def _routed_by(wiring: Wiring, choice: int) -> Block | None:
    analysis = wiring.analysis
    routers = wiring.origin(wiring.flow.inputs[choice][0]).products
    count = wiring.units(routers[0]) if len(routers) == 1 else None
    source = wiring.input_of(routers[0]) if count else None
    if not count or source is None or count != wiring.width(wiring.flow.operands(choice)[0]):
        return None
    ops = _mixture(wiring, choice, source, (min(count, _MAX_EXPERTS) + 2) * _MAX_OPS_AN_EXPERT)
    applied = (ops & wiring.applications & analysis.site_of.keys()) - {routers[0]}
    router = analysis.sites[analysis.site_of[routers[0]]].layer
    layers = [
        analysis.layers[i]
        for i in {analysis.sites[analysis.site_of[op]].layer for op in applied} - {router}
    ]
    shapes = (analysis.variables[index].shape for layer in layers for index in layer.variables)
    is_stacked = any(shape and len(shape) > 2 and shape[0] == count for shape in shapes)
    kinds = [layer.spec.kind for layer in layers]
    # A decoder that embeds its best guess and takes another step is wired in the same way.
    if not is_stacked and (len(kinds) < 2 or not _NO_EXPERTS.isdisjoint(kinds)):
        return None
    top_k = wiring.width(choice) if wiring.kinds[choice] is OpKind.TOP_K else 1
    return wiring.block(BlockSpec(BlockKind.EXPERTS, experts=count, top_k=top_k), ops, routers)


def _mixture(wiring: Wiring, choice: int, source: int, most: int) -> set[int]:
    """The ops from `source` to where all that follows from the choice has met in one result."""
    rank, order = wiring.flow.rank, wiring.flow.order
    inside, frontier, queued = set[int](), [rank[choice]], {choice}
    applies_experts = False
    while frontier and len(inside) < most:
        op = order[heappop(frontier)]
        pending = [op]
        while pending and len(inside) < most:
            member = pending.pop()
            if member == source or member in inside:
                continue
            if rank[member] < rank[source] or wiring.kinds[member] in INPUTS | ROUTING:
                return set()
            inside.add(member)
            applies_experts |= op != choice and wiring.kinds[member] in PRODUCTS
            pending += wiring.sources(member)
        is_summed = wiring.kinds[op] is not OpKind.MUL and op not in wiring.applications
        if applies_experts and is_summed and not frontier:
            return inside
        for user in wiring.users(op):
            if user not in queued:
                queued.add(user)
                heappush(frontier, rank[user])
    return set()

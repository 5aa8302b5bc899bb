"""Finds low-rank adapters: `layer(x) + up(down(x))`, with nothing but a scale in between."""

from collections.abc import Iterator
from dataclasses import replace

from tb_structview._analysis.blocks.wiring import MAX_PATH_OPS, Wiring
from tb_structview._analysis.results import Block
from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._ops import RESHAPES, SUMS, OpKind

_LINEAR = RESHAPES | SUMS | {OpKind.MUL, OpKind.DIV, OpKind.DROPOUT, OpKind.TRANSPOSE}


def find_adapters(wiring: Wiring) -> Iterator[Block]:
    """Also tells `wiring` of each, so that the other blocks take an adapted layer as one."""
    for total in sorted(wiring.ops_of([OpKind.ADD]), key=wiring.flow.rank.__getitem__):
        terms = wiring.sources(total)
        paths = [_linear_path(wiring, term) for term in terms] if len(terms) == 2 else []
        if paths and all(paths):
            for main, side in (paths, paths[::-1]):
                if adapter := _adapter(wiring, total, main, side):
                    wiring.add_adapter(total, main[-1], adapter)
                    yield adapter
                    break


def _adapter(wiring: Wiring, total: int, main: list[int], side: list[int]) -> Block | None:
    base, up, sources = main[-1], side[-1], wiring.sources(side[-1])
    inner = _linear_path(wiring, sources[0]) if len(sources) == 1 else []
    if not inner or inner[-1] == base or wiring.input_of(base) is None:
        return None
    rank, units = wiring.units(inner[-1]), wiring.units(base)
    site = wiring.analysis.sites[wiring.analysis.site_of[up]]
    if wiring.input_of(inner[-1]) != wiring.input_of(base) or site.spec.bias:
        return None
    if not rank or not units or rank >= units:
        return None
    spec = BlockSpec(BlockKind.ADAPTER, rank=rank)
    block = wiring.block(spec, [total, *main, *side, *inner], [base, inner[-1], up])
    adapted = wiring.analysis.layers[block.layers[0]]
    # Layers that the author did not wrap together share only the model's own scope.
    is_wrapped = block.name == wiring.graph.dialect.scope_separator.join(adapted.path[:-1])
    return block if is_wrapped else replace(block, name=adapted.name)


def _linear_path(wiring: Wiring, op: int) -> list[int]:
    """Back to a dense layer, which comes last, through ops that only scale, shift or reshape."""
    path = [op]
    while len(path) < MAX_PATH_OPS:
        if op in wiring.adapted:
            return [*path, wiring.adapted[op][0]]
        if wiring.is_projection(op):
            return [] if wiring.own_activation(op) else path
        sources = wiring.sources(op)
        is_scaled = wiring.kinds[op] is OpKind.MUL and op in wiring.applications
        if len(sources) != 1 or wiring.kinds[op] not in _LINEAR or is_scaled:
            break
        op = sources[0]
        path.append(op)
    return []

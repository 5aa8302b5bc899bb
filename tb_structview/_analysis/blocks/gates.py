"""Finds gated MLPs: `down(activation(gate(x)) * up(x))`. One layer may give both factors."""

from collections.abc import Iterator

from tb_structview._analysis.blocks.wiring import Origin, Wiring
from tb_structview._analysis.layers.activations import activation_of
from tb_structview._analysis.results import Block
from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._graph import Tensor
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import SLICES, OpKind


def find_gated_mlps(wiring: Wiring) -> Iterator[Block]:
    analysis = wiring.analysis
    for op in wiring.ops_of([OpKind.MUL]):
        factors = wiring.sources(op)
        site = analysis.sites[analysis.site_of[op]] if op in analysis.site_of else None
        if not len(factors) == len(wiring.flow.inputs[op]) == 2 or (
            site and site.spec.kind is not LayerKind.DENSE
        ):
            continue
        output = wiring.next_projection(op)
        if not output:
            continue
        gate, up = map(wiring.origin, factors)
        if not _are_twins(wiring, wiring.flow.operands(op), gate, up) or wiring.shape(
            factors[0]
        ) != wiring.shape(factors[1]):
            continue
        words = [_activation(wiring, origin) for origin in (gate, up)]
        if words.count("") != 1:
            continue
        if not words[0]:
            gate, up = up, gate
        is_dense = wiring.kinds[gate.products[0]] is OpKind.MATMUL
        if is_dense and wiring.kinds[output[-1]] is OpKind.MATMUL:
            spec = BlockSpec(
                BlockKind.GATED_MLP,
                hidden_units=wiring.width(op),
                activation=max(w or "" for w in words) or None,
            )
            main = [*gate.products, *up.products, output[-1]]
            yield wiring.block(spec, [*gate.ops, *up.ops, op, *output], main)


def _are_twins(wiring: Wiring, factors: list[Tensor], first: Origin, second: Origin) -> bool:
    """Two layers on one input, or two parts of one layer's result."""
    if len(first.products) != 1 or len(second.products) != 1:
        return False
    if first.products == second.products:
        parts = [_parts(wiring, *pair) for pair in zip(factors, (first, second), strict=True)]
        return all(parts) and parts[0] != parts[1]
    source = wiring.input_of(first.products[0])
    return source is not None and source == wiring.input_of(second.products[0])


def _parts(wiring: Wiring, factor: Tensor, origin: Origin) -> set[Tensor]:
    """The slices that a factor is made from."""
    read = [factor, *(tensor for op in origin.ops for tensor in wiring.flow.operands(op))]
    return {t for t in read if wiring.kinds[t.op] in SLICES and t.op in wiring.varying}


def _activation(wiring: Wiring, origin: Origin) -> str | None:
    ops = sorted(origin.ops, key=wiring.flow.rank.__getitem__)
    return wiring.own_activation(origin.products[0]) or activation_of(
        wiring.graph, wiring.flow, ops
    )

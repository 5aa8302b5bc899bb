"""Finds attention, fused or written out, and the dense layers that project for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tb_structview._analysis.blocks.axes import axis_before, summed_axis
from tb_structview._analysis.blocks.masks import Mask, fused_mask, written_mask
from tb_structview._analysis.blocks.rotary import Rotation
from tb_structview._analysis.blocks.wiring import MAX_PATH_OPS, PRODUCTS, Origin, Wiring
from tb_structview._analysis.results import Block
from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._graph import Tensor, element_count
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import REDUCTIONS, ROUTING, SLICES, OpKind

_BARRIERS = ROUTING | PRODUCTS | {OpKind.SOFTMAX, OpKind.CELL, OpKind.ATTENTION, OpKind.GATHER}


@dataclass(frozen=True)
class _Core:
    """softmax(query · key) · value."""

    query: Tensor
    key: Tensor
    value: Tensor
    ops: list[int]  # The last gives the result.
    scoring: list[int]  # From the softmax back to the product. Empty if one op does it all.
    has_keys_last: bool = True  # In the scores. Masks are read that way.


def find_attention(wiring: Wiring) -> Iterator[Block]:
    rotation = Rotation(wiring)
    for core in _cores(wiring):
        query, key, value = (wiring.origin(t.op) for t in (core.query, core.key, core.value))
        if not _are_projections(wiring, query, key):
            continue
        if not value.products or wiring.own_activation(value.products[0]):
            value = Origin()
        output = wiring.next_projection(core.ops[-1])
        mask = (
            written_mask(wiring, core.scoring) if core.scoring else fused_mask(wiring, core.ops[0])
        )
        mask = mask if core.has_keys_last else Mask(None)
        rotary, base = rotation.of(query, key)
        spec = replace(
            _sizes(wiring, core, query, key, value),
            cross=_is_cross(wiring, query.products[0], key.products[0]),
            causal=mask.causal,
            window=mask.window,
            rotary=rotary,
            rotary_base=base,
        )
        main = [*query.products, *key.products, *value.products, *output[-1:]]
        block = wiring.block(spec, [*query.ops, *key.ops, *value.ops, *core.ops, *output], main)
        if any(
            wiring.analysis.layers[i].spec.kind is not LayerKind.ATTENTION for i in block.layers
        ):
            yield block


def _cores(wiring: Wiring) -> Iterator[_Core]:
    flow = wiring.flow
    for op in wiring.ops_of([OpKind.ATTENTION]):
        operands = flow.operands(op)
        slots = [flow.specs[op].slot(name) for name in ("query", "key", "value")]
        operands = [tensor for tensor in operands[:3] if tensor.op in wiring.varying]
        if None not in slots and len(operands) > 1:
            # Keras takes the values as keys if it is given none.
            query, key, value = (operands[min(s or 0, len(operands) - 1)] for s in slots)
            yield _Core(query, key, value, [op], [])
    for op in wiring.ops_of([OpKind.SOFTMAX, OpKind.DIV, OpKind.ACTIVATION]):
        scoring = _path_to_product(wiring, op, backwards=True) if _is_softmax(wiring, op) else []
        summing = _path_to_product(wiring, op, backwards=False) if scoring else []
        if summing:
            query, key = wiring.factors(scoring[-1])
            values = [t for t in wiring.factors(summing[-1]) if t.op != summing[-2]]
            keys, normalised = _key_axis(wiring, summing), _softmax_axes(wiring, op)
            if values and (keys is None or not normalised or keys in normalised):
                is_usual = keys in (-1, None) and normalised in ([], [-1])
                yield _Core(query, key, values[0], [*scoring, *summing], scoring, is_usual)


def _is_softmax(wiring: Wiring, op: int) -> bool:
    """Written out, it ends in `exp(x) / sum`."""
    if wiring.kinds[op] is OpKind.DIV:
        return any(wiring.kinds[source] is OpKind.EXP for source in wiring.flow.inputs[op][:1])
    return wiring.graph.dialect.activation(wiring.graph, op).lower() == "softmax"


def _softmax_axes(wiring: Wiring, op: int) -> list[int]:
    """Counted from the end. Empty if they are not known."""
    rank = len(wiring.shape(op) or ())
    if wiring.kinds[op] is OpKind.DIV:
        op = wiring.before_reshapes(wiring.flow.inputs[op][-1])
    is_told = rank and wiring.kinds[op] in (OpKind.SOFTMAX, OpKind.SUM)
    return [axis % rank - rank for axis in wiring.portable(op).axes or ()] if is_told else []


def _key_axis(wiring: Wiring, summing: list[int]) -> int | None:
    """The axis of the softmax's result along which the values are then summed."""
    *path, product = summing
    weights = next(t for t in wiring.flow.operands(product) if t.op == path[-1])
    return axis_before(wiring, weights, summed_axis(wiring, product, weights), path[::-1])


def _path_to_product(wiring: Wiring, start: int, backwards: bool) -> list[int]:
    """From `start` to the nearest product of two activations."""
    before, pending = {start: start}, [start]
    for op in pending:  # Grows as it is read.
        for other in wiring.sources(op) if backwards else wiring.users(op):
            kind = wiring.kinds[other]
            if other in before or len(before) > MAX_PATH_OPS:
                continue
            before[other] = op
            if kind is OpKind.MATMUL and len(wiring.factors(other)) == 2:
                path = [other]
                while path[-1] != start:
                    path.append(before[path[-1]])
                return path[::-1]
            if kind not in _BARRIERS and kind not in REDUCTIONS:
                pending.append(other)
    return []


def _are_projections(wiring: Wiring, query: Origin, key: Origin) -> bool:
    """A layer whose whole result is scored against itself only comes before the attention."""
    if not query.products or not key.products:
        return False
    is_cut = any(wiring.kinds[op] in SLICES for op in query.ops)
    return query.products != key.products or is_cut


def _sizes(wiring: Wiring, core: _Core, query: Origin, key: Origin, value: Origin) -> BlockSpec:
    """The heads are how many vectors the query holds for each position that was projected."""
    units, size = wiring.units(query.products[0]), wiring.width(core.query)
    given = {} if core.scoring else wiring.graph.dialect.settings(wiring.graph, core.ops[0])
    if isinstance(heads := given.get("heads"), int):  # The op splits the heads itself.
        shared = given.get("key_value_heads", heads)
        is_whole = query.products != key.products and core.query != core.key
        size = _quotient(units, heads) if is_whole else None
        return BlockSpec(
            BlockKind.ATTENTION, heads, shared if isinstance(shared, int) else None, size
        )
    if core.scoring and not _sums_over_last_axis(wiring, core):
        size = _summed_length(wiring, core)
    if not _sums_over_features(wiring, core, query):
        return BlockSpec(BlockKind.ATTENTION)
    positions = _quotient(element_count(wiring.shape(query.products[0])), units)
    heads = _quotient(_quotient(element_count(wiring.shape(core.query)), positions), size)
    if query.products != key.products and positions is None and units == size:
        heads = 1
    if not heads or not size or not units:
        return BlockSpec(BlockKind.ATTENTION, head_size=size)
    shared = _key_value_heads(wiring, heads, size, query, key, value, wiring.width(core.ops[-1]))
    is_confirmed = heads * size == units or (shared and query.products == key.products)
    if not is_confirmed and heads not in (wiring.shape(core.query) or ())[1:-1]:
        return BlockSpec(BlockKind.ATTENTION, head_size=size)
    return BlockSpec(BlockKind.ATTENTION, heads, shared, size)


def _sums_over_features(wiring: Wiring, core: _Core, query: Origin) -> bool:
    """Attention between channels sums over positions, whose number is no head's size."""
    product, paths = query.products[0], {core.query.op: [core.query.op]}
    for op in query.ops:  # Each comes after an op that reads it.
        for source in wiring.sources(op) if op in paths else ():
            if 0 not in (wiring.shape(source) or ()):
                paths.setdefault(source, [*paths[op], source])
    axis = summed_axis(wiring, core.scoring[-1], core.query) if core.scoring else -1
    shape = wiring.shape(core.query) or ()
    if axis is None and shape.count(size := _summed_length(wiring, core)) == 1:
        axis = shape.index(size)
    found = axis_before(wiring, core.query, axis, paths[product]) if product in paths else None
    return found in wiring.feature_axes(product)


def _summed_length(wiring: Wiring, core: _Core) -> int | None:
    work = wiring.inference.result(core.scoring[-1]).multiply_adds
    return _quotient(work.exact if work else None, element_count(wiring.shape(core.scoring[-1])))


def _sums_over_last_axis(wiring: Wiring, core: _Core) -> bool:
    return _summed_length(wiring, core) in (None, wiring.width(core.query))


def _key_value_heads(
    wiring: Wiring,
    heads: int,
    size: int,
    query: Origin,
    key: Origin,
    value: Origin,
    value_size: int | None,
) -> int | None:
    """From the width of the keys' projection, less what else it projects."""
    units = wiring.units(key.products[0])
    if len(key.products) > 1 or not units:
        return None
    if key.products == query.products:
        units -= heads * size
    is_cut = any(wiring.kinds[op] in SLICES for op in value.ops)
    each = size + (value_size or 0) if key.products == value.products and is_cut else size
    shared = _quotient(units, each)
    return shared if shared and shared > 0 and heads % shared == 0 else None


def _quotient(total: int | None, part: int | None) -> int | None:
    return total // part if total and part and total % part == 0 else None


def _is_cross(wiring: Wiring, query: int, key: int) -> bool | None:
    """None where one is made from the other and something more, such as `x + positions`."""
    (first, before_first), (second, before_second) = (_lineage(wiring, op) for op in (query, key))
    if first & second or (before_first and before_first == before_second):
        return False
    first.update(*(_lineage(wiring, op)[0] for op in before_first))
    second.update(*(_lineage(wiring, op)[0] for op in before_second))
    return None if first & second else True


def _lineage(wiring: Wiring, op: int) -> tuple[set[int], set[int]]:
    """The chain of ops that each have one source, back from `op`, and the sources at its start."""
    analysis, chain = wiring.analysis, set[int]()
    for _ in range(MAX_PATH_OPS):
        chain.add(op)
        site = analysis.sites[analysis.site_of[op]].ops if op in analysis.site_of else ()
        inside = {op, *site}
        sources = {s for member in inside for s in _rows_of(wiring, member)} - inside
        if len(sources) != 1:
            return chain, sources
        op = sources.pop()
    return chain, set()


def _rows_of(wiring: Wiring, op: int) -> list[int]:
    """Rows that are picked from a sequence, as for an expert, are still that sequence's."""
    sources = wiring.sources(op)
    return sources[:1] if wiring.kinds[op] is OpKind.GATHER else sources

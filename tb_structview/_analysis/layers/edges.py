"""Says which layer's output reaches which, with no weighted layer between."""

from heapq import heappop, heappush
from typing import NamedTuple

from tb_structview._analysis.results import Analysis
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import OpKind

# In these layers the input can reach the output without passing an op that reads a weight.
_OPAQUE_KINDS = (LayerKind.NORMALIZATION, LayerKind.RECURRENT)
_DATA_OPERANDS = {OpKind.CHOICE: slice(1, None), OpKind.LOOP_VARIABLE: slice(2)}


class LayerEdge(NamedTuple):
    source: int
    target: int
    inferred: bool


def layer_edges(analysis: Analysis) -> list[LayerEdge]:
    """Computed on request, since a residual stack has quadratically many.

    A set of layers is an integer. Bit i is layer i, and the same bit moved up by the number of
    layers is that layer by way of an inferred edge.
    """
    flow, varying, count = analysis.flow, analysis.model.varying, len(analysis.layers)
    ends = _layer_ends(analysis)
    carried: dict[int, int] = {}
    entering, all_layers = [0] * count, (1 << count) - 1

    def update(op: int) -> bool:
        kind, sources, layers = flow.kinds[op], flow.inputs[op], 0
        if kind is OpKind.LOOP_RESULT:  # A loop is taken to run, so its first value does not leave.
            sources = flow.feeders(op)[-1:]
        for source in sources[_DATA_OPERANDS[kind]] if kind in _DATA_OPERANDS else sources:
            layers |= carried.get(source, 0)
        if kind is OpKind.LOOM_ARGUMENT:
            layers = (layers & all_layers | layers >> count) << count
        if op in ends:
            own = 0
            for layer in ends[op]:
                entering[layer] |= layers
                own |= 1 << layer
            layers = own
        changed = layers != carried.get(op, 0)
        carried[op] = layers
        return changed

    for op in analysis.model.ops:
        if op in varying:
            update(op)
    pending = sorted(flow.rank[op] for op in flow.ops_of([OpKind.LOOP_VARIABLE]) if op in varying)
    while pending:
        op = flow.order[heappop(pending)]
        for user in varying.intersection(flow.consumers[op]) if update(op) else ():
            heappush(pending, flow.rank[user])
    return _listed(entering)


def _layer_ends(analysis: Analysis) -> dict[int, list[int]]:
    """The ops at which a path enters a layer, each with the layers that it enters."""
    flow, model = analysis.flow, analysis.model
    ends: dict[int, list[int]] = {}
    for index, layer in enumerate(analysis.layers):
        for site in (analysis.sites[index] for index in layer.sites):
            for op in site.ops:
                if op in model.varying and (
                    site.spec.kind in _OPAQUE_KINDS
                    or not model.weighted.isdisjoint(flow.inputs[op])
                ):
                    ends.setdefault(op, []).append(index)
    return ends


def _listed(entering: list[int]) -> list[LayerEdge]:
    edges, all_layers = [], (1 << len(entering)) - 1
    for target, layers in enumerate(entering):
        inferred, certain = layers >> len(entering), layers & all_layers
        for bits, is_inferred in ((certain, False), (inferred & ~certain, True)):
            digits = bin(bits & ~(1 << target))[:1:-1]
            source = digits.find("1")
            while source >= 0:
                edges.append(LayerEdge(source, target, is_inferred))
                source = digits.find("1", source + 1)
    return edges

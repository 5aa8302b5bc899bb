"""Says which layer's output reaches which, with no weighted layer between."""

from collections import defaultdict
from collections.abc import Collection

from tb_structview._analysis.results import Analysis, Flow
from tb_structview._layer_specs import LayerKind
from tb_structview._limits import MAX_LAYER_EDGES
from tb_structview._ops import OpKind

# In these layers the input can reach the output without passing an op that reads a weight.
_OPAQUE_KINDS = (LayerKind.NORMALIZATION, LayerKind.RECURRENT)
_DATA_OPERANDS = {OpKind.CHOICE: slice(1, None), OpKind.LOOP_VARIABLE: slice(2)}


def layer_edges(analysis: Analysis) -> dict[int, dict[int, bool]] | None:
    """The layers that feed each layer, and whether that is only inferred.

    None past `MAX_LAYER_EDGES`: each block of a residual stack feeds every later one.
    """
    flow, ends = analysis.flow, _layer_ends(analysis)
    varying, sources = analysis.model.varying, list(flow.inputs)
    for op in flow.ops_of([OpKind.LOOP_RESULT, *_DATA_OPERANDS]):
        sources[op] = _data_operands(flow, op)
    entrances: dict[int, set[int]] = defaultdict(set)
    for op, layers in ends.items():
        for layer in layers:
            entrances[layer].update(sources[op])
    # The graph does not say which block a Loom's argument comes from.
    gathers = set(flow.ops_of([OpKind.LOOM_ARGUMENT])).difference(ends)
    stated = _Upstream(sources, ends, varying - gathers)
    possible = _Upstream(sources, ends, varying) if gathers else None

    edges, count = {}, 0
    for target, ops in entrances.items():
        feeding = dict.fromkeys(stated.layers_before(ops), False)
        if possible:
            feeding = dict.fromkeys(possible.layers_before(ops), True) | feeding
        feeding.pop(target, None)
        edges[target], count = feeding, count + len(feeding)
        if count > MAX_LAYER_EDGES:
            return None
    return edges


class _Upstream:
    """Walks back through the `allowed` ops to the nearest layers."""

    def __init__(
        self, sources: list[tuple[int, ...]], ends: dict[int, list[int]], allowed: set[int]
    ) -> None:
        self._sources, self._ends, self._allowed = sources, ends, allowed
        # Saves each block of a residual stack the walk to the stack's start.
        self._known: dict[int, Collection[int]] = dict(ends)

    def layers_before(self, ops: set[int]) -> set[int]:
        starts = ops & self._allowed
        between = starts.difference(self._ends)
        layers = self._walk(between)
        if len(between) == 1:
            self._known[between.pop()] = layers
        return layers.union(*(self._ends.get(op, ()) for op in starts))

    def _walk(self, starts: set[int]) -> set[int]:
        pending, seen, layers = list(starts), set(starts), set[int]()
        for op in pending:  # Grows as it is read.
            if op in self._known:
                layers.update(self._known[op])
                continue
            for source in self._sources[op]:
                if source in self._allowed and source not in seen:
                    seen.add(source)
                    pending.append(source)
        return layers


def _data_operands(flow: Flow, op: int) -> tuple[int, ...]:
    kind = flow.kinds[op]
    if kind is OpKind.LOOP_RESULT:  # A loop is taken to run, so its first value does not leave.
        return flow.feeders[op][-1:]
    return flow.inputs[op][_DATA_OPERANDS[kind]]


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

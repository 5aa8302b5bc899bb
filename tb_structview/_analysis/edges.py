"""Says which layer's output reaches which, with no weighted layer between."""

from heapq import heappop, heappush
from typing import NamedTuple

from tb_structview._analysis.results import Analysis
from tb_structview._graph import LayerKind

# These mix their input with their weights' products in ops that hold no weight themselves.
_OPAQUE_KINDS = (LayerKind.NORMALIZATION, LayerKind.RECURRENT)
_DATA_OPERANDS = {"Choice": slice(1, None), "LoopVariable": slice(2)}


class LayerEdge(NamedTuple):
    source: int
    target: int
    inferred: bool


class _Reached(NamedTuple):
    """Sets of layers, as bits: a residual stream carries every layer before it."""

    certain: int
    inferred: int


def layer_edges(analysis: Analysis) -> list[LayerEdge]:
    """Not part of every analysis: a residual stack has quadratically many."""
    flow, varying = analysis.flow, analysis.model.varying
    ends = _layer_ends(analysis)
    certain: dict[int, int] = {}
    inferred: dict[int, int] = {}
    into: dict[int, _Reached] = {}
    pending = sorted(flow.rank[op] for op in varying)
    queued = set(varying)
    while pending:
        op = flow.order[heappop(pending)]
        queued.discard(op)
        kind = flow.types[op]
        sure = guessed = 0
        for source in flow.inputs[op][_DATA_OPERANDS.get(kind, slice(None))]:
            sure |= certain.get(source, 0)
            guessed |= inferred.get(source, 0)
        if kind == "LoomArgument":
            sure, guessed = 0, sure | guessed
        if op in ends:
            into[op] = _Reached(sure, guessed)
            sure, guessed = sum(1 << layer for layer in ends[op]), 0
        if (sure, guessed) != (certain.get(op, 0), inferred.get(op, 0)):
            certain[op], inferred[op] = sure, guessed
            for user in flow.consumers[op]:
                if user in varying and user not in queued:
                    queued.add(user)
                    heappush(pending, flow.rank[user])
    return _listed(len(analysis.layers), ends, into)


def _layer_ends(analysis: Analysis) -> dict[int, list[int]]:
    """The ops at which a path enters a layer, each with the layers that it enters."""
    flow, model = analysis.flow, analysis.model
    ends: dict[int, list[int]] = {}
    for index, layer in enumerate(analysis.layers):
        for site in (analysis.sites[index] for index in layer.sites):
            for op in site.ops:
                if op in model.varying and (
                    site.form.kind in _OPAQUE_KINDS
                    or not model.weighted.isdisjoint(flow.inputs[op])
                ):
                    ends.setdefault(op, []).append(index)
    return ends


def _listed(count: int, ends: dict[int, list[int]], into: dict[int, _Reached]) -> list[LayerEdge]:
    certain, inferred = [0] * count, [0] * count
    for op, reached in into.items():
        for target in ends[op]:
            certain[target] |= reached.certain
            inferred[target] |= reached.inferred
    edges = []
    for target in range(count):
        others = ~(1 << target)
        for bits, guess in ((certain[target], False), (inferred[target] & ~certain[target], True)):
            digits = bin(bits & others)[:1:-1]
            source = digits.find("1")
            while source >= 0:
                edges.append(LayerEdge(source, target, guess))
                source = digits.find("1", source + 1)
    return edges

"""Finds the further copies of a model that a distribution strategy makes, one for each device."""

import re
from collections import Counter, defaultdict

from tb_structview._analysis.labels import OpLabels
from tb_structview._analysis.results import Flow, Model
from tb_structview._graph import OpGraph

_REPLICA_SCOPE = re.compile(r"(?:^|/)replica_([1-9]\d*)/")


def find_replicas(graph: OpGraph, flow: Flow, model: Model) -> set[int]:
    """The varying ops of the later replicas, if each computes just what the first one does."""
    if not any("replica_" in graph.names[op] for op in model.applications):
        return set()
    copies: dict[str, set[int]] = defaultdict(set)
    for op in model.varying.difference(entry.tensor.op for entry in model.inputs):
        match = _REPLICA_SCOPE.search(graph.names[op])
        copies[match[1] if match else ""].add(op)
    first = copies.pop("", set())
    later = {op for ops in copies.values() for op in ops}
    labels = OpLabels(graph, flow, model.weighted)

    def content(ops: set[int]) -> Counter[tuple[int, ...]]:
        return Counter(
            (number, *(source for source in flow.inputs[op] if source in graph.variables))
            for op, number in labels.wired(list(ops)).items()
        )

    apart = all(later.isdisjoint(flow.inputs[op]) for op in first)
    original = content(first)
    return later if apart and all(content(ops) == original for ops in copies.values()) else set()

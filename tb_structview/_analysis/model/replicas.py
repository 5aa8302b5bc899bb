"""Finds the further copies of a model that a distribution strategy makes, one for each device."""

from collections import Counter, defaultdict

from tb_structview._analysis.labels import OpLabels
from tb_structview._analysis.results import Flow, Model
from tb_structview._graph import OpGraph


def find_replicas(graph: OpGraph, flow: Flow, model: Model, by_device: bool) -> set[int]:
    """The varying ops of the later replicas, if each computes just what the first one does.

    A replica is known by its framework's name for it, or by the device of the mirrors it reads.
    """

    devices: dict[int, str] = {}

    def replica_on_device(op: int) -> str:
        """An op without a device runs where its operands are."""
        placed = (devices[source] for source in flow.inputs[op] if source in devices)
        device = devices[op] = graph.details.device(op) or next(placed, "")
        return device if device in graph.mirror_devices else ""

    def replica_named(op: int) -> str:
        return graph.dialect.replica_named_in(graph.names[op])

    if any(map(replica_named, model.applications)):
        replica_of = replica_named
    elif by_device and graph.mirror_devices:
        replica_of = replica_on_device
    else:
        return set()
    copies: dict[str, set[int]] = defaultdict(set)
    computed = model.varying.difference(entry.tensor.op for entry in model.inputs)
    for op in sorted(computed, key=flow.rank.__getitem__):
        copies[replica_of(op)].add(op)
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

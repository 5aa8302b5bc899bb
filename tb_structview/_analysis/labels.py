"""Gives equal numbers to ops that compute the same, to find repeats, replicas and duplicates."""

from collections import defaultdict
from itertools import count

from tb_structview._analysis import literals
from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph
from tb_structview._ops import SLICES, OpKind


class OpLabels:
    def __init__(self, graph: OpGraph, flow: Flow, weighted: set[int]) -> None:
        self._graph, self._flow, self._weighted = graph, flow, weighted
        self._numbers: dict[object, int] = defaultdict(count().__next__)
        self._labels: dict[int, int] = {}

    def number(self, key: object) -> int:
        return self._numbers[key]

    def label(self, op: int) -> int:
        """The op's type and attributes, its weights' shapes, and its scalar factors."""
        label = self._labels.get(op)
        if label is None:
            graph, flow, inputs = self._graph, self._flow, self._flow.inputs
            kind = flow.kinds[op]
            key: list[object] = [flow.specs[op].identity]
            if kind not in SLICES:  # Each step slices at its own index.
                key += graph.details.attributes(op).items()
            for source in inputs[op]:
                key.append(None if inputs[source] else self._leaf(source))
            if kind is OpKind.SPACE_TO_BATCH:
                key += [literals.numbers(graph, flow, rate) for rate in inputs[op][1:2]]
            label = self._labels[op] = self._numbers[tuple(key)]
        return label

    def _leaf(self, op: int) -> object:
        kind = self._flow.kinds[op]
        # A first step may read its state from a variable, where the others read a value.
        if kind is OpKind.VARIABLE and op in self._weighted:
            return self._graph.variables[op].shape or ()
        constant = self._graph.details.constant(op) if kind is OpKind.CONST else None
        is_factor = constant is not None and constant.shape == () and "float" in constant.dtype
        return constant if is_factor else None

    def bag(self, ops: list[int] | tuple[int, ...]) -> int:
        return self.number(tuple(sorted(map(self.label, ops))))

    def wired(self, ops: list[int]) -> dict[int, int]:
        """Numbers each op by its label and by all that leads to it among `ops`."""
        flow = self._flow
        numbers: dict[int, int] = {}
        for op in sorted(ops, key=flow.rank.__getitem__):
            sources = tuple([numbers.get(source) for source in flow.inputs[op]])
            key: tuple[object, ...] = self.label(op), sources
            # Each step may read its own output of an op outside, such as an Unpack.
            if op in flow.ports:
                for index, port in enumerate(flow.ports[op]):
                    if port and sources[index] is not None:
                        key += index, port
            numbers[op] = self._numbers[key]
        return numbers

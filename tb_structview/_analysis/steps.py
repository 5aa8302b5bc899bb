"""Lays the model out as a sequence of units, in which equal steps show as a periodic run."""

from collections import Counter
from dataclasses import dataclass, field

from tb_structview._analysis import op_tables
from tb_structview._analysis.results import Flow, Model, Site
from tb_structview._graph import OpGraph

# From this many varying operands on, an op is taken to collect steps in their order.
_COLLECTING_OPERANDS = 3


@dataclass
class Unit:
    """A site, and the unweighted ops that follow it before any later site."""

    site: Site
    trail: list[int] = field(default_factory=list)  # With the op that starts its branch.

    @property
    def ops(self) -> list[int]:
        return [*self.site.ops, *self.trail]


def sequence_units(flow: Flow, model: Model, sites: list[Site]) -> list[Unit]:
    """Orders sites by structure alone, finishing one branch before it starts the next."""
    last_ops = {site.ops[-1]: site for site in sites}
    in_site = {op for site in sites for op in site.ops}
    units = [Unit(last_ops[op]) for op in _depth_first(flow, model) if op in last_ops]
    in_model = set(model.ops)
    place = {op: index for index, unit in enumerate(units) for op in unit.site.ops}
    for op in model.ops:
        if op in model.varying and op not in in_site:
            latest = max([place.get(source, -1) for source in flow.inputs[op]], default=-1)
            fed = {place.get(user, -1) for user in flow.consumers[op] if user in in_model}
            if len(fed) == 1 and _starts_a_branch(flow, model, op):
                latest = max(latest, *fed)
            if latest >= 0:
                place[op] = latest
                units[latest].trail.append(op)
    return units


def _starts_a_branch(flow: Flow, model: Model, op: int) -> bool:
    """Such an op prepares the site that it feeds, and does not finish the one before."""
    sources = [source for source in flow.inputs[op] if source in model.varying]
    if flow.types[op] in op_tables.CONCATS:
        return True
    return len(sources) == 1 and len(model.varying.intersection(flow.consumers[sources[0]])) > 1


def _depth_first(flow: Flow, model: Model) -> list[int]:
    depths = model.depths

    def before(op: int) -> list[int]:
        varying = [source for source in flow.feeders(op) if source in depths]
        if len(varying) > 1:
            # The deeper of two operands is the chain so far; the other belongs to this step.
            varying.sort(key=depths.__getitem__, reverse=len(varying) < _COLLECTING_OPERANDS)
        return varying

    roots = sorted((t.op for t in model.outputs if t.op in depths), key=depths.__getitem__)
    order: list[int] = []
    seen: set[int] = set()
    stack = [(-1, iter([*roots, *depths]))]
    while stack:
        for op in stack[-1][1]:
            if op not in seen:
                seen.add(op)
                stack.append((op, iter(before(op))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


class OpLabels:
    """Numbers ops so that equal steps get equal numbers, wherever their inputs come from."""

    def __init__(self, graph: OpGraph, flow: Flow) -> None:
        self._graph, self._flow = graph, flow
        self._numbers: dict[object, int] = {}
        self._labels: dict[int, int] = {}

    def number(self, key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def label(self, op: int) -> int:
        """The op's type and attributes, its weights' shapes, and its scalar factors."""
        if op not in self._labels:
            graph, flow = self._graph, self._flow
            kind = flow.types[op]
            # Each step slices at its own index.
            attributes = () if kind in op_tables.SLICES else graph.details.attributes(op).items()
            leaves = [self._leaf(source) for source in flow.inputs[op]]
            self._labels[op] = self.number((kind, *attributes, *leaves))
        return self._labels[op]

    def _leaf(self, op: int) -> object:
        kind = self._flow.types[op]
        if kind == "Variable":
            return self._graph.variables[op].shape or ()
        constant = self._graph.details.constant(op) if kind == "Const" else None
        is_factor = constant is not None and constant.shape == () and "float" in constant.dtype
        return constant if is_factor else None

    def bag(self, ops: list[int] | tuple[int, ...]) -> int:
        return self.number(tuple(sorted(map(self.label, ops))))

    def wired(self, ops: list[int]) -> dict[int, int]:
        """Numbers each op by its label and by all that leads to it among `ops`."""
        flow = self._flow
        numbers: dict[int, int] = {}
        for op in sorted(ops, key=flow.rank.__getitem__):
            ports = flow.ports.get(op)
            operands = [
                (numbers[source], ports[index] if ports else 0) if source in numbers else None
                for index, source in enumerate(flow.inputs[op])
            ]
            numbers[op] = self.number((self.label(op), *operands))
        return numbers


def take_matching(numbers: dict[int, int], wanted: Counter[int]) -> list[int]:
    """The earliest ops whose numbers make up `wanted`, as far as they can."""
    left, taken = wanted.copy(), []
    for op, number in numbers.items():
        if left[number] > 0:
            left[number] -= 1
            taken.append(op)
    return taken

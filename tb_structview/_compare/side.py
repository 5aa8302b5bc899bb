"""One of the two models being compared, with look-ups from its nodes to what its author named."""

from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator
from functools import cached_property

from tb_structview._analysis.results import Analysis, Layer, Loop, Repeat, Site, Variable
from tb_structview._compare.canonical.fingerprint import canonical
from tb_structview._compare.canonical.form import WEIGHT, Edge
from tb_structview._graph import TOP_LEVEL, Shape
from tb_structview._ops import OpKind, OpSpec

# How many nodes a search for a nearby layer may visit, so that many edits stay cheap to place.
_NEARBY = 2000


class Side:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.canonical = canonical(analysis)
        self.form = self.canonical.form
        self.loops = {loop.region: loop for loop in analysis.loops}

    def type(self, node: int) -> str:
        return self.form.labels[node].type

    def op_spec(self, node: int) -> OpSpec:
        return self.analysis.flow.specs[self.form.ops[node]]

    def kind(self, node: int) -> OpKind:
        return OpKind.INPUT if node in self.form.inputs else self.op_spec(node).kind

    def name(self, node: int) -> str:
        if node in self.form.inputs:
            return self.form.inputs[node].name
        op = self.form.ops[node]
        stored = self.analysis.graph.variables.get(op)
        return stored.name if stored else self.analysis.graph.names[op]

    def shape(self, node: int) -> Shape | None:
        if node in self.form.inputs:
            return self.form.inputs[node].shape
        return self.analysis.graph.details.shape(self.form.ops[node])

    @cached_property
    def node_of(self) -> dict[int, int]:
        return {op: node for node, op in enumerate(self.form.ops)}

    def variable(self, weight: int) -> Variable:
        return self.analysis.variables[self.analysis.variable_of[self.form.ops[weight]]]

    @cached_property
    def variable_ops(self) -> dict[tuple[str, Shape | None], int]:
        """An op of each variable, by its name and shape."""
        return {(v.name, v.shape): v.ops[0] for v in self.analysis.variables}

    def is_weight(self, node: int) -> bool:
        return self.form.labels[node].type == WEIGHT

    def is_made_of_weights(self, node: int) -> bool:
        return self.is_weight(node) or self.form.ops[node] in self.analysis.model.weighted

    def site(self, node: int) -> Site | None:
        index = self.analysis.site_of.get(self.form.ops[node])
        return None if index is None else self.analysis.sites[index]

    def loop(self, node: int) -> Loop | None:
        """The loop that the node lies directly in."""
        return self.loops.get(self.analysis.graph.region_of.get(self.form.ops[node], TOP_LEVEL))

    def is_anchor(self, node: int) -> bool:
        site = self.site(node)
        return site is not None and site.anchor == self.form.ops[node]

    @cached_property
    def layer_of(self) -> dict[int, int]:
        """From node to layer, for weights, the ops of sites, and those that prepare its weights.

        A batch normalization's `rsqrt(moving_variance + epsilon)` is of the last kind.
        """
        analysis = self.analysis
        by_op = {op: analysis.sites[site].layer for op, site in analysis.site_of.items()}
        for index, layer in enumerate(analysis.layers):
            for variable in layer.variables:
                for op in analysis.variables[variable].ops:
                    by_op.setdefault(op, index)
        inputs, varying = analysis.flow.inputs, analysis.model.varying
        for op in self.form.ops:
            if op not in by_op and op not in varying and varying.isdisjoint(inputs[op]):
                layers = {by_op[source] for source in inputs[op] if source in by_op}
                if len(layers) == 1:
                    by_op[op] = layers.pop()
        return {node: by_op[op] for node, op in enumerate(self.form.ops) if op in by_op}

    def layers(self, nodes: Iterable[int]) -> list[int]:
        return sorted({self.layer_of[node] for node in nodes if node in self.layer_of})

    def layer(self, index: int) -> Layer:
        return self.analysis.layers[index]

    @cached_property
    def layers_in_scope(self) -> Counter[tuple[str, ...]]:
        return Counter(scope for layer in self.analysis.layers for scope in _scopes(layer))

    def scopes_covering(self, layers: Iterable[int]) -> list[tuple[str, ...]]:
        """The fewest paths that name just these layers: a scope stands for all that it holds."""
        chosen = [self.layer(index) for index in sorted(set(layers))]
        counts = Counter(scope for layer in chosen for scope in _scopes(layer))
        covers = []
        for layer in chosen:
            whole = [s for s in _scopes(layer) if counts[s] == self.layers_in_scope[s]]
            covers.append(max(whole, key=lambda s: (counts[s], len(s)), default=layer.path))
        return list(dict.fromkeys(covers))

    def path_name(self, path: tuple[str, ...]) -> str:
        """For messages: without the scopes that hold every layer, and so say nothing."""
        whole, skipped = len(self.analysis.layers), 0
        while skipped < len(path) - 1 and self.layers_in_scope[path[: skipped + 1]] == whole > 1:
            skipped += 1
        while skipped and path[skipped].isdigit():
            skipped -= 1
        return self.analysis.graph.dialect.scope_separator.join(path[skipped:])

    def layer_name(self, index: int) -> str:
        return self.path_name(self.layer(index).path)

    def upstream(self, nodes: Iterable[int], until: Container[int] = ()) -> Iterator[int]:
        """The nodes and what feeds them, nearest first, without weights, up to some layers."""
        return self._nearby(nodes, self.form.operands, until)

    def downstream(self, nodes: Iterable[int], until: Container[int] = ()) -> Iterator[int]:
        return self._nearby(nodes, self.form.users, until)

    def _nearby(
        self, nodes: Iterable[int], edges: list[list[Edge]], until: Container[int]
    ) -> Iterator[int]:
        queue = deque(nodes)
        seen = set(queue)
        limit = len(seen) + _NEARBY
        while queue:
            node = queue.popleft()
            yield node
            if self.layer_of.get(node, -1) in until:
                continue
            for _, other in edges[node]:
                if other not in seen and len(seen) < limit and not self.is_made_of_weights(other):
                    seen.add(other)
                    queue.append(other)

    @cached_property
    def _steps(self) -> dict[int, tuple[tuple[int, int], ...]]:
        """From op to each repeat that holds it, and the step."""
        steps: dict[int, tuple[tuple[int, int], ...]] = {}
        for index, repeat in enumerate(self.analysis.repeats):
            for number, ops in enumerate(repeat.steps):
                place = ((index, number),)
                steps.update({op: steps.get(op, ()) + place for op in ops})
        return steps

    def steps_holding(self, nodes: Iterable[int]) -> list[tuple[Repeat, list[int]]]:
        """Each repeat that holds some of the nodes, outer first, with the steps that do."""
        found: dict[int, set[int]] = {}
        for node in nodes:
            for index, number in self._steps.get(self.form.ops[node], ()):
                found.setdefault(index, set()).add(number)
        return [(self.analysis.repeats[index], sorted(found[index])) for index in sorted(found)]


def _scopes(layer: Layer) -> Iterator[tuple[str, ...]]:
    return (layer.path[:depth] for depth in range(1, len(layer.path) + 1))

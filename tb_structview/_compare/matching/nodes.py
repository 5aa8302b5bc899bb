"""A canonical form as the matcher sees it."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from tb_structview._compare.canonical.form import INPUT, SLOT, Edge
from tb_structview._compare.side import Side
from tb_structview._names import parent_scope
from tb_structview._ops import OpKind

_SPLITS = (OpKind.SPLIT, OpKind.UNSTACK)


class MatchNodes:
    """One side's graph, in which weights are part of their users' labels.

    Each node has five labels, which are numbers. For the main op of a layer they say:

        kinds       a matrix product with a weight
        described   ... of a Dense 16 with relu, whatever its input
        plain       a matrix product with a weight of 8×16
        strict      ... followed by a relu
        named       the one that reads `fc1/kernel`
    """

    def __init__(self, side: Side, numbers: dict[Hashable, int]) -> None:
        self.side, form = side, side.form
        self.weights = [node for node in range(len(form)) if side.is_weight(node)]
        is_weight = set(self.weights)
        self.nodes = [node for node in range(len(form)) if node not in is_weight]
        self.operands, self.users = list(form.operands), form.users
        self.weight_operands: dict[int, list[Edge]] = defaultdict(list)
        for weight in self.weights:
            for tag, user in form.users[weight]:
                self.weight_operands[user].append((tag, weight))
        examples = {key: node for node, key in enumerate(form.keys)}
        number = {key: numbers[_loose_label(side, node)] for key, node in examples.items()}
        self.plain = [number[key] for key in form.keys]
        self.kinds = [numbers[label.type] for label in form.labels]
        for user, edges in self.weight_operands.items():
            edges.sort(key=lambda edge: (edge[0], form.keys[edge[1]]))
            self.operands[user] = [e for e in form.operands[user] if e[1] not in is_weight]
            shapes = [(tag, self.plain[weight]) for tag, weight in edges]
            self.plain[user] = numbers[self.plain[user], tuple(shapes)]
            self.kinds[user] = numbers[self.kinds[user], "weighted"]
        self.strict, self.described = list(self.plain), list(self.plain)
        for node in side.layer_of:
            # A layer is matched whole, not as the front of one layer and the end of the next.
            if (site := side.site(node)) and site.spec.activation:
                self.strict[node] = numbers[self.plain[node], site.spec.activation]
            if site and node in self.weight_operands:
                self.described[node] = numbers[self.kinds[node], site.spec]
        self.names: dict[int, str] = {}
        self.named = list(self.strict)
        self._cut_back_edges()

    @cached_property
    def plain_by_name(self) -> dict[str, int]:
        return {self.side.name(node): self.plain[node] for node in self.nodes}

    def _cut_back_edges(self) -> None:
        self.earlier, self.later = list(self.operands), list(self.users)
        for node in self.nodes:
            if self.side.kind(node) is OpKind.LOOP_VARIABLE:
                self.earlier[node] = [edge for edge in self.operands[node] if edge[0] < SLOT]
                for tag, source in self.operands[node]:
                    if tag >= SLOT:
                        self.later[source] = [e for e in self.later[source] if e != (tag, node)]

    def learn_names(
        self, names: dict[int, str], wrapped: dict[int, str], numbers: dict[Hashable, int]
    ) -> None:
        """An op that reads a named weight is known by that name, whatever its size or settings."""
        self.names, layer_of = names, self.side.layer_of
        layer_names = dict(wrapped)
        for weight in self.weights:
            if weight in names and weight in layer_of:
                layer_names[layer_of[weight]] = parent_scope(names[weight])
        for node in self.nodes:
            known = [names[w] for _, w in self.weight_operands.get(node, ()) if w in names]
            if node in names:
                self.named[node] = numbers[INPUT, names[node]]
            elif known:
                self.named[node] = numbers[self.kinds[node], min(known)]
            elif layer_of.get(node) in layer_names:
                self.named[node] = numbers[self.plain[node], "in", layer_names[layer_of[node]]]


def _loose_label(side: Side, node: int) -> str:
    """Leaves out the sizes that follow from other edits, so that they do not stop a match."""
    label, spec = side.form.labels[node], side.op_spec(node)
    # How many parts a split gives shows in its users anyway.
    counts = side.analysis.graph.dialect.size_names if spec.kind in _SPLITS else ()
    attributes = [item for item in label.attributes if item[0] not in counts]
    shapes = () if label.type == INPUT else label.shapes
    constants = [
        (slot, value.values if value.values and len(value.values) == 1 else value)
        for slot, value in label.constants
        if slot != spec.slot("shape")
    ]
    return repr((label.type, attributes, constants, shapes))

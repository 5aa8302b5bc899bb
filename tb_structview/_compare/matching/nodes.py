"""A form as the matcher sees it."""

from collections import defaultdict
from collections.abc import Hashable

from tb_structview._compare import op_tables
from tb_structview._compare.canonical.form import INPUT, SLOT, Edge, Label
from tb_structview._compare.side import Side
from tb_structview._names import parent_scope


class MatchNodes:
    """One side's graph for matching: weights are part of their users' labels, which are numbers."""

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
        loose = dict(zip(form.keys, form.labels, strict=True))
        number = {key: numbers[_loose_label(label)] for key, label in loose.items()}
        self.plain = [number[key] for key in form.keys]
        self.kinds = [numbers[label.type] for label in form.labels]
        for user, edges in self.weight_operands.items():
            edges.sort(key=lambda edge: (edge[0], form.keys[edge[1]]))
            self.operands[user] = [e for e in form.operands[user] if e[1] not in is_weight]
            shapes = [(tag, self.plain[weight]) for tag, weight in edges]
            self.plain[user] = numbers[self.plain[user], tuple(shapes)]
            self.kinds[user] = numbers[self.kinds[user], "weighted"]
        self.strict = list(self.plain)
        for node in side.layer_of:
            # A layer is matched whole, not as the front of one layer and the end of the next.
            if (site := side.site(node)) and site.spec.activation:
                self.strict[node] = numbers[self.plain[node], site.spec.activation]
        self.names: dict[int, str] = {}
        self.named = list(self.strict)
        self._cut_back_edges()

    def _cut_back_edges(self) -> None:
        self.earlier, self.later = list(self.operands), list(self.users)
        for node, label in enumerate(self.side.form.labels):
            if label.type == "LoopVariable":
                self.earlier[node] = [edge for edge in self.operands[node] if edge[0] < SLOT]
                for tag, source in self.operands[node]:
                    if tag >= SLOT:
                        self.later[source] = [e for e in self.later[source] if e != (tag, node)]

    def learn_names(self, names: dict[int, str], numbers: dict[Hashable, int]) -> None:
        """An op that reads a named weight is known by that name, whatever its size or settings."""
        self.names, layer_of = names, self.side.layer_of
        layer_names: dict[int, str] = {}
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


def _loose_label(label: Label) -> str:
    """Leaves out the sizes that follow from other edits, so that they do not stop a match."""
    attributes = [item for item in label.attributes if item[0] not in op_tables.COUNT_ATTRIBUTES]
    shapes = () if label.type == INPUT else label.shapes
    constants = [
        (slot, value.values if value.values and len(value.values) == 1 else value)
        for slot, value in label.constants
        if slot != op_tables.SHAPE_OPERAND.get(label.type)
    ]
    return repr((label.type, attributes, constants, shapes))

"""Two models and their paired nodes, and the pairs of ops, layers and variables that follow."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from tb_structview._analysis.results import Analysis, Variable
from tb_structview._compare.matching.names import shared_names
from tb_structview._compare.matching.pairs import one_to_one
from tb_structview._compare.side import Side
from tb_structview._layer_specs import LayerSpec


class Alignment:
    def __init__(self, a: Side, b: Side, pairs: dict[int, int], related: bool = True) -> None:
        self.a, self.b = a, b
        self.related = related  # Whether one model can be an edit of the other.
        self.pairs = pairs
        self.reverse = {other: node for node, other in pairs.items()}

    @cached_property
    def node_ops(self) -> dict[int, int]:
        """The pairs as ops."""
        mine, theirs = self.a.form.ops, self.b.form.ops
        return {mine[node]: theirs[other] for node, other in self.pairs.items()}

    @cached_property
    def layer_pairs(self) -> dict[int, int]:
        """By their weights. Only a layer with none of its own, a tied one, goes by its main op."""
        a, b = self.a, self.b
        by_weights: Counter[tuple[int, int]] = Counter()
        by_anchors: Counter[tuple[int, int]] = Counter()
        for node, layer in a.layer_of.items():
            other = self.pairs.get(node)
            if other is not None and other in b.layer_of:
                if a.is_weight(node):
                    by_weights[layer, b.layer_of[other]] += 1
                elif a.is_anchor(node):
                    by_anchors[layer, b.layer_of[other]] += 1
        return one_to_one(pair for pair, _ in by_weights.most_common() + by_anchors.most_common())

    @cached_property
    def reverse_layers(self) -> dict[int, int]:
        return {other: layer for layer, other in self.layer_pairs.items()}

    @cached_property
    def unchanged_labels(self) -> set[tuple[int | None, str]]:
        """The layer and the label of each node of A whose partner has that label too."""
        mine, theirs = self.a.form.keys, self.b.form.keys
        unchanged = (node for node, other in self.pairs.items() if mine[node] == theirs[other])
        return {(self.a.layer_of.get(node), mine[node]) for node in unchanged}

    def layer_specs(self, other: int) -> tuple[LayerSpec, LayerSpec]:
        """Of a paired layer of B, on each side."""
        return self.a.layer(self.reverse_layers[other]).spec, self.b.layer(other).spec

    def is_unread_in_other(self, side: Side, variable: Variable) -> bool:
        """Whether the other file holds this variable of `side` too, outside its model."""
        other = self.b if side is self.a else self.a
        op = other.variable_ops.get((variable.name, variable.shape))
        return op is not None and op not in other.node_of

    def op_pairs(self) -> dict[int, int]:
        a, b = self.a.form, self.b.form
        ops = [(a.ops[node], b.ops[other]) for node, other in sorted(self.pairs.items())]
        seen = set(ops)
        for pair in ops:  # Grows as constants are found.
            for constants in self._constant_operands(*pair):
                if constants not in seen:
                    seen.add(constants)
                    ops.append(constants)
        return one_to_one(ops)

    def _constant_operands(self, op: int, other: int) -> Iterator[tuple[int, int]]:
        folded_a, folded_b = self.a.form.folded, self.b.form.folded
        return zip(
            [source for source in self.a.analysis.flow.inputs[op] if source in folded_a],
            [source for source in self.b.analysis.flow.inputs[other] if source in folded_b],
            strict=False,
        )

    def variable_pairs(self) -> dict[int, int]:
        """Weights by the match, their slots in order, and what is outside the model by name."""
        a, b = self.a.analysis, self.b.analysis
        weights = one_to_one(
            (a.variable_of[self.a.form.ops[node]], b.variable_of[self.b.form.ops[other]])
            for node, other in sorted(self.pairs.items())
            if self.a.is_weight(node) and self.b.is_weight(other)
        )
        slots_a, slots_b = _slots(a), _slots(b)
        slots = [
            pair
            for first, second in weights.items()
            for pair in zip(
                slots_a[a.variables[first].name], slots_b[b.variables[second].name], strict=False
            )
        ]
        names_a, names_b = shared_names(_outside_names(self.a), _outside_names(self.b))
        by_name = {name: index for index, name in names_b.items()}
        same_names = [(index, by_name[name]) for index, name in names_a.items()]
        return one_to_one([*weights.items(), *slots, *same_names])


def _slots(analysis: Analysis) -> dict[str | None, list[int]]:
    slots = defaultdict(list)
    for index, variable in enumerate(analysis.variables):
        slots[variable.slot_of].append(index)
    return slots


def _outside_names(side: Side) -> dict[int, str]:
    in_model = set(side.form.ops)
    return {
        index: variable.name
        for index, variable in enumerate(side.analysis.variables)
        if variable.slot_of is None and in_model.isdisjoint(variable.ops)
    }

"""Gathers the differences between two aligned models into edits.

One node can take part in several, one for each aspect: a layer that was widened and that now reads
an inserted layer has been edited twice.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import zip_longest

from tb_structview._compare.canonical.form import SLOT, Edge
from tb_structview._compare.changes.edits import (
    DROPOUT_PARTS,
    NO_SIZES,
    SIZE_FIELDS,
    Aspect,
    Edit,
    is_rewired_inside,
    result_ports,
    site_specs,
)
from tb_structview._compare.changes.fields import differing_fields
from tb_structview._compare.changes.moves import moved_layers
from tb_structview._compare.changes.values import (
    Default,
    Field,
    FieldKind,
    Numbers,
    changed_numbers,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.matching.pairs import same_operands
from tb_structview._compare.side import Side
from tb_structview._layer_specs import spec_differences


class _UnionFind:
    def __init__(self) -> None:
        self.parents: dict[Hashable, Hashable] = {}

    def root(self, item: Hashable) -> Hashable:
        parents = self.parents
        while (parent := parents.get(item, item)) != item:
            grandparent = parents[item] = parents.get(parent, parent)
            item = grandparent
        return item

    def join(self, first: Hashable, second: Hashable) -> None:
        self.parents[self.root(first)] = self.root(second)


def find_edits(alignment: Alignment) -> list[Edit]:
    return _EditFinder(alignment).edits()


class _EditFinder:
    def __init__(self, alignment: Alignment) -> None:
        self.alignment = alignment
        self.a, self.b, self.pairs = alignment.a, alignment.b, alignment.pairs
        self.removed = [node for node in range(len(self.a.form)) if node not in self.pairs]
        self.added = [node for node in range(len(self.b.form)) if node not in alignment.reverse]
        self.paired: dict[tuple[Aspect, int], list[Field]] = defaultdict(list)
        self.groups = _UnionFind()
        # The paired nodes that read an unpaired one, on either side.
        users_a = (user for node in self.removed for _, user in self.a.form.users[node])
        users_b = (user for node in self.added for _, user in self.b.form.users[node])
        self.readers = {*users_a, *map(alignment.reverse.get, users_b)}

    def edits(self) -> list[Edit]:
        for node in sorted(self.pairs):
            self._compare_pair(node, self.pairs[node])
        self._join_wiring(self.a, "a", {node: node for node in self.pairs})
        self._join_wiring(self.b, "b", self.alignment.reverse)
        self._join_endings()
        self._join_inner_wiring()
        self._join_moves()
        self._join_fields()
        self._join_dtypes()
        self._compare_outputs()
        edits: dict[Hashable, Edit] = {}
        for (aspect, node), fields in self.paired.items():
            edit = edits.setdefault(self.groups.root((aspect, node)), Edit(aspect))
            edit.paired.setdefault(node, []).extend(fields)
            if aspect is Aspect.WIRING:
                edit.aspect = aspect
        for node in self.removed:
            root = self.groups.root(("a", node))
            edits.setdefault(root, Edit(Aspect.WIRING)).removed.append(node)
        for node in self.added:
            root = self.groups.root(("b", node))
            edits.setdefault(root, Edit(Aspect.WIRING)).added.append(node)
        return list(edits.values())

    def _compare_pair(self, node: int, other: int) -> None:
        a, b = self.a.form, self.b.form
        aspects = set()
        if not self._reads_the_same(node, other):
            aspects = set(self._operand_aspects(a.operands[node], b.operands[other]))
            for aspect in sorted(aspects, key=lambda aspect: aspect.value):
                self.paired[aspect, node] = []
        if a.keys[node] == b.keys[other]:
            return
        # What changes as an operand comes, goes or moves, such as use_bias, is part of that edit.
        mine, theirs = a.labels[node], b.labels[other]
        moved = [slot for slot, _ in mine.constants] != [slot for slot, _ in theirs.constants]
        fields = differing_fields(self.a, node, self.b, other)
        moved |= _weight_count(self.a, node) != _weight_count(self.b, other)
        if not fields or (moved and aspects and mine.type == theirs.type):
            self.paired[min(aspects or {Aspect.WIRING}, key=lambda x: x.value), node] += fields
            return
        for found in fields:
            self.paired[self._field_aspect(node, found), node].append(found)

    def _reads_the_same(self, node: int, other: int) -> bool:
        mine, theirs = self.a.form.operands[node], self.b.form.operands[other]
        if same_operands(mine, theirs, self.pairs):
            return True
        types = self.a.type(node), self.b.type(other)
        commuting = self.a.op_spec(node).commutes or self.b.op_spec(other).commutes
        if types[0] == types[1] or not commuting:
            return False
        mine, theirs = ([(tag % SLOT, at) for tag, at in edges] for edges in (mine, theirs))
        return same_operands(mine, theirs, self.pairs)

    def _operand_aspects(self, mine: list[Edge], theirs: list[Edge]) -> Iterator[Aspect]:
        kept = {(tag, self.pairs.get(at)) for tag, at in mine}.intersection(theirs)
        gone = [(tag, at) for tag, at in mine if (tag, self.pairs.get(at)) not in kept]
        come = [edge for edge in theirs if edge not in kept]
        weights_a = sorted(tag // SLOT for tag, at in gone if self.a.is_made_of_weights(at))
        weights_b = sorted(tag // SLOT for tag, at in come if self.b.is_made_of_weights(at))
        swapped = len(weights_a) if weights_a == weights_b else 0
        if swapped:
            yield Aspect.WEIGHTS
        if not swapped or len(gone) + len(come) > 2 * swapped:
            yield Aspect.WIRING

    def _field_aspect(self, node: int, found: Field) -> Aspect:
        if found.numbers:
            mine, theirs = self.a.loop(node), self.b.loop(self.pairs[node])
            if mine and theirs and (mine.trips, theirs.trips) in found.numbers:
                self.groups.join((Aspect.BOUND, node), ("loop", mine.region))
                return Aspect.BOUND
        if found.kind is FieldKind.DTYPE:
            return Aspect.DTYPE
        # Keras' `units` is an attribute like any other, but the layer's weights change with it.
        sizes_weights = found.name == "groups" or (
            found.numbers
            and found.name not in NO_SIZES
            and self._layer_sizes(node).issuperset(found.numbers)
        )
        return Aspect.SIZE if found.kind is FieldKind.SIZE or sizes_weights else Aspect.SETTING

    def _layer_sizes(self, node: int) -> set[Numbers]:
        """The lengths that changed in the node's layer, in its description or in its weights."""
        a, b, specs = self.a, self.b, site_specs(self.alignment, node)
        if specs is None:
            return set()
        values = [d[1:] for d in spec_differences(*specs) if d.field in SIZE_FIELDS]
        values += [
            (a.form.labels[at].shapes[0], b.form.labels[self.pairs[at]].shapes[0])
            for _, at in a.form.operands[node]
            if a.is_weight(at) and at in self.pairs
        ]
        return {pair for before, after in values for pair in changed_numbers(before, after)}

    def _join_wiring(self, side: Side, name: str, in_a: dict[int, int]) -> None:
        """Joins unpaired and rewired nodes that touch, and the parts of one unpaired layer.

        Rewiring that no unpaired node accounts for stays apart, or an insertion would hide it:
        with a relu put after `a - b`, a swap of its operands is still an edit of its own.
        """

        def member(node: int, aspect: Aspect) -> Hashable | None:
            if node not in in_a:
                return (name, node)
            return (aspect, in_a[node]) if (aspect, in_a[node]) in self.paired else None

        def is_accounted_for(node: int) -> bool:
            return node not in in_a or in_a[node] in self.readers

        paired_layers = self.alignment.layer_pairs if name == "a" else self.alignment.reverse_layers
        touched = {node for _, node in self.paired}
        for node, operands in enumerate(side.form.operands):
            if node in in_a and in_a[node] not in touched:
                continue
            for _, source in operands:
                mine = member(node, Aspect.WIRING)
                if side.is_made_of_weights(source):
                    mine = member(node, Aspect.WEIGHTS) or mine
                theirs = member(source, Aspect.WIRING)
                if mine and theirs and is_accounted_for(node) == is_accounted_for(source):
                    self.groups.join(mine, theirs)
            layer = side.layer_of.get(node)
            if node not in in_a and layer is not None and layer not in paired_layers:
                self.groups.join((name, node), (name, "layer", layer))

    def _join_endings(self) -> None:
        """Joins a removed last op with the added one that replaces it. They share no reader."""
        read = {self.groups.root(member) for member in self.paired}
        endings: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for name, side, nodes in (("a", self.a, self.removed), ("b", self.b, self.added)):
            for node in nodes:
                if self.groups.root((name, node)) not in read:
                    for _, at in side.form.operands[node]:
                        source = at if name == "a" else self.alignment.reverse.get(at, -1)
                        endings[source].append((name, node))
        for source, members in endings.items():
            if source in self.pairs and members[0][0] != members[-1][0]:
                for member in members:
                    self.groups.join(member, members[0])

    def _join_inner_wiring(self) -> None:
        """Joins the ops of a layer that now read other ops of that layer, in all of its sites."""
        for aspect, node in self.paired:
            if aspect is Aspect.WIRING and is_rewired_inside(self.alignment, node):
                self.groups.join((aspect, node), (aspect, "inside", self.a.layer_of[node]))

    def _join_moves(self) -> None:
        rewired = [n for aspect, n in self.paired if aspect is Aspect.WIRING]
        moves = moved_layers(self.alignment, (n for n in rewired if n not in self.readers))
        for layer, nodes in moves.items():
            for node in nodes:
                self.groups.join((Aspect.WIRING, node), ("moved", layer))

    def _join_fields(self) -> None:
        """Joins the sizes of one layer, and its settings. Outside layers, joins ops that touch."""
        a, b = self.a, self.b
        for aspect, node in self.paired:
            if aspect not in (Aspect.SIZE, Aspect.SETTING):
                continue
            mine, theirs = a.layer_of.get(node), b.layer_of.get(self.pairs[node])
            if mine is not None:
                self.groups.join((aspect, node), (aspect, "a", mine))
            if theirs is not None:
                self.groups.join((aspect, node), (aspect, "b", theirs))
            if mine is None and theirs is None and aspect is Aspect.SETTING:
                for _, source in a.form.operands[node]:
                    if (aspect, source) in self.paired and self._in_no_layer(source):
                        self.groups.join((aspect, node), (aspect, source))
                for part in _dropout_parts_after(a, node):
                    self.groups.join((aspect, node), (aspect, "dropout", part))

    def _join_dtypes(self) -> None:
        """One switch of precision is one edit. A default goes with the dtype that it stands for."""
        nodes = [node for aspect, node in self.paired if aspect is Aspect.DTYPE]
        fields = {node: self.paired[Aspect.DTYPE, node][0] for node in nodes}
        stated = [f for f in fields.values() if Default not in (type(f.before), type(f.after))]
        by_before, by_after = {f.key[1]: f for f in stated}, {f.key[2]: f for f in stated}
        for node, found in fields.items():
            if isinstance(found.before, Default):
                found = by_after.get(found.key[2], found)
            elif isinstance(found.after, Default):
                found = by_before.get(found.key[1], found)
            self.groups.join((Aspect.DTYPE, node), found.key[1:])

    def _in_no_layer(self, node: int) -> bool:
        return node not in self.a.layer_of and self.pairs[node] not in self.b.layer_of

    def _compare_outputs(self) -> None:
        a, b, reverse = self.a.form, self.b.form, self.alignment.reverse
        marked = {node for node in a.outputs if node in self.pairs}
        marked.update(reverse[node] for node in b.outputs if node in reverse)
        for node in sorted(marked):
            if result_ports(self.a, node) != result_ports(self.b, self.pairs[node]):
                self.paired[Aspect.OUTPUT, node] = []
        mine = [(node, port) for node, port in a.output_order if node in self.pairs]
        theirs = [(reverse[node], port) for node, port in b.output_order if node in reverse]
        common = set(mine).intersection(theirs)
        mine, theirs = ([out for out in order if out in common] for order in (mine, theirs))
        for first, second in zip_longest(mine, theirs):
            if first != second:
                member = Aspect.OUTPUT_ORDER, (first or second)[0]
                self.paired[member] = []
                self.groups.join(member, Aspect.OUTPUT_ORDER)


def _dropout_parts_after(side: Side, node: int) -> Iterator[int]:
    """A dropout's rate is in both its mask and its scale, which meet within two ops."""
    for _ in range(2):
        users = side.form.users[node]
        if len(users) != 1 or side.kind(users[0][1]) not in DROPOUT_PARTS:
            return
        node = users[0][1]
        yield node


def _weight_count(side: Side, node: int) -> int:
    return sum(side.is_weight(source) for _, source in side.form.operands[node])

"""Finds what differs between the two files outside their models, less what only follows.

One role is taken after another, in the order in which they depend on each other. An op that came or
went beside an earlier edit follows from that edit: a new layer brings its own gradients, slots and
initializers. So nothing is dropped unless something else is listed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tb_structview._analysis.results import Role
from tb_structview._compare.changes.outside.initializers import (
    follows_variable,
    initialized_variables,
)
from tb_structview._compare.changes.values import (
    Default,
    Field,
    FieldKind,
    Numbers,
    TensorShape,
    Value,
    changed_numbers,
    default_of,
    innermost,
    is_dtype,
    lengths_in,
    plain,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.matching.whole_graphs import CONTROL, WholeGraph
from tb_structview._graph import Attribute, Shape
from tb_structview._ops import OpKind
from tb_structview._walks import connected_groups

_FIRST = (Role.MODEL, Role.LOOM_WIRING, Role.INPUT, Role.LOSS, Role.STATE_UPDATE, Role.GRADIENT)
_LAST = (Role.OTHER, Role.INITIALIZER, Role.SAVER)
_ROLE_ORDER = (*_FIRST, *(role for role in Role if role not in _FIRST + _LAST), *_LAST)
# The framework writes these from the model and the loss. No author edits them by hand.
_DERIVED_ROLES = (Role.GRADIENT, Role.REPLICA, Role.LOOM_WIRING)
# In these, a kind of op that the other file lacks is its author's, even beside an earlier edit.
_AUTHORED_ROLES = (Role.INPUT, Role.LOSS, Role.OPTIMIZER, Role.SUMMARY, Role.ASSERTION, Role.SAVER)
# These hold the same few ops again for each weight or block.
_REPEATED_ROLES = (Role.OPTIMIZER, Role.OTHER)


class ChangedValue(NamedTuple):
    op: int
    other: int
    field: Field


@dataclass
class RoleDifferences:
    """What differs among the ops of one role. Pairs are (op of A, op of B)."""

    removed: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    values: list[ChangedValue] = field(default_factory=list)
    rewired: list[tuple[int, int]] = field(default_factory=list)
    reordered: list[tuple[int, int]] = field(default_factory=list)  # Their control edges differ.

    def __bool__(self) -> bool:
        return any((self.removed, self.added, self.values, self.rewired, self.reordered))

    def extend(self, other: "RoleDifferences") -> None:
        self.removed += other.removed
        self.added += other.added
        self.values += other.values
        self.rewired += other.rewired
        self.reordered += other.reordered


class Causes(NamedTuple):
    """What is listed already."""

    model: bool
    shapes: bool  # The model or the batch size differs.
    training: bool  # Another loss or optimizer, or other weights to train.
    weights: Collection[int]  # The ops of A that are no longer trained, or are now.

    @property
    def explained_roles(self) -> tuple[Role, ...]:
        """Those in which any difference only follows."""
        return _DERIVED_ROLES if self.shapes or self.training else ()


class DifferenceFinder:
    def __init__(
        self,
        alignment: Alignment,
        graphs: tuple[WholeGraph, WholeGraph],
        pairs: dict[int, int],
        causes: Causes,
    ) -> None:
        self.alignment, self.graphs, self.pairs, self.causes = alignment, graphs, pairs, causes
        self.reverse = {other: op for op, other in pairs.items()}
        self.in_model = set(alignment.a.form.ops), set(alignment.b.form.ops)
        # On each side, the ops that the roles so far have found to differ.
        self.edited = set(causes.weights), {pairs[op] for op in causes.weights if op in pairs}

    def by_role(self) -> dict[Role, RoleDifferences]:
        a, b = self.graphs
        found: dict[Role, RoleDifferences] = defaultdict(RoleDifferences)
        inputs = {item.tensor.op for item in b.analysis.model.inputs}
        for op in a.ops:
            if op not in self.pairs:
                found[a.analysis.roles[op]].removed.append(op)
        for other in b.compared:
            role = b.analysis.roles[other]
            if other not in self.reverse:
                found[role].added.append(other)
            else:
                self._compare(
                    self.reverse[other], other, found[Role.INPUT if other in inputs else role]
                )
        own: dict[Role, RoleDifferences] = {}
        for role in filter(found.__contains__, _ROLE_ORDER):
            if not self._role_follows(role, any(own.values())):
                own[role] = self._without_consequences(role, found[role], own)
            changed = [value[:2] for value in found[role].values] + found[role].rewired
            self.edited[0].update(found[role].removed, (op for op, _ in changed))
            self.edited[1].update(found[role].added, (other for _, other in changed))
        return {role: differences for role, differences in own.items() if differences}

    def _role_follows(self, role: Role, has_earlier_edit: bool) -> bool:
        if role is Role.SAVER and all(side.computations(role) for side in self.graphs):
            ends = zip(self.graphs, self.edited, strict=True)
            return any(not edited.isdisjoint(side.graph.variables) for side, edited in ends)
        return role in (_DERIVED_ROLES if has_earlier_edit else self.causes.explained_roles)

    def _compare(self, op: int, other: int, found: RoleDifferences) -> None:
        a, b = self.graphs
        mine = [(tag, self.pairs.get(source, ~source)) for tag, source in a.operands[op]]
        theirs = b.operands[other]
        if mine != theirs and sorted(mine) != sorted(theirs):
            is_control = {tag == CONTROL for tag, _ in set(mine) ^ set(theirs)} or {False}
            found.rewired += [(op, other)] * (False in is_control)
            found.reordered += [(op, other)] * (True in is_control)
        if a.labels[op] != b.labels[other]:
            found.values += [ChangedValue(op, other, item) for item in self._fields(op, other)]

    def _fields(self, op: int, other: int) -> Iterator[Field]:
        a, b = self.graphs
        if a.types[op] != b.types[other]:
            yield Field(FieldKind.TYPE, "op", a.types[op], b.types[other])
        elif a.graph.details.stored(op) and b.graph.details.stored(other):  # Not made by importing.
            for found in attribute_fields(a.attributes(op), b.attributes(other)):
                if isinstance(found.before, Default):
                    found = replace(found, before=default_of(a.graph, op, found.name))
                if isinstance(found.after, Default):
                    found = replace(found, after=default_of(b.graph, other, found.name))
                yield found

    def _without_consequences(
        self, role: Role, found: RoleDifferences, listed: dict[Role, RoleDifferences]
    ) -> RoleDifferences:
        rewired = {op for op, _ in found.rewired}
        # Which gradient a step reads follows from which weights there are.
        reads_follow = role is Role.OPTIMIZER and (self.causes.model or self.causes.training)
        return RoleDifferences(
            self._own_ops(0, role, found.removed),
            self._own_ops(1, role, found.added),
            [
                value
                for value in found.values
                if not self._is_models(value)
                and not self._value_follows(role, value, value.op in rewired, listed)
            ],
            [
                pair
                for pair in found.rewired
                if not (reads_follow or self._edges_follow(*pair, False))
            ],
            [pair for pair in found.reordered if not self._edges_follow(*pair, True)],
        )

    def _own_ops(self, index: int, role: Role, ops: list[int]) -> list[int]:
        """Those of the unpaired ops whose connected group does not follow from an earlier edit."""
        side, edited = self.graphs[index], self.edited[index]
        if role is Role.MODEL and self.causes.model:
            # The model's own changes tell of these. Only copies are left.
            edited.update(set(side.analysis.model.ops).intersection(ops))
            ops = [op for op in ops if op not in edited]
        if role is Role.INITIALIZER:  # Large zeros are written with other ops than small ones.
            owners = self.initialized[index]
            ops = [op for op in ops if side.computes(op) or owners.get(op) not in edited]

        def neighbours(op: int) -> list[int]:
            return [at for _, at in side.operands[op] + side.users[op]]

        groups = connected_groups(ops, neighbours)
        return sorted(
            op
            for group in groups
            if not self._group_follows(
                index, role, group, {at for op in group for at in neighbours(op)}
            )
            for op in group
        )

    def _group_follows(self, index: int, role: Role, group: list[int], beside: set[int]) -> bool:
        side, causes = self.graphs[index], self.edited[index] & beside
        is_new = not side.types_computing(group) <= self.graphs[1 - index].computations(role)
        if role in _REPEATED_ROLES and self.causes.model and not is_new:
            return True
        weights = {op for op in beside if op in side.graph.variables and op in self.in_model[index]}
        if role is Role.OPTIMIZER and weights & causes:
            return True  # A new weight may need a step of another kind, as an embedding does.
        if role is Role.LOSS and not weights <= causes:
            return False  # A penalty on a weight that was there before.
        return bool(causes) and not (is_new and role in _AUTHORED_ROLES)

    def other_sources(self, op: int, other: int, control: bool) -> tuple[list[int], list[int]]:
        """What only the op of A reads, or with `control` waits for, and what only B's does."""
        a, b = self.graphs
        mine = {(tag, self.pairs.get(at, ~at)): at for tag, at in a.operands[op]}
        theirs = {(tag, at): at for tag, at in b.operands[other]}
        gone, come = (
            [at for edge, at in own.items() if (edge[0] == CONTROL) is control and edge not in rest]
            for own, rest in ((mine, theirs), (theirs, mine))
        )
        return gone, come

    def _edges_follow(self, op: int, other: int, control: bool) -> bool:
        """Whether the op merely reads what came, went or changed before it."""
        if self.causes.model and op in self.in_model[0] and not control:
            return True
        if control and self.graphs[0].analysis.flow.kinds[op] is OpKind.NO_OP:
            # A group of ops on two devices is written as a group of two groups.
            ends = zip(self.graphs, (op, other), (self.pairs, self.reverse), strict=True)
            if any(at not in paired for side, end, paired in ends for _, at in side.users[end]):
                return True
        return any(
            at not in (self.pairs, self.reverse)[index]
            or (
                self.causes.model
                and (
                    at in self.edited[index] or self.graphs[index].analysis.roles[at] is Role.MODEL
                )
            )
            for index, sources in enumerate(self.other_sources(op, other, control))
            for at in sources
        )

    def _is_models(self, value: ChangedValue) -> bool:
        """Whether the model's own changes tell of it. They leave out only the options."""
        a, b = self.graphs
        if not (self.causes.model and value.op in self._model_ops):
            return False
        options = a.graph.details.options(value.op), b.graph.details.options(value.other)
        return not any(value.field.name in side for side in options)

    @cached_property
    def _model_ops(self) -> set[int]:
        model = self.graphs[0].analysis.model
        return self.in_model[0].union(model.ops) - {item.tensor.op for item in model.inputs}

    def _value_follows(
        self, role: Role, value: ChangedValue, is_rewired: bool, listed: dict[Role, RoleDifferences]
    ) -> bool:
        before, after = plain(value.field.before), plain(value.field.after)
        items = [item for side in (before, after) for item in lengths_in(side)]
        is_typed = any(map(is_dtype, items))
        is_count = type(before) is type(after) is int
        if (is_rewired and (is_typed or is_count)) or (is_typed and self.causes.model):
            return True  # The number and the dtypes of an op's operands are attributes too.
        if role is Role.OTHER and self.causes.model and self._is_call_on_weights(value):
            return True
        if role is Role.INITIALIZER and (owner := self.initialized[0].get(value.op)) is not None:
            stored = [side.graph.variables for side in self.graphs]
            if owner in self.edited[0] and follows_variable(
                stored[0][owner], stored[1].get(self.pairs.get(owner, -1)), before, after
            ):
                return True
            # Adam keeps the powers of beta1 in a variable that starts at beta1.
            mirrored = (item.field.key[1:] for found in listed.values() for item in found.values)
            if owner not in self.in_model[0] and value.field.key[1:] in mirrored:
                return True
        if not self.causes.shapes or value.field.kind is FieldKind.TYPE:
            return False
        if isinstance(before, int | float) and isinstance(after, int | float):
            return (before, after) in self._changed_lengths
        return _holds_lengths(before, after)

    def _is_call_on_weights(self, value: ChangedValue) -> bool:
        """A SavedModel's saver and its further signatures are functions of the model's weights."""
        graph = self.graphs[0].graph
        weights = self.in_model[0].intersection(graph.inputs[value.op]) & graph.variables.keys()
        return bool(weights) and self.graphs[0].analysis.flow.kinds[value.op] is OpKind.OPAQUE

    @cached_property
    def initialized(self) -> list[dict[int, int]]:
        """On each side, from each op of an initializer to the variable that it gives a value."""
        return [initialized_variables(side) for side in self.graphs]

    @cached_property
    def _changed_lengths(self) -> set[Numbers]:
        a, b = self.alignment.a, self.alignment.b
        shapes = {(a.shape(node), b.shape(other)) for node, other in self.alignment.pairs.items()}
        shapes.add(((a.form.batch or -1,), (b.form.batch or -1,)))
        return {pair for x, y in shapes for pair in changed_numbers(x, y)}


def attribute_fields(
    mine: Mapping[str, Attribute], theirs: Mapping[str, Attribute]
) -> Iterator[Field]:
    """Where "optimizer" is replaced, members such as "optimizer.beta_1" are not listed too."""
    replaced: list[str] = []
    for key in sorted(mine.keys() | theirs.keys()):
        before: Value = mine.get(key, Default())
        after: Value = theirs.get(key, Default())
        is_shared = key in mine and key in theirs
        is_implied = is_dtype(before) or is_dtype(after)  # Only some writers state an operand's.
        if not is_shared and (is_implied or key.startswith(tuple(replaced))):
            continue
        if key == "shape" and isinstance(before, tuple | None) and isinstance(after, tuple | None):
            before, after = (TensorShape(_as_shape(shape)) for shape in (before, after))
        for name, first, second in innermost(key, before, after):
            replaced.append(f"{key}.")
            yield Field(FieldKind.SETTING, name, first, second)


def _as_shape(value: tuple[object, ...] | None) -> Shape | None:
    return None if value is None else tuple(x if isinstance(x, int) else None for x in value)


def _holds_lengths(before: Value, after: Value) -> bool:
    """Whether both are shapes, lists of lengths, or tensors of two shapes."""
    mine, theirs = lengths_in(before), lengths_in(after)
    is_whole = all(item is None or type(item) is int for item in mine + theirs)
    return is_whole and mine != theirs

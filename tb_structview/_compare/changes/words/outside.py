"""The sentence for each edit outside the model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from tb_structview._analysis.results import Role
from tb_structview._compare.changes.fields import UNNAMED
from tb_structview._compare.changes.outside.differences import (
    ChangedValue,
    DifferenceFinder,
    RoleDifferences,
)
from tb_structview._compare.changes.outside.edits import OutsideEdit, Topic, option_topic
from tb_structview._compare.changes.readings.places import scope_places
from tb_structview._compare.changes.values import Default, Field, FieldKind
from tb_structview._compare.changes.words.names import brief_list, name_list, places_text
from tb_structview._compare.changes.words.values import evidence_text, field_text
from tb_structview._compare.results import MAX_DIFFERENCES, Change, Difference, Part
from tb_structview._names import last_part, without_suffix
from tb_structview._ops import OpKind

_PARTS: dict[Role | Topic, Part] = {
    **dict.fromkeys((Role.LOSS, Topic.REGULARIZER), "loss"),
    **dict.fromkeys((Role.OPTIMIZER, Role.GRADIENT, Role.STATE_UPDATE), "training"),
    **dict.fromkeys((Topic.CONSTRAINT, Topic.TRAINABLE, Topic.STOPPED_GRADIENT), "training"),
    Role.INPUT: "input",
}
_KINDS: dict[Role | Topic, str] = {
    Role.INITIALIZER: "initializer",
    Topic.REGULARIZER: "regularizer",
    Topic.SEED: "seed",
}
_NOUNS: dict[Role | Topic, str] = {
    Role.MODEL: "the same computation, written differently",
    Role.OTHER: "other ops",
    Role.INITIALIZER: "initializer",
    Topic.REGULARIZER: "weight penalty",
    Topic.STOPPED_GRADIENT: "gradient flow",
    Topic.SEED: "random seeds",
}
_MAX_CLAUSES = 2
# What a framework calls a constant that its author did not name.
_AUTOMATIC_NAMES = ("const", "value", "values", "input", "initial_value")


def option_changes(fields: list[Field], skip_trainable: bool) -> Iterator[Change]:
    """For the options of a whole model, such as "optimizer.learning_rate"."""
    topics = {found: option_topic(found.name) for found in fields}
    is_compiled = any(Default() in (f.before, f.after) and f.name == "optimizer" for f in fields)
    for found, topic in topics.items():
        if (topic is Topic.TRAINABLE and skip_trainable) or (topic is Topic.OPTION and is_compiled):
            continue
        before, after = (evidence_text(value) for value in (found.before, found.after))
        owner, _, key = found.name.partition(".")
        message = f"{owner}: {field_text(found, key)}"
        if not key and Default() in (found.before, found.after):
            verb, value = ("added", after) if found.before == Default() else ("removed", before)
            message = f"{owner} {verb}: {value}"
        evidence = Difference(None, None, found.name, before, after)
        kind = _KINDS.get(topic, "changed")
        yield Change(_PARTS.get(topic, "other"), kind, message, differences=(evidence,))


class OutsideWords:
    def __init__(self, finder: DifferenceFinder) -> None:
        self.finder, self.graphs = finder, finder.graphs
        self.side = finder.alignment.b
        self._calls = [{last_part(s.graph.names[op]) for op in s.graph.calls} for s in self.graphs]

    @staticmethod
    def other_title(role: Role, before: str, after: str) -> Change:
        if before and after:
            return Change(_PARTS[role], "changed", f"{role.value}: {before} → {after}")
        verb = "added" if after else "removed"
        return Change(_PARTS[role], verb, f"{role.value} {verb}: {before or after}")

    def change(self, edit: OutsideEdit) -> Change:
        topic, found = edit.topic, edit.found
        layers = (
            self._layers(found) if topic is Role.INITIALIZER or isinstance(topic, Topic) else []
        )
        where, noun = places_text(scope_places(self.side, layers)), _NOUNS.get(topic, topic.value)
        clauses = list(
            dict.fromkeys([*self._ops(found), *self._values(found), *self._wiring(found)])
        )
        kind, subject, detail = "changed", noun, self._where_to_look(found)
        if found.reordered and len(clauses) == len(found.reordered):
            subject = "order of ops"
        elif (
            topic is not Role.INPUT
            and found.values
            and all(v.other in self.side.node_of for v in found.values)
        ):
            subject, detail = where or detail, ""  # The options of the model's own ops.
        elif where:
            subject, detail = f"{noun} of {where}", ""
        more = len(clauses) - _MAX_CLAUSES
        text = "; ".join(clauses[:_MAX_CLAUSES] + [f"{more:,} more"] * (more > 0))
        message = f"{subject}: {text}"
        if verb := self._came_or_went(edit):
            kind, message, detail = verb, f"{noun} {verb}", ""
        change = Change(_PARTS.get(topic, "other"), _KINDS.get(topic, kind), message, detail)
        names = tuple(self.side.layer(index).name for index in layers)
        return self.with_evidence(replace(change, layers_b=names), found)

    def _came_or_went(self, edit: OutsideEdit) -> str:
        """ "added" or "removed" if only one of the files has anything of the edit's role."""
        found = edit.found
        if bool(found.added) == bool(found.removed) or not isinstance(edit.topic, Role):
            return ""
        lacking = self.graphs[0 if found.added else 1]
        if edit.topic in (Role.MODEL, Role.OTHER) or lacking.computations(edit.topic):
            return ""
        return "added" if found.added else "removed"

    def _layers(self, found: RoleDifferences) -> list[int]:
        """Of B: those that hold the ops, or whose weights the ops initialize."""
        (mine, theirs), node_of = self.finder.initialized, self.side.node_of
        owners = [self.finder.pairs.get(mine.get(op, -1), -1) for op in found.removed]
        owners += [theirs.get(op, op) for op in (*found.added, *(v.other for v in found.values))]
        return self.side.layers(node_of[op] for op in owners if op in node_of)

    def _name(self, index: int, op: int) -> str:
        """Without the calls on the way to it, which its author did not name."""
        *scopes, own = self.graphs[index].graph.names[op].split("/")
        return "/".join([*(scope for scope in scopes if scope not in self._calls[index]), own])

    def _values(self, found: RoleDifferences) -> Iterator[str]:
        for value in islice(found.values, MAX_DIFFERENCES):
            name = self._value_name(value)
            if value.field.kind is FieldKind.TYPE:
                words = self._word(0, value.op), self._word(1, value.other)
                yield " → ".join(words) if words[0] != words[1] else field_text(value.field, "")
            elif not (found.removed and found.added) or (
                # Among replaced ops, only a name can vouch that two values have one meaning.
                name != UNNAMED and self._name(0, value.op) == self._name(1, value.other)
            ):
                yield field_text(value.field, name)

    def _value_name(self, value: ChangedValue) -> str:
        """A constant's own name if it tells anything, as "learning_rate" does and "y" does not."""
        side, op = self.graphs[1], value.other
        if op in self.side.node_of or "seed" in value.field.name:
            return value.field.name
        if op in side.graph.variables or side.analysis.flow.kinds[op] is OpKind.INPUT:
            return f"{self._name(1, op)} {value.field.name}"
        if side.analysis.flow.kinds[op] is not OpKind.CONST:
            return f"{self._word(1, op)} {value.field.name}"
        name = without_suffix(last_part(side.graph.names[op]))
        return UNNAMED if len(name) == 1 or name.lower() in _AUTOMATIC_NAMES else name

    def _word(self, index: int, op: int) -> str:
        side = self.graphs[index]
        stored = side.graph.variables.get(op)
        return f"variable {stored.name}" if stored else side.analysis.flow.specs[op].word

    def _ops(self, found: RoleDifferences) -> Iterator[str]:
        """By how many of each type there are more or fewer."""
        ends = list(enumerate((found.removed, found.added)))
        telling = [(i, [*filter(self.graphs[i].computes, ops)]) for i, ops in ends]
        before, after = (
            Counter(self._word(index, op) for op in ops)
            for index, ops in (telling if any(ops for _, ops in telling) else ends)
        )
        gone, new = brief_list(before - after), brief_list(after - before)
        if gone and new:
            yield f"{gone} replaced by {new}"
        elif gone or new:
            yield f"{gone} removed" if gone else f"{new} added"
        elif before:
            yield f"{brief_list(before)} in another place"

    def _wiring(self, found: RoleDifferences) -> Iterator[str]:
        for _, other in () if found.removed or found.added else found.rewired:
            yield f"{self._name(1, other)} reads other operands"
        for op, other in found.reordered:
            gone, come = self._sources(op, other, control=True)
            state = "now" if come else "no longer"
            yield f"{self._name(1, other)} {state} waits for {come or gone}"

    def _sources(self, op: int, other: int, control: bool) -> list[str]:
        sides = enumerate(self.finder.other_sources(op, other, control))
        return [name_list(self._name(index, at) for at in sources) for index, sources in sides]

    def _where_to_look(self, found: RoleDifferences) -> str:
        """The first op that came or went, else those that hold the values."""
        for index, ops in ((1, found.added), (0, found.removed)):
            for op in filter(self.graphs[index].computes, ops):
                return self._name(index, op)
        return name_list(self._name(1, value.other) for value in found.values[:MAX_DIFFERENCES])

    def with_evidence(self, change: Change, found: RoleDifferences) -> Change:
        return replace(change, differences=tuple(islice(self._evidence(found), MAX_DIFFERENCES)))

    def _evidence(self, found: RoleDifferences) -> Iterator[Difference]:
        a, b = (side.graph for side in self.graphs)
        for op, other, item in found.values:
            yield Difference(op, other, item.name, *map(evidence_text, (item.before, item.after)))
        for name, pairs in (("inputs", found.rewired), ("control inputs", found.reordered)):
            for op, other in pairs:
                before, after = self._sources(op, other, pairs is found.reordered)
                yield Difference(op, other, name, before or None, after or None)
        yield from (Difference(op, None, "op", a.types[op], None) for op in found.removed)
        yield from (Difference(None, op, "op", None, b.types[op]) for op in found.added)

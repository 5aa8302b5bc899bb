"""Sorts the differences outside the model into edits, by what their author would call them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import Enum

from tb_structview._analysis.results import Role
from tb_structview._compare.changes.outside.differences import (
    ChangedValue,
    DifferenceFinder,
    RoleDifferences,
)
from tb_structview._compare.changes.values import Field, FieldKind, plain
from tb_structview._compare.matching.whole_graphs import WholeGraph
from tb_structview._graph import WEIGHT_ROLES
from tb_structview._ops import SUMS, OpKind
from tb_structview._walks import reach_within

_MAX_EDITS_OF_A_TOPIC = 4  # More are a rewrite, and are told as one.
_FLOAT32_DECIMALS = 6
# Their texts are tensor names, tags and messages.
_ROLES_THAT_QUOTE_NAMES = (Role.SAVER, Role.SUMMARY, Role.ASSERTION)
_QUOTED_TENSOR = re.compile(r"\(\S{1,300}:\d+\)")  # As in an assertion's "x (loss:0) = ".
# Where these differ and the model does not, it is only written in another way.
_SPELLING_ROLES = (Role.MODEL, Role.LOOM_WIRING)


class Topic(Enum):
    """What is no role of its own."""

    REGULARIZER = "regularizer"
    CONSTRAINT = "constraint"
    SEED = "seed"
    TRAINABLE = "trainable"
    STOPPED_GRADIENT = "stopped gradient"
    START_UP = "start-up ops"  # Those that run before training, and give no variable its value.
    OPTION = "option"


# By a word in the option's name. "kernel_initializer.seed" is a seed.
_OPTION_TOPICS: dict[str, Role | Topic] = {
    "seed": Topic.SEED,
    "initializer": Role.INITIALIZER,
    "regularizer": Topic.REGULARIZER,
    "constraint": Topic.CONSTRAINT,
    "trainable": Topic.TRAINABLE,
    "no_grad": Topic.STOPPED_GRADIENT,
    "optimizer": Role.OPTIMIZER,
    "loss": Role.LOSS,
    "metrics": Role.LOSS,
}


@dataclass
class OutsideEdit:
    topic: Role | Topic
    found: RoleDifferences
    # Only the spelling differs: copies, calls, quoted names. It is told if nothing else is.
    is_minor: bool


def option_topic(name: str) -> Role | Topic:
    return next((topic for word, topic in _OPTION_TOPICS.items() if word in name), Topic.OPTION)


def outside_edits(
    finder: DifferenceFinder, by_role: dict[Role, RoleDifferences]
) -> Iterator[OutsideEdit]:
    graphs, names = finder.graphs, [side.graph.names for side in finder.graphs]
    # An op that came or went may have held a name that a message quotes.
    is_renamed = len({*map(len, names), len(finder.pairs)}) > 1 or any(
        names[0][op] != names[1][other] for op, other in finder.pairs.items()
    )
    penalties = [_weight_penalties(side) for side in graphs]
    edits: dict[tuple[Role | Topic, bool], dict[Hashable, RoleDifferences]] = defaultdict(dict)

    def part(topic: Role | Topic, is_minor: bool, key: Hashable) -> RoleDifferences:
        # One initializer is several ops and numbers, and these differ from layer to layer.
        is_whole = is_minor or topic in (Role.INITIALIZER, Topic.SEED)
        return edits[topic, is_minor].setdefault(None if is_whole else key, RoleDifferences())

    for role, found in by_role.items():
        for index, ops in enumerate((found.removed, found.added)):
            # The sum that takes in a penalty is part of it.
            rest = (op for op in ops if op not in penalties[index] and graphs[index].computes(op))
            kinds = {graphs[index].analysis.flow.kinds[op] for op in rest}
            if kinds <= SUMS | {OpKind.SUM} and not penalties[index].isdisjoint(ops):
                penalties[index].update(ops)
            for op in ops:
                topic = _topic(graphs[index], role, op, penalties[index])
                if role is Role.INITIALIZER and op not in finder.initialized[index]:
                    topic = Topic.START_UP
                edit = part(topic, topic in (*_SPELLING_ROLES, Topic.START_UP), "ops")
                (edit.added if index else edit.removed).append(op)
        # Where ops both came and went, equal places are chance, and a value is no edit of its own.
        is_rewritten = role is not Role.MODEL and all(
            any(map(side.computes, ops))
            for side, ops in zip(graphs, (found.removed, found.added), strict=True)
        )
        for value in found.values:
            topic = _topic(graphs[1], role, value.other, penalties[1])
            is_positional = value.field.name in graphs[1].graph.dialect.positional_options
            is_minor = role is Role.MODEL or is_positional
            if _is_option(graphs, value) and (role is Role.MODEL or "seed" in value.field.name):
                topic, is_minor = (
                    option_topic(value.field.name),
                    is_positional,
                )
            elif _quotes_names(graphs[1], role, value):
                if is_renamed:
                    continue
                is_minor = role is Role.SAVER
            is_replacement = is_rewritten or value.field.kind is FieldKind.TYPE
            part(
                topic, is_minor, "ops" if is_replacement else _likeness(value.field)
            ).values.append(value)
        # A saver sorts its variables by name, and a Loom its blocks.
        if not (is_renamed and role in (Role.SAVER, *_SPELLING_ROLES)):
            for pair in found.rewired:
                is_minor = role in _SPELLING_ROLES or not graphs[1].computes(pair[1])
                part(role, is_minor and role is not Role.LOSS, "ops").rewired.append(pair)
        for op, other in found.reordered:
            gone, come = finder.other_sources(op, other, control=True)
            ends = zip(graphs, (gone, [other, *come]), strict=True)
            is_minor = all(side.is_plumbing(at) for side, ops in ends for at in ops)
            part(role, is_minor, "order").reordered.append((op, other))
    for (topic, is_minor), parts in edits.items():
        for found in _at_most_a_few(list(parts.values())):
            yield OutsideEdit(topic, found, is_minor or _is_plumbing(graphs, topic, found))


def _likeness(found: Field) -> Hashable:
    """A rate and its complement are one setting: a new beta changes both beta and 1 - beta."""
    before, after = plain(found.before), plain(found.after)
    if not (isinstance(before, float) and isinstance(after, float) and 0 < before < 1):
        return found
    pair = (1 - before, 1 - after) if before > 0.5 else (before, after)
    return found.name, round(pair[0], _FLOAT32_DECIMALS), round(pair[1], _FLOAT32_DECIMALS)


def _topic(side: WholeGraph, role: Role, op: int, penalties: set[int]) -> Role | Topic:
    if side.types[op] in side.graph.dialect.gradient_stops and role is Role.MODEL:
        return Topic.STOPPED_GRADIENT
    return Topic.REGULARIZER if op in penalties else role


def _weight_penalties(side: WholeGraph) -> set[int]:
    """The ops of the loss that are made of weights and no data, with their constants."""
    analysis, flow = side.analysis, side.analysis.flow
    loss = {op for op, role in enumerate(analysis.roles) if role is Role.LOSS}
    weights = [op for v in analysis.variables if v.role in WEIGHT_ROLES for op in v.ops]
    penalties = reach_within([*weights, *analysis.model.weighted], flow.consumers, loss) & loss
    penalties -= reach_within(analysis.model.varying, flow.consumers, loss)
    return penalties | {at for op in penalties for at in flow.inputs[op] if at in loss}


def _is_option(graphs: tuple[WholeGraph, WholeGraph], value: ChangedValue) -> bool:
    ends = zip(graphs, (value.op, value.other), strict=True)
    return any(value.field.name in side.graph.details.options(op) for side, op in ends)


def _quotes_names(side: WholeGraph, role: Role, value: ChangedValue) -> bool:
    text = plain(value.field.after)
    if role not in _ROLES_THAT_QUOTE_NAMES:
        return isinstance(text, str) and bool(
            _QUOTED_TENSOR.search(text) or _is_listing(side, text)
        )
    constant = side.graph.details.constant(value.other)
    return constant.dtype == "string" if constant else isinstance(text, str)


def _is_listing(side: WholeGraph, text: str) -> bool:
    """A checkpoint's table of contents is binary, and names every variable."""
    names = [variable.name for variable in side.graph.variables.values()]
    return bool(names) and not text.isprintable() and all(name in text for name in names)


def _at_most_a_few(parts: list[RoleDifferences]) -> list[RoleDifferences]:
    if len(parts) <= _MAX_EDITS_OF_A_TOPIC:
        return parts
    whole = RoleDifferences()
    for found in parts:
        whole.extend(found)
    return [whole]


def _is_plumbing(
    graphs: tuple[WholeGraph, WholeGraph], topic: Role | Topic, found: RoleDifferences
) -> bool:
    """Whether all that came or went only hands values on."""
    if found.values or found.rewired or found.reordered or topic is Topic.STOPPED_GRADIENT:
        return False
    ends = zip(graphs, (found.removed, found.added), strict=True)
    if topic is Role.OTHER:
        return not any(side.computes(op) for side, ops in ends for op in ops)
    return all(side.is_plumbing(op) for side, ops in ends for op in ops)

"""Compares two live models in their other mode too, which is where dropout shows.

Fingerprints cover only the mode that was asked for, as they always have. A description keeps the
other mode's beside it, and one that lacks it is judged without.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from tb_structview._analysis import analyse
from tb_structview._analysis.caching import once_per_analysis
from tb_structview._analysis.results import Analysis
from tb_structview._compare import verdict
from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._compare.changes.words.names import brief_list
from tb_structview._compare.dropouts import Dropout, dropout_changes, find_dropouts, rate_changes
from tb_structview._compare.results import Change, Comparison
from tb_structview._graph import Mode, OpGraph
from tb_structview._names import parent_scope
from tb_structview._ops import NOISE, OpKind
from tb_structview._wording import counted

_STORED_UNADJUSTED = (
    "Training is not compared: the description was stored by release 0.2, which switched frozen "
    "modules back to training. Store it again."
)


class ModeSummary(NamedTuple):
    """What a description keeps of the other mode."""

    mode: Mode
    fingerprint: str
    dropouts: tuple[Dropout, ...]  # In flow order. Only those that the first mode does not show.
    is_adjusted: bool | None = None  # As `OpGraph.is_training_adjusted`. None from release 0.2.


def in_other_mode(analysis: Analysis) -> Analysis:
    return _other_analysis(analysis) or analysis


@once_per_analysis
def _other_analysis(analysis: Analysis) -> Analysis | None:
    other = analysis.graph.other_mode
    return analyse(other.graph(), analysis.scope) if other and other.graph else None


def summarize_mode(analysis: Analysis) -> ModeSummary | None:
    if (other := analysis.graph.other_mode) is None:
        return None
    return ModeSummary(
        other.mode,
        fingerprint(in_other_mode(analysis)),
        _hidden_dropouts(analysis),
        analysis.graph.is_training_adjusted,
    )


def compare(a: Analysis, b: Analysis) -> Comparison:
    """Compares the models, and in their other mode too if both graphs hold it."""
    first = verdict.compare(a, b)
    mode_a, mode_b = a.graph.other_mode, b.graph.other_mode
    if not mode_a or not mode_b or mode_a.mode is not mode_b.mode or first.verdict == "undecided":
        return first
    if mode_a.graph is None and mode_b.graph is None:
        return first
    dropouts = _hidden_dropouts(a), _hidden_dropouts(b)
    others = in_other_mode(a), in_other_mode(b)
    if first.is_same:
        second = verdict.compare(*others)
        if second.verdict == "undecided":
            return replace(first, verdict="undecided", reason=second.reason)
        if second.verdict != "identical":
            first = replace(first, verdict="same-model")
        changes = [] if second.is_same else dropout_changes(*dropouts)
        found = list(second.changes)
    else:
        # A block that is added brings its dropout along.
        changes = rate_changes(*dropouts) if len(dropouts[0]) == len(dropouts[1]) else []
        found = _edits_to_other_mode_alone(a, b)
    listed = {change.message for change in first.changes}
    told = {dropout.name for side in dropouts for dropout in side} if changes else set()
    for change in found:
        names = [others[0].graph.names[op] for op in change.ops_a]
        names += [others[1].graph.names[op] for op in change.ops_b]
        is_dropout = bool(told and names) and _all_under(names, told, a)
        if change.message not in listed and not is_dropout:
            changes.append(_moved(change, (others[0], a), (others[1], b)))
    return _with_changes(first, changes, mode_a.mode)


def _edits_to_other_mode_alone(a: Analysis, b: Analysis) -> list[Change]:
    """Any other edit to the model shows in both modes, which may put it into other words."""
    ours, theirs = _ops_of_other_mode_alone(a), _ops_of_other_mode_alone(b)
    if not ours and not theirs:
        return []
    # Drop rates follow from the depth, and a new norm brings the updates of its statistics.
    has_same_parts = len(a.variables) == len(b.variables)
    others, found = (in_other_mode(a), in_other_mode(b)), []
    for change in verdict.compare(*others).changes:
        if change.part != "model":
            found += [change] if has_same_parts else []
        elif ours.issuperset(change.ops_a) and theirs.issuperset(change.ops_b):
            found += [change] if has_same_parts or change.kind != "changed" else []
    told = {op for c in found for op in c.ops_a}, {op for c in found for op in c.ops_b}
    return found + _first_noise(others, (ours, theirs), told)


def _first_noise(
    sides: tuple[Analysis, Analysis],
    own: tuple[set[int], set[int]],
    told: tuple[set[int], set[int]],
) -> list[Change]:
    """Stochastic depth that came with a layer beside it is one edit with that layer."""
    kinds = NOISE | {OpKind.OPAQUE}  # Such as a Bernoulli draw.
    before, after = (
        tuple(op for op in side.flow.ops_of(kinds) if op in ops and op in side.model.op_set)
        for side, ops in zip(sides, own, strict=True)
    )
    if bool(before) == bool(after) or told[0].intersection(before) or told[1].intersection(after):
        return []
    kind, side, ops = ("added", sides[1], after) if after else ("removed", sides[0], before)
    words = brief_list(side.flow.specs[op].word for op in ops)
    message = f"{words} {kind} in {counted(len(ops), 'place')}"
    return [Change("model", kind, message, ops_a=before, ops_b=after)]


def _ops_of_other_mode_alone(analysis: Analysis) -> set[int]:
    """Without dropouts. Each mode numbers its names anew, so an op goes by where it is written."""

    def places(graph: OpGraph) -> list[object]:
        return [
            (parent_scope(name), graph.types[op], graph.source_lines.get(op))
            for op, name in enumerate(graph.names)
        ]

    other = in_other_mode(analysis)
    written, dropouts = places(other.graph), {each.name for each in find_dropouts(other)}
    more = Counter(written) - Counter(places(analysis.graph))
    return {
        op
        for op, place in enumerate(written)
        if place in more
        and other.flow.kinds[op] is not OpKind.DROPOUT
        and not _all_under([other.graph.names[op]], dropouts, other)
    }


def trains_otherwise_since_stored(a: ModeSummary, b: ModeSummary) -> bool:
    """Whether one keeps modules frozen, and release 0.2, which never did, stored the other."""
    return {a.is_adjusted, b.is_adjusted} == {None, True}


def with_stored_mode(first: Comparison, a: ModeSummary | None, b: ModeSummary | None) -> Comparison:
    if not a or not b or a.mode is not b.mode or a.fingerprint == b.fingerprint:
        return first
    if trains_otherwise_since_stored(a, b):
        return replace(first, caveats=(*first.caveats, _STORED_UNADJUSTED))
    if not first.is_same:
        is_comparable = first.verdict == "different" and len(a.dropouts) == len(b.dropouts)
        return _with_changes(
            first, rate_changes(a.dropouts, b.dropouts) if is_comparable else [], a.mode
        )
    changes = dropout_changes(a.dropouts, b.dropouts)
    return _with_changes(
        first, changes or [Change("model", "changed", "the model differs")], a.mode
    )


def _with_changes(first: Comparison, changes: list[Change], mode: Mode) -> Comparison:
    if not changes:
        return first
    told = [replace(change, message=f"{change.message}, in {mode.value}") for change in changes]
    every = sorted((*first.changes, *told), key=lambda change: change.part != "model")
    first = replace(first, changes=tuple(every))
    return replace(first, verdict="different") if every[0].part == "model" else first


def _hidden_dropouts(analysis: Analysis) -> tuple[Dropout, ...]:
    shown = find_dropouts(analysis)
    hidden = find_dropouts(in_other_mode(analysis))
    for dropout in shown:
        if dropout in hidden:
            hidden.remove(dropout)
    return tuple(hidden)


def _all_under(names: list[str], scopes: set[str], analysis: Analysis) -> bool:
    separator = analysis.graph.dialect.scope_separator
    prefixes = tuple(scope + separator for scope in scopes)
    return all(f"{name}/".replace("/", separator).startswith(prefixes) for name in names)


def _moved(change: Change, *sides: tuple[Analysis, Analysis]) -> Change:
    """Points at the ops of the same names in the first mode, which is the one that is drawn."""
    a, b = ({name: op for op, name in enumerate(first.graph.names)} for _, first in sides)
    (other_a, _), (other_b, _) = sides

    def in_a(op: int | None) -> int | None:
        return None if op is None else a.get(other_a.graph.names[op])

    def in_b(op: int | None) -> int | None:
        return None if op is None else b.get(other_b.graph.names[op])

    return replace(
        change,
        ops_a=tuple(op for op in map(in_a, change.ops_a) if op is not None),
        ops_b=tuple(op for op in map(in_b, change.ops_b) if op is not None),
        differences=tuple(
            replace(each, op_a=in_a(each.op_a), op_b=in_b(each.op_b)) for each in change.differences
        ),
    )

"""Cuts the repeats of two graphs at the same places, so that an edited step stands alone."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby

from tb_structview._analysis.results import Repeat
from tb_structview._compare.results import Change

# The kind of change that lengthens or shortens a repeat and leaves its steps alike.
STEPS = "steps"


def cut_repeats(
    own: Sequence[Repeat],
    other: Sequence[Repeat],
    partners: dict[int, int],
    edits: Sequence[tuple[Change, Sequence[int]]],
) -> tuple[Repeat, ...]:
    """One side's repeats, given its ops' partners on the other side, and its ops in each change."""
    own_holders, other_holders = _holders(own), _holders(other)
    edits_of: dict[int, set[int]] = defaultdict(set)
    for number, (change, ops) in enumerate(edits):
        if change.kind != STEPS:
            for op in ops:
                edits_of[op].add(number)
    runs = []
    for index, repeat in enumerate(own):
        labels: list[Hashable] = []
        for number, step in enumerate(repeat.steps):
            touched = frozenset(edit for op in step for edit in edits_of.get(op, ()))
            votes = Counter(
                _counterpart(own_holders[op].index(index), other_holders.get(partners[op], ()))
                for op in step
                if op in partners
            )
            if not votes:
                labels.append(touched or None)
            elif (counterpart := votes.most_common(1)[0][0]) is None:
                labels.append(number)  # Its partner is in no repeat, so it is drawn on its own too.
            else:
                labels.append((counterpart, touched))
        runs += _runs(repeat, labels)
    return tuple(runs)


def _holders(repeats: Sequence[Repeat]) -> dict[int, list[int]]:
    """The repeats around each op, outermost first."""
    holders: dict[int, list[int]] = {}
    for index, repeat in enumerate(repeats):
        for step in repeat.steps:
            for op in step:
                holders.setdefault(op, []).append(index)
    return holders


def _counterpart(depth: int, holders: Sequence[int]) -> int | None:
    return holders[depth] if depth < len(holders) else None


def _runs(repeat: Repeat, labels: list[Hashable]) -> list[Repeat]:
    """A step without a label is one that the other side lacks. It joins the run beside it."""
    current = next((label for label in labels if label is not None), None)
    for index, label in enumerate(labels):
        current = labels[index] = current if label is None else label
    runs = [
        tuple(step for _, step in run)
        for _, run in groupby(zip(labels, repeat.steps, strict=True), key=lambda pair: pair[0])
    ]
    return [replace(repeat, steps=steps) for steps in runs if len(steps) > 1]

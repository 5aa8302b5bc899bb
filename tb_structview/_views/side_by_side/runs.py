"""Cuts the repeats of two graphs at the same places, so that an edited step stands alone."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby

from tb_structview._analysis.results import Repeat
from tb_structview._compare.results import Change

# The kind of change that lengthens or shortens a repeat and leaves its steps alike.
STEPS = "steps"
# Such a change is to a repeat as a whole, whichever of its steps it names.
_WHOLE_REPEAT_KINDS = (STEPS, "sharing")
# The share of their ops that two steps must have in common to be counterparts.
_MIN_STEP_OVERLAP = 0.7


def cut_repeats(
    own: Sequence[Repeat],
    other: Sequence[Repeat],
    partners: dict[int, int],
    edits: Sequence[tuple[Change, Sequence[int]]],
) -> tuple[Repeat, ...]:
    """One side's repeats, given its ops' partners on the other side, and its ops in each change."""
    edits_of: dict[int, set[int]] = defaultdict(set)
    for number, (change, ops) in enumerate(edits):
        if change.kind not in _WHOLE_REPEAT_KINDS:
            for op in ops:
                edits_of[op].add(number)
    steps = _StepIndex(other, set(partners.values()))
    runs = []
    for repeat in own:
        labels: list[Hashable] = []
        for number, step in enumerate(repeat.steps):
            touched = frozenset(edit for op in step for edit in edits_of.get(op, ()))
            matched = [partners[op] for op in step if op in partners]
            if not matched:
                labels.append(touched or None)
            elif (counterpart := steps.repeat_with_step(matched)) is None:
                labels.append(number)  # Its partner is not a step, so it stands alone too.
            else:
                labels.append((counterpart, touched))
        runs += _runs(repeat, labels)
    return tuple(runs)


class _StepIndex:
    """The steps of the other side's repeats, by their matched ops."""

    def __init__(self, repeats: Sequence[Repeat], matched: set[int]) -> None:
        self._steps_of: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._sizes: Counter[tuple[int, int]] = Counter()
        for index, repeat in enumerate(repeats):
            for number, step in enumerate(repeat.steps):
                for op in matched.intersection(step):
                    self._steps_of[op].append((index, number))
                    self._sizes[index, number] += 1

    def repeat_with_step(self, ops: list[int]) -> int | None:
        """The repeat that has these ops, or nearly these, as one step."""
        votes = Counter(step for op in ops for step in self._steps_of.get(op, ()))
        for step, count in votes.most_common():
            if count >= _MIN_STEP_OVERLAP * max(len(ops), self._sizes[step]):
                return step[0]
        return None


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

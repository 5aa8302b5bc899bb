"""Checks candidate steps op by op, and cuts them into runs of steps that really are equal."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

from tb_structview._analysis.results import Flow
from tb_structview._ops import ARITHMETIC, REARRANGEMENTS, OpKind

Wired: TypeAlias = dict[int, int]  # A step's ops in flow order, numbered by `OpLabels.wired`.
Links: TypeAlias = set[tuple[int, int]]  # Which ops of a step read which of the step before.


def equal_stretches(
    flow: Flow, unweighted: set[int], wired: list[Wired]
) -> Iterator[tuple[int, list[list[int]]]]:
    """Each stretch of two or more steps: where it starts, and the ops of its steps.

    A stretch may start at the last step of the one before, if only their links differ.
    """
    bodies = [sorted(step.values()) for step in wired]
    links = [_links(flow, *pair) for pair in pairwise(wired)]
    first = 0
    while first < len(wired) - 1:
        stop = first + 1
        while (
            stop < len(wired) and bodies[stop] == bodies[first] and links[stop - 1] == links[first]
        ):
            stop += 1
        if stop < len(wired) and _ends_run(
            flow, unweighted, wired[first], wired[stop], links[first] ^ links[stop - 1]
        ):
            body = Counter(bodies[first]) & Counter(bodies[stop])
            yield first, _move_leads(wired[first : stop + 1], body)
            stop += 1
        elif stop - first > 1:
            yield first, [list(step) for step in wired[first:stop]]
        first = max(first + 1, stop - 1)


def _links(flow: Flow, earlier: Wired, later: Wired) -> Links:
    return {
        (number, earlier[source])
        for op, number in later.items()
        for source in flow.inputs[op]
        if source in earlier
    }


def _ends_run(flow: Flow, unweighted: set[int], first: Wired, last: Wired, unlinked: Links) -> bool:
    """Whether `last` can end the run, though it differs from the `first` step.

    An RNN step ends in the concat that prepares the next one. The last step lacks that concat,
    and may have further ops that prepare the head.
    """
    body = Counter(first.values())
    lacking = first.keys() - _take(first, Counter(last.values()))
    if not lacking <= unweighted:
        return False
    # A further sum of two of its values is a skip connection that the other steps lack.
    matched = set(_take(last, body))
    sums = (op for op in last.keys() - matched if flow.kinds[op] in ARITHMETIC)
    if any(len(matched.intersection(flow.inputs[op])) > 1 for op in sums):
        return False
    absent = {first[op] for op in lacking}
    if any(reader in body and reader not in absent for reader, _ in unlinked):
        return False
    computing = {flow.kinds[op] for op in lacking} - REARRANGEMENTS
    return not computing or computing <= _kinds_before(flow, unweighted, first)


def _kinds_before(flow: Flow, unweighted: set[int], step: Wired) -> set[OpKind]:
    """Of the ops that prepare a step. The search is short, since a residual stream has no end."""
    found = list(
        dict.fromkeys(
            s for op in step for s in flow.inputs[op] if s in unweighted and s not in step
        )
    )
    seen, most = set(found), len(found) + len(step)
    for op in found:  # Grows as it is read.
        if len(found) > most:
            break
        sources = [s for s in flow.inputs[op] if s in unweighted and s not in seen]
        seen.update(sources)
        found += sources
    return {flow.kinds[op] for op in found}


def _move_leads(wired: list[Wired], body: Counter[int]) -> list[list[int]]:
    """Gives the ops that prepare a step to that step, and trims what follows the last."""
    steps, leads = [], list[int]()
    for step in wired:
        kept = _take(step, body)
        steps.append(leads + kept)
        leads = sorted(step.keys() - kept)
    return steps


def _take(step: Wired, wanted: Counter[int]) -> list[int]:
    """The earliest ops whose numbers make up `wanted`, as far as they can."""
    left, taken = dict(wanted), []
    for op, number in step.items():
        if left.get(number):
            left[number] -= 1
            taken.append(op)
    return taken

"""Finds the periodic runs in a sequence of tokens."""

from collections import defaultdict
from typing import NamedTuple

# A period is the distance to one of a token's next few copies. Attention has four equal layers.
_COPIES_TRIED = 8


class Run(NamedTuple):
    start: int
    stop: int
    period: int


def periodic_runs(tokens: list[int], heads: list[int]) -> list[Run]:
    """The longest runs of at least two periods, each with its shortest period.

    A token stands for a site and the ops after it, a head for the site alone. The last period
    need only match in its heads, since different ops follow it.
    """
    places: dict[int, list[int]] = defaultdict(list)
    nth = []
    for index, head in enumerate(heads):
        nth.append(len(places[head]))
        places[head].append(index)
    runs: list[Run] = []
    active: list[Run] = []
    checked_until: dict[int, int] = {}
    for index, head in enumerate(heads):
        active = [run for run in active if run.stop > index]
        copies = places[head][nth[index] + 1 : nth[index] + 1 + _COPIES_TRIED]
        # Deep inside a run, with one copy in each period, there is no other period to find.
        if copies and any(
            copies[0] - index == run.period and 2 * copies[-1] - index < run.stop for run in active
        ):
            continue
        for copy in copies:
            period = copy - index
            if index < checked_until.get(period, 0) or any(
                period % run.period == 0 and copy + period < run.stop for run in active
            ):
                continue
            start, stop = index, copy
            while start > 0 and tokens[start - 1] == tokens[start - 1 + period]:
                start -= 1
            while stop < len(tokens) and tokens[stop] == tokens[stop - period]:
                stop += 1
            checked_until[period] = stop - period + 1
            last = min(stop + period, len(tokens))
            while stop < last and heads[stop] == heads[stop - period]:
                stop += 1
            if stop - start >= 2 * period:
                runs.append(Run(start, stop, period))
                active.append(runs[-1])
    return runs

"""Reachability, which most passes are made of."""

from collections.abc import Container, Iterable, Sequence


def reach(
    seeds: Iterable[int], neighbours: Sequence[Sequence[int]], avoid: Container[int] = ()
) -> set[int]:
    """The seeds, and every op that `neighbours` leads to from them without entering `avoid`."""
    found = set(seeds)
    pending = list(found)
    while pending:
        for op in neighbours[pending.pop()]:
            if op not in found and op not in avoid:
                found.add(op)
                pending.append(op)
    return found


def reach_within(
    seeds: Iterable[int], neighbours: Sequence[Sequence[int]], allowed: Container[int]
) -> set[int]:
    """The seeds, and every op that `neighbours` leads to from them through `allowed` alone."""
    found = set(seeds)
    pending = list(found)
    while pending:
        for op in neighbours[pending.pop()]:
            if op not in found and op in allowed:
                found.add(op)
                pending.append(op)
    return found

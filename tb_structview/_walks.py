"""Walks over a graph. None recurses, since a graph can be a million ops deep."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def reach(
    seeds: Iterable[int], neighbours: Sequence[Sequence[int]], avoid: Container[int] = ()
) -> set[int]:
    """The seeds, and every op that `neighbours` leads to from them without entering `avoid`."""
    found = set(seeds)
    pending = list(found)
    for reached in pending:  # Grows as it is read.
        for op in neighbours[reached]:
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
    for reached in pending:  # Grows as it is read.
        for op in neighbours[reached]:
            if op in allowed and op not in found:
                found.add(op)
                pending.append(op)
    return found


def postorder(roots: Iterable[Item], children: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """Everything reachable, once. An item follows its children, except those that close a cycle."""
    seen: set[Item] = set()
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, iter(children(root)))]
        while stack:
            for child in stack[-1][1]:
                if child not in seen:
                    seen.add(child)
                    stack.append((child, iter(children(child))))
                    break
            else:
                yield stack.pop()[0]


def connected_groups(
    items: Sequence[Item], neighbours: Callable[[Item], Iterable[Item]]
) -> Iterator[list[Item]]:
    """Divides `items` into the groups that links join. Each starts with its earliest item."""
    unseen = set(items)
    for first in items:
        if first in unseen:
            unseen.remove(first)
            group = [first]
            for item in group:  # Grows as it is read.
                for other in neighbours(item):
                    if other in unseen:
                        unseen.remove(other)
                        group.append(other)
            yield group

"""Pairs of indices from A to B."""

from collections.abc import Iterable
from typing import TypeVar

from tb_structview._compare.canonical.form import Edge

UNPAIRED = -1

_Item = TypeVar("_Item")


def same_operands(mine: list[Edge], theirs: list[Edge], pairs: dict[int, int]) -> bool:
    mapped = [(tag, pairs.get(source, UNPAIRED)) for tag, source in mine]
    return mapped == theirs or sorted(mapped) == sorted(theirs)


def one_to_one(candidates: Iterable[tuple[_Item, _Item]]) -> dict[_Item, _Item]:
    """Takes each pair in turn unless one of its ends is taken."""
    pairs: dict[_Item, _Item] = {}
    taken: set[_Item] = set()
    for first, second in candidates:
        if first not in pairs and second not in taken:
            pairs[first] = second
            taken.add(second)
    return pairs

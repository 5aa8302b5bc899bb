"""Pairs of indices from A to B."""

from collections.abc import Iterable

from tb_structview._compare.canonical.form import Edge

UNPAIRED = -1


def same_operands(mine: list[Edge], theirs: list[Edge], pairs: dict[int, int]) -> bool:
    mapped = [(tag, pairs.get(source, UNPAIRED)) for tag, source in mine]
    return mapped == theirs or sorted(mapped) == sorted(theirs)


def one_to_one(candidates: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Takes each pair in turn unless one of its ends is taken."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for first, second in candidates:
        if first not in pairs and second not in taken:
            pairs[first] = second
            taken.add(second)
    return pairs

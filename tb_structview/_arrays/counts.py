"""Counts that may be only a lower bound. Loading uses them, so NumPy is kept out of here."""

from collections.abc import Iterable
from dataclasses import dataclass

# Far above any model's count. A damaged file's sizes can multiply to more than a float holds.
_MOST = 10**30


@dataclass(slots=True, unsafe_hash=True)
class Count:
    """A number, or a lower bound on it. Never changed, but a frozen one is slow to make."""

    at_least: int = 0
    is_exact: bool = True

    @property
    def exact(self) -> int | None:
        return self.at_least if self.is_exact else None

    def __add__(self, other: "Count") -> "Count":
        return Count(self.at_least + other.at_least, self.is_exact and other.is_exact)

    def __mul__(self, other: "Count") -> "Count":
        return _bounded(self.at_least * other.at_least, self.is_exact and other.is_exact)


UNCOUNTED = Count(0, is_exact=False)


def product(lengths: Iterable[int | None]) -> Count:
    """An unknown length is at least 1."""
    total, is_exact = 1, True
    for length in lengths:
        if length is None:
            is_exact = False
        else:
            total *= length
    return _bounded(total, is_exact)


def _bounded(count: int, is_exact: bool) -> Count:
    return Count(count, is_exact) if count <= _MOST else Count(_MOST, is_exact=False)

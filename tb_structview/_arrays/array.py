"""What is known of a tensor without running the model, and the form of a rule that works it out.

A rule may assume that all is known and well-formed. Where it is not, the rule raises one of
`UNKNOWABLE`, as indexing or adding None does by itself, and its result is unknown.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tb_structview._arrays.counts import Count, product
from tb_structview._layer_specs import Lengths
from tb_structview._ops import OpSpec

# Integers and booleans are floats too, so that NaN can stand for an element that is not known.
Values: TypeAlias = NDArray[np.float64]
UNKNOWABLE = (ArithmeticError, LookupError, TypeError, ValueError)
# The mask of 2,048 positions. Nothing larger is ever worked out.
MAX_ELEMENTS = 2**22
_MAX_RANK = 32  # NumPy's.
_MAX_LENGTH = 2**53  # Floats hold integers exactly up to here.


class MismatchError(ValueError):
    """Two shapes would agree if one were `factor` times as large."""

    def __init__(self, factor: int) -> None:
        self.factor = factor


class Array:
    """Values are worked out only when asked for: few matter, such as a reshape's new lengths."""

    __slots__ = ("_compute", "_is_compact", "_shape", "multiply_adds")

    def __init__(
        self,
        shape: Iterable[int | None] | None,
        compute: Callable[[], Any] | None = None,
        multiply_adds: Count | None = None,  # What it took to make, if it is a product.
        is_compact: bool = False,  # `compute` gives compact values, so a large shape costs nothing.
    ) -> None:
        self._is_compact = is_compact
        self._shape = None if shape is None else tuple(shape)
        self._compute = compute
        self.multiply_adds = multiply_adds

    @property
    def shape(self) -> Lengths | None:
        return self._shape

    @property
    def lengths(self) -> Lengths:
        if (shape := self.shape) is None:
            raise ValueError("the rank is unknown")
        return shape

    @property
    def compact(self) -> Values:
        """The values, at length 1 along axes where they repeat. A mask is then one matrix."""
        try:
            if self._compute is not None and (self._is_compact or is_small(self.lengths)):
                return np.asarray(self._compute(), np.float64)
        except UNKNOWABLE:
            pass
        return np.asarray(np.nan)

    @property
    def values(self) -> Values:
        if not is_small(self.lengths):
            raise ValueError("too large")
        return np.broadcast_to(self.compact, all_known(self.lengths))

    def integers(self) -> Lengths:
        """Flat, with None for each that is unknown."""
        return tuple(None if v != v else int(v) for v in self.values.ravel().tolist())

    def known_integers(self) -> tuple[int, ...]:
        return all_known(self.integers())

    def integer(self) -> int | None:
        (only,) = self.integers()
        return only


UNKNOWN = Array(None)


def all_known(lengths: Iterable[int | None]) -> tuple[int, ...]:
    listed: tuple[Any, ...] = tuple(lengths)
    if None in listed:
        raise ValueError("a length is unknown")
    return listed


def is_small(lengths: Iterable[int | None]) -> bool:
    return product(all_known(lengths)).at_least <= MAX_ELEMENTS


def is_sound(lengths: Lengths) -> bool:
    """Whether a tensor could have them. A damaged file can make a rule give anything."""
    return len(lengths) <= _MAX_RANK and all(
        n is None or (type(n) is int and 0 <= n < _MAX_LENGTH) for n in lengths
    )


def literal(value: Any) -> Array:
    """A number or a sequence of them, in which None is unknown."""
    return Array((len(value),) if isinstance(value, tuple | list) else (), lambda: value)


class Call(Protocol):
    """One op, as a rule sees it."""

    @property
    def spec(self) -> OpSpec: ...

    @property
    def operands(self) -> Sequence[Array]: ...

    @property
    def attributes(self) -> Mapping[str, Any]: ...

    @property
    def name(self) -> str: ...

    @property
    def dtype(self) -> str | None: ...

    def stated(self, port: int = 0) -> Lengths | None:
        """The shape that the file gives to a result."""

    def source(self, slot: int) -> "Call":
        """The op that gives an operand."""


# It gives the op's results, or only the first.
Rule: TypeAlias = Callable[[Call], Array | Sequence[Array]]


def by_type(rules: Mapping[str, Rule]) -> dict[str, Rule]:
    """A key may list several op types between spaces."""
    return {name: rule for names, rule in rules.items() for name in names.split()}

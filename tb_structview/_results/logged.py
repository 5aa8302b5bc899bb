"""What event files hold besides graphs."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from operator import le
from typing import NamedTuple, TypeAlias

Hparam: TypeAlias = bool | int | float | str


@dataclass
class Series:
    """A tag's values in the order written. Arrays take a fifth of the memory of lists."""

    steps: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    width: int = 1  # Values for each step: one scalar, or a histogram's `Statistics`.

    def append(self, step: int, *values: float) -> None:
        self.steps.append(step)
        self.values.extend(values)

    def drop_from(self, step: int) -> None:
        kept = bisect_left(self.steps, step)
        del self.steps[kept:], self.values[kept * self.width :]


class Statistics(NamedTuple):
    """One histogram."""

    low: float
    high: float
    mean: float
    deviation: float
    elements: float  # Zero where the writer counted none, as Keras does for NaN.

    @property
    def size(self) -> float:
        """The root mean square."""
        return math.hypot(self.mean, self.deviation)

    @property
    def is_finite(self) -> bool:
        return all(map(math.isfinite, self))


def statistics_of(series: Series) -> list[Statistics]:
    values, width = series.values, series.width
    return [Statistics(*values[at : at + width]) for at in range(0, len(values), width)]


class OpCost(NamedTuple):
    """Summed over an op's executions, so over a loop's trips."""

    micros: float = 0.0
    allocated_bytes: int = 0

    def plus(self, other: "OpCost") -> "OpCost":
        return OpCost(self.micros + other.micros, self.allocated_bytes + other.allocated_bytes)


@dataclass(frozen=True)
class Profile:
    name: str
    step: int | None  # None for a profiler's capture, which can span several steps.
    ops: dict[str, OpCost]  # By the name that the op ran under.


@dataclass
class Logged:
    """The contents of one file, or of the files of one folder."""

    scalars: dict[str, Series] = field(default_factory=dict)
    histograms: dict[str, Series] = field(default_factory=dict)
    hparams: dict[str, Hparam] = field(default_factory=dict)


def joined(files: Iterable[Logged]) -> Logged:
    """One folder's files, oldest first.

    A step that goes back is a restart, which replaces what was logged from that step on, as in
    TensorBoard: steps 0-9 and then 3-5 leave 0-2 of the first attempt and 3-5 of the second.
    """
    whole = Logged()
    for file in files:
        whole.hparams = file.hparams or whole.hparams
        for kept, new in (whole.scalars, file.scalars), (whole.histograms, file.histograms):
            for tag, series in new.items():
                _continue(kept.setdefault(tag, Series(width=series.width)), series)
    return whole


def _continue(whole: Series, part: Series) -> None:
    steps, width = part.steps, part.width
    restarts = []
    if not all(map(le, steps, islice(steps, 1, None))):
        restarts = [at for at in range(1, len(steps)) if steps[at] < steps[at - 1]]
    for start, end in zip([0, *restarts], [*restarts, len(steps)], strict=True):
        whole.drop_from(steps[start])
        whole.steps += steps[start:end]
        whole.values += part.values[start * width : end * width]

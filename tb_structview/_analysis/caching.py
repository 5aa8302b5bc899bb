"""Keeps what a later stage works out from an analysis for as long as that analysis lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from tb_structview._analysis.results import Analysis

Result = TypeVar("Result")


def once_per_analysis(work: Callable[[Analysis], Result]) -> Callable[[Analysis], Result]:
    """The result must not refer to its analysis, or neither is ever freed."""
    results: WeakKeyDictionary[Analysis, Result] = WeakKeyDictionary()

    @wraps(work)
    def cached(analysis: Analysis) -> Result:
        if analysis not in results:
            results[analysis] = work(analysis)
        return results[analysis]

    return cached

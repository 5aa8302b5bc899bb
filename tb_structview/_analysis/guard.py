"""Lets a pass fail without taking the graph with it."""

from collections.abc import Callable
from typing import TypeVar

from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph

Result = TypeVar("Result")

# The tests empty this, so that a fault in a pass cannot hide behind a warning.
SURVIVED: tuple[type[Exception], ...] = (Exception,)


def attempt_later(
    graph: OpGraph, subject: str, work: Callable[[], Result], fallback: Callable[[], Result]
) -> Result:
    """As `attempt`, for a pass that runs on demand, when the graph already has its warnings."""
    warnings: list[str] = []
    result = attempt(warnings, subject, work, fallback)
    graph.warnings += tuple(warnings)
    return result


def attempt(
    warnings: list[str], subject: str, work: Callable[[], Result], fallback: Callable[[], Result]
) -> Result:
    """The result of `work`. If that fails, adds a warning about `subject` and falls back."""
    try:
        return work()
    except (GraphError, MemoryError):
        raise
    except SURVIVED as error:
        cause = f"{type(error).__name__}: {error}"
        warnings.append(
            f"Could not work out {subject}, through a fault in tb-structview ({cause})."
        )
        return fallback()

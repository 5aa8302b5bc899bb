"""Why a file gave no graph. Callers add the file's name, so a cause holds no local path."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tb_structview._errors import GraphError
from tb_structview._wording import printable


class Unreadable(Exception):
    """The file holds a graph, or should, and it cannot be read."""


class NotAGraph(Unreadable):
    """The file is of another kind, which is no fault in a folder of many files."""


@dataclass(frozen=True)
class Problem:
    source: str  # Relative to the folder that was searched.
    message: str


def cause_of(error: Unreadable | OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file or folder"
    if isinstance(error, OSError):
        return f"cannot be read: {error.strerror or type(error).__name__}"
    return str(error)


def graph_error(origin: str, cause: str) -> GraphError:
    return GraphError(printable(f"{origin}: {cause}"))


@contextmanager
def blaming(origin: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, OSError) as error:
        raise graph_error(origin, cause_of(error)) from None

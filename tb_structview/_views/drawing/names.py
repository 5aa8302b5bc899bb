"""Small operations on scoped names."""

import re
from collections.abc import Iterable
from typing import TypeAlias

Scope: TypeAlias = tuple[str, ...]

_AUTOMATIC_SUFFIX = re.compile(r"(?<=.)(?:_\d+)+$")


def stem(name: str) -> str:
    """The name without the number that a framework adds to keep it unique."""
    return _AUTOMATIC_SUFFIX.sub("", name)


def name_scope(op_name: str) -> str:
    return op_name.rpartition("/")[0]


def last_part(name: str) -> str:
    return name.rpartition("/")[2]


def shared_start(first: Scope, second: Scope) -> Scope:
    if second[: len(first)] == first:
        return first
    for index, (mine, theirs) in enumerate(zip(first, second, strict=False)):
        if mine != theirs:
            return first[:index]
    return second


def common_scope(scopes: Iterable[Scope]) -> Scope:
    distinct = set(scopes)
    return shared_start(min(distinct), max(distinct)) if distinct else ()


def span(first: str, last: str) -> str:
    return first if first == last else f"{first} … {last}"

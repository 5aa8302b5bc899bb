"""Scopes as tuples, and the titles that are made from names."""

import re
from collections.abc import Iterable
from typing import TypeAlias

Scope: TypeAlias = tuple[str, ...]

SPAN_MARK = " … "

# "block2" and "Mixed_5", but not the "conv2" of "conv2d".
_NUMBERED_WORD = re.compile(
    r"(?!(?i:[a-z]*(?:conv|pool|pooling)[123]d))[A-Za-z]+_?\d+(?=[a-z]\b|[a-z]?_)"
)
_LETTER = re.compile(r"[a-z](?=_)")
_HAS_LETTER = re.compile(r"[A-Za-z]")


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
    """A title for a run of boxes. Either end may be such a title itself."""
    first, last = first.partition(SPAN_MARK)[0], last.rpartition(SPAN_MARK)[2]
    return first if first == last else f"{first}{SPAN_MARK}{last}"


def numbered_prefix(title: str, known: str = "") -> str:
    """The next numbered word of a name: after "conv2", "conv2_block1_out" gives "conv2_block1"."""
    rest = title[len(known) :] if known and title.startswith(known) else ""
    if _LETTER.match(rest):
        return title[: len(known) + 1]
    if rest and not rest.startswith("_"):
        return ""
    match = _NUMBERED_WORD.match(title, len(known) + 1 if rest else 0)
    # A name that goes on with numbers alone was made unique by a framework.
    return title[: match.end()] if match and _HAS_LETTER.search(title, match.end()) else ""

"""The habits of op and variable names."""

import re
from collections.abc import Hashable, Sequence

_AUTOMATIC_SUFFIX = re.compile(r"_\d+$")
_DIGITS = re.compile(r"_?\d+")


def parent_scope(name: str) -> str:
    return name.rpartition("/")[0]


def last_part(name: str) -> str:
    return name.rpartition("/")[2]


def shared_depth(paths: Sequence[Sequence[Hashable]]) -> int:
    """How many leading parts all the paths have in common."""
    levels = enumerate(zip(*paths, strict=False))
    return next((depth for depth, parts in levels if len(set(parts)) > 1), min(map(len, paths)))


def without_suffix(name: str) -> str:
    """Takes off the "_2" that makes a repeated name unique."""
    return _AUTOMATIC_SUFFIX.sub("", name)


def without_numbers(name: str) -> str:
    return _DIGITS.sub("", name)


def listed(names: list[str], most: int = 3) -> str:
    """'a', 'a and b', 'a, b, c and 9 more'."""
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

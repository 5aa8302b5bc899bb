"""Splits and compares the "/"-separated names of ops, variables and scopes."""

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


def name_set(text: str) -> frozenset[str]:
    """The names in a whitespace-separated list, which is how the op tables are written."""
    return frozenset(text.split())

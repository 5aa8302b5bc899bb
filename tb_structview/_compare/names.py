"""Finds the names that two graphs have in common, even if one lies under a prefix."""

from collections.abc import Mapping
from typing import TypeVar

Key = TypeVar("Key")


def shared_names(
    a: Mapping[Key, str], b: Mapping[Key, str]
) -> tuple[dict[Key, str], dict[Key, str]]:
    """For each side, the names that both have, less the prefixes whose removal matches most."""
    choices = [(first, second) for first in _stripped(a) for second in _stripped(b)]
    first, second = max(choices, key=lambda pair: len(_common(*pair)))
    common = _common(first, second)
    return (
        {key: name for key, name in first.items() if name in common},
        {key: name for key, name in second.items() if name in common},
    )


def _common(a: Mapping[Key, str], b: Mapping[Key, str]) -> set[str]:
    return set(a.values()).intersection(b.values())


# Prefixes are a few scopes long, and each one tried costs a pass over the names.
_MAX_PREFIX_SCOPES = 6


def _stripped(names: Mapping[Key, str]) -> list[Mapping[Key, str]]:
    # What the first and last in sorted order have in common, all have.
    first, last = min(names.values(), default=""), max(names.values(), default="")
    ends = [end + 1 for end, mark in enumerate(first) if mark == "/"][:_MAX_PREFIX_SCOPES]
    ends = [end for end in ends if last.startswith(first[:end])]
    return [{key: name[end:] for key, name in names.items()} for end in (0, *ends)]

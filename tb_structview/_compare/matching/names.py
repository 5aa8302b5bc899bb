"""Finds the names that two graphs have in common, even if one lies under a prefix."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product

# Prefixes are a few scopes long, and each one tried costs a pass over the names.
_MAX_PREFIX_SCOPES = 6


def best_prefixes(a: Collection[str], b: Collection[str]) -> tuple[str, str]:
    """The scopes to drop from the front of each side's names so that the most are equal."""
    rests = [
        {prefix: {name[len(prefix) :] for name in names} for prefix in _prefixes(names)}
        for names in (a, b)
    ]
    choices = product(rests[0], rests[1])
    return max(choices, key=lambda pair: len(rests[0][pair[0]] & rests[1][pair[1]]))


def _prefixes(names: Collection[str]) -> list[str]:
    # What the first and last in sorted order have in common, all have.
    first, last = min(names, default=""), max(names, default="")
    scopes = [f"{scope}/" for scope in scopes_of(first)][:-1][:_MAX_PREFIX_SCOPES]
    return ["", *filter(last.startswith, scopes)]


def scopes_of(name: str) -> Iterator[str]:
    """ "a", "a/b" and "a/b/c" for "a/b/c"."""
    end = name.find("/")
    while end != -1:
        yield name[:end]
        end = name.find("/", end + 1)
    yield name


def shared_names(
    a: Mapping[int, str], b: Mapping[int, str]
) -> tuple[dict[int, str], dict[int, str]]:
    """For each side, the names that both have, without their prefixes."""
    first, second = (
        {key: name[len(prefix) :] for key, name in names.items()}
        for names, prefix in zip((a, b), best_prefixes(a.values(), b.values()), strict=True)
    )
    common = set(first.values()).intersection(second.values())
    return (
        {key: name for key, name in first.items() if name in common},
        {key: name for key, name in second.items() if name in common},
    )

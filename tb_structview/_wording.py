"""How shapes, counts, lists and untrusted names are written, in every output."""

from collections.abc import Sequence
from functools import lru_cache

from tb_structview._graph import Gap, Shape

_LONG_NAME = 60  # Two lines of a side panel.
_COUNT_UNITS = ((10**9, "B"), (10**6, "M"), (10**3, "k"))


@lru_cache(maxsize=4096)
def shape_text(shape: Shape | None) -> str:
    if shape is None:
        return "unknown"
    return "×".join("?" if size is None else str(size) for size in shape) or "scalar"


def short_count(count: int | None) -> str:
    """650, 3.9 k, 421 k, 5.3 M."""
    if count is None:
        return "unknown"
    for unit, suffix in _COUNT_UNITS:
        if count >= max(1000, unit * 0.9995):
            scaled = count / unit
            return f"{scaled:.1f} {suffix}" if scaled < 9.95 else f"{scaled:.0f} {suffix}"
    return str(count)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Escapes control characters, so that a name cannot drive a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def listed(names: Sequence[str], most: int = 3) -> str:
    """'a', 'a and b', 'a, b, c and 9 more'. One name over `most` is given, not counted."""
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def gap_text(gap: Gap) -> str:
    """A long path is told by its end."""
    ends = (
        name
        if len(name) <= _LONG_NAME or "/" not in name
        else "…/" + "/".join(name.split("/")[-2:])
        for name in gap.layers
    )
    names = listed(list(dict.fromkeys(ends)))
    return f"Not in the file: {gap.what} ({names})." if names else f"Not in the file: {gap.what}."

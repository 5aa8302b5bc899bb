"""Restores the numbers of a JSON that another tool has rewritten: 8.0 and "8" both mean 8."""

import re
from typing import Any

_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,20})?([eE][-+]?\d{1,2})?", re.ASCII)
_LARGEST_EXACT = 2**53
# Elsewhere, as in a name or a vocabulary, "8" is text.
_NUMERIC_SETTING = re.compile(
    r"units|filters|groups|strides|padding|cropping|axis|axes|dims|n|size|rate|dropout|epsilon"
    r"|momentum|alpha|\w+_(shape|size|dim|rate|multiplier|length|axes|dropout|slope)|num_\w+"
)
_WRAPPER_KEYS = frozenset({"config", "value", "items"})  # Around the items of a tuple.


def restore_numbers(document: Any) -> tuple[Any, tuple[str, ...]]:
    """A copy with its numbers as Keras writes them, and a warning if any were text."""
    quoted: set[str] = set()

    def restored(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {k: restored(v, key if k in _WRAPPER_KEYS else k) for k, v in value.items()}
        if isinstance(value, list):
            return [restored(item, key) for item in value]
        if isinstance(value, str) and _NUMBER.fullmatch(value) and _NUMERIC_SETTING.fullmatch(key):
            quoted.add(key)
            value = float(value)
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT
        return int(value) if is_whole else value

    copy = restored(document, "")
    warning = f"Numbers in quotes were read as numbers: {', '.join(sorted(quoted))}."
    return copy, (warning,) if quoted else ()

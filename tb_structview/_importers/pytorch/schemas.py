"""The names and defaults of each op's arguments, from `scripts/make_torch_schemas.py`."""

import json
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import TypeVar

from tb_structview._graph import Attribute
from tb_structview._importers.pytorch.op_tables import CELLS

_Value = TypeVar("_Value")
_Overload = tuple[tuple[str, ...], dict[str, Attribute]]  # All its names, and the defaults.

# The rules for layers know a product's operands by one set of names.
_RENAMED = {
    "aten::addmm": {"self": "bias", "mat1": "input", "mat2": "weight"},
    "aten::mm": {"mat2": "other"},
    "aten::bmm": {"mat2": "other"},
    "aten::reshape": {"shape": "size"},
    "aten::batch_norm": {"training": "train"},
    **{op: {"data": "input"} for op in CELLS},
}


@cache
def _table() -> dict[str, list[str]]:
    table: dict[str, list[str]] = json.loads((files(__package__) / "schemas.json").read_bytes())
    return table


@lru_cache(maxsize=4096)
def _overloads(op: str) -> list[_Overload]:
    overloads = []
    for signature in _table().get(op.removeprefix("aten::"), ()) if op.startswith("aten::") else ():
        parts = [word.partition("=") for word in signature.split()]
        defaults = {name: json.loads(text) for name, _, text in parts if text}
        frozen = {name: tuple(v) if isinstance(v, list) else v for name, v in defaults.items()}
        overloads.append((tuple(name for name, _, _ in parts), frozen))
    return overloads


def with_defaults(op: str, given: Mapping[str, _Value]) -> dict[str, _Value | Attribute]:
    """Every argument, in the schema's order. What the schema lacks comes last, as it was given."""
    fitting = [
        (names, defaults)
        for names, defaults in _overloads(op)
        if all(name in given or name in defaults for name in names)
    ]
    names, defaults = max(fitting, key=lambda o: len(given.keys() & o[0]), default=((), {}))
    whole = {name: given[name] if name in given else defaults[name] for name in names} | dict(given)
    renamed = {"self": "input"} | _RENAMED.get(op, {})
    if len({renamed.get(name, name) for name in whole}) < len(whole):
        return whole
    return {renamed.get(name, name): value for name, value in whole.items()}


def ends_in_out(op: str, count: int) -> bool:
    """Whether a call has one value more than the op takes, which is how `out=` is traced."""
    lengths = {len(names) for names, _ in _overloads(op)}
    return count not in lengths and count - 1 in lengths


def positional_names(op: str, count: int) -> list[str | None]:
    """For a file that gives only the values. None where overloads of that length disagree."""
    options = [names for names, _ in _overloads(op) if len(names) == count]
    agreed = [{names[index] for names in options} for index in range(count)]
    # `to` takes a dtype or a tensor there, and only a literal's name is ever shown.
    agreed = [{"dtype"} if names == {"dtype", "other"} else names for names in agreed]
    return [names.pop() if len(names) == 1 else None for names in agreed]

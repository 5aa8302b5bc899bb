"""Finds and replaces the tensors in whatever a model takes or gives."""

import copy
import dataclasses
import sys
from argparse import Namespace
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

_MAX_DEPTH = 8  # Objects can refer to each other. A key-value cache holds its tensors 3 deep.


class Found(NamedTuple):
    path: tuple[str, ...]
    tensor: torch.Tensor
    in_cache: bool  # It lies in a key-value cache, as transformers has them.
    family: str = ""  # Of the distribution whose parameter it is.


def find_tensors(value: Any, path: tuple[str, ...] = (), in_cache: bool = False) -> Iterator[Found]:
    if isinstance(value, torch.Tensor):
        yield Found(path, value, in_cache)
    elif len(path) < _MAX_DEPTH:
        in_cache = in_cache or type(value).__name__.endswith("Cache")
        family = _family(value)
        for key, member in _members(value).items():
            for found in find_tensors(member, (*path, str(key)), in_cache):
                yield found._replace(family=f"{family} {found.family}".strip()) if family else found


def _family(value: Any) -> str:
    """A Normal and a Laplace hold the same two tensors, so only their classes tell them apart."""
    if not isinstance(value, torch.distributions.Distribution):
        return ""
    return " ".join(type(part).__name__ for part in (value, *getattr(value, "transforms", ())))


def map_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor], depth: int = 0) -> Any:
    """A copy of all that holds a tensor, so that a model may also change what it is given."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if depth == _MAX_DEPTH:
        return value
    members = _members(value)
    changed = {key: map_tensors(item, change, depth + 1) for key, item in members.items()}
    if type(value) in (list, dict):  # Even an empty one, which may be a cache.
        return changed if isinstance(value, dict) else list(changed.values())
    if all(changed[key] is members[key] for key in members):
        return value
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(changed.values())
    if isinstance(value, list | tuple):
        return type(value)(changed.values())
    if isinstance(value, Mapping) and not isinstance(value, dict | UserDict):
        return changed
    copied = copy.copy(value)
    for key, item in changed.items():
        if isinstance(copied, dict | UserDict):
            copied[key] = item
        else:
            object.__setattr__(copied, key, item)  # A dataclass may be frozen.
    return copied


def _members(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if isinstance(value, type | torch.nn.Module | Enum):
        return {}
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    members = {
        name: getattr(value, name) for name in slots if name[:2] != "__" and hasattr(value, name)
    }
    return {**members, **getattr(value, "__dict__", {})}


def plain_attributes(value: Any) -> dict[str, Any] | None:
    """Not those of Python's own objects, such as a thread or a queue, which others may change."""
    attributes = getattr(value, "__dict__", None)
    if not isinstance(attributes, dict) or isinstance(value, type | torch.nn.Module | torch.Tensor):
        return None
    is_pythons = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
    is_plain = not is_pythons or isinstance(value, SimpleNamespace | Namespace)
    return attributes if is_plain or _has_tensor(attributes) else None


def attributes_with_tensors(value: Any) -> dict[str, Any]:
    """The attributes of a plain object that holds a tensor itself, as a cache does, or else none.

    Going deeper would walk all that a trainer or a dataset refers to.
    """
    attributes = plain_attributes(value) or {}
    return attributes if _has_tensor(attributes) else {}


def _has_tensor(attributes: dict[str, Any]) -> bool:
    return any(isinstance(value, torch.Tensor) for value in attributes.values())

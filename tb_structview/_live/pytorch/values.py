"""Knows which record gave each live tensor its present value."""

import weakref
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from tb_structview._graph import Tensor
from tb_structview._importers.recorded.records import TensorType


class Known(NamedTuple):
    alive: "weakref.ref[torch.Tensor]"  # Python gives a freed tensor's id to a new one.
    value: Tensor
    writes_seen: int  # How many writes to its memory the value reflects.


@dataclass
class _Memory:
    reference: StorageWeakRef  # Keeps the address from being used again, but frees the data.
    writes: list[Tensor] = field(default_factory=list)


class Values:
    """Tensors that share a storage see each other's writes, however the view was made."""

    def __init__(self) -> None:
        self._known: dict[int, Known] = {}
        # `as_subclass` and `Parameter(x)` give the same elements as a new object, with no op.
        self._elements: dict[object, tuple[StorageWeakRef, Known]] = {}
        self._written: dict[int, _Memory] = {}

    def find(self, tensor: torch.Tensor) -> Known | None:
        known = self._known.get(id(tensor))
        if known is not None and known.alive() is tensor:
            return known
        same = self._elements.get(elements_of(tensor))
        return same and same[1]

    def bind(self, tensor: torch.Tensor, value: Tensor, writes_seen: int | None = None) -> None:
        seen = len(self.writes(tensor)) if writes_seen is None else writes_seen
        known = self._known[id(tensor)] = Known(weakref.ref(tensor), value, seen)
        if (elements := elements_of(tensor)) is not None:
            self._elements[elements] = (StorageWeakRef(tensor.untyped_storage()), known)

    def writes(self, tensor: torch.Tensor) -> list[Tensor]:
        memory = self._written.get(address_of(tensor)) if self._written else None
        return memory.writes if memory else []

    def write(self, tensor: torch.Tensor, value: Tensor) -> None:
        if address := address_of(tensor):
            reference = StorageWeakRef(tensor.untyped_storage())
            self._written.setdefault(address, _Memory(reference)).writes.append(value)
        self.bind(tensor, value)


def address_of(tensor: torch.Tensor) -> int:
    """Equal for tensors that share memory, on the meta device too. 0 for a sparse one."""
    try:
        return int(tensor.untyped_storage()._cdata)
    except (NotImplementedError, RuntimeError):
        return 0


def elements_of(tensor: torch.Tensor) -> object:
    if tensor.is_nested or not (address := address_of(tensor)):
        return None
    return address, tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def type_of(tensor: torch.Tensor) -> TensorType:
    shape = None if tensor.is_nested else tuple(map(int, tensor.shape))
    return TensorType(shape, dtype_name(tensor.dtype))

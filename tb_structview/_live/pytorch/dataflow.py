"""Builds a recording from live tensors: finds the record behind each, and adds those it lacks."""

from collections import defaultdict
from collections.abc import Collection
from types import FrameType
from typing import Any

import torch
from torch import nn

from tb_structview._graph import WEIGHT_ROLES, Tensor, VariableRole
from tb_structview._importers.pytorch import recorded_ops as ops
from tb_structview._importers.pytorch.buffers import note_saved_values, written_variables
from tb_structview._importers.recorded.records import (
    INPUT,
    VARIABLE,
    Argument,
    Gap,
    Record,
    Recording,
    TensorType,
)
from tb_structview._live.pytorch.constants import describe_values, rounded
from tb_structview._live.pytorch.grad_mode import GradMode
from tb_structview._live.pytorch.modules import ModuleStack, calling_line
from tb_structview._live.pytorch.values import Values, address_of, elements_of, type_of
from tb_structview._live.pytorch.variables import Held, held_tensors, unregistered
from tb_structview._walks import reach


class Dataflow:
    """`computed` are values for buffers on the meta device, and `outermost` starts the pass."""

    def __init__(
        self, model: nn.Module, computed: dict[str, torch.Tensor], outermost: FrameType
    ) -> None:
        self.recording = Recording(ops.FRAMEWORK)
        self.modules = ModuleStack(model, self.recording)
        self.values = Values()
        self.grad_mode = GradMode()
        self._model, self._computed, self._outermost = model, computed, outermost
        self._gaps: dict[str, dict[str, None]] = defaultdict(dict)
        self._numbers: dict[float, Tensor] = {}  # Floats that Python read from tensors.
        self._last_float: dict[int, Tensor] = {}  # The latest such read, by module call.
        self._varying: set[int] = set()  # The ops that follow from inputs, variables or chance.
        self._exported: dict[int, list[Tensor]] = defaultdict(list)  # By module call.
        self._named = list(held_tensors(model))
        # `b.weight.data = a.weight.data` ties two parameters as `b.weight = a.weight` does.
        first: dict[object, Held] = {}
        self._held = {
            id(held.tensor): first.setdefault(_identity(held.tensor), held) for held in self._named
        }
        # The memory that outlives the pass, and so must be put back if an op writes to it.
        self.lasting = {address_of(held.tensor) for held in self._named}
        for held in self._named:
            if held.is_registered:
                self._held[id(held.tensor)].add_to(self.recording)

    @property
    def _module(self) -> str:
        return self.recording.calls[self.modules.current].module

    def add_input(self, name: str, tensor: torch.Tensor) -> None:
        if self.values.find(tensor) is None:
            record = Record(INPUT, {}, [type_of(tensor)], name=name)
            self.values.bind(tensor, self.recording.add(record))

    def add(self, op_type: str, arguments: dict[str, Argument], *results: TensorType) -> Tensor:
        line = calling_line(self._outermost)
        record = Record(op_type, arguments, list(results), self.modules.current, line)
        value = self.recording.add(record)
        if any(map(self._varies, record.operands())):
            self._varying.add(value.op)
            record.no_grad = self.grad_mode.is_off
        return value

    def _varies(self, value: Tensor) -> bool:
        return value.op in self._varying or self.recording.records[value.op].type in (
            INPUT,
            VARIABLE,
        )

    def mark_random(self, tensor: torch.Tensor) -> None:
        self._varying.add(self.read(tensor).op)

    def note(self, reason: str, name: str | None = None) -> None:
        self._gaps[reason][self._module if name is None else name] = None

    def argument(self, value: Any) -> Argument:
        if isinstance(value, torch.Tensor):
            is_number = not value.dim() and not value.is_meta and not self.is_known(value)
            return self.argument(value.item()) if is_number else self.read(value)
        if isinstance(value, list | tuple):
            return tuple(map(self.argument, value))
        if isinstance(value, float):
            return self._number(value)
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, torch.dtype | complex):
            return str(value).removeprefix("torch.")
        if isinstance(value, torch.ScriptObject):
            return self._unpacked(value)
        return f"<{type(value).__name__}>"

    def _number(self, value: float) -> Argument:
        """After `top = x.max().item()`, the odd number in `x / (2 * top)` is no setting."""
        if value in self._numbers:
            return self._numbers[value]
        if (read := self._last_float.get(self.modules.current)) and _is_odd(value):
            return self.add(ops.FROM_PYTHON, {"inputs": (read,)}, TensorType((), None))
        return value

    def _unpacked(self, packed: Any) -> Argument:
        """A quantized layer keeps its weight and bias in one object."""
        try:
            weights = dict(zip(("weight", "bias"), packed.unpack(), strict=True))
        except (AttributeError, RuntimeError, TypeError, ValueError):
            self.note(ops.OPAQUE_CALL)
            return ops.PACKED
        records = (
            Record(VARIABLE, {}, [type_of(t)], name=self._own(name), role=VariableRole.FROZEN)
            for name, t in weights.items()
            if t is not None
        )
        return tuple(map(self.recording.add, records))

    def integers_behind(self, value: Argument) -> Argument:
        """`histc` takes floats on one device and integers on another, so models cast for it."""
        records = self.recording.records
        if isinstance(value, Tensor) and records[value.op].type == "aten::to":
            for source in records[value.op].operands():
                if "int" in (records[source.op].results[source.port].dtype or ""):
                    return source
        return value

    def _own(self, name: str) -> str:
        return f"{self._module}/{name}".lstrip("/")

    def is_known(self, tensor: torch.Tensor) -> bool:
        return tensor.requires_grad or id(tensor) in self._held or bool(self.values.find(tensor))

    def read(self, tensor: torch.Tensor) -> Tensor:
        """The record of the tensor's value, after every write to its memory so far."""
        known = self.values.find(tensor)
        value, seen = (known.value, known.writes_seen) if known else (self._first_read(tensor), 0)
        if unseen := self.values.writes(tensor)[seen:]:
            value = self.add(ops.UPDATED, {"self": value, "writes": tuple(unseen)}, type_of(tensor))
        if unseen or not known:
            self.values.bind(tensor, value)
        return value

    def _first_read(self, tensor: torch.Tensor) -> Tensor:
        """A tensor that no op made: the model holds it, or Python just built it."""
        self.lasting.add(address_of(tensor))
        # `torch.jit.freeze` turns weights into constants, and removes the training flag.
        is_frozen = not hasattr(self._model, "training") and tensor.is_floating_point()
        if id(tensor) not in self._held and (is_frozen or isinstance(tensor, nn.Parameter)):
            name = self._own(f"unregistered_{len(self._held)}")
            frozen = Held(name, tensor, VariableRole.FROZEN, False, True)
            self._held[id(tensor)] = frozen if is_frozen else unregistered(name, tensor)
        result = type_of(tensor)
        if held := self._held.get(id(tensor)):
            variable, values = held.add_to(self.recording), held.values(self._computed)
            if values is None:
                self.note(ops.UNKNOWN_VALUES, held.name)
                values = {"values": "unknown"}
            return (
                self.add(ops.CONSTANT, {"self": variable, **values}, result) if values else variable
            )
        if exported := self._exported.pop(self.modules.current, None):
            return self.add(ops.FROM_PYTHON, {"inputs": tuple(exported)}, result)
        if tensor.is_meta:
            self.note(ops.UNKNOWN_VALUES)
        values = {} if tensor.is_meta else describe_values(tensor)
        return self.add(
            ops.CONSTANT, {"size": result.shape, "dtype": result.dtype, **values}, result
        )

    def to_python(self, tensors: list[torch.Tensor], number: object = None) -> Tensor:
        """If `number` comes back as an argument, and is too odd for chance, it is this result."""
        inputs = tuple(map(self.read, tensors))
        read = self.add(ops.TO_PYTHON, {"inputs": inputs}, TensorType((), None))
        if self._varies(read):
            self.note(ops.READS_VALUES)
            if isinstance(number, float) and _is_odd(number):
                self._numbers[number] = self._last_float[self.modules.current] = read
        return read

    def export(self, tensors: list[torch.Tensor]) -> None:
        """The module's next tensor from Python is taken to be made from these."""
        if self._varies(read := self.to_python(tensors)):
            self._exported[self.modules.current].append(read)
            if any(tensor.is_floating_point() for tensor in tensors):
                self._last_float[self.modules.current] = read

    def left_behind(self) -> dict[str, bool]:
        """The attributes that the pass gave their first tensor, and whether each is a table.

        No input or weight went into a table.
        """
        records, sources = self.recording.records, self.recording.sources()
        names, left = {held.name for held in self._named}, {}
        for held in held_tensors(self._model):
            if id(held.tensor) not in self._held and (known := self.values.find(held.tensor)):
                behind = [records[op] for op in reach([known.value.op], sources)]
                is_table = not any(r.type == INPUT or r.role in WEIGHT_ROLES for r in behind)
                if is_table or held.name not in names:
                    left[held.name] = is_table
        return left

    def carry(self, names: Collection[str]) -> None:
        """These attributes hold results of an earlier pass, so their values are no settings."""
        for held in self._named:
            held.is_saved |= held.name in names

    def finish(self) -> None:
        """Records what the pass left in the model's state, for its next call to read."""
        now = {held.name: held.tensor for held in held_tensors(self._model)}
        for held in self._named:
            tensor = now.get(held.name)
            if held.variable is None or tensor is None:
                continue
            # Offloading replaces a weight with one that it loaded, which is no write.
            is_replaced = tensor is not held.tensor and held.role is VariableRole.STATE
            if is_replaced or self.values.writes(tensor):
                self._gaps[ops.UNKNOWN_VALUES].pop(held.name, None)
                value = self.read(tensor)
                last = self.recording.records[value.op]
                arguments: dict[str, Argument] = {"variable": held.variable, "value": value}
                record = Record(ops.ASSIGN, arguments, [type_of(tensor)], last.call, last.source)
                self.recording.add(record)
        for path in self.modules.in_other_threads:
            self.note(ops.OTHER_THREAD, path)
        gaps = (Gap(reason, tuple(names)) for reason, names in self._gaps.items() if names)
        self.recording.gaps += gaps


def forget_state_values(recordings: list[Recording]) -> None:
    """The values of a tensor that either mode writes are history, and no part of the model."""
    written = written_variables(recordings)
    for recording in recordings:
        for record in recording.records:
            holder = record.arguments.get("self") if record.type == ops.CONSTANT else None
            if isinstance(holder, Tensor) and recording.records[holder.op].name in written:
                record.type, record.arguments = "aten::alias", {"self": holder}
        carried = (gap.names for gap in recording.gaps if gap.reason == ops.OTHER_CALLS)
        note_saved_values(recording, written.union(*carried))


def _identity(tensor: torch.Tensor) -> object:
    return (type(tensor) is nn.Parameter and tensor.numel() and elements_of(tensor)) or id(tensor)


def _is_odd(number: float) -> bool:
    """Whether it has more digits than people type."""
    return number != rounded(number, 4)

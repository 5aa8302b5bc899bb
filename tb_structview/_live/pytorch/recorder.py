"""Writes down each op that PyTorch dispatches while a model runs.

Below autograd, composite ops such as `linear`, `lstm` and attention arrive whole, with schemas.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from tb_structview._graph import Tensor, VariableRole
from tb_structview._importers.pytorch import recorded_ops as ops
from tb_structview._importers.pytorch.op_tables import without_mutation
from tb_structview._importers.recorded.records import Argument, Gap, Record, Recording, TensorType
from tb_structview._live.pytorch.constants import describe_values, rounded
from tb_structview._live.pytorch.meta import MetaRunner
from tb_structview._live.pytorch.modules import ModuleStack, calling_line
from tb_structview._live.pytorch.values import Values, address_of, dtype_name, type_of
from tb_structview._live.pytorch.variables import held_tensors, unregistered
from tb_structview._names import name_set

# Whether these run depends on the device and on strides. Each is dropped if it keeps the dtype.
_COPIES = name_set(
    """
    aten::alias aten::clone aten::contiguous aten::detach aten::detach_ aten::lift_fresh
    aten::lift_fresh_copy aten::resolve_conj aten::resolve_neg aten::to aten::_to_copy
    aten::type_as aten::pin_memory
    """
)
_PLACEMENT = frozenset({"device", "layout", "pin_memory", "memory_format", "non_blocking"})
_COLLECTIVES = ("c10d::", "_c10d_functional::")
_GRADIENT_STOPS = (torch.Tensor.detach, torch.detach)
_EXPORTS = (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__)
# The first draw from this seed is 0.998, so a layer that is skipped at random is always recorded.
_SEED = 326


class Options(NamedTuple):
    meta: MetaRunner | None
    computed: dict[str, torch.Tensor]  # Values for buffers that are on the meta device.
    alone: bool  # Other processes are not running this pass, so a collective would never return.


class _Parameter(NamedTuple):
    name: str
    default: object
    is_written: bool


@cache
def _signature(op: Any) -> list[_Parameter]:
    return [
        _Parameter(
            argument.name,
            argument.default_value if argument.has_default_value() else ...,
            bool(argument.alias_info and argument.alias_info.is_write),
        )
        for argument in op._schema.arguments
    ]


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, model: nn.Module, options: Options, outermost: FrameType) -> None:
        super().__init__()
        self.recording = Recording(ops.FRAMEWORK)
        self.modules = ModuleStack(model, self.recording)
        self.values = Values()
        self._model, self._options, self._outermost = model, options, outermost
        self._gaps: dict[str, dict[str, None]] = defaultdict(dict)
        self._numbers: dict[float, Tensor] = {}  # Floats that Python read from tensors.
        self._exported: dict[int, list[Tensor]] = defaultdict(list)  # By module call.
        self._backups: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._named = list(held_tensors(model))
        self._held = {id(held.tensor): held for held in reversed(self._named)}
        self._outside = {address_of(held.tensor) for held in self._named}
        for held in self._named:
            if held.is_registered:
                self._held[id(held.tensor)].add_to(self.recording)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled during a pass, and importing Dynamo takes seconds.

    @contextmanager
    def listening(self) -> Iterator[None]:
        try:
            with _Exports(self), self:
                yield
        finally:
            for tensor, saved in reversed(self._backups.values()):
                tensor.data.resize_as_(saved).copy_(saved)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            if not hasattr(op, "_schema"):  # Such as flex_attention, which takes functions.
                return self._opaque_call(op, args, kwargs or {})
            return self._dispatch(op, args, kwargs or {})

    def _dispatch(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, signature = op._schema.name, _signature(op)
        if self._options.alone and name.startswith(_COLLECTIVES):
            raise RuntimeError(f"{name} would wait for the other processes")
        given = dict(zip((p.name for p in signature), args, strict=False)) | kwargs
        arguments = {
            p.name: self._argument(given[p.name])
            for p in signature
            if p.name in given and p.name not in _PLACEMENT and not _is_default(given[p.name], p)
        }
        written = [t for p in signature if p.is_written for t in _tensors(given.get(p.name))]
        for tensor in written:
            if address_of(tensor) in self._outside:  # `Embedding(max_norm=…)` rewrites its weight.
                self._backups.setdefault(id(tensor), (tensor.detach(), tensor.clone()))
        if torch.Tag.nondeterministic_seeded in op.tags:
            torch.default_generator.manual_seed(_SEED)
        meta = self._options.meta
        result = meta.run(op, args, kwargs) if meta else op(*args, **kwargs)
        if name in _COPIES:
            return self._copied(args[0], result)
        if name == "aten::cat" and len(parts := [t for t in args[0] if t.shape != (0,)]) == 1:
            return self._copied(parts[0], result)  # A key-value cache starts as an empty tensor.
        if isinstance(result, torch.Tensor) and not written and any(result is a for a in args):
            # Dropout in evaluation gives back its input, whose other readers must not seem its own.
            result = torch.ops.aten.alias(result)
        results = _tensors(result)
        results += [tensor for tensor in written if not any(tensor is r for r in results)]
        if results:
            self._add_op(name, arguments, results, written)
        elif torch.Tag.data_dependent_output in op.tags or name == "aten::is_nonzero":
            read = self.to_python(_tensors(args))
            if isinstance(result, float) and result != rounded(result, 4):  # Too odd for chance.
                self._numbers[result] = read
        return result

    def _add_op(
        self,
        name: str,
        arguments: dict[str, Argument],
        results: list[torch.Tensor],
        written: list[torch.Tensor],
    ) -> None:
        name = without_mutation(name) if written else name
        if name in ("aten::fill", "aten::copy"):
            # `x[0] = 1` is one or the other, by device.
            target, value, *_ = arguments.values()
            name, arguments = "aten::copy", {"self": target, "src": value}
        op = self._add(name, arguments, [type_of(tensor) for tensor in results]).op
        for port, tensor in enumerate(results):
            if any(tensor is target for target in written):
                self.values.write(tensor, Tensor(op, port))
            else:
                self.values.bind(tensor, Tensor(op, port))

    def _copied(self, source: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
        if result.dtype != source.dtype:
            arguments = {"self": self._argument(source), "dtype": dtype_name(result.dtype)}
            self._add_op("aten::to", arguments, [result], [])
        elif result is not source and self._is_known(source):
            self.values.bind(result, self.read(source))
        return result

    def _opaque_call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        arguments = {f"argument_{i}": self._argument(a) for i, a in enumerate(args)}
        arguments |= {name: self._argument(value) for name, value in kwargs.items()}
        result = op(*args, **kwargs)
        self._add_op(f"higher_order::{op.name()}", arguments, _tensors(result), [])
        self._note(ops.OPAQUE_CALL)
        return result

    def _add(
        self, op_type: str, arguments: dict[str, Argument], results: list[TensorType]
    ) -> Tensor:
        line = calling_line(self._outermost)
        return self.recording.add(Record(op_type, arguments, results, self.modules.current, line))

    def _note(self, reason: str, name: str | None = None) -> None:
        module = self.recording.calls[self.modules.current].module
        self._gaps[reason][module if name is None else name] = None

    def _argument(self, value: Any) -> Argument:
        if isinstance(value, torch.Tensor):
            is_number = not value.dim() and not value.is_meta and not self._is_known(value)
            return self._argument(value.item()) if is_number else self.read(value)
        if isinstance(value, list | tuple):
            return tuple(map(self._argument, value))
        if isinstance(value, float):
            return self._numbers.get(value, value)
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, torch.dtype | complex):
            return str(value).removeprefix("torch.")
        if isinstance(value, torch.ScriptObject):  # Quantized layers pack their weights in one.
            self._note(ops.OPAQUE_CALL)
        return f"<{type(value).__name__}>"

    def _is_known(self, tensor: torch.Tensor) -> bool:
        return (
            self.values.find(tensor) is not None or id(tensor) in self._held or tensor.requires_grad
        )

    def read(self, tensor: torch.Tensor) -> Tensor:
        """The record of the tensor's value, after every write to its memory so far."""
        known = self.values.find(tensor)
        value, seen = (known.value, known.writes_seen) if known else (self._first_read(tensor), 0)
        if unseen := self.values.writes(tensor)[seen:]:
            value = self._add(
                ops.UPDATED, {"self": value, "writes": tuple(unseen)}, [type_of(tensor)]
            )
        if unseen or not known:
            self.values.bind(tensor, value)
        return value

    def _first_read(self, tensor: torch.Tensor) -> Tensor:
        """A tensor that no op made: the model holds it, or Python just built it."""
        self._outside.add(address_of(tensor))
        if id(tensor) not in self._held and isinstance(tensor, nn.Parameter):
            scope = self.recording.calls[self.modules.current].path
            name = f"{scope}/unregistered_{len(self._held) - len(self._named)}".lstrip("/")
            self._held[id(tensor)] = unregistered(name, tensor)
        held, result = self._held.get(id(tensor)), type_of(tensor)
        if held is not None:
            variable, values = held.add_to(self.recording), held.values(self._options.computed)
            if values is None:
                self._note(ops.UNKNOWN_VALUES, held.name)
            if values:
                held.constant = self._add(ops.CONSTANT, {"self": variable, **values}, [result])
            return held.constant or variable
        if exported := self._exported.pop(self.modules.current, None):
            return self._add(ops.FROM_PYTHON, {"inputs": tuple(exported)}, [result])
        if tensor.is_meta:
            self._note(ops.UNKNOWN_VALUES)
        values = {} if tensor.is_meta else describe_values(tensor)
        return self._add(
            ops.CONSTANT, {"size": result.shape, "dtype": result.dtype, **values}, [result]
        )

    def to_python(self, tensors: list[torch.Tensor]) -> Tensor:
        return self._add(
            ops.TO_PYTHON, {"inputs": tuple(map(self.read, tensors))}, [TensorType((), None)]
        )

    def detached(self, source: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
        with _disable_current_modes():
            self._add_op("aten::detach", {"self": self.read(source)}, [result], [])
        return result

    def export(self, tensor: torch.Tensor) -> None:
        self._exported[self.modules.current].append(self.to_python([tensor]))

    def finish(self) -> None:
        """Records what the pass left in the model's state, for its next call to read."""
        now = {held.name: held.tensor for held in held_tensors(self._model)}
        for held in self._named:
            tensor = now.get(held.name)
            if held.variable is None or tensor is None or self._held[id(held.tensor)] is not held:
                continue
            if tensor is held.tensor and not self.values.writes(tensor):
                continue
            if held.role is VariableRole.STATE:
                if held.constant is not None:  # Its values are history, and not the model's.
                    self.recording.records[held.constant.op].arguments = {"self": held.variable}
                self._gaps[ops.UNKNOWN_VALUES].pop(held.name, None)
                value = self.read(tensor)
                after = self.recording.records[value.op]
                arguments: dict[str, Argument] = {"variable": held.variable, "value": value}
                self.recording.add(
                    Record(ops.ASSIGN, arguments, [type_of(tensor)], after.call, after.source)
                )
        self.recording.gaps += [
            Gap(why, tuple(names)) for why, names in self._gaps.items() if names
        ]


class _Exports(TorchFunctionMode):  # type: ignore[misc]
    """`.numpy()` and `.tolist()` dispatch no op, and PyTorch dispatches `detach` unasked too."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _GRADIENT_STOPS:
            return self._recorder.detached(args[0], function(*args, **(kwargs or {})))
        if function not in _EXPORTS:
            return function(*args, **(kwargs or {}))
        with _disable_current_modes():
            self._recorder.export(args[0])
            return function(*args, **(kwargs or {}))


def _is_default(value: object, parameter: _Parameter) -> bool:
    return not _tensors(value) and bool(value == parameter.default)


def _tensors(value: object) -> list[torch.Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []

"""Listens to each op that PyTorch dispatches while a model runs.

Below autograd, composite ops such as `linear`, `lstm` and attention arrive whole, with schemas.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from tb_structview._graph import Tensor
from tb_structview._importers.pytorch import recorded_ops as ops
from tb_structview._importers.pytorch.op_tables import without_mutation
from tb_structview._importers.recorded.records import Argument
from tb_structview._live.pytorch.dataflow import Dataflow
from tb_structview._live.pytorch.runners import Runner
from tb_structview._live.pytorch.values import address_of, dtype_name, type_of
from tb_structview._names import name_set

# Whether these run depends on the device and on strides. Each is dropped if it keeps the dtype.
_COPIES = name_set(
    """
    aten::alias aten::clone aten::contiguous aten::detach aten::detach_ aten::lift_fresh
    aten::lift_fresh_copy aten::resolve_conj aten::resolve_neg aten::to aten::_to_copy
    aten::type_as aten::pin_memory
    """
)
_PLACEMENT = name_set("device layout pin_memory memory_format non_blocking generator")
_CALIBRATED = ("scale", "zero_point", "scale_i", "zero_point_i")  # Learned, as weights are.
_COLLECTIVES = ("c10d::", "_c10d_functional::")
_EXPORTS = (
    torch.Tensor.tolist,
    torch.Tensor.numpy,
    torch.Tensor.__array__,
    torch.Tensor.__dlpack__,
)
_FROM_LISTS = (torch.tensor, torch.as_tensor, torch.asarray)
_GRADIENT_STOPS = (torch.Tensor.detach, torch.detach, torch.Tensor.data.__get__)
_SET_DATA = torch.Tensor.data.__set__
# The first draw from this seed is 0.998, so a layer that is skipped at random is always recorded.
_SEED = 326


class _Parameter(NamedTuple):
    name: str
    default: object
    is_written: bool


@cache
def _signature(op: Any) -> list[_Parameter]:
    is_quantized = "quantize" in op._schema.name
    return [
        _Parameter(
            argument.name,
            argument.default_value if argument.has_default_value() else ...,
            bool(argument.alias_info and argument.alias_info.is_write),
        )
        for argument in op._schema.arguments
        if argument.name not in _PLACEMENT
        and not (
            is_quantized
            and argument.name.endswith(_CALIBRATED)
            and "Tensor" not in str(argument.type)
        )
    ]


@cache
def _names(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments]


@contextmanager
def recording_into(flow: Dataflow, run: Runner, alone: bool) -> Iterator[None]:
    """`alone` says that other processes are not running this pass, so none may be waited for."""
    with ExitStack() as undo, _Functions(flow), _Ops(flow, run, alone, undo):
        _hear_custom_functions(flow, undo)
        yield


def _hear_custom_functions(flow: Dataflow, undo: ExitStack) -> None:
    """An `autograd.Function` may dispatch no op, but each call of one makes a context."""

    def hear(context: Any) -> None:
        if not context._forward_cls.__module__.startswith("torch."):  # As checkpointing is.
            flow.note(ops.CUSTOM_BACKWARD)

    if "__init__" not in vars(BackwardCFunction):  # Or else another capture is listening.
        BackwardCFunction.__init__ = hear
        undo.callback(delattr, BackwardCFunction, "__init__")


class _Ops(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, flow: Dataflow, run: Runner, alone: bool, undo: ExitStack) -> None:
        super().__init__()
        self._flow, self._run, self._alone, self._undo = flow, run, alone, undo
        self._norm_limit: dict[str, Argument] = {}  # For the embedding that comes next.

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Asking Dynamo to skip this class would import it, which takes seconds.

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # `torch.cond` compiles its branches, whatever the compiler's stance.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not hasattr(op, "_schema"):
            return self._higher_order(op, args, kwargs or {})
        with torch._C.DisableTorchFunction():
            return self._dispatch(op, args, kwargs or {})

    def _dispatch(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, flow = op._schema.name, self._flow
        if self._alone and name.startswith(_COLLECTIVES):
            raise RuntimeError(f"{name} would wait for the other processes")
        if name == "aten::scalar_tensor":  # It is folded into its user, as a number is.
            return self._run(op, args, kwargs)
        if name in _COPIES:
            return self._copied(args[0], self._run(op, args, kwargs))
        if name == "aten::cat" and len(parts := [t for t in args[0] if t.shape != (0,)]) == 1:
            # A key-value cache starts as an empty tensor.
            return self._copied(parts[0], self._run(op, args, kwargs))
        given = dict(zip(_names(op), args, strict=False)) | kwargs
        used = [p for p in _signature(op) if p.name in given and not _is_default(given[p.name], p)]
        arguments = {p.name: flow.argument(given[p.name]) for p in used}
        written = [tensor for p in used if p.is_written for tensor in _tensors(given[p.name])]
        self._keep_state(op, written, given.get("generator"))
        result = self._run(op, args, kwargs)
        if name == "aten::embedding_renorm_":  # It is a setting of the layer: `max_norm`.
            self._norm_limit = {key: arguments[key] for key in ("max_norm", "norm_type")}
            return result
        if name in ("aten::embedding", "aten::embedding_bag"):
            arguments, self._norm_limit = arguments | self._norm_limit, {}
        if isinstance(result, torch.Tensor) and not written and any(result is a for a in args):
            # Dropout in evaluation gives back its input, whose other readers must not seem its own.
            result = torch.ops.aten.alias(result)
        results = _tensors(result)
        results += [tensor for tensor in written if not any(tensor is r for r in results)]
        if results:
            self._add(name, arguments, results, written)
            if torch.Tag.nondeterministic_seeded in op.tags:
                flow.mark_random(results[0])
        elif torch.Tag.data_dependent_output in op.tags or name == "aten::is_nonzero":
            flow.to_python(_tensors(args), result)
        return result

    def _keep_state(self, op: Any, written: list[torch.Tensor], generator: Any) -> None:
        for tensor in written:
            if address_of(tensor) in self._flow.lasting:  # As `Embedding(max_norm=…)` does.
                self._undo.callback(_restore, tensor.detach(), tensor.clone())
        if generator is not None:
            self._undo.callback(generator.set_state, generator.get_state())
        if torch.Tag.nondeterministic_seeded in op.tags:
            torch.default_generator.manual_seed(_SEED)

    def _add(
        self,
        name: str,
        arguments: dict[str, Argument],
        results: list[torch.Tensor],
        written: list[torch.Tensor],
    ) -> None:
        name, values = without_mutation(name) if written else name, self._flow.values
        if name in ("aten::fill", "aten::copy"):  # `x[0] = 1` is one or the other, by device.
            target, value, *_ = arguments.values()
            name, arguments = "aten::copy", {"self": target, "src": value}
        if name == "aten::histc":
            arguments["self"] = self._flow.integers_behind(arguments["self"])
        op = self._flow.add(name, arguments, *map(type_of, results)).op
        for port, tensor in enumerate(results):
            is_written = any(tensor is target for target in written)
            (values.write if is_written else values.bind)(tensor, Tensor(op, port))

    def _copied(self, source: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
        flow = self._flow
        if result.dtype != source.dtype:
            arguments = {"self": flow.argument(source), "dtype": dtype_name(result.dtype)}
            self._add("aten::to", arguments, [result], [])
        elif result is not source and flow.is_known(source):
            flow.values.bind(result, flow.read(source))
        return result

    def _higher_order(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """An op that takes functions. It is opaque, unless it is a cond."""
        if op.name() == "cond":
            condition, if_true, if_false, operands = args
            with self:  # Branches have no side effects, so both can run.
                results = [branch(*operands) for branch in (if_true, if_false)]
            values = (condition, *map(_tensors, results))
            named = zip(("argument_0", "body_0", "body_1"), values, strict=True)
            arguments = {name: self._flow.argument(value) for name, value in named}
            chosen = results[not getattr(condition, "is_meta", False) and not condition]
            result = tree_map_only(torch.Tensor, torch.clone, chosen)
            self._add("higher_order::cond", arguments, _tensors(result), [])
            return result
        arguments = {f"argument_{i}": self._flow.argument(value) for i, value in enumerate(args)}
        arguments |= {name: self._flow.argument(value) for name, value in kwargs.items()}
        result = op(*args, **kwargs)
        self._add(f"higher_order::{op.name()}", arguments, _tensors(result), [])
        self._flow.note(ops.OPAQUE_CALL)
        return result


class _Functions(TorchFunctionMode):  # type: ignore[misc]
    """The calls that move values without dispatching an op of their own."""

    def __init__(self, flow: Dataflow) -> None:
        super().__init__()
        self._flow = flow

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        flow, kwargs = self._flow, kwargs or {}
        if not args or torch.compiler.is_dynamo_compiling():
            return function(*args, **kwargs)
        if function is torch._C._set_grad_enabled:
            flow.grad_mode.hear(args[0])
        is_list = function in _FROM_LISTS and isinstance(args[0], list | tuple)
        if function in _EXPORTS or (is_list and _tensors(args[0])):
            with _disable_current_modes():
                flow.export(_tensors(args[0]))
                return function(*args, **kwargs)
        result = function(*args, **kwargs)
        if function in _GRADIENT_STOPS:  # PyTorch also dispatches `detach` unasked.
            with _disable_current_modes():
                value = flow.add("aten::detach", {"self": flow.read(args[0])}, type_of(result))
            flow.values.bind(result, value)
        elif function == _SET_DATA and (
            flow.values.find(args[1]) or not isinstance(args[0], torch.nn.Parameter)
        ):  # A weight that is given values from outside the pass is being loaded.
            with _disable_current_modes():
                flow.values.write(args[0], flow.read(args[1]))
        return result


def _restore(tensor: torch.Tensor, saved: torch.Tensor) -> None:
    """Through `data`, so that a backward pass that is still to come sees no write."""
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        tensor.data.copy_(saved)


def _is_default(value: object, parameter: _Parameter) -> bool:
    is_plain = value is None or isinstance(value, int | float | str | list)
    return is_plain and not _tensors(value) and value == parameter.default


def _tensors(value: object) -> list[torch.Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []

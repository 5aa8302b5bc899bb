"""Watches one training step for how it calls a PyTorch model, to call it that way again."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any, NamedTuple

import torch
from torch import nn

from tb_structview._errors import GraphError
from tb_structview._live.pytorch.capture import Capture
from tb_structview._live.pytorch.containers import find_tensors, map_tensors
from tb_structview._sources.payload import Payload


class SeenCall(NamedTuple):
    module: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[torch.Tensor]


class FirstStep:
    """Keeps the outermost calls of the model's modules, until `stop`."""

    def __init__(self, model: nn.Module, *, parts_too: bool) -> None:
        """With `parts_too`, the step may call the model's `forward` directly, or only its parts."""
        if any(_is_sharded(module) for module in model.modules()):
            raise GraphError(
                "its weights are sharded, so one process cannot run it alone; "
                "call log_graph before sharding, or on a copy built on the meta device"
            )
        self.calls: list[SeenCall] = []
        self._model, self._undo = model, ExitStack()
        self._depth = 0
        if "torch._dynamo" in sys.modules:  # The hooks must not be compiled into the model.
            self._undo.enter_context(torch.compiler.set_stance("force_eager"))
        for module in _parts(model) if parts_too else [model]:
            before = module.register_forward_pre_hook(
                partial(self._enter, module), with_kwargs=True
            )
            self._undo.callback(before.remove)
            self._undo.callback(module.register_forward_hook(self._leave, always_call=True).remove)
        if parts_too:
            self._watch_forward(model)

    def stop(self) -> None:
        self._undo.close()

    def _watch_forward(self, model: nn.Module) -> None:
        forward, own = model.forward, vars(model)

        @wraps(forward)
        def watched(*args: Any, **kwargs: Any) -> Any:
            self._enter(model, model, args, kwargs)
            try:
                return forward(*args, **kwargs)
            finally:
                self._leave(model, args, None)

        if "forward" in own:
            self._undo.callback(own.__setitem__, "forward", forward)
        else:
            self._undo.callback(own.pop, "forward", None)
        own["forward"] = watched

    def _enter(self, module: nn.Module, replica: nn.Module, args: Any, kwargs: Any) -> None:
        if not self._depth:
            self.calls.append(SeenCall(module, args, dict(kwargs), []))
        self._depth += 1

    def _leave(self, module: nn.Module, args: Any, output: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.calls[-1].results.extend(found.tensor for found in find_tensors(output))

    def payload(self) -> Payload:
        """Of the whole model if it was called, or else of its parts in the order that they were."""
        weighted = [
            i for i, call in enumerate(self.calls) if any(True for _ in call.module.parameters())
        ]
        if not weighted:
            raise GraphError("the first training step called none of its modules")
        first = next((c for c in self.calls if c.module is self._model), self.calls[weighted[0]])
        holds_all = len(list(first.module.parameters())) == len(list(self._model.parameters()))
        if first.module is self._model or (holds_all and len(weighted) == 1):
            return payload_alone(first.module, first.args, first.kwargs)
        return _replayed(self._model, self.calls[: weighted[-1] + 1])  # What follows is the loss.


def payload_alone(model: nn.Module, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Payload:
    args, kwargs = map_tensors((args, dict(kwargs)), _without_history())
    return Capture(model, args, kwargs, alone=True).payload(training=False)


def _without_history() -> Any:
    detached: dict[int, torch.Tensor] = {}
    return lambda tensor: detached.setdefault(id(tensor), tensor.detach())


def _replayed(model: nn.Module, calls: list[SeenCall]) -> Payload:
    """What the step computes between two calls is not seen, so its result counts as an input."""
    made = {id(tensor) for call in calls for tensor in call.results}
    taken = {
        id(f.tensor): f.tensor for call in calls for f in find_tensors((call.args, call.kwargs))
    }
    inputs = {key: tensor for key, tensor in taken.items() if key not in made}

    def forward(self: nn.Module, *given: torch.Tensor) -> list[torch.Tensor]:
        values = dict(zip(inputs, given, strict=True))
        for call in calls:
            args, kwargs = map_tensors((call.args, call.kwargs), lambda t: values.get(id(t), t))
            results = [found.tensor for found in find_tensors(call.module(*args, **kwargs))]
            values.update(zip(map(id, call.results), results, strict=False))
        return [value for key, value in values.items() if key not in taken]

    replay = type(type(model).__name__, (nn.Module,), {"forward": forward})()
    replay.training = model.training  # It decides whether the parts keep their own modes.
    for table in ("_modules", "_parameters", "_buffers", "_non_persistent_buffers_set"):
        getattr(replay, table).update(getattr(model, table))
    return payload_alone(replay, tuple(inputs.values()), {})


def _parts(model: nn.Module) -> Iterator[nn.Module]:
    for module in model.modules():
        is_metric = type(module).__module__.startswith("torchmetrics.")
        if module is not model and not is_metric and not isinstance(module, torch.jit.ScriptModule):
            yield module


def _is_sharded(module: nn.Module) -> bool:
    """By FSDP, tensor parallelism or DeepSpeed's ZeRO 3."""
    return type(module).__name__.startswith(("FullySharded", "FSDP")) or any(
        type(weight).__name__ == "DTensor" or hasattr(weight, "ds_id")
        for weight in module.parameters(recurse=False)
    )

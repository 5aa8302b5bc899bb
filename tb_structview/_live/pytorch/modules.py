"""Names a model's modules, and follows which of them is running, and from which line."""

import sys
import threading
from collections import Counter, defaultdict
from functools import cache
from pathlib import PureWindowsPath
from types import FrameType
from typing import Any

import torch
from torch import nn

from tb_structview._graph import SourceLine
from tb_structview._importers.recorded.records import ROOT_CALL, ModuleCall, Recording
from tb_structview._live.pytorch.containers import find_tensors
from tb_structview._names import last_part

_COMPILED = "_orig_mod"  # The attribute in which torch.compile keeps what it wraps.
_PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)


def unwrapped(model: nn.Module) -> nn.Module:
    """The author's module, without what compiles it or spreads it over devices."""
    if isinstance(model, _PARALLEL):
        return unwrapped(model.module)
    return unwrapped(model.get_submodule(_COMPILED)) if _COMPILED in model._modules else model


def path_of(dotted: str) -> str:
    return "/".join(part for part in dotted.replace("/", "_").split(".") if part != _COMPILED)


def class_name(module: nn.Module) -> str:
    """A scripted or parametrized module is of a class that PyTorch made up."""
    if isinstance(module, torch.jit.ScriptModule):
        return str(getattr(module, "original_name", "ScriptModule"))
    return type(module).__name__.removeprefix("Parametrized") or "Parametrized"


class ModuleStack:
    """Adds each call of a module to the recording. `state.model_restored` removes its hooks."""

    def __init__(self, model: nn.Module, recording: Recording) -> None:
        self._recording, self._thread = recording, threading.get_ident()
        self._stack: list[tuple[int, Any]] = [(ROOT_CALL, None)]
        self._paths: dict[int, list[str]] = defaultdict(list)
        self._turns: Counter[tuple[int, int]] = Counter()
        self.in_other_threads: list[str] = []  # A dispatch mode hears only its own thread.
        self.failure: tuple[BaseException, int, list[str]] | None = None
        for name, module in model.named_modules(remove_duplicate=False):
            if unwrapped(module) is module:
                self._paths[id(module)].append(path_of(name))
                recording.classes[path_of(name)] = class_name(module)
        for module in model.modules():
            can_hook = not isinstance(module, torch.jit.ScriptModule)
            if can_hook and module is not model and id(module) in self._paths:
                module.register_forward_pre_hook(self._enter, prepend=True, with_kwargs=True)
                module.register_forward_hook(self._leave, always_call=True)
        self._handled = sys.exc_info()[1]  # The caller may be in an `except` block of its own.

    @property
    def current(self) -> int:
        return self._stack[-1][0]

    def _enter(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        if torch.compiler.is_dynamo_compiling():  # Inside a branch of `torch.cond`.
            return
        calls = self._recording.calls
        own = self._paths.get(id(module), [calls[self.current].path])[0]
        if threading.get_ident() != self._thread:
            self.in_other_threads.append(own)
            return
        calls.append(ModuleCall(own, self._place(module, own), self.current))
        self._stack.append((len(calls) - 1, (args, kwargs)))

    def _place(self, module: nn.Module, own: str) -> str:
        """A module that many blocks share, as rotary embeddings are, lies in each of them."""
        caller = self._recording.calls[self.current].path
        prefix = f"{caller}/" if caller else ""
        inside = [path for path in self._paths.get(id(module), ()) if path.startswith(prefix)]
        if len(inside) == 1:
            return inside[0]
        if inside and next(module.parameters(), None) is not None:
            return inside[0]
        if inside:  # One ReLU that stands twice in a Sequential.
            inside = [
                path for path in inside if path.count("/") == min(p.count("/") for p in inside)
            ]
            self._turns[self.current, id(module)] += 1
            return inside[(self._turns[self.current, id(module)] - 1) % len(inside)]
        if own == caller:
            return own
        self._recording.classes.setdefault(prefix + last_part(own), class_name(module))
        return prefix + last_part(own)

    def _leave(self, module: nn.Module, args: Any, output: Any) -> None:
        if torch.compiler.is_dynamo_compiling():
            return
        if threading.get_ident() != self._thread or len(self._stack) == 1:
            return
        call, given = self._stack.pop()
        error = sys.exc_info()[1]
        if error not in (None, self._handled, self.failure and self.failure[0]):
            assert error is not None
            self.failure = (error, call, shapes_of(given))


def shapes_of(value: Any) -> list[str]:
    """As in "float32[2, 8]"."""
    return [
        f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"
        for _, tensor, in_cache, _ in find_tensors(value)
        if not in_cache and not tensor.is_nested
    ]


def calling_line(outermost: FrameType) -> SourceLine | None:
    """The innermost line of the author's code, or of `torch.nn` for a model made only of that."""
    frame: FrameType | None = sys._getframe(1)
    fallback = None
    while frame is not None and frame is not outermost:
        module = frame.f_globals.get("__name__") or ""
        if not module.startswith(("torch.", "tb_structview.")) and module != "torch":
            return SourceLine(_short_path(frame.f_code.co_filename, module), frame.f_lineno)
        if fallback is None and frame.f_code.co_name == "forward":
            fallback = SourceLine(_short_path(frame.f_code.co_filename, module), frame.f_lineno)
        frame = frame.f_back
    return fallback


@cache
def _short_path(file: str, module: str) -> str:
    """From the top of its package down, so that it tells nothing of the author's machine."""
    parts = PureWindowsPath(file).parts or ("",)  # This class splits at both kinds of slash.
    packages = module.split(".")[: None if parts[-1] == "__init__.py" else -1]
    is_in_package = packages and tuple(packages) == parts[-len(packages) - 1 : -1]
    return "/".join([*packages, parts[-1]]) if is_in_package else parts[-1]

"""Leaves a model, and the process around it, as they were before a forward pass."""

import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from tb_structview._live.pytorch.containers import attributes_with_tensors

_CONTAINERS = (dict, list, set, deque)
_CONTAINER_DEPTH = 3  # A module's attributes, a cache among them, and that cache's lists.


@contextmanager
def model_restored(model: nn.Module) -> Iterator[None]:
    """Puts back every attribute of every module, with its hooks, flags and caches.

    They must all go back together: a flag that says "the table is cached" cannot outlive the
    table. Meanwhile the buffers are copies, since batch norm writes to its own undeclared.
    """
    modules = list(model.modules())
    contents = [pair for module in modules for pair in _contents(vars(module))]
    flags = [(module, module.training) for module in modules if hasattr(module, "training")]
    buffers = [(m, name, b) for m in modules for name, b in m._buffers.items() if b is not None]
    memory = [(p, p.data) for p in model.parameters() if type(p) is nn.Parameter]
    try:
        copies = {id(buffer): buffer.detach().clone() for _, _, buffer in buffers}
        for module, name, buffer in buffers:
            module._buffers[name] = copies[id(buffer)]
        yield
    finally:
        # A scripted module keeps its buffers and its flag outside its Python attributes.
        for module, name, buffer in buffers:
            module._buffers[name] = buffer
        for module, training in flags:
            if isinstance(module, torch.jit.ScriptModule):
                module.training = training
        for container, saved in contents:
            _refill(container, saved)
        for parameter, data in memory:
            parameter.data = data


def _contents(container: Any, depth: int = 1) -> Iterator[tuple[Any, Any]]:
    is_mapping = isinstance(container, dict)
    yield container, dict(container) if is_mapping else list(container)
    if depth < _CONTAINER_DEPTH:
        for member in container.values() if is_mapping else container:
            if isinstance(member, _CONTAINERS):
                yield from _contents(member, depth + 1)
            elif depth == 1 and (attributes := attributes_with_tensors(member)):
                yield attributes, dict(attributes)


def _refill(container: Any, saved: Any) -> None:
    if not container and not saved:
        return
    now, before = (
        list(chain(each, each.values()) if isinstance(each, dict) else each)
        for each in (container, saved)
    )
    if len(now) != len(before) or any(a is not b for a, b in zip(now, before, strict=True)):
        container.clear()
        (container.extend if isinstance(container, list | deque) else container.update)(saved)


def python_random_states() -> object:
    _, keys, position, *_ = np.random.get_state()
    return random.getstate(), bytes(keys), position  # type: ignore[arg-type]


@contextmanager
def process_restored(devices: set[torch.device]) -> Iterator[None]:
    """Saves the random states, and turns off what would fuse ops or hide them."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        for device in devices:
            backend = getattr(torch, device.type, None)
            if device.type != "cpu" and backend is not None and hasattr(backend, "get_rng_state"):
                stack.callback(backend.set_rng_state, backend.get_rng_state(device), device)
        # A branch on a random number must go the same way each time.
        random.seed(0)
        np.random.seed(0)
        attention = torch.backends.mha
        stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
        attention.set_fastpath_enabled(False)
        # Autocast would keep its casts of the weights, which have no gradients, for training.
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        stack.enter_context(torch.jit.optimized_execution(False))
        if "torch._dynamo" in sys.modules:  # Nothing is compiled without it, and it loads slowly.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield

"""Leaves a model, and the process around it, as they were before a forward pass."""

import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from tb_structview._live.pytorch.containers import plain_attributes

_CONTAINERS = (dict, list, set, deque)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_MUTABLE = (*_CONTAINERS, *_GENERATORS, np.ndarray)
_CONTAINER_DEPTH = 3  # A module's attributes, a cache among them, and that cache's lists.
_MAX_ARRAY_BYTES = 2**26  # A larger one is data, and may not even fit in memory.


@contextmanager
def model_restored(model: nn.Module) -> Iterator[None]:
    """Puts back every attribute of every module, with its hooks, flags and caches.

    They must all go back together: a flag that says "the table is cached" cannot outlive the
    table. Meanwhile the buffers are copies, since batch norm writes to its own undeclared.
    """
    modules = list(model.modules())
    restorers = [_restorer(held) for held in _held(model)]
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
        for restore in restorers:
            restore()
        for parameter, data in memory:
            parameter.data = data


def _held(model: nn.Module) -> list[Any]:
    """The containers, arrays and generators of every module. An object stands as its attributes."""
    found: dict[int, Any] = {}
    level: list[Any] = [vars(module) for module in model.modules()]
    for depth in range(1, _CONTAINER_DEPTH + 1):
        found |= {id(each): each for each in level}
        containers = [c for c in level if isinstance(c, _CONTAINERS) and depth < _CONTAINER_DEPTH]
        members = (m for c in containers for m in (c.values() if isinstance(c, dict) else c))
        parts = (m if isinstance(m, _MUTABLE) else plain_attributes(m) for m in members)
        level = list({id(p): p for p in parts if p is not None and id(p) not in found}.values())
    return list(found.values())


def _restorer(held: Any) -> Callable[[], object]:
    if isinstance(held, _CONTAINERS):
        return partial(_refill, held, dict(held) if isinstance(held, dict) else list(held))
    if isinstance(held, np.ndarray):
        is_kept = held.flags.writeable and held.nbytes <= _MAX_ARRAY_BYTES
        return partial(_rewrite, held, held.copy()) if is_kept else lambda: None
    read, write = _state_access(held)
    return partial(write, read())


def _state_access(generator: Any) -> tuple[Callable[[], Any], Callable[[Any], object]]:
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        return partial(getattr, bits, "state"), partial(setattr, bits, "state")
    if isinstance(generator, np.random.RandomState):
        return partial(generator.get_state, legacy=False), generator.set_state
    if isinstance(generator, random.SystemRandom):  # It has no state.
        return lambda: None, lambda _: None
    return generator.getstate, generator.setstate


def _rewrite(array: Any, saved: Any) -> None:
    if array.shape == saved.shape and array.tobytes() != saved.tobytes():
        array[...] = saved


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


def random_state_reader(model: nn.Module) -> Callable[[], bytes]:
    """Of Python's and NumPy's generators, and those that the model holds."""
    readers = [_state_access(held)[0] for held in _held(model) if isinstance(held, _GENERATORS)]
    readers += [random.getstate, np.random.get_state]
    return lambda: pickle.dumps([read() for read in readers])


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

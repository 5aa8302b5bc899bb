"""Measures a PyTorch model's weights, gradients and activations, on the device that holds them."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import nn

from tb_structview._live.callbacks.histograms import BUCKETS, Histogram, HistogramLog
from tb_structview._live.callbacks.writing import never_raising
from tb_structview._live.pytorch.containers import find_tensors

# A tensor is widened to float32 a part at a time, so that a large one does not double in memory.
_CHUNK_ELEMENTS = 2**24


class TorchHistograms(HistogramLog):
    def __init__(self, every: int) -> None:
        super().__init__(every)
        self._hooks: dict[str, Any] = {}
        self._activations: dict[str, Histogram] = {}
        self._has_frozen = False  # They never change, so they are logged once.

    def before_forward(self, model: nn.Module, step: int) -> None:
        """Each module with weights of its own is measured at its first call."""
        self.stop_watching()
        if not self.is_due(step) or self._activations or _is_compiled(model):
            return
        for name, module in model.named_modules():
            has_weights = any(True for _ in module.parameters(recurse=False))
            if name and has_weights and not isinstance(module, torch.jit.ScriptModule):
                self._hooks[name] = module.register_forward_hook(partial(self._on_output, name))

    def stop_watching(self) -> None:
        while self._hooks:
            self._hooks.popitem()[1].remove()

    def before_update(self, model: nn.Module, target: Any, step: int) -> None:
        self.stop_watching()
        activations, self._activations = self._activations, {}
        with never_raising("The histograms were"):
            self.write([*self._of_weights(model), *activations.items()], target, step)

    def close(self) -> None:
        self.stop_watching()
        super().close()

    def _on_output(self, name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        with never_raising("An activation was"):
            self._hooks.pop(name).remove()
            first = next((found.tensor for found in find_tensors(output)), None)
            if histogram := _histogram(first):
                self._activations[f"activations/{name}"] = histogram

    def _of_weights(self, model: nn.Module) -> Iterator[tuple[str, Histogram]]:
        for path, weight in model.named_parameters():
            name = path.replace("_orig_mod.", "")  # What torch.compile adds.
            if (weight.requires_grad or not self._has_frozen) and (found := _histogram(weight)):
                yield f"weights/{name}", found
            if found := _histogram(weight.grad):
                yield f"gradients/{name}", found
        self._has_frozen = True


def _is_compiled(model: nn.Module) -> bool:
    """Hooks that come and go would have it compiled again each time."""
    marks = ("_orig_mod", "_compiled_call_impl", "_compiler_ctx")  # The last is Lightning's.
    return any(
        getattr(module, mark, None) is not None for module in model.modules() for mark in marks
    )


def _histogram(tensor: torch.Tensor | None) -> Histogram | None:
    """None for a sharded or quantized tensor too, of which one process sees no true values."""
    if type(tensor) not in (torch.Tensor, nn.Parameter) or tensor is None or tensor.is_nested:
        return None
    if not tensor.is_floating_point() or tensor.is_meta:
        return None
    values = tensor.detach()
    values = values.coalesce().values() if values.is_sparse else values
    if not values.numel():
        return None
    chunks = values.reshape(-1).split(_CHUNK_ELEMENTS)
    low, high = values.min().item(), values.max().item()
    if not math.isfinite(low) or not math.isfinite(high):
        return Histogram(values.numel(), low, high, math.nan, math.nan, [])
    scale = max(abs(low), abs(high)) or 1.0  # Squares of 1e-30 or 1e30 do not fit a float32.
    total = squares = 0.0
    counts = [0.0] * BUCKETS
    for chunk in chunks:
        scaled = chunk.float() / scale
        total += scaled.sum().item() * scale
        squares += scaled.square().sum().item() * scale * scale
        # Not histc, which deterministic mode refuses on a GPU.
        places = (scaled - low / scale) * (BUCKETS / ((high - low) / scale or 1.0))
        found = torch.bincount(places.int().clamp_(0, BUCKETS - 1), minlength=BUCKETS).tolist()
        counts = [count + more for count, more in zip(counts, found, strict=True)]
    return Histogram(values.numel(), low, high, total, squares, counts)

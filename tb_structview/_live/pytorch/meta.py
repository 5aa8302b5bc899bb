"""Runs a model whose weights are on the meta device, where tensors have shapes but no values.

Models read the values of masks and positions, so the tensors that a pass makes stay on the CPU for
as long as they meet no weight.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

_META, _CPU = torch.device("meta"), torch.device("cpu")
_MAX_REAL_FLOATS = 2**22  # A mask of 2,048 × 2,048.
_MOVES = frozenset({"aten::to", "aten::_to_copy"})


def with_values(tensor: torch.Tensor) -> torch.Tensor:
    """Ones are valid as a token, a mask and a length."""
    is_index = tensor.is_meta and not (tensor.is_floating_point() or tensor.is_complex())
    return torch.ones_like(tensor, device=_CPU) if is_index else tensor


class MetaRunner:
    def __init__(self) -> None:
        # Most meta kernels are slow Python, and each block of a stack repeats the one before.
        self._results: dict[str, tuple[Any, ...]] = {}

    def run(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        leaves = _leaves((*args, *kwargs.values()))
        if not any(isinstance(leaf, torch.Tensor) and leaf.is_meta for leaf in leaves):
            if _META not in (leaf for leaf in leaves if isinstance(leaf, torch.device)):
                return op(*args, **kwargs)
            shaped = op(*args, **kwargs)
            is_float = isinstance(shaped, torch.Tensor) and shaped.is_floating_point()
            if is_float and shaped.numel() > _MAX_REAL_FLOATS:
                return shaped
            args, kwargs = tree_map_only(torch.device, lambda _: _CPU, (args, kwargs))
            return op(*args, **kwargs)
        if op._schema.name in _MOVES:  # A meta tensor has no data to move.
            args, kwargs = tree_map_only(torch.device, lambda _: _META, (args, kwargs))
        if op._schema.is_mutable:  # What is written to may be on the CPU, and stays there.
            result = _on_meta(op, args, kwargs)
            return args[0] if op._schema.name.endswith("_") and result is not None else result
        if op.is_view or torch.Tag.dynamic_output_shape in op.tags:
            return _on_meta(op, args, kwargs)
        key = repr((op, list(kwargs), [_signature(value) for value in (*args, *kwargs.values())]))
        if key in self._results:
            shape, strides, dtype = self._results[key]
            return torch.empty_strided(shape, strides, dtype=dtype, device=_META)
        result = _on_meta(op, args, kwargs)
        if isinstance(result, torch.Tensor) and not any(result is leaf for leaf in leaves):
            self._results[key] = (result.shape, result.stride(), result.dtype)
        return result


def _leaves(values: Any) -> list[Any]:
    return [leaf for v in values for leaf in (v if isinstance(v, list | tuple) else (v,))]


def _signature(value: Any) -> object:
    if isinstance(value, list | tuple):
        return [_signature(item) for item in value]
    if not isinstance(value, torch.Tensor):
        return value
    return value.shape, value.stride(), value.dtype


def _on_meta(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    def moved(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(_META) if tensor.is_floating_point() and tensor.dim() else tensor

    if any(isinstance(leaf, torch.Tensor) and not leaf.is_meta for leaf in _leaves(args)):
        args = tree_map_only(torch.Tensor, moved, args)
    with suppress(RuntimeError):  # An index, a list of lengths or a scalar may stay on the CPU.
        return op(*args, **kwargs)
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to(_META), (args, kwargs))
    if op._schema.name != "aten::_grouped_mm":
        return op(*args, **kwargs)
    # The meta kernel of the experts' product takes only what the GPU's does.
    return op(args[0].bfloat16(), args[1].bfloat16(), *args[2:], **kwargs).to(args[0].dtype)


def computed_buffers(model: nn.Module) -> dict[str, torch.Tensor]:
    """The values of meta buffers that a constructor computes, such as rotary frequencies.

    A Hugging Face module is a function of its config, so it is built again, without weights.
    """
    modules, found = dict(model.named_modules()), {}

    @cache
    def rebuilt(path: str) -> nn.Module | None:
        """By its own config, or else as a part of its parent."""
        module, (parent, _, name) = modules[path], path.rpartition(".")
        if type(module).__module__.startswith("transformers.") and hasattr(module, "config"):
            with suppress(Exception), _weights_on_meta(), _CPU:  # It may take more than a config.
                return type(module)(copy.deepcopy(module.config))
        return getattr(rebuilt(parent), name, None) if path else None

    for path, module in modules.items():
        for name in getattr(module, "_non_persistent_buffers_set", ()):
            old = module._buffers.get(name)
            new = getattr(rebuilt(path), name, None) if old is not None and old.is_meta else None
            if new is not None and new.shape == old.shape:
                found[f"{path}.{name}".lstrip(".")] = new.to(old.dtype)
    return found


@contextmanager
def _weights_on_meta() -> Iterator[None]:
    def moved(module: nn.Module, name: str, weight: nn.Parameter) -> nn.Parameter:
        return nn.Parameter(weight.to(_META), weight.requires_grad)

    handle = nn.modules.module.register_module_parameter_registration_hook(moved)
    try:
        yield
    finally:
        handle.remove()

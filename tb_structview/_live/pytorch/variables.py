"""Records the tensors that a model holds: its parameters, buffers and tensor attributes."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import nn

from tb_structview._graph import Tensor, VariableRole
from tb_structview._importers.recorded.records import VARIABLE, Argument, Record, Recording
from tb_structview._live.pytorch.constants import describe_formula, describe_values
from tb_structview._live.pytorch.containers import (
    attributes_with_tensors,
    find_tensors,
    plain_attributes,
)
from tb_structview._live.pytorch.modules import path_of
from tb_structview._live.pytorch.values import address_of, type_of

_MODULE_INTERNALS = frozenset(vars(nn.Module()))


@dataclass
class Held:
    """A tensor that the model holds when a pass starts."""

    name: str
    tensor: torch.Tensor
    role: VariableRole
    is_registered: bool  # As a parameter or buffer. Any other is recorded only if it is read.
    is_saved: bool  # In the state dict, so that its values are a checkpoint's and not the model's.
    variable: Tensor | None = None

    def add_to(self, recording: Recording) -> Tensor:
        if self.variable is None:
            record = Record(VARIABLE, {}, [type_of(self.tensor)], name=self.name, role=self.role)
            self.variable = recording.add(record)
        return self.variable

    def values(self, computed: dict[str, torch.Tensor]) -> dict[str, Argument] | None:
        """What is known of its values: empty for a weight, and None if they are not to be had."""
        tensor = computed.get(self.name, self.tensor)
        if self.role is not VariableRole.STATE or (self.is_saved and tensor.is_meta):
            return {}
        if tensor.is_meta:
            return None
        return describe_formula(tensor) if self.is_saved else describe_values(tensor)


def held_tensors(model: nn.Module) -> Iterator[Held]:
    """Each under every name that it has, its first name first."""
    for name, parameter in model.named_parameters(remove_duplicate=False):
        yield Held(path_of(name), parameter, _role_of(parameter), True, True)
    weights = {address_of(parameter) for parameter in model.parameters()}
    modules = list(model.named_modules())
    for path, module in modules:
        unsaved = getattr(module, "_non_persistent_buffers_set", ())
        for name, buffer in module._buffers.items():
            if buffer is not None:
                full = path_of(f"{path}.{name}").lstrip("/")
                yield Held(full, buffer, VariableRole.STATE, True, name not in unsaved)
    for path, module in modules:
        for name, value in vars(module).items():
            if name in _MODULE_INTERNALS:
                continue
            if own := attributes_with_tensors(value):
                value = {key: each for key, each in own.items() if isinstance(each, torch.Tensor)}
            if isinstance(value, torch.Tensor | list | tuple | dict):
                for keys, tensor, *_ in find_tensors(value, (name,)):
                    full = path_of(".".join((path, *keys))).lstrip("/")
                    held = unregistered(full, tensor)
                    held.is_saved |= address_of(tensor) in weights  # A view of a weight.
                    yield held


def held_numbers(model: nn.Module) -> dict[tuple[str, str], float]:
    """By the module's path and the name of its attribute, or of that attribute's."""
    return {
        (path_of(path), f"{name}.{key}"): value
        for path, module in model.named_modules()
        for name, member in vars(module).items()
        for key, value in (plain_attributes(member) or {"": member}).items()
        if isinstance(value, int | float) and value == value
    }


def unregistered(name: str, tensor: torch.Tensor) -> Held:
    """A parameter in a plain list is still a weight, though `parameters()` misses it."""
    is_weight = isinstance(tensor, nn.Parameter) or (tensor.requires_grad and tensor.is_leaf)
    role = _role_of(tensor) if is_weight else VariableRole.STATE
    # One that autograd made, as `weight_norm` leaves behind, follows from the weights.
    return Held(name, tensor, role, False, is_weight or tensor.requires_grad)


def _role_of(parameter: torch.Tensor) -> VariableRole:
    return VariableRole.TRAINABLE if parameter.requires_grad else VariableRole.FROZEN

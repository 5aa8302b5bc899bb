"""Callbacks that log a model's graph from its first batch. Each imports only its own framework."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tb_structview._live.callbacks.keras import KerasCallback
    from tb_structview._live.callbacks.lightning import LightningCallback
    from tb_structview._live.callbacks.transformers import TrainerCallback

__all__ = ["KerasCallback", "LightningCallback", "TrainerCallback"]

_MODULES = {
    "KerasCallback": "keras",
    "LightningCallback": "lightning",
    "TrainerCallback": "transformers",
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"tb_structview._live.callbacks.{_MODULES[name]}"), name)

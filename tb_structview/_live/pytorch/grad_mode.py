"""Follows the `no_grad` blocks in an author's forward pass.

A capture runs with gradients off, so PyTorch's own flag is the same inside a block and after it.
Only the frame that sets the flag tells whether a block is being entered or left.
"""

import sys
from types import FrameType

import torch

_MANAGERS = "torch.autograd.grad_mode"  # no_grad, enable_grad and set_grad_enabled.
_DECORATORS = "torch.utils._contextlib"


class GradMode:
    def __init__(self) -> None:
        self._enabled = [True]  # For each block that is open.

    @property
    def is_off(self) -> bool:
        return not self._enabled[-1] or torch.is_inference_mode_enabled()

    def hear(self, enabled: bool) -> None:
        """To be called while PyTorch sets its flag."""
        frame: FrameType | None = sys._getframe()
        method = ""
        while frame and (not method or _module_of(frame) in (_MANAGERS, _DECORATORS)):
            method = frame.f_code.co_name if _module_of(frame) == _MANAGERS else method
            frame = frame.f_back
        # Checkpointing turns gradients off too, and makes up for that in the backward pass.
        if frame is None or _module_of(frame) == "torch.utils.checkpoint":
            return
        if method == "__enter__":
            self._enabled.append(enabled)
        elif method == "__exit__" and len(self._enabled) > 1:
            self._enabled.pop()


def _module_of(frame: FrameType) -> object:
    return frame.f_globals.get("__name__")

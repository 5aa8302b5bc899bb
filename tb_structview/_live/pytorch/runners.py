"""Ways to run an op that was dispatched. `meta.py` has one more."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

Runner: TypeAlias = Callable[[Any, Any, dict[str, Any]], Any]

# The ops that take most of a pass's time, and the place of the operand that holds the batch.
_BATCHED = {f"aten::{name}": 0 for name in ("linear", "conv1d", "conv2d", "conv3d")}
_BATCHED["aten::addmm"] = 1


def run_fully(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    return op(*args, **kwargs)


def run_for_shapes(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Layers give zeros, of the shape that they give for an empty batch, with the rows put back."""
    place = _BATCHED.get(op._schema.name)
    if place is not None and args[place].dim() > 1:
        with suppress(RuntimeError):  # An image with no batch axis.
            empty = op(*args[:place], args[place][:0], *args[place + 1 :], **kwargs)
            return empty.new_zeros((len(args[place]), *empty.shape[1:]))
    return op(*args, **kwargs)

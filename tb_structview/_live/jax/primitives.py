"""A primitive's parameters as plain data, without the lengths that only restate its operands."""

import hashlib
import re
from collections.abc import Callable, Mapping
from enum import Enum
from string import ascii_letters
from typing import Any

import jax
import numpy as np

from tb_structview._graph import MAX_LISTED_VALUES, Tensor
from tb_structview._importers.builder import digest
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._importers.recorded.records import Argument, TensorType
from tb_structview._names import name_set

OPAQUE = "<function>"
_HINTS = name_set("sharding out_sharding weak_type indices_are_sorted unique_indices")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def constant_arguments(value: Any, is_literal: bool) -> dict[str, Argument]:
    """Floats that a function closes over may be weights, so only their checksum is kept."""
    if jax.dtypes.issubdtype(getattr(value, "dtype", float), jax.dtypes.prng_key):
        return {"checksum": "key"}
    array = np.asarray(value)
    is_whole, flat = array.dtype.kind in "biu", array.ravel()
    if is_whole and 0 < array.size <= MAX_LISTED_VALUES:
        return {"values": tuple(flat.tolist())}
    if is_literal and not array.shape and array.dtype.kind != "c":
        return {"values": (float(str(flat[0])) if array.itemsize > 2 else float(flat[0]),)}
    return {"checksum": hashlib.sha256(flat.tobytes()).hexdigest()[:32]}


def _plain(value: Any) -> Argument:
    if isinstance(value, Enum):
        return value.name.lower()
    if isinstance(value, np.generic):
        return _plain(value.item())
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return tuple(map(_plain, value))
    if isinstance(value, np.dtype):
        return str(value)
    return OPAQUE if callable(value) else digest(_ADDRESS.sub("", str(value)))


def _equation(numbers: Any, left_rank: int, right_rank: int) -> str:
    """A `dot_general` as an einsum."""
    (left_summed, right_summed), (left_batch, right_batch) = numbers
    left, right = ascii_letters[:left_rank], list(ascii_letters[left_rank:][:right_rank])
    for mine, theirs in zip(
        (*left_summed, *left_batch), (*right_summed, *right_batch), strict=True
    ):
        right[theirs] = left[mine]
    free = [letter for letter in (*left, *right) if (letter in left) != (letter in right)]
    return f"{left},{''.join(right)}->{''.join([left[axis] for axis in left_batch] + free)}"


def _added_axes(before: tuple[int, ...], after: tuple[int, ...]) -> tuple[int, ...]:
    """Empty unless a reshape only adds axes of length 1."""
    rest, added = list(before), []
    for axis in reversed(range(len(after))):
        if rest and rest[-1] == after[axis]:
            rest.pop()
        else:
            added.append(axis)
    return () if rest or any(after[axis] != 1 for axis in added) else tuple(reversed(added))


def spelled(
    add: Callable[..., Tensor],
    name: str,
    given: Mapping[str, Any],
    operands: list[Tensor],
    types: list[TensorType],
    results: list[TensorType],
) -> Tensor:
    """Adds the primitive, as NumPy would say it where that is plainer."""
    settings: dict[str, Any] = {
        key: _plain(value)
        for key, value in given.items()
        if value is not None and key not in _HINTS
    }
    shape: Any = types[0].shape if types else ()
    if types and settings.get("preferred_element_type") == types[0].dtype:
        del settings["preferred_element_type"]
    if name == "broadcast_in_dim":
        (source,), (wanted, dtype) = operands, results[0]
        lengths = dict(zip(given["broadcast_dimensions"], shape, strict=True))
        expanded = tuple(lengths.get(axis, 1) for axis in range(len(given["shape"])))
        axes = tuple(axis for axis in range(len(expanded)) if axis not in lengths)
        if axes and (shape or expanded == wanted):
            source = add("expand_dims", [source], TensorType(expanded, dtype), axes=axes)
        return source if expanded == wanted else add("broadcast", [source], *results, shape=wanted)
    if name == "dot_general":
        ranks = (len(operand.shape or ()) for operand in types)
        settings["equation"] = _equation(settings.pop("dimension_numbers"), *ranks)
    elif name == "reshape" and "dimensions" not in settings:
        if axes := _added_axes(shape, settings["new_sizes"]):
            name, settings = "expand_dims", {"axes": axes}
    elif name == "select_n" and types[0].dtype == "bool" and len(operands) == 3:
        name, operands = "where", [operands[0], operands[2], operands[1]]
    elif name == "integer_pow" and given["y"] == 2:
        name, settings = "square", {}
    elif name == "integer_pow":
        exponent = add(ops.CONST, (), TensorType((), "int32"), values=(given["y"],))
        name, operands, settings = "pow", [*operands, exponent], {}
    elif name == "slice":
        strides = settings.get("strides", (1,) * len(shape))
        rows = enumerate(
            zip(settings["start_indices"], settings["limit_indices"], strides, strict=True)
        )
        settings = {"ranges": tuple((i, *row) for i, row in rows if row != (0, shape[i], 1))}
    return add(name, operands, *results, **settings)

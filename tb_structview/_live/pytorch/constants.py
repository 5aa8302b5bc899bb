"""Describes a tensor that is part of the model but no weight, such as a mask or a rotary table."""

import hashlib
from typing import Any

import numpy as np
import torch

from tb_structview._graph import MAX_LISTED_VALUES
from tb_structview._importers.recorded.records import Argument

_MIN_PROGRESSION = 3  # Any two numbers are a geometric progression.
_CHUNK = 2**20  # Elements that are converted to float64 at once.


def describe_values(tensor: torch.Tensor) -> dict[str, Argument]:
    """The values of a small tensor, or else a checksum. Both are the same on every machine."""
    if formula := describe_formula(tensor):
        return formula
    flat = _flat(tensor)
    if bool((flat == flat[:1]).all()):  # `[0] * len(x)` is one constant at every batch size.
        flat = flat[:1]
    if not flat.is_floating_point() and len(flat) <= MAX_LISTED_VALUES:
        return {"values": tuple(flat.tolist())}
    if len(flat) <= MAX_LISTED_VALUES:
        return {"values": tuple(rounded(value) for value in flat.tolist())}
    return {"checksum": _checksum(flat)}


def describe_formula(tensor: torch.Tensor) -> dict[str, Argument]:
    """Empty unless the values follow a formula, which proves that they were not learned.

    Rotary frequencies are `base ** -(i / n)`. An attention mask is the same along each diagonal.
    """
    if tensor.layout is not torch.strided or tensor.is_complex() or tensor.is_quantized:
        return {}
    plain = tensor.detach().squeeze()
    if plain.dim() == 1 and plain.is_floating_point() and len(plain) >= _MIN_PROGRESSION:
        values = plain.cpu().double()
        logs = values.log()
        step = float(logs[-1] - logs[0]) / (len(logs) - 1)
        line = logs[0] + step * torch.arange(len(logs), device="cpu")
        slack = 8 * torch.finfo(tensor.dtype).eps * (1 + abs(step) * len(logs) / 8)
        if step < -slack and bool(((logs - line).abs() < slack).all()):
            base, first = float(np.exp(-step * len(logs))), float(values[0])
            return {"base": _roundest(base, slack / 4), "first": _roundest(first, slack / 4)}
    if plain.dim() == 2 and len(plain) == plain.shape[1] >= _MIN_PROGRESSION:
        return _band(plain.cpu()) if torch.equal(plain[1:, 1:], plain[:-1, :-1]) else {}
    return {}


def _band(square: torch.Tensor) -> dict[str, Argument]:
    """One value on a run of diagonals around the main one, and another elsewhere.

    A diagonal is a column less a row, so a causal mask of 4 × 4 has the band (-3, 0).
    """
    middle = len(square) - 1
    diagonals = torch.cat([square[1:, 0].flip(0), square[0]]).double().tolist()
    run = [index - middle for index, value in enumerate(diagonals) if value == diagonals[middle]]
    outside = set(diagonals) - {diagonals[middle]}
    # An identity matrix, or one of zeros, is how statistics start.
    if len(outside) != 1 or len(run) < 2 or run[-1] - run[0] >= len(run):
        return {}
    values = {"inside": rounded(diagonals[middle]), "outside": rounded(outside.pop())}
    return {"band": (run[0], run[-1]), **values}


def rounded(value: float, digits: int = 6) -> float:
    """float32 holds about 7 digits, and math libraries disagree on the last."""
    return float(f"{value:.{digits}g}")


def _roundest(value: float, error: float) -> float:
    """The number that its author wrote: 10000 for the 9990 that bfloat16 leaves of it."""
    options = (rounded(value, digits) for digits in range(1, 6))
    return next((near for near in options if abs(near - value) <= error * value), rounded(value))


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    plain = tensor.detach().cpu()
    plain = plain.dequantize() if plain.is_quantized else plain.to_dense()
    return (torch.view_as_real(plain.resolve_conj()) if plain.is_complex() else plain).flatten()


def _checksum(flat: torch.Tensor) -> str:
    """Exact for integers and masks. Other floats are summed with fixed weights, then rounded.

    Rounding each one would not do: in a table of sines, some value always lies so near a boundary
    that another machine rounds it the other way.
    """
    exact, total = hashlib.sha256(), 0.0
    weights = np.random.RandomState(0)  # NumPy promises that this stream never changes.
    for chunk in flat.split(_CHUNK):
        values: Any = (chunk.double() if chunk.is_floating_point() else chunk.long()).numpy()
        if chunk.is_floating_point() and len(levels := np.unique(values)) <= MAX_LISTED_VALUES:
            exact.update(repr([rounded(level) for level in levels]).encode())
            exact.update(np.searchsorted(levels, values).astype("u1").tobytes())
        elif chunk.is_floating_point():
            # arcsinh keeps a mask's -3e38 from drowning the other values.
            total += float(np.arcsinh(np.nan_to_num(values)) @ weights.uniform(-1, 1, len(values)))
        else:
            exact.update(values.astype("<i8").tobytes())
    exact.update(repr(rounded(total, 5)).encode())
    return exact.hexdigest()[:12]

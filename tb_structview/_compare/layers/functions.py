"""Knows a function by its values, so that it does not matter which ops spell it.

`x * sigmoid(x)` and `silu(x)` give the same numbers at every sample point, so both are swish.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

from tb_structview._portable import ACTIVATION_FORMULAS, Formula

Samples: TypeAlias = tuple[float, ...]

# The first points are of the size of activations. The others show where a function is clipped.
POINTS: Samples = (-3.3, -2.1, -1.2, -0.6, -0.15, 0.07, 0.45, 0.9, 1.7, 2.6, 4.1, 6.7)
MODERATE_POINTS = len(POINTS)
POINTS += (-9.0, 23.0, -310.0, 330.0, -7e4, 7e4)
# Constants are often float32, which errs by 1e-7. The two forms of gelu differ by 1e-4 and more.
_TOLERANCE = 5e-6


def evaluated(formula: Formula, *operands: Sequence[float]) -> Samples:
    """Raises TypeError if the formula takes other operands."""
    try:
        return tuple(map(float, map(formula, *operands)))
    except (ArithmeticError, ValueError):
        return tuple(_or_nan(formula, point) for point in zip(*operands, strict=False))


def _or_nan(formula: Formula, point: tuple[float, ...]) -> float:
    try:
        return float(formula(*point))
    except OverflowError:
        return math.inf
    except (ArithmeticError, ValueError):
        return math.nan


def agree(first: Sequence[float], second: Sequence[float], tolerance: float = _TOLERANCE) -> bool:
    return first == second or (
        len(first) == len(second)
        and all(
            math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance / 10) or (a != a and b != b)
            for a, b in zip(first, second, strict=True)
        )
    )


def scale_of(samples: Samples) -> float | None:
    """The factor, if the function only multiplies by one."""
    factor = samples[-1] / POINTS[-1] if samples else math.nan
    return factor if factor == factor and agree(samples, [factor * x for x in POINTS]) else None


_NAMED = {word: evaluated(formula, POINTS) for word, formula in ACTIVATION_FORMULAS.items()} | {
    "abs": evaluated(abs, POINTS),
    "exp": evaluated(math.exp, POINTS),
    "square": evaluated(lambda x: x * x, POINTS),
}


def function_word(samples: Samples) -> str | None:
    for word, known in _NAMED.items():
        if agree(samples[:2], known[:2]) and agree(samples, known):
            return word
    if (factor := scale_of(samples)) is not None:
        return f"scale by {factor:.4g}"
    slope = samples[0] / POINTS[0]
    if agree(samples, [x if x > 0 else slope * x for x in POINTS]):
        return f"leaky relu {slope:.4g}"
    slope = (samples[-1] - samples[-2]) / (POINTS[-1] - POINTS[-2])
    offset = samples[0] - slope * POINTS[0]
    is_affine = slope == slope and agree(samples, [slope * x + offset for x in POINTS])
    return f"{slope:.4g}·x {'−' if offset < 0 else '+'} {abs(offset):.4g}" if is_affine else None


def operand_points(index: int) -> Samples:
    """Different points for each operand of a function of several. Zeros test a condition."""
    points = (*POINTS[: MODERATE_POINTS - 2], 0.0, 0.0)
    shift = 5 * index % len(points)
    return points[shift:] + points[:shift]


def normalised(values: Sequence[float], epsilon: float, is_centred: bool) -> list[float]:
    mean = sum(values) / len(values) if is_centred else 0.0
    variance = sum((value - mean) * (value - mean) for value in values) / len(values)
    return [(value - mean) / (math.sqrt(abs(variance + epsilon)) or 1) for value in values]

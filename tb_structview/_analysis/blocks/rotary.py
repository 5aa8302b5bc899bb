"""Tells whether queries and keys are rotated by their positions, and with what base."""

from functools import cache

import numpy as np

from tb_structview._analysis.blocks.wiring import Origin, Wiring
from tb_structview._graph import element_count
from tb_structview._ops import OpKind

_MAX_ANGLE_OPS = 32  # Between a table of frequencies and its cosine. Llama has 8.
_MIN_FREQUENCIES = 3  # Any two numbers are a geometric progression.
_TOLERANCE = 1e-3  # Of the logarithms, for tables in float32.
_BFLOAT16_ERROR = 0.006


class Rotation:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._base = cache(self._find_base)  # All layers share one table.

    def of(self, query: Origin, key: Origin) -> tuple[bool | None, int | None]:
        rotated = {self._is_rotated(origin) for origin in (query, key)}
        if rotated != {True}:
            return False if rotated == {False} else None, None
        waves = map(self._wiring.sinusoid_before, self._tables(query))
        bases = {self._base(wave) for wave in waves if wave is not None}
        return True, bases.pop() if len(bases) == 1 else None

    def _tables(self, origin: Origin) -> list[int]:
        """What the path is multiplied by, other than itself, a number, or a layer's own scale."""
        wiring, path = self._wiring, set(origin.ops)
        return [
            factor
            for op in origin.ops
            if wiring.kinds[op] is OpKind.MUL
            for factor in wiring.flow.inputs[op]
            if factor not in path
            and (
                wiring.sinusoid_before(factor) is not None
                or (factor not in wiring.analysis.model.weighted and self._is_table(factor))
            )
        ]

    def _is_table(self, op: int) -> bool:
        shape = self._wiring.shape(op)
        return shape is not None and len(shape) > 1 and element_count(shape) != 1

    def _is_rotated(self, origin: Origin) -> bool | None:
        """x·cos + swapped(x)·sin, where the swap negates one half and joins the two again."""
        kinds = {self._wiring.kinds[op] for op in origin.ops}
        tables = self._tables(origin)
        is_swapped = kinds & {OpKind.NEG, OpKind.SUB} and kinds & {OpKind.CONCAT, OpKind.STACK}
        if OpKind.ROTARY in kinds or (len(tables) > 1 and is_swapped):
            return True
        return None if tables or OpKind.OPAQUE in kinds or is_swapped else False

    def _find_base(self, wave: int) -> int | None:
        """The frequencies are `base ** -(i / n)`, or positions are divided by their inverses."""
        flow, pending = self._wiring.flow, [wave]
        for op in pending:  # Grows as it is read.
            if len(pending) < _MAX_ANGLE_OPS:
                pending += [source for source in flow.inputs[op] if source not in pending]
            shape = self._wiring.shape(op)
            if shape and element_count(shape) in shape:
                logs = np.log(self._wiring.inference.compact((op, 0)).ravel())
                steps = np.diff(logs)
                is_long = len(logs) >= _MIN_FREQUENCIES
                if is_long and np.ptp(steps) < _TOLERANCE < abs(steps.mean()) < 1e2 / len(logs):
                    return _rounded(float(np.exp(abs(steps.mean()) * len(logs))))
        return None


def _rounded(base: float) -> int:
    """A table in bfloat16 gives 10,010 for 10,000."""
    short, long = (float(f"{base:.{digits}g}") for digits in (2, 4))
    return round(short if abs(short / base - 1) < _BFLOAT16_ERROR else long)

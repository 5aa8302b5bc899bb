"""Finds the op of the graph that a profile's record is owed to, and the pass that it was in."""

import re
from typing import Literal, NamedTuple, TypeAlias

from tb_structview._analysis.results import Analysis, Role

Phase: TypeAlias = Literal["forward", "backward", "update"]

# TF1 names the gradient of an op "gradients/<op>_grad/...", and TF2 "gradient_tape/<scope>/...".
_GRADIENT_OF = re.compile(r"(?:.*/)?gradients(?:_[0-9]+)?/(.+?)_grad(?:_[0-9]+)?(?:/.*)?")
_ON_TAPE = re.compile(r"(?:^|/)gradient_tape/")


class Owner(NamedTuple):
    op: int
    phase: Phase


class Owners:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._ops = {name: op for op, name in enumerate(analysis.graph.names)}
        # A weight is owed to the first use of its layer.
        self._anchors = {
            variable: analysis.sites[layer.sites[0]].anchor
            for layer in reversed(analysis.layers)
            if layer.sites
            for variable in layer.variables
        }

    def of(self, name: str) -> Owner | None:
        analysis, op = self._analysis, self._ops.get(name)
        if op is None:
            return None
        role = analysis.roles[op]
        if match := _GRADIENT_OF.fullmatch(name):
            forward = self._ops.get(match[1])
            return Owner(op if forward is None else self._served(forward), "backward")
        if role is Role.GRADIENT or _ON_TAPE.search(name):
            return Owner(op, "backward")
        if role is Role.OPTIMIZER:
            anchors = (self._anchor(source) for source in analysis.flow.inputs[op])
            return Owner(next((anchor for anchor in anchors if anchor is not None), op), "update")
        return Owner(self._served(op), "forward")

    def _served(self, op: int) -> int:
        """A weight, its read and its way into a loop count for its layer."""
        origin = self._analysis.flow.passed.get(op)
        anchor = self._anchor(origin.op if origin else op)
        return op if anchor is None else anchor

    def _anchor(self, op: int) -> int | None:
        return self._anchors.get(self._analysis.variable_of.get(op, -1))

"""Finds the box that a profile's record is owed to, and the pass that it ran in."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Literal, TypeAlias

from tb_structview._analysis.results import Role
from tb_structview._ops import OpKind
from tb_structview._views.boxes import BoxTable

Phase: TypeAlias = Literal["forward", "backward", "update"]

BETWEEN_LAYERS = -1  # For reshapes and plumbing that are drawn with a layer, but are not its work.
# TF1 names the gradient of an op "gradients/<op>_grad/...", and adds "tuple" to order the updates.
_GRADIENT_OF = re.compile(r"(?:.*/)?gradients(?:_\d+)?/(.+?)_grad(?:_\d+)?/(?!tuple/).*")
# TF2 names it "gradient_tape/<the op's scope>/...".
_ON_TAPE = re.compile(r"(?:.*?/)?gradient_tape/(.+)")
# What a running loop puts before its body's names: "lstm/while/body/_1/".
_INSIDE_LOOP = re.compile(r".*/(?:body|cond)/_\d+/")
_MADE_AT_RUN_TIME = "ConstantFolding/"  # Named after an op of the graph, but not that op's work.
# Keras JSON has no name for the outermost model, which a profile's names start with.
_MOST_OUTER_SCOPES = 2


def with_frames(table: BoxTable, box: int | None) -> Iterator[int]:
    while box is not None and box != BETWEEN_LAYERS:
        yield box
        box = table.boxes[box]["parent"]


class TimedBoxes:
    def __init__(self, table: BoxTable, names: Collection[str]) -> None:
        self._table, self._analysis = table, table.analysis
        self._ops = {name: op for op, name in enumerate(self._analysis.graph.names)}
        # A weight is owed to the first use of its layer.
        self._anchors = {
            variable: self._analysis.sites[layer.sites[0]].anchor
            for layer in reversed(self._analysis.layers)
            if layer.sites
            for variable in layer.variables
        }
        # Some versions of Keras 3 run `dense` as `dense_1`, and `dense_1` as `dense_1_2`.
        unknown = [_forward_name(name) for name in names if name not in self._ops]
        self._is_numbered = max(
            (False, True), key=lambda numbered: len({self._scope_box(n, numbered) for n in unknown})
        )

    def of(self, name: str) -> tuple[int | None, Phase]:
        """The box is None if the graph has neither the op nor a scope that it ran in."""
        analysis, op = self._analysis, self._ops.get(name)
        if name.startswith(_MADE_AT_RUN_TIME):
            return None, "forward"
        role = None if op is None else analysis.roles[op]
        if role is Role.OPTIMIZER and op is not None:
            anchors = (self._anchor(source) for source in analysis.flow.inputs[op])
            return self._op_box(next((a for a in anchors if a is not None), op)), "update"
        forward = _forward_name(name)
        is_backward = role is Role.GRADIENT or forward != _INSIDE_LOOP.sub("", name)
        phase: Phase = "backward" if is_backward or "gradient_tape/" in name else "forward"
        if (known := self._ops.get(forward)) is not None:
            return self._op_box(known), phase
        box = self._scope_box(forward, self._is_numbered) if op is None or is_backward else None
        return self._op_box(op) if box is None and op is not None else box, phase

    def _anchor(self, op: int) -> int | None:
        return self._anchors.get(self._analysis.variable_of.get(op, -1))

    def _op_box(self, op: int) -> int:
        """A layer's time is that of its own ops, with their weights, reads and constants."""
        analysis, flow = self._analysis, self._analysis.flow
        origin = flow.passed[op].op if op in flow.passed else op
        if (anchor := self._anchor(origin)) is not None:
            op = anchor
        elif flow.kinds[origin] is OpKind.CONST and len(users := flow.consumers[origin]):
            op = next((user for user in users if user in analysis.site_of), op)
        box = self._table.box_of(op)
        if self._table.boxes[box]["kind"] != "layer" or op in analysis.site_of:
            return box
        parent = self._table.boxes[box]["parent"]
        return BETWEEN_LAYERS if parent is None else parent

    @cached_property
    def _scopes(self) -> dict[str, list[int]]:
        """For each name scope of the model, the frames around all of its ops, innermost first."""
        analysis = self._analysis
        scopes: dict[str, list[int]] = {}
        for op in analysis.model.varying.intersection(self._table.drawing.box_of):
            frames = list(with_frames(self._table, self._table.box_of(op)))
            if self._table.boxes[frames[0]]["kind"] == "layer" and op not in analysis.site_of:
                continue
            parts = analysis.graph.names[op].split("/")
            for length in range(1, len(parts) + 1):
                shared = scopes.setdefault(scope := "/".join(parts[:length]), frames)
                if shared is not frames:
                    scopes[scope] = [box for box in shared if box in frames]
        return scopes

    def _scope_box(self, name: str, numbered: bool) -> int | None:
        parts = [re.sub(r"_\d+$", "", part) if numbered else part for part in name.split("/")]
        for start in range(_MOST_OUTER_SCOPES + 1):
            for end in range(len(parts) - 1, start, -1):
                frames = self._scopes.get("/".join(parts[start:end]))
                if frames is not None:
                    return frames[0] if frames else BETWEEN_LAYERS
        return None


def _forward_name(name: str) -> str:
    """The op whose gradient this is, or a name in its scope; else the op itself."""
    inner = _INSIDE_LOOP.sub("", name)
    match = _GRADIENT_OF.fullmatch(inner) or _ON_TAPE.fullmatch(inner)
    return match[1] if match else inner

"""Puts the constants, weights and plumbing of the model into the boxes that they serve."""

from tb_structview._analysis.results import Analysis, Role
from tb_structview._views.drawing.elements import DrawnBox


def assign_ops(
    analysis: Analysis, leaves: list[DrawnBox], at_first_depth: dict[int, int]
) -> dict[int, DrawnBox]:
    """Fills each box's `ops`. An op that is left out of the result is set aside."""
    box_of: dict[int, DrawnBox] = {}
    for box in leaves:
        for piece in box.pieces:
            for op in piece.ops:
                box_of.setdefault(op, box)
    for op, drawn in at_first_depth.items():
        if drawn in box_of:
            box_of.setdefault(op, box_of[drawn])
    model = Role.MODEL
    unclaimed = {op for op, role in enumerate(analysis.roles) if role is model} - box_of.keys()
    for loom in analysis.looms:
        unclaimed -= loom.wiring
    inputs = analysis.graph.inputs
    # A layer has the first claim on its weights and what reads them.
    for op in sorted(box_of, key=lambda op: (box_of[op].kind != "layer", analysis.flow.rank[op])):
        _claim_sources(op, inputs, unclaimed, box_of)
    _claim_trailing(inputs, unclaimed, box_of)
    for op, box in box_of.items():
        box.ops.append(op)
    return box_of


def _claim_sources(
    op: int, inputs: list[tuple[int, ...]], unclaimed: set[int], box_of: dict[int, DrawnBox]
) -> None:
    box, stack = box_of[op], [op]
    while stack:
        for source in inputs[stack.pop()]:
            if source in unclaimed:
                unclaimed.remove(source)
                box_of[source] = box
                stack.append(source)


def _claim_trailing(
    inputs: list[tuple[int, ...]], unclaimed: set[int], box_of: dict[int, DrawnBox]
) -> None:
    """What feeds no box joins a box that feeds it."""
    readers: dict[int, list[int]] = {}
    for op in sorted(unclaimed):
        for source in inputs[op]:
            readers.setdefault(source, []).append(op)
    reached = [op for op in readers if op in box_of]
    for source in reached:
        for op in readers.get(source, ()):
            if op in unclaimed:
                unclaimed.remove(op)
                box_of[op] = box_of[source]
                reached.append(op)
    for op in reached:
        _claim_sources(op, inputs, unclaimed, box_of)

"""The FLOPs and activation memory of each box, which the tab asks for once it has drawn them."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypedDict

from tb_structview._arrays.counts import Count
from tb_structview._views.boxes import BoxTable
from tb_structview._views.cost import figure_text, inputs_text, short_bytes, short_flops, shortfalls


class Figure(TypedDict):
    at_least: int
    exact: bool
    amount: str  # "1.44 M"
    text: str  # "1.44 M", "at least 12.0 KiB", "unknown"


class Figures(TypedDict):
    """Of all that is inside a box, over all trips of the loops around it."""

    flops: Figure
    activations: Figure


class CostDocument(TypedDict):
    total: Figures
    boxes: dict[str, Figures]  # By box id. A box without either figure is left out.
    inputs: str  # Where the figures hold: "input 1×28×28".
    shortfalls: list[str]  # Why the FLOPs are only a lower bound.


def cost_document(table: BoxTable) -> CostDocument:
    analysis, cost = table.analysis, table.analysis.cost
    counted = cost.flops.by_op.keys() | cost.activation_bytes.by_op.keys()
    inside: dict[int, list[int]] = defaultdict(list)
    for op in counted:
        box: int | None = table.box_of(op)
        while box is not None:
            inside[box].append(op)
            box = table.boxes[box]["parent"]

    def figures(ops: list[int]) -> Figures:
        return {
            "flops": _figure(cost.flops.of(ops), short_flops),
            "activations": _figure(cost.activation_bytes.of(ops), short_bytes),
        }

    return {
        "total": figures(list(counted)),
        "boxes": {str(box): figures(ops) for box, ops in sorted(inside.items())},
        "inputs": inputs_text(cost.input_shapes),
        "shortfalls": shortfalls(analysis, most=1),  # A side panel has room for no more.
    }


def _figure(count: Count, short: Callable[[int], str]) -> Figure:
    return {
        "at_least": count.at_least,
        "exact": count.is_exact,
        "amount": short(count.at_least),
        "text": figure_text(count, short),
    }

"""Reads the small constants that ops take as operands."""

from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph


def numbers(graph: OpGraph, flow: Flow, op: int) -> tuple[float, ...] | None:
    """The values of a small numeric Const; None for any other op."""
    constant = graph.details.constant(op) if flow.types[op] == "Const" else None
    if constant is None or constant.values is None:
        return None
    values = tuple(value for value in constant.values if not isinstance(value, str))
    return values if len(values) == len(constant.values) else None


def integer(graph: OpGraph, flow: Flow, op: int) -> int | None:
    values = numbers(graph, flow, op)
    if values is None or len(values) != 1 or not isinstance(values[0], int):
        return None
    return values[0]

"""Reads the small constants that ops take as operands."""

from collections.abc import Sequence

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
    """The value of a one-element Const, or of `shape(x)[i]` where the file gives that length."""
    values: Sequence[float | None] | None = numbers(graph, flow, op)
    if flow.types[op] == "StridedSlice" and len(flow.inputs[op]) > 1:
        source, begin = flow.inputs[op][:2]
        lengths: Sequence[float | None] | None = numbers(graph, flow, source)
        if flow.types[source] == "Shape" and flow.inputs[source]:
            lengths = graph.details.shape(*flow.operands(source)[0])
        index = numbers(graph, flow, begin)
        if lengths and index and graph.details.shape(op) == ():
            values = lengths[int(index[0]) :][:1]
    if values is None or len(values) != 1 or not isinstance(values[0], int):
        return None
    return values[0]


def gives_scalar(graph: OpGraph, flow: Flow, op: int) -> bool:
    """Whether a reduction covers every axis."""
    shape = graph.details.shape(op)
    if shape is not None:
        return shape == ()
    if len(flow.inputs[op]) < 2:
        return True
    axes = flow.inputs[op][1]
    values = numbers(graph, flow, axes)
    if values is None:
        return flow.types[axes] == "Range"
    return 0 in values and sorted(values) == list(range(len(values)))

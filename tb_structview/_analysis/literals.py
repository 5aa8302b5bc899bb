"""Reads the small constants that ops take as operands."""

from collections.abc import Sequence

from tb_structview._analysis.results import Flow
from tb_structview._graph import Attribute, OpGraph
from tb_structview._ops import OpKind


def numbers(graph: OpGraph, flow: Flow, op: int) -> tuple[float, ...] | None:
    """The values of a small numeric Const; None for any other op."""
    constant = graph.details.constant(op) if flow.kinds[op] is OpKind.CONST else None
    if constant is None or constant.values is None:
        return None
    values = tuple(value for value in constant.values if not isinstance(value, str))
    return values if len(values) == len(constant.values) else None


def integer(graph: OpGraph, flow: Flow, op: int) -> int | None:
    """The value of a one-element Const, or of `shape(x)[i]` where the file gives that length."""
    values: Sequence[float | None] | None = numbers(graph, flow, op)
    if flow.kinds[op] is OpKind.SLICE and len(flow.inputs[op]) > 1:
        source, begin = flow.inputs[op][:2]
        lengths: Sequence[float | None] | None = numbers(graph, flow, source)
        if flow.kinds[source] is OpKind.SHAPE and flow.inputs[source]:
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
        return flow.kinds[axes] is OpKind.RANGE
    return 0 in values and sorted(values) == list(range(len(values)))


def argument(graph: OpGraph, flow: Flow, op: int, name: str) -> Attribute:
    """A setting such as "axis", whether the file holds it as an attribute or a constant operand."""
    source = flow.operand(op, name)
    return (
        graph.dialect.settings(graph, op).get(name)
        if source is None
        else numbers(graph, flow, source)
    )

"""Tells buffers from parameters, which the file writes alike, by how they are used."""

from collections.abc import Iterable
from dataclasses import replace

from tb_structview._graph import OpGraph, VariableRole
from tb_structview._importers.pytorch import op_tables
from tb_structview._importers.pytorch.calls import Call, tensors_in
from tb_structview._walks import reach


def mark_state(graph: OpGraph, calls: dict[int, Call], applications: Iterable[int]) -> None:
    """A variable is state if no gradient could reach it: a statistic, a mask or an index.

    A weight that is pruned by its own size also makes a mask, but has another use.
    """
    differentiable = list(graph.inputs)
    for op, call in calls.items():
        differentiable[op] = _differentiable_operands(call)
    starts = list(applications)
    for op in (
        reach(starts, graph.inputs) - reach(starts, differentiable)
    ) & graph.variables.keys():
        graph.variables[op] = replace(graph.variables[op], role=VariableRole.STATE)


def _differentiable_operands(call: Call) -> tuple[int, ...]:
    if call.op in op_tables.COMPARISONS:
        return ()
    return tuple(
        tensor.op
        for name, value in call.arguments.items()
        if name not in op_tables.STATE_ARGUMENTS
        for tensor in tensors_in(value)
    )

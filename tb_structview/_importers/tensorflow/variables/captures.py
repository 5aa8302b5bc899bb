"""Finds the variables of a tf.function's graph: resource inputs that are read or written."""

from typing import Any

from tb_structview._graph import Shape, StoredVariable, VariableRole
from tb_structview._importers.tensorflow.attributes import read_shape
from tb_structview._importers.tensorflow.constants import read_text
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.dtypes import dtype_name
from tb_structview._importers.tensorflow.variables.declared import join_mirrors
from tb_structview._importers.tensorflow.variables.naming import name_by_use, restore_scopes
from tb_structview._importers.tensorflow.variables.uses import ASSIGNMENTS, Uses

# What log_graph adds to a variable's Placeholder. TensorFlow and TensorBoard ignore them.
NAME_ATTRIBUTE = "_structview_v1_name"
TRAINABLE_ATTRIBUTE = "_structview_v1_trainable"

_Described = tuple[Shape | None, str | None]


def add_captured_variables(draft: Draft, uses: Uses, optimized_nodes: Any = ()) -> None:
    """A trace holds its variables' shapes only in the `optimized_nodes` of its second graph."""
    graph = draft.graph
    inputs = draft.ops_of_type({"Placeholder"})
    handles = [op for op in inputs if draft.details.dtype(op) == "resource"]
    if not handles:
        return
    described = _described_handles(draft, handles, optimized_nodes)
    named, unnamed = [], {}
    for op in handles:
        attributes, accesses = draft.nodes[op].attr, uses.accesses.get(op, [])
        if NAME_ATTRIBUTE in attributes:
            graph.variables[op] = _named_variable(attributes, *described.get(op, (None, None)))
            named.append(op)
        elif accesses:
            shape, dtype = described.get(op) or _described_by_use(draft, accesses)
            graph.variables[op] = StoredVariable(graph.names[op], shape, dtype)
            unnamed[op] = accesses
    join_mirrors(draft, named)
    restore_scopes(draft, uses, [op for op in named if op in graph.variables])
    name_by_use(draft, uses, unnamed)


def _named_variable(attributes: Any, shape: Shape | None, dtype: str | None) -> StoredVariable:
    trainable = TRAINABLE_ATTRIBUTE in attributes and attributes[TRAINABLE_ATTRIBUTE].b
    role = VariableRole.TRAINABLE if trainable else None
    name = read_text(attributes[NAME_ATTRIBUTE].s)
    return StoredVariable(name, shape, dtype, role, untrained=not trainable)


def _described_handles(
    draft: Draft, handles: list[int], optimized_nodes: Any
) -> dict[int, _Described]:
    described: dict[int, _Described] = {
        draft.source(tensor).op: (read_shape(handle.shape), dtype_name(handle.dtype))
        for tensor, handle in draft.described_handles
        if not handle.shape.unknown_rank
    }
    arguments = [node for node in optimized_nodes if node.op == "_Arg"]
    for node in arguments + [draft.nodes[op] for op in handles]:
        shapes, dtypes = node.attr.get("_handle_shapes"), node.attr.get("_handle_dtypes")
        op = draft.body.index.get(node.name)
        if op is not None and shapes and dtypes and shapes.list.shape and dtypes.list.type:
            described[op] = read_shape(shapes.list.shape[0]), dtype_name(dtypes.list.type[0])
    return described


def _described_by_use(draft: Draft, accesses: list[int]) -> _Described:
    dtypes = (draft.nodes[op].attr.get("dtype") for op in accesses)
    dtype = next((dtype_name(value.type) for value in dtypes if value is not None), None)
    partly_known = None
    for op in accesses:
        shape = _accessed_shape(draft, op)
        if shape is not None and None not in shape:
            return shape, dtype
        partly_known = partly_known or shape
    return partly_known, dtype


def _accessed_shape(draft: Draft, op: int) -> Shape | None:
    op_type, details = draft.graph.types[op], draft.details
    if op_type == "ReadVariableOp":
        return details.shape(op)
    if len(draft.graph.inputs[op]) < 2:
        return None
    operand_shape = details.shape(*draft.operand(op, 1))
    if op_type in ASSIGNMENTS:
        return operand_shape
    if op_type != "ResourceGather":
        return None
    rows = details.shape(op)
    known = None if rows is None or operand_shape is None else (None, *rows[len(operand_shape) :])
    return _shape_in_gradient(draft, op) or known


def _shape_in_gradient(draft: Draft, gather: int) -> Shape | None:
    """Only the gradient of a lookup says how many rows its table has."""
    for last in ("VariableShape", "Const", "Shape"):
        op = draft.body.index.get(f"gradient_tape/{draft.graph.names[gather]}/{last}")
        constant = None if op is None else draft.details.constant(op)
        if constant and constant.values and constant.dtype.startswith("int"):
            return tuple(map(int, constant.values))
    return None

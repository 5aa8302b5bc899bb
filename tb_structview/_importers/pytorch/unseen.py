"""What an `add_graph` file lacks about its model, and that could hide an edit."""

import re
from collections import defaultdict

from tb_structview._graph import OpGraph, Unseen, VariableRole, element_count
from tb_structview._importers.pytorch import op_tables
from tb_structview._importers.pytorch.buffers import STATISTICS
from tb_structview._importers.pytorch.calls import Call
from tb_structview._importers.pytorch.nodes import CONSTANT, Node

ADVICE = (
    "add_graph does not log which weights are frozen. For the exact graph, log the model with "
    "tb_structview.log_graph(model, writer, x)."
)
_ROUNDED_TENSOR = re.compile(r"tensor\(.*(\.\d{4}|\.\.\.)", re.DOTALL)


def find_unseen(graph: OpGraph, calls: dict[int, Call], nodes: list[Node]) -> tuple[Unseen, ...]:
    found: dict[str, list[int]] = defaultdict(list)
    tables, statistics = set[int](), set[int]()
    for op, call in calls.items():
        if call.op in op_tables.EMBEDDINGS and (table := call.tensor("weight")):
            tables.add(table.op)
        statistics.update(tensor.op for name in STATISTICS if (tensor := call.tensor(name)))
        if call.op in op_tables.OPAQUE:
            found["the code inside scripted or custom functions"].append(op)
        elif call.op in (op_tables.ATTENTION, op_tables.FUSED_ATTENTION):
            found["the rate of attention dropout"].append(op)
    for op, variable in graph.variables.items():
        if variable.role is VariableRole.STATE:
            if op not in statistics:
                found["the values of buffers"].append(op)
        elif element_count(variable.shape) is None:
            found["the number of rows" if op in tables else "the shapes of weights"].append(op)
    if any(node.op == CONSTANT and _ROUNDED_TENSOR.search(node.text) for node in nodes):
        found["constant tensors beyond four decimals, or the middle of large ones"] = []
    if graph.variables:
        found["dtypes"] = []
    return tuple(Unseen(what, tuple(ops)) for what, ops in found.items())

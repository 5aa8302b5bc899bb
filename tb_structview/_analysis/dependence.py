"""Tells data from weights, and finds the ops where the two meet."""

from dataclasses import dataclass

from tb_structview._analysis.results import Flow, Variable
from tb_structview._graph import WEIGHT_ROLES, OpGraph
from tb_structview._ops import KERNEL_USERS, REDUCTIONS, SHAPE_READERS, WRITES, OpKind
from tb_structview._walks import reach, reach_within


@dataclass(frozen=True)
class Dependence:
    varying: set[int]  # Forward ops whose values depend on data.
    weighted: set[int]  # Weights, and forward ops made of weights and constants alone.
    applications: set[int]  # Varying ops with a weighted operand.


def data_ops(flow: Flow, inputs: set[int], aside: set[int]) -> set[int]:
    """The forward ops that depend on what is fed."""
    fed = [
        op
        for op in flow.ops_of([OpKind.DEFAULT_INPUT])
        if any(flow.kinds[user] in KERNEL_USERS for user in flow.consumers[op])
    ]
    seeds = inputs.union(flow.ops_of([OpKind.PYTHON_CALL]), fed) - aside
    return reach(seeds, flow.consumers, avoid=aside.union(flow.ops_of(SHAPE_READERS)))


def find_dependence(
    graph: OpGraph, flow: Flow, data: set[int], variables: tuple[Variable, ...], aside: set[int]
) -> Dependence:
    """`aside` are the ops that cannot be part of the forward pass."""
    weights = {op for v in variables if v.role in WEIGHT_ROLES for op in v.ops}
    stops = aside.union(flow.ops_of(SHAPE_READERS))
    # A sum or norm of weights is a regularizer, so the search for layers stops there.
    spent = stops.union(flow.ops_of(REDUCTIONS))
    varying = data - aside
    stops |= varying
    weighted = set(weights)
    candidates = reach(weights, flow.consumers, avoid=spent | varying) - weights
    for op in sorted(candidates, key=flow.rank.__getitem__):
        if op in varying or weighted.isdisjoint(flow.inputs[op]):
            continue
        applies = op not in graph.weight_makers and _applies_kernel(flow, op, weighted)
        if applies or op in graph.declared_layers:
            # A layer applied to noise or constants, as in a generator, is still a layer.
            reached = reach([op], flow.consumers, avoid=stops)
            varying |= reached
            stops |= reached
        else:
            weighted.add(op)
    weighted -= varying
    applications = {user for op in weighted for user in flow.consumers[op] if user in varying}
    applications.difference_update(flow.ops_of(WRITES))
    return Dependence(
        varying, weighted, applications - _loss_weights(graph, flow, weighted, applications)
    )


def _loss_weights(
    graph: OpGraph, flow: Flow, weighted: set[int], applications: set[int]
) -> set[int]:
    """A learned scalar that scales or replaces a whole loss is no layer."""
    scalars = [op for op, variable in graph.variables.items() if variable.shape == ()]
    made = reach_within(weighted.intersection(scalars), flow.consumers, weighted)
    found = {
        user
        for op in made
        for user in applications.intersection(flow.consumers[op])
        if all(graph.details.shape(*operand) == () for operand in flow.operands(user)[-2:])
    }
    return found if found != applications else set()


def _applies_kernel(flow: Flow, op: int, weighted: set[int]) -> bool:
    kernel = flow.specs[op].kernel_slot
    flags = [source in weighted for source in flow.inputs[op]]
    if flow.kinds[op] is OpKind.CELL:
        return True
    return kernel is not None and sum(flags) == 1 and flags.index(True) == kernel

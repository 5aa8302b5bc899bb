"""Recognises the ops that automatic differentiation adds: by scope, by type, or by wiring."""

from tb_structview._analysis.literals import gives_scalar, numbers
from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph
from tb_structview._ops import LOSSES, SHAPE_READERS, OpKind
from tb_structview._walks import reach, reach_within

# What the gradient of a mean does to the scalar 1 that it starts from.
_SPREADING = (OpKind.RESHAPE, OpKind.DIV, OpKind.MUL, OpKind.TILE)
_TOTALS = (OpKind.MEAN, OpKind.SUM, OpKind.SUM_OF_SQUARES)
_NEVER_HELPERS = {OpKind.MATMUL, OpKind.CONV, *LOSSES, OpKind.BIAS_ADD}


def inner_gradients(
    graph: OpGraph, flow: Flow, named: set[int], after: set[int], seeds: set[int]
) -> set[int]:
    """Gradients that a layer goes on to use before the loss is taken, as MAML's fast weights do.

    Optimizers and recomputed layers also follow a gradient, but no loss is taken from them.
    `after` holds the `named` gradients and all that is made from them.
    """
    products = set(flow.ops_of([OpKind.MATMUL, OpKind.CONV])) - seeds
    if products.isdisjoint(after):
        return set()
    totals = [op for op in flow.ops_of(_TOTALS) if gives_scalar(graph, flow, op)]
    plain = after - seeds
    losses = plain.intersection([*totals, *flow.ops_of(LOSSES)])
    scored = reach_within(losses, flow.inputs, plain)
    layers = products & scored & reach_within(named, flow.inputs, after)
    return seeds & reach_within(layers, flow.inputs, after)


def unnamed_gradients(graph: OpGraph, flow: Flow) -> set[int]:
    """Finds gradients without their scope names: by the 1 they start from, and by their loops."""
    ones = [
        op for op in flow.ops_of([OpKind.CONST, OpKind.FILL]) if _is_scalar_one(graph, flow, op)
    ]
    found: set[int] = set()
    spreading = set(flow.ops_of(_SPREADING))
    for op in ones:
        spread = [op]
        for source in spread:
            users = spreading.intersection(flow.consumers[source])
            spread += [user for user in users if flow.inputs[user][0] == source]
            spreading -= users
        if any(flow.kinds[member] is OpKind.TILE for member in spread):
            found.update(spread[1:])
    loading = {graph.region_of.get(op) for op in flow.ops_of([OpKind.POP])}
    return found.union(op for op, region in graph.region_of.items() if region in loading)


def _is_scalar_one(graph: OpGraph, flow: Flow, op: int) -> bool:
    if flow.kinds[op] is OpKind.FILL:
        if len(flow.inputs[op]) != 2 or numbers(graph, flow, flow.inputs[op][0]) != ():
            return False
        op = flow.inputs[op][1]
    return numbers(graph, flow, op) == (1.0,) and "float" in (graph.details.dtype(op) or "")


def serving_only(graph: OpGraph, flow: Flow, backward: set[int]) -> set[int]:
    """Ops that feed the backward pass, but no loss, result, summary or layer."""
    shape_readers = set(flow.ops_of(SHAPE_READERS))
    forward = set(flow.ops_of(flow.of_kind)) - backward
    ends = {op for op in forward - shape_readers if shape_readers.issuperset(flow.consumers[op])}
    ends.update(flow.origin(output).op for output in graph.outputs or ())
    ends.update(forward.intersection(flow.ops_of(_NEVER_HELPERS)))
    return forward - reach(ends, flow.inputs) - graph.variables.keys()


def gradient_stores(flow: Flow, backward: set[int]) -> set[int]:
    """What loops and conds keep for their gradients, and the merges that carry it there."""
    stores = flow.ops_of([OpKind.PUSH])
    carriers = {*stores, *flow.ops_of([OpKind.CHOICE, OpKind.LOOP_VARIABLE, OpKind.LOOP_RESULT])}
    stored = reach_within(stores, flow.consumers, carriers)
    read_forward = [op for op in stored if not set(flow.consumers[op]) - stored <= backward]
    return stored - reach_within(read_forward, flow.inputs, stored)

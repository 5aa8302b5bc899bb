"""Recognises the ops that automatic differentiation adds: by scope, by type, or by wiring."""

import re
from collections import defaultdict

from tb_structview._analysis import op_tables
from tb_structview._analysis.literals import gives_scalar, numbers
from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph
from tb_structview._walks import reach, reach_within

_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients(?:_\d+)?|gradient_tape)/")
_GRADIENT_TYPE = re.compile(r"(?!Apply).*Grad(V\d)?$")
# What the gradient of a mean does to the scalar 1 that it starts from.
_SPREADING = ("Reshape", "DivNoNan", "RealDiv", "Mul", "Tile")
_TOTALS = ("Mean", "Sum", "L2Loss")
_NEVER_HELPERS = {*op_tables.MATRIX_PRODUCTS, *op_tables.CONVOLUTIONS, *op_tables.LOSSES, "BiasAdd"}


def typed_gradients(flow: Flow) -> set[int]:
    return set(flow.ops_of(filter(_is_gradient_type, flow.of_type)))


def _is_gradient_type(name: str) -> bool:
    return name in op_tables.GRADIENTS or _GRADIENT_TYPE.match(name) is not None


def named_gradients(graph: OpGraph, flow: Flow) -> set[int]:
    """The ops in TensorFlow's own gradient scopes and backward functions."""
    scopes: dict[str, list[int]] = defaultdict(list)
    scope = ""
    for op, name in enumerate(graph.names):
        # Most ops of a training graph lie in the same gradient scope as the one before.
        if scope and name.startswith(scope):
            scopes[scope].append(op)
        elif "gradient" in name and (match := _GRADIENT_SCOPE.search(name)):
            scope = name[: match.end()]
            scopes[scope].append(op)
    found = set()
    for scope, ops in scopes.items():
        # An author may call a scope "gradients" too; TensorFlow's own holds "<op>_grad" scopes.
        if scope.endswith("gradient_tape/") or any(
            "_grad" in graph.names[op][len(scope) :] or _is_gradient_type(flow.types[op])
            for op in ops
        ):
            found.update(ops)
    calls = tuple(f"{graph.names[op]}/" for op, name in graph.calls.items() if "_backward_" in name)
    if calls:
        found.update(op for op, name in enumerate(graph.names) if name.startswith(calls))
    return found - graph.variables.keys()


def inner_gradients(
    graph: OpGraph, flow: Flow, named: set[int], after: set[int], seeds: set[int]
) -> set[int]:
    """Gradients that a layer goes on to use before the loss is taken, as MAML's fast weights do.

    Optimizers and recomputed layers also follow a gradient, but no loss is taken from them.
    `after` holds the `named` gradients and all that is made from them.
    """
    products = set(flow.ops_of(op_tables.MATRIX_PRODUCTS | op_tables.CONVOLUTIONS.keys())) - seeds
    if products.isdisjoint(after):
        return set()
    totals = [op for op in flow.ops_of(_TOTALS) if gives_scalar(graph, flow, op)]
    plain = after - seeds
    losses = plain.intersection([*totals, *flow.ops_of(op_tables.LOSSES)])
    scored = reach_within(losses, flow.inputs, plain)
    layers = products & scored & reach_within(named, flow.inputs, after)
    return seeds & reach_within(layers, flow.inputs, after)


def unnamed_gradients(graph: OpGraph, flow: Flow) -> set[int]:
    """Finds gradients without their scope names: by the 1 they start from, and by their loops."""
    ones = [op for op in flow.ops_of(["Const", "Fill"]) if _is_scalar_one(graph, flow, op)]
    found: set[int] = set()
    spreading = set(flow.ops_of(_SPREADING))
    for op in ones:
        spread = [op]
        for source in spread:
            users = spreading.intersection(flow.consumers[source])
            spread += [user for user in users if flow.inputs[user][0] == source]
            spreading -= users
        if any(flow.types[member] == "Tile" for member in spread):
            found.update(spread[1:])
    loading = {graph.region_of.get(op) for op in flow.ops_of(op_tables.GRADIENT_LOADS)}
    return found.union(op for op, region in graph.region_of.items() if region in loading)


def _is_scalar_one(graph: OpGraph, flow: Flow, op: int) -> bool:
    if flow.types[op] == "Fill":
        if len(flow.inputs[op]) != 2 or numbers(graph, flow, flow.inputs[op][0]) != ():
            return False
        op = flow.inputs[op][1]
    return numbers(graph, flow, op) == (1.0,) and "float" in (graph.details.dtype(op) or "")


def serving_only(graph: OpGraph, flow: Flow, backward: set[int]) -> set[int]:
    """Ops that feed the backward pass, but no loss, result, summary or layer."""
    shape_readers = set(flow.ops_of(op_tables.SHAPE_ONLY))
    forward = set(flow.ops_of(flow.of_type)) - backward
    ends = {op for op in forward - shape_readers if shape_readers.issuperset(flow.consumers[op])}
    ends.update(flow.origin(graph, output).op for output in graph.outputs or ())
    ends.update(forward.intersection(flow.ops_of(_NEVER_HELPERS)))
    return forward - reach(ends, flow.inputs) - graph.variables.keys()


def gradient_stores(flow: Flow, backward: set[int]) -> set[int]:
    """What loops and conds keep for their gradients, and the merges that carry it there."""
    stores = flow.ops_of(op_tables.GRADIENT_STORES)
    carriers = {*stores, *flow.ops_of(["Choice", "LoopVariable", "Exit"])}
    stored = reach_within(stores, flow.consumers, carriers)
    read_forward = [op for op in stored if not set(flow.consumers[op]) - stored <= backward]
    return stored - reach_within(read_forward, flow.inputs, stored)

"""Finds the ops that look like training's gradients, but that a prediction is made from."""

from tb_structview._analysis.literals import numbers
from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph
from tb_structview._ops import HOUSEKEEPING, LOSSES, REDUCTIONS, WRITES, OpKind
from tb_structview._walks import reach, reach_within

_COMPARISONS = frozenset({OpKind.SUB, OpKind.SQUARED_DIFFERENCE})
# What the gradient of a sum or a mean first does to the 1 that it starts from.
_SPREADING = frozenset({OpKind.RESHAPE, OpKind.TILE, OpKind.BROADCAST, OpKind.DIV, OpKind.MUL})


def served_ops(graph: OpGraph, flow: Flow) -> set[int]:
    """All that a serving signature's outputs are made from, whatever it looks like."""
    if not graph.serving or not graph.outputs:
        return set()
    return reach((flow.origin(output).op for output in graph.outputs), flow.inputs)


def falsely_named(graph: OpGraph, flow: Flow, scopes: list[set[int]]) -> set[int]:
    """The ops of scopes that are called gradients, though their wiring shows none.

    A gradient has an op of a gradient's kind, starts from ones, or continues one that does:
    `with name_scope("gradients"): x_grad = x[:, 1:] - x[:, :-1]` does none of these.
    """
    typed = set(flow.ops_of([OpKind.GRADIENT]))
    doubtful = [ops for ops in scopes if typed.isdisjoint(ops) and not _has_seed(graph, flow, ops)]
    if not doubtful:
        return set()
    unproved = set().union(*doubtful)
    proved = typed.union(*scopes) - unproved
    continued = reach(proved, flow.consumers)
    # With a hand-made `grad_ys` there are no ones, but then an optimizer reads the result.
    steps = flow.ops_of([OpKind.OPTIMIZER_STEP])
    applied = reach(steps, flow.inputs, avoid=proved) if not proved else set()
    return set().union(
        *(ops for ops in doubtful if continued.isdisjoint(ops) and applied.isdisjoint(ops))
    )


def _has_seed(graph: OpGraph, flow: Flow, ops: set[int]) -> bool:
    def is_ones(op: int) -> bool:
        value = flow.inputs[op][-1] if flow.kinds[op] is OpKind.FILL and flow.inputs[op] else op
        return flow.kinds[op] is OpKind.FILL_LIKE or numbers(graph, flow, value) == (1.0,)

    return any(
        (flow.kinds[source] is not OpKind.CONST or flow.kinds[op] in _SPREADING) and is_ones(source)
        for op in ops
        for source in flow.inputs[op][:1]
    )


def predicting_gradients(
    graph: OpGraph, flow: Flow, inputs: set[int], gradients: set[int], after: set[int]
) -> set[int]:
    """The gradients that are compared with a label or given out: forces, saliency maps.

    `after` holds the gradients and all that is made from them. `(-dE/dx - force)²` makes dE/dx a
    prediction, but `(|dD/dx| - 1)²` has no label, and is a penalty.
    """
    updates = [op for op in flow.ops_of([OpKind.OPTIMIZER_STEP, *WRITES]) if op in after]
    plain = after - gradients - reach(updates, flow.consumers)
    predictions = [
        op
        for op in plain
        if flow.kinds[op] in LOSSES
        or (
            flow.kinds[op] in _COMPARISONS
            and any(s not in after and _is_label(graph, flow, inputs, s) for s in flow.inputs[op])
        )
    ]
    if updates and predictions:  # A loss is differentiated; a gradient less some noise is not.
        differentiated = reach_within(gradients, flow.inputs, after)
        predictions = [op for op in predictions if op in differentiated]
    if graph.outputs is not None:
        results = after.intersection(flow.origin(output).op for output in graph.outputs)
        results -= reach(updates, flow.consumers)
    else:
        results = set() if updates else {op for op in plain if not flow.consumers[op]}
    if results:
        # A scalar is a gradient's norm, and one of a weight's shape is for an optimizer elsewhere.
        reports = {(), *(variable.shape for variable in graph.variables.values())} - {None}
        predictions += [
            op
            for op in results
            if flow.kinds[op] not in HOUSEKEEPING | REDUCTIONS
            and graph.details.shape(op) not in reports
        ]
    return gradients & reach_within(predictions, flow.inputs, after)


def _is_label(graph: OpGraph, flow: Flow, inputs: set[int], op: int) -> bool:
    """Made from an input that is no scalar setting, and from no variable."""
    is_fed = False
    pending, seen = [op], {op}
    for source in pending:
        if flow.kinds[source] is OpKind.VARIABLE:
            return False
        is_fed |= source in inputs and graph.details.shape(source) != ()
        pending += set(flow.inputs[source]) - seen
        seen.update(flow.inputs[source])
    return is_fed

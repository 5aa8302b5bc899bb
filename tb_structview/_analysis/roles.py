"""Gives every op a role. An op that serves several takes the one that is claimed first."""

from collections.abc import Iterable

from tb_structview._analysis import op_tables
from tb_structview._analysis.results import Flow, Loom, Model, Role
from tb_structview._analysis.training import Training
from tb_structview._graph import OpGraph
from tb_structview._walks import reach


def assign_roles(
    graph: OpGraph,
    flow: Flow,
    model: Model,
    loss_ops: set[int],
    replicas: set[int],
    training: Training,
    looms: tuple[Loom, ...],
    inputs: set[int],
) -> list[Role]:
    roles: list[Role | None] = [None] * len(graph)

    def mark(role: Role, ops: Iterable[int]) -> list[int]:
        marked = [op for op in ops if roles[op] is None]
        for op in marked:
            roles[op] = role
        return marked

    def spread(role: Role, pending: list[int]) -> None:
        while pending:
            for source in graph.inputs[pending.pop()]:
                if roles[source] is None:
                    roles[source] = role
                    pending.append(source)

    def claim(role: Role, ops: Iterable[int]) -> None:
        spread(role, mark(role, ops))

    model_inputs = {entry.tensor.op for entry in model.inputs}
    wiring = mark(Role.LOOM_WIRING, (op for loom in looms for op in loom.wiring))
    computing = mark(Role.MODEL, model.ops)
    gradients = mark(Role.GRADIENT, training.gradients)
    loss = mark(Role.LOSS, loss_ops)
    spread(
        Role.MODEL, [op for op in computing if op not in model_inputs and op not in graph.merges]
    )
    spread(Role.LOOM_WIRING, wiring)
    spread(Role.MODEL, [op for op in computing if op in graph.merges])
    spread(Role.INPUT, list(model_inputs & inputs))
    claim(Role.INPUT, (op for op in inputs if graph.inputs[op]))
    claim(Role.REPLICA, replicas)
    spread(Role.LOSS, loss)
    spread(Role.GRADIENT, gradients)
    claim(Role.OPTIMIZER, training.updates)
    claim(Role.INPUT, flow.ops_of(op_tables.PIPELINE_ENDS))

    restored = reach(flow.ops_of(op_tables.SAVERS), flow.consumers)
    writes = [op for op in flow.ops_of(op_tables.WRITES) if op not in restored and flow.inputs[op]]
    initial = _initial_writes(flow, writes)
    for role in (Role.OPTIMIZER, Role.LOSS):
        # Counters and running totals are kept up by the part that reads them.
        claim(role, [op for op in writes if op not in initial and _serves(flow, roles, op, role)])
    mark(Role.STATE_UPDATE, (flow.inputs[op][0] for op in writes if op not in initial))
    mark(Role.OTHER, graph.variables)
    claim(Role.SUMMARY, flow.ops_of(op_tables.SUMMARIES))
    claim(Role.ASSERTION, flow.ops_of(op_tables.ASSERTIONS))
    claim(Role.INITIALIZER, initial.union(flow.ops_of(op_tables.INITIALIZERS)))
    claim(Role.SAVER, restored)
    claim(Role.OPTIMIZER, training.backward)
    claim(Role.STATE_UPDATE, writes)
    return _fill_from_inputs(graph, flow, roles)


def _initial_writes(flow: Flow, writes: list[int]) -> set[int]:
    """The first plain assignment of each variable."""
    first: dict[int, int] = {}
    for op in writes:
        if flow.types[op] in op_tables.ASSIGNS:
            first.setdefault(flow.inputs[op][0], op)
    return {
        op
        for variable, op in first.items()
        if not any(variable in flow.inputs[source] for source in flow.inputs[op][1:])
    }


def _serves(flow: Flow, roles: list[Role | None], write: int, role: Role) -> bool:
    return any(roles[source] is role for source in flow.inputs[write])


def _fill_from_inputs(graph: OpGraph, flow: Flow, roles: list[Role | None]) -> list[Role]:
    """An op that serves nothing belongs with what it follows, but only plumbing joins the model."""
    filled = [role or Role.OTHER for role in roles]
    unclaimed = [op for op, role in enumerate(roles) if role is None]
    for op in sorted(unclaimed, key=flow.rank.__getitem__):
        plumbing = op in flow.passed or flow.types[op] == "Exit"
        for source in graph.inputs[op] or graph.controls.get(op, ()):
            role = filled[source]
            if role is not Role.OTHER and (plumbing or role is not Role.MODEL):
                filled[op] = role
                break
    for op in sorted(unclaimed, key=flow.rank.__getitem__, reverse=True):
        if filled[op] not in (Role.OTHER, Role.MODEL):
            for source in graph.inputs[op]:
                if roles[source] is None and filled[source] is Role.OTHER:
                    filled[source] = filled[op]
    return filled

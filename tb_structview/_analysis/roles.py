"""Gives every op a role. An op that serves several takes the one that is claimed first."""

from collections.abc import Iterable

from tb_structview._analysis.results import Flow, Loom, Model, Role
from tb_structview._analysis.training.backward import Training
from tb_structview._graph import OpGraph
from tb_structview._ops import SUMMARIES, WRITES, OpKind
from tb_structview._walks import reach


class _Claims:
    """The role of each op so far. A role, once given, stays."""

    def __init__(self, graph: OpGraph) -> None:
        self._inputs = graph.inputs
        self.roles: list[Role | None] = [None] * len(graph)

    def mark(self, role: Role, ops: Iterable[int]) -> list[int]:
        """Gives the role to those of `ops` that have none, and returns them."""
        roles = self.roles
        marked = [op for op in ops if roles[op] is None]
        for op in marked:
            roles[op] = role
        return marked

    def spread(self, role: Role, pending: list[int]) -> None:
        """Gives the role to all that feeds these ops and has none."""
        roles, inputs = self.roles, self._inputs
        for op in pending:  # Grows as it is read.
            for source in inputs[op]:
                if roles[source] is None:
                    roles[source] = role
                    pending.append(source)

    def claim(self, role: Role, ops: Iterable[int]) -> None:
        self.spread(role, self.mark(role, ops))


def assign_roles(
    graph: OpGraph,
    flow: Flow,
    model: Model,
    loss_ops: set[int],
    replicas: set[int],
    training: Training,
    looms: tuple[Loom, ...],
    inputs: set[int],
    data: set[int],
) -> list[Role]:
    claims = _Claims(graph)

    model_inputs = {entry.tensor.op for entry in model.inputs}
    wiring = claims.mark(Role.LOOM_WIRING, (op for loom in looms for op in loom.wiring))
    computing = claims.mark(Role.MODEL, model.ops)
    gradients = claims.mark(Role.GRADIENT, training.gradients)
    loss = claims.mark(Role.LOSS, loss_ops)
    claims.spread(
        Role.MODEL, [op for op in computing if op not in model_inputs and op not in graph.merges]
    )
    claims.spread(Role.LOOM_WIRING, wiring)
    claims.spread(Role.MODEL, [op for op in computing if op in graph.merges])
    claims.spread(Role.INPUT, list(model_inputs & inputs))
    claims.claim(Role.INPUT, (op for op in inputs if graph.inputs[op]))
    claims.claim(Role.REPLICA, replicas)
    claims.spread(Role.LOSS, loss)
    claims.spread(Role.GRADIENT, gradients)
    claims.claim(Role.OPTIMIZER, training.updates)
    claims.claim(Role.INPUT, flow.ops_of([OpKind.PIPELINE]))
    _claim_housekeeping(claims, graph, flow, training, data)
    return _fill_from_inputs(graph, flow, claims.roles)


def _claim_housekeeping(
    claims: _Claims, graph: OpGraph, flow: Flow, training: Training, data: set[int]
) -> None:
    """Writes to variables, summaries, assertions, initializers and savers."""
    restored = reach(flow.ops_of([OpKind.SAVER]), flow.consumers)
    writes = [op for op in flow.ops_of(WRITES) if op not in restored and flow.inputs[op]]
    # A function's graph has no initializers, so its first write may be a moving average's.
    initial = {op for op in _initial_writes(flow, writes) if not _is_computed(flow, op, data)}
    for role in (Role.OPTIMIZER, Role.LOSS):
        # Counters and running totals are kept up by the part that reads them.
        claims.claim(
            role,
            [op for op in writes if op not in initial and _serves(flow, claims.roles, op, role)],
        )
    claims.mark(Role.STATE_UPDATE, (flow.inputs[op][0] for op in writes if op not in initial))
    claims.mark(Role.OTHER, graph.variables)
    claims.claim(Role.SUMMARY, flow.ops_of(SUMMARIES))
    claims.claim(Role.ASSERTION, flow.ops_of([OpKind.ASSERTION]))
    claims.claim(Role.INITIALIZER, initial.union(flow.ops_of([OpKind.INITIALIZER])))
    claims.claim(Role.SAVER, restored)
    claims.claim(Role.OPTIMIZER, training.backward)
    claims.claim(Role.STATE_UPDATE, writes)


def _is_computed(flow: Flow, write: int, data: set[int]) -> bool:
    value = flow.inputs[write][-1]
    return value in data and flow.kinds[value] is not OpKind.INPUT


def _initial_writes(flow: Flow, writes: list[int]) -> set[int]:
    """The first plain assignment of each variable."""
    first: dict[int, int] = {}
    for op in writes:
        if flow.kinds[op] is OpKind.ASSIGN:
            first.setdefault(flow.inputs[op][0], op)
    return {
        op
        for variable, op in first.items()
        if not any(variable in flow.inputs[source] for source in flow.inputs[op][1:])
    }


def _serves(flow: Flow, roles: list[Role | None], write: int, role: Role) -> bool:
    return any(roles[source] is role for source in flow.inputs[write])


def _fill_from_inputs(graph: OpGraph, flow: Flow, roles: list[Role | None]) -> list[Role]:
    """Gives each unclaimed op the role of its inputs. Only plumbing joins the model that way."""
    other = Role.OTHER
    filled = [other if role is None else role for role in roles]
    unclaimed = [op for op, role in enumerate(roles) if role is None]
    for op in sorted(unclaimed, key=flow.rank.__getitem__):
        plumbing = op in flow.passed or flow.kinds[op] is OpKind.LOOP_RESULT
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

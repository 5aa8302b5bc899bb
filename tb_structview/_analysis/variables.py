"""Joins partitions into variables, and gives each variable its role."""

from collections import defaultdict
from functools import cached_property

from tb_structview._analysis.literals import integer
from tb_structview._analysis.results import Flow, Variable
from tb_structview._analysis.training.backward import Training
from tb_structview._graph import OpGraph, Shape, VariableRole, known_sum
from tb_structview._names import last_part, parent_scope
from tb_structview._ops import ARITHMETIC, KERNEL_USERS, NOISE, RESHAPES, ROOTS, WRITES, OpKind
from tb_structview._walks import reach, reach_within

# Longer than the arithmetic of any optimizer between a slot and its weight.
_SLOT_SEARCH_OPS = 64


def find_variables(
    graph: OpGraph, flow: Flow, training: Training, data: set[int], first_release: bool
) -> tuple[Variable, ...]:
    """`data` are the forward ops that depend on an input."""
    parts: dict[str, list[int]] = defaultdict(list)
    for op, stored in graph.variables.items():
        parts[stored.name].append(op)
    roles = _Roles(graph, flow, training, data)
    variables = []
    for name, ops in sorted(parts.items()):
        if len(ops) > 1:
            ops.sort(key=lambda op: graph.variables[op].partition or 0)
        first = ops[0]
        stored, role = graph.variables[first], roles.of(first)
        if stored.role is VariableRole.TRAINABLE and not first_release:
            role = roles.of_declared_trainable(first)
        served = roles.weight_served_by(first) if role is VariableRole.SLOT else None
        variables.append(
            Variable(
                name=name,
                shape=_joined_shape(graph, flow, ops),
                dtype=stored.dtype,
                device=graph.details.device(first),
                role=role,
                ops=tuple(ops),
                updated=not training.trained.isdisjoint(ops),
                slot_of=None if served is None else graph.variables[served].name,
            )
        )
    return tuple(variables)


def _joined_shape(graph: OpGraph, flow: Flow, ops: list[int]) -> Shape | None:
    first = graph.variables[ops[0]].shape
    if len(ops) == 1 or not first:
        return first
    shapes = [shape for op in ops if (shape := graph.variables[op].shape) is not None]
    if len(shapes) != len(ops) or any(len(shape) != len(first) for shape in shapes):
        return None
    uneven = [axis for axis in range(len(first)) if len({shape[axis] for shape in shapes}) > 1]
    axis = uneven[0] if uneven else _concat_axis(graph, flow, ops) % len(first)
    return (*first[:axis], known_sum(shape[axis] for shape in shapes), *first[axis + 1 :])


def _concat_axis(graph: OpGraph, flow: Flow, parts: list[int]) -> int:
    for op in flow.consumers[parts[0]]:
        if flow.kinds[op] is OpKind.CONCAT and set(flow.inputs[op][:-1]) == set(parts):
            return integer(graph, flow, flow.inputs[op][-1]) or 0
    return 0


class _Roles:
    """What the file says of a variable comes first, then how it is written, then how it is read."""

    def __init__(self, graph: OpGraph, flow: Flow, training: Training, data: set[int]) -> None:
        self._graph, self._flow, self._training, self._data = graph, flow, training, data
        self._writes = set(flow.ops_of(WRITES))
        products = [op for op in flow.ops_of(KERNEL_USERS) if op not in training.backward]
        self._applied = reach(data.union(products) - self._writes, flow.inputs, training.aside)
        # A planner's actions come from noise, not from an input; so does an initial value, but
        # without passing through a layer.
        stops = training.aside | self._writes | data
        noisy = reach(flow.ops_of(NOISE), flow.consumers, avoid=stops)
        self._computed = data | reach(noisy.intersection(products), flow.consumers, avoid=stops)
        # A file that holds only a model leaves it to its importer to mark these.
        self._statistics = (
            set() if graph.forward_only else moving_statistics(graph, flow, self._applied, data)
        )

    def of(self, op: int) -> VariableRole:
        stored, training = self._graph.variables[op], self._training
        if stored.role is not None:
            return stored.role
        if self._graph.serving and op not in self._served and self._is_named_as_slot(op):
            return VariableRole.SLOT
        if op in training.trained and not stored.untrained:
            return VariableRole.TRAINABLE
        if stored.dtype is not None and "float" not in stored.dtype and not self._is_kernel(op):
            return VariableRole.STATE
        if op in training.slots:
            return VariableRole.SLOT
        if op not in self._applied:
            if self._averaged_weight(op) is not None or self._is_named_as_slot(op):
                return VariableRole.SLOT
            is_state = self._is_rewritten(op) or op in self._copies_of_state
            unread_weight = not (stored.untrained or training.trained or is_state)
            return VariableRole.TRAINABLE if unread_weight and stored.shape else VariableRole.STATE
        if op in self._statistics or (self._is_rewritten(op) and not self._is_kernel(op)):
            return VariableRole.STATE
        if stored.untrained or training.trained:
            return VariableRole.STATE if stored.shape == () else VariableRole.FROZEN
        if stored.shape != ():
            return VariableRole.TRAINABLE
        # A gain or a bias. A scalar that is compared with or divided by is a rate or a setting.
        users = [self._flow.kinds[user] for user in self._flow.consumers[op] if user in self._data]
        is_weight = bool(users) and ARITHMETIC.issuperset(users)
        return VariableRole.TRAINABLE if is_weight else VariableRole.STATE

    def of_declared_trainable(self, op: int) -> VariableRole:
        """Older Keras declares as trainable its slots, moving statistics and RNN states too."""
        training, declared = self._training, VariableRole.TRAINABLE
        if self._graph.forward_only:
            return declared
        if op not in self._applied:
            is_optimizers = self._graph.dialect.optimizer_named_in(self._graph.variables[op].name)
            return VariableRole.SLOT if is_optimizers else declared
        if self._graph.serving and self._is_recurrent_state(op):
            return VariableRole.STATE
        is_statistic = op in self._statistics and op not in training.trained
        is_named = "moving_" in last_part(self._graph.variables[op].name)
        return VariableRole.STATE if is_statistic and is_named else declared

    @cached_property
    def _served(self) -> set[int]:
        """What the signature reads. A SavedModel's call to save reads every variable."""
        return reach([tensor.op for tensor in self._graph.outputs or ()], self._flow.inputs)

    def _is_recurrent_state(self, op: int) -> bool:
        """`h.assign(f(x, h))`. An optimizer does that too, and data may set a weight once."""
        flow = self._flow
        if op in self._training.trained or self._is_kernel(op) or not self._is_rewritten(op):
            return False
        writes = [user for user in flow.consumers[op] if flow.kinds[user] is OpKind.ASSIGN]
        return op in reach([flow.inputs[write][-1] for write in writes], flow.inputs)

    def _is_named_as_slot(self, op: int) -> bool:
        """Without the optimizer's ops only its name tells: `Adam/m/fc/bias`, `fc/bias/mom`."""
        stored = self._graph.variables[op]
        served = self._applied_shapes.get(parent_scope(stored.name), ())
        is_optimizers = bool(self._graph.dialect.optimizer_named_in(stored.name))
        return bool(stored.shape) and (is_optimizers or served == stored.shape)

    @cached_property
    def _applied_shapes(self) -> dict[str, Shape | None]:
        return {v.name: v.shape for op, v in self._graph.variables.items() if op in self._applied}

    def weight_served_by(self, slot: int) -> int | None:
        """The nearest weight of the slot's shape that is updated from it, or that it averages."""
        flow, variables = self._flow, self._graph.variables
        pending, seen = [slot], {slot}
        for op in pending:
            for user in flow.consumers[op]:
                if user in seen or user not in self._training.backward:
                    continue
                seen.add(user)
                target = flow.inputs[user][0]
                writes = user in self._writes or flow.kinds[user] is OpKind.OPTIMIZER_STEP
                if writes and target in self._training.trained:
                    # A scalar, such as Adam's beta1_power, serves every weight.
                    shape = variables[slot].shape
                    return target if shape and shape == variables[target].shape else None
                pending.append(user)
            if len(pending) > _SLOT_SEARCH_OPS:
                break
        return self._averaged_weight(slot)

    def _averaged_weight(self, op: int) -> int | None:
        """The weight in `shadow -= (shadow - weight) * decay`."""
        flow = self._flow
        for user in flow.consumers[op]:
            if flow.kinds[user] is OpKind.SUB and flow.inputs[user][-1] in self._training.trained:
                return flow.inputs[user][-1]
        return None

    def _is_rewritten(self, op: int) -> bool:
        """Written from data. Loading a fed value, as weight loaders do, does not count."""
        flow = self._flow
        for user in flow.consumers[op]:
            if user in self._writes and flow.inputs[user][0] == op:
                value = flow.inputs[user][-1]
                if flow.kinds[user] is OpKind.SCATTER or (
                    value in self._computed and flow.kinds[value] is not OpKind.INPUT
                ):
                    return True
        return False

    @cached_property
    def _copies_of_state(self) -> set[int]:
        """Variables that are written from a rewritten one, as a debiased moving average is."""
        flow = self._flow
        state = filter(self._is_rewritten, self._graph.variables)
        made = reach(state, flow.consumers, avoid=self._training.aside | self._writes)
        return {
            flow.inputs[op][0] for op in self._writes if not made.isdisjoint(flow.inputs[op][1:])
        }

    def _is_kernel(self, op: int) -> bool:
        flow = self._flow
        return any(
            flow.operand(user, "kernel") == op
            for user in flow.consumers[op]
            if user not in self._training.backward
        )


def moving_statistics(graph: OpGraph, flow: Flow, forward: set[int], data: set[int]) -> set[int]:
    """In a graph that never updates them, only wiring tells these from a norm's weights."""
    variables = graph.variables
    reshapes = set(flow.ops_of(RESHAPES | {OpKind.CHOICE, OpKind.VARIABLE}))

    def behind(ops: list[int], through: set[int]) -> set[int]:
        allowed = (reshapes | through) - data
        return reach_within(ops, flow.inputs, allowed) & variables.keys()

    fused = flow.ops_of([OpKind.BATCH_NORM])
    statistics = (flow.operand(op, name) for op in fused for name in ("mean", "variance"))
    found = behind([op for op in statistics if op is not None], set())
    roots = [op for op in flow.ops_of(ROOTS) if op in forward]
    variances = behind([op for op in roots if op not in data], set(flow.ops_of([OpKind.ADD])))
    scopes = {parent_scope(variables[op].name) for op in variances}
    subtracted = [
        flow.inputs[op][-1]
        for op in flow.ops_of([OpKind.SUB, OpKind.NEG])
        if scopes
        if op in forward and flow.inputs[op] and flow.inputs[op][-1] not in data
    ]
    # mean * (rsqrt(variance) * gamma): the mean is the factor without the root.
    factors = [
        source
        for op in subtracted
        for source in (flow.inputs[op] if flow.kinds[op] is OpKind.MUL else (op,))
        if source in reshapes
    ]
    means = {op for op in behind(factors, set()) if parent_scope(variables[op].name) in scopes}
    return found | variances | means

"""What changed outside the model: loss, training, input and placement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tb_structview._analysis.results import ONLY_METRICS, Analysis, Role
from tb_structview._compare.changes.phrases import brief_list, name_list, scope_names
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.op_tables import NEUTRAL
from tb_structview._compare.results import Change, Difference, Part
from tb_structview._compare.side import Side
from tb_structview._graph import VariableRole
from tb_structview._names import last_part

# Of these roles, only their presence is reported.
_ASIDE = (Role.SUMMARY, Role.SAVER, Role.ASSERTION)
_FLOATS = ("float16", "bfloat16", "float32", "float64")


class _Roles:
    """One graph's ops by role, without those that the flow looks through."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.ops: dict[Role, list[int]] = defaultdict(list)
        passed = analysis.flow.passed
        for op, role in enumerate(analysis.roles):
            if op not in passed:
                self.ops[role].append(op)

    def types(self, role: Role) -> set[str]:
        types = self.analysis.flow.types
        found = {types[op] for op in self.ops[role]}
        if role is Role.INPUT:
            found.update(types[item.tensor.op] for item in self.analysis.model.inputs)
        return found - NEUTRAL

    def penalises_weights(self) -> bool:
        is_free, inputs = self.analysis.model.weighted.isdisjoint, self.analysis.flow.inputs
        return not all(is_free(inputs[op]) for op in self.ops[Role.LOSS])

    def numbers(self, role: Role) -> dict[str, list[int]]:
        """Each real number that the role's ops hold, such as a learning rate, and its ops."""
        found: dict[str, list[int]] = {}
        types, details = self.analysis.flow.types, self.analysis.graph.details
        for op in self.ops[role]:
            constant = details.constant(op) if types[op] == "Const" else None
            if constant and constant.values and not constant.shape and constant.dtype in _FLOATS:
                found.setdefault(str(constant.values[0]), []).append(op)
        return found


def outside_changes(alignment: Alignment, same_model: bool) -> list[Change]:
    a, b = _Roles(alignment.a.analysis), _Roles(alignment.b.analysis)
    changes = [
        *_named_part("loss", "loss", Role.LOSS, a, b, same_model),
        *_named_part("training", "optimizer", Role.OPTIMIZER, a, b, same_model),
        *_trainability(alignment),
        *_batch_size(alignment.a, alignment.b),
        *_op_types("input", Role.INPUT, a, b),
        *_devices(alignment),
    ]
    if same_model:
        changes += [*_traded_inputs(alignment), *_output_order(alignment)]
        if a.ops[Role.INITIALIZER] and b.ops[Role.INITIALIZER] and not changes:
            changes += _op_types("other", Role.INITIALIZER, a, b)
    for role in _ASIDE:
        if bool(a.ops[role]) != bool(b.ops[role]):
            verb = "added" if b.ops[role] else "removed"
            changes.append(Change("other", verb, f"{role.value} {verb}"))
    return changes


def _title(roles: _Roles, role: Role) -> str:
    analysis = roles.analysis
    if role is Role.OPTIMIZER:
        return " and ".join(analysis.optimizers)
    return "" if analysis.model.loss == ONLY_METRICS else analysis.model.loss or ""


def _named_part(
    part: Part, noun: str, role: Role, a: _Roles, b: _Roles, same_model: bool
) -> Iterator[Change]:
    before, after = _title(a, role), _title(b, role)
    if before and after and before != after:
        yield Change(part, "changed", f"{noun}: {before} → {after}")
    elif before != after:
        verb = "added" if after else "removed"
        yield Change(part, verb, f"{noun} {verb}: {before or after}")
    elif role is Role.LOSS and a.penalises_weights() != b.penalises_weights():
        verb = "added" if b.penalises_weights() else "removed"
        yield Change(part, verb, f"loss: weight penalty {verb}")
    elif before:
        # Another model needs other ops to train it, so those only count for the same one.
        changed = list(_op_types(part, role, a, b)) if same_model else []
        yield from changed or _numbers(part, role, a, b)


def _op_types(part: Part, role: Role, a: _Roles, b: _Roles) -> Iterator[Change]:
    before, after = a.types(role), b.types(role)
    if before == after:
        return
    gone, new = brief_list(sorted(before - after)), brief_list(sorted(after - before))
    if before and after:
        texts = [f"{ops} {verb}" for ops, verb in ((gone, "removed"), (new, "added")) if ops]
        yield Change(part, "changed", f"{role.value} changed", "; ".join(texts))
    else:
        verb = "added" if after else "removed"
        yield Change(part, verb, f"{role.value} {verb}", gone or new)


def _numbers(part: Part, role: Role, a: _Roles, b: _Roles) -> Iterator[Change]:
    before, after = a.numbers(role), b.numbers(role)
    gone, new = _surplus(a, before, after), _surplus(b, after, before)
    differences = {
        name: Difference(gone[name][1], new[name][1], "value", gone[name][0], new[name][0])
        for name in sorted(gone.keys() & new.keys())
        if gone[name][0] not in after or new[name][0] not in before
    }
    if differences:
        texts = brief_list(
            f"{name} {item.before} → {item.after}" for name, item in differences.items()
        )
        found = tuple(differences.values())
        yield Change(part, "changed", f"{role.value}: {texts}", differences=found)


def _surplus(
    roles: _Roles, mine: dict[str, list[int]], theirs: dict[str, list[int]]
) -> dict[str, tuple[str, int]]:
    """By name, the numbers that one side holds more often: a weight of 1 is seldom the only 1."""
    counted = ((text, ops) for text, ops in mine.items() if len(ops) > len(theirs.get(text, ())))
    # The numbers that the other side lacks come last, so that they win a name.
    ordered = sorted(counted, key=lambda item: item[0] not in theirs)
    return {_short_name(roles, op): (text, op) for text, ops in ordered for op in reversed(ops)}


def _short_name(roles: _Roles, op: int) -> str:
    """The constant's own name if that says something, as "learning_rate" does and "y" does not."""
    name = last_part(roles.analysis.graph.names[op])
    return "constant" if len(name) == 1 or name.startswith("Const") else name


def _trainability(alignment: Alignment) -> Iterator[Change]:
    a, b = alignment.a, alignment.b
    moves = defaultdict(list)
    for node, other in alignment.pairs.items():
        if a.is_weight(node) and other in b.layer_of and node in a.layer_of:
            moves[_role(a, node), _role(b, other)].append(node)
    trainable, frozen = VariableRole.TRAINABLE, VariableRole.FROZEN
    for move, text in (((trainable, frozen), "now frozen"), ((frozen, trainable), "now trained")):
        if moves[move]:
            layers_a = a.layers(moves[move])
            layers_b = b.layers(alignment.pairs[node] for node in moves[move])
            yield Change(
                "training",
                "changed",
                f"{name_list(scope_names(b, layers_b))}: {text}",
                layers_a=tuple(a.layer(index).name for index in layers_a),
                layers_b=tuple(b.layer(index).name for index in layers_b),
            )


def _role(side: Side, node: int) -> VariableRole:
    analysis = side.analysis
    return analysis.variables[analysis.variable_of[side.form.ops[node]]].role


def _batch_size(a: Side, b: Side) -> Iterator[Change]:
    if a.form.batch != b.form.batch:
        before, after = a.form.batch or "any", b.form.batch or "any"
        yield Change("input", "changed", f"batch size: {before} → {after}")


def _devices(alignment: Alignment) -> Iterator[Change]:
    a, b = alignment.a, alignment.b
    # The main ops and weights show where a model runs, and reading every op's device is slow.
    nodes = [node for node in alignment.pairs if a.is_weight(node) or a.is_anchor(node)]
    nodes = nodes or list(alignment.pairs)
    before = _devices_of(a, nodes)
    after = _devices_of(b, (alignment.pairs[node] for node in nodes))
    if before != after:
        old, new = brief_list(sorted(set(before))), brief_list(sorted(set(after)))
        text = f"{old} → {new}" if old != new else f"ops moved among {new}"
        yield Change("other", "changed", f"devices: {text}")


def _devices_of(side: Side, nodes: Iterable[int]) -> list[str]:
    details = side.analysis.graph.details
    return [details.device(side.form.ops[node]) or "unplaced" for node in nodes]


def _traded_inputs(alignment: Alignment) -> Iterator[Change]:
    """Names do not decide the verdict, but a caller who feeds inputs by name must hear of this."""
    a, b = alignment.a, alignment.b
    names = {a.name(node): b.name(alignment.pairs[node]) for node in a.form.inputs}
    traded = sorted(name for name, other in names.items() if name != other and other in names)
    if len(traded) > 1 and set(traded) == {names[name] for name in traded}:
        yield Change("input", "changed", f"inputs {brief_list(traded)} have traded places")


def _output_order(alignment: Alignment) -> Iterator[Change]:
    a, b = alignment.a, alignment.b
    if not (a.analysis.model.outputs_declared and b.analysis.model.outputs_declared):
        return
    ops = {a.form.ops[node]: b.form.ops[other] for node, other in alignment.pairs.items()}
    before = [(ops.get(op, op), port) for op, port in a.analysis.model.outputs]
    after = [tuple(tensor) for tensor in b.analysis.model.outputs]
    if before != after and sorted(before) == sorted(after):
        yield Change("other", "changed", "outputs are given in another order")

"""The list of changes outside the model: to the loss, the training, the input and all else."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from tb_structview._analysis.results import ONLY_METRICS, Analysis, Role, Variable
from tb_structview._compare.changes.outside.differences import (
    Causes,
    DifferenceFinder,
    RoleDifferences,
    attribute_fields,
)
from tb_structview._compare.changes.outside.edits import Topic, outside_edits
from tb_structview._compare.changes.words import usage
from tb_structview._compare.changes.words.outside import OutsideWords, option_changes
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.matching.untouched import untouched_pairs
from tb_structview._compare.matching.whole_graphs import WholeGraph, differ_only_in_names, pair_ops
from tb_structview._compare.results import Change, Part
from tb_structview._compare.side import Side
from tb_structview._graph import WEIGHT_ROLES, VariableRole

_PARTS: tuple[Part, ...] = ("loss", "training", "input", "other")
# A scope picks one model out of a file. The rest of the file is then mostly another model's.
_ROLES_OF_A_SCOPE = (Role.MODEL, Role.INPUT, Role.LOSS)


def outside_changes(alignment: Alignment, same_model: bool) -> list[Change]:
    a, b = alignment.a, alignment.b
    retrained = _retrained_weights(alignment)
    changes = [*_trainability(alignment, retrained), *_batch_size(a, b), *_devices(alignment)]
    if same_model:
        changes += [*_traded_inputs(alignment), *_output_order(alignment)]
    renamed = {
        role: names
        for role in (Role.LOSS, Role.OPTIMIZER)
        if len(set(names := (_title(a.analysis, role), _title(b.analysis, role)))) > 1
    }
    options = attribute_fields(a.analysis.graph.options, b.analysis.graph.options)
    changes += option_changes(list(options), skip_trainable=bool(retrained))
    causes = Causes(
        model=not same_model,
        shapes=not same_model or a.form.batch != b.form.batch,
        training=bool(renamed or retrained),
        weights=[a.form.ops[node] for nodes in retrained.values() for node in nodes],
    )
    changes = _op_changes(alignment, causes, renamed, changes) + changes
    return sorted(changes, key=lambda change: _PARTS.index(change.part))


def _title(analysis: Analysis, role: Role) -> str:
    if role is Role.OPTIMIZER:
        is_trained = any(v.updated and v.role in WEIGHT_ROLES for v in analysis.variables)
        return " and ".join(analysis.optimizers) or ("an unnamed one" if is_trained else "")
    return "" if analysis.model.loss == ONLY_METRICS else analysis.model.loss or ""


def _op_changes(
    alignment: Alignment, causes: Causes, renamed: dict[Role, tuple[str, str]], listed: list[Change]
) -> list[Change]:
    """`renamed` holds the loss and the optimizer, where they go by other names."""
    if not alignment.related:
        return [OutsideWords.other_title(role, *names) for role, names in renamed.items()]
    # Going by the files' order is quick, but may cross two like parts. So it only proves silence.
    untouched = {} if renamed else untouched_pairs(alignment, causes.explained_roles)
    if untouched and not _changes_beside(untouched, alignment, causes, renamed, listed):
        return []
    return _changes_beside({}, alignment, causes, renamed, listed)


def _changes_beside(
    untouched: dict[int, int],
    alignment: Alignment,
    causes: Causes,
    renamed: dict[Role, tuple[str, str]],
    listed: list[Change],
) -> list[Change]:
    a, b = alignment.a, alignment.b
    numbers: dict[Hashable, int] = {}
    graphs = (
        WholeGraph(a.analysis, numbers, untouched),
        WholeGraph(b.analysis, numbers, untouched.values()),
    )
    if not (causes.model or renamed) and differ_only_in_names(*graphs, untouched):
        return []
    pairs = pair_ops(*graphs, alignment.node_ops | untouched, (a.node_of.keys(), b.node_of.keys()))
    finder = DifferenceFinder(alignment, graphs, pairs, causes)
    by_role, words = finder.by_role(), OutsideWords(finder)
    changes = [
        words.with_evidence(words.other_title(role, *names), by_role.pop(role, RoleDifferences()))
        for role, names in renamed.items()
    ]
    if Role.OPTIMIZER in renamed:
        by_role.pop(Role.STATE_UPDATE, None)  # The step counter, and moving statistics.
    if a.analysis.scope or b.analysis.scope:
        by_role = {role: by_role[role] for role in _ROLES_OF_A_SCOPE if role in by_role}
        if Role.INPUT in by_role:  # Each of the file's models may have a pipeline.
            by_role[Role.INPUT] = RoleDifferences(values=by_role[Role.INPUT].values)
    else:
        changes += _unread_weights(alignment, pairs, by_role)
    edits = list(outside_edits(finder, by_role))
    edits = [edit for edit in edits if not (edit.topic is Topic.TRAINABLE and causes.weights)]
    major = [edit for edit in edits if not edit.is_minor]
    is_silent = not (major or changes or listed or causes.model)
    return changes + [words.change(edit) for edit in (edits if is_silent else major)]


def _unread_weights(
    alignment: Alignment, pairs: dict[int, int], by_role: dict[Role, RoleDifferences]
) -> Iterator[Change]:
    """Weights that neither model reads, and that differ in number or shape. Takes their ops."""
    a, b = alignment.a, alignment.b
    other = by_role.get(Role.OTHER, RoleDifferences())
    mine = _weights_outside(a, {*other.removed, *(value.op for value in other.values)})
    theirs = _weights_outside(b, {*other.added, *(value.other for value in other.values)})
    gone = {op: v for op, v in mine.items() if op not in pairs and not _holds(b, v)}
    taken = set(pairs.values())
    new = {op: v for op, v in theirs.items() if op not in taken and not _holds(a, v)}
    resized = {
        op: (before, after)
        for op, before in mine.items()
        if (after := theirs.get(pairs.get(op, -1))) and before.shape != after.shape
    }
    for found in by_role.values():
        found.removed = [op for op in found.removed if op not in gone]
        found.added = [op for op in found.added if op not in new]
        found.values = [value for value in found.values if value.op not in resized]
    return usage.unread_weights([*resized.values()], [*gone.values()], [*new.values()])


def _weights_outside(side: Side, unexplained: set[int]) -> dict[int, Variable]:
    """Without collections, a file does not say that a variable which nothing reads is a weight."""
    variables = (
        v
        for v in side.analysis.variables
        if v.role in WEIGHT_ROLES or (v.shape and v.ops[0] in unexplained)
    )
    return {v.ops[0]: v for v in variables if v.ops[0] not in side.node_of}


def _holds(side: Side, variable: Variable) -> bool:
    return (variable.name, variable.shape) in side.variable_ops


def _retrained_weights(alignment: Alignment) -> dict[VariableRole, list[int]]:
    """The nodes of A that are now frozen, and those that are now trainable."""
    a, b = alignment.a, alignment.b
    moves = defaultdict(list)
    for node, other in alignment.pairs.items():
        if a.is_weight(node) and other in b.layer_of and node in a.layer_of:
            before, after = a.variable(node).role, b.variable(other).role
            if before is not after and before in WEIGHT_ROLES and after in WEIGHT_ROLES:
                moves[after].append(node)
    return dict(moves)


def _trainability(alignment: Alignment, moves: dict[VariableRole, list[int]]) -> Iterator[Change]:
    a, b = alignment.a, alignment.b
    for role, nodes in moves.items():
        layers_a, layers_b = a.layers(nodes), b.layers(alignment.pairs[node] for node in nodes)
        yield usage.retrained(alignment, role, layers_a, layers_b)


def _batch_size(a: Side, b: Side) -> Iterator[Change]:
    if a.form.batch != b.form.batch:
        yield usage.other_batch_size(a.form.batch, b.form.batch)


def _devices(alignment: Alignment) -> Iterator[Change]:
    a, b = alignment.a, alignment.b
    # The main ops and weights show where a model runs, and reading every op's device is slow.
    nodes = [node for node in alignment.pairs if a.is_weight(node) or a.is_anchor(node)]
    nodes = nodes or list(alignment.pairs)
    before = _devices_of(a, nodes)
    after = _devices_of(b, (alignment.pairs[node] for node in nodes))
    if before != after:
        yield usage.other_devices(before, after)


def _devices_of(side: Side, nodes: Iterable[int]) -> list[str]:
    details = side.analysis.graph.details
    return [details.device(side.form.ops[node]) or "unplaced" for node in nodes]


def _traded_inputs(alignment: Alignment) -> Iterator[Change]:
    """Names do not decide the verdict, but a caller who feeds inputs by name must hear of this."""
    a, b = alignment.a, alignment.b
    names = {a.name(node): b.name(alignment.pairs[node]) for node in a.form.inputs}
    traded = sorted(name for name, other in names.items() if name != other and other in names)
    if len(traded) > 1 and set(traded) == {names[name] for name in traded}:
        yield usage.traded_inputs(traded)


def _output_order(alignment: Alignment) -> Iterator[Change]:
    a, b = alignment.a, alignment.b
    if not (a.analysis.model.outputs_declared and b.analysis.model.outputs_declared):
        return
    before = [(alignment.node_ops.get(op, op), port) for op, port in a.analysis.model.outputs]
    after = [tuple(tensor) for tensor in b.analysis.model.outputs]
    if before != after and sorted(before) == sorted(after):
        yield usage.OTHER_OUTPUT_ORDER

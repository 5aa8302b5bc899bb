"""Groups weights into layers, and says which layers each application applies."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tb_structview._analysis.layers.crowded_scopes import holds_several_layers
from tb_structview._analysis.results import Flow, Model, Variable
from tb_structview._graph import OpGraph, Shape
from tb_structview._names import last_part, parent_scope, without_numbers
from tb_structview._ops import KERNEL_USERS, SLICES, OpKind

_BIAS_ADDS = frozenset({OpKind.ADD, OpKind.BIAS_ADD})


@dataclass
class LayerDraft:
    """A layer whose sites are still to be found."""

    name: str  # With "/" between scopes.
    uses: Counter[int] = field(default_factory=Counter)  # How many applications read each weight.
    applications: list[int] = field(default_factory=list)
    site_count: int = 1


@dataclass(frozen=True)
class Placement:
    drafts: list[LayerDraft]
    layer_of: dict[int, int]  # The main layer of each application: that of its largest weight.
    weights_of: dict[int, tuple[int, ...]]  # The variables behind each application.


def place_weights(
    graph: OpGraph,
    flow: Flow,
    model: Model,
    variables: tuple[Variable, ...],
    variable_of: dict[int, int],
) -> Placement:
    weights_of = _weights_behind(flow, model, variable_of)
    layer_names = _layer_names(graph, flow, model, weights_of, variables)
    indices: dict[str, int] = {}
    drafts: list[LayerDraft] = []
    layer_of: dict[int, int] = {}
    for op, weights in weights_of.items():
        declared = graph.declared_layers.get(op)
        for weight in sorted(weights, key=lambda weight: -(variables[weight].size or 0)):
            name = declared.name if declared else layer_names[weight]
            index = indices.setdefault(name, len(drafts))
            if index == len(drafts):
                drafts.append(LayerDraft(name))
            drafts[index].uses[weight] += 1
            if drafts[index].applications[-1:] != [op]:
                drafts[index].applications.append(op)
            layer_of.setdefault(op, index)
    reads = _count_reads(flow, model)
    for draft in drafts:
        if draft.applications[0] in graph.declared_layers:
            draft.site_count = min(draft.uses.values())
        else:
            ops = (op for weight in draft.uses for op in variables[weight].ops)
            counts = [reads[op] for op in ops if reads.get(op)]
            draft.site_count = min([*counts, *draft.uses.values()])
    return Placement(drafts, layer_of, weights_of)


def _weights_behind(
    flow: Flow, model: Model, variable_of: dict[int, int]
) -> dict[int, tuple[int, ...]]:
    behind: dict[int, tuple[int, ...]] = {}
    applied = {}
    for op in sorted(model.weighted | model.applications, key=flow.rank.__getitem__):
        if op in variable_of:
            behind[op] = (variable_of[op],)
            continue
        weights = tuple(dict.fromkeys(w for s in flow.inputs[op] for w in behind.get(s, ())))
        if op not in model.applications:
            behind[op] = weights
        elif weights:
            applied[op] = weights
    return applied


def _layer_names(
    graph: OpGraph,
    flow: Flow,
    model: Model,
    weights_of: dict[int, tuple[int, ...]],
    variables: tuple[Variable, ...],
) -> dict[int, str]:
    """A layer is a variable scope. Weights with no scope to themselves each stand alone."""
    scopes: dict[str, list[int]] = defaultdict(list)
    for weight in sorted({weight for weights in weights_of.values() for weight in weights}):
        scopes[parent_scope(variables[weight].name)].append(weight)
    applications: dict[str, dict[int, tuple[int, ...]]] = defaultdict(dict)
    for op, applied in weights_of.items():
        if op not in graph.declared_layers:
            applications[parent_scope(variables[applied[0]].name)][op] = applied
    names: dict[int, str] = {}
    loose: set[int] = set()
    parts = graph.dialect.layer_parts
    for scope, weights in scopes.items():
        kernels = [variables[w].name for w in weights if len(variables[w].shape or ()) > 1]
        numbered = len({without_numbers(name) for name in kernels}) < len(kernels)
        if not scope or numbered or holds_several_layers(flow, model, applications[scope]):
            loose.update(weights)
            names.update((weight, variables[weight].name) for weight in weights)
            continue
        cell = parent_scope(scope)
        whole = last_part(scope) in parts and all(f"{cell}/{p}" in scopes for p in parts)
        names.update(dict.fromkeys(weights, cell if whole else scope))
    _pair_biases(flow, weights_of, variables, loose, names)
    return names


def _pair_biases(
    flow: Flow,
    weights_of: dict[int, tuple[int, ...]],
    variables: tuple[Variable, ...],
    loose: set[int],
    names: dict[int, str],
) -> None:
    """Renames each loose bias, and the kernels whose products it is added to, as one layer."""
    for op, weights in weights_of.items():
        if flow.kinds[op] in _BIAS_ADDS and loose.issuperset(weights):
            kernels = _kernels_before(flow, op, weights_of)
            is_bias = all(_is_vector(variables[weight].shape) for weight in weights)
            if kernels and is_bias and loose.issuperset(kernels):
                name = min(names[kernel] for kernel in kernels)
                names.update(dict.fromkeys([*kernels, *weights], name))


def _is_vector(shape: Shape | None) -> bool:
    """Some authors give a bias the shape (1, n)."""
    return sum(length != 1 for length in shape or ()) <= 1


def _kernels_before(flow: Flow, bias_add: int, weights_of: dict[int, tuple[int, ...]]) -> list[int]:
    """The weights of the products that a bias is added to, directly or as terms of a sum."""
    direct = flow.inputs[bias_add]
    sums = [op for op in direct if flow.kinds[op] is OpKind.ADD and op not in weights_of]
    return [
        weights_of[op][0]
        for op in [*direct, *(term for op in sums for term in flow.inputs[op])]
        if op in weights_of and flow.kinds[op] in KERNEL_USERS
    ]


def _count_reads(flow: Flow, model: Model) -> dict[int, int]:
    """How often each weighted value is applied. Cutting it into gates counts once."""
    reads: dict[int, int] = {}
    for op in sorted(model.weighted, key=flow.rank.__getitem__, reverse=True):
        count = 0
        for user in set(flow.consumers[op]):
            if user in model.applications:
                count += 1
            elif flow.kinds[user] in SLICES:
                count += min(reads.get(user, 0), 1)
            else:
                count += reads.get(user, 0)
        reads[op] = count
    return reads

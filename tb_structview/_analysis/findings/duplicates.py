"""Finds weights that were perhaps copied where their author meant to share them.

A model with two intended towers looks the same, so each finding is a question.
"""

from collections import Counter, defaultdict
from dataclasses import replace

from tb_structview._analysis.labels import OpLabels
from tb_structview._analysis.literals import numbers
from tb_structview._analysis.results import Analysis, Finding, Layer, ModelInput, Repeat
from tb_structview._graph import WEIGHT_ROLES, Tensor
from tb_structview._layer_specs import LayerKind
from tb_structview._names import parent_scope, shared_depth, without_numbers, without_suffix
from tb_structview._ops import ARITHMETIC, SLICES, WRITES
from tb_structview._walks import reach_within
from tb_structview._wording import listed

_KIND = "duplicated-weights"
# The share of an input's own layers that must be copies. An encoder and a decoder only start alike.
_TOWER_SHARE = 0.6
# More parts of one input are the steps of a sequence, or columns of features.
_MAX_TOWERS = 3
_MAX_BLENDING_OPS = 2  # A product and a sum.


def find_duplicates(analysis: Analysis) -> list[Finding]:
    in_looms = _copies_in_looms(analysis)
    reported = {name for finding in in_looms for name in finding.layers}
    parallel = [f for f in _parallel_copies(analysis) if not reported.issuperset(f.layers)]
    return [*in_looms, *parallel, *_copies_per_step(analysis)]


def _parallel_copies(analysis: Analysis) -> list[Finding]:
    """Separate layers that compute the same thing, each from inputs of its own."""
    model, layers = analysis.model, analysis.layers
    # A scalar such as a dropout rate is fed to every tower.
    whole = [entry for entry in model.inputs if entry.shape != ()]
    inputs = [part for entry in whole for part in _parts_of(analysis, entry)]
    if len(inputs) < 2 or len({layer.parameters for layer in layers}) == len(layers):
        return []
    computed, fed_by = _trace_inputs(analysis, inputs)

    reads = [0] * len(layers)
    alike: dict[object, dict[int, None]] = defaultdict(dict)
    for site in analysis.sites:
        reads[site.layer] |= fed_by.get(site.anchor, 0)
        # A copy that is not trained beside one that is, is a target network or a teacher.
        layer = layers[site.layer]
        role = analysis.variables[layer.variables[0]].role
        key = computed.get(site.anchor), layer.parameters, role, site.spec.activation
        alike[key][site.layer] = None
    towers: dict[tuple[int, ...], list[list[int]]] = defaultdict(list)
    for group in alike.values():
        for copies in _disjoint_groups(list(group), reads):
            sides = tuple(reads[layer] for layer in copies)
            if copies not in towers[sides]:
                towers[sides].append(copies)
    layer_counts = Counter(reads)
    return [
        _tower_finding(layers, rows)
        for sides, rows in towers.items()
        if all(len(rows) >= _TOWER_SHARE * layer_counts[side] for side in sides)
        and not _are_other_networks(sides, len(rows), layer_counts)
        and not _are_features(analysis, rows, [inputs[side.bit_length() - 1] for side in sides])
        and not any(_is_kept_as_copy(analysis, layers[index]) for index in rows[0])
    ]


def _are_other_networks(sides: tuple[int, ...], copies: int, layer_counts: Counter[int]) -> bool:
    """An actor and a critic start alike, but end in layers of their own, and never meet."""
    return all(layer_counts[side] > copies for side in sides) and not any(
        sum(bool(reads & side) for side in sides) > 1 for reads in layer_counts.keys() - sides
    )


def _are_features(analysis: Analysis, rows: list[list[int]], inputs: list[ModelInput]) -> bool:
    """A tabular model gives each column a layer of its own, and their sizes often agree."""
    is_one_value = all(entry.shape and entry.shape[1:] in ((), (1,)) for entry in inputs)
    is_embedded = analysis.layers[rows[0][0]].spec.kind is LayerKind.EMBEDDING
    return (is_one_value and (is_embedded or len(rows) == 1)) or (
        len(rows) == 1 and len(inputs) > _MAX_TOWERS
    )


def _is_kept_as_copy(analysis: Analysis, layer: Layer) -> bool:
    """A target network is written from the online one: `w.assign(0.9 * w + 0.1 * online)`."""
    flow, weight = analysis.flow, analysis.variables[layer.variables[0]]
    writes = [op for op in flow.consumers[weight.ops[0]] if flow.kinds[op] in WRITES]
    sources = {op for write in writes for op in flow.inputs[write][1:]}
    for _ in range(_MAX_BLENDING_OPS):
        sources |= {s for op in sources if flow.kinds[op] in ARITHMETIC for s in flow.inputs[op]}
    others = (
        analysis.variables[analysis.variable_of[op]] for op in sources & analysis.variable_of.keys()
    )
    return any(
        v is not weight and v.shape == weight.shape and v.role in WEIGHT_ROLES for v in others
    )


def _parts_of(analysis: Analysis, entry: ModelInput) -> list[ModelInput]:
    """An input that is only ever cut up, as `pair[:, 0]` and `pair[:, 1]`, is several inputs."""
    flow, varying, details = analysis.flow, analysis.model.varying, analysis.graph.details
    cuts = {
        op
        for op in varying.intersection(flow.consumers[entry.tensor.op])
        if entry.tensor in flow.operands(op)
    }
    if any(flow.kinds[op] not in SLICES for op in cuts):
        return [entry]
    readers = (user for op in cuts for user in flow.consumers[op] if user in varying)
    parts = sorted({part for user in readers for part in flow.operands(user) if part.op in cuts})
    found = [
        replace(entry, tensor=part, shape=details.shape(*part)) for part in parts[: _MAX_TOWERS + 1]
    ]
    # Shares of one batch go to replicas, whose copies are meant.
    same_batch = all(
        part.shape and entry.shape and part.shape[0] == entry.shape[0] for part in found
    )
    return found if same_batch and 2 <= len(found) <= _MAX_TOWERS else [entry]


def _trace_inputs(
    analysis: Analysis, inputs: list[ModelInput]
) -> tuple[dict[int, int], dict[int, int]]:
    """For each op, a number for what it computes, and the inputs that it reads as a set of bits."""
    flow, model = analysis.flow, analysis.model
    labels = OpLabels(analysis.graph, flow, model.weighted)
    kinds = {e.tensor: labels.number((e.dtype, e.shape and e.shape[1:])) for e in inputs}
    bits = {entry.tensor: 1 << index for index, entry in enumerate(inputs)}
    computed: dict[int, int] = {}
    fed_by: dict[int, int] = {}
    entries = {entry.tensor.op for entry in (*model.inputs, *inputs)}
    for op in model.ops:
        if op in model.varying and op not in entries:
            operands = flow.operands(op)
            read = [kinds.get(t, computed.get(t.op)) for t in operands]
            computed[op] = labels.number((labels.label(op), *read))
            fed_by[op] = 0
            for tensor in operands:
                fed_by[op] |= bits.get(tensor, 0) | fed_by.get(tensor.op, 0)
    return computed, fed_by


def _disjoint_groups(group: list[int], reads: list[int]) -> list[list[int]]:
    """Pairs the n-th layer on one input with the n-th on each other input."""
    by_input: dict[int, list[int]] = defaultdict(list)
    seen = 0
    for layer in group:
        if reads[layer] in by_input or (reads[layer] and not reads[layer] & seen):
            by_input[reads[layer]].append(layer)
            seen |= reads[layer]
    return [list(row) for row in zip(*by_input.values(), strict=False)] if len(by_input) > 1 else []


def _tower_finding(layers: tuple[Layer, ...], rows: list[list[int]]) -> Finding:
    towers = [[layers[index] for index in tower] for tower in zip(*rows, strict=True)]
    titles = [_title(tower) for tower in towers]
    if len(set(titles)) < len(titles):
        titles = [tower[0].name for tower in towers]
    message = (
        f"{listed(titles)} compute the same thing from different inputs, with separate weights. "
        "Were they meant to be shared?"
    )
    return Finding(_KIND, message, tuple(layer.name for tower in towers for layer in tower))


def _title(tower: list[Layer]) -> str:
    if len(tower) == 1:
        return tower[0].name
    depth = shared_depth([layer.path for layer in tower])
    return tower[0].name[: len("/".join(tower[0].path[:depth]))] or tower[0].name


def _copies_per_step(analysis: Analysis) -> list[Finding]:
    """A stack of numbered copies in which each takes the next slice of one sequence."""
    layers = analysis.layers
    findings = []
    for repeat in analysis.repeats:
        copies = [layers[index].name for index in repeat.layers if len(layers[index].sites) == 1]
        numbered = len({without_numbers(name) for name in copies}) * len(repeat.steps) <= len(
            copies
        )
        if repeat.chained and copies and numbered and _walks_a_sequence(analysis, repeat):
            message = (
                f"Each of {len(repeat.steps)} steps over one sequence has weights of its own "
                f"({listed(copies, 2)}). Were the steps meant to share one cell?"
            )
            findings.append(Finding(_KIND, message, tuple(copies)))
    return findings


def _walks_a_sequence(analysis: Analysis, repeat: Repeat) -> bool:
    """The layers of a graph network all slice one edge list too, but they take the same slices."""
    flow, varying = analysis.flow, analysis.model.varying
    inside = {op for step in repeat.steps for op in step}
    slices = inside.intersection(flow.ops_of(SLICES))
    # A sequence may also be fed as a list of like inputs, one for each step.
    fed = {e.tensor: (e.dtype, e.shape) for e in analysis.model.inputs if e.shape}
    taken: dict[object, dict[int, set[object]]] = defaultdict(lambda: defaultdict(set))
    pieces = {tensor.op for tensor in fed}.union(flow.ops_of(SLICES))
    for index, step in enumerate(repeat.steps):
        readers = (op for op in step if not pieces.isdisjoint(flow.inputs[op]))
        for piece in (operand for op in readers for operand in flow.operands(op)):
            if piece in fed:
                taken[fed[piece]][index].add(piece)
            elif flow.kinds[piece.op] in SLICES:
                # PyTorch writes `x[:, t]` as one slice for each axis.
                cut = reach_within([piece.op], flow.inputs, slices)
                for sequence in {source for op in cut for source in flow.inputs[op]} - cut:
                    is_outside = sequence in varying and sequence not in inside
                    if is_outside and not _is_group_of_channels(analysis, piece, sequence):
                        taken[sequence][index].add(_part_taken(analysis, piece))
    return any(
        len(set(map(frozenset, by_step.values()))) == len(repeat.steps)
        for by_step in taken.values()
    )


def _is_group_of_channels(analysis: Analysis, piece: Tensor, whole: int) -> bool:
    """Res2Net cuts 8×64×7×7 into parts of 8×16×7×7. A step in time has no length, or 1."""
    part, shape = analysis.graph.details.shape(*piece), analysis.graph.details.shape(whole)
    if not part or not shape or not 2 < len(part) == len(shape):
        return False
    return any(1 < (own or 0) != total for own, total in zip(part[1:], shape[1:], strict=True))


def _part_taken(analysis: Analysis, piece: Tensor) -> object:
    graph, flow = analysis.graph, analysis.flow
    bounds = [numbers(graph, flow, source) or source for source in flow.inputs[piece.op]]
    return (piece.port, *bounds, *graph.details.attributes(piece.op).items())


def _copies_in_looms(analysis: Analysis) -> list[Finding]:
    """Fold gives a layer that is built twice a new scope, and new weights, without a word."""
    woven = {op for loom in analysis.looms for op in loom.block_ops}
    layers = (analysis.layers[site.layer] for site in analysis.sites if site.anchor in woven)
    shapes = {
        layer.name: [analysis.variables[index].shape for index in layer.variables]
        for layer in layers
    }
    pairs = [
        (original, name)
        for name in shapes
        if (original := without_suffix(name)) != name and shapes.get(original) == shapes[name]
    ]
    if not pairs:
        return []
    copies = listed([name.removeprefix(f"{parent_scope(name)}/") for _, name in pairs])
    message = (
        f"{copies}: equal to another layer but for an automatic suffix, with separate weights. "
        "Was the model built twice in one graph?"
    )
    named = {name for _, name in pairs}
    anchors = (site.anchor for site in analysis.sites if analysis.layers[site.layer].name in named)
    both = dict.fromkeys(name for pair in pairs for name in pair)
    return [Finding(_KIND, message, tuple(both), tuple(anchors))]

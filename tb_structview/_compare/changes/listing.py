"""The list of changes between two matched models, each with its evidence."""

from collections.abc import Iterator
from itertools import islice

from tb_structview._compare.canonical.form import SLOT
from tb_structview._compare.changes.causes.blocks import as_adapters
from tb_structview._compare.changes.causes.finding import find_causes
from tb_structview._compare.changes.edit_finder import find_edits
from tb_structview._compare.changes.edits import Aspect, Edit
from tb_structview._compare.changes.groups import Group, arranged, equal_readings
from tb_structview._compare.changes.moves import moved_layers
from tb_structview._compare.changes.readings.layers import layers_in, read_layers
from tb_structview._compare.changes.readings.settings import read_settings
from tb_structview._compare.changes.readings.shares import share_of_uses
from tb_structview._compare.changes.readings.statements import BlockSettings, Reading, Rewiring
from tb_structview._compare.changes.readings.wiring import is_loom_routing, read_wiring
from tb_structview._compare.changes.relatedness import are_related
from tb_structview._compare.changes.splitting import split
from tb_structview._compare.changes.words.model import layers_text, share_text, word_group
from tb_structview._compare.changes.words.values import evidence_text
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.results import MAX_DIFFERENCES, Change, Difference
from tb_structview._compare.side import Side

_MAX_CONSEQUENCES = 12  # Past these nobody reads on. The evidence still holds them.


def model_changes(alignment: Alignment) -> tuple[Alignment, list[Change]]:
    """With the alignment that they rest on: unrelated models keep only the pairs of inputs."""
    edits = [part for edit in find_edits(alignment) for part in split(alignment, edit)]
    edits.sort(key=lambda edit: _flow_place(alignment, edit))
    readings = [_read(alignment, edit) for edit in edits]
    own, causes = find_causes(alignment, readings)
    groups = equal_readings(own)
    if not are_related(alignment, len(groups)):
        return _another_architecture(alignment)
    return alignment, [_change(alignment, group) for group in arranged(alignment, groups, causes)]


def _read(alignment: Alignment, edit: Edit) -> Reading:
    if edit.aspect not in (Aspect.WIRING, Aspect.WEIGHTS):
        return read_settings(alignment, edit)
    if is_loom_routing(alignment, edit):
        return Reading(edit, Rewiring("Loom states"), [])
    return as_adapters(alignment, read_layers(alignment, edit) or read_wiring(alignment, edit))


def _flow_place(alignment: Alignment, edit: Edit) -> tuple[float, bool]:
    """How far along the flow an edit starts, from 0 to 1. An insertion precedes what it feeds."""
    places = [
        max((user for _, user in side.form.users[node][:1]), default=node) / len(side.form)
        if side.is_weight(node)
        else node / len(side.form)
        for side, nodes in (
            (alignment.a, edit.paired or edit.removed),
            (alignment.b, () if edit.paired else edit.added),
        )
        for node in nodes
    ]
    return min(places), edit.aspect is not Aspect.WIRING


def _another_architecture(alignment: Alignment) -> tuple[Alignment, list[Change]]:
    a, b = alignment.a, alignment.b
    pairs = {node: other for node, other in alignment.pairs.items() if node in a.form.inputs}
    before, after = (layers_in(alignment, s, range(len(s.analysis.layers))) for s in (a, b))
    change = Change(
        "model",
        "replaced",
        f"another architecture: {layers_text(before)} → {layers_text(after)}",
        "The two have too little in common to list edits.",
        tuple(layer.name for layer in a.analysis.layers),
        tuple(layer.name for layer in b.analysis.layers),
        tuple(op for node, op in enumerate(a.form.ops) if node not in a.form.inputs),
        tuple(op for node, op in enumerate(b.form.ops) if node not in b.form.inputs),
    )
    return Alignment(a, b, pairs, related=False), [change]


def _change(alignment: Alignment, group: Group) -> Change:
    a, b, sentence = alignment.a, alignment.b, word_group(alignment, group)
    # A block's reading has no ops of its own.
    own = group.consequences if isinstance(group.statement, BlockSettings) else group.readings
    nodes_a, nodes_b = _edited_nodes(alignment, [reading.edit for reading in own])
    # A layer whose weights are resized is touched; one that only sees other shapes is not.
    resized = [r.edit for r in group.consequences if any(map(a.is_weight, r.edit.paired))]
    resized_a, resized_b = _edited_nodes(alignment, resized)
    differences = (
        difference
        for reading in (*group.readings, *group.consequences)
        for difference in _differences(alignment, reading.edit)
    )
    share = None if group.parts else share_of_uses(alignment, group.readings)
    consequences = equal_readings(group.consequences)
    messages = [word_group(alignment, item).message for item in consequences[:_MAX_CONSEQUENCES]]
    if len(consequences) > _MAX_CONSEQUENCES:
        messages[-1] = f"and {len(consequences) - _MAX_CONSEQUENCES + 1:,} more"
    return Change(
        part="model",
        kind=sentence.kind,
        message=sentence.message + share_text(share),
        detail=sentence.detail,
        layers_a=_layer_names(a, nodes_a + resized_a, [r.layers_a for r in group.readings]),
        layers_b=_layer_names(b, nodes_b + resized_b, [r.layers_b for r in group.readings]),
        ops_a=tuple(sorted({a.form.ops[node] for node in nodes_a})),
        ops_b=tuple(sorted({b.form.ops[node] for node in nodes_b})),
        differences=tuple(islice(differences, MAX_DIFFERENCES)),
        consequences=tuple(messages),
    )


def _edited_nodes(alignment: Alignment, edits: list[Edit]) -> tuple[list[int], list[int]]:
    """An op that merely reads what was inserted or moved before it is not itself edited."""
    nodes_a, nodes_b = [], []
    for edit in edits:
        reads_only = edit.aspect is Aspect.WIRING and bool(edit.removed or edit.added)
        paired = [] if reads_only else list(edit.paired)
        if edit.aspect is Aspect.WIRING and (moved := moved_layers(alignment, paired)):
            paired = [node for node in paired if alignment.a.layer_of.get(node) in moved]
        nodes_a += edit.removed + paired
        nodes_b += edit.added + [alignment.pairs[node] for node in paired]
    return nodes_a, nodes_b


def _layer_names(side: Side, nodes: list[int], others: list[list[int]]) -> tuple[str, ...]:
    return tuple(side.layer(index).name for index in sorted(set(side.layers(nodes)).union(*others)))


def _differences(alignment: Alignment, edit: Edit) -> Iterator[Difference]:
    a, b = alignment.a, alignment.b
    for node in edit.removed:
        yield Difference(
            a.form.ops[node], None, "op", a.analysis.graph.types[a.form.ops[node]], None
        )
    for node in edit.added:
        yield Difference(
            None, b.form.ops[node], "op", None, b.analysis.graph.types[b.form.ops[node]]
        )
    for node, fields in edit.paired.items():
        ops = a.form.ops[node], b.form.ops[alignment.pairs[node]]
        for found in fields:
            yield Difference(*ops, found.name, *map(evidence_text, (found.before, found.after)))
        if edit.aspect in (Aspect.WIRING, Aspect.WEIGHTS):
            yield from _operand_differences(alignment, node)


def _operand_differences(alignment: Alignment, node: int) -> Iterator[Difference]:
    a, b, other = alignment.a, alignment.b, alignment.pairs[node]
    mine, theirs = a.form.operands[node], b.form.operands[other]
    kept = {(tag, alignment.pairs.get(at)) for tag, at in mine}.intersection(theirs)
    slots: dict[int, tuple[list[str], list[str]]] = {}
    for index, (side, edges) in enumerate(((a, mine), (b, theirs))):
        for tag, at in edges:
            if (tag, at if index else alignment.pairs.get(at)) not in kept:
                name = f"{side.name(at)}:{tag % SLOT}" if tag % SLOT else side.name(at)
                slots.setdefault(tag // SLOT, ([], []))[index].append(name)
    for slot, names in sorted(slots.items()):
        before, after = (", ".join(group) or None for group in names)
        yield Difference(a.form.ops[node], b.form.ops[other], f"input {slot}", before, after)

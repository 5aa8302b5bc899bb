"""Turns the edits between two aligned models into the list of changes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from tb_structview._compare.canonical.form import SLOT
from tb_structview._compare.changes.causes import find_causes, is_loom_routing
from tb_structview._compare.changes.edits import Aspect, Edit, find_edits
from tb_structview._compare.changes.field_wording import word_fields
from tb_structview._compare.changes.layer_wording import (
    name_shared_layers,
    split_by_layers,
    word_layers,
)
from tb_structview._compare.changes.moves import moved_layers
from tb_structview._compare.changes.phrases import Wording
from tb_structview._compare.changes.wiring_wording import word_wiring
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.results import Change, Difference
from tb_structview._compare.side import Side

# Past these nobody reads on, and a change's ops still hold everything.
_MAX_CONSEQUENCES = 12
_MAX_DIFFERENCES = 400


@dataclass
class _Entry:
    """Equal edits, in one place or many, and the edits that follow from them."""

    wording: Wording
    edits: list[Edit] = field(default_factory=list)
    consequences: dict[Edit, Wording] = field(default_factory=dict)


def model_changes(alignment: Alignment) -> list[Change]:
    edits = [part for edit in find_edits(alignment) for part in split_by_layers(alignment, edit)]
    edits.sort(key=lambda edit: _flow_place(alignment, edit))
    wordings = {edit: _word(alignment, edit) for edit in edits}
    causes = find_causes(alignment, wordings)
    entries: dict[tuple[str, str], _Entry] = {}
    entry_of: dict[Edit, _Entry] = {}
    for edit, wording in wordings.items():
        if edit not in causes:
            entry = entries.setdefault(wording.pattern, _Entry(wording))
            if entry.edits:
                entry.wording.join(wording)
            entry.edits.append(edit)
            entry_of[edit] = entry
    for edit, wording in wordings.items():
        if edit in causes:
            entry_of[causes[edit]].consequences[edit] = wording
    return [_change(alignment, entry) for entry in _joined_across_blocks(entries.values())]


def _joined_across_blocks(entries: Iterable[_Entry]) -> list[_Entry]:
    kept: dict[object, _Entry] = {}
    for index, entry in enumerate(entries):
        first = kept.setdefault(entry.wording.likeness or index, entry)
        if first is not entry:
            first.wording.join(entry.wording)
            first.edits += entry.edits
            first.consequences |= entry.consequences
    return list(kept.values())


def _word(alignment: Alignment, edit: Edit) -> Wording:
    if edit.aspect not in (Aspect.WIRING, Aspect.WEIGHTS):
        return word_fields(alignment, edit)
    if is_loom_routing(alignment, edit):
        return Wording("rewired", "", ["Loom"], ": values are routed through other states")
    return word_layers(alignment, edit) or word_wiring(alignment, edit)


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


def _change(alignment: Alignment, entry: _Entry) -> Change:
    a, b, wording = alignment.a, alignment.b, entry.wording
    if not wording.places:
        name_shared_layers(alignment, wording)
    nodes_a, nodes_b = _edited_nodes(alignment, entry.edits)
    # A layer whose weights are resized is touched; one that only sees other shapes is not.
    resized = [edit for edit in entry.consequences if _resizes_weights(alignment, edit)]
    resized_a, resized_b = _edited_nodes(alignment, resized)
    step = "" if wording.kind in ("steps", "sharing") else _step(a, nodes_a, b, nodes_b)
    differences = (
        difference
        for edit in (*entry.edits, *entry.consequences)
        for difference in _differences(alignment, edit)
    )
    return Change(
        part="model",
        kind=wording.kind,
        message=f"{wording.message}{step}",
        detail=wording.detail,
        layers_a=_layer_names(a, nodes_a + resized_a, wording.layers_a),
        layers_b=_layer_names(b, nodes_b + resized_b, wording.layers_b),
        ops_a=tuple(sorted({a.form.ops[node] for node in nodes_a})),
        ops_b=tuple(sorted({b.form.ops[node] for node in nodes_b})),
        differences=tuple(islice(differences, _MAX_DIFFERENCES)),
        consequences=_consequences(entry),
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


def _resizes_weights(alignment: Alignment, edit: Edit) -> bool:
    return any(alignment.a.is_weight(node) for node in edit.paired)


def _layer_names(side: Side, nodes: list[int], others: list[int]) -> tuple[str, ...]:
    return tuple(side.layer(index).name for index in sorted({*side.layers(nodes), *others}))


def _step(a: Side, nodes_a: list[int], b: Side, nodes_b: list[int]) -> str:
    """Steps that share their weights have no names, so an edit in one is placed by its number.

    The edit breaks the run on one side; the other side still has it whole.
    """
    if any(a.is_weight(node) for node in nodes_a) or any(b.is_weight(node) for node in nodes_b):
        return ""
    holders = [
        (len(repeat.steps), steps)
        for side, nodes in ((a, nodes_a), (b, nodes_b))
        for repeat, steps in side.steps_holding(nodes)
        if repeat.shared_weights and repeat.chained
    ]
    count, steps = max(holders, default=(0, []))
    if len(steps) == count:
        return ""
    if len(steps) == 1:
        return f" in step {steps[0] + 1} of {count}"
    return f" in {len(steps)} of {count} steps"


def _consequences(entry: _Entry) -> tuple[str, ...]:
    joined: dict[tuple[str, str], Wording] = {}
    for wording in entry.consequences.values():
        if joined.setdefault(wording.pattern, wording) is not wording:
            joined[wording.pattern].join(wording)
    messages = [wording.message for wording in joined.values()]
    if len(messages) > _MAX_CONSEQUENCES:
        messages[_MAX_CONSEQUENCES - 1 :] = [f"and {len(messages) - _MAX_CONSEQUENCES + 1:,} more"]
    return tuple(messages)


def _differences(alignment: Alignment, edit: Edit) -> Iterator[Difference]:
    a, b = alignment.a, alignment.b
    for node, fields in edit.paired.items():
        ops = a.form.ops[node], b.form.ops[alignment.pairs[node]]
        for found in fields:
            yield Difference(*ops, found.name, found.before, found.after)
        if edit.aspect in (Aspect.WIRING, Aspect.WEIGHTS):
            yield from _operand_differences(alignment, node)
    for node in edit.removed:
        yield Difference(a.form.ops[node], None, "op", _op_text(a, node), None)
    for node in edit.added:
        yield Difference(None, b.form.ops[node], "op", None, _op_text(b, node))


def _op_text(side: Side, node: int) -> str:
    return side.analysis.graph.types[side.form.ops[node]]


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

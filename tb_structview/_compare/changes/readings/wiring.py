"""Reads the edits to the ops between layers, and to what reads what."""

from collections import Counter
from collections.abc import Sequence

from tb_structview._compare.canonical.form import SLOT
from tb_structview._compare.changes.edits import DROPOUT_PARTS, Aspect, Edit, is_rewired_inside
from tb_structview._compare.changes.moves import moved_layers
from tb_structview._compare.changes.readings.places import (
    OpName,
    Place,
    landmark,
    loom_block_name,
    op_name,
    position,
    positions,
    scope_places,
    value_place,
)
from tb_structview._compare.changes.readings.settings import DROPOUT
from tb_structview._compare.changes.readings.statements import (
    MAKE_ANOTHER_LAYER,
    LoomBlock,
    Ops,
    OpsReplaced,
    Reading,
    Rewiring,
    Setting,
    Settings,
    Sharing,
    Skip,
    Statistics,
    WeightUse,
)
from tb_structview._compare.changes.splitting import MAX_SKIP_OPS, skipped_layers
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._graph import VariableRole
from tb_structview._layer_specs import SpecDifference, Variant, spec_differences
from tb_structview._names import last_part
from tb_structview._ops import ACTIVATIONS, LOOM_ROUTING, OpKind

_DROPOUT_MASKS = (OpKind.FLOOR, OpKind.GREATER_EQUAL)
_LOOM_STATE_PARTS = LOOM_ROUTING | {OpKind.LOOP_VARIABLE, OpKind.LOOP_RESULT, OpKind.INPUT}


def read_wiring(alignment: Alignment, edit: Edit) -> Reading:
    a, b = alignment.a, alignment.b
    if reading := _tying(alignment, edit) or _inside_layer(alignment, edit):
        return reading
    if edit.removed and edit.added:
        statement = OpsReplaced(
            ops_in(alignment, a, edit.removed), ops_in(alignment, b, edit.added)
        )
        origin = [position(a, edit.removed)] if statement.before == statement.after else []
        return Reading(edit, statement, positions(b, edit.added), (origin, []))
    if edit.added or edit.removed:
        return _came_or_went(alignment, edit, b if edit.added else a)
    if len(edit.paired) > 1 and all(is_rewired_inside(alignment, node) for node in edit.paired):
        place = value_place(b, alignment.pairs[next(iter(edit.paired))])
        return Reading(edit, Rewiring("inside"), [place._replace(nodes=())])
    if reading := _moved_skip(alignment, edit):
        return reading
    moved = list(moved_layers(alignment, edit.paired))
    reading = _reordered(alignment, edit) if len(moved) <= 1 else None
    return reading or (_moved(alignment, edit, moved) if moved else _rewired(alignment, edit))


def is_loom_routing(alignment: Alignment, edit: Edit) -> bool:
    kinds = {alignment.a.kind(node) for node in (*edit.removed, *edit.paired)}
    kinds.update(map(alignment.b.kind, edit.added))
    in_loom = not kinds.isdisjoint(LOOM_ROUTING)
    return edit.aspect is Aspect.WIRING and in_loom and kinds <= _LOOM_STATE_PARTS


def ops_in(alignment: Alignment, side: Side, nodes: Sequence[int]) -> Ops | None:
    def name(node: int) -> OpName:
        stays = side.is_weight(node) and alignment.is_unread_in_other(side, side.variable(node))
        return op_name(side, node)._replace(is_read=stays)

    names = tuple(dict.fromkeys(map(name, sorted(nodes, reverse=True))))
    kinds = {name.kind for name in names}
    is_masked = OpKind.UNIFORM_NOISE in kinds and not kinds.isdisjoint(_DROPOUT_MASKS)
    # One opaque op may make the key of a stateless draw.
    if is_masked and sum(name.kind not in DROPOUT_PARTS for name in names) <= 1:
        return Ops((DROPOUT,), 1)
    return Ops(names, len(nodes)) if nodes else None


def _tying(alignment: Alignment, edit: Edit) -> Reading | None:
    """A layer that read another layer's weight and now has its own, or the reverse."""
    is_one_sided = bool(edit.removed) != bool(edit.added)
    if edit.aspect is not Aspect.WEIGHTS or not (is_one_sided and edit.paired):
        return None
    node = next(iter(edit.paired))
    side, tied = (alignment.a, node) if edit.added else (alignment.b, alignment.pairs[node])
    weights = [at for _, at in side.form.operands[tied] if side.is_weight(at)]
    users = side.layers(user for weight in weights for _, user in side.form.users[weight])
    others = [layer for layer in users if layer != side.layer_of.get(tied)]
    if not others:
        return None
    places = [value_place(alignment.b, alignment.pairs[node])]
    statement = Sharing(shared=not edit.added, tied=True)
    return Reading(edit, statement, places, ([], scope_places(side, others)))


def _inside_layer(alignment: Alignment, edit: Edit) -> Reading | None:
    """A layer that became another kind, or whose weights or activation came or went."""
    a, b = alignment.a, alignment.b
    layers = {alignment.layer_pairs[layer] for layer in a.layers(edit.removed)}
    layers.update(b.layers(edit.added))
    if len(layers) != 1:
        return None
    index = layers.pop()
    layers_a, specs = [alignment.reverse_layers[index]], alignment.layer_specs(index)
    place = Place(b, path=b.layer(index).path)
    gone, new = list(filter(a.is_weight, edit.removed)), list(filter(b.is_weight, edit.added))
    if specs[1].variant is Variant.BATCH_NORM and bool(gone) != bool(new):
        roles = {a.variable(node).role for node in gone} | {b.variable(node).role for node in new}
        if roles == {VariableRole.STATE}:
            return Reading(edit, Statistics(bool(gone)), [place], ([], []), layers_a, [index])
    items: list[Setting] = [d for d in spec_differences(*specs) if d.field in MAKE_ANOTHER_LAYER]
    if not items:
        items += [_weight_use(alignment, a, node) for node in gone]
        items += [_weight_use(alignment, b, node) for node in new]
    activations = _activation(a, edit.removed), _activation(b, edit.added)
    if not items and all(activations) and activations[0] != activations[1]:
        items, place = (
            [SpecDifference("activation", *activations)],
            place._replace(nodes=tuple(edit.added)),
        )
    statement = Settings(False, tuple(items), specs)
    return Reading(edit, statement, [place], ([], []), layers_a, [index]) if items else None


def _activation(side: Side, nodes: Sequence[int]) -> str | None:
    sites = [site for node in nodes if (site := side.site(node))]
    return sites[0].spec.activation if sites and len(sites) == len(nodes) else None


def _weight_use(alignment: Alignment, side: Side, node: int) -> WeightUse:
    is_bias = {side.kind(user) for _, user in side.form.users[node]} == {OpKind.BIAS_ADD}
    name = "bias" if is_bias else last_part(side.name(node))
    return WeightUse(
        name, side is alignment.b, alignment.is_unread_in_other(side, side.variable(node))
    )


def _came_or_went(alignment: Alignment, edit: Edit, side: Side) -> Reading:
    added, nodes = bool(edit.added), edit.added or edit.removed
    for node in nodes if len(nodes) <= MAX_SKIP_OPS else ():
        if skipped := skipped_layers(side, node):
            return Reading(edit, Skip(added), scope_places(side, skipped))
    block = loom_block_name(side, nodes)
    if block and OpKind.LOOM_ARGUMENT in map(side.kind, nodes):
        body = ops_in(
            alignment, side, [node for node in nodes if loom_block_name(side, [node]) == block]
        )
        return Reading(edit, LoomBlock(added, body or Ops((), 0)), [Place(side, name=block)])
    ops = ops_in(alignment, side, nodes)
    statement = OpsReplaced(None, ops) if added else OpsReplaced(ops, None)
    return Reading(edit, statement, positions(side, nodes))


def _moved_skip(alignment: Alignment, edit: Edit) -> Reading | None:
    """One join that went around some layers, and now goes around others."""
    a, b = alignment.a, alignment.b
    spans = [(skipped_layers(a, n), skipped_layers(b, alignment.pairs[n])) for n in edit.paired]
    moved = [
        (before, after)
        for before, after in spans
        if before and after and set(after).isdisjoint(map(alignment.layer_pairs.get, before))
    ]
    if len(moved) != 1:
        return None
    ends = scope_places(a, moved[0][0]), scope_places(b, moved[0][1])
    return Reading(edit, Rewiring("skip moved"), [], ends)


def _reordered(alignment: Alignment, edit: Edit) -> Reading | None:
    """Two neighbours that traded places, such as a normalization and an activation."""
    a, b, pairs = alignment.a, alignment.b, alignment.pairs
    reads_b = {
        (_step(b, pairs[node]), _step(b, source))
        for node in edit.paired
        for _, source in b.form.operands[pairs[node]]
    }
    for node in edit.paired:
        for source in (pairs[at] for _, at in a.form.operands[node] if at in pairs):
            moved, passed = _step(b, pairs[node]), _step(b, source)
            if moved != passed and (passed, moved) in reads_b and (moved, passed) not in reads_b:
                if passed.path:
                    return Reading(edit, Rewiring("moved before"), [moved], ([], [passed]))
                return Reading(edit, Rewiring("moved after"), [passed], ([], [moved]))
    return None


def _step(side: Side, node: int) -> Place:
    """A layer, or an op by itself. An activation can move without its layer."""
    place = None if side.kind(node) in ACTIVATIONS else landmark(side, node)
    return place._replace(nodes=()) if place else Place(side, op=op_name(side, node))


def _moved(alignment: Alignment, edit: Edit, layers: list[int]) -> Reading:
    """Places the first of them; the drawing shows the rest."""
    a, b = alignment.a, alignment.b
    sites = (a.analysis.sites[site] for site in a.layer(layers[0]).sites)
    nodes = [a.node_of[op] for site in sites for op in site.ops if op in a.node_of]
    others = [alignment.pairs[node] for node in nodes if node in alignment.pairs]
    places = [Place(b, path=b.layer(alignment.layer_pairs[layer]).path) for layer in layers]
    return Reading(edit, Rewiring("moved"), places, ([position(a, nodes)], [position(b, others)]))


def _rewired(alignment: Alignment, edit: Edit) -> Reading:
    a, b = alignment.a, alignment.b
    node = next(iter(edit.paired))
    other = alignment.pairs[node]
    edges = ((alignment.pairs.get(at), tag % SLOT) for tag, at in a.form.operands[node])
    before = Counter((at, port) for at, port in edges if at is not None)
    after = Counter((at, tag % SLOT) for tag, at in b.form.operands[other])
    gone, come = list(before - after), list(after - before)
    if not gone and not come:
        place = value_place(b, other) if b.is_anchor(other) else Place(b, op=op_name(b, other))
        sources = [value_place(b, at) for at, _ in sorted(after)]
        return Reading(edit, Rewiring("operands swapped"), [place], ([], sources))
    if {at for at, _ in gone} == {at for at, _ in come}:
        old, new = (tuple(port for _, port in values) for values in (gone, come))
        return Reading(edit, Rewiring("reads", (old, new)), [value_place(b, other)])
    ends = [value_place(b, at) for at, _ in gone], [value_place(b, at) for at, _ in come]
    if gone and come and (skipped_layers(a, node) or skipped_layers(b, other)):
        joined = min(before & after, default=(other, 0))[0]
        return Reading(edit, Rewiring("skip start"), [value_place(b, joined)], ends)
    return Reading(edit, Rewiring("reads"), [value_place(b, other)], ends)

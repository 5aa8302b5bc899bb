"""Reads the edits that add or remove layers, their steps or their sharing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tb_structview._compare.changes.edits import Edit
from tb_structview._compare.changes.readings.places import Place, scope_places
from tb_structview._compare.changes.readings.statements import (
    Layers,
    LayersReplaced,
    Reading,
    Rewiring,
    Sharing,
    Sites,
)
from tb_structview._compare.changes.readings.wiring import ops_in
from tb_structview._compare.changes.splitting import is_tying
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._graph import known_sum
from tb_structview._names import without_numbers
from tb_structview._ops import OpKind


def read_layers(alignment: Alignment, edit: Edit) -> Reading | None:
    """None if the edit leaves the layers and their sites as they were."""
    a, b = alignment.a, alignment.b
    gone = [layer for layer in a.layers(edit.removed) if layer not in alignment.layer_pairs]
    new = [layer for layer in b.layers(edit.added) if layer not in alignment.reverse_layers]
    if sharing := _sharing(alignment, edit, gone, new):
        return sharing
    if gone and new:
        statement = LayersReplaced(
            _with_resizing(alignment, a, gone, edit.removed),
            _with_resizing(alignment, b, new, edit.added),
        )
        return Reading(edit, statement, scope_places(a, gone), ([], scope_places(b, new)))
    if len(gone + new) == 1 and is_tying(alignment, edit):
        return _tied(alignment, edit, bool(gone))
    if new:
        return _came_or_went(alignment, edit, b, new)
    return _came_or_went(alignment, edit, a, gone) if gone else _sites(alignment, edit)


def layers_in(alignment: Alignment, side: Side, indices: Sequence[int]) -> Layers:
    layers = [side.layer(index) for index in indices]
    variables = [side.analysis.variables[index] for layer in layers for index in layer.variables]
    return Layers(
        added=side is alignment.b,
        specs=tuple(layer.spec for layer in layers),
        parameters=known_sum(layer.parameters for layer in layers),
        in_both_files=bool(variables)
        and all(alignment.is_unread_in_other(side, v) for v in variables),
    )


def _with_resizing(alignment: Alignment, side: Side, layers: list[int], nodes: list[int]) -> Layers:
    """A transposed convolution is often replaced by an upsampling and a plain one."""
    resizing = [node for node in nodes if side.kind(node) in (OpKind.RESIZE, OpKind.POOL)]
    return replace(layers_in(alignment, side, layers), resizing=ops_in(alignment, side, resizing))


def _came_or_went(alignment: Alignment, edit: Edit, side: Side, layers: list[int]) -> Reading:
    added = side is alignment.b
    nodes, instead = (edit.added, edit.removed) if added else (edit.removed, edit.added)
    other, places = alignment.a if added else alignment.b, scope_places(side, layers)
    statement = replace(
        layers_in(alignment, side, layers),
        ops=ops_in(alignment, other, instead),
        are_ops_of_others=bool(other.layers(instead)) and len(side.layers(nodes)) > len(layers),
        block_counts=_block_counts(side, nodes, layers, added),
    )
    kept = alignment.reverse_layers if added else alignment.layer_pairs
    neighbour = _neighbour(side, nodes, layers, kept, len(places[0].path))
    return Reading(edit, statement, places, ([], [neighbour] if neighbour else []))


def _block_counts(
    side: Side, nodes: list[int], layers: list[int], added: bool
) -> tuple[int, int] | None:
    """How long a stack of equal blocks is on each side, if the layers are whole blocks of it."""
    for repeat, steps in side.steps_holding(filter(side.is_anchor, nodes)):
        count = len(repeat.steps)
        is_whole = len(layers) * count == len(repeat.layers) * len(steps)
        if is_whole and not repeat.shared_weights and len(steps) < min(len(layers), count):
            count = max(count, _count_siblings(side, layers, len(steps)))
            return (count - len(steps), count) if added else (count, count - len(steps))
    return None


def _count_siblings(side: Side, layers: list[int], steps: int) -> int:
    """A stage's first block often differs, so it is in no repeat. Its author counts it."""
    paths = side.scopes_covering(layers)
    if len(paths) != steps or len({path[:-1] for path in paths}) > 1:
        return 0
    pattern = paths[0][:-1], without_numbers(paths[0][-1])
    return sum(
        (scope[:-1], without_numbers(scope[-1])) == pattern and count > 1
        for scope, count in side.layers_in_scope.items()
    )


def _neighbour(
    side: Side, nodes: list[int], layers: list[int], kept: Mapping[int, int], depth: int
) -> Place | None:
    """The nearest layer that stays, named at the depth of what came or went: "after block_5"."""
    own = set(layers)
    starts = [node for node in nodes if side.layer_of.get(node) in own and side.is_anchor(node)]
    feeders = kept.keys() & side.layers(side.upstream(starts or nodes, until=kept))
    if len(own) > 1 and not feeders.isdisjoint(side.layers(side.downstream(starts))):
        return None  # Layers that stay lie among them, so no one neighbour says where they are.
    readers = feeders or kept.keys() & side.layers(side.downstream(starts or nodes, until=kept))
    if not readers:
        return None
    path = side.layer(max(feeders) if feeders else min(readers)).path
    if len(own) > 1 and all(side.layer(index).path[:depth] != path[:depth] for index in layers):
        path = path[:depth]
    return Place(side, "after" if feeders else "before", path)


def _sharing(alignment: Alignment, edit: Edit, gone: list[int], new: list[int]) -> Reading | None:
    """Sharing has changed where paired ops apply layers that are not paired with each other."""
    a, b = alignment.a, alignment.b
    if any(map(a.is_anchor, edit.removed)) or any(map(b.is_anchor, edit.added)):
        return None
    moves = {
        (a.layer_of[node], b.layer_of[alignment.pairs[node]])
        for node in edit.paired
        if _applies_weights(a, node) and _applies_weights(b, alignment.pairs[node])
    }
    moves.difference_update(alignment.layer_pairs.items())
    before, after = sorted({move[0] for move in moves}), sorted({move[1] for move in moves})
    if not moves or not (set(gone) <= set(before) and set(new) <= set(after)) or (gone and new):
        return None
    layers_a = before + [
        alignment.reverse_layers[x] for x in after if x in alignment.reverse_layers
    ]
    layers_b = after + [alignment.layer_pairs[x] for x in before if x in alignment.layer_pairs]
    if new or gone:
        # It is named once its like are joined, so that a scope can stand for its layers.
        return Reading(edit, Sharing(bool(gone)), [], layers_a=layers_a, layers_b=layers_b)
    places, others = scope_places(a, before), scope_places(b, after)
    return Reading(edit, Rewiring("other weights"), places, ([], others), layers_a, layers_b)


def _tied(alignment: Alignment, edit: Edit, is_shared_now: bool) -> Reading:
    a, b = alignment.a, alignment.b
    before, after = (
        a.layers(filter(a.is_anchor, edit.removed)),
        b.layers(filter(b.is_anchor, edit.added)),
    )
    own, shared = [scope_places(a, before), scope_places(b, after)][:: 1 if is_shared_now else -1]
    return Reading(edit, Sharing(is_shared_now, tied=True), own, ([], shared), before, after)


def _applies_weights(side: Side, node: int) -> bool:
    sources = side.form.operands[node]
    return node in side.layer_of and any(side.is_made_of_weights(at) for _, at in sources)


def _sites(alignment: Alignment, edit: Edit) -> Reading | None:
    a, b = alignment.a, alignment.b
    layers = {a.layer_of[node] for node in edit.removed if a.is_anchor(node)}
    layers.update(alignment.reverse_layers[b.layer_of[n]] for n in edit.added if b.is_anchor(n))
    layers_a = [
        layer
        for layer in sorted(layers)
        if a.layer(layer).site_count != b.layer(alignment.layer_pairs[layer]).site_count
    ]
    if not layers_a:
        return None
    layers_b = [alignment.layer_pairs[layer] for layer in layers_a]
    counts = a.layer(layers_a[0]).site_count, b.layer(layers_b[0]).site_count
    runs = _longest_run(a, layers_a[0]), _longest_run(b, layers_b[0])
    # An edited step breaks a run, and then the sites count the steps.
    before, after = runs if all(runs) and runs[0] * counts[1] == runs[1] * counts[0] else counts
    statement = Sites(
        None if any(runs) and before == 1 and _in_loop(a, layers_a[0]) else before,
        None if any(runs) and after == 1 and _in_loop(b, layers_b[0]) else after,
        are_steps=any(runs),
    )
    return Reading(edit, statement, scope_places(b, layers_b), ([], []), layers_a, layers_b)


def _in_loop(side: Side, layer: int) -> bool:
    analysis = side.analysis
    anchor = analysis.sites[side.layer(layer).sites[0]].anchor
    return analysis.graph.region_of.get(anchor) in side.loops


def _longest_run(side: Side, layer: int) -> int:
    runs = [r for r in side.analysis.repeats if r.shared_weights and r.chained]
    return max((len(run.steps) for run in runs if layer in run.layers), default=0)

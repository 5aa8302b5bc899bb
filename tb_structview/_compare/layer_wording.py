"""Words for edits that add or remove layers, their steps or their sharing."""

from collections.abc import Iterable, Mapping, Sequence

from tb_structview._compare.alignment import Alignment
from tb_structview._compare.edits import Edit
from tb_structview._compare.phrases import Wording, landmark, listed, scope_names
from tb_structview._compare.side import Side
from tb_structview._wording import counted, short_count


def word_layers(alignment: Alignment, edit: Edit) -> Wording | None:
    """None if the edit leaves the layers and their sites as they were."""
    a, b = alignment.a, alignment.b
    gone = [layer for layer in a.layers(edit.removed) if layer not in alignment.layer_pairs]
    new = [layer for layer in b.layers(edit.added) if layer not in alignment.reverse_layers]
    sharing = _sharing(alignment, edit, gone, new)
    if sharing:
        return sharing
    if gone and new:
        return _replaced(a, gone, b, new)
    if new:
        return _came_or_went("added", b, edit.added, new, alignment.reverse_layers)
    if gone:
        return _came_or_went("removed", a, edit.removed, gone, alignment.layer_pairs)
    return _steps(alignment, edit)


def _sharing(alignment: Alignment, edit: Edit, gone: list[int], new: list[int]) -> Wording | None:
    """Sharing has changed where paired ops apply layers that are not paired with each other."""
    a, b = alignment.a, alignment.b
    ends = [(node, alignment.pairs[node]) for node in edit.paired]
    moves = {
        (a.layer_of[node], b.layer_of[other])
        for node, other in ends
        if _applies_weights(a, node) and _applies_weights(b, other)
    }
    moves.difference_update(alignment.layer_pairs.items())
    before, after = sorted({move[0] for move in moves}), sorted({move[1] for move in moves})
    if not moves or not (set(gone) <= set(before) and set(new) <= set(after)) or (gone and new):
        return None
    layers_a = [alignment.reverse_layers[x] for x in after if x in alignment.reverse_layers]
    layers_b = [alignment.layer_pairs[x] for x in before if x in alignment.layer_pairs]
    if new:
        wording = Wording("sharing", "", [], ": weights no longer shared")
    elif gone:
        wording = Wording("sharing", "", [], ": weights now shared")
    else:
        closing = f": now uses the weights of {listed(scope_names(b, after))}"
        wording = Wording("rewired", "a site of ", scope_names(a, before), closing)
    wording.layers_a, wording.layers_b = before + layers_a, after + layers_b
    return wording


def _applies_weights(side: Side, node: int) -> bool:
    sources = side.form.operands[node]
    return node in side.layer_of and any(side.is_made_of_weights(at) for _, at in sources)


def name_shared_layers(alignment: Alignment, wording: Wording) -> None:
    """Sharing is named once all its edits are joined, so that a scope can stand for its layers."""
    a, b = alignment.a, alignment.b
    copies_b = set(wording.layers_b) - alignment.reverse_layers.keys()
    if copies_b:
        wording.places = scope_names(a, wording.layers_a)
        wording.detail = f"copied as {listed(scope_names(b, copies_b))}"
    else:
        copies_a = set(wording.layers_a) - alignment.layer_pairs.keys()
        wording.places = scope_names(b, wording.layers_b)
        wording.detail = f"in place of {listed(scope_names(a, copies_a))}"


def _replaced(a: Side, gone: list[int], b: Side, new: list[int]) -> Wording:
    before, after = scope_names(a, gone), scope_names(b, new)
    detail = f"{summary(a, gone)} → {summary(b, new)}"
    if before == after:
        return Wording("replaced", "", after, f": {detail}")
    return Wording("replaced", "", before, f" replaced by {listed(after)}", detail)


def summary(side: Side, layers: Sequence[int]) -> str:
    if len(layers) == 1:
        return side.layer(layers[0]).form.text
    sizes = [side.layer(index).parameters for index in layers]
    count = counted(len(layers), "layer")
    if None in sizes:
        return count
    return f"{count} with {short_count(sum(size or 0 for size in sizes))} parameters"


def _came_or_went(
    verb: str, side: Side, nodes: list[int], layers: list[int], kept: Mapping[int, int]
) -> Wording:
    paths = side.scopes_covering(layers)
    place = _place_among_layers(side, nodes, layers, kept, len(paths[0]))
    detail = summary(side, layers)
    anchors = [node for node in nodes if side.is_anchor(node)]
    for repeat, steps in side.steps_holding(anchors):
        whole = len(layers) * len(repeat.steps) == len(repeat.layers) * len(steps)
        if whole and not repeat.shared_weights and len(steps) < len(repeat.steps):
            counts = [len(repeat.steps) - len(steps), len(repeat.steps)]
            noun = "blocks" if len(layers) > len(steps) else "layers"
            change = "{} → {}".format(*(counts if verb == "added" else counts[::-1]))
            detail = f"{change} {noun} · {detail}"
            break
    names = [side.path_name(path) for path in paths]
    return Wording(verb, "", names, f" {verb}{place}", detail)


def _place_among_layers(
    side: Side, nodes: list[int], layers: list[int], kept: Mapping[int, int], depth: int
) -> str:
    """ " after block_5": the neighbour is named at the depth of what came or went."""
    own = set(layers)
    starts = [node for node in nodes if side.layer_of.get(node) in own and side.is_anchor(node)]
    starts = starts or nodes
    relation, nearest = "after", _nearest_kept(side, side.upstream(starts), kept)
    if nearest is None:
        relation, nearest = "before", _nearest_kept(side, side.downstream(starts), kept)
    if nearest is None:
        inputs = [node for node in side.upstream(starts) if node in side.form.inputs]
        return f" after {landmark(side, inputs[0])}" if inputs else ""
    neighbour = side.layer(nearest)
    path = neighbour.path[:depth]
    if any(side.layer(index).path[:depth] == path for index in layers) or len(own) == 1:
        path = neighbour.path
    return f" {relation} {side.path_name(path)}"


def _nearest_kept(side: Side, nodes: Iterable[int], kept: Mapping[int, int]) -> int | None:
    return next((side.layer_of[n] for n in nodes if side.layer_of.get(n) in kept), None)


def _steps(alignment: Alignment, edit: Edit) -> Wording | None:
    a, b = alignment.a, alignment.b
    layers = {a.layer_of[node] for node in edit.removed if a.is_anchor(node)}
    layers.update(alignment.reverse_layers[b.layer_of[n]] for n in edit.added if b.is_anchor(n))
    pairs = [
        (layer, other)
        for layer in sorted(layers)
        if a.layer(layer).site_count != b.layer(other := alignment.layer_pairs[layer]).site_count
    ]
    if not pairs:
        return None
    layers_a, layers_b = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    before, after = step_counts(alignment, *pairs[0])
    if _longest_run(a, layers_a[0]) or _longest_run(b, layers_b[0]):
        kind, text = "steps", f": {before} → {after} steps"
    else:
        kind, text = "sites", f": applied {before} → {after} times"
    return Wording(kind, "", scope_names(b, layers_b), text, "", layers_a, layers_b)


def step_counts(alignment: Alignment, layer: int, other: int) -> tuple[int, int]:
    """The lengths of a layer's runs; or its sites, where an edited step has broken a run."""
    a, b = alignment.a, alignment.b
    sites = a.layer(layer).site_count, b.layer(other).site_count
    runs = _longest_run(a, layer), _longest_run(b, other)
    return runs if all(runs) and runs[0] * sites[1] == runs[1] * sites[0] else sites


def _longest_run(side: Side, layer: int) -> int:
    runs = [r for r in side.analysis.repeats if r.shared_weights and r.chained]
    return max((len(run.steps) for run in runs if layer in run.layers), default=0)

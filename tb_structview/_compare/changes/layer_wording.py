"""Words for edits that add or remove layers, their steps or their sharing."""

from collections.abc import Hashable, Mapping, Sequence

from tb_structview._compare.changes.edits import Edit
from tb_structview._compare.changes.phrases import (
    Wording,
    name_list,
    ops_title,
    scope_names,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._graph import known_sum
from tb_structview._layer_wording import layer_text
from tb_structview._wording import counted, short_count


def split_by_layers(alignment: Alignment, edit: Edit) -> list[Edit]:
    """Splits an edit whose adjacent ops add layers, remove layers and change site counts."""
    parts: dict[Hashable, Edit] = {}
    rest: tuple[list[int], list[int]] = ([], [])
    for index, nodes in enumerate((edit.removed, edit.added)):
        for node in nodes:
            fate = _fate(alignment, index, node)
            if fate is None:
                rest[index].append(node)
            else:
                part = parts.setdefault(fate, Edit(edit.aspect, paired=edit.paired))
                (part.added if index else part.removed).append(node)
    if len(parts) < 2 or (parts.keys() == {"added", "removed"} and _is_swap(alignment, parts)):
        return [edit]
    # The ops between layers go with the largest part on their side.
    on_a = max(parts.values(), key=lambda part: (len(part.removed), part.removed, part.added))
    on_b = max(parts.values(), key=lambda part: (len(part.added), part.added, part.removed))
    on_a.removed.extend(rest[0])
    on_b.added.extend(rest[1])
    return list(parts.values())


def _fate(alignment: Alignment, index: int, node: int) -> Hashable:
    side = (alignment.a, alignment.b)[index]
    layer = side.layer_of.get(node)
    if layer is None:
        return None
    other = (alignment.layer_pairs, alignment.reverse_layers)[index].get(layer)
    if other is None:
        return ("removed", "added")[index]
    first, second = (other, layer) if index else (layer, other)
    counts = alignment.a.layer(first).site_count, alignment.b.layer(second).site_count
    return counts if counts[0] != counts[1] else None


def _is_swap(alignment: Alignment, parts: Mapping[Hashable, Edit]) -> bool:
    a, b = alignment.a, alignment.b
    gone = a.scopes_covering(a.layers(parts["removed"].removed))
    new = b.scopes_covering(b.layers(parts["added"].added))
    return len(gone) == len(new) == 1 or len(gone[0]) == len(new[0]) == 1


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
        wording = _came_or_went("added", b, edit.added, new, alignment.reverse_layers)
        wording.detail += f", in place of {ops_title(a, edit.removed)}" if edit.removed else ""
        return wording
    if gone:
        wording = _came_or_went("removed", a, edit.removed, gone, alignment.layer_pairs)
        wording.detail += f", replaced by {ops_title(b, edit.added)}" if edit.added else ""
        return wording
    return _steps(alignment, edit)


def _sharing(alignment: Alignment, edit: Edit, gone: list[int], new: list[int]) -> Wording | None:
    """Sharing has changed where paired ops apply layers that are not paired with each other."""
    a, b = alignment.a, alignment.b
    if any(map(a.is_anchor, edit.removed)) or any(map(b.is_anchor, edit.added)):
        return None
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
        closing = f": now uses the weights of {name_list(scope_names(b, after))}"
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
        wording.detail = f"copied as {name_list(scope_names(b, copies_b))}"
    else:
        copies_a = set(wording.layers_a) - alignment.layer_pairs.keys()
        wording.places = scope_names(b, wording.layers_b)
        wording.detail = f"in place of {name_list(scope_names(a, copies_a))}"


def _replaced(a: Side, gone: list[int], b: Side, new: list[int]) -> Wording:
    before, after = scope_names(a, gone), scope_names(b, new)
    detail = f"{summary(a, gone)} → {summary(b, new)}"
    if before == after:
        return Wording("replaced", "", after, f": {detail}")
    return Wording("replaced", "", before, f" replaced by {name_list(after)}", detail)


def summary(side: Side, layers: Sequence[int]) -> str:
    if len(layers) == 1:
        return layer_text(side.layer(layers[0]).spec)
    size = known_sum(side.layer(index).parameters for index in layers)
    count = counted(len(layers), "layer")
    return count if size is None else f"{count} with {short_count(size)} parameters"


def _came_or_went(
    verb: str, side: Side, nodes: list[int], layers: list[int], kept: Mapping[int, int]
) -> Wording:
    paths = side.scopes_covering(layers)
    place = _place_among_layers(side, nodes, layers, kept, len(paths[0]))
    detail = summary(side, layers)
    anchors = [node for node in nodes if side.is_anchor(node)]
    for repeat, steps in side.steps_holding(anchors):
        whole = len(layers) * len(repeat.steps) == len(repeat.layers) * len(steps)
        if whole and not repeat.shared_weights and len(steps) < min(len(layers), len(repeat.steps)):
            counts = [len(repeat.steps) - len(steps), len(repeat.steps)]
            change = "{} → {}".format(*(counts if verb == "added" else counts[::-1]))
            detail = f"{change} blocks · {detail}"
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
    feeders = kept.keys() & side.layers(side.upstream(starts, until=kept))
    relation, nearest = "after", max(feeders, default=None)
    if nearest is None:
        readers = kept.keys() & side.layers(side.downstream(starts, until=kept))
        relation, nearest = "before", min(readers, default=None)
    if nearest is None:
        return ""
    neighbour = side.layer(nearest)
    path = neighbour.path[:depth]
    if any(side.layer(index).path[:depth] == path for index in layers) or len(own) == 1:
        path = neighbour.path
    # A sibling needs no more than its own name.
    siblings = len(own) == 1 and side.layer(layers[0]).path[:-1] == path[:-1]
    short = siblings and not path[-1].isdigit()
    return f" {relation} {path[-1] if short else side.path_name(path)}"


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
        if before == 1 and _in_loop(a, layers_a[0]):
            text = f": a loop → {after} unrolled steps"
        elif after == 1 and _in_loop(b, layers_b[0]):
            text = f": {before} unrolled steps → a loop"
    else:
        kind, text = "sites", f": applied {before} → {after} times"
    return Wording(kind, "", scope_names(b, layers_b), text, "", layers_a, layers_b)


def _in_loop(side: Side, layer: int) -> bool:
    analysis = side.analysis
    anchor = analysis.sites[side.layer(layer).sites[0]].anchor
    return analysis.graph.region_of.get(anchor) in side.loops


def step_counts(alignment: Alignment, layer: int, other: int) -> tuple[int, int]:
    """The lengths of a layer's runs; or its sites, where an edited step has broken a run."""
    a, b = alignment.a, alignment.b
    sites = a.layer(layer).site_count, b.layer(other).site_count
    runs = _longest_run(a, layer), _longest_run(b, other)
    return runs if all(runs) and runs[0] * sites[1] == runs[1] * sites[0] else sites


def _longest_run(side: Side, layer: int) -> int:
    runs = [r for r in side.analysis.repeats if r.shared_weights and r.chained]
    return max((len(run.steps) for run in runs if layer in run.layers), default=0)

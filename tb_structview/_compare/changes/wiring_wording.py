"""Words for edits to the ops between layers, and to what reads what."""

from collections import Counter
from collections.abc import Sequence

from tb_structview._analysis.results import Site
from tb_structview._compare import op_tables
from tb_structview._compare.canonical.form import SLOT
from tb_structview._compare.changes.edits import Aspect, Edit, is_rewired_inside
from tb_structview._compare.changes.field_wording import form_change
from tb_structview._compare.changes.moves import moved_layers
from tb_structview._compare.changes.phrases import (
    Wording,
    block_title,
    brief_list,
    landmark,
    name_list,
    op_title,
    ops_title,
    position,
    scope_names,
    value_title,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._layer_wording import layer_text
from tb_structview._names import last_part

# A skip connection may come with a few ops of its own, such as padding or a scale.
_MAX_SKIP_OPS = 3


def word_wiring(alignment: Alignment, edit: Edit) -> Wording:
    a, b = alignment.a, alignment.b
    wording = _tying(alignment, edit) or _inside_layer(alignment, edit)
    if wording:
        return wording
    if edit.removed and edit.added:
        relation, place = position(b, edit.added)
        before, after = ops_title(a, edit.removed), ops_title(b, edit.added)
        origin = position(a, edit.removed)
        if before == after and origin != (relation, place):
            opening = f"{after} moved from {' '.join(origin)} to {relation} "
            return Wording("rewired", opening, [place], "")
        if before == after:
            return Wording("rewired", f"{after} {relation} ", [place], " rewired")
        return Wording("replaced", f"{before} replaced by {after} {relation} ", [place], "")
    if edit.added:
        return _came_or_went("added", b, edit.added)
    if edit.removed:
        return _came_or_went("removed", a, edit.removed)
    if len(edit.paired) > 1 and all(is_rewired_inside(alignment, node) for node in edit.paired):
        name = landmark(b, alignment.pairs[next(iter(edit.paired))])
        return Wording("rewired", "", [name], ": its ops are wired differently")
    moved = list(moved_layers(alignment, edit.paired))
    wording = _reordered(alignment, edit) if len(moved) <= 1 else None
    return wording or (_moved(alignment, moved) if moved else _rewired(alignment, edit))


def _tying(alignment: Alignment, edit: Edit) -> Wording | None:
    """A layer that read another layer's weight and now has its own, or the reverse."""
    if edit.aspect is not Aspect.WEIGHTS or bool(edit.removed) == bool(edit.added):
        return None
    node = next(iter(edit.paired))
    side, tied = (alignment.a, node) if edit.added else (alignment.b, alignment.pairs[node])
    weights = [at for _, at in side.form.operands[tied] if side.is_weight(at)]
    users = side.layers(user for weight in weights for _, user in side.form.users[weight])
    others = [layer for layer in users if layer != side.layer_of.get(tied)]
    if not others:
        return None
    state = "no longer" if edit.added else "now"
    closing = f": weights {state} shared with {name_list(scope_names(side, others))}"
    return Wording("sharing", "", [value_title(alignment.b, alignment.pairs[node])], closing)


def _inside_layer(alignment: Alignment, edit: Edit) -> Wording | None:
    """A layer that became another kind, or whose weights or activation came or went."""
    a, b = alignment.a, alignment.b
    layers = {alignment.layer_pairs[layer] for layer in a.layers(edit.removed)}
    layers.update(b.layers(edit.added))
    if len(layers) != 1:
        return None
    index = layers.pop()
    before, after = a.layer(alignment.reverse_layers[index]), b.layer(index)
    gone = [node for node in edit.removed if a.is_weight(node)]
    new = [node for node in edit.added if b.is_weight(node)]
    activations = _activation(a, edit.removed), _activation(b, edit.added)
    if (before.spec.kind, before.spec.variant) != (after.spec.kind, after.spec.variant):
        text = form_change(before.spec, after.spec)
    elif gone or new:
        texts = [f"{_weight_title(a, node)} removed" for node in gone]
        text = brief_list(texts + [f"{_weight_title(b, node)} added" for node in new])
    elif all(activations) and activations[0] != activations[1]:
        text = "activation {} → {}".format(*activations)
    else:
        return None
    layers_a = [alignment.reverse_layers[index]]
    places = [b.layer_name(index)]
    return Wording("changed", "", places, f": {text}", layer_text(after.spec), layers_a, [index])


def _activation(side: Side, nodes: Sequence[int]) -> str:
    sites: list[Site] = [site for node in nodes if (site := side.site(node))]
    return (sites[0].spec.activation or "") if sites and len(sites) == len(nodes) else ""


def _weight_title(side: Side, node: int) -> str:
    users = {side.type(user) for _, user in side.form.users[node]}
    return "bias" if users == {"BiasAdd"} else last_part(side.name(node))


def _came_or_went(verb: str, side: Side, nodes: list[int]) -> Wording:
    if len(nodes) <= _MAX_SKIP_OPS:
        for node in nodes:
            skipped = _skipped_layers(side, node)
            if skipped:
                places = scope_names(side, skipped)
                return Wording(verb, "skip connection around ", places, f" {verb}")
    block = block_title(side, nodes)
    if block and any(side.type(node) == "LoomArgument" for node in nodes):
        body = [node for node in nodes if block_title(side, [node]) == block]
        return Wording(verb, "block ", [block], f" {verb}", ops_title(side, body))
    relation, place = position(side, nodes)
    return Wording(verb, f"{ops_title(side, nodes)} {verb} {relation} ", [place], "")


def _skipped_layers(side: Side, node: int) -> list[int]:
    """If the node joins a value with another that is made from it: the layers in between."""
    sources = sorted({source for _, source in side.form.operands[node]})
    if side.type(node) not in op_tables.JOINS or len(sources) != 2:
        return []
    start, end = sources
    above = sorted(at for at in side.upstream([end]) if start < at <= end)
    between = {start}
    for at in above:
        if any(source in between for _, source in side.form.operands[at]):
            between.add(at)
    return side.layers(at for at in between - {start} if side.is_anchor(at))


def _reordered(alignment: Alignment, edit: Edit) -> Wording | None:
    """Two neighbours that traded places, such as a normalization and an activation."""
    a, b = alignment.a, alignment.b
    reads_b = {
        (_step_title(b, alignment.pairs[node]), _step_title(b, source))
        for node in edit.paired
        for _, source in b.form.operands[alignment.pairs[node]]
    }
    for node in edit.paired:
        for _, source in a.form.operands[node]:
            moved = _step_title(b, alignment.pairs[node])
            passed = _step_title(b, alignment.pairs[source])
            if moved != passed and (passed, moved) in reads_b and (moved, passed) not in reads_b:
                if alignment.b.site(alignment.pairs[source]) and not _is_activation(a, source):
                    return Wording("rewired", f"{moved} moved before ", [passed], "")
                return Wording("rewired", f"{passed} moved after ", [moved], "")
    return None


def _moved(alignment: Alignment, layers: list[int]) -> Wording:
    """Places the first of them; the drawing shows the rest."""
    a, b = alignment.a, alignment.b
    nodes = [n for n, layer in a.layer_of.items() if layer == layers[0] and not a.is_weight(n)]
    others = [alignment.pairs[node] for node in nodes if node in alignment.pairs]
    before, after = " ".join(position(a, nodes)), " ".join(position(b, others))
    names = [b.layer_name(alignment.layer_pairs[layer]) for layer in layers]
    detail = "" if before == after else f"{names[0]}: from {before} to {after}"
    return Wording("rewired", "", names, " moved", detail)


def _is_activation(side: Side, node: int) -> bool:
    return bool(op_tables.activation_name(op_title(side, node)))


def _step_title(side: Side, node: int) -> str:
    return ("" if _is_activation(side, node) else landmark(side, node)) or op_title(side, node)


def _rewired(alignment: Alignment, edit: Edit) -> Wording:
    a, b = alignment.a, alignment.b
    node = next(iter(edit.paired))
    other = alignment.pairs[node]
    before = Counter((alignment.pairs[at], tag % SLOT) for tag, at in a.form.operands[node])
    after = Counter((at, tag % SLOT) for tag, at in b.form.operands[other])
    gone, come = list(before - after), list(after - before)
    more = f"and {len(edit.paired) - 1:,} more rewired" if len(edit.paired) > 1 else ""
    if not gone and not come:
        sources = brief_list(value_title(b, at) for at, _ in sorted(after))
        subject = landmark(b, other) if b.is_anchor(other) else op_title(b, other)
        noun = "branches" if b.type(other) == "Choice" else "operands"
        return Wording("rewired", "", [subject], f": {noun} swapped", more or sources)
    ported = {at for at, _ in gone} == {at for at, _ in come}
    old, new = (
        brief_list(f"output {port}" if ported else value_title(b, at) for at, port in values)
        for values in (gone, come)
    )
    skips = _skipped_layers(a, node), _skipped_layers(b, other)
    if old and new and not ported and any(skips):
        closing = f" now starts at {new}, not {old}"
        ends = sorted(before & after) or [(other, 0)]
        return Wording(
            "rewired", "skip connection to ", [value_title(b, ends[0][0])], closing, more
        )
    if old == new:
        text = f"reads another value of {new}"
    elif old and new:
        text = f"reads {new} instead of {old}"
    else:
        text = f"also reads {new}" if new else f"no longer reads {old}"
    return Wording("rewired", "", [value_title(b, other)], f": {text}", more)

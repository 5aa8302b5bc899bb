"""The sentence for each group of edits to the model."""

from collections import Counter
from typing import NamedTuple

from tb_structview._block_specs import BlockKind
from tb_structview._block_wording import block_change_text, block_text
from tb_structview._compare.changes.block_edits import block_place
from tb_structview._compare.changes.edits import Aspect
from tb_structview._compare.changes.groups import Group
from tb_structview._compare.changes.readings import statements as said
from tb_structview._compare.changes.readings.places import Place, scope_places
from tb_structview._compare.changes.readings.shares import Share
from tb_structview._compare.changes.values import Field, FieldKind
from tb_structview._compare.changes.words.names import brief_list, op_text, ops_text, places_text
from tb_structview._compare.changes.words.values import field_text
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._layer_specs import LayerKind, SpecDifference
from tb_structview._layer_wording import (
    difference_text,
    layer_text,
)
from tb_structview._ops import ACTIVATIONS, WRITES, OpKind
from tb_structview._wording import counted, listed, short_count

_MAX_PARTS = 8  # Of a summing-up, those that its second line spells out.


class Sentence(NamedTuple):
    kind: str
    message: str
    detail: str = ""


def word_group(alignment: Alignment, group: Group) -> Sentence:
    if group.parts:
        return _summing_up(alignment, group)
    places = [place for reading in group.readings for place in reading.places]
    where = places_text(places)
    match statement := group.statement:
        case said.Settings():
            return _settings(group, statement, places)
        case said.OpsReplaced():
            return _ops(group, statement, where)
        case said.BlockSettings(_, specs):
            kind = (
                "resized"
                if any(r.edit.aspect is Aspect.SIZE for r in group.consequences)
                else "changed"
            )
            names, count = _alike_blocks(alignment.b, specs[1].kind, places)
            return Sentence(
                kind, f"{names}: {block_change_text(*specs)}{count}", block_text(specs[1])
            )
        case said.Adapters():
            return _adapters(alignment, statement, places)
        case said.Dtype(before, after):
            values = Field(FieldKind.DTYPE, "dtype", before, after)
            if _covers_every_weight(alignment, group):
                return Sentence("changed", field_text(values, ""), "the dtype of every weight")
            return Sentence("changed", f"{where}: {field_text(values)}")
        case said.Statistics(of_batch):
            sources = ["moving statistics", "the batch's statistics"][:: 1 if of_batch else -1]
            return Sentence("changed", f"{where}: {' → '.join(sources)}")
        case said.Trips(before_trips, after_trips):
            return Sentence("changed", f"{where}: {before_trips} → {after_trips} trips")
        case said.Output(old, new) if old and new:
            return Sentence("changed", f"{where}: output {_numbers(old)} → {_numbers(new)}")
        case said.Output(_, new):
            return Sentence("changed", f"{where}: {'now' if new else 'no longer'} an output")
        case said.Sharing():
            return _sharing(alignment, group, statement, where)
        case said.Layers():
            return _layers(group, statement, where)
        case said.LayersReplaced(gone, come):
            new_names, detail = _others(group, 1), f"{layers_text(gone)} → {layers_text(come)}"
            if new_names == where:
                return Sentence("replaced", f"{where}: {detail}")
            return Sentence("replaced", f"{where} replaced by {new_names}", detail)
        case said.Sites():
            return Sentence("steps" if statement.are_steps else "sites", _sites(statement, where))
        case said.Skip(added):
            return _skips(group, _verb(added), where)
        case said.LoomBlock(added, ops):
            return Sentence(_verb(added), f"block {where} {_verb(added)}", ops_text(ops))
        case said.Rewiring():
            return Sentence("rewired", *_rewiring(group, statement, places))


def _verb(added: bool, in_both_files: bool = False) -> str:
    if in_both_files:
        return "now used" if added else "no longer used"
    return "added" if added else "removed"


def _numbers(ports: tuple[int, ...]) -> str:
    return listed([str(port) for port in ports])


def _others(group: Group, side: int) -> str:
    return places_text(place for reading in group.readings for place in reading.others[side])


def _summing_up(alignment: Alignment, group: Group) -> Sentence:
    messages = [word_group(alignment, part).message for part in group.parts[:_MAX_PARTS]]
    if len(group.parts) > _MAX_PARTS:
        messages.append(f"and {len(group.parts) - _MAX_PARTS:,} more")
    if isinstance(group.statement, said.Sites):
        places = places_text(place for reading in group.readings for place in reading.places)
        return Sentence("sites", f"{places}: applied another number of times", "; ".join(messages))
    message = f"ops without weights added or removed in {counted(len(group.readings), 'place')}"
    return Sentence("replaced", message, "; ".join(messages))


def _settings(group: Group, statement: said.Settings, places: list[Place]) -> Sentence:
    kind, where = "resized" if statement.resized else "changed", places_text(places)
    first, specs = statement.items[0], statement.specs
    statements = (reading.statement for reading in group.readings)
    after = {s.specs[1] for s in statements if isinstance(s, said.Settings) and s.specs}
    # Units of a dense layer and filters of a convolution are both a width.
    layer_kinds = {spec.kind for spec in after}
    layer_kind = layer_kinds.pop() if len(layer_kinds) == 1 else LayerKind.OTHER
    text = brief_list(_setting_text(item, layer_kind) for item in statement.items)
    if len({bool(place.relation) for place in places}) > 1:  # In layers and between them.
        return Sentence(kind, f"{text} in {counted(len(places), 'place')}", where)
    if places[0].relation and not places[0].op:
        if isinstance(first, SpecDifference):
            return Sentence(kind, f"{first.field} {where}: {first.before} → {first.after}")
        if isinstance(first, said.OpSwap) and len(statement.items) == 1:
            return Sentence(kind, f"{_swap_noun(first)} {where}: {_swap_text(first)}")
        where = f"ops {where}"
    if specs and isinstance(first, SpecDifference):
        if first.field in said.MAKE_ANOTHER_LAYER:
            text = f"{layer_text(specs[0])} → {layer_text(specs[1])}"
        elif first.field == "rows" and len(statement.items) == 1 and _is_vocabulary(places[0]):
            text = f"vocabulary {first.before:,} → {first.after:,}"
    return Sentence(kind, f"{where}: {text}", layer_text(after.pop()) if len(after) == 1 else "")


def _is_vocabulary(place: Place) -> bool:
    """The largest of the tables that the model's input looks up. Positions are not input."""
    analysis = place.side.analysis
    looked_up = {
        analysis.layers[site.layer].path: site.spec.rows
        for site in analysis.sites
        if site.spec.rows and site.anchor in analysis.model.applications
    }
    return looked_up.get(place.path, 0) == max(looked_up.values(), default=None)


def _alike_blocks(side: Side, kind: BlockKind, places: list[Place]) -> tuple[str, str]:
    """ "self_attn" and " in 32 layers", if the edit is to all the blocks of that name."""
    paths = {place.path for place in places}
    counts = Counter(path[-1] for path in paths)
    blocks = (block for block in side.analysis.blocks if block.spec.kind is kind)
    named = {path for block in blocks if (path := block_place(side, block).path)[-1] in counts}
    if named != paths or len(set(counts.values())) > 1 or len(counts) == len(paths):
        return places_text(places), ""
    return brief_list(place.path[-1] for place in places), f" in {len(paths) // len(counts)} layers"


def _adapters(alignment: Alignment, adapters: said.Adapters, places: list[Place]) -> Sentence:
    count, names = len({place.path for place in places}), [place.path[-1] for place in places]
    message = (
        f"adapters of rank {adapters.rank} {'added to' if adapters.added else 'removed from'} "
    )
    message += places_text(places) if count == 1 or names[0].isdigit() else brief_list(names)
    before, after = (s.analysis.trainable_parameters for s in (alignment.a, alignment.b))
    if before is not None and after is not None and before != after:
        message += f"; trainable {before:,} → {after:,}"
    return Sentence(_verb(adapters.added), message, counted(count, "adapter"))


def _setting_text(item: said.Setting, kind: LayerKind) -> str:
    if isinstance(item, SpecDifference):
        return difference_text(kind, item)
    if isinstance(item, said.OpSwap):
        return f"{_swap_noun(item)} {_swap_text(item)}"
    if isinstance(item, said.WeightUse):
        return f"{item.name} {_verb(item.gained, item.in_both_files)}"
    return f"{op_text(item.op)} {field_text(item.field)}" if item.op else field_text(item.field)


def _swap_noun(swap: said.OpSwap) -> str:
    return "activation" if {swap.before.kind, swap.after.kind} <= ACTIVATIONS else "op"


def _swap_text(swap: said.OpSwap) -> str:
    before, after = map(op_text, swap)
    if before == after:
        return f"{before} is written as {swap.after.identity}, not {swap.before.identity}"
    return f"{before} → {after}"


def _covers_every_weight(alignment: Alignment, group: Group) -> bool:
    """Apart from those of another dtype, such as a counter."""
    a, edited = alignment.a, {node for edit in group.edits for node in edit.paired}
    dtypes = {a.form.labels[node].attributes for node in edited if a.is_weight(node)}
    weights = (node for node in alignment.pairs if a.is_weight(node) and node in a.layer_of)
    return bool(dtypes) and all(
        n in edited or a.form.labels[n].attributes not in dtypes for n in weights
    )


def share_text(share: Share | None) -> str:
    """What follows the message of an edit that was made at only some uses of a layer."""
    if share is None:
        return ""
    if len(share.steps) == 1:
        return f" in step {share.steps[0] + 1} of {share.total}"
    if share.steps:
        return f" in {share.edited} of {share.total} steps"
    return f" at {share.edited} of {share.total} sites" if share.total else " at some of the sites"


def _ops(group: Group, statement: said.OpsReplaced, where: str) -> Sentence:
    before, after = (ops and ops_text(ops) for ops in (statement.before, statement.after))
    if not (before and after):
        verb = _verb(bool(after))
        return Sentence(verb, f"{before or after} {verb} {where}")
    if before != after:
        return Sentence("replaced", f"{before} replaced by {after} {where}")
    origin = _others(group, 0)
    if origin and origin != where:
        return Sentence("rewired", f"{after} moved from {origin} to {where}")
    return Sentence("rewired", f"{after} {where} wired or set up differently")


def _sharing(alignment: Alignment, group: Group, sharing: said.Sharing, where: str) -> Sentence:
    state = "now" if sharing.shared else "no longer"
    if sharing.tied:
        return Sentence("sharing", f"{where}: weights {state} shared with {_others(group, 1)}")
    a, b = alignment.a, alignment.b
    layers_a = {layer for reading in group.readings for layer in reading.layers_a}
    layers_b = {layer for reading in group.readings for layer in reading.layers_b}
    if sharing.shared:
        shared, copies = scope_places(b, layers_b), layers_a - alignment.layer_pairs.keys()
        detail = f"in place of {places_text(scope_places(a, copies))}"
    else:
        shared, copies = scope_places(a, layers_a), layers_b - alignment.reverse_layers.keys()
        detail = f"copied as {places_text(scope_places(b, copies))}"
    return Sentence("sharing", f"{places_text(shared)}: weights {state} shared", detail)


def layers_text(layers: said.Layers) -> str:
    if len(layers.specs) == 1:
        return layer_text(layers.specs[0])
    count, size = counted(len(layers.specs), "layer"), layers.parameters
    return f"{count} with {short_count(size)} parameters" if size else count


def _layers(group: Group, layers: said.Layers, where: str) -> Sentence:
    message, detail = f"{where} {_verb(layers.added, layers.in_both_files)}", layers_text(layers)
    first, are_several = group.readings[0], len(group.readings) > 1
    for neighbour in () if are_several else first.others[1]:
        # A sibling needs no more than its own name.
        is_sibling = len(layers.specs) == 1 and first.places[0].path[:-1] == neighbour.path[:-1]
        if is_sibling and not neighbour.path[-1].isdigit():
            neighbour = neighbour._replace(path=(), name=neighbour.path[-1])
        message += f" {places_text([neighbour])}"
    if are_several:
        detail = f"each {detail}"
    elif layers.block_counts:
        detail = "{} → {} blocks · {}".format(*layers.block_counts, detail)
    if layers.ops:
        detail += f", {'in place of' if layers.added else 'replaced by'} {ops_text(layers.ops)}"
    return Sentence(_verb(layers.added), message, detail)


def _sites(sites: said.Sites, where: str) -> str:
    if sites.before is None:
        return f"{where}: a loop → {sites.after} unrolled steps"
    if sites.after is None:
        return f"{where}: {sites.before} unrolled steps → a loop"
    counts = f"{sites.before} → {sites.after}"
    return f"{where}: {counts} steps" if sites.are_steps else f"{where}: applied {counts} times"


def _skips(group: Group, verb: str, where: str) -> Sentence:
    if len(group.readings) == 1:
        return Sentence(verb, f"skip connection around {where} {verb}")
    count = counted(len(group.readings), "skip connection")
    if all(len(reading.places) == 1 for reading in group.readings):
        return Sentence(verb, f"{count} {verb}, one around each of {where}")
    spans = [f"around {places_text(reading.places)}" for reading in group.readings]
    return Sentence(verb, f"{count} {verb}", "; ".join(spans[:_MAX_PARTS]))


def _rewiring(group: Group, rewiring: said.Rewiring, places: list[Place]) -> tuple[str, str]:
    """Each block names its own ends, so of several the first is spelled out."""
    first, rest = group.readings[0], group.readings[1:]
    ends = [places_text(side) for side in first.others]
    alike = [r for r in rest if [places_text(side) for side in r.others] == ends]
    where = places_text(place for reading in (first, *alike) for place in reading.places)
    more = len(rest) - len(alike)
    likewise = f", and likewise in {counted(more, 'more place')}" if more else ""
    old, new = ends
    rewired = sum(len(edit.paired) for edit in group.edits) - len(group.readings)
    detail = f"and {rewired:,} more rewired" if rewired else ""
    match rewiring.how:
        case "outputs reordered":
            return "outputs are given in another order", ""
        case "Loom states":
            return "Loom: values are routed through other states", ""
        case "inside":
            return f"{where}: its ops are wired differently", ""
        case "moved":
            detail = f"{places_text(places[:1])}: from {old} to {new}" if old != new else ""
            return f"{places_text(places)} moved", detail
        case "other weights":
            message, detail = f"a site of {where}: now uses the weights of {new}", ""
        case "moved before" | "moved after":
            message, detail = f"{where} {rewiring.how} {new}", ""
        case "operands swapped":
            is_cond = places[0].op is not None and places[0].op.kind is OpKind.CHOICE
            message = f"{where}: {'branches' if is_cond else 'operands'} swapped"
            detail = detail or brief_list(places_text([place]) for place in first.others[1])
        case "skip moved":
            message, detail = f"skip connection moved from around {old} to around {new}", ""
        case "skip start":
            message = f"skip connection to {where} now starts at {new}, not {old}"
        case "reads":
            sources = {place.op and place.op.kind for side in first.others for place in side}
            message = f"{where}: {_reads(rewiring, old, new)}"
            if sources and sources <= WRITES and not (old and new):
                message = f"{where}: {'now' if new else 'no longer'} comes after {old or new}"
    return message + likewise, detail


def _reads(rewiring: said.Rewiring, old: str, new: str) -> str:
    if rewiring.ports:
        old, new = (f"output {_numbers(ports)}" for ports in rewiring.ports)
    if old == new:
        return f"reads another value of {new}"
    if old and new:
        return f"reads {new} instead of {old}"
    return f"also reads {new}" if new else f"no longer reads {old}"

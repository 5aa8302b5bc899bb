"""The sentence for each group of edits to the model."""

from tb_structview._compare.changes.groups import Group
from tb_structview._compare.changes.readings import statements as said
from tb_structview._compare.changes.readings.places import Place, scope_places
from tb_structview._compare.changes.readings.shares import Share
from tb_structview._compare.changes.values import Field, FieldKind
from tb_structview._compare.changes.words.names import brief_list, ops_text, places_text
from tb_structview._compare.changes.words.settings import (
    Sentence,
    verb_for,
    word_adapters,
    word_block,
    word_settings,
)
from tb_structview._compare.changes.words.values import field_text
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._layer_wording import (
    layer_text,
)
from tb_structview._ops import WRITES, OpKind
from tb_structview._wording import counted, listed, short_count

_MAX_REPLACING_OPS = 12  # As in a written-out activation. More have some other job.
_MAX_PARTS = 8  # Of a summing-up, those that its second line spells out.


def word_group(alignment: Alignment, group: Group) -> Sentence:
    if group.parts:
        return _summing_up(alignment, group)
    places = [place for reading in group.readings for place in reading.places]
    where = places_text(places)
    match statement := group.statement:
        case said.Settings():
            return word_settings(group, statement, places)
        case said.OpsReplaced():
            return _ops(group, statement, where)
        case said.BlockSettings():
            return word_block(alignment, group, statement, places)
        case said.Adapters():
            return word_adapters(alignment, statement, places)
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
            if layers_text(gone) == layers_text(come):
                detail = f"still {layers_text(come)}, but written with other ops"
            if new_names == where:
                return Sentence("replaced", f"{where}: {detail}")
            return Sentence("replaced", f"{where} replaced by {new_names}", detail)
        case said.Sites():
            return Sentence("steps" if statement.are_steps else "sites", _sites(statement, where))
        case said.Skip(added):
            return _skips(group, verb_for(added), where)
        case said.LoomBlock(added, ops):
            return Sentence(verb_for(added), f"block {where} {verb_for(added)}", ops_text(ops))
        case said.Rewiring():
            return Sentence("rewired", *_rewiring(group, statement, places))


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
        verb = verb_for(bool(after))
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
    count, size = counted(len(layers.specs), "layer"), layers.parameters
    text = f"{count} with {short_count(size)} parameters" if size else count
    text = layer_text(layers.specs[0]) if len(layers.specs) == 1 else text
    return f"{text} with {ops_text(layers.resizing)}" if layers.resizing else text


def _layers(group: Group, layers: said.Layers, where: str) -> Sentence:
    message, detail = f"{where} {verb_for(layers.added, layers.in_both_files)}", layers_text(layers)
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
    if layers.ops and (layers.ops.total > _MAX_REPLACING_OPS or layers.are_ops_of_others):
        detail += f", with {ops_text(layers.ops)} {verb_for(not layers.added)} beside it"
    elif layers.ops:
        detail += f", {'in place of' if layers.added else 'replaced by'} {ops_text(layers.ops)}"
    return Sentence(verb_for(layers.added), message, detail)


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
            message = f"skip connection that ends after {where} now starts at {new}, not {old}"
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

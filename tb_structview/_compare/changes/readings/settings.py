"""Reads the edits that keep the wiring: sizes, settings, dtypes, loop bounds and outputs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from tb_structview._block_specs import BlockKind
from tb_structview._compare.changes.edits import (
    DILATION_PARTS,
    SIZE_FIELDS,
    Aspect,
    Edit,
    result_ports,
    site_specs,
)
from tb_structview._compare.changes.readings.places import (
    OpName,
    Place,
    landmark,
    loom_block_name,
    op_name,
    position,
    scope_places,
    value_place,
)
from tb_structview._compare.changes.readings.statements import (
    Dtype,
    OpField,
    OpSwap,
    Output,
    Reading,
    Rewiring,
    Setting,
    Settings,
    Statistics,
    Trips,
)
from tb_structview._compare.changes.values import Default, Field, FieldKind, lengths_in
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._layer_specs import LayerKind, LayerSpec, SpecDifference, spec_differences
from tb_structview._ops import ACTIVATIONS, OpKind

DROPOUT = OpName(OpKind.DROPOUT, "dropout")
# Written-out dropout compares a uniform draw with its rate, or adds the keep probability to it.
_DROPOUT_THRESHOLDS = {OpKind.GREATER_EQUAL: "rate", OpKind.ADD: "keep probability"}
_ADAPTER_SETTINGS = {OpKind.MUL: "adapter scale", OpKind.DROPOUT: "adapter dropout"}
_DRAW_DISTANCE = 5  # In ops. The draw may be scaled and shifted before it makes a mask.
_MAX_EPSILON = 0.5  # Some add 1 to their scale.
_SIZED_BY_INPUT = (LayerKind.DENSE, LayerKind.CONVOLUTION)


def read_settings(alignment: Alignment, edit: Edit) -> Reading:
    a, b = alignment.a, alignment.b
    node, nodes = next(iter(edit.paired)), [alignment.pairs[node] for node in edit.paired]
    if edit.aspect is Aspect.BOUND:
        before, after = a.loop(node), b.loop(nodes[0])
        assert before and after
        return Reading(edit, Trips(before.trips, after.trips), [Place(b, name=after.name)])
    if edit.aspect is Aspect.OUTPUT_ORDER:
        return Reading(edit, Rewiring("outputs reordered"), [])
    if edit.aspect is Aspect.OUTPUT:
        output = Output(result_ports(a, node), result_ports(b, nodes[0]))
        return Reading(edit, output, [value_place(b, nodes[0])])
    if edit.aspect is Aspect.DTYPE:
        found = min(edit.fields(), key=lambda f: Default in (type(f.before), type(f.after)))
        places = scope_places(b, b.layers(nodes))
        named = [other for other in nodes if other not in b.layer_of and landmark(b, other)]
        places += [value_place(b, other) for other in named or nodes[: not places]]
        return Reading(edit, Dtype(found.before, found.after), places)
    if b.layers(nodes):
        return _in_layer(alignment, edit)
    return _between_layers(alignment, edit)


def _between_layers(alignment: Alignment, edit: Edit) -> Reading:
    b, nodes = alignment.b, [alignment.pairs[node] for node in edit.paired]
    items = tuple(_op_settings(alignment, edit, named=len(nodes) > 1))
    place = landmark(b, nodes[0])
    if place is None and (in_adapter := _in_adapter(alignment, edit)):
        return in_adapter
    if place is None:
        block = loom_block_name(b, nodes)
        place = Place(b, "in block", name=block) if block else position(b, nodes)
        if rate := _dropout_rate(alignment, edit):
            items, place = (OpField(None, rate),), place._replace(op=DROPOUT)
        elif len(nodes) == 1 and isinstance(swap := items[0], OpSwap):
            if {
                swap.before.kind,
                swap.after.kind,
            } <= ACTIVATIONS and swap.before.word != swap.after.word:
                items = (SpecDifference("activation", swap.before.word, swap.after.word),)
        elif len(nodes) == 1:
            place = place._replace(op=op_name(b, nodes[0]))
    return Reading(edit, Settings(edit.aspect is Aspect.SIZE, items), [place])


def _in_adapter(alignment: Alignment, edit: Edit) -> Reading | None:
    """LoRA's alpha and dropout, which the nearest layer would place in the wrong module."""
    b, fields = alignment.b, list(edit.fields())
    node = alignment.pairs[next(iter(edit.paired))]
    setting = _ADAPTER_SETTINGS.get(b.kind(node))
    if not setting or len(fields) != 1 or type(fields[0].after) not in (int, float):
        return None
    # The scale follows the adapter's second layer, and the dropout feeds only its first.
    edges, index = (b.form.operands, 2) if b.kind(node) is OpKind.MUL else (b.form.users, 1)
    beside = {b.layer_of.get(other) for _, other in edges[node]}
    for block in b.analysis.blocks:
        if block.spec.kind is BlockKind.ADAPTER and beside == {block.layers[index]}:
            path = tuple(block.name.split(b.analysis.graph.dialect.scope_separator))
            item = OpField(None, replace(fields[0], name=setting))
            return Reading(edit, Settings(False, (item,)), [Place(b, path=path)])
    return None


def _dropout_rate(alignment: Alignment, edit: Edit) -> Field | None:
    a = alignment.a
    for node, fields in edit.paired.items() if len(edit.paired) > 1 else ():
        name, nearby = _DROPOUT_THRESHOLDS.get(a.kind(node)), a.upstream([node])
        if name and OpKind.UNIFORM_NOISE in map(a.kind, islice(nearby, _DRAW_DISTANCE)):
            return replace(fields[0], name=name)
    return None


def _in_layer(alignment: Alignment, edit: Edit) -> Reading:
    b, is_resized = alignment.b, edit.aspect is Aspect.SIZE
    layer = b.layers(alignment.pairs[node] for node in edit.paired)[0]
    nodes = tuple(alignment.pairs[node] for node in edit.paired)
    places = [Place(b, path=b.layer(layer).path, nodes=nodes)]
    if (of_batch := _uses_batch_statistics(alignment, edit)) is not None:
        return Reading(edit, Statistics(of_batch), places)
    specs = next(filter(None, (site_specs(alignment, node) for node in edit.paired)), None)
    stated = [
        difference
        for difference in (spec_differences(*specs) if specs else ())
        if _is_made_by(alignment, edit, difference)
    ]
    if is_resized:
        # Each cell of a stack has the layer's units, and plain attention has a key for each head.
        implied = {"stacked_units" for d in stated if d.field == "units"}
        implied |= {
            "key_value_heads"
            for d in stated
            if d._replace(field="key_value_heads") in stated and d.field == "heads"
        }
        stated = [difference for difference in stated if difference.field not in implied]
        items = tuple(stated) or _sizes(alignment, edit, specs)
    else:
        found = _op_settings(alignment, edit, named=True)
        if specs and specs[1].kind is LayerKind.NORMALIZATION:
            found = map(_as_epsilon, found)
        is_dilated = any(difference.field == "dilation" for difference in stated)
        if specs and is_dilated and (specs[0].padding is None) != (specs[1].padding is None):
            # Once it is dilated, another op pads for a convolution whose own padding is "valid".
            found = (i for i in found if not (isinstance(i, OpField) and i.field.name == "padding"))
        items = (*stated, *(item for item in found if not _restates(item, stated)))
    return Reading(edit, Settings(is_resized, items, specs), places)


def _as_epsilon(item: Setting) -> Setting:
    """What a hand-written normalization adds to a variance."""
    match item:
        case OpField(OpName(kind=OpKind.ADD), Field(before=float(before), after=float(after))):
            if max(abs(before), abs(after)) < _MAX_EPSILON:
                return SpecDifference("epsilon", before, after)
    return item


def _is_made_by(alignment: Alignment, edit: Edit, difference: SpecDifference) -> bool:
    """Whether this edit made the difference, since a layer can take part in several."""
    if (difference.field in SIZE_FIELDS) != (edit.aspect is Aspect.SIZE):
        return False
    if difference.field == "activation":
        return any(
            found.name == "activation" or alignment.a.kind(node) in ACTIVATIONS
            for node, fields in edit.paired.items()
            for found in fields
        )
    return difference.field != "bias"  # That is a weight, so an edit of the wiring.


def _restates(item: Setting, stated: list[SpecDifference]) -> bool:
    """Whether an op's own field only says again what the layer's description does."""
    names = {difference.field for difference in stated}
    if isinstance(item, OpSwap):
        is_activation = item.before.kind in ACTIVATIONS and item.after.kind in ACTIVATIONS
        return bool(names & ({"activation"} if is_activation else {"kind", "variant"}))
    if not isinstance(item, OpField):
        return isinstance(item, SpecDifference) and item.field in names
    if item.op and item.op.kind in DILATION_PARTS:
        return "dilation" in names
    return item.field.name in names


def _uses_batch_statistics(alignment: Alignment, edit: Edit) -> bool | None:
    """In B, if that is what the edit changes."""
    for node, fields in edit.paired.items():
        for found in fields if alignment.a.kind(node) is OpKind.BATCH_NORM else ():
            if found.name == "training":
                return found.after if isinstance(found.after, bool) else not found.before
    return None


def _sizes(
    alignment: Alignment, edit: Edit, specs: tuple[LayerSpec, LayerSpec] | None
) -> tuple[Setting, ...]:
    """For a layer whose description is the same: its author's own setting, else its weights."""
    a = alignment.a
    weights = [f for node, fields in edit.paired.items() if a.is_weight(node) for f in fields]
    chosen = [found for found in edit.fields() if found.kind is FieldKind.SETTING]
    if chosen or not weights:
        items = [OpField(None, found) for found in chosen]
        return tuple(dict.fromkeys(items or _op_settings(alignment, edit, named=True)))
    numbers = weights[0].numbers
    if specs and specs[1].kind in _SIZED_BY_INPUT and len(weights) == len(numbers) == 1:
        return (OpField(None, Field(FieldKind.SIZE, "input", *numbers[0])),)
    return tuple(dict.fromkeys(OpField(None, replace(f, name="weights")) for f in weights))


def _op_settings(alignment: Alignment, edit: Edit, named: bool) -> Iterator[Setting]:
    """With `named`, each field comes with its op, unless that is a layer's main op."""
    a, b = alignment.a, alignment.b
    seen: set[Setting] = set()
    for node, fields in edit.paired.items():
        other = alignment.pairs[node]
        before, after = op_name(a, node), op_name(b, other)
        for found in fields:
            item: Setting = OpField(after if named and not b.is_anchor(other) else None, found)
            renames = found.name == "activation" and after.kind in ACTIVATIONS
            if found.kind is FieldKind.TYPE or (renames and before.word != after.word):
                item = OpSwap(before, after)
            if item not in seen:
                seen.add(item)
                yield item


def is_only_less_known(edit: Edit) -> bool:
    """Whether sizes differ only in that one file gives them and the other does not."""
    fields = edit.fields()
    shapes = [lengths_in(side) for found in fields for side in (found.before, found.after)]
    is_unknown = any(not lengths or None in lengths for lengths in shapes)
    return is_unknown and not any(found.numbers for found in fields)

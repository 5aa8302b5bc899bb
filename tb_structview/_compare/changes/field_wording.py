"""Words for edits that keep the wiring: sizes, settings, loop bounds and outputs."""

from dataclasses import replace
from itertools import islice
from typing import Any

from tb_structview._compare import op_tables
from tb_structview._compare.changes.edits import Aspect, Edit, result_ports
from tb_structview._compare.changes.fields import Field, FieldKind
from tb_structview._compare.changes.phrases import (
    Wording,
    block_title,
    brief_list,
    op_title,
    position,
    value_title,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._layer_specs import LayerKind, LayerSpec
from tb_structview._layer_wording import layer_change_text, layer_text

# Layers whose size their author picks. Others take theirs from their input.
_SIZED_BY_AUTHOR = frozenset(LayerKind) - {LayerKind.NORMALIZATION, LayerKind.OTHER}
_DRAW_DISTANCE = 5  # A uniform draw is scaled and shifted before it makes a mask.
_INPUT_SIZED = (LayerKind.DENSE, LayerKind.CONVOLUTION)


def form_change(before: LayerSpec, after: LayerSpec) -> str:
    """How a layer's kind and size differ: "24 → 48 units". Empty if they do not."""
    settings = ("stride", "dilation", "padding", "groups", "bias", "epsilon", "activation")
    same: dict[str, Any] = {name: getattr(before, name) for name in settings}
    change = layer_change_text(before, replace(after, **same))
    is_whole = change.startswith(f"{layer_text(before)} → ")
    return layer_change_text(before, after) if is_whole else change


def edited_forms(alignment: Alignment, edit: Edit) -> tuple[LayerSpec, LayerSpec] | None:
    """The layer that holds the edit's paired nodes, on each side."""
    a, b = alignment.a, alignment.b
    for node in edit.paired:
        if node in a.layer_of and alignment.pairs[node] in b.layer_of:
            return a.layer(a.layer_of[node]).spec, b.layer(b.layer_of[alignment.pairs[node]]).spec
    return None


def is_chosen_size(alignment: Alignment, edit: Edit) -> bool:
    """Whether a change of size is its author's own, and cannot have followed from another."""
    forms = edited_forms(alignment, edit)
    if is_only_less_known(edit):
        return False
    if forms and forms[1].kind in _SIZED_BY_AUTHOR and form_change(*forms):
        return True
    return any(found.name in op_tables.CHOSEN_SIZES and found.numbers for found in edit.fields())


def is_only_less_known(edit: Edit) -> bool:
    """Whether sizes differ only in that one file gives them and the other does not."""
    fields = edit.fields()
    unknown = any("?" in found.text or "unknown" in found.text for found in fields)
    return unknown and not any(found.numbers for found in fields)


def word_fields(alignment: Alignment, edit: Edit) -> Wording:
    if edit.aspect is Aspect.BOUND:
        return _bound(alignment, edit)
    if edit.aspect is Aspect.OUTPUT_ORDER:
        return Wording("rewired", "", ["outputs"], " are given in another order")
    if edit.aspect is Aspect.OUTPUT:
        return _output(alignment, next(iter(edit.paired)))
    b, nodes = alignment.b, [alignment.pairs[node] for node in edit.paired]
    kind = "resized" if edit.aspect is Aspect.SIZE else "changed"
    layers = b.layers(nodes)
    if layers:
        layer = b.layer(layers[0])
        text = _layer_text(alignment, edit)
        return Wording(kind, "", [b.layer_name(layers[0])], f": {text}", layer_text(layer.spec))
    found = edit.fields()[0]
    if nodes[0] in b.form.inputs or b.is_weight(nodes[0]):
        return Wording(kind, "", [op_title(b, nodes[0])], f": {_texts(edit.fields())}")
    rate = _dropout_rate(alignment, edit)
    if rate:
        subject, text = "dropout", rate
    elif len(nodes) == 1 and found.kind is FieldKind.TYPE:
        subject, text = _replacement(alignment, next(iter(edit.paired)))
    else:
        subject, text = op_title(b, nodes[0]), _op_texts(alignment, edit, named=len(nodes) > 1)
        subject = subject if len(nodes) == 1 else "ops"
    block = block_title(b, nodes)
    relation, place = ("in block", block) if block else position(b, nodes)
    return Wording(kind, f"{subject} {relation} ", [place], f": {text}")


def _dropout_rate(alignment: Alignment, edit: Edit) -> str:
    a = alignment.a
    for node, fields in edit.paired.items():
        name = op_tables.DROPOUT_THRESHOLDS.get(a.type(node))
        nearby = islice(a.upstream([node]), _DRAW_DISTANCE)
        if name and len(edit.paired) > 1 and any("RandomUniform" in a.type(at) for at in nearby):
            return fields[0]._replace(name=name).text
    return ""


def _bound(alignment: Alignment, edit: Edit) -> Wording:
    node = next(iter(edit.paired))
    before = alignment.a.loop(node)
    after = alignment.b.loop(alignment.pairs[node])
    assert before and after
    return Wording("changed", "", [after.name], f": {before.trips} → {after.trips} trips")


def _output(alignment: Alignment, node: int) -> Wording:
    other = alignment.pairs[node]
    before, after = result_ports(alignment.a, node), result_ports(alignment.b, other)
    if before and after:
        ports = (", ".join(map(str, given)) for given in (before, after))
        text = ": output {} → {}".format(*ports)
    else:
        text = ": now an output" if after else ": no longer an output"
    return Wording("changed", "", [value_title(alignment.b, other)], text)


def _layer_text(alignment: Alignment, edit: Edit) -> str:
    forms = edited_forms(alignment, edit)
    if forms is None:
        return _op_texts(alignment, edit, named=True)
    change = form_change(*forms)
    if edit.aspect is not Aspect.SIZE:
        if forms[0].dilation != forms[1].dilation and _only_dilates(alignment, edit):
            return layer_change_text(*forms)
        recurrent = forms[0].kind is LayerKind.RECURRENT and forms[0].variant != forms[1].variant
        return change if recurrent else _op_texts(alignment, edit, named=True)
    if change and forms[1].kind is not LayerKind.OTHER:
        return change
    chosen = [found for found in edit.fields() if found.name in op_tables.CHOSEN_SIZES]
    weights = [
        found
        for node, fields in edit.paired.items()
        for found in fields
        if alignment.a.is_weight(node)
    ]
    if chosen or not weights:
        return _texts(chosen) or _op_texts(alignment, edit, named=True)
    if forms[1].kind in _INPUT_SIZED and len(weights) == len(weights[0].numbers) == 1:
        return "input {} → {}".format(*weights[0].numbers[0])
    return "weights " + brief_list(f"{found.before} → {found.after}" for found in weights)


def _only_dilates(alignment: Alignment, edit: Edit) -> bool:
    return {alignment.a.type(node) for node in edit.paired} <= op_tables.DILATION_PARTS


def _op_texts(alignment: Alignment, edit: Edit, named: bool) -> str:
    """Each field, after its op's type unless that is a layer's main op."""
    texts = []
    for node, fields in edit.paired.items():
        other = alignment.pairs[node]
        if fields and fields[0].kind is FieldKind.TYPE:
            texts.append(" ".join(_replacement(alignment, node)))
        elif named and not alignment.b.is_anchor(other) and alignment.b.type(other) != "Activation":
            texts += [f"{op_title(alignment.b, other)} {found.text}" for found in fields]
        else:
            texts += [found.text for found in fields]
    return brief_list(texts)


def _replacement(alignment: Alignment, node: int) -> tuple[str, str]:
    a, b, other = alignment.a, alignment.b, alignment.pairs[node]
    subject = "activation" if op_tables.activation_name(a.type(node)) else "op"
    return subject, f"{op_title(a, node)} → {op_title(b, other)}"


def _texts(fields: list[Field]) -> str:
    return brief_list(found.text for found in fields)

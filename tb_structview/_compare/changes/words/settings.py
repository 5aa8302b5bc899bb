"""The sentences for layers, blocks and ops that are set up differently."""

from collections import Counter
from typing import NamedTuple

from tb_structview._block_specs import BlockKind
from tb_structview._block_wording import block_change_text, block_text
from tb_structview._compare.changes.causes.blocks import block_place
from tb_structview._compare.changes.edits import Aspect
from tb_structview._compare.changes.groups import Group
from tb_structview._compare.changes.readings import statements as said
from tb_structview._compare.changes.readings.places import Place
from tb_structview._compare.changes.words.names import brief_list, op_text, places_text
from tb_structview._compare.changes.words.values import field_text
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._layer_specs import LayerKind, SpecDifference
from tb_structview._layer_wording import (
    difference_text,
    layer_text,
    layer_title,
)
from tb_structview._ops import ACTIVATIONS
from tb_structview._wording import counted


class Sentence(NamedTuple):
    kind: str
    message: str
    detail: str = ""


def verb_for(added: bool, in_both_files: bool = False) -> str:
    if in_both_files:
        return "now used" if added else "no longer used"
    return "added" if added else "removed"


def word_settings(group: Group, statement: said.Settings, places: list[Place]) -> Sentence:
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
            word = layer_text if len(after) == 1 else layer_title  # Their sizes may differ.
            text = f"{word(specs[0])} → {word(specs[1])}"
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


def _setting_text(item: said.Setting, kind: LayerKind) -> str:
    if isinstance(item, SpecDifference):
        return difference_text(kind, item)
    if isinstance(item, said.OpSwap):
        return f"{_swap_noun(item)} {_swap_text(item)}"
    if isinstance(item, said.WeightUse):
        return f"{item.name} {verb_for(item.gained, item.in_both_files)}"
    return f"{op_text(item.op)} {field_text(item.field)}" if item.op else field_text(item.field)


def _swap_noun(swap: said.OpSwap) -> str:
    return "activation" if {swap.before.kind, swap.after.kind} <= ACTIVATIONS else "op"


def _swap_text(swap: said.OpSwap) -> str:
    before, after = map(op_text, swap)
    if before == after:
        return f"{before} is written as {swap.after.identity}, not {swap.before.identity}"
    return f"{before} → {after}"


def word_block(
    alignment: Alignment, group: Group, block: said.BlockSettings, places: list[Place]
) -> Sentence:
    is_resized = any(reading.edit.aspect is Aspect.SIZE for reading in group.consequences)
    names, count = _alike_blocks(alignment.b, block.specs[1].kind, places)
    message = f"{names}: {block_change_text(*block.specs)}{count}"
    return Sentence("resized" if is_resized else "changed", message, block_text(block.specs[1]))


def _alike_blocks(side: Side, kind: BlockKind, places: list[Place]) -> tuple[str, str]:
    """ "self_attn" and " in 32 layers", if the edit is to all the blocks of that name."""
    paths = {place.path for place in places}
    counts = Counter(path[-1] for path in paths)
    blocks = (block for block in side.analysis.blocks if block.spec.kind is kind)
    named = {path for block in blocks if (path := block_place(side, block).path)[-1] in counts}
    if named != paths or len(set(counts.values())) > 1 or len(counts) == len(paths):
        return places_text(places), ""
    return brief_list(place.path[-1] for place in places), f" in {len(paths) // len(counts)} layers"


def word_adapters(alignment: Alignment, adapters: said.Adapters, places: list[Place]) -> Sentence:
    count, names = len({place.path for place in places}), [place.path[-1] for place in places]
    message = (
        f"adapters of rank {adapters.rank} {'added to' if adapters.added else 'removed from'} "
    )
    namesakes = sum(scope[-1] in names for scope in places[0].side.layers_in_scope)
    is_every = namesakes == count > 1 and not names[0].isdigit()
    message += brief_list(names) if is_every else places_text(places)
    before, after = (s.analysis.trainable_parameters for s in (alignment.a, alignment.b))
    # The totals tell of this change only if it brings the first adapters, or takes the last.
    without = (alignment.a if adapters.added else alignment.b).analysis
    is_alone = all(block.spec.kind is not BlockKind.ADAPTER for block in without.blocks)
    if is_alone and before is not None and after is not None and before != after:
        message += f"; trainable {before:,} → {after:,}"
    return Sentence(verb_for(adapters.added), message, counted(count, "adapter"))

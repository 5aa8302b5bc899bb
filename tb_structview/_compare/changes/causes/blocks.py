"""Tells an edit to a block as its author made it, with the edits to its ops as consequences.

Fewer key-value heads narrow `k_proj` and `v_proj`, and change two reshapes and a repeat. The
block's description differs in one number, and that is the edit.
"""

from collections.abc import Iterable, Iterator

from tb_structview._analysis.results import Block
from tb_structview._block_specs import BlockKind
from tb_structview._block_wording import block_differences
from tb_structview._compare.changes.edits import Aspect, Edit
from tb_structview._compare.changes.readings.places import Place
from tb_structview._compare.changes.readings.statements import (
    Adapters,
    BlockSettings,
    Layers,
    OpField,
    OpsReplaced,
    Reading,
    Rewiring,
    Setting,
    Settings,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._layer_specs import SpecDifference
from tb_structview._names import name_set, parent_scope
from tb_structview._ops import OpKind

# The settings of a block that decide which ops it has, and those that the model's masks and
# position tables are made for.
_SHAPING = name_set("key_value_heads heads causal window rotary experts top_k activation")
_FED_FROM_OUTSIDE = name_set("causal window rotary rotary_base head_size experts top_k")
_SCALED = name_set("heads head_size rank")  # A scale is worked out from these.


def block_place(side: Side, block: Block) -> Place:
    return Place(side, path=tuple(block.name.split(side.analysis.graph.dialect.scope_separator)))


def as_adapters(alignment: Alignment, reading: Reading) -> Reading:
    """If the layers that came or went are all adapters of one rank: the reading that says so."""
    if not isinstance(reading.statement, Layers) or len(reading.statement.specs) % 2:
        return reading
    added = reading.statement.added
    side, nodes = (
        (alignment.b, reading.edit.added) if added else (alignment.a, reading.edit.removed)
    )
    kept = alignment.reverse_layers if added else alignment.layer_pairs
    blocks = (block for block in side.analysis.blocks if block.spec.kind is BlockKind.ADAPTER)
    adapter_of = {layer: block for block in blocks for layer in block.layers[1:]}
    adapters = [adapter_of.get(layer) for layer in side.layers(nodes) if layer not in kept]
    ranks = {adapter.spec.rank if adapter else None for adapter in adapters}
    if len(ranks) != 1 or (rank := ranks.pop()) is None:
        return reading
    places = [block_place(side, adapter) for adapter in adapters if adapter]
    return Reading(reading.edit, Adapters(added, rank), places)


def block_causes(
    alignment: Alignment, roots: list[Reading]
) -> tuple[list[Reading], dict[Reading, Reading]]:
    """A reading for each block that is set up differently, and which of `roots` follow from one."""
    edited = [
        (pair, found) for pair in _block_pairs(alignment) if (found := _read(alignment, *pair))
    ]
    if not edited:
        return [], {}
    owners = [
        _Owners(side, [(pair[index], reading) for pair, reading in edited])
        for index, side in enumerate((alignment.a, alignment.b))
    ]
    by_numbers = {item[1:]: r for _, r in edited for item in _items(r) if item.field == "window"}
    causes = {}
    for reading in roots:
        owner, nodes = owners[0], [*reading.edit.removed, *reading.edit.paired]
        if len(reading.edit.added) > len(nodes):
            owner, nodes = owners[1], reading.edit.added
        block = owner.holding(nodes) or owner.fed_by(nodes)
        if block is None and not any(owner.side.form.operands[node] for node in nodes):
            # A cache gives out the length of its window, as a constant.
            numbers = {pair for found in reading.edit.fields() for pair in found.numbers}
            block = by_numbers.get(numbers.pop()) if len(numbers) == 1 else None
        if block and _may_follow(alignment, reading, _differing(block)):
            causes[reading] = block
    # One table of positions serves all the blocks, and follows from the first of them.
    statements = {block.statement for block in causes.values()}
    return [reading for _, reading in edited if reading.statement in statements], causes


def _block_pairs(alignment: Alignment) -> Iterator[tuple[Block, Block]]:
    """By their first layer. Blocks take time to find, and one without layers has no name."""
    if not alignment.layer_pairs:
        return
    theirs = {(b.spec.kind, b.layers[0]): b for b in alignment.b.analysis.blocks if b.layers}
    for block in alignment.a.analysis.blocks if theirs else ():
        first = alignment.layer_pairs.get(block.layers[0], -1) if block.layers else -1
        if other := theirs.get((block.spec.kind, first)):
            yield block, other


def _read(alignment: Alignment, before: Block, after: Block) -> Reading | None:
    differences = tuple(block_differences(before.spec, after.spec))
    if not differences:
        return None
    statement = BlockSettings(differences, (before.spec, after.spec))
    return Reading(Edit(Aspect.SETTING), statement, [block_place(alignment.b, after)])


def _items(block: Reading) -> tuple[SpecDifference, ...]:
    assert isinstance(block.statement, BlockSettings)
    return block.statement.items


def _differing(block: Reading) -> set[str]:
    return {difference.field for difference in _items(block)}


class _Owners:
    """The edited blocks of one side, by what they hold."""

    def __init__(self, side: Side, blocks: list[tuple[Block, Reading]]) -> None:
        self.side = side
        self.by_op = {op: reading for block, reading in blocks for op in block.ops}
        self.by_layer = {layer: reading for block, reading in blocks for layer in block.layers}
        self.by_scope = {"/".join(block_place(side, b).path): reading for b, reading in blocks}

    def _of(self, node: int) -> Reading | None:
        side = self.side
        found = self.by_op.get(side.form.ops[node]) or self.by_layer.get(
            side.layer_of.get(node, -1)
        )
        return found or self.by_scope.get(parent_scope(side.name(node)))

    def holding(self, nodes: Iterable[int]) -> Reading | None:
        """The block that holds some of the nodes, unless others lie in a layer outside."""
        owners = {node: self._of(node) for node in nodes}
        is_wider = any(node in self.side.layer_of and not owners[node] for node in owners)
        return None if is_wider else next(filter(None, owners.values()), None)

    def fed_by(self, nodes: list[int]) -> Reading | None:
        """The block that reads a mask or a table of positions, which no layer has made."""
        every_layer = range(len(self.side.analysis.layers))
        if any(at in self.side.layer_of for at in self.side.upstream(nodes, every_layer)):
            return None
        block = next(filter(None, map(self._of, self.side.downstream(nodes, every_layer))), None)
        return block if block and _differing(block) & _FED_FROM_OUTSIDE else None


def _may_follow(alignment: Alignment, reading: Reading, differing: set[str]) -> bool:
    """A new dropout rate or bias in the same block is an edit of its own."""
    statement = reading.statement
    if isinstance(statement, Settings):
        is_dropout = any(alignment.a.kind(node) is OpKind.DROPOUT for node in reading.edit.paired)
        return not is_dropout and (
            statement.resized or all(_setting_follows(item, differing) for item in statement.items)
        )
    if isinstance(statement, Layers):
        return "experts" in differing
    return isinstance(statement, OpsReplaced | Rewiring) and bool(differing & _SHAPING)


def _setting_follows(item: Setting, differing: set[str]) -> bool:
    if not isinstance(item, OpField):
        return isinstance(item, SpecDifference) and item.field in differing
    if "dropout" in item.field.name or item.field.name in ("rate", "epsilon"):
        return False
    if isinstance(item.field.before, float) or isinstance(item.field.after, float):
        return bool(differing & (_SCALED | {"rotary_base"}))
    return True

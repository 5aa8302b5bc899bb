"""Writes each frame's subtitle, which says what it holds while it is closed."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from tb_structview._analysis.results import Analysis, Block
from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._compare.copies import check_copies
from tb_structview._layer_specs import LayerKind, LayerSpec
from tb_structview._layer_wording import layer_title
from tb_structview._ops import OpKind
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.drawing.labels.frames import repeat_words
from tb_structview._views.drawing.labels.inventory import (
    MAX_LISTED_KINDS,
    Spec,
    inventory,
    spec_text,
)
from tb_structview._views.drawing.labels.ops import describe_ops, op_word
from tb_structview._wording import counted

# A block's box takes the colour of this kind of layer.
_BLOCK_COLOURS: dict[object, LayerKind] = dict.fromkeys(BlockKind, LayerKind.DENSE)
_BLOCK_COLOURS[BlockKind.ATTENTION] = LayerKind.ATTENTION
# In a file without weights, these stand for its layers.
_MAIN_OPS = (OpKind.CONV, OpKind.MATMUL, OpKind.CELL, OpKind.POOL)
_MIXING_OPS = (OpKind.SOFTMAX, OpKind.ATTENTION)
_RESIDUAL = "residual block"
_BRANCHING = "branching block"


def describe_contents(analysis: Analysis, root: DrawnBox) -> None:
    """Sets the subtitle of every frame, from the innermost out."""
    blocks_at = _blocks_by_frame(analysis, root)
    in_blocks = {op for block in analysis.blocks for op in block.ops}
    copy_notes = _copy_notes(analysis, root)
    # By layer, as outer frames should count them: a block counts once, under its first layer.
    specs: dict[DrawnBox, dict[int, Spec]] = {}
    joins: dict[DrawnBox | None, Counter[str]] = defaultdict(Counter)
    adapter_ranks: dict[DrawnBox, set[int]] = defaultdict(set)
    loops: dict[DrawnBox, list[DrawnBox]] = {}  # The longest chain of loops in loops.
    for box in reversed(list(root.walk())):
        inside = joins.pop(box, None) or Counter(_joins(analysis, box, in_blocks))
        if box.site is not None:
            own, *others = box.pieces[0].layers
            specs[box] = {own: analysis.sites[box.site].spec}
            specs[box].update({layer: analysis.layers[layer].spec for layer in others})
        elif box.children:
            specs[box] = dict(
                item for child in box.children for item in specs.pop(child, {}).items()
            )
        for block in blocks_at.get(box, ()):
            rest = {layer: spec for layer, spec in specs[box].items() if layer not in block.layers}
            spec: Spec = block.spec
            if block.spec.kind is BlockKind.ADAPTER:  # It is named after the layer that it adapts.
                spec = analysis.layers[block.layers[0]].spec
                for frame in (box, *box.ancestors()):
                    adapter_ranks[frame].add(block.spec.rank or 0)
            specs[box] = {block.layers[0]: spec, **rest}
        box.has_residual = _RESIDUAL in inside
        if inside:
            joins[box.parent].update(inside)
        if not box.children:
            continue
        inner = max((loops.pop(child, []) for child in box.children), key=len)
        loops[box] = [box, *inner] if box.kind == "loop" and box.layers else inner
        if box.kind == "repeat":
            parts = [repeat_words(box), box.children[0].subtitle]
        elif box.is_unused:
            parts = [box.note]
        elif box in copy_notes:
            parts = [box.note if box.kind == "scope" else "", copy_notes[box]]
        else:
            note = _nested_loops(loops[box]) if len(loops[box]) > 1 else box.note
            box.holds = _describe(analysis, box, list(specs[box].values()), inside)
            ranks = sorted(adapter_ranks.get(box, ())) if box.layer_kind else []
            parts = [note, box.holds, *(f"adapter of rank {rank or '?'}" for rank in ranks)]
        box.subtitle = " · ".join(filter(None, parts))


def _blocks_by_frame(analysis: Analysis, root: DrawnBox) -> dict[DrawnBox, list[Block]]:
    """Each block under the innermost box that holds it, the smaller blocks first.

    Attention goes by its query and its softmax, since BERT projects the output in another module.
    """
    leaves = (box for box in root.walk() if analysis.blocks)
    box_of = {op: box for box in leaves for piece in box.pieces for op in piece.ops}
    found = defaultdict(list)
    for block in sorted(analysis.blocks, key=lambda block: len(block.sites)):
        ops = [analysis.sites[site].anchor for site in block.sites]
        mixing = [op for op in block.ops if analysis.flow.kinds[op] in _MIXING_OPS]
        if block.spec.kind is BlockKind.ATTENTION and mixing:
            ops = [*ops[:1], *mixing]
        ways = [list(box_of[op].ancestors()) for op in ops if op in box_of]
        if ways:
            found[next(box for box in ways[0] if all(box in way for way in ways))].append(block)
    return found


def _copy_notes(analysis: Analysis, root: DrawnBox) -> dict[DrawnBox, str]:
    """For the frames that run a trained model once more. Only a checked one is called a copy."""
    checks = list(zip(analysis.copies[1:], check_copies(analysis), strict=True))
    notes = {}
    for frame in root.walk() if root.is_trained and len(root.layers) > 1 else ():
        if frame.is_trained or not frame.children:
            continue
        sites = {box.site for box in frame.walk() if box.site is not None} if checks else set()
        check = next((check for copy, check in checks if sites == set(copy.sites)), None)
        if check and not check.same_weights:
            notes[frame] = "copy with its own weights"
        elif check:
            notes[frame] = "copy of the model" if check.same_model else "differs from the model"
        elif frame.layers == root.layers:
            notes[frame] = "the model's layers again"
    return notes


def _without_norms(specs: Iterable[Spec]) -> list[Spec]:
    return [spec for spec in specs if spec.kind is not LayerKind.NORMALIZATION]


def name_ranges(root: DrawnBox) -> None:
    """Titles each group without a name by what it holds. Its first and last names go below."""
    for box in root.walk():
        if box.is_range:
            box.path = box.subtitle = box.title
            ops = [child for child in box.children if child.kind == "ops"]
            is_mostly_ops = box.layers and 2 * len(ops) > len(box.children)
            count = sum(len(piece.ops) for child in ops for piece in child.pieces)
            box.title = (
                f"{box.holds} · {counted(count, 'op')}" if is_mostly_ops else box.holds or box.title
            )


def _nested_loops(loops: list[DrawnBox]) -> str:
    if all(loop.count for loop in loops):
        return "loops " + " × ".join(f"{loop.count:,}" for loop in loops)
    return f"{len(loops)} nested loops"


def _describe(analysis: Analysis, frame: DrawnBox, specs: list[Spec], joins: Counter[str]) -> str:
    """Also sets `layer_kind` on a scope that amounts to one layer, such as a conv with its norm."""
    if not specs:
        return _describe_unweighted(analysis, frame) if frame.kind in ("scope", "section") else ""
    main = _without_norms(specs)
    kept = set(main)
    norms = [spec for spec in specs if isinstance(spec, LayerSpec) and spec not in kept]
    if len(main) == 1 and (len(norms) <= 1 or isinstance(main[0], BlockSpec)):
        kind = main[0].kind
        if frame.kind in ("scope", "step"):
            frame.layer_kind = _BLOCK_COLOURS.get(kind, kind).value
        words = (word for norm in norms for word in (layer_title(norm), norm.activation))
        return " · ".join([spec_text(main[0]), *filter(None, dict.fromkeys(words))])
    is_convolutional = all(spec.kind is LayerKind.CONVOLUTION for spec in main)
    return (_motif(frame, joins) if is_convolutional else "") + inventory(main or specs)


def _joins(analysis: Analysis, box: DrawnBox, in_blocks: set[int]) -> list[str]:
    """What a person would call each place in the box where paths meet.

    The sums inside a block, as of its rotary positions, are no residual connections.
    """
    found = []
    for piece in box.pieces if box.kind == "ops" else ():
        kind = analysis.flow.kinds[piece.anchor]
        if piece.anchor in in_blocks:
            continue
        if kind in (OpKind.ADD, OpKind.ADD_MANY) and len(piece.sources) > 1:
            found.append(_RESIDUAL)
        elif kind is OpKind.CONCAT and len(piece.sources) > 1:
            found.append(_BRANCHING if len(piece.sources) > 2 else "concatenation")
    return found


def _motif(frame: DrawnBox, joins: Counter[str]) -> str:
    """How convolutions are wired is what tells one such network from another."""
    if not joins:
        return ""
    # The branches of a branching block may fork and join in their turn.
    noun = _BRANCHING if _BRANCHING in joins else joins.most_common(1)[0][0]
    count = joins[noun]
    if count > 1:
        return f"{counted(count, noun)} · "
    if noun == _RESIDUAL:
        return "residual · "
    branches = max((len(piece.sources) for piece in frame.children[-1].pieces), default=0)
    return f"{branches} branches · " if branches > 1 else ""


def _describe_unweighted(analysis: Analysis, frame: DrawnBox) -> str:
    leaves = [box for box in frame.walk() if box.pieces]
    if all(box.kind in ("input", "output") for box in leaves):
        return counted(len(leaves), leaves[0].kind)
    ops = [op for box in leaves for piece in box.pieces for op in piece.ops]
    main = Counter(op_word(analysis, op) for op in ops if analysis.flow.kinds[op] in _MAIN_OPS)
    counts = [f"{count:,} {word}" for word, count in main.most_common(MAX_LISTED_KINDS)]
    description = " · ".join(counts) if main.total() > 1 else describe_ops(analysis, ops, [])
    if not frame.title:
        frame.title = description
        return counted(len(ops), "op")
    return description

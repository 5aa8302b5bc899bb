"""Writes each frame's subtitle, which says what it holds while it is closed."""

from collections import Counter, defaultdict

from tb_structview._analysis.results import Analysis
from tb_structview._layer_specs import LayerKind, LayerSpec
from tb_structview._layer_wording import layer_text, layer_title
from tb_structview._ops import OpKind
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.drawing.labels.frames import repeat_words
from tb_structview._views.drawing.labels.ops import describe_ops, is_attention, op_word
from tb_structview._wording import counted

_MAX_LISTED_KINDS = 3
# Query, key, value and output.
_MAX_PROJECTIONS = 4
# Attention may also hold norms, and a learned bias on its scores.
_BESIDE_PROJECTIONS = (LayerKind.NORMALIZATION, LayerKind.OTHER)

# One of these says more about a model than any number of dense layers.
_TELLING_FIRST = {LayerKind.RECURRENT: 0, LayerKind.ATTENTION: 1, LayerKind.CONVOLUTION: 2}
# In a file without weights, these stand for its layers.
_MAIN_OPS = (OpKind.CONV, OpKind.MATMUL, OpKind.CELL, OpKind.POOL)
_RESIDUAL = "residual block"
_BRANCHING = "branching block"


def describe_contents(analysis: Analysis, root: DrawnBox) -> None:
    """Sets the subtitle of every frame, from the innermost out."""
    # By layer, as outer frames should count them: an attention scope counts as one layer.
    specs: dict[DrawnBox, dict[int, LayerSpec]] = {}
    joins: dict[DrawnBox | None, Counter[str]] = defaultdict(Counter)
    loops: dict[DrawnBox, list[DrawnBox]] = {}  # The longest chain of loops in loops.
    for box in reversed(list(root.walk())):
        inside = joins.pop(box, None) or Counter(_joins(analysis, box))
        if inside:
            joins[box.parent].update(inside)
        box.has_residual = _RESIDUAL in inside
        if box.site is not None:
            sites = (analysis.sites[site] for site in (box.site, *box.pieces[0].other_sites))
            specs[box] = {site.layer: site.spec for site in sites}
        if not box.children:
            continue
        inner = max((loops.pop(child, []) for child in box.children), key=len)
        loops[box] = [box, *inner] if box.kind == "loop" and box.layers else inner
        held = {
            layer: spec for child in box.children for layer, spec in specs.pop(child, {}).items()
        }
        attention = _as_attention(analysis, box, held)
        specs[box], box.is_block = attention or held, bool(attention)
        if box.kind == "repeat":
            parts = [repeat_words(box), box.children[0].subtitle]
        elif box.is_unused:
            parts = [box.note]
        elif (
            root.is_trained
            and not box.is_trained
            and box.layers == root.layers
            and len(box.layers) > 1
        ):
            parts = [box.note if box.kind == "scope" else "", "copy of the model"]
        else:
            note = _nested_loops(loops[box]) if len(loops[box]) > 1 else box.note
            box.holds = _describe(analysis, box, list(specs[box].values()), inside)
            parts = [note, box.holds]
        box.subtitle = " · ".join(filter(None, parts))


def name_ranges(root: DrawnBox) -> None:
    """Titles each group without a name by what it holds. Its first and last names go below."""
    for box in root.walk():
        if box.is_range:
            box.path = box.subtitle = box.title
            box.title = box.holds or box.title


def _nested_loops(loops: list[DrawnBox]) -> str:
    if all(loop.count for loop in loops):
        return "loops " + " × ".join(f"{loop.count:,}" for loop in loops)
    return f"{len(loops)} nested loops"


def _describe(
    analysis: Analysis, frame: DrawnBox, specs: list[LayerSpec], joins: Counter[str]
) -> str:
    """Also sets `layer_kind` on a scope that amounts to one layer, such as a conv with its norm."""
    if not specs:
        return _describe_unweighted(analysis, frame) if frame.kind in ("scope", "section") else ""
    main = [spec for spec in specs if spec.kind is not LayerKind.NORMALIZATION]
    norms = [spec for spec in specs if spec.kind is LayerKind.NORMALIZATION]
    if len(main) == 1 and len(norms) <= 1:
        if frame.kind in ("scope", "step"):
            frame.layer_kind = main[0].kind.value
        words = [
            layer_text(main[0]),
            *(word for norm in norms for word in (layer_title(norm), norm.activation)),
        ]
        return " · ".join(filter(None, words))
    is_convolutional = all(spec.kind is LayerKind.CONVOLUTION for spec in main)
    return (_motif(frame, joins) if is_convolutional else "") + inventory(main or norms)


def _joins(analysis: Analysis, box: DrawnBox) -> list[str]:
    """What a person would call each place in the box where paths meet."""
    found = []
    for piece in box.pieces if box.kind == "ops" else ():
        kind = analysis.flow.kinds[piece.anchor]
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


def _as_attention(
    analysis: Analysis, frame: DrawnBox, specs: dict[int, LayerSpec]
) -> dict[int, LayerSpec]:
    """One spec for a scope of a few projections around attention's ops; else nothing."""
    main = [spec for spec in specs.values() if spec.kind not in _BESIDE_PROJECTIONS]
    are_projections = {spec.kind for spec in main} == {LayerKind.DENSE}
    if frame.kind not in ("scope", "step") or not are_projections or len(main) > _MAX_PROJECTIONS:
        return {}
    mixers = (b for b in frame.children if b.kind == "ops" or b.layer_kind == LayerKind.OTHER.value)
    pieces = [piece for box in mixers for piece in box.pieces]
    ops = [op for piece in pieces for op in piece.ops]
    if not is_attention([analysis.flow.kinds[op] for op in ops]):
        return {}
    return {min(specs): LayerSpec(LayerKind.ATTENTION, units=main[-1].units)}


def _describe_unweighted(analysis: Analysis, frame: DrawnBox) -> str:
    leaves = [box for box in frame.walk() if box.pieces]
    if all(box.kind in ("input", "output") for box in leaves):
        return counted(len(leaves), leaves[0].kind)
    ops = [op for box in leaves for piece in box.pieces for op in piece.ops]
    main = Counter(op_word(analysis, op) for op in ops if analysis.flow.kinds[op] in _MAIN_OPS)
    counts = [f"{count:,} {word}" for word, count in main.most_common(_MAX_LISTED_KINDS)]
    description = " · ".join(counts) if main.total() > 1 else describe_ops(analysis, ops, [])
    if not frame.title:
        frame.title = description
        return counted(len(ops), "op")
    return description


def inventory(specs: list[LayerSpec]) -> str:
    """Such as "GRU 200 · 4 Conv · 2 Dense"."""
    if len({layer_text(spec) for spec in specs}) == 1:
        return f"{len(specs)} × {layer_text(specs[0])}" if len(specs) > 1 else layer_text(specs[0])
    kinds: dict[str, list[LayerSpec]] = defaultdict(list)
    for spec in sorted(specs, key=lambda spec: _TELLING_FIRST.get(spec.kind, len(_TELLING_FIRST))):
        kinds[layer_title(spec)].append(spec)
    parts = []
    for word, (first, *others) in list(kinds.items())[:_MAX_LISTED_KINDS]:
        if others:
            parts.append(f"{len(others) + 1} {word}")
        else:
            parts.append(
                f"{word} {first.units}"
                if first.units and not (first.kernel or first.rows or first.heads)
                else word
            )
    return " · ".join(parts) + (" …" if len(kinds) > _MAX_LISTED_KINDS else "")

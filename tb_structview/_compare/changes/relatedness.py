"""Decides whether one model can be an edit of the other.

Any two models have some ops that match, and a list of edits between unrelated ones is invention.
The shares were chosen on all pairs of 60 test models, and on 250 pairs with a known edit.
"""

from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.matching.names import shared_names
from tb_structview._compare.side import Side

_ONE_IDEA = 2  # In edits: a new layer, and an input for it.
_FEW_EDITS = 6
_TINY = 3  # In layers. One that stays is then a fair part of the model.
_MOST = 0.75


def are_related(alignment: Alignment, edit_count: int) -> bool:
    a, b, pairs, layer_pairs = alignment.a, alignment.b, alignment.pairs, alignment.layer_pairs
    fewer, more = sorted(len(side.analysis.layers) for side in (a, b))
    paired_share = len(pairs) / max(len(a.form), len(b.form), 1)
    if fewer <= 1:  # The layers say too little.
        return edit_count <= _ONE_IDEA or paired_share >= _MOST
    names = shared_names(_layer_names(a), _layer_names(b))
    alike = [(x, y) for x, y in layer_pairs.items() if a.layer(x).spec.kind is b.layer(y).spec.kind]
    named = {x for x, y in alike if x in names[0] and names[0][x] == names[1].get(y)}
    equal = {x for x, y in alike if _sizes(a, x) == _sizes(b, y)}
    keeps_input = any(a.form.keys[n] == b.form.keys[pairs[n]] for n in a.form.inputs if n in pairs)
    # Any two models may have layers called `dense` and `dense_1`, so names need some support.
    if 2 * len(named) > fewer and (keeps_input or 2 * len(equal) > fewer or len(alike) == more):
        return True
    if 2 * len(named & equal) >= fewer:
        return True
    keeps_layers = 2 * len(named | equal) > fewer or (fewer <= _TINY and bool(named & equal))
    if keeps_layers and edit_count <= _ONE_IDEA:
        return True
    keeps_wiring = len(alike) == more and paired_share >= _MOST
    return edit_count <= _FEW_EDITS and (keeps_wiring or len(equal) >= _MOST * more)


def _layer_names(side: Side) -> dict[int, str]:
    return {index: "/".join(layer.path) for index, layer in enumerate(side.analysis.layers)}


def _sizes(side: Side, index: int) -> tuple[int | None, int | None]:
    layer = side.layer(index)
    return layer.spec.units, layer.parameters

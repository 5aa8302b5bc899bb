"""Decides whether one model can be an edit of the other. Any two have some ops that match."""

from tb_structview._compare.changes.groups import Group
from tb_structview._compare.matching.alignment import Alignment

_FEW_CHANGES = 2
_MIN_WEIGHTS_KEPT = 0.25
_MIN_OF_SMALLER_PAIRED = 0.9
_MIN_OF_LARGER_PAIRED = 0.6


def are_unrelated(alignment: Alignment, groups: list[Group]) -> bool:
    a, b, pairs = alignment.a, alignment.b, alignment.pairs
    counts = [len(side.analysis.layers) for side in (a, b)]
    replaced = sum(counts) - 2 * len(alignment.layer_pairs)
    if not (len(groups) > _FEW_CHANGES or (min(counts) > 1 and replaced > sum(counts) / 2)):
        return False
    weights = min(sum(map(side.is_weight, range(len(side.form)))) for side in (a, b))
    kept = sum(
        a.is_weight(node) and a.form.keys[node] == b.form.keys[pairs[node]] for node in pairs
    )
    if kept > max(1, _MIN_WEIGHTS_KEPT * weights):  # One equal bias is chance.
        return False
    smaller, larger = sorted((len(a.form), len(b.form)))
    return len(pairs) < min(_MIN_OF_SMALLER_PAIRED * smaller, _MIN_OF_LARGER_PAIRED * larger)

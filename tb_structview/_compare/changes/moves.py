"""Finds the layers that were taken out in one place and put in at another."""

from collections import defaultdict
from collections.abc import Iterable

from tb_structview._compare.matching.alignment import Alignment
from tb_structview._layer_specs import LayerKind


def moved_layers(alignment: Alignment, rewired: Iterable[int]) -> dict[int, list[int]]:
    """Each normalization of A with a new input and other readers, and the nodes that this rewires.

    A layer of another kind is what its neighbours are placed by, so it is they that moved.
    """
    a, b = alignment.a, alignment.b
    own: dict[int, list[int]] = defaultdict(list)
    left: dict[int, list[int]] = defaultdict(list)
    joined: dict[int, list[int]] = defaultdict(list)
    for node in rewired:
        before = {at for _, at in a.form.operands[node]}
        after = {alignment.reverse.get(at, -1) for _, at in b.form.operands[alignment.pairs[node]]}
        own_layer = a.layer_of.get(node)
        if own_layer is not None:
            own[own_layer].append(node)
        for readers, sources in ((left, before - after), (joined, after - before)):
            for layer in set(a.layers(sources)) - {own_layer}:
                readers[layer].append(node)
    return {
        layer: own[layer] + left[layer] + joined[layer]
        for layer in sorted(own)
        if joined[layer]
        and layer in alignment.layer_pairs
        and a.layer(layer).spec.kind is LayerKind.NORMALIZATION
    }

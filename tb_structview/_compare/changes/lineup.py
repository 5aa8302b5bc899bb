"""Lines up the layers of two graphs that cannot be compared op by op, by kind, size and order."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from tb_structview._analysis.results import Analysis, Layer
from tb_structview._compare.matching.pairs import one_to_one
from tb_structview._compare.results import Change
from tb_structview._layer_wording import layer_change_text, layer_text

# SequenceMatcher is quadratic in equal items. Past this many layers, they are paired in order.
_MAX_ALIGNED_LAYERS = 1500


def pair_layers(a: Analysis, b: Analysis) -> dict[int, int]:
    if a.graph.dialect.name > b.graph.dialect.name:
        # One fixed direction, so that swapping the sides mirrors the result.
        return {first: second for second, first in pair_layers(b, a).items()}
    sized = [[(x.spec.kind, x.spec.units) for x in side.layers] for side in (a, b)]
    pairs = dict(_common(*sized))
    last = (-1, -1)
    for end in [*pairs.items(), (len(a.layers), len(b.layers))]:
        starts = last[0] + 1, last[1] + 1
        kinds = [
            [kind for kind, _ in keys[start:stop]]
            for keys, start, stop in zip(sized, starts, end, strict=True)
        ]
        pairs.update((starts[0] + x, starts[1] + y) for x, y in _common(*kinds))
        last = end
    return dict(sorted(pairs.items()))


def _common(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    if max(len(a), len(b)) > _MAX_ALIGNED_LAYERS:
        yield from ((index, index) for index, key in enumerate(a[: len(b)]) if key == b[index])
        return
    for first, second, length in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks():
        yield from ((first + offset, second + offset) for offset in range(length))


def pair_anchors(a: Analysis, b: Analysis, layers: dict[int, int]) -> dict[int, int]:
    return one_to_one(
        (a.sites[first].anchor, b.sites[second].anchor)
        for layer, other in layers.items()
        for first, second in zip(a.layers[layer].sites, b.layers[other].sites, strict=False)
    )


def pair_variables(a: Analysis, b: Analysis, layers: dict[int, int]) -> dict[int, int]:
    """By size, since frameworks order a kernel's axes differently."""
    return one_to_one(
        (first, second)
        for layer, other in layers.items()
        for first in a.layers[layer].variables
        for second in b.layers[other].variables
        if a.variables[first].size == b.variables[second].size
    )


def layer_changes(a: Analysis, b: Analysis, layers: dict[int, int]) -> Iterator[Change]:
    reverse = {other: index for index, other in layers.items()}
    second_halves = _second_directions(a, b, layers)
    for index, layer in enumerate(a.layers):
        if index in second_halves:
            continue
        if index not in layers:
            message, ops = f"{layer.name} removed", _anchors(a, layer)
            yield Change(
                "model", "removed", message, layer_text(layer.spec), (layer.name,), ops_a=ops
            )
            continue
        other = b.layers[layers[index]]
        text = layer_change_text(layer.spec, other.spec)
        if text:
            message, names = f"{other.name}: {text}", ((layer.name,), (other.name,))
            anchors = _anchors(a, layer), _anchors(b, other)
            yield Change("model", "changed", message, layer_text(other.spec), *names, *anchors)
    paired = reverse.keys() | _second_directions(b, a, reverse)
    for index, layer in enumerate(b.layers):
        if index not in paired:
            message, ops = f"{layer.name} added", _anchors(b, layer)
            yield Change(
                "model", "added", message, layer_text(layer.spec), (), (layer.name,), ops_b=ops
            )


def _second_directions(side: Analysis, other: Analysis, layers: dict[int, int]) -> set[int]:
    """An op graph has a layer for each direction. Keras JSON and PyTorch have one for both."""
    found: set[int] = set()
    for index, partner in layers.items():
        spec = side.layers[index].spec
        if other.layers[partner].spec.bidirectional and not spec.bidirectional:
            beside = (at for at in (index - 1, index + 1) if 0 <= at < len(side.layers))
            spare = [at for at in beside if at not in layers and at not in found]
            found.update([at for at in spare if side.layers[at].spec == spec][:1])
    return found


def _anchors(analysis: Analysis, layer: Layer) -> tuple[int, ...]:
    return tuple(analysis.sites[site].anchor for site in layer.sites)

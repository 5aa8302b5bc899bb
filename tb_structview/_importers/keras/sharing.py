"""Tells which layers of the JSON are one object, and so share their weights.

`to_json` writes an object again wherever it is held, with no mark. Only its name can tell:

    dense = Dense(4)
    TimeDistributed(dense)(a), TimeDistributed(dense)(b)  # Both configs hold a layer "dense".
"""

import json
import re
from collections import defaultdict
from collections.abc import Hashable

from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.layers import Layer
from tb_structview._importers.keras.models import Site


class WrappedLayers:
    """Gives equal keys to the layers of one model that have one name and one config."""

    def __init__(self) -> None:
        self._holders: dict[Hashable, set[Layer]] = defaultdict(set)
        self._named_by_author: set[Hashable] = set()

    def key(self, held: Layer, holder: Layer, siblings: tuple[Site, ...]) -> Hashable:
        """`holder` is the model's own layer: `held` itself, or a wrapper around it."""
        if holder.rules.first_release or "name" not in held.config:
            return holder, held.name
        if held.shared_id is not None:
            return held.shared_id
        # A Bidirectional changes these two in the layer that it is given.
        name = re.sub("^(backward_)+", "", held.name)
        config = json.dumps(
            {**held.config, "name": name, "zero_output_for_mask": None}, sort_keys=True
        )
        key = id(siblings), held.class_name, config
        self._holders[key].add(holder)
        if not _is_automatic(name, held.class_name):
            self._named_by_author.add(key)
        return key

    def doubtful(self) -> set[Layer]:
        """Keras never makes up one name twice, but an author may give it to two layers."""
        groups = (self._holders[key] for key in self._named_by_author)
        return {holder for group in groups if len(group) > 1 for holder in group}


def _is_automatic(name: str, class_name: str) -> bool:
    stem = re.sub(r"_\d+$", "", name).replace("_", "")
    return stem == class_name.lower() or (stem, class_name) == ("model", "Functional")


def find_lookalikes(siblings: dict[Layer, tuple[Site, ...]]) -> dict[Layer, bool]:
    """Weighted layers that look like one in another model, and whether they may well be that one.

    `to_json` writes a layer that two nested models share in each of them.
    """
    first: dict[str, Layer] = {}
    reuse_names: dict[tuple[int, int], bool] = {}
    lookalikes = {}
    for layer, sites in siblings.items():
        known = first.setdefault(layer.name, layer)
        if known is not layer and _are_alike(known, layer):
            pair = (id(siblings[known]), id(sites))
            if pair not in reuse_names:
                reuse_names[pair] = _reuse_names(siblings[known], sites)
            lookalikes[layer] = not reuse_names[pair]
    return lookalikes


def _are_alike(a: Layer, b: Layer) -> bool:
    return (a.class_name, a.config, a.built_for) == (b.class_name, b.config, b.built_for)


def _reuse_names(a: tuple[Site, ...], b: tuple[Site, ...]) -> bool:
    """Whether two models look built by one function, which names its layers the same each time."""
    ours, theirs = ({site.layer.name: site.layer for site in sites} for sites in (a, b))
    common = ours.keys() & theirs.keys()
    if ours.keys() == theirs.keys() or len(common) == min(len(ours), len(theirs)) > 1:
        return True
    return any(
        ours[name].kind in catalog.WEIGHTLESS or not _are_alike(ours[name], theirs[name])
        for name in common
    )

"""Says which nodes may be paired, assuming that the names of layers can be trusted.

Nodes are placed by the deepest scope around them that both models have. If both models have
`encoder` and `decoder`, then `encoder/fc` is not `decoder/fc` renamed, however alike the two are.
"""

from typing import NamedTuple

from tb_structview._compare.matching.names import best_prefixes, scopes_of
from tb_structview._compare.side import Side
from tb_structview._names import last_part, parent_scope, without_numbers


class _Placement(NamedTuple):
    common_scope: str
    in_new_scope: bool  # It also lies in a scope that only one of the models has.
    sites: int  # Those of its layer; 0 if it is in none.
    extra_sites: int  # How many more than the other model's layer of that name has.


class CommonScopes:
    def __init__(self, a: Side, b: Side) -> None:
        self._sides = a, b
        paths = [["/".join(layer.path) for layer in side.analysis.layers] for side in (a, b)]
        self._prefixes = best_prefixes(*paths)
        self._paths = [
            [path[len(prefix) :] for path in side_paths]
            for side_paths, prefix in zip(paths, self._prefixes, strict=True)
        ]
        self._sites = [
            {
                path: layer.site_count
                for path, layer in zip(names, side.analysis.layers, strict=True)
            }
            for names, side in zip(self._paths, (a, b), strict=True)
        ]
        first, second = ({s for path in side for s in scopes_of(path)} for side in self._paths)
        self._in_both, self._in_one = first & second, first ^ second
        self.differ = bool(self._in_one)  # One model has a name that the other lacks.
        self._known: dict[tuple[int, str], tuple[str, bool]] = {}

    def is_named_in_both(self, layer: int) -> bool:
        """Whether B has a layer or scope with the name of this layer of A."""
        return self._paths[0][layer] in self._in_both

    def wrapped_layers(self, index: int) -> dict[int, str]:
        """Where one model has the layer `fc` and the other `fc/base_layer`: those, and "fc".

        Not by numbers: `0/0` may be in a new block that took the number of the layer `0`.
        """
        own, other = self._sites[index], self._sites[1 - index]
        holders = {parent_scope(path) for path in other.keys() - own.keys()}
        return {
            layer: name
            for layer, path in enumerate(self._paths[index])
            if path not in other
            for name in (path, parent_scope(path))
            if not last_part(name).isdigit()
            and (name in holders if name == path else name in other and name not in own)
        }

    def are_traded(self, node: int, other: int) -> bool:
        """Whether pairing them takes `k_proj` for `v_proj`, though both models have both.

        Numbers count only if none has shifted. Words never do shift.
        """
        scopes = self._place(0, node).common_scope, self._place(1, other).common_scope
        words = [(without_numbers(name) if self.differ else name).split("/") for name in scopes]
        return all(scopes) and any(a != b for a, b in zip(*words, strict=False))

    def agree(self, node: int, other: int) -> bool:
        if not self._in_both:
            return True
        mine, theirs = self._place(0, node), self._place(1, other)
        if mine.common_scope == theirs.common_scope:
            return True
        # One site of a shared layer may have been given weights of its own.
        for shared, copy in ((mine, theirs), (theirs, mine)):
            is_copy = copy.in_new_scope and not shared.in_new_scope
            if is_copy and 0 < copy.sites <= shared.extra_sites:
                return True
        if (mine.sites and theirs.sites) or mine.in_new_scope or theirs.in_new_scope:
            return False
        return not self.are_traded(node, other)

    def _place(self, index: int, node: int) -> _Placement:
        side = self._sides[index]
        layer = side.layer_of.get(node)
        if layer is None:
            path = parent_scope(side.name(node)).removeprefix(self._prefixes[index])
        else:
            path = self._paths[index][layer]
        if (index, path) not in self._known:
            scopes = list(scopes_of(path))
            common = max(self._in_both.intersection(scopes), key=len, default="")
            self._known[index, path] = common, not self._in_one.isdisjoint(scopes)
        common, in_new_scope = self._known[index, path]
        sites = 0 if layer is None else side.layer(layer).site_count
        return _Placement(common, in_new_scope, sites, sites - self._sites[1 - index].get(path, 0))

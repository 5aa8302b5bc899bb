"""Gives each site the unweighted ops that belong to it: reshapes, gates, its activation."""

from collections.abc import Container
from heapq import heappop, heappush

from tb_structview._analysis.layers.activations import SPELLED, activation_of
from tb_structview._analysis.layers.grouping import SiteDraft, group_applications
from tb_structview._analysis.layers.placement import Placement
from tb_structview._analysis.results import Flow, Loom, Model
from tb_structview._graph import OpGraph
from tb_structview._names import last_part, parent_scope, without_suffix
from tb_structview._ops import (
    ACTIVATIONS,
    ARITHMETIC,
    REARRANGEMENTS,
    ROUTING,
    SHAPE_READERS,
    SLICES,
    OpKind,
)

# More than the gates of any cell.
_MAX_GATE_OPS = 48
_CLIPS = frozenset({OpKind.CLIP, OpKind.MAXIMUM, OpKind.MINIMUM})
_GATE_KINDS = ARITHMETIC | SLICES | ACTIVATIONS | _CLIPS | {OpKind.DIV}
_HARD_SIGMOID_ENDS = ((OpKind.MAXIMUM, [OpKind.MINIMUM]), (OpKind.DIV, [OpKind.ACTIVATION]))
_CLIP_ENDS = frozenset({OpKind.CLIP, *(kind for kind, _ in _HARD_SIGMOID_ENDS)})
_SPELLING_KINDS = frozenset(
    {OpKind.ADD, OpKind.MUL, OpKind.NEG, OpKind.DIV, OpKind.POW, OpKind.ERF}
    | {OpKind.TANH, OpKind.SIGMOID, OpKind.ACTIVATION}
)
_MAX_SPELLING_OPS = 10
# These are no part of a layer, even inside its scope.
_STANDALONE = frozenset({OpKind.POOL, OpKind.NORM, OpKind.RESIZE, OpKind.DROPOUT})


def find_sites(
    graph: OpGraph,
    flow: Flow,
    model: Model,
    placement: Placement,
    looms: tuple[Loom, ...],
) -> list[SiteDraft]:
    sites, open_sites = group_applications(graph, flow, model, placement)
    claims = _Claims(graph, flow, model, sites)
    # A scope that also holds other layers does not own every op named under it.
    paths = [draft.name.split("/") for draft in placement.drafts]
    parents = {"/".join(path[:end]) for path in paths for end in range(1, len(path))}
    scopes = {}
    for site in sites:
        claims.take_between(site, open_sites)
        name = placement.drafts[site.layer].name
        if name not in parents and (scope := _call_scope(graph, site, name)):
            scopes[site] = scope
    for site, scope in scopes.items():
        claims.take_sources(site, scope, REARRANGEMENTS)
    for site in sites:
        if site.applications[0] not in graph.declared_layers:
            claims.take_joins_and_gates(site)
    for site, scope in scopes.items():
        claims.take_followers(site, scope)
    for site, scope in scopes.items():
        claims.take_sources(site, scope, None)
    for block in (block for loom in looms for depth in loom.depths for block in depth):
        claims.take_block(block.ops)
    for site in sites:
        claims.take_activation(site)
        claims.take_weight_ops(site)
        site.ops.sort(key=flow.rank.__getitem__)
    return sorted(sites, key=lambda site: flow.rank[site.applications[-1]])


def _call_scope(graph: OpGraph, site: SiteDraft, layer_name: str) -> str | None:
    """The name scope that the layer made for this call, if it made one."""
    wanted = last_part(layer_name)
    scope = parent_scope(graph.names[site.applications[0]])
    while scope:
        if wanted in (part := last_part(scope), without_suffix(part)):
            return f"{scope}/"
        scope = parent_scope(scope)
    return None


class _Claims:
    """Gives unweighted ops to sites. Each op goes to one site, and no site feeds itself."""

    def __init__(
        self,
        graph: OpGraph,
        flow: Flow,
        model: Model,
        sites: list[SiteDraft],
    ) -> None:
        self._graph, self._flow, self._model, self._depths = graph, flow, model, model.depths
        self._in_model = model.op_set
        self._owner: dict[int, SiteDraft] = {}
        self._free = model.varying.difference(
            flow.ops_of(ROUTING), (entry.tensor.op for entry in model.inputs)
        )
        for site in sites:
            self._take(site, site.applications)

    def _take(self, site: SiteDraft, ops: list[int]) -> None:
        site.ops += ops
        for op in ops:
            self._free.discard(op)
            self._owner[op] = site

    def _is_free_for(self, site: SiteDraft, op: int) -> bool:
        region_of = self._graph.region_of
        return op in self._free and region_of.get(op) == region_of.get(site.applications[0])

    def _is_plain(self, op: int, scope: str) -> bool:
        """False for a pooling, dropout or the like, which gets a box of its own."""
        is_dropout = "dropout" in self._graph.names[op][len(scope) :]
        return not (is_dropout or self._flow.kinds[op] in _STANDALONE)

    def _users(self, op: int) -> list[int]:
        return [user for user in self._flow.consumers[op] if user in self._in_model]

    def _followers(
        self, site: SiteDraft, kinds: Container[OpKind] | None, scope: str, most: int
    ) -> list[int]:
        """Unclaimed ops made from the site's values, and from nothing that is computed after it.

        With no `kinds`, any plain op will do.
        """
        flow, depths, free, names = self._flow, self._depths, self._free, self._graph.names
        rank, region_of = flow.rank, self._graph.region_of
        pending = [rank[user] for op in site.ops for user in flow.consumers[op] if user in free]
        if not pending:
            return []
        pending.sort()
        depth = max(map(depths.__getitem__, site.applications))
        region = region_of.get(site.applications[0])
        inside = set(site.ops)
        found: list[int] = []
        while pending and len(found) < most:
            op = flow.order[heappop(pending)]
            if (
                op in inside
                or not (flow.kinds[op] in kinds if kinds else self._is_plain(op, scope))
                or region_of.get(op) != region
                or not names[op].startswith(scope)
            ):
                continue
            for source in flow.inputs[op]:
                if source not in inside and depths.get(source, 0) >= depth:
                    break
            else:
                inside.add(op)
                found.append(op)
                for user in flow.consumers[op]:
                    if user in free:
                        heappush(pending, rank[user])
        return found

    def take_between(self, site: SiteDraft, open_sites: dict[int, list[SiteDraft]]) -> None:
        pending = site.applications[1:]
        while pending:
            for source in self._flow.inputs[pending.pop()]:
                if source in self._free and any(
                    s.root() is site for s in open_sites.get(source, ())
                ):
                    self._take(site, [source])
                    pending.append(source)

    def take_joins_and_gates(self, site: SiteDraft) -> None:
        """Takes, by wiring alone, a cell's gates or else the sum that joins the site's branches."""
        flow = self._flow
        followers = self._followers(site, _GATE_KINDS, "", _MAX_GATE_OPS)
        kinds = [self._kind_in_cell(op) for op in site.ops + followers]
        is_cut = not SLICES.isdisjoint(kinds)
        gates = kinds.count(OpKind.SIGMOID)
        if (gates >= 2 and OpKind.MUL in kinds) or (gates and is_cut and OpKind.TANH in kinds):
            site.gates = kinds
            self._take(site, followers)
            self.take_sources(site, "", [OpKind.CONCAT])
            return
        inside = set(site.ops)
        for count, op in enumerate(followers if len(site.applications) > 1 else (), start=1):
            if flow.kinds[op] not in ARITHMETIC:
                return
            if len(inside.intersection(flow.inputs[op])) > 1:
                # The x·x in a gelu joins no branches.
                if not self._spelled_activation(site, site.applications[-1]):
                    self._take(site, followers[:count])
                return
            inside.add(op)

    def _kind_in_cell(self, op: int) -> OpKind:
        """A hard sigmoid is a gate too: `clip(0.2 * x + 0.5, 0, 1) * c`, `relu6(x + 3) / 6 * c`."""
        flow, varying = self._flow, self._model.varying
        if (kind := flow.kinds[op]) not in _CLIP_ENDS:
            return kind
        sources = [flow.kinds[source] for source in flow.inputs[op] if source in varying]
        is_clipped = kind is OpKind.CLIP or (kind, sources) in _HARD_SIGMOID_ENDS
        is_gate = is_clipped and any(flow.kinds[user] is OpKind.MUL for user in flow.consumers[op])
        return OpKind.SIGMOID if is_gate else kind

    def take_followers(self, site: SiteDraft, scope: str) -> None:
        self._take(site, self._followers(site, None, scope, len(self._free)))

    def take_sources(self, site: SiteDraft, scope: str, kinds: Container[OpKind] | None) -> None:
        """Ops in the layer's own scope that feed nothing but the site."""
        flow, names = self._flow, self._graph.names
        pending = list(site.ops)
        while pending:
            for source in flow.inputs[pending.pop()]:
                if (
                    source in self._free
                    and (flow.kinds[source] in kinds if kinds else self._is_plain(source, scope))
                    and self._is_free_for(site, source)
                    and names[source].startswith(scope)
                    and all(
                        self._owner.get(user) is site or flow.kinds[user] in SHAPE_READERS
                        for user in self._users(source)
                    )
                ):
                    self._take(site, [source])
                    pending.append(source)

    def take_block(self, ops: tuple[int, ...]) -> None:
        """A Loom block with one layer is that layer."""
        owners = {self._owner[op] for op in ops if op in self._owner}
        if len(owners) == 1:
            site = owners.pop()
            self._take(site, [op for op in ops if self._is_free_for(site, op)])

    def take_activation(self, site: SiteDraft) -> None:
        flow = self._flow
        last = max(site.ops, key=flow.rank.__getitem__)
        users = [op for op in self._users(last) if flow.kinds[op] not in SHAPE_READERS]
        declared = self._graph.declared_layers.get(site.applications[0])
        is_activated = site.gates or (declared and declared.spec.activation)
        if is_activated or flow.kinds[last] in ACTIVATIONS:
            return
        if len(users) > 1:
            self._take(site, self._spelled_activation(site, last))
        elif users and flow.kinds[users[0]] in ACTIVATIONS:
            self._take(site, users if self._is_free_for(site, users[0]) else [])

    def _spelled_activation(self, site: SiteDraft, last: int) -> list[int]:
        """gelu and swish are several ops, which read the site's result alone and meet in one."""
        flow, varying = self._flow, self._model.varying
        followers = self._followers(site, _SPELLING_KINDS, "", _MAX_SPELLING_OPS)
        inside = {last}
        for count, op in enumerate(followers, start=1):
            if not varying.intersection(flow.inputs[op]) <= inside:
                break
            readers = {user for source in inside for user in self._users(source)}
            inside.add(op)
            if readers <= inside and activation_of(self._graph, flow, followers[:count]) in SPELLED:
                return followers[:count] if flow.kinds[op] is OpKind.MUL else []
        return []

    def take_weight_ops(self, site: SiteDraft) -> None:
        """Casts, transposes and arithmetic on weights that only this site uses."""
        flow, weighted = self._flow, self._model.weighted
        pending = list(site.applications)
        while pending:
            for source in flow.inputs[pending.pop()]:
                if (
                    source in weighted
                    and flow.kinds[source] is not OpKind.VARIABLE
                    and source not in self._owner
                    and self._graph.region_of.get(source) == self._graph.region_of.get(site.ops[0])
                    and all(self._owner.get(user) is site for user in self._users(source))
                ):
                    self._take(site, [source])
                    pending.append(source)

"""Decides which applications of a layer's weights make up one site.

A dense layer's MatMul and BiasAdd are two applications. Each starts as a site of its own, and two
are merged where their results meet, until the site has used each of the layer's weights.
"""

from dataclasses import dataclass, field

from tb_structview._analysis.layers.placement import Placement
from tb_structview._analysis.results import Flow, Model
from tb_structview._graph import OpGraph
from tb_structview._ops import ROUTING, OpKind

# Bounds the unfinished sites tracked for one value, since a residual stream could hold many.
_MAX_OPEN_SITES = 4


@dataclass(eq=False)
class SiteDraft:
    layer: int
    applications: list[int]
    uses: dict[int, int]  # How many of its applications read each weight.
    ops: list[int] = field(default_factory=list)
    gates: list[OpKind] = field(default_factory=list)  # The kinds of a gated cell's ops.
    merged_into: "SiteDraft | None" = None

    def root(self) -> "SiteDraft":
        site = self
        while site.merged_into is not None:
            site = site.merged_into
        return site

    def absorb(self, other: "SiteDraft") -> None:
        self.applications += other.applications
        for weight, count in other.uses.items():
            self.uses[weight] = self.uses.get(weight, 0) + count
        other.merged_into = self


def group_applications(
    graph: OpGraph, flow: Flow, model: Model, placement: Placement
) -> tuple[list[SiteDraft], dict[int, list[SiteDraft]]]:
    """The sites, and for each op the unfinished sites that its value came from."""
    # For each layer, how often a finished site uses each weight.
    quotas = [
        {weight: -(-count // draft.site_count) for weight, count in draft.uses.items()}
        for draft in placement.drafts
    ]
    sites: list[SiteDraft] = []
    open_sites: dict[int, list[SiteDraft]] = {}
    open_ops = open_sites.keys()
    for op in model.ops:
        layer = placement.layer_of.get(op)
        if layer is None and open_ops.isdisjoint(flow.inputs[op]):
            continue
        if op not in model.varying or (layer is None and flow.kinds[op] in ROUTING):
            continue
        arriving = [site.root() for s in flow.inputs[op] for site in open_sites.get(s, ())]
        if layer is not None:
            own = [weight for weight in placement.weights_of[op] if weight in quotas[layer]]
            sites.append(SiteDraft(layer, [op], dict.fromkeys(own, 1)))
            arriving.append(sites[-1])
        distinct = _merge(graph, arriving, quotas) if len(arriving) > 1 else arriving
        if layer is not None:
            del distinct[1:]  # No other site continues past an application.
        unfinished = [site for site in reversed(distinct) if site.uses != quotas[site.layer]]
        if unfinished:
            open_sites[op] = unfinished
    roots = [site for site in sites if site.merged_into is None]
    for site in roots:
        site.applications.sort(key=flow.rank.__getitem__)
    return roots, open_sites


def _merge(
    graph: OpGraph, arriving: list[SiteDraft], quotas: list[dict[int, int]]
) -> list[SiteDraft]:
    """Merges the sites that fit together, and returns those that remain, the latest first."""
    distinct: list[SiteDraft] = []
    for site in reversed(list(dict.fromkeys(arriving))[-_MAX_OPEN_SITES:]):
        for other in distinct:
            if _fit_together(graph, other, site, quotas[site.layer]):
                other.absorb(site)
                break
        else:
            distinct.append(site)
    return distinct


def _fit_together(
    graph: OpGraph, first: SiteDraft, second: SiteDraft, quota: dict[int, int]
) -> bool:
    region_of = graph.region_of
    return (
        first.layer == second.layer
        and region_of.get(first.applications[0]) == region_of.get(second.applications[0])
        and all(first.uses.get(weight, 0) + n <= quota[weight] for weight, n in second.uses.items())
    )

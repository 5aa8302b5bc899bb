"""Finds the layers: groups the weights, finds the sites that apply them, and names what each is."""

from collections.abc import Iterable

from tb_structview._analysis.layers.grouping import SiteDraft
from tb_structview._analysis.layers.placement import LayerDraft, Placement, place_weights
from tb_structview._analysis.layers.recognition import SiteFacts, describe_site
from tb_structview._analysis.layers.sites import find_sites
from tb_structview._analysis.results import Flow, Layer, Loom, Model, Site, Variable
from tb_structview._graph import OpGraph, VariableRole, known_sum
from tb_structview._layer_specs import LayerKind, LayerSpec
from tb_structview._names import parent_scope


def find_layers(
    graph: OpGraph,
    flow: Flow,
    model: Model,
    variables: tuple[Variable, ...],
    variable_of: dict[int, int],
    looms: tuple[Loom, ...],
) -> tuple[tuple[Layer, ...], tuple[Site, ...]]:
    placement = place_weights(graph, flow, model, variables, variable_of)
    drafts = find_sites(graph, flow, model, placement, looms)
    builder = _Builder(graph, flow, model, variables, placement)
    sites = tuple(map(builder.site, drafts))
    site_of = {op: index for index, draft in enumerate(drafts) for op in draft.applications}
    layers = []
    for layer in placement.drafts:
        own = sorted({site_of[op] for op in layer.applications})
        main = max(own, key=lambda i: (builder.largest(drafts[i].uses), len(drafts[i].uses)))
        layers.append(builder.layer(layer, sites[main].spec, {i: sites[i] for i in own}))
    return tuple(layers), sites


class _Builder:
    """Finishes the drafts of sites and layers."""

    def __init__(
        self,
        graph: OpGraph,
        flow: Flow,
        model: Model,
        variables: tuple[Variable, ...],
        placement: Placement,
    ) -> None:
        self._graph, self._flow, self._model = graph, flow, model
        self._variables, self._placement = variables, placement
        self._size = [variable.size or 0 for variable in variables].__getitem__
        self._state: dict[str, list[int]] = {}  # Moving statistics and the like, by scope.
        for index, variable in enumerate(variables):
            if variable.role is VariableRole.STATE and (scope := parent_scope(variable.name)):
                self._state.setdefault(scope, []).append(index)

    def largest(self, weights: Iterable[int]) -> int:
        return max(map(self._size, weights))

    def site(self, draft: SiteDraft) -> Site:
        variables, placement, model = self._variables, self._placement, self._model
        name = placement.drafts[draft.layer].name
        anchor = max(draft.applications, key=lambda op: self.largest(placement.weights_of[op]))
        weights = sorted(draft.uses, key=self._size, reverse=True)
        shapes = [variables[weight].shape for weight in weights]
        has_state = shapes[0] in [variables[index].shape for index in self._state.get(name, ())]
        facts = SiteFacts(
            name, draft.ops, anchor, draft.gates, shapes, has_state, model.applications
        )
        spec = describe_site(self._graph, self._flow, facts)
        return Site(draft.layer, tuple(draft.ops), anchor, spec, model.depths[anchor])

    def layer(self, draft: LayerDraft, spec: LayerSpec, sites: dict[int, Site]) -> Layer:
        count = draft.site_count
        if spec.kind is LayerKind.NORMALIZATION:
            count = min(count, _places(self._graph, [site.anchor for site in sites.values()]))
        path = tuple(draft.name.split("/"))
        return Layer(
            name=self._graph.dialect.scope_separator.join(path),
            path=path,
            spec=spec,
            variables=(*draft.uses, *self._state.get(draft.name, ())),
            parameters=known_sum(self._variables[weight].size for weight in draft.uses),
            sites=tuple(sites),
            site_count=count,
        )


def _places(graph: OpGraph, anchors: list[int]) -> int:
    """A batch norm's training and inference branches are one place."""
    places = set()
    for op in anchors:
        region = graph.regions[graph.region_of[op]] if op in graph.region_of else None
        places.add(("cond", region.parent) if region and region.kind == "branch" else ("op", op))
    return len(places)

"""Puts placed weights and found sites together as the model's layers."""

from tb_structview._analysis.layers.forms import SiteFacts, describe_site
from tb_structview._analysis.layers.placement import place_weights
from tb_structview._analysis.layers.sites import find_sites
from tb_structview._analysis.results import Flow, Layer, Loom, Model, Site, Variable
from tb_structview._graph import LayerKind, OpGraph, VariableRole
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
    state: dict[str, list[int]] = {}
    for index, variable in enumerate(variables):
        if variable.role is VariableRole.STATE and parent_scope(variable.name):
            state.setdefault(parent_scope(variable.name), []).append(index)

    def size(weight: int) -> int:
        return variables[weight].size or 0

    sites = []
    for draft in drafts:
        name = placement.drafts[draft.layer].name
        anchor = max(draft.applications, key=lambda op: max(map(size, placement.weights_of[op])))
        shapes = [variables[weight].shape for weight in sorted(draft.uses, key=size, reverse=True)]
        has_state = any(variables[index].shape == shapes[0] for index in state.get(name, ()))
        facts = SiteFacts(
            name, draft.ops, anchor, draft.gates, shapes, has_state, model.applications
        )
        sites.append(
            Site(
                draft.layer,
                tuple(draft.ops),
                anchor,
                describe_site(graph, flow, facts),
                model.depths[anchor],
            )
        )

    site_of = {op: index for index, draft in enumerate(drafts) for op in draft.applications}
    layers = []
    for layer in placement.drafts:
        own = sorted({site_of[op] for op in layer.applications})
        main = max(own, key=lambda index: max(map(size, drafts[index].uses)))
        form = sites[main].form
        sizes = [variables[weight].size for weight in layer.uses]
        count = layer.site_count
        if form.kind is LayerKind.NORMALIZATION:
            count = min(count, _places(graph, [sites[index].anchor for index in own]))
        path = tuple(layer.name.split("/"))
        layers.append(
            Layer(
                name=graph.scope_separator.join(path),
                path=path,
                form=form,
                variables=(*layer.uses, *state.get(layer.name, ())),
                parameters=None if None in sizes else sum(filter(None, sizes)),
                sites=tuple(own),
                site_count=count,
            )
        )
    return tuple(layers), tuple(sites)


def _places(graph: OpGraph, anchors: list[int]) -> int:
    """A batch norm's training and inference branches are one place."""
    places = set()
    for op in anchors:
        region = graph.regions[graph.region_of[op]] if op in graph.region_of else None
        places.add(("cond", region.parent) if region and region.kind == "branch" else ("op", op))
    return len(places)

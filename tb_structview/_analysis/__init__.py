"""Finds the model in an op graph. `analyse` lists the passes in their order."""

from tb_structview._analysis import op_tables
from tb_structview._analysis.dependence import data_ops, find_dependence, input_ops
from tb_structview._analysis.findings import list_findings
from tb_structview._analysis.flow import build_flow
from tb_structview._analysis.layering import build_layers
from tb_structview._analysis.layers import place_weights
from tb_structview._analysis.looms import find_looms
from tb_structview._analysis.loops import find_loops
from tb_structview._analysis.model import Bounds, find_model
from tb_structview._analysis.repeats import find_repeats
from tb_structview._analysis.results import Analysis
from tb_structview._analysis.roles import assign_roles
from tb_structview._analysis.scope import ops_under, variables_used
from tb_structview._analysis.sites import find_sites, layer_depths
from tb_structview._analysis.training import find_training
from tb_structview._analysis.variables import find_variables
from tb_structview._graph import OpGraph, VariableRole

_WEIGHT_ROLES = (VariableRole.TRAINABLE, VariableRole.FROZEN)
_FOLD_CAVEAT = (
    "A Fold graph does not record which block feeds which. Those edges are inferred from shapes."
)


def analyse(graph: OpGraph, scope: str | None = None) -> Analysis:
    inside = ops_under(graph, scope) if scope else None
    flow, looms = find_looms(graph, build_flow(graph))
    inputs = input_ops(graph, flow)
    training = find_training(graph, flow, inputs)
    data = data_ops(flow, inputs, training.backward)
    variables = find_variables(graph, flow, training, data)

    aside = training.backward.union(flow.ops_of(op_tables.HOUSEKEEPING))
    weights = {
        op for variable in variables if variable.role in _WEIGHT_ROLES for op in variable.ops
    }
    dependence = find_dependence(graph, flow, data, weights, aside)
    outputs = graph.outputs and tuple(flow.origin(graph, output) for output in graph.outputs)
    bounds = Bounds(inputs, aside, training.backward, outputs, bool(training.gradients))
    found = find_model(graph, flow, bounds, dependence, inside)
    model = found.model
    loops = find_loops(graph, flow, training.backward, inside)
    if inside is not None:
        variables = variables_used(variables, model)
        looms = tuple(loom for loom in looms if not inside.isdisjoint(loom.wiring))

    variable_of = {op: index for index, variable in enumerate(variables) for op in variable.ops}
    placement = place_weights(graph, flow, model, found.applications, variables, variable_of)
    depths = layer_depths(flow, model, found.applications)
    site_drafts = find_sites(graph, flow, model, placement, looms, depths)
    layers, sites = build_layers(graph, flow, placement, site_drafts, variables, depths)
    repeats = find_repeats(graph, flow, model, layers, sites, looms, depths)
    return Analysis(
        graph=graph,
        flow=flow,
        roles=assign_roles(graph, flow, found, training, looms, inputs),
        model=model,
        variables=variables,
        variable_of=variable_of,
        layers=layers,
        sites=sites,
        site_of={op: index for index, site in enumerate(sites) for op in site.ops},
        loops=loops,
        looms=looms,
        repeats=repeats,
        findings=list_findings(
            graph, flow, model, variables, layers, sites, looms, repeats, training
        ),
        optimizers=training.optimizers,
        caveats=graph.caveats + ((_FOLD_CAVEAT,) if looms else ()),
    )

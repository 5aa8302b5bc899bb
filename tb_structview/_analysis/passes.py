"""Runs the passes in their order."""

from dataclasses import replace

from tb_structview._analysis.dependence import data_ops, find_dependence, input_ops
from tb_structview._analysis.findings.listing import list_findings
from tb_structview._analysis.flow import build_flow
from tb_structview._analysis.layers.assembly import find_layers
from tb_structview._analysis.looms.decoding import find_looms
from tb_structview._analysis.loops import find_loops
from tb_structview._analysis.model.boundary import find_model
from tb_structview._analysis.model.forward import find_forward_pass
from tb_structview._analysis.model.replicas import find_replicas
from tb_structview._analysis.repeats.listing import find_repeats
from tb_structview._analysis.results import Analysis
from tb_structview._analysis.roles import assign_roles
from tb_structview._analysis.scope import ops_under, variables_used
from tb_structview._analysis.training.backward import find_training
from tb_structview._analysis.variables import find_variables
from tb_structview._graph import OpGraph

_FOLD_CAVEAT = (
    "A Fold graph does not record which block feeds which. Those edges are inferred from shapes."
)


def analyse(graph: OpGraph, scope: str | None = None) -> Analysis:
    inside = ops_under(graph, scope) if scope else None
    flow, looms = find_looms(graph, build_flow(graph))
    inputs = input_ops(graph, flow)
    training = find_training(graph, flow, inputs)
    data = data_ops(flow, inputs, training.aside)
    variables = find_variables(graph, flow, training, data)
    dependence = find_dependence(graph, flow, data, variables, training.aside)
    forward = find_forward_pass(graph, flow, inputs, training, dependence, inside)
    model, loss_ops = find_model(forward)
    if replicas := find_replicas(graph, flow, model):
        model, loss_ops = find_model(forward.without(replicas))
    if inside is not None:
        variables = variables_used(variables, model)
        looms = tuple(loom for loom in looms if not inside.isdisjoint(loom.wiring))
    variable_of = {op: index for index, variable in enumerate(variables) for op in variable.ops}
    layers, sites = find_layers(graph, flow, model, variables, variable_of, looms)
    analysis = Analysis(
        graph=graph,
        flow=flow,
        roles=assign_roles(graph, flow, model, loss_ops, replicas, training, looms, inputs),
        model=model,
        variables=variables,
        variable_of=variable_of,
        layers=layers,
        sites=sites,
        site_of={op: index for index, site in enumerate(sites) for op in site.ops},
        loops=find_loops(graph, flow, training.backward, inside),
        looms=looms,
        repeats=(),
        findings=(),
        optimizers=training.optimizers,
        caveats=graph.caveats + ((_FOLD_CAVEAT,) if looms else ()),
        scope=scope,
    )
    analysis = replace(analysis, repeats=find_repeats(analysis))
    return replace(analysis, findings=list_findings(analysis))

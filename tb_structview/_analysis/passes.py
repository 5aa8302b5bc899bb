"""Runs the passes in their order. One that fails costs only its own result."""

from dataclasses import replace
from functools import partial

from tb_structview._analysis.copies import find_copies
from tb_structview._analysis.dependence import data_ops, find_dependence
from tb_structview._analysis.findings.listing import list_findings
from tb_structview._analysis.flow import build_flow
from tb_structview._analysis.guard import attempt
from tb_structview._analysis.layers.assembly import find_layers
from tb_structview._analysis.looms.decoding import find_looms
from tb_structview._analysis.loops import find_loops
from tb_structview._analysis.model.additions import complete_model
from tb_structview._analysis.model.boundary import every_op, find_model
from tb_structview._analysis.model.forward import ForwardPass, find_forward_pass
from tb_structview._analysis.model.inputs import input_ops, through_inner_datasets
from tb_structview._analysis.model.replicas import find_replicas
from tb_structview._analysis.repeats.listing import find_repeats
from tb_structview._analysis.results import Analysis, Model, Role, Variable
from tb_structview._analysis.roles import assign_roles
from tb_structview._analysis.scope import ROOT_SCOPE, ops_beside_copies, ops_under, variables_used
from tb_structview._analysis.training.backward import Training, find_training
from tb_structview._analysis.unseen import find_gaps
from tb_structview._analysis.variables import find_variables
from tb_structview._graph import OpGraph


def analyse(graph: OpGraph, scope: str | None = None, *, first_release: bool = False) -> Analysis:
    """`first_release` leaves out the rules that have since brought more ops into the model."""
    inside = None
    if scope == ROOT_SCOPE:
        inside = ops_beside_copies(analyse(graph))
    elif scope:
        inside = ops_under(graph, scope)
    warnings = list(graph.warnings)
    run = partial(attempt, warnings)

    # The data flow, and what trains it.
    plain = build_flow(graph)
    flow, looms = run("the Looms", lambda: find_looms(graph, plain), lambda: (plain, ()))
    if not first_release:
        flow = through_inner_datasets(graph, flow)
    inputs = input_ops(graph, flow)
    training = run(
        "what is training", lambda: find_training(graph, flow, inputs, first_release), Training
    )
    data = data_ops(flow, inputs, training.aside)
    variables: tuple[Variable, ...] = run(
        "the variables", lambda: find_variables(graph, flow, training, data, first_release), tuple
    )

    # The model, and the role of every other op.
    dependence = find_dependence(graph, flow, data, variables, training.aside)
    serving = graph.serving and not first_release
    forward = find_forward_pass(graph, flow, inputs, training, dependence, inside, serving)
    model, loss_ops, replicas = run(
        "where the model ends",
        lambda: _separate(forward, training, first_release),
        lambda: (every_op(forward), set[int](), set[int]()),
    )
    if inside is not None:
        variables = variables_used(variables, model)
        looms = tuple(loom for loom in looms if not inside.isdisjoint(loom.wiring))
    roles = run(
        "the ops' roles",
        lambda: assign_roles(graph, flow, model, loss_ops, replicas, training, looms, inputs, data),
        lambda: [Role.MODEL] * len(graph),
    )

    # Its layers, and what is read from those.
    variable_of = {op: index for index, variable in enumerate(variables) for op in variable.ops}
    layers, sites = run(
        "the layers",
        lambda: find_layers(graph, flow, model, variables, variable_of, looms),
        lambda: ((), ()),
    )
    found = Analysis(
        graph=graph,
        flow=flow,
        roles=roles,
        model=model,
        variables=variables,
        variable_of=variable_of,
        layers=layers,
        sites=sites,
        site_of={op: index for index, site in enumerate(sites) for op in site.ops},
        loops=run("the loops", lambda: find_loops(graph, flow, training.backward, inside), tuple),
        looms=looms,
        optimizers=training.optimizers,
        scope=scope,
    )
    found = replace(
        found,
        repeats=run("the repeats", lambda: find_repeats(found), tuple),
        copies=run("the copies of the model", lambda: find_copies(found), tuple),
        unseen=find_gaps(found),
    )
    found = replace(found, findings=run("the findings", lambda: list_findings(found), tuple))
    if len(warnings) > len(graph.warnings):
        found = replace(found, graph=replace(graph, warnings=tuple(warnings)))
    return found


def _separate(
    forward: ForwardPass, training: Training, first_release: bool
) -> tuple[Model, set[int], set[int]]:
    """The model, the ops of its loss, and those of its replicas on other devices."""
    model, loss_ops = find_model(forward)
    if replicas := find_replicas(forward.graph, forward.flow, model, not first_release):
        forward = forward.without(replicas)
        model, loss_ops = find_model(forward)
    if not first_release:
        model = complete_model(forward, training, model, loss_ops)
    return model, loss_ops.difference(model.ops), replicas

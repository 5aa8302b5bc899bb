"""Points out what an author may not have meant."""

from tb_structview._analysis import op_tables
from tb_structview._analysis.duplicates import copies_in_looms, copies_per_step, parallel_copies
from tb_structview._analysis.names import listed
from tb_structview._analysis.results import (
    Finding,
    Flow,
    Layer,
    Loom,
    Model,
    Repeat,
    Site,
    Variable,
)
from tb_structview._analysis.training import Training
from tb_structview._graph import OpGraph, VariableRole
from tb_structview._wording import counted


def list_findings(
    graph: OpGraph,
    flow: Flow,
    model: Model,
    variables: tuple[Variable, ...],
    layers: tuple[Layer, ...],
    sites: tuple[Site, ...],
    looms: tuple[Loom, ...],
    repeats: tuple[Repeat, ...],
    training: Training,
) -> tuple[Finding, ...]:
    shapes = [tuple(variables[index].shape for index in layer.variables) for layer in layers]
    in_looms = copies_in_looms(layers, sites, shapes, looms)
    reported = {name for finding in in_looms for name in finding.layers}
    trained = [variables[layer.variables[0]].role is VariableRole.TRAINABLE for layer in layers]
    parallel = parallel_copies(graph, flow, model, layers, sites, trained)
    return (
        *in_looms,
        *(finding for finding in parallel if not reported.issuperset(finding.layers)),
        *copies_per_step(flow, model, layers, repeats),
        *_unused_looms(layers, sites, looms),
        *_idle_variables(flow, model, variables, layers, training),
    )


def _unused_looms(
    layers: tuple[Layer, ...], sites: tuple[Site, ...], looms: tuple[Loom, ...]
) -> list[Finding]:
    # With no Loom in use, the results are fetched by name, as from any inference graph.
    unused = [loom for loom in looms if not loom.used] if len(looms) > 1 else []
    if not unused or len(unused) == len(looms):
        return []
    ops = {op for loom in unused for depth in loom.depths for block in depth for op in block.ops}
    names = dict.fromkeys(layers[site.layer].name for site in sites if site.anchor in ops)
    message = (
        f"{len(unused)} of {len(looms)} Looms {'feeds' if len(unused) == 1 else 'feed'} nothing. "
        "Each Compiler and each call of Block.eval() adds a Loom, with a while loop of its own, "
        "that stays in the graph."
    )
    return [Finding("unused-loom", message, tuple(names), tuple(sorted(ops)))]


def _idle_variables(
    flow: Flow,
    model: Model,
    variables: tuple[Variable, ...],
    layers: tuple[Layer, ...],
    training: Training,
) -> list[Finding]:
    in_model = set(model.ops)
    housekeeping = op_tables.HOUSEKEEPING | op_tables.WRITES
    unread, unmoved = [], []
    for index, variable in enumerate(variables):
        if variable.role is not VariableRole.TRAINABLE:
            continue
        updated = not training.trained.isdisjoint(variable.ops)
        users = (user for op in variable.ops for user in flow.consumers[op])
        if in_model.isdisjoint(variable.ops):
            if layers and (not updated or all(flow.types[op] in housekeeping for op in users)):
                unread.append(index)
        elif training.trained and not updated:
            unmoved.append(index)

    def finding(kind: str, indices: list[int], problem: str) -> Finding:
        names = listed([variables[index].name for index in indices])
        chosen = set(indices)
        return Finding(
            kind,
            f"{problem} {counted(len(indices), 'trainable variable')}: {names}.",
            tuple(layer.name for layer in layers if not chosen.isdisjoint(layer.variables)),
            tuple(op for index in indices for op in variables[index].ops),
        )

    cases = (
        ("unread-variables", unread, "The model never reads"),
        ("never-updated", unmoved, "No optimizer updates"),
    )
    return [finding(*case) for case in cases if case[1]]

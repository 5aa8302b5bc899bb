"""Lists the findings, and makes those about idle Looms and variables."""

from tb_structview._analysis.findings.duplicates import find_duplicates
from tb_structview._analysis.results import (
    Analysis,
    Finding,
)
from tb_structview._graph import VariableRole
from tb_structview._wording import counted, listed


def list_findings(analysis: Analysis) -> tuple[Finding, ...]:
    return (*find_duplicates(analysis), *_unused_looms(analysis), *_idle_variables(analysis))


def _unused_looms(analysis: Analysis) -> list[Finding]:
    layers, sites, looms = analysis.layers, analysis.sites, analysis.looms
    unused = [loom for loom in looms if analysis.is_leftover(loom)]
    if not unused:
        return []
    ops = {op for loom in unused for op in loom.block_ops}
    names = dict.fromkeys(layers[site.layer].name for site in sites if site.anchor in ops)
    message = (
        f"{len(unused)} of {len(looms)} Looms {'feeds' if len(unused) == 1 else 'feed'} nothing. "
        "Each Compiler and each call of Block.eval() adds a Loom, with a while loop of its own, "
        "that stays in the graph."
    )
    return [Finding("unused-loom", message, tuple(names), tuple(sorted(ops)))]


def _idle_variables(analysis: Analysis) -> list[Finding]:
    variables, layers = analysis.variables, analysis.layers
    in_model = analysis.model.op_set
    trained = any(variable.updated for variable in variables)
    elsewhere = analysis.graph.read_in_other_mode  # An auxiliary head runs only in training.
    unread, unmoved = [], []
    for index, variable in enumerate(variables):
        if variable.role is not VariableRole.TRAINABLE:
            continue
        if in_model.isdisjoint(variable.ops):
            # One that is updated is read by the loss.
            if layers and not variable.updated and elsewhere.isdisjoint(variable.ops):
                unread.append(index)
        elif trained and not variable.updated:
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

    # A recording shows one pass, and other inputs may take another branch.
    is_recorded = bool(analysis.graph.module_calls)
    never_reads = "The forward pass never used" if is_recorded else "The model never reads"
    cases = (
        ("unread-variables", unread, never_reads),
        ("never-updated", unmoved, "No optimizer updates"),
    )
    return [finding(*case) for case in cases if case[1]]

"""Gathers what the file lacks of this model, and names the layers that it concerns."""

from collections import defaultdict
from collections.abc import Iterator

from tb_structview._analysis.results import Analysis
from tb_structview._graph import Gap, OpGraph, Unseen
from tb_structview._names import parent_scope
from tb_structview._ops import OpKind


def find_gaps(analysis: Analysis) -> tuple[Gap, ...]:
    """What concerns only ops outside the model cannot hide an edit to it."""
    found = [*analysis.graph.unseen, *_unseen_in_ops(analysis)]
    if not found:
        return ()
    in_model = analysis.model.op_set
    layer_of = {op: analysis.sites[site].layer for op, site in analysis.site_of.items()}
    for index, layer in enumerate(analysis.layers):
        for variable in layer.variables:
            layer_of.update(dict.fromkeys(analysis.variables[variable].ops, index))
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for what, ops, _ in found:
        inside = [op for op in ops if op in in_model]
        if inside or not ops:
            names = (
                analysis.layers[layer_of[op]].name if op in layer_of else _place(analysis.graph, op)
                for op in inside
            )
            places[what].update(dict.fromkeys(names))
    return tuple(Gap(what, tuple(sorted(names))) for what, names in places.items())


def _place(graph: OpGraph, op: int) -> str:
    """The module that runs an op, where the file has modules. Else the op itself."""
    scope = parent_scope(graph.names[op])
    if scope and scope in graph.module_classes:
        return scope.replace("/", graph.dialect.scope_separator)
    return graph.names[op]


def _unseen_in_ops(analysis: Analysis) -> Iterator[Unseen]:
    flow = analysis.flow
    if calls := flow.ops_of([OpKind.PYTHON_CALL]):
        yield Unseen("the Python code", tuple(calls))
    if analysis.looms:
        yield Unseen("which of Fold's blocks feeds which, so those edges are inferred from shapes")
    listed = {
        flow.operand(op, "table")
        for op in flow.ops_of([OpKind.INITIALIZER])
        if flow.operand(op, "keys") is not None
        and flow.kinds[flow.inputs[op][1]] is not OpKind.SAVER
    }
    lookups = flow.ops_of([OpKind.TABLE_LOOKUP])
    if unlisted := [op for op in lookups if flow.operand(op, "table") not in listed]:
        yield Unseen("the contents of the lookup table", tuple(unlisted))

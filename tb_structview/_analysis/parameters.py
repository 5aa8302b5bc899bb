"""Counts a model's weights, as exactly as its file allows."""

from contextlib import suppress

from tb_structview._analysis.passes import analyse
from tb_structview._analysis.results import Analysis, Variable
from tb_structview._arrays.counts import UNCOUNTED, Count
from tb_structview._errors import GraphError
from tb_structview._graph import WEIGHT_ROLES, VariableRole
from tb_structview._ops import OpKind
from tb_structview._parameters import Parameters


def count_parameters(analysis: Analysis) -> Parameters:
    """A Keras run's JSON lacks custom layers' weights, and its op graph may lack a table's rows."""
    own, sibling = _own_count(analysis), analysis.graph.sibling
    if not own.total.is_exact and sibling is not None and analysis.scope is None:
        with suppress(GraphError):  # It is reported where it is opened itself.
            other = _own_count(analyse(sibling.graph()))
            if other.total.at_least >= own.total.at_least:
                return other
    return own


def _own_count(analysis: Analysis) -> Parameters:
    graph = analysis.graph
    # What an uncounted op reads may be another layer's weights, which would then count twice.
    doubtful = {source for op in graph.uncounted for source in graph.inputs[op]}

    def count(weights: list[Variable]) -> Count:
        sizes = [None if doubtful.intersection(weight.ops) else weight.size for weight in weights]
        return Count(sum(filter(None, sizes)), None not in sizes and not graph.uncounted)

    weights = [variable for variable in analysis.variables if variable.role in WEIGHT_ROLES]
    trained = [weight for weight in weights if weight.role is VariableRole.TRAINABLE]
    total = UNCOUNTED if not weights and _may_hide_weights(analysis) else count(weights)
    all_frozen = bool(weights) and not trained
    return Parameters(total, count(trained), all_frozen, graph.dialect.tells_frozen)


def _may_hide_weights(analysis: Analysis) -> bool:
    """A constant kernel that nothing marks as a weight may be one all the same."""
    flow, varying = analysis.flow, analysis.model.varying
    products = varying.intersection(flow.ops_of([OpKind.MATMUL, OpKind.CONV]))
    kernels = (flow.operand(op, "kernel") for op in products)
    return bool(analysis.graph.compiled) or any(
        op is not None and op not in varying for op in kernels
    )

"""Names the activation among some ops, also where its author wrote it out as arithmetic."""

from collections.abc import Collection, Sequence

from tb_structview._analysis.literals import numbers
from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph
from tb_structview._ops import ACTIVATIONS, OpKind

SPELLED = frozenset({"gelu", "quick gelu", "swish", "mish"})
# x·x·x, its factor, the factor inside the tanh, the half and the last x. A power saves one.
_TANH_GELU_PRODUCTS = 5
_QUICK_GELU_FACTOR = 1.702


def activation_of(graph: OpGraph, flow: Flow, ops: Sequence[int]) -> str:
    """`ops` are in flow order. Empty if they hold no activation."""
    kinds = [flow.kinds[op] for op in ops]
    is_cubic = OpKind.POW in kinds or kinds.count(OpKind.MUL) >= _TANH_GELU_PRODUCTS
    if OpKind.ERF in kinds or (is_cubic and OpKind.TANH in kinds):
        return "gelu"
    for op in reversed(ops):
        if flow.kinds[op] in ACTIVATIONS:
            return _self_gated(graph, flow, op, ops) or graph.dialect.activation(graph, op)
    return ""


def _self_gated(graph: OpGraph, flow: Flow, gate: int, ops: Collection[int]) -> str:
    """x·sigmoid(x) is swish, x·sigmoid(1.702·x) quick gelu, and x·tanh(softplus(x)) mish."""
    products = [op for op in flow.consumers[gate] if op in ops and flow.kinds[op] is OpKind.MUL]
    if not products or not (operands := flow.operands(gate)):
        return ""
    factors = {factor for op in products for factor in flow.operands(op)}
    inner, kind = operands[0].op, flow.kinds[gate]
    if operands[0] in factors:
        return "swish" if kind is OpKind.SIGMOID else ""
    if factors.isdisjoint(flow.operands(inner)):
        return ""
    if kind is OpKind.SIGMOID and flow.kinds[inner] is OpKind.MUL:
        return "quick gelu" if _QUICK_GELU_FACTOR in _numbers_of(graph, flow, inner) else "swish"
    is_soft = (
        flow.kinds[inner] in ACTIVATIONS and graph.dialect.activation(graph, inner) == "softplus"
    )
    return "mish" if kind is OpKind.TANH and is_soft else ""


def _numbers_of(graph: OpGraph, flow: Flow, op: int) -> set[float]:
    """An op's literals, to three decimals, whether they are attributes or operands."""
    found: list[object] = list(graph.details.attributes(op).values())
    found += [value for source in flow.inputs[op] for value in numbers(graph, flow, source) or ()]
    return {round(value, 3) for value in found if isinstance(value, float)}

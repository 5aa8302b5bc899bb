"""Tells a variable scope that holds several layers from one layer with several kernels.

tanh(x·W1 + b1)·W2 + b2     two layers, though all four weights lie in one scope
tanh(x·W + h·U + b)         one layer
"""

from collections.abc import Iterator, Mapping

from tb_structview._analysis.results import Flow, Model
from tb_structview._ops import ACTIVATIONS, ROUTING, SHAPE_READERS, SUMS, OpKind

_PRODUCTS = (OpKind.MATMUL, OpKind.CONV)
# Enough for a bias, a written-out norm, an activation, a pooling, a flattening and a dropout.
_MAX_OPS_BETWEEN = 24


def holds_several_layers(
    flow: Flow, model: Model, applications: Mapping[int, tuple[int, ...]]
) -> bool:
    """`applications` are the ops that apply the scope's weights, each with those weights."""
    kernels = {op: weights for op, weights in applications.items() if flow.kinds[op] in _PRODUCTS}
    if len(set(kernels.values())) < 2:
        return False
    biases: dict[tuple[int, ...], set[tuple[int, ...]]] = {}
    for product, kernel in kernels.items():
        is_finished = False  # By a bias or an activation. A separable convolution's half is not.
        own = biases.setdefault(kernel, set())
        for op, joins in _followers(flow, model, product, kernels):
            if joins and _is_gate_or_attention(flow, op):
                return False
            if op in kernels and is_finished and kernels[op] != kernel:
                return True
            if not joins and op in applications and flow.kinds[op] in SUMS:
                own.add(applications[op])
            is_finished |= not joins and (bool(own) or flow.kinds[op] in ACTIVATIONS)
    # Side by side, as a policy's head and a value's are, each has a bias of its own.
    return all(biases.values()) and len(set().union(*biases.values())) >= len(biases)


def _followers(
    flow: Flow, model: Model, start: int, stops: Mapping[int, object]
) -> Iterator[tuple[int, bool]]:
    """The ops after `start`, nearest first, up to and with those that join it to other data."""
    found = [start]
    for source in found:
        for op in flow.consumers[source]:
            if op not in model.depths or op in found or flow.kinds[op] in SHAPE_READERS:
                continue
            others = model.varying.intersection(flow.inputs[op]).difference(found)
            joins = bool(others) or flow.kinds[op] in ROUTING
            yield op, joins
            is_other_layer = op in stops or flow.kinds[op] in _PRODUCTS
            if not joins and not is_other_layer and len(found) < _MAX_OPS_BETWEEN:
                found.append(op)


def _is_gate_or_attention(flow: Flow, join: int) -> bool:
    is_gate = flow.kinds[join] is OpKind.MUL and any(
        flow.kinds[source] is OpKind.SIGMOID for source in flow.inputs[join]
    )
    return is_gate or flow.kinds[join] is OpKind.MATMUL

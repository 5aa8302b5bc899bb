"""Finds the weights of a graph that was optimized, quantized or stripped after it was frozen.

Such tools remove the ops that read a variable, and some the constant itself.
"""

import math
import re
from collections.abc import Iterator

from tb_structview._graph import Shape
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.variables.naming import KERNEL_USERS
from tb_structview._importers.tensorflow.variables.uses import Uses
from tb_structview._names import last_part, without_suffix
from tb_structview._ops import SUMS, OpKind

CAPTURE_NAMES = frozenset({"ReadVariableOp", "resource"})
_WEIGHT_NAME = re.compile(
    r"(?:\w*_)?(?:kernel|weights?|bias(?:es)?|gamma|beta|mean|variance|embeddings?|params)|[wWb]"
)
# One kernel may be a fixed filter, and so may a small one: two Sobel filters have 18 values.
_MIN_KERNELS = 2
_MIN_KERNEL_SIZE = 32
_LOOKUPS = frozenset({"Gather", "GatherV2"})
_NORM_OPERANDS = ("scale", "offset", "mean", "variance")
# What may lie between a product and its bias.
_RESHAPING = (OpKind.RESHAPE, OpKind.SQUEEZE, OpKind.BATCH_TO_SPACE, OpKind.IDENTITY)


def stored_shape(draft: Draft, op: int) -> Shape | None:
    """Of a constant, which may be 8-bit: `Dequantize(values, low, high)`."""
    types, sources = draft.graph.types, draft.graph.inputs[op]
    if types[op] == "Dequantize" and sources and not draft.first_release:
        is_stored = all(types[source] == "Const" for source in sources)
        return draft.details.shape(sources[0]) if is_stored else None
    return draft.details.shape(op) if types[op] == "Const" else None


def could_be_weight(draft: Draft, op: int) -> bool:
    return bool(stored_shape(draft, op)) and "float" in (draft.details.dtype(op) or "")


def weights_by_name(draft: Draft, uses: Uses) -> list[int]:
    graph = draft.graph
    if KERNEL_USERS.isdisjoint(draft.types_present):
        return []
    named = [op for op in draft.ops_of_type({"Const", "Dequantize"}) if _has_weight_name(draft, op)]
    weights = [op for op in named if could_be_weight(draft, op) and op in uses.readers]
    kernels = [
        op
        for op in weights
        if _is_large(draft, op)
        and any(graph.types[use.op] in KERNEL_USERS for use in uses.applications(op))
    ]
    return weights if len(kernels) >= _MIN_KERNELS else []


def weights_by_use(draft: Draft, uses: Uses, known: set[int], has_reads: bool) -> list[int]:
    """The others, where constant kernels are followed by biases or norms as a network's are.

    In a graph that still reads most of its weights, a bare kernel is a fixed filter.
    """
    following: dict[int, list[int]] = {}
    for product in draft.ops_of_type(KERNEL_USERS):
        if (kernel := _weight_operand(draft, product, "kernel")) is not None:
            following.setdefault(kernel, []).extend(_per_channel(draft, uses, product))
    layered = [op for op in following if following[op] or op in known or _is_missing(draft, op)]
    sure = [op for op in layered if _is_large(draft, op) or _is_missing(draft, op)]
    if len(sure) < _MIN_KERNELS:
        return []
    is_folded = 2 * len(known.intersection(following)) < len(following) <= 2 * len(layered)
    found = [
        op
        for kernel in (following if is_folded else layered)
        for op in (kernel, *following[kernel])
    ]
    if not has_reads:
        tables = (_weight_operand(draft, op, "table") for op in draft.ops_of_type(_LOOKUPS))
        found += [op for op in tables if op is not None and _is_table(draft, op)]
    found += [op for norm in _batch_norms(draft) for op in _norm_weights(draft, norm)]
    found += [
        op
        for op in draft.ops_of_type({"Placeholder"})
        if _is_missing(draft, op) and _has_weight_name(draft, op)
    ]
    return [op for op in dict.fromkeys(found) if op not in known]


def _is_table(draft: Draft, op: int) -> bool:
    return _is_large(draft, op) and len(stored_shape(draft, op) or ()) == 2


def _per_channel(draft: Draft, uses: Uses, op: int) -> Iterator[int]:
    """The biases, scales and statistics that are applied right after a product."""
    graph = draft.graph
    if (fused := _weight_operand(draft, op, "bias")) is not None:
        yield fused
    seen = {op}
    while len(readers := uses.readers.get(op, [])) == 1 and readers[0] not in seen:
        op = readers[0]
        seen.add(op)
        kind = graph.dialect.spec(graph.types[op]).kind
        if kind is OpKind.BATCH_NORM:
            yield from _norm_weights(draft, op)
        if kind in SUMS or kind is OpKind.MUL:
            sources = (draft.source(tensor).op for tensor in graph.operands(op))
            vectors = [source for source in sources if _is_vector(draft, source, kind)]
            if not vectors:
                return
            yield from vectors
        elif kind not in _RESHAPING:
            return


def _is_vector(draft: Draft, op: int, user: OpKind) -> bool:
    if _is_missing(draft, op):
        return user is OpKind.BIAS_ADD
    lengths = [length for length in stored_shape(draft, op) or () if length != 1]
    return could_be_weight(draft, op) and (len(lengths) == 1 or user is OpKind.BIAS_ADD)


def _batch_norms(draft: Draft) -> list[int]:
    spec = draft.graph.dialect.spec
    return draft.ops_of_type({t for t in draft.types_present if spec(t).kind is OpKind.BATCH_NORM})


def _norm_weights(draft: Draft, norm: int) -> list[int]:
    operands = (_weight_operand(draft, norm, name) for name in _NORM_OPERANDS)
    # A norm that has no scale is given a constant of ones: `BatchNorm/Const`.
    return [
        op
        for op in operands
        if op is not None and without_suffix(last_part(draft.graph.names[op])) != "Const"
    ]


def _weight_operand(draft: Draft, op: int, name: str) -> int | None:
    graph = draft.graph
    slot = graph.dialect.spec(graph.types[op]).slot(name)
    if slot is None or slot >= len(graph.inputs[op]):
        return None
    source = draft.source(draft.operand(op, slot)).op
    if graph.types[source] == "Cast" and graph.inputs[source]:  # Stored in half precision.
        source = draft.source(draft.operand(source, 0)).op
    return source if could_be_weight(draft, source) or _is_missing(draft, source) else None


def _is_missing(draft: Draft, op: int) -> bool:
    node, op_type = draft.nodes[op], draft.graph.types[op]
    return (
        op_type == "Placeholder"
        if node is None
        else op_type == "Const" and "value" not in node.attr
    )


def _is_large(draft: Draft, op: int) -> bool:
    return math.prod(size or 0 for size in stored_shape(draft, op) or ()) >= _MIN_KERNEL_SIZE


def _has_weight_name(draft: Draft, op: int) -> bool:
    last = without_suffix(last_part(draft.graph.names[op]))
    return last in CAPTURE_NAMES or _WEIGHT_NAME.fullmatch(last) is not None

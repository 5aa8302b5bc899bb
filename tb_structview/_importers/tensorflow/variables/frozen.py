"""Tells the Consts that were variables before a graph was frozen from ordinary constants.

A weight's value is not compared, so a Const counts as one only on clear evidence.
"""

import math
import re
from collections import defaultdict

from tb_structview._graph import StoredVariable
from tb_structview._importers.tensorflow.draft import FORWARDING, Draft
from tb_structview._importers.tensorflow.variables.naming import KERNEL_USERS, name_by_use
from tb_structview._importers.tensorflow.variables.uses import Uses
from tb_structview._names import last_part, without_suffix

_FOLDED_CAVEAT = (
    "Constants that are named and used as weights are taken for frozen weights, "
    "so their values are not compared."
)
_WEIGHT_NAME = re.compile(
    r"(?:\w*_)?(?:kernel|weights?|bias(?:es)?|gamma|beta|mean|variance|embeddings?|params)|[wWb]"
)
_CAPTURE_NAMES = frozenset({"ReadVariableOp", "resource"})
_BEFORE_A_READ = FORWARDING | {"Const"}
_MIN_FOLDED_KERNELS = 2
_MIN_FOLDED_KERNEL_SIZE = 32


def add_frozen_weights(draft: Draft, uses: Uses) -> None:
    graph = draft.graph
    reads = _former_reads(draft)
    if graph.variables:
        # Gradients and initializers place copies of plain constants too, so here only names tell.
        reads = {op: ops for op, ops in reads.items() if any(_is_named_read(draft, r) for r in ops)}
    elif not reads:
        reads = _folded_weights(draft, uses)
        graph.caveats += (_FOLDED_CAVEAT,) if reads else ()
    for op in reads:
        shape, dtype = draft.details.shape(op), draft.details.dtype(op)
        graph.variables[op] = StoredVariable(graph.names[op], shape, dtype, untrained=True)
        draft.details.weights.add(op)
    name_by_use(draft, uses, {op: ops for op, ops in reads.items() if _is_capture(draft, op)})


def _former_reads(draft: Draft) -> dict[int, list[int]]:
    """Freezing keeps a variable's readers, as Identity and GatherV2 ops under their old names."""
    graph = draft.graph
    reads = defaultdict(list)
    for op in draft.ops_of_type({"Identity", "GatherV2"}):
        sources = graph.inputs[op]
        if sources and graph.types[sources[0]] in _BEFORE_A_READ:
            source = draft.source(draft.operand(op, 0)).op
            if _could_be_weight(draft, source) and _was_read(draft, op, source):
                reads[source].append(op)
    return reads


def _was_read(draft: Draft, op: int, constant: int) -> bool:
    names = draft.graph.names
    if draft.graph.types[op] == "GatherV2":
        last = _stem(names[constant])
        return last.isdecimal() or last == "resource"
    if _is_named_read(draft, op):
        return True
    # A variable's reader is placed with it, and that outlasts a change of names.
    return draft.graph.inputs[op][0] == constant and "_class" in draft.nodes[op].attr


def _is_named_read(draft: Draft, op: int) -> bool:
    names = draft.graph.names
    is_v1_read = names[op] == f"{names[draft.graph.inputs[op][0]]}/read"
    return is_v1_read or _stem(names[op]) == "ReadVariableOp"


def _stem(name: str) -> str:
    return without_suffix(last_part(name))


def _folded_weights(draft: Draft, uses: Uses) -> dict[int, list[int]]:
    """Tools that optimize a graph for inference remove the readers too."""
    graph = draft.graph
    if KERNEL_USERS.isdisjoint(draft.types_present):
        return {}
    named = [op for op in draft.ops_of_type({"Const"}) if _has_weight_name(graph.names[op])]
    weights = [op for op in named if _could_be_weight(draft, op) and op in uses.readers]
    kernels = [
        op
        for op in weights
        if math.prod(size or 0 for size in draft.details.shape(op) or ()) >= _MIN_FOLDED_KERNEL_SIZE
        and any(graph.types[use.op] in KERNEL_USERS for use in uses.applications(op))
    ]
    return {op: [op] for op in weights} if len(kernels) >= _MIN_FOLDED_KERNELS else {}


def _has_weight_name(name: str) -> bool:
    last = _stem(name)
    return last in _CAPTURE_NAMES or _WEIGHT_NAME.fullmatch(last) is not None


def _could_be_weight(draft: Draft, op: int) -> bool:
    details = draft.details
    is_const = draft.graph.types[op] == "Const"
    return is_const and "float" in (details.dtype(op) or "") and bool(details.shape(op))


def _is_capture(draft: Draft, op: int) -> bool:
    """A TF1 variable keeps its own name; a tf.function's capture never had one."""
    last = _stem(draft.graph.names[op])
    return last.isdecimal() or last in _CAPTURE_NAMES or last in ("input", "unknown")

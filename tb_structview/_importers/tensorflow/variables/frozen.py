"""Tells the constants that were variables before a graph was frozen from ordinary ones.

A weight's value is not compared, so a constant counts as one only on clear evidence.
"""

from collections import defaultdict

from tb_structview._graph import StoredVariable, Unseen
from tb_structview._importers.tensorflow.draft import FORWARDING, Draft
from tb_structview._importers.tensorflow.variables import folded
from tb_structview._importers.tensorflow.variables.naming import name_by_use
from tb_structview._importers.tensorflow.variables.uses import Uses
from tb_structview._names import last_part, without_suffix

_FOLDED_CAVEAT = (
    "Constants that are named or used as weights are taken for frozen weights, "
    "so their values are not compared."
)
_BEFORE_A_READ = FORWARDING | {"Const", "Dequantize"}


def add_frozen_weights(draft: Draft, uses: Uses) -> None:
    graph = draft.graph
    reads = _former_reads(draft)
    if graph.variables:
        # Gradients and initializers place copies of plain constants too, so here only names tell.
        reads = {op: ops for op, ops in reads.items() if any(_is_named_read(draft, r) for r in ops)}
    else:
        guessed = [] if reads else folded.weights_by_name(draft, uses)
        if not draft.first_release:
            used = folded.weights_by_use(draft, uses, {*reads, *guessed}, bool(reads))
            draft.used_later_rule |= bool(used)
            guessed += used
        reads |= {op: [op] for op in guessed}
        has_values = any(folded.stored_shape(draft, op) for op in guessed)
        graph.caveats += (_FOLDED_CAVEAT,) if has_values else ()
    for op in reads:
        _add_weight(draft, op)
    if graph.uncounted:
        _mark_stripped_constants(draft)
    name_by_use(draft, uses, {op: ops for op, ops in reads.items() if _is_capture(draft, op)})


def _add_weight(draft: Draft, op: int) -> None:
    graph, details = draft.graph, draft.details
    name, shape = graph.names[op].removesuffix("/read"), folded.stored_shape(draft, op)
    graph.variables[op] = StoredVariable(name, shape, details.dtype(op), untrained=True)
    details.weights.add(op)
    if graph.types[op] == "Dequantize":  # Its range comes from the weight's values too.
        details.weights.update(graph.inputs[op])
        draft.used_later_rule = True
    if shape is None:
        graph.uncounted.add(op)


def _mark_stripped_constants(draft: Draft) -> None:
    """A tool that strips the weights strips every constant. What is missing is then no input."""
    graph, inputs = draft.graph, draft.ops_of_type({"Placeholder"})
    missing = [op for op in inputs if draft.nodes[op] is None and op not in graph.variables]
    if missing and any(draft.nodes[op] is not None for op in inputs):
        for op in missing:
            draft.retype(op, "Const")
        graph.unseen += (Unseen("the values of constants", tuple(missing)),)


def _former_reads(draft: Draft) -> dict[int, list[int]]:
    """Freezing keeps a variable's readers, as Identity and GatherV2 ops under their old names."""
    graph = draft.graph
    reads = defaultdict(list)
    for op in draft.ops_of_type({"Identity", "GatherV2"}):
        sources = graph.inputs[op]
        if sources and graph.types[sources[0]] in _BEFORE_A_READ:
            source = draft.source(draft.operand(op, 0)).op
            if folded.could_be_weight(draft, source) and _was_read(draft, op, source):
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


def _is_capture(draft: Draft, op: int) -> bool:
    """A TF1 variable keeps its own name; a tf.function's capture never had one."""
    last = _stem(draft.graph.names[op])
    return last.isdecimal() or last in folded.CAPTURE_NAMES or last in ("input", "unknown")

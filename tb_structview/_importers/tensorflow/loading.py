"""Imports a GraphDef, MetaGraph, SavedModel or trace, without TensorFlow."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from tb_structview._graph import OpGraph, Tensor
from tb_structview._importers.tensorflow.attributes import DECIDING_HINTS
from tb_structview._importers.tensorflow.compiled import mark_compiled_ops
from tb_structview._importers.tensorflow.constants import is_float8
from tb_structview._importers.tensorflow.control_flow import mark_frames
from tb_structview._importers.tensorflow.cycles import ops_in_cycles
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.functions.inlining import inline_calls
from tb_structview._importers.tensorflow.functions.main_function import call_main_function
from tb_structview._importers.tensorflow.op_table import op_signature
from tb_structview._importers.tensorflow.outputs import (
    function_outputs,
    offered_signatures,
    read_signature,
)
from tb_structview._importers.tensorflow.repairs import Repair
from tb_structview._importers.tensorflow.unseen import find_unseen
from tb_structview._importers.tensorflow.variables.captures import add_captured_variables
from tb_structview._importers.tensorflow.variables.declared import (
    add_declared_variables,
    apply_collections,
    apply_earlier_collections,
    join_mirrors,
    join_shared_names,
    join_unnamed_mirrors,
)
from tb_structview._importers.tensorflow.variables.frozen import add_frozen_weights
from tb_structview._importers.tensorflow.variables.keras_export import drop_spare_copies
from tb_structview._importers.tensorflow.variables.object_graph import (
    apply_object_graph,
    bind_saved_variables,
)
from tb_structview._importers.tensorflow.variables.uses import Uses
from tb_structview._importers.tensorflow.weavers import is_weaver, read_loom_metadata
from tb_structview._sources.payload import Format, Payload
from tb_structview._walks import postorder


def import_tensorflow(payload: Payload, first_release: bool = False) -> OpGraph:
    """`first_release` leaves out the rules that have moved a fingerprint since."""
    content = payload.content
    if payload.format is Format.GRAPH_DEF:
        draft = Draft(content, payload.origin, first_release)
        _expand(draft)
        if payload.earlier is not None:
            apply_earlier_collections(draft, payload.earlier)
    elif payload.format is Format.TRACE:
        draft = Draft(content.pre_optimization_graph, payload.origin, first_release)
        _expand(draft, content.post_optimization_graph.node)
    else:
        draft = _import_meta_graph(payload, first_release)
    graph = draft.graph
    join_mirrors(draft, list(graph.variables))
    join_unnamed_mirrors(draft)
    if not draft.has_saved_objects:  # Those say which variables are one, whatever their names.
        join_shared_names(draft)
    mark_compiled_ops(draft)
    _add_weavers(draft)
    graph.unseen += tuple(find_unseen(draft))
    graph.warnings = draft.repairs.warnings()
    if draft.used_later_rule or _reads_attributes_otherwise(draft):
        graph.as_first_released = partial(import_tensorflow, payload, first_release=True)
    return graph


def _reads_attributes_otherwise(draft: Draft) -> bool:
    """Than the first release did. A float8 constant is of no use without a cast."""
    cast = (op for user in draft.ops_of_type({"Cast"}) for op in draft.graph.inputs[user])
    return not draft.types_present.isdisjoint(DECIDING_HINTS) or any(
        is_float8(draft.details.dtype(op)) for op in cast
    )


def _expand(draft: Draft, optimized_nodes: Any = ()) -> Uses:
    """Finds the outputs, regions and variables, and inlines the calls."""
    graph = draft.graph
    for op in ops_in_cycles(draft):
        draft.repairs.note(Repair.CYCLE, graph.names[op])
    served = _served_ops(graph)
    graph.outputs = graph.outputs or function_outputs(draft)
    mark_frames(draft, draft.top_level_ops)
    inline_calls(draft, served)
    uses = Uses(draft)
    add_declared_variables(draft)
    add_captured_variables(draft, uses, optimized_nodes)
    add_frozen_weights(draft, uses)
    return uses


def _import_meta_graph(payload: Payload, first_release: bool) -> Draft:
    meta_graph, signatures = payload.content, payload.content.signature_def
    main = None if offered_signatures(signatures) else call_main_function(meta_graph)
    draft = Draft(meta_graph.graph_def, payload.origin, first_release, main.nodes if main else ())
    graph = draft.graph
    read_signature(draft, signatures, payload.signature)
    if main:
        call = draft.top_level_ops[-1]
        graph.outputs = tuple(Tensor(call, port) for port in range(main.result_count)) or None
        graph.serving = True
        graph.caveats += (f"The file has no signature, so {main.path!r} stands for the model.",)
    saved_variables = bind_saved_variables(draft, meta_graph.object_graph_def)
    uses = _expand(draft)
    draft.has_saved_objects = bool(saved_variables)
    if saved_variables:
        drop_spare_copies(draft, meta_graph.object_graph_def, saved_variables)
        apply_object_graph(draft, uses, meta_graph.object_graph_def, saved_variables)
    else:
        apply_collections(draft, meta_graph.collection_def)
    return draft


def _served_ops(graph: OpGraph) -> Iterable[int]:
    """The chosen signature and what fills its tables, but no other, and no call to save."""
    if graph.outputs is None:
        return range(len(graph))
    roots = [tensor.op for tensor in graph.outputs]
    roots += [
        op
        for op, sources in enumerate(graph.inputs)
        if sources and "Table" in graph.types[sources[0]] and _is_initializer(graph, op)
    ]
    return sorted(postorder(roots, lambda op: graph.inputs[op] + graph.controls.get(op, ())))


def _is_initializer(graph: OpGraph, op: int) -> bool:
    """A call that takes a table and then constants or a file's name. A signature's takes inputs."""
    return graph.types[op].endswith("PartitionedCall") and all(
        graph.types[source] in ("Const", "ReadVariableOp") for source in graph.inputs[op][1:]
    )


def _add_weavers(draft: Draft) -> None:
    custom_types = {op_type for op_type in draft.types_present if not op_signature(op_type)}
    for op in draft.ops_of_type(custom_types):
        if is_weaver(draft.nodes[op]):
            metadata = read_loom_metadata(draft.nodes[op])
            if metadata is None:
                draft.repairs.note(Repair.BAD_LOOM, draft.graph.names[op])
            else:
                draft.graph.weavers[op] = metadata

"""Imports a GraphDef, MetaGraph, SavedModel or trace, without TensorFlow."""

from collections.abc import Iterable
from typing import Any

from tb_structview._graph import OpGraph, Tensor
from tb_structview._importers.tensorflow.caveats import find_caveats
from tb_structview._importers.tensorflow.control_flow import mark_frames
from tb_structview._importers.tensorflow.cycles import ops_in_cycles
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.functions.inlining import inline_calls
from tb_structview._importers.tensorflow.functions.main_function import call_main_function
from tb_structview._importers.tensorflow.op_table import op_signature
from tb_structview._importers.tensorflow.outputs import (
    function_outputs,
    offered_signatures,
    signature_outputs,
)
from tb_structview._importers.tensorflow.repairs import Repair
from tb_structview._importers.tensorflow.variables.captures import add_captured_variables
from tb_structview._importers.tensorflow.variables.declared import (
    add_declared_variables,
    apply_collections,
    join_mirrors,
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


def import_tensorflow(payload: Payload) -> OpGraph:
    content = payload.content
    if payload.format is Format.GRAPH_DEF:
        draft = Draft(content, payload.origin)
        _expand(draft)
    elif payload.format is Format.TRACE:
        draft = Draft(content.pre_optimization_graph, payload.origin)
        _expand(draft, content.post_optimization_graph.node)
    else:
        draft = _import_meta_graph(payload)
    graph = draft.graph
    join_mirrors(draft, list(graph.variables))
    _add_weavers(draft)
    graph.caveats += tuple(find_caveats(draft))
    graph.warnings = draft.repairs.warnings()
    return graph


def _expand(draft: Draft, optimized_nodes: Any = ()) -> Uses:
    """Finds the outputs, regions and variables, and inlines the calls."""
    graph = draft.graph
    for op in ops_in_cycles(graph):
        draft.repairs.note(Repair.CYCLE, graph.names[op])
    served = _ancestors_of_outputs(graph)
    graph.outputs = graph.outputs or function_outputs(draft)
    mark_frames(draft, draft.top_level_ops)
    inline_calls(draft, served)
    uses = Uses(draft)
    add_declared_variables(draft)
    add_captured_variables(draft, uses, optimized_nodes)
    add_frozen_weights(draft, uses)
    return uses


def _import_meta_graph(payload: Payload) -> Draft:
    meta_graph, signatures = payload.content, payload.content.signature_def
    main = None if offered_signatures(signatures) else call_main_function(meta_graph)
    draft = Draft(meta_graph.graph_def, payload.origin, main.nodes if main else ())
    graph = draft.graph
    graph.outputs = signature_outputs(draft, signatures, payload.signature)
    if main:
        call = draft.top_level_ops[-1]
        graph.outputs = tuple(Tensor(call, port) for port in range(main.result_count)) or None
        graph.caveats += (f"The file has no signature, so {main.path!r} stands for the model.",)
    saved_variables = bind_saved_variables(draft, meta_graph.object_graph_def)
    uses = _expand(draft)
    if saved_variables:
        drop_spare_copies(draft, meta_graph.object_graph_def, saved_variables)
        apply_object_graph(draft, uses, meta_graph.object_graph_def, saved_variables)
    else:
        apply_collections(draft, meta_graph.collection_def)
    return draft


def _ancestors_of_outputs(graph: OpGraph) -> Iterable[int]:
    """Leaves out a SavedModel's other signatures and its calls to save and restore."""
    if graph.outputs is None:
        return range(len(graph))
    roots = [tensor.op for tensor in graph.outputs]
    return sorted(postorder(roots, lambda op: graph.inputs[op] + graph.controls.get(op, ())))


def _add_weavers(draft: Draft) -> None:
    custom_types = {op_type for op_type in draft.types_present if not op_signature(op_type)}
    for op in draft.ops_of_type(custom_types):
        if is_weaver(draft.nodes[op]):
            metadata = read_loom_metadata(draft.nodes[op])
            if metadata is None:
                draft.repairs.note(Repair.BAD_LOOM, draft.graph.names[op])
            else:
                draft.graph.weavers[op] = metadata

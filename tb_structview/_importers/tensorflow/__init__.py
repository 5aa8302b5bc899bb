"""Imports a GraphDef, MetaGraph, SavedModel or trace, without TensorFlow."""

from collections.abc import Iterable
from typing import Any

from ..._graph import OpGraph
from ..._sources.payload import Format, Payload
from .captures import add_captured_variables
from .caveats import find_caveats
from .draft import Draft
from .frames import mark_frames
from .frozen import add_frozen_weights
from .inlining import inline_calls
from .object_graph import apply_object_graph, bind_saved_variables
from .op_table import op_signature
from .outputs import function_outputs, signature_outputs
from .repairs import Repair
from .uses import Uses
from .variables import add_declared_variables, apply_collections, join_mirrors
from .walking import postorder
from .weavers import is_weaver, read_loom_metadata


def import_tensorflow(payload: Payload) -> OpGraph:
    draft = Draft(_graph_def(payload), payload.origin)
    graph = draft.graph
    if payload.format in (Format.META_GRAPH, Format.SAVED_MODEL):
        _import_meta_graph(draft, payload.content, payload.signature)
    else:
        is_trace = payload.format is Format.TRACE
        _import_graph_def(draft, payload.content.post_optimization_graph.node if is_trace else ())
    join_mirrors(draft, list(graph.variables))
    _add_weavers(draft)
    graph.caveats += tuple(find_caveats(draft))
    graph.warnings = draft.repairs.warnings()
    return graph


def _import_graph_def(draft: Draft, optimized_nodes: Any = ()) -> Uses:
    graph = draft.graph
    served = _ancestors_of_outputs(graph)
    graph.outputs = graph.outputs or function_outputs(draft)
    mark_frames(draft, draft.top_level_ops)
    inline_calls(draft, served)
    uses = Uses(draft)
    add_declared_variables(draft)
    add_captured_variables(draft, uses, optimized_nodes)
    add_frozen_weights(draft, uses)
    return uses


def _import_meta_graph(draft: Draft, meta_graph: Any, signature: str | None) -> None:
    draft.graph.outputs = signature_outputs(draft, meta_graph.signature_def, signature)
    saved_variables = bind_saved_variables(draft, meta_graph.object_graph_def)
    uses = _import_graph_def(draft)
    if saved_variables:
        apply_object_graph(draft, uses, meta_graph.object_graph_def, saved_variables)
    else:
        apply_collections(draft, meta_graph.collection_def)


def _graph_def(payload: Payload) -> Any:
    if payload.format is Format.GRAPH_DEF:
        return payload.content
    if payload.format is Format.TRACE:
        return payload.content.pre_optimization_graph
    return payload.content.graph_def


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

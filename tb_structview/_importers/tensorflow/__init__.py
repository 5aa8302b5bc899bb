"""Imports a GraphDef, MetaGraph, SavedModel or trace, without TensorFlow."""

from collections.abc import Iterable
from typing import Any

from ..._graph import OpGraph
from ..._sources.payload import Format, Payload
from .draft import Draft
from .frames import mark_frames
from .inlining import inline_calls
from .op_table import op_signature
from .outputs import function_outputs, signature_outputs
from .repairs import Repair
from .variables import add_declared_variables, apply_collections, join_mirrors
from .walking import postorder
from .weavers import is_weaver, read_loom_metadata

_PYTHON_CALLS = frozenset({"PyFunc", "PyFuncStateless", "EagerPyFunc"})
_PYTHON_CAVEAT = "The graph calls Python functions, and the file does not hold their code."


def import_tensorflow(payload: Payload) -> OpGraph:
    is_meta_graph = payload.format in (Format.META_GRAPH, Format.SAVED_MODEL)
    draft = Draft(_graph_def(payload), payload.origin)
    graph = draft.graph
    if is_meta_graph:
        graph.outputs = signature_outputs(draft, payload.content.signature_def, payload.signature)
    served = _ancestors_of_outputs(graph)
    graph.outputs = graph.outputs or function_outputs(draft)
    mark_frames(draft, draft.top_level_ops)
    inline_calls(draft, served)

    add_declared_variables(draft)
    if is_meta_graph:
        apply_collections(draft, payload.content.collection_def)
    join_mirrors(draft)

    types = set(graph.types)
    _add_weavers(draft, {op_type for op_type in types if op_signature(op_type) is None})
    graph.caveats = (_PYTHON_CAVEAT,) if types & _PYTHON_CALLS else ()
    graph.warnings = draft.repairs.warnings()
    return graph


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


def _add_weavers(draft: Draft, custom_types: set[str]) -> None:
    for op in draft.ops_of_type(custom_types):
        if is_weaver(draft.nodes[op]):
            metadata = read_loom_metadata(draft.nodes[op])
            if metadata is None:
                draft.repairs.note(Repair.BAD_LOOM, draft.graph.names[op])
            else:
                draft.graph.weavers[op] = metadata

"""Chooses the importer for a file's format. Those that no GraphDef needs are loaded on use."""

from dataclasses import replace

from tb_structview._graph import OpGraph, Sibling
from tb_structview._importers.graph_defs import import_graph_def
from tb_structview._importers.tensorflow.loading import import_tensorflow
from tb_structview._sources.payload import Format, Payload


def import_graph(payload: Payload) -> OpGraph:
    """Raises GraphError for a graph that cannot be imported."""
    if payload.format is Format.ONNX:
        from tb_structview._importers.onnx import import_onnx

        graph = import_onnx(payload)
    elif payload.format is Format.KERAS_JSON:
        from tb_structview._importers.keras.importer import import_keras

        graph = import_keras(payload)
    elif payload.format is Format.EXPORTED_PROGRAM:
        from tb_structview._importers.pytorch.exported import import_exported

        graph = import_exported(payload)
    elif payload.format is Format.GRAPH_DEF:
        graph = import_graph_def(payload)
    else:
        graph = import_tensorflow(payload)
    if payload.sibling is not None:
        pair, read = payload.sibling
        graph.sibling = Sibling(pair, lambda: import_graph(read()))
    return replace(graph, warnings=tuple(dict.fromkeys(payload.warnings + graph.warnings)))

"""Imports a GraphDef as its writer meant it, with the other mode that it may hold.

Importers are loaded on use, since the first drawing waits for this module.
"""

from dataclasses import replace

from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph
from tb_structview._importers.jax import recorded_ops as jax_ops
from tb_structview._importers.modes import detach_mode
from tb_structview._importers.pytorch import recorded_ops as pytorch_ops
from tb_structview._importers.recorded.stored import framework_of, from_graph_def
from tb_structview._importers.tensorflow.loading import import_tensorflow
from tb_structview._importers.writers import is_logged_onnx, is_pytorch
from tb_structview._sources.payload import Payload


def import_graph_def(payload: Payload) -> OpGraph:
    graph_def, other_mode = detach_mode(
        payload.content, payload.origin, lambda other: _import(replace(payload, content=other))
    )
    return replace(_import(replace(payload, content=graph_def)), other_mode=other_mode)


def _import(payload: Payload) -> OpGraph:
    if framework := framework_of(payload.content):
        return _import_recording(payload, framework)
    if is_logged_onnx(payload.content):
        from tb_structview._importers.onnx import import_onnx

        # The first release read these as TensorFlow's.
        return replace(import_onnx(payload), as_first_released=lambda: import_tensorflow(payload))
    if is_pytorch(payload.content):
        from tb_structview._importers.pytorch.add_graph import import_pytorch

        return import_pytorch(payload)
    return import_tensorflow(payload)


def _import_recording(payload: Payload, framework: str) -> OpGraph:
    if framework == pytorch_ops.FRAMEWORK:
        from tb_structview._importers.pytorch.recordings import import_capture

        return import_capture(from_graph_def(payload.content, payload.origin), payload.origin)
    if framework == jax_ops.FRAMEWORK:
        from tb_structview._importers.jax.importer import import_jax

        return import_jax(from_graph_def(payload.content, payload.origin), payload.origin)
    raise GraphError(
        f"{payload.origin}: is a recording of {framework[:40]!a}, which this release does "
        "not read; upgrade tb-structview"
    )

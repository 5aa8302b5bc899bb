"""Tells which framework wrote a GraphDef, and imports it with the other mode that it may hold."""

from collections.abc import Callable
from dataclasses import replace

from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph
from tb_structview._importers.jax import recorded_ops as jax_ops
from tb_structview._importers.jax.importer import import_jax
from tb_structview._importers.modes import detach_mode
from tb_structview._importers.onnx import import_onnx, is_logged_onnx
from tb_structview._importers.pytorch import import_pytorch, is_pytorch, recorded_ops
from tb_structview._importers.pytorch.recordings import import_capture
from tb_structview._importers.recorded.records import Recording
from tb_structview._importers.recorded.stored import framework_of, from_graph_def
from tb_structview._importers.tensorflow.loading import import_tensorflow
from tb_structview._sources.payload import Payload

_RECORDING_IMPORTERS: dict[str, Callable[[Recording, str], OpGraph]] = {
    recorded_ops.FRAMEWORK: import_capture,
    jax_ops.FRAMEWORK: import_jax,
}


def import_graph_def(payload: Payload) -> OpGraph:
    graph_def, other_mode = detach_mode(
        payload.content, payload.origin, lambda other: _import(replace(payload, content=other))
    )
    return replace(_import(replace(payload, content=graph_def)), other_mode=other_mode)


def _import(payload: Payload) -> OpGraph:
    if framework := framework_of(payload.content):
        if framework not in _RECORDING_IMPORTERS:
            raise GraphError(
                f"{payload.origin}: is a recording of {framework[:40]!a}, which this release does "
                "not read; upgrade tb-structview"
            )
        recording = from_graph_def(payload.content, payload.origin)
        return _RECORDING_IMPORTERS[framework](recording, payload.origin)
    if is_logged_onnx(payload.content):
        # The first release read these as TensorFlow's.
        return replace(import_onnx(payload), as_first_released=lambda: import_tensorflow(payload))
    return import_pytorch(payload) if is_pytorch(payload.content) else import_tensorflow(payload)

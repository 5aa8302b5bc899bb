"""Tells what kind of object was given, and makes the payload that a file of it would hold."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tensorboard.compat.proto import graph_pb2, meta_graph_pb2

from tb_structview._errors import GraphError
from tb_structview._sources.payload import Format, Payload

_MESSAGES = {
    "GraphDef": (Format.GRAPH_DEF, graph_pb2.GraphDef),
    "MetaGraphDef": (Format.META_GRAPH, meta_graph_pb2.MetaGraphDef),
}
_KERAS_PACKAGES = frozenset({"keras", "tf_keras"})
_JAX_PACKAGES = frozenset({"jax", "jaxlib", "flax", "equinox"})


def payload_of(
    source: Any,
    example_inputs: Sequence[Any] = (),
    training: bool = False,
    kwargs: Mapping[str, Any] | None = None,
) -> Payload:
    """Raises GraphError for an object that has no graph or cannot be traced."""
    kind = type(source).__name__
    packages = {base.__module__.partition(".")[0] for base in type(source).__mro__}
    if kind in _MESSAGES and hasattr(source, "SerializeToString"):
        format, message = _MESSAGES[kind]
        return Payload(kind, format, message.FromString(source.SerializeToString()))
    is_keras = bool(packages & _KERAS_PACKAGES)
    if is_keras and "tensorflow" not in packages and hasattr(source, "to_json"):
        # On another backend Keras makes no TensorFlow ops, but can still describe its layers.
        return Payload(
            f"Keras model {source.name!r}", Format.KERAS_JSON, json.loads(source.to_json())
        )
    if "tensorflow" in packages:
        from tb_structview._live.tracing import trace

        return trace(source, example_inputs, kwargs or {}, is_keras=is_keras, training=training)
    if "torch" in packages and hasattr(source, "named_modules"):
        from tb_structview._live.pytorch.capture import Capture

        return Capture(source, example_inputs, kwargs or {}).payload(training)
    if "jax" in sys.modules and callable(source) and not isinstance(source, type):
        from tb_structview._live.jax import capture

        if packages & _JAX_PACKAGES or capture.takes_arrays((example_inputs, kwargs)):
            return capture.Capture(source, example_inputs, kwargs or {}).payload(training)
    raise GraphError(
        f"{kind} is not a graph; give a path, GraphDef, tf.Graph, tf.function, Keras model, "
        "torch.nn.Module or JAX model"
    )

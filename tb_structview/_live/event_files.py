"""Writes a model's graph where TensorBoard finds it."""

import os
import time
from typing import Any

from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from tb_structview._errors import GraphError
from tb_structview._live.payloads import payload_of
from tb_structview._sources.payload import Format


def log_graph(
    model: Any,
    logdir: str | os.PathLike[str],
    *example_inputs: Any,
    training: bool = False,
    step: int = 0,
) -> None:
    """Writes the op graph of `model`, with its variables' own names, to a new event file.

    Args:
        model: A Keras model or layer, a callable `tf.Module`, a `tf.function`, a
            `ConcreteFunction`, a `tf.Graph` or a `GraphDef`.
        logdir: The run's folder. It is made if it is missing.
        *example_inputs: The arguments to call `model` with: arrays, tensors or `tf.TensorSpec`s,
            nested as the model takes them. Only their shapes and dtypes are used. A Functional or
            built Sequential model needs none.
        training: Whether to trace a Keras model as it runs in training, with dropout.
        step: The step to log the graph at.

    Raises:
        GraphError: If `model` cannot be traced.
    """
    payload = payload_of(model, example_inputs, training)
    if payload.format is Format.KERAS_JSON:
        raise GraphError(f"{payload.origin}: an op graph needs Keras' TensorFlow backend")
    if payload.format is Format.META_GRAPH:
        # The Graphs tab may read only the first; only the second says what is trainable.
        fields = {"graph_def": payload.content.graph_def, "meta_graph_def": payload.content}
    else:
        fields = {"graph_def": payload.content}
    now = time.time()
    writer = EventFileWriter(os.fspath(logdir))
    try:
        for field, message in fields.items():
            content = {field: message.SerializeToString(deterministic=True)}
            writer.add_event(event_pb2.Event(wall_time=now, step=step, **content))
    finally:
        writer.close()

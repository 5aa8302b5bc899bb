"""Writes a model's graph where TensorBoard finds it."""

import os
import time
from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from tb_structview._errors import GraphError
from tb_structview._live.payloads import payload_of
from tb_structview._sources.payload import Format, Payload


def log_graph(
    model: Any,
    logdir: Any,
    *example_inputs: Any,
    kwargs: Mapping[str, Any] | None = None,
    training: bool = False,
    step: int = 0,
) -> None:
    """Writes the op graph of `model`, with its variables' own names, to an event file.

    Args:
        model: What `trace` takes.
        logdir: The run's folder, which is made if it is missing; or a `SummaryWriter` of PyTorch,
            tensorboardX or TensorFlow.
        *example_inputs: As for `trace`.
        kwargs: As for `trace`.
        training: As for `trace`.
        step: The step to log the graph at.

    Raises:
        GraphError: If `model` cannot be traced.
    """
    if not isinstance(logdir, str | os.PathLike) and not is_writer(logdir):
        raise TypeError(f"logdir must be a path or a SummaryWriter, not {type(logdir).__name__}")
    write_events(graph_events(payload_of(model, example_inputs, training, kwargs), step), logdir)


def is_writer(target: object) -> bool:
    return hasattr(target, "_get_file_writer") or hasattr(target, "as_default")


def graph_events(payload: Payload, step: int) -> list[Any]:
    if payload.format is Format.KERAS_JSON:
        raise GraphError(f"{payload.origin}: an op graph needs Keras' TensorFlow backend")
    if payload.format is Format.META_GRAPH:
        # The Graphs tab may read only the first; only the second says what is trainable.
        fields = {"graph_def": payload.content.graph_def, "meta_graph_def": payload.content}
    else:
        fields = {"graph_def": payload.content}
    now = time.time()
    return [
        event_pb2.Event(
            wall_time=now, step=step, **{field: m.SerializeToString(deterministic=True)}
        )
        for field, m in fields.items()
    ]


def write_events(events: list[Any], target: Any) -> None:
    """A writer gets them in its own file: TensorBoard may stop reading one once a newer appears."""
    if hasattr(target, "_get_file_writer"):
        for event in events:
            target._get_file_writer().add_event(event, event.step, event.wall_time)
        target.flush()
    elif hasattr(target, "as_default"):
        import tensorflow as tf

        for event in events if hasattr(target, "_resource") else ():  # A no-op writer has none.
            tf.raw_ops.ImportEvent(writer=target._resource, event=event.SerializeToString())
        target.flush()
    else:
        writer = EventFileWriter(os.fspath(target))
        try:
            for event in events:
                writer.add_event(event)
        finally:
            writer.close()

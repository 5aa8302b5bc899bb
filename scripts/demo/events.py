"""Event files as TensorFlow and Keras write them, less the host name and the clock."""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

_WALL_TIME = 1_700_000_000
_FILE_NAME = f"events.out.tfevents.{_WALL_TIME}.demo"


def write_graph(run: Path, graph_def: tf.compat.v1.GraphDef) -> None:
    _write(run, {"graph_def": graph_def.SerializeToString(deterministic=True)})


def write_keras_model(run: Path, model_json: str) -> None:
    write_summaries(run, [(0, keras_model_summary(model_json))])


def keras_model_summary(model_json: str) -> tf.compat.v1.Summary:
    """The summary that Keras' TensorBoard callback writes."""
    summary = tf.compat.v1.Summary()
    value = summary.value.add(tag="keras", tensor=tf.make_tensor_proto(model_json))
    value.metadata.plugin_data.plugin_name = "graph_keras_model"
    value.metadata.plugin_data.content = b"1"
    return summary


def write_summaries(run: Path, summaries: Sequence[tuple[int, tf.compat.v1.Summary]]) -> None:
    _write(run, *({"step": step, "summary": summary} for step, summary in summaries))


def _write(run: Path, *contents: dict[str, object]) -> None:
    run.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(run / _FILE_NAME)) as records:
        for fields in ({"file_version": "brain.Event:2"}, *contents):
            event = tf.compat.v1.Event(wall_time=_WALL_TIME, **fields)
            records.write(event.SerializeToString(deterministic=True))

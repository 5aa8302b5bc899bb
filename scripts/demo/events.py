"""Event files as TensorFlow and Keras write them, less the host name and the clock."""

from pathlib import Path

import tensorflow as tf

_WALL_TIME = 1_700_000_000
_FILE_NAME = f"events.out.tfevents.{_WALL_TIME}.demo"


def write_graph(run: Path, graph_def: tf.compat.v1.GraphDef) -> None:
    _write(run, graph_def=graph_def.SerializeToString(deterministic=True))


def write_keras_model(run: Path, model_json: str) -> None:
    """Writes the summary that Keras' TensorBoard callback does."""
    summary = tf.compat.v1.Summary()
    value = summary.value.add(tag="keras", tensor=tf.make_tensor_proto(model_json))
    value.metadata.plugin_data.plugin_name = "graph_keras_model"
    value.metadata.plugin_data.content = b"1"
    _write(run, summary=summary)


def _write(run: Path, **content: object) -> None:
    run.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(run / _FILE_NAME)) as records:
        for fields in ({"file_version": "brain.Event:2"}, content):
            event = tf.compat.v1.Event(wall_time=_WALL_TIME, **fields)
            records.write(event.SerializeToString(deterministic=True))

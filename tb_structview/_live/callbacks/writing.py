"""What all callbacks share: they write beside a running training, and never stop it."""

import logging
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tensorboard.compat.proto import event_pb2
from tensorboard.compat.tensorflow_stub.io import gfile
from tensorboard.summary.writer.record_writer import RecordWriter

from tb_structview._live.event_files import graph_events, is_writer, write_events
from tb_structview._sources.payload import Payload


@contextmanager
def never_raising(what: str = "The model's graph was") -> Iterator[None]:
    """It logs a failure. A warning would be an error again under `-W error`."""
    try:
        yield
    except Exception as error:
        logging.getLogger("tb_structview").warning("%s not logged: %s", what, error)


def write_graph(payload: Payload, target: Any, step: int = 0) -> None:
    """`target` is a writer or a folder.

    TensorBoard may stop reading a run's file once one with a later name appears, and would then
    miss the training's scalars. So the file in a folder is named to come first.
    """
    events = graph_events(payload, step)
    if is_writer(target):
        write_events(events, target)
        return
    gfile.makedirs(os.fspath(target))
    name = f"events.out.tfevents.0000000000.{int(time.time())}.{uuid.uuid4().hex[:8]}"
    writer = RecordWriter(gfile.GFile(os.path.join(target, name), "wb"))
    try:
        for event in (
            event_pb2.Event(wall_time=time.time(), file_version="brain.Event:2"),
            *events,
        ):
            writer.write(event.SerializeToString())
    finally:
        writer.close()

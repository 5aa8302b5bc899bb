"""Reads a Keras model's config and the shapes of its arrays from HDF5.

The HDF5 library crashes or hangs on some damaged files, so h5py runs in a child process.
"""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from tb_structview import _limits
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import NotAGraph, Unreadable
from tb_structview._sources.payload import StoredArray

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"

_LACKS_H5PY = 'is an HDF5 file, and reading it needs h5py: pip install "tb-structview[hdf5]"'
_NO_MODEL = (
    "is an HDF5 file that holds no model, such as save_weights writes; use model.save instead"
)
_DAMAGED = "is an HDF5 file that is damaged or cut short"
# Keras writes the config before the weights, and a later edit puts it at the end.
_SEARCHED_BYTES = 1024**2
_LAYER_GROUPS = "model_weights/"


def check_holds_model(content: Span) -> None:
    """Needs no h5py, so that a folder of checkpoints is listed quickly."""
    size = min(content.size, _SEARCHED_BYTES)
    for start in (0, content.size - size):
        part = Span(content.file, content.start + start, size).read()
        if b"model_config" in part or b'"class_name"' in part:
            return
    raise NotAGraph(_NO_MODEL)


def read_h5_model(content: Span) -> tuple[bytes, tuple[StoredArray, ...]]:
    """The config, and each layer's arrays in the order that Keras listed them."""
    found = _contents(content)
    if found["config"] is None:
        raise NotAGraph(_NO_MODEL)
    arrays = [
        StoredArray(group.removeprefix(_LAYER_GROUPS), name, tuple(array[0]), array[1])
        for group, names in found["groups"].items()
        for name in names
        if group.startswith(_LAYER_GROUPS) and (array := found["arrays"].get(f"{group}/{name}"))
    ]
    return found["config"].encode(errors="replace"), tuple(arrays)


def read_archived_arrays(content: Span) -> tuple[StoredArray, ...]:
    """Those of a .keras archive's model.weights.h5."""
    return tuple(
        StoredArray(None, path.replace("\\", "/"), tuple(shape), is_float)
        for path, (shape, is_float) in _contents(content)["arrays"].items()
    )


def _contents(content: Span) -> dict[str, Any]:
    from subprocess import DEVNULL, PIPE, Popen

    settings = json.dumps([content.size, _limits.MAX_HDF5_MEMORY_BYTES, *map(str, sys.path)])
    command = [sys.executable, "-I", str(Path(__file__).with_name("hdf5_main.py")), settings]
    # NumPy would reserve memory for a thread on each core.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment) as child:
        timer = threading.Timer(_limits.MAX_HDF5_SECONDS, child.kill)
        timer.start()
        try:
            found = _serve(content, child)
            is_late = timer.finished.is_set()
        finally:
            timer.cancel()
            child.kill()
    if found is None:
        slow = f", or takes more than {_limits.MAX_HDF5_SECONDS} seconds to list"
        raise Unreadable(_DAMAGED + slow * is_late)
    if found.get("lacks_h5py"):
        raise Unreadable(_LACKS_H5PY)
    return found


def _serve(content: Span, child: Any) -> dict[str, Any] | None:
    """Answers the child's requests for bytes. None if it ends without a result."""
    while (line := child.stdout.readline(2 * _limits.MAX_JSON_BYTES)).endswith(b"\n"):
        request = json.loads(line)
        if isinstance(request, dict):
            return request
        offset, size = request
        if offset < 0 or size > _limits.MAX_JSON_BYTES:
            break
        data = Span(content.file, content.start + offset, size).read() if size else b""
        try:
            child.stdin.write(data.ljust(size, b"\0"))
            child.stdin.flush()
        except BrokenPipeError:
            break
    return None

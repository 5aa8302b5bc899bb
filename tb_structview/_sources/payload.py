"""What reading hands to the importers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

# On the first node of a GraphDef that holds a recording of a live model: "PyTorch".
FRAMEWORK_ATTRIBUTE = "_structview_v1_framework"
# On a Const whose values lie in another file, as those of TensorFlow.js do.
VALUES_ELSEWHERE = "_structview_values_elsewhere"


class Format(Enum):
    GRAPH_DEF = "GraphDef"
    META_GRAPH = "MetaGraph"
    SAVED_MODEL = "SavedModel"
    TRACE = "trace"
    KERAS_JSON = "Keras JSON"
    ONNX = "ONNX"
    EXPORTED_PROGRAM = "PyTorch export"


class StoredArray(NamedTuple):
    layer: str | None  # The top-level layer that lists it. Archives have only paths.
    path: str
    shape: tuple[int, ...]
    is_float: bool


class StoredWeights(NamedTuple):
    """The arrays that Keras saved with a model's JSON, without their values."""

    arrays: tuple[StoredArray, ...]
    in_archive: bool = False
    failure: str = ""  # Why they could not be listed.


@dataclass(frozen=True)
class Payload:
    """One parsed graph.

    `content` is a message from `tensorboard.compat.proto`: a GraphDef (from TensorFlow or
    PyTorch), a MetaGraphDef (META_GRAPH and SAVED_MODEL) or a RunMetadata.FunctionGraphs (TRACE).
    For KERAS_JSON and EXPORTED_PROGRAM it is decoded JSON, and for ONNX a Model of `onnx_schema`.
    """

    origin: str  # How errors name the source.
    format: Format
    content: Any
    signature: str | None = None  # Which signature of a SavedModel; None takes the default.
    warnings: tuple[str, ...] = ()  # What reading skipped or repaired. Never holds a local path.
    weights: StoredWeights | None = None
    earlier: Any = None  # For a GraphDef, the last MetaGraphDef before it in its event file.
    # What a Keras JSON and the op graph logged with it have in common, and a way to read the other.
    sibling: "tuple[str, Callable[[], Payload]] | None" = None


def is_pytorch_op(op_type: str) -> bool:
    """No TensorFlow op has a space or a namespace in its type, so a graph's first node tells."""
    return op_type == "IO Node" or op_type.startswith(("aten::", "prim::"))

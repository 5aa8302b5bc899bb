"""Reads TensorFlow.js' `model.json`, which wraps either Keras JSON or a GraphDef."""

from typing import Any

from tb_structview._sources.faults import Unreadable
from tb_structview._sources.payload import VALUES_ELSEWHERE, StoredArray, StoredWeights

TOPOLOGY, MANIFEST = "modelTopology", "weightsManifest"


def topology(document: Any) -> Any:
    """The model inside; any other JSON as it is."""
    match document:
        case {"modelTopology": {"model_config": model}} | {"modelTopology": model}:
            return model
    return document


def is_graph_model(document: Any) -> bool:
    match document:
        case {"modelTopology": {"node": list()}}:
            return True
    return False


def graph_def_bytes(document: Any) -> bytes:
    from google.protobuf import json_format
    from tensorboard.compat.proto.graph_pb2 import GraphDef

    try:
        graph_def = json_format.ParseDict(document[TOPOLOGY], GraphDef(), True)
    except (json_format.ParseError, AttributeError, TypeError, ValueError, RecursionError):
        raise Unreadable("is a TensorFlow.js graph that is damaged, or older than 1.0") from None
    for node in graph_def.node:
        if node.op == "Const":  # Without the mark, a constant that lists no values is all zeros.
            node.attr[VALUES_ELSEWHERE].b = True
    data: bytes = graph_def.SerializeToString(deterministic=True)
    return data


def listed_weights(document: Any) -> StoredWeights | None:
    """None unless the whole manifest can be read."""
    try:
        entries = [entry for group in document[MANIFEST] for entry in group["weights"]]
        arrays = tuple(
            StoredArray(
                entry["name"].partition("/")[0],
                entry["name"],
                tuple(entry["shape"]),
                "float" in entry["dtype"],
            )
            for entry in entries
        )
    except (AttributeError, KeyError, TypeError):
        return None
    is_sound = all(type(size) is int and size >= 0 for array in arrays for size in array.shape)
    return StoredWeights(arrays) if is_sound else None

"""Parses a graph's bytes. The protos are imported on first use, since listing seldom needs them."""

import json
from functools import cache
from typing import Any

from tb_structview import _limits
from tb_structview._sources.decoding.opening import check_size
from tb_structview._sources.decoding.tensorflow_js import topology
from tb_structview._sources.decoding.text_encoding import decode_text
from tb_structview._sources.faults import NotAGraph, Unreadable
from tb_structview._sources.payload import Format

NOT_KERAS_JSON = "is JSON, but not a Keras model as model.to_json() writes it"
_KERAS_KEYS = frozenset({"keras_version", "module", "registered_name"})


def new_message(format: Format) -> Any:
    """An empty message of the type that a payload of this format holds."""
    if format is Format.GRAPH_DEF:
        from tensorboard.compat.proto.graph_pb2 import GraphDef

        return GraphDef()
    if format is Format.TRACE:
        from tensorboard.compat.proto.config_pb2 import RunMetadata

        return RunMetadata.FunctionGraphs()
    from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

    return MetaGraphDef()


@cache
def saved_model_class() -> Any:
    """TensorBoard ships every proto but this one, which only wraps MetaGraphs."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    meta_graph = new_message(Format.META_GRAPH).DESCRIPTOR
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(
        name="tb_structview/saved_model.proto",
        package="tb_structview",
        syntax="proto3",
        dependency=[meta_graph.file.name],
    )
    fields = file.message_type.add(name="SavedModel").field
    fields.add(name="saved_model_schema_version", number=1, type=field.TYPE_INT64)
    fields.add(
        name="meta_graphs",
        number=2,
        label=field.LABEL_REPEATED,
        type=field.TYPE_MESSAGE,
        type_name=f".{meta_graph.full_name}",
    )
    pool: Any = descriptor_pool.Default()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("tb_structview.SavedModel"))


def parse_binary(data: bytes, format: Format) -> Any:
    from google.protobuf.message import DecodeError

    message = new_message(format)
    try:
        message.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        raise Unreadable(
            f"the {format.value} cannot be parsed: it is truncated or corrupt, or nested more than "
            f"{_limits.MAX_NESTING} deep"
        ) from None
    return message


def canonical_bytes(message: Any) -> bytes:
    """Writers order the entries of a map as they please, so equal graphs differ in their bytes."""
    data: bytes = message.SerializeToString(deterministic=True)
    return data


def parse_json(data: bytes) -> tuple[Any, list[str]]:
    check_size(len(data), _limits.MAX_JSON_BYTES, "JSON")
    text, warnings = decode_text(data)
    try:
        model = json.loads(text)
        if isinstance(model, str):  # json.dump(model.to_json(), file) encodes it twice.
            model = json.loads(model)
    except json.JSONDecodeError as error:
        raise Unreadable(
            f"is not valid JSON, or was cut short: line {error.lineno}, column {error.colno}: "
            f"{error.msg}"
        ) from None
    except RecursionError:
        raise Unreadable("its JSON is nested too deeply") from None
    except ValueError:
        raise Unreadable("its JSON holds a number that is too long") from None
    return model, warnings


def keras_model(document: Any) -> dict[str, Any]:
    match value := topology(document):
        case {"class_name": str(), "config": {"layers": _} | list()}:
            return dict(value)
        case {"class_name": str(), "config": dict()} if _KERAS_KEYS & value.keys():
            return dict(value)  # A subclassed model, which lists no layers.
        case {"layers": list(), "name": str()}:  # As model.get_config() gives it.
            kind = "Functional" if "input_layers" in value else "Sequential"
            return {"class_name": kind, "config": value}
    raise NotAGraph(NOT_KERAS_JSON)

"""Decodes the metadata that a Fold weaver op carries about its Loom."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from tb_structview._graph import LoomMetadata, LoomOp, TypeShape
from tb_structview._importers.tensorflow.constants import read_text
from tb_structview._importers.tensorflow.dtypes import dtype_name

_INDEX_OUTPUTS = 3  # Argument indices, slice starts and slice sizes come before all other outputs.

_Field = descriptor_pb2.FieldDescriptorProto
# For each message, its fields in order from number 1: name, type, whether repeated.
_SCHEMA: dict[str, list[tuple[str, Any, bool]]] = {
    "TypeShape": [
        ("dtype", _Field.TYPE_INT32, False),
        ("shape", _Field.TYPE_INT64, True),
        ("tag", _Field.TYPE_BYTES, False),
    ],
    "Op": [
        ("name", _Field.TYPE_BYTES, False),
        ("takes", _Field.TYPE_INT32, True),
        ("gives", _Field.TYPE_INT32, True),
    ],
    "Loom": [
        ("max_depth", _Field.TYPE_INT32, False),
        ("type_shapes", "TypeShape", True),
        ("ops", "Op", True),
    ],
}


def is_weaver(node: Any) -> bool:
    """Users can register weaver ops of their own, so the type does not tell."""
    return "metadata" in node.attr and "num_type_shapes" in node.attr


def read_loom_metadata(node: Any) -> LoomMetadata | None:
    try:
        loom = _loom_message().FromString(node.attr["metadata"].s)
    except DecodeError:
        return None
    type_shapes = tuple(
        TypeShape(dtype_name(item.dtype), tuple(item.shape), read_text(item.tag))
        for item in loom.type_shapes
    )
    ops = tuple(LoomOp(read_text(op.name), tuple(op.takes), tuple(op.gives)) for op in loom.ops)
    used = [index for op in ops for index in op.takes + op.gives]
    if not type_shapes or not all(0 <= index < len(type_shapes) for index in used):
        return None
    return LoomMetadata(type_shapes, ops)


def weaver_output(loom: LoomMetadata, port: int) -> TypeShape:
    """The dtype and whole shape of one of a weaver's outputs."""
    position = port - _INDEX_OUTPUTS - len(loom.type_shapes)
    if not 0 <= position < len(loom.type_shapes):
        return TypeShape("int32", (None,))
    dtype, shape, _ = loom.type_shapes[position]
    return TypeShape(dtype, None if shape is None else (None, *shape))


@cache
def _loom_message() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="loom.proto", package="loom")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, (name, kind, repeated) in enumerate(fields, start=1):
            label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if isinstance(kind, str):
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".loom.{kind}"
            else:
                field.type = kind
    return message_factory.GetMessages([file])["loom.Loom"]

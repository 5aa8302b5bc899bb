"""Reads an ONNX file without its weights, by seeking past the values of large tensors."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from tb_structview import _limits
from tb_structview._sources.decoding.onnx_schema import message_class
from tb_structview._sources.decoding.opening import check_size
from tb_structview._sources.decoding.wire import (
    DELIMITED,
    FIXED32,
    FIXED64,
    VARINT,
    Span,
    read_varint,
)
from tb_structview._sources.faults import Unreadable

VALUES_ELSEWHERE = 1  # A tensor's `data_location` if its values are in another file, or skipped.

# Axes, shapes and scales take a few bytes. Small masks and tables are worth a digest. Anything
# larger is nearly always a weight.
_KEPT_BYTES = 4 * 1024
DIGESTED_BYTES = 64 * 1024
_GRAPH, _NODE, _OP_TYPE = 7, 1, 4
_FIXED_BYTES = {FIXED64: 8, FIXED32: 4}
_DAMAGED = "the ONNX model cannot be parsed: it is truncated or corrupt"


class _Field(NamedTuple):
    number: int
    whole: Span  # With its key.
    value: Span | None  # Only of a string, message or packed list.


def is_onnx(content: Span) -> bool:
    """A model starts with its IR version, and its graph's nodes have types."""
    graph = content.child(_GRAPH)
    if content.read(1) != b"\x08" or graph is None:
        return False
    node = graph.child(_NODE)
    # A node's type follows its inputs, and a Concat may have hundreds.
    return node is None or node._replace(max_fields=node.size).child(_OP_TYPE) is not None


def without_weights(content: Span) -> bytes:
    """The serialised model, less the values of its large tensors."""
    return bytes(_Stripper().strip(content, message_class("Model").DESCRIPTOR, 0))


def parse_onnx(data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        model = message_class("Model").FromString(data)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        raise Unreadable(f"{_DAMAGED}, or nested too deeply") from None
    if not model.graph.node:
        raise Unreadable("the graph is empty: it has no ops")
    if model.ir_version >= 3 and not model.opset_import:  # Writers put it after the graph.
        raise Unreadable("the ONNX model names no opset: it was probably cut short")
    return model


class _Stripper:
    def __init__(self) -> None:
        self._kept_bytes = self._field_count = 0

    def strip(self, message: Span, schema: Any, depth: int) -> bytearray:
        if depth > _limits.MAX_NESTING:
            raise Unreadable(f"the ONNX model is nested more than {_limits.MAX_NESTING} deep")
        if schema.name == "Tensor":
            return self._without_values(message, schema)
        kept = bytearray()
        for number, whole, value in self._fields(message):
            field = schema.fields_by_number.get(number)
            if field is None:
                continue
            if value is None or value.size <= _KEPT_BYTES or field.message_type is None:
                kept += self._keep(whole)
            else:
                inner = self.strip(value, field.message_type, depth + 1)
                kept += _encoded(number << 3 | DELIMITED) + _encoded(len(inner))
                kept += inner
        return kept

    def _without_values(self, tensor: Span, schema: Any) -> bytearray:
        kept, values = bytearray(), hashlib.sha256()
        is_small = tensor.size <= DIGESTED_BYTES
        for number, whole, value in self._fields(tensor):
            field = schema.fields_by_number.get(number)
            if field and field.name in ("dims", "data_type", "name"):
                kept += self._keep(whole)
            elif field and is_small:
                values.update((value or whole).read())
        mark = {"digest": values.digest()} if is_small else {"data_location": VALUES_ELSEWHERE}
        return kept + bytes(message_class("Tensor")(**mark).SerializeToString())

    def _keep(self, span: Span) -> bytes:
        self._kept_bytes += span.size
        check_size(self._kept_bytes, _limits.MAX_ONNX_GRAPH_BYTES, "a graph without its weights")
        return span.read()

    def _fields(self, message: Span) -> Iterator[_Field]:
        """Unlike `Span.fields`, this refuses a message that is damaged."""
        file, position, end = message.file, message.start, message.start + message.size
        while position < end:
            self._field_count += 1
            if self._field_count > _limits.MAX_ONNX_FIELDS:
                raise Unreadable(f"the ONNX model has more than {_limits.MAX_ONNX_FIELDS:,} fields")
            head = Span(file, position, end - position).read(20)
            key, size = _decoded(head, 0)
            value = None
            if key & 7 == DELIMITED:
                length, size = _decoded(head, size)
                value = Span(file, position + size, length)
                size += length
            elif key & 7 == VARINT:
                _, size = _decoded(head, size)
            else:
                size += _FIXED_BYTES.get(key & 7, end)
            if key >> 3 == 0 or position + size > end:
                raise Unreadable(_DAMAGED)
            yield _Field(key >> 3, Span(file, position, size), value)
            position += size


def _decoded(data: bytes, start: int) -> tuple[int, int]:
    try:
        return read_varint(data, start)
    except IndexError:
        raise Unreadable(_DAMAGED) from None


def _encoded(value: int) -> bytes:
    *groups, last = (value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7))
    return bytes([*(group | 0x80 for group in groups), last])

"""Reads a TensorProto into a Constant that does not depend on how the file spelled it."""

import hashlib
import math
import struct
from bisect import bisect_left
from typing import Any, NamedTuple

from tb_structview._graph import MAX_LISTED_VALUES, Constant
from tb_structview._importers.tensorflow.dtypes import dtype_name

_DIGEST_BYTES = 12
_FLOAT32_DIGITS = range(1, 10)


class _Encoding(NamedTuple):
    field: str  # Holds the values when tensor_content does not.
    code: str  # For struct.
    parts: int = 1  # Numbers in one element.


_ENCODINGS = {
    "float32": _Encoding("float_val", "f"),
    "float64": _Encoding("double_val", "d"),
    "float16": _Encoding("half_val", "H"),
    "bfloat16": _Encoding("half_val", "H"),
    "complex64": _Encoding("scomplex_val", "f", 2),
    "complex128": _Encoding("dcomplex_val", "d", 2),
    "bool": _Encoding("bool_val", "?"),
    "int8": _Encoding("int_val", "b"),
    "int16": _Encoding("int_val", "h"),
    "int32": _Encoding("int_val", "i"),
    "int64": _Encoding("int64_val", "q"),
    "uint8": _Encoding("int_val", "B"),
    "uint16": _Encoding("int_val", "H"),
    "uint32": _Encoding("uint32_val", "I"),
    "uint64": _Encoding("uint64_val", "Q"),
    "qint8": _Encoding("int_val", "b"),
    "qint16": _Encoding("int_val", "h"),
    "qint32": _Encoding("int_val", "i"),
    "quint8": _Encoding("int_val", "B"),
    "quint16": _Encoding("int_val", "H"),
}
_FLOAT8 = _Encoding("float8_val", "B")


def read_constant(tensor: Any, first_release: bool = False) -> Constant:
    """The digest covers the elements up to the last one that differs from the one before it.

    That is the shortest spelling a TensorProto allows, so a huge splat is never written out.
    Its one value is listed once.
    """
    dtype = dtype_name(tensor.dtype)
    shape = tuple(dim.size for dim in tensor.tensor_shape.dim)
    count = max(math.prod(shape), 0)
    if dtype == "string" and not tensor.tensor_content:
        return _read_strings(list(tensor.string_val), shape, count)
    encoding = _FLOAT8 if is_float8(dtype) and not first_release else _ENCODINGS.get(dtype)
    data = _element_bytes(tensor, encoding) if encoding else None
    if encoding is None or data is None:
        return Constant(dtype, shape, digest(tensor.SerializeToString(deterministic=True)), None)
    width = struct.calcsize(encoding.code) * encoding.parts
    data = _without_repeated_tail(data or bytes(width), width) if count else b""
    values = None
    if encoding is _FLOAT8:  # Its bytes are compared, but not turned into numbers.
        return Constant(dtype, shape, digest(data), values)
    if count <= MAX_LISTED_VALUES:
        whole = (data + data[-width:] * count)[: count * width]
        values = _decode(whole, dtype, encoding)
    elif len(data) == width:
        values = _decode(data, dtype, encoding)
    return Constant(dtype, shape, digest(data), values)


def is_float8(dtype: str | None) -> bool:
    return (dtype or "").startswith("float8")


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=_DIGEST_BYTES).hexdigest()


def shortest_float32(value: float) -> float:
    """0.1 for 0.10000000149011612: the shortest decimal that is the same float32."""
    exact = struct.pack("<f", value)
    for digits in _FLOAT32_DIGITS:
        short = float(f"{value:.{digits}g}")
        try:
            if struct.pack("<f", short) == exact:
                return short
        except OverflowError:
            continue
    return value


def read_text(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")


def _element_bytes(tensor: Any, encoding: _Encoding) -> bytes | None:
    """The listed elements, little-endian; None if they do not fit the dtype."""
    data: bytes = tensor.tensor_content
    if not data and not hasattr(tensor, encoding.field):  # An older TensorBoard lacks float8_val.
        return None
    if not data:
        numbers = getattr(tensor, encoding.field)
        try:
            data = struct.pack(f"<{len(numbers)}{encoding.code}", *numbers)
        except struct.error:
            return None
    return None if len(data) % (struct.calcsize(encoding.code) * encoding.parts) else data


def _without_repeated_tail(data: bytes, width: int) -> bytes:
    last = data[-width:]
    if not data.endswith(last * 2):
        return data
    count = len(data) // width
    kept = bisect_left(range(count), True, key=lambda start: data.endswith(last * (count - start)))
    return data[: (kept + 1) * width]


def _decode(data: bytes, dtype: str, encoding: _Encoding) -> tuple[bool | int | float, ...]:
    code = "e" if dtype == "float16" else encoding.code
    numbers = tuple(number for (number,) in struct.iter_unpack(f"<{code}", data))
    if dtype == "bfloat16":
        return tuple(struct.unpack("<f", struct.pack("<I", bits << 16))[0] for bits in numbers)
    return tuple(map(shortest_float32, numbers)) if code == "f" else numbers


def _read_strings(strings: list[bytes], shape: tuple[int, ...], count: int) -> Constant:
    strings = (strings or [b""])[:count]
    while len(strings) > 1 and strings[-1] == strings[-2]:
        strings.pop()
    values = None
    if count <= MAX_LISTED_VALUES:
        values = tuple(map(read_text, strings + strings[-1:] * (count - len(strings))))
    data = b"".join(b"%d:%b" % (len(string), string) for string in strings)
    return Constant("string", shape, digest(data), values)

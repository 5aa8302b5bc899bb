"""Reads stored tensors and attributes, so that equal values are equal however they are spelled."""

import hashlib
import math
import struct
from dataclasses import dataclass
from typing import Any

from tb_structview._graph import MAX_LISTED_VALUES, Attribute, Constant, Shape
from tb_structview._importers.tensorflow.constants import digest, read_text, shortest_float32
from tb_structview._sources.decoding.onnx_files import DIGESTED_BYTES

UNREAD = "unread"  # The digest of values that lie in another file, or were skipped.

# By number. After a name come its code for `struct`, and the field that may hold its values.
_DTYPES = """
    undefined float32:f:float uint8:B:int32 int8:b:int32 uint16:H:int32 int16:h:int32 int32:i:int32
    int64:q:int64 string bool:?:int32 float16:H:int32 float64:d:double uint32:I:uint64
    uint64:Q:uint64 complex64 complex128 bfloat16:H:int32 float8e4m3fn float8e4m3fnuz float8e5m2
    float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2"""
_ENCODINGS = dict(enumerate(text.split(":") for text in _DTYPES.split()))
# Each attribute type's field, by number.
_FIELDS = dict(enumerate("f i s t g floats ints strings tensors graphs sparse_tensor".split(), 1))  # noqa: SIM905


@dataclass(frozen=True)
class Stored:
    """An initializer, or the value of a Constant node."""

    name: str
    shape: Shape | None  # Unknown only in a log.
    constant: Constant
    is_initializer: bool = False

    @property
    def is_float(self) -> bool:
        return "float" in self.constant.dtype

    @property
    def is_uniform(self) -> bool:
        return len(set(self.constant.values or ())) == 1


def dtype_name(number: int) -> str:
    return _ENCODINGS.get(number, [f"dtype {number}"])[0]


def listed(dtype: str, shape: tuple[int, ...], values: tuple[Any, ...]) -> Constant:
    """Equal to what `read_tensor` gives for the same values."""
    kept = values if len(values) <= MAX_LISTED_VALUES else None
    if kept is None and len(set(values)) == 1:
        kept = values[:1]
    return Constant(dtype, shape, digest(ascii(values).encode()), kept)


def read_tensor(tensor: Any) -> Constant:
    dtype, shape = dtype_name(tensor.data_type), tuple(tensor.dims)
    if tensor.data_location or tensor.digest:
        return Constant(dtype, shape, tensor.digest.hex() or UNREAD, None)
    values = _values(tensor)
    if values is not None and len(values) == math.prod(shape):
        return listed(dtype, shape, values)
    nameless = type(tensor).FromString(tensor.SerializeToString())
    nameless.ClearField("name")
    return Constant(dtype, shape, digest(nameless.SerializeToString()), None)


def counts_up(constant: Constant) -> bool:
    """Whether its values are 0, 1, 2, and so on."""
    count = math.prod(constant.shape)
    if constant.dtype != "int64" or not 1 < count <= DIGESTED_BYTES // 8:
        return False
    stored = hashlib.sha256(struct.pack(f"<{count}q", *range(count))).hexdigest()
    return constant.digest in (stored, listed("int64", (), tuple(range(count))).digest)


def read_sparse(tensor: Any) -> Constant:
    values, indices = read_tensor(tensor.values), read_tensor(tensor.indices)
    both = digest(f"{values.digest} {indices.digest}".encode())
    is_unread = UNREAD in (values.digest, indices.digest)
    return Constant(values.dtype, tuple(tensor.dims), UNREAD if is_unread else both, None)


def _values(tensor: Any) -> tuple[Any, ...] | None:
    dtype, *encoding = _ENCODINGS.get(tensor.data_type, [""])
    if dtype == "string":
        return tuple(map(read_text, tensor.string_data))
    if not encoding:
        return None
    code, field = encoding
    numbers = getattr(tensor, f"{field}_data")
    try:
        data = tensor.raw_data or struct.pack(f"<{len(numbers)}{code}", *numbers)
        count = len(data) // struct.calcsize(code)
        values = struct.unpack(f"<{count}{'e' if dtype == 'float16' else code}", data)
    except struct.error:
        return None
    if dtype == "bfloat16":
        return struct.unpack(f"<{count}f", b"".join(struct.pack("<I", v << 16) for v in values))
    if code == "f" and (count <= MAX_LISTED_VALUES or len(set(values)) == 1):
        short = {value: shortest_float32(value) for value in set(values)}
        return tuple(short[value] for value in values)
    return values


def field_of(attribute: Any) -> str | None:
    """The field that holds its value. The first versions of ONNX did not state a type."""
    stated = _FIELDS.get(attribute.type)
    present = (field.name for field, _ in attribute.ListFields())
    return stated or next((name for name in present if name in _FIELDS.values()), None)


def read_attribute(attribute: Any) -> Attribute:
    field = field_of(attribute)
    readers: dict[str, Any] = {"f": shortest_float32, "i": int, "s": read_text, "t": read_tensor}
    if field == "sparse_tensor":
        return read_sparse(attribute.sparse_tensor)
    if field is None or field[0] == "g":
        return digest(attribute.SerializeToString())
    value, read = getattr(attribute, field), readers[field[0]]
    result: Attribute = read(value) if len(field) == 1 else tuple(map(read, value))
    return result


def read_shape(value: Any) -> Shape | None:
    """Of an input, an output or a `value_info`."""
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    lengths = (d.dim_value if d.HasField("dim_value") else -1 for d in tensor.shape.dim)
    return tuple(length if length >= 0 else None for length in lengths)

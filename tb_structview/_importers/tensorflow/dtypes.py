"""TensorFlow's data types, by the names that its Python API gives them."""

from tensorboard.compat.proto import types_pb2

_REF_OFFSET = 100  # DT_FLOAT_REF is DT_FLOAT + 100.
_PYTHON_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


def _python_name(enum_name: str) -> str:
    name = enum_name.removeprefix("DT_").lower()
    return _PYTHON_NAMES.get(name, name)


_NAMES = {number: _python_name(name) for name, number in types_pb2.DataType.items()}


def dtype_name(number: int) -> str:
    base = number - _REF_OFFSET if number > _REF_OFFSET else number
    return _NAMES.get(base) or f"dtype {base}"

"""The inputs to trace a Keras model with."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import tensorflow as tf

_OP_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
_GUESSED_DTYPE = (
    "The model does not record the dtypes of its inputs, so they were taken as float32."
)


class Inputs(NamedTuple):
    arguments: Sequence[Any]
    warnings: tuple[str, ...] = ()
    keywords: Mapping[str, Any] = {}


def input_choices(
    model: Any, examples: Sequence[Any], kwargs: Mapping[str, Any]
) -> Iterator[Inputs]:
    """Best first. An open batch size keeps the example's size out of the graph."""
    if examples or _holds_tensor(kwargs):
        named = list(zip(examples, chain(_parameter_names(model), repeat("input")), strict=False))
        for open_batch in (True, False):
            arguments = [_example_specs(value, name, open_batch) for value, name in named]
            yield Inputs(arguments, (), _example_specs(dict(kwargs), "input", open_batch))
    else:
        yield from (inputs._replace(keywords=kwargs) for inputs in _recorded_inputs(model))


def _holds_tensor(value: Any) -> bool:
    return any(hasattr(item, "shape") for item in tf.nest.flatten(value))


def _recorded_inputs(model: Any) -> Iterator[Inputs]:
    if getattr(model, "inputs", None):
        # `input` keeps the nesting that the model takes, but a Sequential model may lack it.
        declared = getattr(model, "input", model.inputs[0])
        yield Inputs([tf.nest.map_structure(_declared_spec, declared)])
    elif hasattr(model, "save_spec") and (recorded := model.save_spec()):  # Only tf-keras has it.
        yield Inputs(recorded[0])
    else:
        config = model.get_build_config() or {}
        shapes = config.get("shapes_dict", {"input_shape": config.get("input_shape")})
        if shapes and None not in shapes.values():
            yield Inputs([_shape_spec(shape) for shape in shapes.values()], (_GUESSED_DTYPE,))


def _parameter_names(model: Any) -> list[str]:
    parameters = inspect.signature(model.call).parameters.values()
    names = [item.name for item in parameters if item.kind is item.POSITIONAL_OR_KEYWORD]
    return [name if _OP_NAME.fullmatch(name) else "input" for name in names]


def _example_specs(value: Any, name: str, open_batch: bool) -> Any:
    """Each input is named by its key, or else by the parameter of `call` that takes it."""
    if type(value) is dict:
        return {
            key: _example_specs(item, key if _OP_NAME.fullmatch(str(key)) else name, open_batch)
            for key, item in value.items()
        }
    return tf.nest.map_structure(lambda item: _example_spec(item, name, open_batch), value)


def _example_spec(value: Any, name: str, open_batch: bool) -> Any:
    if isinstance(value, tf.TypeSpec) or not hasattr(value, "shape"):
        return value
    if isinstance(value, tf.RaggedTensor | tf.SparseTensor):
        return tf.type_spec_from_value(value)
    dtype = tf.as_dtype(value.dtype)
    if dtype == tf.float64 and not tf.is_tensor(value):
        dtype = tf.float32  # NumPy's default, which Keras converts before the model sees it.
    shape = list(value.shape)
    return tf.TensorSpec([None, *shape[1:]] if open_batch and shape else shape, dtype, name)


def _declared_spec(tensor: Any) -> Any:
    if hasattr(tensor, "type_spec") and not isinstance(tensor.type_spec, tf.TensorSpec):
        return tensor.type_spec
    if getattr(tensor, "sparse", False):
        return tf.SparseTensorSpec(tensor.shape, tensor.dtype)
    return tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name)


def _shape_spec(shape: Any) -> Any:
    if isinstance(shape, dict):
        return {key: _shape_spec(item) for key, item in shape.items()}
    if any(isinstance(item, dict | list | tuple) for item in shape):
        return [_shape_spec(item) for item in shape]
    return tf.TensorSpec([None, *shape[1:]] if shape else [], tf.float32)

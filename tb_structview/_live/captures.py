"""Writes into a function's GraphDef what only the running program knows about its captures."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorboard.compat.proto import graph_pb2

from tb_structview._importers.tensorflow.variables.captures import (
    NAME_ATTRIBUTE,
    TRAINABLE_ATTRIBUTE,
)

# A captured tensor larger than this is data, not a constant of the model, and stays an input.
_MAX_CONSTANT_ELEMENTS = 2**22


class Variable(NamedTuple):
    name: str
    value: Any  # A tf.Variable.
    trainable: bool


def variables_of_keras(model: Any) -> list[Variable]:
    """Freezing a layer changes the model's list of trainable weights, not the tf.Variable."""
    trainable = {id(weight) for weight in model.trainable_weights}
    return [
        Variable(weight.path, weight.value, id(weight) in trainable)
        if hasattr(weight, "path")
        else Variable(_own_name(weight), weight, id(weight) in trainable)
        for weight in model.weights
    ]


def variables_of_module(module: Any) -> list[Variable]:
    """A variable made outside any name scope is named by the attributes that lead to it."""
    found = module._flatten(predicate=lambda value: isinstance(value, tf.Variable), with_path=True)
    return [
        Variable(
            _own_name(value) if "/" in value.name else "/".join(map(str, path)),
            value,
            value.trainable,
        )
        for path, value in found
    ]


def function_graph_def(graph: Any, known: Sequence[Variable]) -> Any:
    graph_def = graph.as_graph_def(add_shapes=True)
    nodes = {node.name: node for node in graph_def.node}
    captured = {id(outer): nodes[inner.op.name] for outer, inner in graph.captures}
    own = [Variable(_own_name(value), value, value.trainable) for value in graph.variables]
    described = set()
    for variable in _with_replicas([*known, *own]):
        key = id(variable.value.handle)
        if key not in described:
            described.add(key)
            node = captured.get(key) or _add_unread(graph_def, len(described))
            _describe(node, variable)
    for outer, inner in graph.captures:
        if inner.op.type == "Placeholder" and _is_constant(outer):
            _make_constant(nodes[inner.op.name], outer)
    return graph_pb2.GraphDef.FromString(graph_def.SerializeToString())


def _own_name(value: Any) -> str:
    return str(value.name).removesuffix(":0")


def _with_replicas(variables: Sequence[Variable]) -> Iterator[Variable]:
    for variable in variables:
        if isinstance(variable.value, tf.distribute.DistributedValues):
            for number, copy in enumerate(variable.value.values):
                suffix = f"/replica_{number}" if number else ""
                yield Variable(variable.name + suffix, copy, variable.trainable)
        elif hasattr(variable.value, "handle"):
            yield variable


def _add_unread(graph_def: Any, number: int) -> Any:
    """A weight that the function never reads is still the model's."""
    node = graph_def.node.add(name=f"unread_variables/resource_{number}", op="Placeholder")
    node.attr["dtype"].type = tf.resource.as_datatype_enum
    return node


def _describe(node: Any, variable: Variable) -> None:
    node.attr[NAME_ATTRIBUTE].s = variable.name.encode()
    node.attr[TRAINABLE_ATTRIBUTE].b = variable.trainable
    node.attr["_handle_shapes"].list.shape.append(variable.value.shape.as_proto())
    node.attr["_handle_dtypes"].list.type.append(variable.value.dtype.as_datatype_enum)


def _is_constant(tensor: Any) -> bool:
    if not hasattr(tensor, "numpy") or tensor.dtype in (tf.resource, tf.variant):
        return False
    return bool(tensor.shape.num_elements() <= _MAX_CONSTANT_ELEMENTS)


def _make_constant(node: Any, tensor: Any) -> None:
    """A function takes all but the smallest eager tensors as inputs, which hides their values."""
    node.op = "Const"
    node.attr.pop("shape", None)
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(tensor.numpy(), tensor.dtype))

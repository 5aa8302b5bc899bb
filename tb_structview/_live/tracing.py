"""Gets a graph out of a TensorFlow or Keras object, tracing it if need be."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import tensorflow as tf
from tensorboard.compat.proto import meta_graph_pb2

from tb_structview._errors import GraphError
from tb_structview._graph import Mode
from tb_structview._importers.modes import attach_mode
from tb_structview._live.captures import (
    Variable,
    function_graph_def,
    variables_of_keras,
    variables_of_module,
)
from tb_structview._live.keras_inputs import Inputs, input_choices
from tb_structview._sources.payload import Format, Payload

_MAX_REASON_LENGTH = 300


def trace(
    source: Any,
    examples: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    is_keras: bool,
    training: bool,
) -> Payload:
    if isinstance(source, tf.Graph) and not source.building_function:
        return Payload("tf.Graph", Format.META_GRAPH, _meta_graph(source))
    if isinstance(source, tf.Graph):
        return _function_payload(f"function {source.name!r}", source)
    if isinstance(source, tf.types.experimental.ConcreteFunction):
        return _function_payload(f"function {source.graph.name!r}", source.graph)
    if not callable(source):
        raise GraphError(
            f"{type(source).__name__} is not a graph and cannot be called; "
            "give one of its tf.functions"
        )
    if is_keras:
        return _trace_keras(source, examples, kwargs, training)
    origin = f"function {getattr(source, '__name__', type(source).__name__)!r}"
    try:
        graph = _concrete_function(source, examples, kwargs).graph
    except Exception as error:  # Tracing runs the author's code, which can raise anything.
        raise _untraceable(origin, error, examples) from error
    known = variables_of_module(source) if isinstance(source, tf.Module) else []
    return _function_payload(origin, graph, known)


def _meta_graph(graph: Any) -> Any:
    meta_graph = meta_graph_pb2.MetaGraphDef()
    meta_graph.graph_def.ParseFromString(graph.as_graph_def(add_shapes=True).SerializeToString())
    key = tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES
    names = [variable.name for variable in graph.get_collection(key)]
    meta_graph.collection_def[key].node_list.value.extend(names)
    return meta_graph


def _function_payload(origin: str, graph: Any, known: Sequence[Variable] = ()) -> Payload:
    return Payload(origin, Format.GRAPH_DEF, function_graph_def(graph, known))


def _concrete_function(source: Any, examples: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    function = source if hasattr(source, "get_concrete_function") else source.__call__
    if not hasattr(function, "get_concrete_function"):
        function = tf.function(function)
    if not examples and not kwargs and function.input_signature is None:
        # TensorFlow has no public way to ask for the traces that a function already has.
        traced: list[Any] = getattr(function, "_list_all_concrete_functions", list)()
        if traced:
            return traced[-1]
    return function.get_concrete_function(*examples, **kwargs)


def _trace_keras(
    model: Any, examples: Sequence[Any], kwargs: Mapping[str, Any], training: bool
) -> Payload:
    origin = f"Keras model {model.name!r}"
    failure: Exception = ValueError("it does not know the shapes of its inputs")
    for inputs in input_choices(model, examples, kwargs):
        try:
            graph_def = _keras_graph_def(model, inputs, training)
        except Exception as error:  # Tracing runs the author's code, which can raise anything.
            failure = error
        else:
            _attach_other_mode(graph_def, model, inputs, not training)
            return Payload(origin, Format.GRAPH_DEF, graph_def, warnings=inputs.warnings)
    raise _untraceable(origin, failure, examples) from failure


def _keras_graph_def(model: Any, inputs: Inputs, training: bool) -> Any:
    function = tf.function(lambda *args, **kwargs: model(*args, **{"training": training, **kwargs}))
    graph = function.get_concrete_function(*inputs.arguments, **inputs.keywords).graph
    return function_graph_def(graph, variables_of_keras(model))


def _attach_other_mode(graph_def: Any, model: Any, inputs: Inputs, training: bool) -> None:
    """Dropout leaves no op in evaluation. If this mode cannot be traced, the first stands alone."""
    state = random.getstate()  # tf-keras draws the seeds of its random ops from it.
    with suppress(Exception):
        other = _keras_graph_def(model, inputs, training)
        attach_mode(graph_def, Mode.TRAINING if training else Mode.EVALUATION, other)
    random.setstate(state)


def _untraceable(origin: str, error: Exception, examples: Sequence[Any]) -> GraphError:
    reason = " ".join(str(error).split())
    if len(reason) > _MAX_REASON_LENGTH:
        reason = f"…{reason[-_MAX_REASON_LENGTH:]}"
    advice = (
        ""
        if examples
        else "; pass example inputs to trace or log_graph, or give a ConcreteFunction"
    )
    return GraphError(f"{origin}: cannot be traced: {reason.removesuffix('.')}{advice}")

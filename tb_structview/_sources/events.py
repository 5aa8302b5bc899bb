"""Locates the graphs inside one Event."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tb_structview._sources.containers import Container
from tb_structview._sources.decoding.parsing import parse_binary
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.entry import Entry, Priority
from tb_structview._sources.payload import FRAMEWORK_ATTRIBUTE, Format, is_pytorch_op

KERAS_PLUGIN = "graph_keras_model"
TRACE_PLUGINS = ("graph_run_metadata_graph", "graph_run_metadata")

# Field numbers, by message.
_WALL_TIME, _STEP, _GRAPH_DEF, _SUMMARY, _META_GRAPH = 1, 2, 4, 5, 9  # Event
_NODE = 1  # GraphDef
_OP_TYPE, _ATTRIBUTE = 2, 5  # NodeDef
_KEY, _STRING_VALUE = (1,), (2, 2)  # An entry of NodeDef.attr
_VALUE = 1  # Summary
_TAG, _TENSOR_STRING, _PLUGIN_NAME = (1,), (8, 8), (9, 1, 1)  # Summary.Value
_FUNCTION_GRAPHS = 4  # RunMetadata
_PRE_OPTIMIZATION_GRAPH = 2  # RunMetadata.FunctionGraphs

_FUNCTION_PLUMBING = frozenset({"_Arg", "_Retval", "NoOp"})


def event_entries(event: Span, container: Container) -> Iterator[Entry]:
    """`event` is where the container's bytes lie in an open file."""
    fields = dict(event.fields())
    wall_time, step = fields.get(_WALL_TIME), fields.get(_STEP, 0)
    whole = Entry(
        Format.GRAPH_DEF,
        container,
        start=0,
        size=event.size,
        priority=Priority.LOGGED,
        step=_signed(step) if isinstance(step, int) else None,
        wall_time=wall_time if isinstance(wall_time, float) and math.isfinite(wall_time) else 0.0,
    )
    for number, format in ((_GRAPH_DEF, Format.GRAPH_DEF), (_META_GRAPH, Format.META_GRAPH)):
        if isinstance(graph := fields.get(number), Span):
            yield replace(
                whole,
                format=format,
                start=graph.start - event.start,
                size=graph.size,
                framework=framework_of(graph) if number == _GRAPH_DEF else "",
            )
    if isinstance(summary := fields.get(_SUMMARY), Span):
        for value in summary.children(_VALUE):
            if (blob := value.child(*_TENSOR_STRING)) is not None:
                tag, start = value.child_text(*_TAG), blob.start - event.start
                entry = replace(whole, name=tag, start=start, size=blob.size)
                yield from summary_entries(value.child_text(*_PLUGIN_NAME), blob, entry)


def framework_of(graph_def: Span) -> str:
    """Its first node tells. Empty for TensorFlow."""
    node = graph_def.child(_NODE)
    if node is None:
        return ""
    for attribute in node.children(_ATTRIBUTE):
        if attribute.child_text(*_KEY) == FRAMEWORK_ATTRIBUTE:
            return attribute.child_text(*_STRING_VALUE)
    return "PyTorch" if is_pytorch_op(node.child_text(_OP_TYPE)) else ""


def summary_entries(plugin: str, blob: Span, entry: Entry) -> list[Entry]:
    """The graphs in one summary's value, which lies at `blob` and which `entry` describes."""
    entry = replace(entry, plugin=plugin)
    if plugin == KERAS_PLUGIN:
        return [replace(entry, format=Format.KERAS_JSON, priority=Priority.KERAS_JSON)]
    return _traced_functions(blob, entry) if plugin in TRACE_PLUGINS else []


def _traced_functions(trace: Span, entry: Entry) -> list[Entry]:
    """A trace holds every function that ran, and each eager op as one. The largest is the model."""
    counted = [(function, _op_count(function)) for function in trace.children(_FUNCTION_GRAPHS)]
    largest = max((count for _, count in counted), default=0)
    functions = [(function, count) for function, count in counted if count >= min(2, largest or 1)]
    return [
        replace(
            entry,
            format=Format.TRACE,
            name=entry.name if len(functions) == 1 else f"{entry.name}, function {number}",
            start=entry.start + function.start - trace.start,
            size=function.size,
            priority=Priority.LOGGED if count == largest > 1 else Priority.SIDE,
        )
        for number, (function, count) in enumerate(functions, 1)
    ]


def _op_count(function: Span) -> int:
    span = function.child(_PRE_OPTIMIZATION_GRAPH)
    if span is None:
        return 0
    graph: Any = parse_binary(span.read(), Format.GRAPH_DEF)
    called = sum(len(callee.node_def) for callee in graph.library.function)
    return called + sum(node.op not in _FUNCTION_PLUMBING for node in graph.node)


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63

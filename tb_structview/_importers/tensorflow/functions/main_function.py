"""Calls the main function of a SavedModel that has no signature.

Such a file's graph holds only variables and the calls that save and restore them. The model is
one of its library's functions, which nothing calls.
"""

from typing import Any, NamedTuple

from tensorboard.compat.proto import node_def_pb2

from tb_structview._importers.tensorflow.draft import UniqueNames
from tb_structview._importers.tensorflow.variables.object_graph import (
    attribute_paths,
    match_variables_by_name,
)


class MainCall(NamedTuple):
    path: str  # How Python reaches the function from the saved object.
    nodes: list[Any]  # Its inputs, then the call.
    result_count: int


def call_main_function(meta_graph: Any) -> MainCall | None:
    objects = meta_graph.object_graph_def
    library = {f.signature.name: f for f in meta_graph.graph_def.library.function}
    candidates = [
        (path, name)
        for i, path in attribute_paths(objects.nodes).items()
        for name in objects.nodes[i].function.concrete_functions
        if name in library and name in objects.concrete_functions
    ]
    if not candidates:
        return None

    def captures(name: str) -> Any:
        return objects.concrete_functions[name].bound_inputs

    path, name = min(candidates, key=lambda c: (c[0] != "__call__", -len(captures(c[1]))))
    function = library[name]
    nodes = _call_nodes(meta_graph, function, captures(name), path)
    return MainCall(path, nodes, len(function.signature.output_arg))


def _call_nodes(meta_graph: Any, function: Any, captures: Any, path: str) -> list[Any]:
    objects, top_level = meta_graph.object_graph_def.nodes, meta_graph.graph_def.node
    taken = {node.name for node in top_level}
    held = match_variables_by_name(objects, top_level, {})
    held |= {i: o.constant.operation for i, o in enumerate(objects) if o.HasField("constant")}
    arguments = function.signature.input_arg
    bound = dict(zip(reversed(range(len(arguments))), reversed(captures), strict=False))
    names = UniqueNames(taken)
    inputs, sources = [], []
    for position, argument in enumerate(arguments):
        source = held.get(bound.get(position, -1))
        if source is None:
            source = names.free(argument.name)
            taken.add(source)
            inputs.append(_placeholder(source, argument.type, function.arg_attr.get(position)))
        sources.append(source)
    call = node_def_pb2.NodeDef(name=names.free(path), op="StatefulPartitionedCall", input=sources)
    call.attr["f"].func.name = function.signature.name
    call.attr["Tout"].list.type.extend(result.type for result in function.signature.output_arg)
    return [*inputs, call]


def _placeholder(name: str, dtype: int, described: Any) -> Any:
    node = node_def_pb2.NodeDef(name=name, op="Placeholder")
    node.attr["dtype"].type = dtype
    if described is not None and "_output_shapes" in described.attr:
        node.attr["_output_shapes"].CopyFrom(described.attr["_output_shapes"])
    return node

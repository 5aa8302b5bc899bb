"""Writes small GraphDefs by hand, without TensorFlow."""

from tensorboard.compat.proto import (
    attr_value_pb2,
    function_pb2,
    graph_pb2,
    node_def_pb2,
    tensor_pb2,
    tensor_shape_pb2,
    types_pb2,
)

from tb_structview._importers import import_graph
from tb_structview._sources.payload import Format, Payload

Value = attr_value_pb2.AttrValue
FLOAT = Value(type=types_pb2.DT_FLOAT)
RESOURCE = Value(type=types_pb2.DT_RESOURCE)


def shape_proto(sizes):
    return tensor_shape_pb2.TensorShapeProto(dim=[{"size": size} for size in sizes])


def shape(*sizes):
    return Value(shape=shape_proto(sizes))


def shapes(*each):
    return Value(list={"shape": [shape_proto(sizes) for sizes in each]})


def func(name):
    return Value(func={"name": name})


def tensor(sizes, dtype=types_pb2.DT_FLOAT, **values):
    return tensor_pb2.TensorProto(dtype=dtype, tensor_shape=shape_proto(sizes), **values)


def node(name, op, /, *inputs, **attributes):
    fields = {bool: "b", int: "i", float: "f", bytes: "s"}
    values = {
        key: value if isinstance(value, Value) else Value(**{fields[type(value)]: value})
        for key, value in attributes.items()
    }
    return node_def_pb2.NodeDef(name=name, op=op, input=inputs, attr=values)


def placeholder(name, *sizes):
    return node(name, "Placeholder", dtype=FLOAT, shape=shape(*sizes))


def const(name, *sizes, value=1.0):
    return node(name, "Const", dtype=FLOAT, value=Value(tensor=tensor(sizes, float_val=[value])))


def variable(name, *sizes):
    return node(name, "VariableV2", dtype=FLOAT, shape=shape(*sizes))


def function(name, arguments, nodes, results):
    definition = function_pb2.FunctionDef(node_def=nodes)
    definition.signature.name = name
    for argument in arguments:
        definition.signature.input_arg.add(name=argument, type=types_pb2.DT_FLOAT)
    for position, result in enumerate(results):
        definition.signature.output_arg.add(name=f"result_{position}", type=types_pb2.DT_FLOAT)
        definition.ret[f"result_{position}"] = result
    return definition


def graph_def(nodes, functions=(), version=100):
    library = {"function": functions}
    return graph_pb2.GraphDef(node=nodes, library=library, versions={"producer": version})


def imported(nodes, functions=(), version=100):
    return import_graph(Payload("test.pb", Format.GRAPH_DEF, graph_def(nodes, functions, version)))


def operands(graph, name):
    return spelled(graph, graph.operands(graph.names.index(name)))


def spelled(graph, tensors):
    return [f"{graph.names[op]}:{port}" if port else graph.names[op] for op, port in tensors]


def merge(graph, name):
    found = graph.merges[graph.names.index(name)]
    return found.kind, spelled(graph, found.inputs)


def regions_around(graph, name):
    """Outermost first."""
    names = []
    region = graph.region_of.get(graph.names.index(name), -1)
    while region >= 0:
        names.insert(0, graph.regions[region].name)
        region = graph.regions[region].parent
    return names


def v1_loop(scope, initial, body):
    """A loop of one variable. `body` makes nodes from its name, and the last is the next value."""
    steps = body(f"{scope}/Switch:1")
    return [
        node(f"{scope}/Enter", "Enter", initial, frame_name=scope.encode()),
        node(f"{scope}/Merge", "Merge", f"{scope}/Enter", f"{scope}/Next"),
        node(f"{scope}/test", "IsFinite", f"{scope}/Merge"),
        node(f"{scope}/LoopCond", "LoopCond", f"{scope}/test"),
        node(f"{scope}/Switch", "Switch", f"{scope}/Merge", f"{scope}/LoopCond"),
        *steps,
        node(f"{scope}/Next", "NextIteration", steps[-1].name),
        node(f"{scope}/Exit", "Exit", f"{scope}/Switch"),
    ]


def v1_cond(scope, predicate, value):
    return [
        node(f"{scope}/pred_id", "Identity", predicate),
        node(f"{scope}/Switch", "Switch", value, f"{scope}/pred_id"),
        node(f"{scope}/yes", "Tanh", f"{scope}/Switch:1"),
        node(f"{scope}/no", "Relu", f"{scope}/Switch"),
        node(f"{scope}/Merge", "Merge", f"{scope}/yes", f"{scope}/no"),
    ]

"""Small models on disk, for the tests of the public calls, the commands and the export."""

from tensorboard.compat.proto import graph_pb2

from tests.sources.files import dense_graph, graph_event, write, write_run


def logged(folder, **shape):
    """A run that holds one `dense_graph`."""
    write_run(folder, graph_event(dense_graph(**shape)))
    return folder


def saved(path, graph):
    return write(path, graph.SerializeToString())


def under_scope(scope, graph, shared_variables=False):
    """A copy with its ops under a name scope. Shared variables stay where they are."""
    kept = {node.name for node in graph.node if shared_variables and node.op == "VariableV2"}
    copy = graph_pb2.GraphDef(node=[node for node in graph.node if node.name not in kept])
    for node in copy.node:
        node.name = f"{scope}/{node.name}"
        node.input[:] = [name if name in kept else f"{scope}/{name}" for name in node.input]
    return copy


def with_validation_copy():
    graph = dense_graph()
    graph.MergeFrom(under_scope("validation", graph, shared_variables=True))
    return graph


def two_towers(units_a, units_b):
    graph = under_scope("a", dense_graph(units_a))
    graph.MergeFrom(under_scope("b", dense_graph(units_b)))
    return graph

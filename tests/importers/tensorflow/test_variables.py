import pytest
from tensorboard.compat.proto import meta_graph_pb2, variable_pb2

from tb_structview._errors import GraphError
from tb_structview._graph import VariableRole
from tb_structview._importers import import_graph
from tb_structview._sources.payload import Format, Payload
from tests.importers.tensorflow.building import (
    FLOAT,
    RESOURCE,
    const,
    graph_def,
    imported,
    node,
    operands,
    placeholder,
    shapes,
    spelled,
    variable,
)


def names(graph):
    return [stored.name for stored in graph.variables.values()]


def from_meta_graph(nodes, trainable=(), signatures=None, signature=None):
    meta_graph = meta_graph_pb2.MetaGraphDef(graph_def=graph_def(nodes))
    meta_graph.collection_def["trainable_variables"].bytes_list.value.extend(trainable)
    for key, output in (signatures or {}).items():
        meta_graph.signature_def[key].outputs["y"].name = output
    return import_graph(Payload("test.meta", Format.META_GRAPH, meta_graph, signature))


def test_partitions_share_a_name():
    graph = imported([variable("w/part_1", 2), variable("w/part_0", 3), variable("w/part_0/m", 3)])
    found = [(stored.name, stored.partition) for stored in graph.variables.values()]
    assert found == [("w", 1), ("w", 0), ("w/part_0/m", None)]


def test_trainable_collection_decides_every_variable_unless_empty():
    nodes = [variable("a", 2), variable("b", 2)]
    listed = variable_pb2.VariableDef(variable_name="a:0").SerializeToString()
    a, b = from_meta_graph(nodes, [listed]).variables.values()
    assert (a.role, b.role, b.untrained) == (VariableRole.TRAINABLE, None, True)
    assert not any(stored.untrained for stored in from_meta_graph(nodes).variables.values())
    assert "trainable_variables" in from_meta_graph(nodes, [b"\xff"]).warnings[0]


def test_signature_gives_the_outputs():
    nodes, signatures = [const("a"), const("b")], {"other": "a:0", "serving_default": "b:1"}
    default = from_meta_graph(nodes, signatures=signatures)
    chosen = from_meta_graph(nodes, signatures=signatures, signature="other")
    assert spelled(default, default.outputs + chosen.outputs) == ["b:1", "a"]
    with pytest.raises(GraphError, match=r"'typo'.*'other', 'serving_default'"):
        from_meta_graph(nodes, signatures=signatures, signature="typo")


def test_mirror_is_a_copy_of_its_primary():
    graph = imported([variable("w", 2), variable("w/replica_1", 2), variable("v/replica_1", 2)])
    assert names(graph) == ["w", "v/replica_1"]
    assert operands(graph, "w/replica_1") == ["w"]


def captured(reader, op_type, *sizes):
    handle = f"{reader}/ReadVariableOp/resource"
    read = f"{reader}/ReadVariableOp"
    return [
        node(handle, "Placeholder", dtype=RESOURCE),
        node(read, "ReadVariableOp", handle, dtype=FLOAT, _output_shapes=shapes(sizes)),
        node(reader, op_type, "x", read),
    ]


def test_captured_variables_are_named_by_their_use():
    graph = imported(
        [
            placeholder("x"),
            node("iterator", "Placeholder", dtype=RESOURCE),
            *captured("model/fc/Tensordot/MatMul", "MatMul", 3, 4),
            *captured("model/fc/add", "AddV2", 4),
            *captured("model/batchnorm/mul", "Mul", 4),
            *captured("model/batchnorm/add", "AddV2", 4),
            *captured("replica_1/model/fc/add", "AddV2", 4),
            *captured("update_0/MatMul", "MatMul", 4, 4),
            *captured("update_1/MatMul", "MatMul", 4, 4),
        ]
    )
    assert names(graph) == [
        "model/fc/kernel",
        "model/fc/bias",
        "model/batchnorm/gamma",
        "model/batchnorm/beta",
        "update_0/kernel",
        "update_1/kernel",
    ]
    assert graph.variables[2].shape == (3, 4)


def test_table_that_is_only_gathered_has_an_unknown_length():
    ids = node("ids", "Placeholder", _output_shapes=shapes([5]))
    rows = node("embed/lookup", "ResourceGather", "7", "ids", _output_shapes=shapes([5, 8]))
    graph = imported([node("7", "Placeholder", dtype=RESOURCE), ids, rows])
    assert graph.variables[0].shape == (None, 8)
    assert [gap[:2] for gap in graph.unseen] == [("the number of rows", (0,))]


def test_frozen_weight_hides_its_value_and_a_constant_does_not():
    read = node("fc/w/read", "Identity", "fc/w")
    graph = imported([const("fc/w", 2, 2, value=0.25), read, const("mask", 2, 2)])
    assert names(graph) == ["fc/w"]
    assert (graph.details.constant(0), graph.details.attributes(0)) == (None, {})
    assert "0.25" not in str(graph.details.shown_attributes(0))
    assert graph.details.constant(2).values == (1.0,) * 4


@pytest.mark.parametrize(
    ("constants", "are_weights"),
    [(["a/kernel", "b/kernel"], True), (["a/kernel"], False), (["dft", "mel"], False)],
)
def test_constants_without_readers_need_clear_evidence(constants, are_weights):
    nodes = [placeholder("x")]
    for name in constants:
        nodes += [const(name, 8, 8), node(f"{name}_product", "MatMul", "x", name)]
    graph = imported(nodes)
    assert names(graph) == (constants if are_weights else [])
    assert bool(graph.caveats) == are_weights

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.compat.proto import types_pb2

from tb_structview._errors import GraphError
from tb_structview._graph import LoomMetadata, LoomOp, TypeShape
from tb_structview._importers.tensorflow.constants import read_constant
from tests.importers.tensorflow.building import (
    FLOAT,
    Value,
    const,
    imported,
    node,
    operands,
    placeholder,
    shapes,
    tensor,
)


def attributes(op_type, **values):
    return imported([node("op", op_type, **values)]).details.attributes(0)


def test_reads_ports_and_control_inputs_in_any_order():
    graph = imported([node("sum", "Add", "a:0", "b:2", "^a"), const("a"), node("b", "Split")])
    assert operands(graph, "sum") == ["a", "b:2"]
    assert graph.controls == {0: (1,)}
    assert graph.warnings == ()
    assert graph.outputs is None


def test_dangling_input_becomes_one_placeholder_with_a_warning():
    graph = imported([node("a", "Neg", "gone:1"), node("b", "Neg", "gone")])
    assert graph.types == ["Neg", "Neg", "Placeholder"]
    assert "'gone'" in graph.warnings[0]


def test_node_without_a_type_is_reported():
    graph = imported([node("odd", "")])
    assert graph.types == ["Unknown"]
    assert "'odd'" in graph.warnings[0]


def test_name_clash_names_the_file_and_the_node():
    with pytest.raises(GraphError, match=r"test\.pb.*'twin'"):
        imported([const("a"), const("twin"), const("twin")])


def test_defaults_hints_and_seeds_do_not_count():
    assert attributes("MatMul", T=FLOAT, transpose_a=False, transpose_b=True, _class=b"x") == {
        "transpose_b": True
    }
    assert attributes("RandomUniform", dtype=FLOAT, seed=3, seed2=7) == {"dtype": "float32"}
    assert attributes("LeakyRelu", alpha=0.2) == {}
    assert attributes("LeakyRelu", alpha=0.1) == {"alpha": 0.1}
    assert attributes("Cast", SrcT=FLOAT, DstT=FLOAT) == {"DstT": "float32"}


def test_all_attributes_of_a_custom_op_count():
    assert attributes("Mine", T=FLOAT, message=b"hi", seed=1) == {"T": "float32", "message": "hi"}


def test_python_calls_lose_their_token():
    graph = imported([node("op", "PyFunc", token=b"pyfunc_3")])
    assert graph.details.attributes(0) == {}


@given(st.lists(st.sampled_from([0.0, 0.5, 3.0]), min_size=1, max_size=20), st.integers(0, 20))
def test_a_constant_is_equal_however_it_is_spelled(start, repeats):
    values = start + start[-1:] * repeats
    packed = struct.pack(f"<{len(values)}f", *values)
    constant = read_constant(tensor([len(values)], float_val=start))
    assert constant == read_constant(tensor([len(values)], float_val=values))
    assert constant == read_constant(tensor([len(values)], tensor_content=packed))
    assert constant != read_constant(tensor([len(values)], float_val=[*values[:-1], 9.0]))


@pytest.mark.parametrize(
    ("proto", "values"),
    [
        (tensor([10**9, 10**9], float_val=[0.1]), (0.1,)),
        (tensor([2], types_pb2.DT_INT64), (0, 0)),
        (tensor([0], float_val=[1.0]), ()),
        (tensor([], types_pb2.DT_HALF, half_val=[0x3C00]), (1.0,)),
        (tensor([], types_pb2.DT_BFLOAT16, half_val=[0x4000]), (2.0,)),
        (tensor([3], types_pb2.DT_STRING, string_val=[b"a", b"b"]), ("a", "b", "b")),
        (tensor([17], float_val=[1.0, 2.0]), None),
        (tensor([2], tensor_content=b"odd"), None),
        (tensor([], types_pb2.DT_INT8, int_val=[999]), None),
    ],
)
def test_constant_values(proto, values):
    assert read_constant(proto).values == values


def test_sources_declare_shapes_that_the_file_did_not_infer():
    graph = imported(
        [
            placeholder("x", -1, 3),
            const("c", 2),
            node("queue", "FIFOQueueV2", shapes=shapes([], [5])),
            node("batch", "QueueDequeueManyV2", "queue", "c"),
            node("next", "IteratorGetNext", output_shapes=shapes([8, 2])),
            node("sum", "Add", "x", "c", T=FLOAT),
        ]
    )
    tensors = [(0, 0), (1, 0), (3, 1), (4, 0), (5, 0)]
    found = [graph.details.shape(*each) for each in tensors]
    assert found == [(None, 3), (2,), (None, 5), (8, 2), None]
    assert graph.details.dtype(5) == "float32"


def test_each_output_has_its_own_listed_shape():
    split = node("split", "SplitV", "x", _output_shapes=shapes([-1, 2], [], [-1, 5]))
    details = imported([placeholder("x"), split]).details
    assert [details.shape(1, port) for port in range(4)] == [(None, 2), (), (None, 5), None]


@pytest.mark.parametrize(("version", "expected"), [(21, None), (22, ())])
def test_old_placeholders_write_unknown_shapes_as_scalars(version, expected):
    assert imported([placeholder("x")], version=version).details.shape(0) == expected


def weaver(metadata):
    types = Value(list={"type": [types_pb2.DT_FLOAT]})
    return node("w", "MyWeaver", metadata=metadata, num_type_shapes=1, constant_types=types)


def test_weaver_metadata_is_decoded_and_not_compared():
    depth, type_shape = b"\x08\x03", b"\x12\x08\x08\x01\x12\x01\x07\x1a\x01t"
    graph = imported([weaver(depth + type_shape + b"\x1a\x08\x0a\x02fc\x10\x00\x18\x00")])
    loom = LoomMetadata((TypeShape("float32", (7,), "t"),), (LoomOp("fc", (0,), (0,)),))
    assert graph.weavers == {0: loom}
    assert graph.details.attributes(0) == {}
    assert graph.details.shape(0, 4) == (None, 7)


@pytest.mark.parametrize("metadata", [b"\xff", b"\x12\x00\x1a\x02\x10\x05"])
def test_damaged_weaver_metadata_is_skipped_with_a_warning(metadata):
    graph = imported([weaver(metadata)])
    assert graph.weavers == {}
    assert "Loom" in graph.warnings[0]

"""Graphs wired at random give a consistent op graph or a GraphError."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tb_structview._errors import GraphError
from tests.importers.tensorflow.building import (
    FLOAT,
    RESOURCE,
    Value,
    func,
    function,
    imported,
    node,
    shape,
    shapes,
    tensor,
)

NAMES = ["a", "b", "c", "a/read", "b/ReadVariableOp", "a/replica_1", "7"]
TYPES = """Placeholder Const Identity IdentityN Enter Exit Switch Merge LoopCond NextIteration While
If Case PartitionedCall f VariableV2 VarHandleOp ReadVariableOp ResourceGather AssignVariableOp
MatMul GatherV2 _Arg _Retval QueueDequeueV2""".split()  # noqa: SIM905
KEYS = ["f", "cond", "body", "then_branch", "else_branch", "dtype", "shape", "value", "_class"]
VALUES = [func("f"), func("g"), FLOAT, RESOURCE, shape(2), shapes([2]), Value(tensor=tensor([2]))]
TENSORS = st.builds(
    str.format, st.sampled_from(["{}", "{}", "{}:1", "^{}", "{}:z:0"]), st.sampled_from(NAMES)
)
NODES = st.lists(
    st.builds(
        lambda name, op_type, inputs, attributes: node(name, op_type, *inputs, **attributes),
        st.sampled_from(NAMES),
        st.sampled_from(TYPES),
        st.lists(TENSORS, max_size=3),
        st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=4),
    ),
    unique_by=lambda made: made.name,
    max_size=len(NAMES),
)


def functions_called(name):
    return st.builds(function, st.just(name), st.just(["a"]), NODES, st.lists(TENSORS, max_size=2))


@settings(max_examples=150)
@given(NODES, functions_called("f"), functions_called("g"))
def test_any_graph_imports_consistently(nodes, f, g):
    try:
        graph = imported(nodes, [f, g])
    except GraphError:
        return
    ops = range(len(graph))
    assert len(set(graph.names)) == len(graph.types) == len(graph.inputs) == len(graph)
    for op in ops:
        assert all(operand.op in ops for operand in graph.operands(op))
        assert list(graph.details.attributes(op)) == sorted(graph.details.attributes(op))
        assert all(isinstance(text, str) for text in graph.details.shown_attributes(op).values())
        assert isinstance(graph.details.shape(op, 1), tuple | None)
        assert isinstance(graph.details.dtype(op), str | None)

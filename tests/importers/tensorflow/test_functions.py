import pytest

from tb_structview._errors import GraphError
from tb_structview._limits import MAX_NESTING
from tb_structview._ops import OpKind
from tests.importers.tensorflow.building import (
    Value,
    func,
    function,
    imported,
    merge,
    node,
    operands,
    placeholder,
    regions_around,
    spelled,
)

X = placeholder("x")


def call(name, callee, *inputs):
    return node(name, "PartitionedCall", *inputs, f=func(callee))


def unary(name, op_type, node_name="op"):
    return function(name, ["a"], [node(node_name, op_type, "a")], [f"{node_name}:y:0"])


def test_calls_are_inlined_under_their_names():
    top = function("top", ["a"], [node("k", "TopKV2", "a", "a")], ["k:indices:0", "a"])
    outer = function("outer", ["a"], [call("inner", "top", "a")], ["inner:output:1"])
    graph = imported([X, call("call", "outer", "x")], [top, outer])
    assert operands(graph, "call") == ["call/inner:1"]
    assert operands(graph, "call/inner") == ["call/inner/k:1", "x"]
    assert graph.types[1] == "IdentityN"
    assert sorted(graph.calls.values()) == ["outer", "top"]
    assert graph.warnings == ()


def test_defun_is_called_by_type_and_names_stay_unique():
    graph = imported([X, node("a", "mine", "x"), placeholder("a/op")], [unary("mine", "Tanh")])
    assert operands(graph, "a") == ["a/op_1"]


def test_while_becomes_a_region_with_invariants_wired_through():
    test = function("test", ["h", "w"], [node("rnn/ok", "IsFinite", "h")], ["rnn/ok:y:0"])
    steps = [node("rnn/step", "Mul", "h", "w"), node("rnn/same", "Identity", "w")]
    body = function("body", ["h", "w"], steps, ["rnn/step:z:0", "rnn/same:output:0"])
    loop = node("rnn", "While", "x", "w", cond=func("test"), body=func("body"))
    graph = imported([X, placeholder("w"), loop], [test, body])
    assert merge(graph, "rnn/Merge") == (OpKind.LOOP_VARIABLE, ["x", "rnn/step", "rnn/ok"])
    assert operands(graph, "rnn/step") == ["rnn/Merge", "w"]
    assert operands(graph, "rnn") == ["rnn/Exit", "w"]
    assert regions_around(graph, "rnn/step") == ["rnn"]
    assert regions_around(graph, "rnn/Exit") == []
    assert {"rnn/Merge", "rnn/Exit"} <= set(graph.names)


def test_if_puts_false_first_and_case_keeps_its_order():
    functions = [unary("t", "Tanh", "tanh"), unary("n", "Neg", "neg")]
    branches = Value(list={"func": [{"name": "t"}, {"name": "n"}]})
    nodes = [
        node("if", "If", "p", "x", then_branch=func("t"), else_branch=func("n")),
        node("case", "Case", "p", "x", branches=branches),
    ]
    graph = imported([X, placeholder("p"), *nodes], functions)
    assert merge(graph, "if/Merge") == (OpKind.CHOICE, ["p", "if/neg", "if/tanh"])
    assert merge(graph, "case/Merge") == (OpKind.CHOICE, ["p", "case/tanh", "case/neg"])
    assert regions_around(graph, "case/neg") == ["case", "case 1"]


def test_recursion_is_opened_once():
    again = function("again", ["a"], [call("next", "again", "a")], ["next:output:0"])
    graph = imported([X, call("call", "again", "x")], [again])
    assert graph.types == ["Placeholder", "IdentityN", "PartitionedCall"]
    assert "Recursive" in graph.warnings[0]
    assert "again" not in graph.details.attributes(2)["f"]


@pytest.mark.parametrize(("callee", "word"), [("gone", "missing"), ("one", "do not fit")])
def test_call_that_cannot_be_opened_stays_with_a_warning(callee, word):
    graph = imported([X, call("call", callee, "x", "x")], [unary("one", "Tanh")])
    assert graph.types[1] == "PartitionedCall"
    assert word in graph.warnings[0]


def test_function_attribute_goes_by_structure():
    def structure(name, op_type):
        outer = function(name, ["a"], [call(name, f"{name}_2", "a")], [f"{name}:output:0"])
        functions = [outer, unary(f"{name}_2", op_type, name)]
        return imported([node("map", "MapDataset", f=func(name))], functions).details.attributes(0)

    assert structure("one", "Tanh") == structure("other", "Tanh")
    assert structure("one", "Tanh") != structure("one", "Neg")


def call_tree(depth, width):
    functions = [unary("f0", "Tanh")]
    for level in range(depth):
        calls = [call(f"c{i}", f"f{level}", "a") for i in range(width)]
        functions.append(function(f"f{level + 1}", ["a"], calls, ["c0:output:0"]))
    return [X, call("call", f"f{depth}", "x")], functions


def test_exploding_calls_are_refused_before_they_are_expanded():
    with pytest.raises(GraphError, match="3,000,000 ops"):
        imported(*call_tree(60, 2))


def test_depth_of_calls_is_bounded():
    assert len(imported(*call_tree(MAX_NESTING - 1, 1))) == MAX_NESTING + 2
    with pytest.raises(GraphError, match="nested"):
        imported(*call_tree(2000, 1))


def test_results_of_a_traced_function_are_its_outputs():
    nodes = [
        node("x", "Placeholder", _user_specified_name=b"x"),
        node("layer/Identity", "Identity", "x"),
        node("Identity", "Identity", "x"),
        node("effects", "NoOp"),
        node("Identity_10", "Identity", "x", "^effects"),
        node("Identity_9", "Identity", "x", "^effects"),
    ]
    graph = imported(nodes)
    assert spelled(graph, graph.outputs) == ["Identity_9", "Identity_10"]


def test_trace_gives_its_results_by_index():
    results = [node("b", "_Retval", "x", index=1), node("c", "_Retval", "x", index=0)]
    graph = imported([node("x", "_Arg", index=0), *results])
    assert graph.types == ["Placeholder", "Identity", "Identity"]
    assert spelled(graph, graph.outputs) == ["c", "b"]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tb_structview._errors import GraphError
from tb_structview._limits import MAX_NESTING
from tb_structview._ops import OpKind
from tests.importers.tensorflow.building import (
    const,
    imported,
    merge,
    node,
    placeholder,
    regions_around,
    v1_cond,
    v1_loop,
)


def inner_body(value):
    return [
        node("scale", "Enter", "scale_outer", frame_name=b"inner"),
        *v1_cond("cond", "inner/test", value),
        node("elsewhere/step", "Mul", "cond/Merge", "scale"),
    ]


NESTED = [
    placeholder("x"),
    node("scale_outer", "Enter", "x", frame_name=b"outer"),
    *v1_loop("outer", "x", lambda value: v1_loop("inner", value, inner_body)),
    node("outer/after", "Neg", "outer/Exit"),
]


@given(st.permutations(NESTED))
def test_regions_follow_edges_in_any_node_order(nodes):
    graph = imported(nodes)
    assert len(graph.regions) == 5
    assert all(region.parent < index for index, region in enumerate(graph.regions))
    assert regions_around(graph, "cond/yes") == ["outer", "inner", "cond", "true"]
    assert regions_around(graph, "cond/Merge") == ["outer", "inner", "cond"]
    assert regions_around(graph, "elsewhere/step") == ["outer", "inner"]
    assert regions_around(graph, "scale") == ["outer", "inner"]
    assert regions_around(graph, "inner/Exit") == ["outer"]
    assert regions_around(graph, "outer/after") == []


def test_merges_say_what_they_mean():
    graph = imported(NESTED)
    loop_inputs = ["inner/Enter", "inner/Next", "inner/LoopCond"]
    assert merge(graph, "inner/Merge") == (OpKind.LOOP_VARIABLE, loop_inputs)
    assert merge(graph, "cond/Merge") == (OpKind.CHOICE, ["cond/pred_id", "cond/no", "cond/yes"])


def test_cond_between_constants_finds_its_predicate():
    no, yes = const("no"), const("yes")
    no.input.append("^switch_f")
    yes.input.append("^switch_t")
    pivots = [node("switch_f", "Identity", "Switch"), node("switch_t", "Identity", "Switch:1")]
    start = [placeholder("p"), node("Switch", "Switch", "p", "p")]
    graph = imported([*start, *pivots, no, yes, node("Merge", "Merge", "yes", "no")])
    assert merge(graph, "Merge") == (OpKind.CHOICE, ["p", "no", "yes"])


def test_two_conds_on_one_predicate_stay_apart():
    graph = imported([placeholder("p"), *v1_cond("a", "p", "p"), *v1_cond("b", "p", "a/Merge")])
    assert regions_around(graph, "a/no") == ["a", "false"]
    assert regions_around(graph, "b/no") == ["b", "false"]


def test_merge_of_unrelated_switches_is_no_choice():
    switches = [placeholder("p"), node("a", "Switch", "p", "p"), node("b", "Switch", "p", "q")]
    graph = imported([placeholder("q"), *switches, node("m", "Merge", "a", "b:1")])
    assert graph.merges == {}


def test_nesting_is_bounded():
    depth = MAX_NESTING + 2
    switches = [node(f"s{i + 1}", "Switch", f"s{i}:1", "s0") for i in range(depth)]
    with pytest.raises(GraphError, match="nested"):
        imported([placeholder("s0"), *switches])


def test_a_cycle_that_is_no_loop_is_named_in_a_warning():
    graph = imported(
        [
            placeholder("x"),
            node("a", "Add", "x", "b"),
            node("b", "Tanh", "a"),
            node("between", "Relu", "b"),
            node("itself", "Add", "between", "itself"),
            node("after", "Relu", "itself"),
        ]
    )
    (warning,) = graph.warnings
    assert warning.endswith("cannot run: 'a', 'b', 'itself'.")


def test_a_loop_is_no_cycle_in_any_node_order():
    nodes = [placeholder("x"), *v1_loop("loop", "x", lambda value: [node("step", "Tanh", value)])]
    assert imported(nodes).warnings == imported(nodes[::-1]).warnings == ()

import pytest
import tensorflow as tf

from scripts.demo.layers import tf1_graph
from scripts.demo.loom import Loom, LoomOp, TypeShape
from tb_structview._analysis.layers.edges import layer_edges
from tb_structview._analysis.results import Role
from tb_structview._ops import OpKind
from tests.analysis.building import analysed_graph_def, dense, forms, repeats, train

ATOM, HIDDEN, SCORE = (TypeShape("float32", (width,)) for width in (3, 8, 1))
OPS = [
    LoomOp("Function_2", [ATOM], [HIDDEN], lambda x: [dense(x, 8, "tree/leaf", tf.nn.relu)]),
    LoomOp(
        "Function_9",
        [HIDDEN, HIDDEN],
        [HIDDEN],
        lambda left, right: [dense(tf.concat([left, right], 1), 8, "tree/join", tf.tanh)],
    ),
    LoomOp("Function_10", [HIDDEN], [HIDDEN], lambda x: [tf.nn.l2_normalize(x, 1)]),
    LoomOp("Function_11", [HIDDEN], [SCORE], lambda x: [dense(x, 1, "score")]),
]


def woven(max_depth=None, direct_feed=False, leftovers=0):
    with tf1_graph() as graph:
        for op in OPS:
            op.body(*(tf.zeros([1, *kind.shape]) for kind in op.takes))
        looms = [Loom(OPS, max_depth) for _ in range(leftovers + 1)]
        train(looms[-1].outputs[SCORE])
        graph_def = graph.as_graph_def(add_shapes=True)
    for loom in () if direct_feed else looms:
        loom.add_weaver(graph_def)
    return analysed_graph_def(graph_def)


@pytest.mark.parametrize("direct_feed", [False, True])
@pytest.mark.parametrize("max_depth", [None, 4])
def test_every_form_of_a_loom_gives_the_same_blocks(max_depth, direct_feed):
    analysis = woven(max_depth, direct_feed)
    (loom,) = analysis.looms
    assert (loom.form, loom.direct_feed) == ("unrolled" if max_depth else "loop", direct_feed)
    assert [block.name for block in loom.depths[0]] == [op.name for op in OPS]
    assert [len(block.takes) for block in loom.depths[0]] == [1, 2, 1, 1]
    assert forms(analysis) == {
        "tree/leaf": "Dense 8 · relu",
        "tree/join": "Dense 8 · tanh",
        "score": "Dense 1",
    }
    assert repeats(analysis) == ([(4, True)] if max_depth else [])
    assert len(analysis.loops) == (0 if max_depth else 1)


def test_edges_through_a_loom_are_inferred():
    analysis = woven()
    names = [layer.name for layer in analysis.layers]
    edges = {
        (names[source], names[target], inferred)
        for target, feeding in layer_edges(analysis).items()
        for source, inferred in feeding.items()
    }
    assert edges == {
        ("tree/leaf", "tree/join", True),
        ("tree/leaf", "score", True),
        ("tree/join", "score", True),
    }


def test_index_arithmetic_is_wiring_and_no_part_of_the_model():
    analysis = woven()
    assert "Slice" not in {analysis.flow.types[op] for op in analysis.model.ops}
    assert Role.LOOM_WIRING in {analysis.roles[op] for op in analysis.flow.ops_of([OpKind.SLICE])}


def test_leftover_looms_are_found_and_count_as_sites():
    analysis = woven(leftovers=2)
    (finding,) = analysis.findings
    assert finding.kind == "unused-loom"
    assert finding.message.startswith("2 of 3 Looms feed nothing")
    assert {layer.site_count for layer in analysis.layers} == {3}

"""Pairs of small models, and what their comparison shows."""

import tensorflow as tf

from tb_structview._views.drawing.draw import draw
from tb_structview._views.overview import Overview
from tb_structview._views.side_by_side.pairing import pair_boxes
from tests.analysis.building import analysed, dense, placeholder, v1
from tests.views.checks import check_comparison, shown


def mlp(*widths, prefix="dense", scope=""):
    def build():
        x = placeholder(6)
        with v1.variable_scope(scope):
            for index, width in enumerate(widths):
                x = dense(x, width, f"{prefix}_{index}", tf.nn.relu)

    return analysed(build)


def blocks(count, tanh_at=None, no_skip_at=None):
    def build():
        x = placeholder(4)
        for index in range(count):
            with v1.variable_scope(f"block_{index}"):
                y = dense(dense(x, 8, "up", tf.tanh if index == tanh_at else tf.nn.relu), 4, "down")
                x = y if index == no_skip_at else x + y
        dense(x, 2, "head")

    return analysed(build)


def unrolled(steps, shared=True):
    def build():
        x = placeholder(4)
        for step in range(steps):
            x = dense(x, 4, "cell" if shared else f"cell_{step}", tf.tanh)
        dense(x, 2, "head")

    return analysed(build)


def screen(a, b):
    """Each box on the first screen, as its title on either side and its status."""
    document = check_comparison(a, b)
    faces = [
        [None if box[side] is None else document[side]["boxes"][box[side]] for side in "ab"]
        for box in document["boxes"]
    ]
    kinds = [(mine or theirs)["kind"] for mine, theirs in faces]
    return [
        (*(face and face["title"] for face in faces[index]), document["boxes"][index]["status"])
        for index, _ in shown(document["boxes"], kinds)
        if kinds[index] not in ("input", "output")
    ]


def test_an_inserted_layer_leaves_a_gap_and_the_renumbered_rest_stays_level():
    a, b = mlp(8, 5, 3), mlp(8, 8, 5, 3)
    assert screen(a, b) == [
        ("dense_0", "dense_0", "same"),
        (None, "dense_1", "added"),
        ("dense_1", "dense_2", "same"),
        ("dense_2", "dense_3", "same"),
    ]
    assert screen(b, a)[1] == ("dense_1", None, "removed")
    document = check_comparison(a, b)
    assert not any(edge["changed"] for edge in document["edges"])
    assert sorted(row["status"] for row in document["variables"]) == ["added"] * 2 + ["same"] * 6


def test_a_renamed_model_in_a_new_scope_shows_no_change():
    assert screen(mlp(8, 3), mlp(8, 3, prefix="fc", scope="v2")) == [
        (None, "v2", "same"),
        ("dense_0", "fc_0", "same"),
        ("dense_1", "fc_1", "same"),
    ]


def test_an_edited_step_is_taken_out_of_its_repeat_on_both_sides():
    assert screen(blocks(9), blocks(9, tanh_at=4)) == [
        ("block_0 … block_3", "block_0 … block_3", "same"),
        ("block_4", "block_4", "holds-change"),
        ("up", "up", "changed"),
        ("down", "down", "same"),
        ("Add", "Add", "same"),
        ("block_5 … block_8", "block_5 … block_8", "same"),
        ("head", "head", "same"),
    ]


def test_a_removed_skip_is_shown_in_its_block():
    marked = [row for row in screen(blocks(7), blocks(7, no_skip_at=3)) if row[2] != "same"]
    assert marked == [("block_3", "block_3", "holds-change"), ("Add", None, "removed")]


def test_steps_that_no_longer_share_their_weights_stay_one_repeat():
    assert screen(unrolled(5), unrolled(5, shared=False))[0][:2] == ("cell", "cell_0 … cell_4")


def test_more_steps_change_the_repeat_and_no_edge():
    a, b = unrolled(4), unrolled(6)
    assert [row for row in screen(a, b) if row[2] != "same"] == [("cell", "cell", "changed")]
    assert not any(edge["changed"] for edge in check_comparison(a, b)["edges"])


def test_a_changed_bound_marks_the_loop_and_not_its_layer():
    def looped(trips):
        def build():
            x, weight = placeholder(4), v1.get_variable("cell/w", [4, 4])
            tf.while_loop(
                lambda i, _: i < trips, lambda i, h: (i + 1, h @ weight), (0, x), name="rnn"
            )

        return analysed(build)

    assert screen(looped(3), looped(4)) == [("rnn", "rnn", "changed"), ("cell", "cell", "same")]


def test_a_rewired_skip_marks_the_edge_on_each_side():
    def model(source):
        def build():
            first = dense(placeholder(6), 4, "first", tf.tanh)
            second = dense(first, 4, "second", tf.nn.relu)
            dense(dense(second, 4, "third") + (first, second)[source], 2, "head")

        return analysed(build)

    edges = check_comparison(model(0), model(1))["edges"]
    assert sorted(edge["side"] for edge in edges if edge["changed"]) == ["a", "b"]


def test_the_overview_groups_by_model_and_tells_each_from_the_first():
    overview = Overview()
    first = overview.add("base", mlp(8, 3))
    overview.add("wide", mlp(16, 3))
    overview.add("renamed", mlp(8, 3, prefix="fc"))
    before = overview.groups()
    overview.add_known("copy", first)
    base, wide = overview.groups()
    assert (base["graphs"], base["difference"]) == (["base", "renamed", "copy"], "")
    assert "8 → 16" in wide["difference"]
    assert wide["layers"] == ["dense_0: Dense 16 · relu", "dense_1: Dense 3 · relu"]
    assert before[0]["graphs"] == ["base", "renamed"]


def test_one_more_value_from_an_iterator_marks_no_other_input():
    def fed(count):
        def build():
            examples = tuple(tf.zeros([8, 2, width]) for width in (6, 4, 4)[:count])
            batches = v1.data.Dataset.from_tensor_slices(examples)
            x, *others = v1.data.make_one_shot_iterator(batches).get_next()
            dense(sum(others, dense(x, 4, "first")), 2, "head")

        return analysed(build)

    document = check_comparison(fed(2), fed(3))
    boxes = document["a"]["boxes"]
    inputs = [box for box in document["boxes"] if box["a"] is not None]
    assert [box["status"] for box in inputs if boxes[box["a"]]["kind"] == "input"] == ["same"] * 2


def test_loops_whose_ops_were_matched_across_a_cond_are_paired_by_name():
    def build():
        weight = v1.get_variable("cell/w", [4, 4])

        def loop(name):
            def step(i, h):
                return i + 1, h @ weight

            return tf.while_loop(lambda i, _: i < 3, step, (0, x), name=name)[1]

        x = placeholder(4)
        loop("plan")
        tf.cond(
            x[0, 0] > 0,
            lambda: dense(dense(dense(loop("show"), 4, "a"), 4, "b"), 4, "c"),
            lambda: x,
        )

    analysis = analysed(build)
    names = analysis.graph.names
    a, b = (draw(analysis, ()) for _ in range(2))
    plan, show = (
        op for op, name in enumerate(names) if name.endswith(("plan/matmul", "show/matmul"))
    )
    pairs = pair_boxes(
        a,
        b,
        {
            op: op
            for op in a.box_of
            if "/show/" not in names[op] and not names[op].startswith("plan/")
        }
        | {plan: show, show: plan},
    )
    for op in plan, show:
        assert pairs[a.box_of[op]] is b.box_of[op]
        assert pairs[a.box_of[op].parent] is b.box_of[op].parent

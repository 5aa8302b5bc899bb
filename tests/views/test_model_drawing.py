"""Small models, and the drawing that their author would expect."""

import json

import pytest
import tensorflow as tf

from tb_structview._views.graph_documents import GraphDocuments
from tests.analysis.building import analysed, dense, lstm_step, placeholder, train, v1
from tests.views.checks import check_model, edge_titles, outline


def drawn(build, **options):
    analysis = analysed(build, **options)
    check_model(analysis)
    return analysis


def conv(x, filters, name):
    with v1.variable_scope(name, reuse=v1.AUTO_REUSE):
        kernel = v1.get_variable("kernel", [3, 3, x.shape[-1], filters])
        return tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME"))


def tower(x):
    with v1.variable_scope("tower"):
        return dense(dense(x, 8, "hidden", tf.nn.relu), 4, "embed")


def test_layers_lie_in_their_variable_scopes_whatever_their_ops_are_called():
    def build():
        x = placeholder(6)
        with v1.variable_scope("encoder"):
            first, second = v1.get_variable("a/w", [6, 5]), v1.get_variable("b/w", [5, 3])
        with tf.name_scope("elsewhere"):
            code = tf.matmul(tf.tanh(tf.matmul(x, first)), second)
        train(dense(code, 1, "head"))

    assert outline(drawn(build)) == [
        "x: ?×6",
        "encoder: 2 Dense",
        "  a: Dense 5 · tanh",
        "  b: Dense 3",
        "head: Dense 1",
        "loss: squared error",
    ]


def test_a_site_of_another_scopes_layer_is_drawn_in_the_scope_that_applies_it():
    def build():
        with v1.variable_scope("encoder"):
            table = v1.get_variable("words/table", [20, 4])
            code = dense(tf.gather(table, placeholder(name="source", dtype=tf.int32)), 4, "mix")
        with v1.variable_scope("decoder"):
            dense(tf.gather(table, placeholder(name="prefix", dtype=tf.int32)) * code, 3, "out")

    lines = outline(drawn(build))
    borrowed = lines.index("  encoder/words: Embedding 20×4")
    assert lines.index("  words: Embedding 20×4") < lines.index("  mix: Dense 4") < borrowed
    assert lines[borrowed - 1].startswith("decoder: ")


def test_attention_with_a_learned_bias_on_its_scores_is_still_attention():
    def build():
        x = placeholder(4)
        with v1.variable_scope("mixer"):
            query, key, value = (dense(x, 4, name) for name in "qkv")
            scores = tf.matmul(query, key, transpose_b=True) + v1.get_variable("places/table", [5])
            mixed = tf.nn.softmax(scores) @ value
        dense(mixed, 2, "head")

    assert "mixer: Attention · 1 head of 4" in outline(drawn(build))


def test_unweighted_steps_are_named_and_plumbing_is_not_drawn():
    def build():
        x = conv(tf.cast(placeholder(8, 8, 1, dtype=tf.uint8), tf.float32), 4, "conv")
        x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "SAME"), [tf.shape(x)[0], 64])
        tf.identity(dense(tf.nn.dropout(x, 0.5), 3, "fc"), name="logits")

    analysis = drawn(build)
    assert outline(analysis) == [
        "x: ?×8×8×1",
        "conv: Conv 3×3, 4 · relu",
        "MaxPool 2×2",
        "dropout",
        "fc: Dense 3",
        "logits: ?×3",
    ]
    edges = edge_titles(analysis)
    assert len(edges) == 5
    assert edges["conv", "MaxPool 2×2"]["shape"] == "?×8×8×4"


def test_nested_scopes_with_one_child_are_one_frame():
    def build():
        with v1.variable_scope("a/b"):
            tower(placeholder(6))

    assert outline(drawn(build))[1] == "a/b/tower: 2 Dense"


def test_two_calls_of_a_scope_are_two_frames_that_count_its_weights_once():
    def build():
        with v1.variable_scope("net"):
            train(tower(placeholder(6, name="left")) - tower(placeholder(6, name="right")))

    model = check_model(analysed(build))
    towers = [box for box in model["boxes"] if box["title"] == "tower"]
    (net,) = [box for box in model["boxes"] if box["title"] == "net"]
    assert [box["note"] for box in towers] == ["call 1", "as tower_1"]
    assert [box["parameters"] for box in (*towers, net)] == [92, 92, 92]
    assert all(len(layer["boxes"]) == 2 for layer in model["layers"])


def test_a_validation_copy_is_offered_for_comparison_and_starts_closed():
    def build():
        def model(x):
            return dense(dense(x, 8, "hidden", tf.nn.relu), 2, "out")

        train(model(placeholder(6)))
        with tf.name_scope("validation"):
            model(placeholder(6, name="held_out"))

    analysis = drawn(build)
    assert GraphDocuments(analysis, "test").model()["copies"] == ["validation"]
    screen = outline(analysis, everything=False)
    assert "validation: copy of the model" in screen
    assert sum("hidden" in line for line in screen) == 1


def test_a_scope_is_split_rather_than_drawn_with_a_cycle():
    def build():
        x = dense(dense(placeholder(3), 4, "outer/a"), 5, "outer/b")
        dense(dense(dense(x, 6, "middle"), 7, "outer/c"), 8, "outer/d")

    top = [line for line in outline(drawn(build)) if not line.startswith(" ")]
    assert top[1:4] == ["outer: part 1 · 2 Dense", "middle: Dense 6", "outer: part 2 · 2 Dense"]


def test_an_unscoped_op_between_two_layers_of_a_scope_is_drawn_in_it():
    def build():
        x = placeholder(3)
        dense(tf.square(dense(x, 4, "net/a")), 5, "net/b")

    assert outline(drawn(build))[1:5] == [
        "net: 2 Dense",
        "  a: Dense 4",
        "  Square",
        "  b: Dense 5",
    ]


def test_projections_around_a_softmax_read_as_attention():
    def build():
        x = dense(placeholder(5, 8), 8, "embed")
        with v1.variable_scope("mix"):
            q, k, v = (dense(x, 8, name) for name in "qkv")
            weights = tf.nn.softmax(tf.matmul(q, k, transpose_b=True))
            dense(tf.matmul(weights, v), 8, "o")

    (box,) = [box for box in check_model(analysed(build))["boxes"] if box["title"] == "mix"]
    assert (box["subtitle"], box["layer_kind"], box["open"]) == (
        "Attention · 1 head of 8",
        "attention",
        False,
    )


def test_unrolled_steps_fold_with_a_twin_for_each_later_box():
    def build():
        h = c = tf.zeros([2, 4])
        for x in tf.unstack(v1.placeholder(tf.float32, [9, 2, 3], name="x")):
            h, c = lstm_step(x, h, c)
        dense(h, 1, "head")

    boxes = check_model(analysed(build))["boxes"]
    (repeat,) = [box for box in boxes if box["kind"] == "repeat"]
    cells = [
        index
        for index, box in enumerate(boxes)
        if box["title"] == "lstm" and box["layer"] is not None
    ]
    assert (repeat["count"], repeat["note"], repeat["open"]) == (9, "9 steps, shared weights", True)
    assert [boxes[cell]["twin"] for cell in cells] == [None] + [cells[0]] * 8


@pytest.mark.parametrize("v1_control_flow", [True, False])
def test_loops_and_conds_are_frames_without_plumbing(v1_control_flow):
    def build():
        x = placeholder(4)
        weights = {name: v1.get_variable(f"{name}/w", [4, 4]) for name in ("even", "odd", "mix")}

        def body(i, h):
            h = tf.cond(
                i % 2 < 1, lambda: h @ weights["even"], lambda: h @ weights["odd"], name="pick"
            )
            return i + 1, h @ weights["mix"]

        dense(tf.while_loop(lambda i, _: i < 3, body, (0, x), name="steps")[1], 2, "head")

    analysis = drawn(build, v1_control_flow=v1_control_flow)
    boxes = check_model(analysis)["boxes"]
    kinds = [box["kind"] for box in boxes if box["kind"] != "aside"]
    assert " ".join(kinds) == "input loop cond branch layer branch layer layer layer output"
    edges = edge_titles(analysis)
    assert {ends for ends, edge in edges.items() if edge["back"]} == {
        ("mix", "even"),
        ("mix", "odd"),
    }
    assert {source for source, target in edges if target == "head"} == {"mix"}


def test_a_cond_without_layers_is_one_box_and_its_switch_adds_no_edges():
    def build():
        is_training = v1.placeholder(tf.bool, [], name="is_training")
        x = dense(placeholder(4), 4, "a")
        with tf.name_scope("noise"):
            y = tf.cond(is_training, lambda: tf.nn.dropout(x, 0.5), lambda: x)
        dense(y, 2, "b")

    assert outline(drawn(build)) == [
        "x: ?×4",
        "a: Dense 4",
        "noise: dropout",
        "b: Dense 2",
        "output: ?×2",
    ]


def test_a_generator_starts_from_noise():
    assert outline(drawn(lambda: dense(tf.random.normal([2, 5]), 3, "g")))[0] == "noise: 2×5"


def test_a_graph_without_weights_shows_its_ops_by_name_scope():
    def build():
        x = placeholder(4)
        with tf.name_scope("centre"):
            x -= tf.reduce_mean(x)
        tf.abs(x)

    assert outline(drawn(build)) == [
        "x: ?×4",
        "centre: Mean · Sub",
        "  Mean",
        "  Sub",
        "Abs",
        "output: ?×4",
    ]


def test_numbered_names_are_gathered_into_stages():
    def build():
        x = placeholder(3)
        for stage in range(1, 4):
            for index, part in enumerate(("in", "wide", "mid", "thin", "out")):
                x = dense(x, 10 * stage + index, f"stage{stage}_{part}")

    top = [line for line in outline(drawn(build)) if not line.startswith(" ")]
    assert top[1:-1] == ["stage1: 5 Dense", "stage2: 5 Dense", "stage3: 5 Dense"]


def test_a_long_flat_model_is_paged():
    def build():
        x = placeholder(3)
        for index in range(50):
            x = dense(x, 4 + index, f"dense_{index}")

    screen = outline(drawn(build), everything=False)
    assert screen[1] == "8 Dense: dense_0 … dense_7"
    assert len(screen) == 8


def test_a_wide_row_is_gathered():
    def build():
        names = ["age", "city", "job", "hours", "gain", "pet", "car", "zip"]
        parts = [
            dense(placeholder(size, name=name), 2, f"of_{name}")
            for size, name in enumerate(names, 1)
        ]
        dense(tf.concat(parts, 1), 1, "head")

    assert outline(drawn(build), everything=False)[:2] == [
        "inputs: 8 inputs",
        "8 × Dense 2: of_age … of_zip",
    ]


def test_a_closed_frame_counts_its_residual_blocks():
    def build():
        x = placeholder(8, 8, 4)
        for index, width in enumerate((5, 6)):
            x += conv(conv(x, width, f"stage/in_{index}"), 4, f"stage/out_{index}")
        conv(x, 2, "stage/last")

    assert outline(drawn(build))[1] == "stage: 2 residual blocks · 5 Conv"


def test_the_documents_agree_on_variables_and_ops_and_repeat_byte_for_byte():
    def build():
        train(tower(placeholder(6)))

    def written():
        documents = GraphDocuments(analysed(build), "test")
        pages = [documents.attributes(page) for page in range(documents.page_count)]
        return json.dumps([documents.model(), documents.variables(), documents.ops(), pages])

    assert written() == written()
    model, variables, ops, pages = json.loads(written())
    assert sum(len(page["ops"]) for page in pages) == len(ops["names"]) == model["op_count"]
    rows = {row["name"]: row for row in variables["variables"]}
    kernel = rows["tower/hidden/kernel"]
    assert (kernel["shape"], kernel["bytes"], len(kernel["slots"])) == ("6×8", 192, 2)
    assert model["layers"][kernel["layers"][0]]["name"] == "tower/hidden"
    holder = model["boxes"][ops["boxes"][ops["names"].index("tower/hidden/kernel")]]
    assert holder["title"] == "hidden"
    asides = {box["title"] for box in model["boxes"] if box["kind"] == "aside"}
    assert asides >= {"gradients", "optimizer", "initializers"}


def titles(analysis):
    return [line.strip().partition(":")[0] for line in outline(analysis)]


def test_steps_that_share_several_layers_are_named_by_the_first_and_last():
    def build():
        x = placeholder(4)
        for _ in range(5):
            x = dense(dense(x, 6, "message", tf.nn.relu), 4, "update")

    assert "message … update" in titles(drawn(build))


def test_rounds_of_a_numbered_series_are_named_up_to_its_end():
    def build():
        x = placeholder(4)
        for index in range(6):
            x = dense(x, 4, f"layer{index}", tf.tanh if index % 2 else tf.nn.relu)

    assert "layer0 … layer5" in titles(drawn(build))


def test_the_block_that_holds_most_parameters_opens_beyond_the_screen():
    def build():
        x = dense(dense(placeholder(3), 5, "embed"), 4, "project")
        for block in range(3):
            for index, width in enumerate((6, 7, 8, 9, 10, 11, 4)):
                x = dense(x, width, f"block_{block}/part_{index}", tf.nn.relu)
        dense(dense(x, 3, "pool"), 2, "head")

    assert any("part_6" in line for line in outline(drawn(build), everything=False))

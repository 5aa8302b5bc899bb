"""Whatever differs outside the model is listed, once, and what only follows is not."""

import functools
import json
import random

import keras
import pytest
import tensorflow as tf

import tb_structview as sv
from tb_structview._analysis.results import Role
from tb_structview._compare.changes.outside import listing
from tb_structview._compare.matching import untouched
from tb_structview._compare.matching.whole_graphs import pair_ops
from tb_structview._compare.modes import compare
from tests.analysis.building import analysed_graph_def, placeholder, v1
from tests.compare import mutations, programs


def trainer(
    widths=(8, 8),
    stddev=None,
    decay=0.01,
    rate=0.1,
    clip=5.0,
    steps=1000,
    waits=True,
    stop=False,
    spare=None,
    seed=None,
    scope="net",
    summary="loss",
):
    """A TF1 program with something of every role."""
    x, labels = v1.data.make_one_shot_iterator(
        tf.data.Dataset.from_tensors((tf.zeros([5]), 0)).repeat().batch(4)
    ).get_next()
    initializer = stddev and v1.truncated_normal_initializer(stddev=stddev)
    for index, width in enumerate((*widths, 3)):
        with v1.variable_scope(f"{scope}/fc{index}"):
            kernel = v1.get_variable("kernel", [x.shape[-1], width], initializer=initializer)
            x = tf.nn.bias_add(tf.matmul(x, kernel), v1.get_variable("bias", [width]))
            if decay:
                v1.add_to_collection("penalties", tf.multiply(tf.nn.l2_loss(kernel), decay))
        if index == 0:
            x = tf.nn.dropout(x * (tf.stop_gradient(x) if stop else x), 0.5, seed=seed)
    if spare:
        v1.get_variable("spare/kernel", spare)
    error = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x))
    loss = tf.add_n([error, *v1.get_collection("penalties")])
    step = v1.train.get_or_create_global_step()
    optimizer = v1.train.AdamOptimizer(v1.train.exponential_decay(rate, step, steps, 0.9))
    pairs = [(g, w) for g, w in optimizer.compute_gradients(loss) if g is not None]
    finite = v1.assert_less(loss, 1e6)
    v1.add_to_collection("checks", finite)
    with tf.control_dependencies([finite] if waits else []):
        tf.identity(loss, name="checked")
    optimizer.apply_gradients(
        [(tf.clip_by_norm(g, clip) if clip else g, w) for g, w in pairs], step
    )
    v1.summary.scalar(summary, loss)
    v1.train.Saver()


@functools.cache
def written(**options):
    return programs.graph_def_of(lambda: trainer(**options))


def outside(before=(), **after):
    a, b = (analysed_graph_def(written(**dict(options))) for options in (before, after))
    return [(c.part, c.message) for c in compare(a, b).changes if c.part != "model"]


@pytest.mark.parametrize(
    "role", [role for role in Role if role.name not in ("LOOM_WIRING", "REPLICA")]
)
def test_any_mutation_of_any_role_is_listed_with_its_op(role, monkeypatch):
    graph_def = written()
    original = analysed_graph_def(graph_def)
    names = {
        name for name, own in zip(original.graph.names, original.roles, strict=True) if own is role
    }
    possible = [m for m in mutations.possible_mutations(graph_def) if m.node in names]
    chance = random.Random(role.value)
    for kind in sorted({mutation.kind for mutation in possible}):
        for mutation in chance.choices([m for m in possible if m.kind == kind], k=4):
            mutant = mutations.mutant(graph_def, mutation)
            changes = compare(original, analysed_graph_def(programs.shuffled(mutant, 0))).changes
            assert changes, mutation
            if all(change.part != "model" for change in changes):
                ops = {d.op_a for change in changes for d in change.differences} - {None}
                assert mutation.node in {original.graph.names[op] for op in ops}, mutation
            with monkeypatch.context() as patch:  # As in a large file.
                patch.setattr(untouched, "MIN_OPS", 0)
                assert compare(original, analysed_graph_def(mutant)).changes, mutation


@pytest.mark.parametrize(
    "edit",
    [
        {"widths": (8, 8, 8), "scope": "renamed"},
        {"widths": (8,), "rate": 0.2},
        {"widths": (8, 9), "decay": 0.1},
        {"stddev": 0.1},
        {"clip": None},
        {"waits": False},
        {"spare": (2, 2)},
        {"scope": "renamed"},
    ],
)
def test_setting_untouched_ops_aside_changes_no_answer(edit, monkeypatch):
    by_wiring = outside(**edit)
    monkeypatch.setattr(untouched, "MIN_OPS", 0)
    assert outside(**edit) == by_wiring


def test_a_large_file_is_matched_only_around_its_edit(monkeypatch):
    sizes = []
    monkeypatch.setattr(untouched, "MIN_OPS", 0)
    monkeypatch.setattr(
        listing, "pair_ops", lambda a, *rest: sizes.append(len(a.ops)) or pair_ops(a, *rest)
    )
    assert not outside(widths=(8, 9), scope="renamed")
    (size,) = sizes
    assert size < len(written().node) / 2


@pytest.mark.parametrize(
    ("edit", "part", "message"),
    [
        ({"rate": 0.2}, "training", "optimizer: initial_learning_rate 0.1 → 0.2"),
        ({"steps": 2000}, "training", "optimizer: constant 1000 → 2000"),
        ({"clip": 1.0}, "training", "optimizer: constant 5.0 → 1.0"),
        ({"decay": 0.1}, "loss", "weight penalty: constant 0.01 → 0.1"),
        ({"decay": 0}, "loss", "weight penalty: L2Loss and Mul removed"),
        ({"stop": True}, "training", "gradient flow: StopGradient added"),
        (
            {"waits": False},
            "loss",
            "order of ops: checked no longer waits for assert_less/Assert/AssertGuard/Merge",
        ),
        ({"spare": (2, 2)}, "other", "weights that the model does not read: spare/kernel added"),
        (
            {"stddev": 0.1},
            "other",
            "initializer of net: RandomUniform and Sub replaced by TruncatedNormal",
        ),
    ],
)
def test_an_edit_is_one_change(edit, part, message):
    assert outside(**edit) == [(part, message)]


def test_an_unread_weight_of_another_shape_is_listed():
    [(_, message)] = outside({"spare": (2, 2)}, spare=(2, 3))
    assert message.endswith("spare/kernel 2×2 → 2×3")


@pytest.mark.parametrize("edit", [{"widths": (8, 400)}, {"widths": (8, 8, 8)}, {"scope": "other"}])
def test_gradients_slots_and_initializers_follow_the_model(edit):
    assert outside(**edit) == []


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        ({}, {"rate": 0.2}),
        ({}, {"steps": 2000}),
        ({"clip": 0}, {}),
        ({"stddev": 0.1}, {"stddev": 0.2}),
    ],
)
def test_a_wider_layer_hides_no_edit_outside(before, edit):
    alone = outside(before, **edit)
    assert len(alone) == 1
    assert outside(before, widths=(8, 16), **edit) == alone


def test_names_and_order_never_count():
    disguised = analysed_graph_def(programs.scrambled(written(), 0))
    assert compare(analysed_graph_def(written()), disguised).changes == ()


def test_a_seed_is_a_change_of_its_own_kind():
    def noisy(seed):
        build = lambda: tf.nn.dropout(placeholder(4), 0.5, seed=seed)  # noqa: E731
        return analysed_graph_def(programs.graph_def_of(build))

    assert [change.kind for change in compare(noisy(1), noisy(2)).changes] == ["seed"]


@pytest.fixture(scope="module")
def keras_config():
    layers, penalty = keras.layers, keras.regularizers.L2(0.01)
    inner = keras.Sequential([keras.Input((6,)), layers.Dense(4, name="inner")], name="head")
    model = keras.Sequential(
        [
            keras.Input((5, 3)),
            layers.Conv1D(4, 2, kernel_regularizer=penalty, name="conv"),
            layers.Dropout(0.1, seed=1),
            layers.Bidirectional(layers.GRU(3), name="both"),
            inner,
        ]
    )
    model.compile(keras.optimizers.Adam(0.001), "mse")
    return json.loads(json.dumps(keras.saving.serialize_keras_object(model)))


@pytest.fixture
def keras_changes(keras_config, tmp_path):
    def changes(document):
        for name, content in (("a.json", keras_config), ("b.json", document)):
            (tmp_path / name).write_text(json.dumps(content))
        return sv.diff(tmp_path / "a.json", tmp_path / "b.json").to_dict()["changes"]

    return changes


def test_any_keras_config_key_is_listed(keras_config, keras_changes):
    # The class of a model, an input or a dtype policy is a name.
    paths = [path for path in mutations.config_paths(keras_config) if path[-1] != "class_name"]
    assert len(paths) > 100
    for path in paths:
        try:
            assert keras_changes(mutations.config_mutant(keras_config, path)), path
        except sv.GraphError:
            continue


@pytest.mark.parametrize(
    ("path", "kind", "message"),
    [
        ("compile_config optimizer config beta_2", "changed", "optimizer: beta_2 0.999 → 3.999"),
        ("compile_config loss", "changed", "loss: mse → msex"),
        (
            "config layers 1 config kernel_regularizer config l2",
            "regularizer",
            "conv: kernel_regularizer.l2 0.01 → 3.01",
        ),
        (
            "config layers 1 config bias_initializer class_name",
            "initializer",
            "conv: bias_initializer Zeros → Zerosx",
        ),
        ("config layers 1 config trainable", "changed", "conv: now frozen"),
    ],
)
def test_a_keras_option_is_one_change(keras_config, keras_changes, path, kind, message):
    keys = [int(key) if key.isdigit() else key for key in path.split()]
    changes = keras_changes(mutations.config_mutant(keras_config, keys))
    assert [(change["kind"], change["message"]) for change in changes] == [(kind, message)]


def test_a_new_input_beside_the_loss_is_not_taken_for_the_label():
    def graph(offset):
        with tf.Graph().as_default() as built:
            x, label = placeholder(8), placeholder(4, name="y")
            y = x @ v1.get_variable("w", [8, 4])
            y = y + placeholder(4, name="base") if offset else y
            v1.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(y - label)))
        return built

    changes = sv.diff(graph(False), graph(True)).to_dict()["changes"]
    assert [change["part"] for change in changes] == ["model"]


def test_a_saved_models_saver_and_further_signatures_only_follow(tmp_path):
    def exported(name, depth):
        layers = [keras.layers.Dense(4, name=f"fc{index}") for index in range(depth)]
        keras.Sequential([keras.Input([8]), *layers], name=name).export(
            tmp_path / name, verbose=False
        )
        return sv.load(tmp_path / name)

    first = exported("first", 1)
    assert sv.diff(first, exported("again", 1)).to_dict()["changes"] == []
    changes = sv.diff(first, exported("deeper", 2)).to_dict()["changes"]
    assert [change["message"] for change in changes] == ["fc1 added after fc0"]


def test_a_hand_written_step_is_not_a_removed_optimizer():
    def graph(by_hand):
        with tf.Graph().as_default() as built:
            weight = v1.get_variable("w", [8, 4])
            loss = tf.reduce_mean(tf.square(placeholder(8) @ weight - placeholder(4, name="y")))
            if by_hand:
                weight.assign_sub(0.1 * tf.sign(tf.gradients(loss, weight)[0]))
            else:
                v1.train.AdamOptimizer().minimize(loss)
        return built

    (change,) = sv.diff(graph(False), graph(True)).to_dict()["changes"]
    assert change["message"] == "optimizer: Adam → an unnamed one"

"""Each edit reads as its author would say it."""

import functools

import pytest
import tensorflow as tf

from tb_structview._compare.changes.words.names import name_list
from tb_structview._compare.headline import headline
from tb_structview._compare.modes import compare
from tb_structview._layer_wording import layer_text
from tests.analysis.building import analysed, dense, lstm_step, placeholder, train, v1


def mlp(
    widths=(8, 8, 8),
    activations=(),
    dropout=None,
    inserted=None,
    names="fc{}",
    features=5,
    optimizer=None,
    device="",
    frozen=False,
):
    def build():
        x, count = placeholder(features), 0
        for place, width in enumerate(widths):
            if place == inserted:
                x = dense(x, 8, names.format(count), tf.tanh)
                count += 1
            activation = dict(activations).get(place, tf.nn.relu)
            x = dense(x, width, names.format(count), activation, not (frozen and place == 0))
            x = tf.nn.dropout(x, dropout) if dropout and place == 1 else x
            count += 1
        with tf.device(device):
            logits = dense(x, 3, "logits")
        train(logits, optimizer)

    return build


def head(widths=(8, 3)):
    """Numbered as Keras does, so that the last layer's name passes to a new one."""

    def build():
        x = placeholder(5)
        for place, width in enumerate(widths):
            x = dense(x, width, f"dense_{place}" if place else "dense")

    return build


def convolution(x, name, kernel=3, stride=1):
    weights = v1.get_variable(f"{name}/kernel", [kernel, kernel, x.shape[-1], 4])
    return tf.nn.relu(tf.nn.conv2d(x, weights, stride, "SAME"))


def cnn(kernel=3, stride=1, skip=0, pool=tf.nn.max_pool2d, head=False):
    def build():
        values = [convolution(placeholder(8, 8, 1), "conv1", kernel, stride)]
        values.append(convolution(values[-1], "conv2"))
        x = convolution(values[-1], "conv3")
        x = pool(x if skip is None else x + values[skip], 2, 2, "SAME")
        x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
        x = dense(x, 6, "fc", tf.nn.relu)
        dense(x, 2, "logits")
        if head:
            dense(x, 1, "value")

    return build


def rnn(steps=6, units=4, edited=None, shared=True):
    def build():
        h = c = tf.zeros([2, units])
        for step, x in enumerate(
            tf.unstack(v1.placeholder(tf.float32, [2, steps, 3], "x"), axis=1)
        ):
            activation = tf.nn.relu if step == edited else tf.tanh
            h, c = lstm_step(x, h, c, "rnn" if shared or not step else f"rnn_{step}", activation)
        dense(h, 2, "head")

    return build


def stack(blocks=(0, 1, 2, 3), inner=8):
    def build():
        x = placeholder(4)
        for block in blocks:
            x += dense(dense(x, inner, f"block_{block}/up", tf.nn.relu), 4, f"block_{block}/down")
        dense(x, 2, "head")

    return build


def normalized(x, name):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True, name=f"{name}/moments")
    scale, shift = (v1.get_variable(f"{name}/{part}", [4]) for part in ("gamma", "beta"))
    return tf.nn.batch_normalization(x, mean, variance, shift, scale, 1e-3, name=f"{name}/apply")


def transformer(norm_first=False):
    def build():
        x = dense(placeholder(3), 4, "stem")
        for block in range(3):
            y = normalized(x, f"norm_{block}") if norm_first else x
            x += dense(y, 4, f"mix_{block}", tf.nn.relu)
            x = x if norm_first else normalized(x, f"norm_{block}")
        dense(x, 2, "head")

    return build


def dilated(rates=(2, 4, 8)):
    def build():
        x = placeholder(32, 4)
        for index, rate in enumerate(rates):
            with v1.variable_scope(f"conv{index}"):
                kernel = v1.get_variable("kernel", [2, 4, 4])
                x = tf.nn.relu(tf.nn.convolution(x, kernel, padding="SAME", dilations=rate))

    return build


def mixture(experts=2):
    def build():
        x = dense(placeholder(4), 4, "stem")
        for block in range(3):
            route = tf.argmax(dense(x, experts, f"block_{block}/gate"), 1)[:, None]
            total = tf.zeros_like(x)
            for expert in range(experts):
                chosen = tf.cast(tf.equal(route, expert), tf.float32)
                total += dense(x, 4, f"block_{block}/expert_{expert}") * chosen
            x = dense(total, 4, f"block_{block}/out", tf.tanh)

    return build


def siamese(second="encoder", swap=False):
    def build():
        left, right = (
            dense(dense(placeholder(size, name=name)[:, :4], 4, f"{scope}/a"), 4, f"{scope}/b")
            for name, size, scope in (("left", 4, "encoder"), ("right", 5, second))
        )
        dense(right - left if swap else left - right, 1, "score")

    return build


def loop(bound=5, threshold=0.0):
    def build():
        x, kernel = placeholder(4), v1.get_variable("cell/kernel", [4, 4])
        _, h = tf.while_loop(
            lambda i, _: i < bound, lambda i, h: (i + 1, tf.matmul(h, kernel)), [0, x], name="loop"
        )
        tf.cond(tf.reduce_sum(h) > threshold, lambda: tf.tanh(h), lambda: -h)

    return build


@functools.cache
def base(model):
    return analysed(model())


def changes(model, **edit):
    return compare(base(model), analysed(model(**edit))).changes


MODEL_EDITS = [
    (mlp, {"widths": (8, 16, 8)}, ["fc1: 8 → 16 units"]),
    (mlp, {"widths": (16, 16, 16)}, ["fc0, fc1 and fc2: 8 → 16 units"]),
    (mlp, {"widths": (8, 16, 24)}, ["fc1: 8 → 16 units", "fc2: 8 → 24 units"]),
    (mlp, {"widths": (8, 8)}, ["fc2 removed after fc1"]),
    (head, {"widths": (8, 6, 3)}, ["dense_1 added after dense"]),
    (mlp, {"features": 7}, ["input x: shape ?×5 → ?×7"]),
    (mlp, {"activations": {1: tf.tanh}}, ["fc1: activation relu → tanh"]),
    (mlp, {"activations": {1: tf.nn.gelu}}, ["fc1: activation relu → gelu"]),
    (mlp, {"activations": {1: None}}, ["relu removed after fc1"]),
    (mlp, {"dropout": 0.5}, ["dropout added after fc1"]),
    (mlp, {"inserted": 1}, ["fc1 added after fc0"]),
    (mlp, {"inserted": 1, "names": "net/layer{}"}, ["net/layer1 added after layer0"]),
    (cnn, {"kernel": 5}, ["conv1: kernel 3×3 → 5×5"]),
    (cnn, {"stride": 2}, ["conv1: stride 1 → 2"]),
    (cnn, {"skip": None}, ["skip connection around conv2 and conv3 removed"]),
    (cnn, {"skip": 1}, ["skip connection that ends after conv3 now starts at conv2, not conv1"]),
    (cnn, {"pool": tf.nn.avg_pool2d}, ["op after conv3: MaxPool → AvgPool"]),
    (cnn, {"head": True}, ["value added after fc"]),
    (rnn, {"steps": 7}, ["rnn: 6 → 7 steps"]),
    (rnn, {"units": 5}, ["rnn: 4 → 5 units"]),
    (rnn, {"edited": 3}, ["rnn: activation tanh → relu in step 4 of 6"]),
    (
        rnn,
        {"steps": 9, "edited": 1},
        ["rnn: activation tanh → relu in step 2 of 6", "rnn: 6 → 9 steps"],
    ),
    (rnn, {"shared": False}, ["rnn: weights no longer shared"]),
    (stack, {"blocks": range(6)}, ["block_4 and block_5 added after block_3"]),
    (stack, {"blocks": (0, 2, 3)}, ["block_1 removed after block_0"]),
    (stack, {"inner": 6}, ["block_{0…3}/up: 8 → 6 units"]),
    (dilated, {"rates": (2, 4, 16)}, ["conv2: dilation 8 → 16"]),
    (transformer, {"norm_first": True}, ["norm_0, norm_1 and norm_2 moved"]),
    (
        mixture,
        {"experts": 3},
        ["block_0, block_1 and block_2: 2 → 3 experts"],
    ),
    (siamese, {"second": "copy"}, ["encoder: weights no longer shared"]),
    (siamese, {"swap": True}, ["Sub: operands swapped"]),
    (loop, {"bound": 6}, ["loop: 5 → 6 trips"]),
    (loop, {"threshold": 1.0}, ["Greater after cell: constant 0.0 → 1.0"]),
]


@pytest.mark.parametrize(("model", "edit", "messages"), MODEL_EDITS)
def test_an_edit_is_one_change(model, edit, messages):
    assert [c.message for c in changes(model, **edit) if c.part == "model"] == messages


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("e.0 d.8 e.1 d.9 d.10", "e.{0…1} and d.{8…10}"),
        ("b0 b1 b3 b4", "b0, b1 and 2 more"),
        ("b00 b01 b02 b03", "b00, b01 and 2 more"),
        ("stem b0 b1 c0 c1 c2 head", "stem, b{0…1} and 4 more"),
    ],
)
def test_only_an_unbroken_series_of_names_is_shortened(names, text):
    assert name_list(names.split()) == text


OUTSIDE_EDITS = [
    ({"optimizer": v1.train.MomentumOptimizer(0.1, 0.9)}, "training", "optimizer: Adam → Momentum"),
    (
        {"optimizer": v1.train.AdamOptimizer(0.1)},
        "training",
        "optimizer: learning_rate 0.001 → 0.1",
    ),
    ({"frozen": True}, "training", "fc0: now frozen"),
    ({"device": "/gpu:0"}, "other", "devices: unplaced → /device:GPU:0 and unplaced"),
]


@pytest.mark.parametrize(("edit", "part", "message"), OUTSIDE_EDITS)
def test_changes_outside_the_model_are_listed_apart(edit, part, message):
    assert [(c.part, c.message) for c in changes(mlp, **edit)] == [(part, message)]


def test_a_loss_weight_that_was_one_is_reported():
    def weighted(weight):
        def build():
            y = dense(placeholder(4), 2, "a")
            v1.train.AdamOptimizer().minimize(weight * tf.reduce_mean(1.0 - y * placeholder(2)))

        return analysed(build)

    [change] = compare(weighted(1.0), weighted(4.0)).changes
    assert change.message == "loss: constant 1.0 → 4.0"


def test_shapes_that_a_fixed_batch_folded_come_with_a_caveat():
    def noisy(batch, units=2):
        def build():
            mean = dense(v1.placeholder(tf.float32, [batch, 4]), units, "mean")
            dense(mean + tf.random.normal(tf.shape(mean)), 4, "decoder")

        return analysed(build)

    assert "fixes its batch size" in compare(noisy(None), noisy(8, units=3)).caveats[-1]
    assert compare(noisy(16), noisy(8)).caveats == compare(noisy(8), noisy(8)).caveats


def test_unlike_layers_added_to_two_blocks_stay_two_changes():
    def blocks(extras):
        def build():
            x = placeholder(4)
            for block, extra in enumerate(extras):
                x = dense(x, 4, f"block_{block}/main", tf.nn.relu)
                x = dense(x, 4, f"block_{block}/{extra}", tf.tanh) if extra else x
            dense(x, 2, "head")

        return analysed(build)

    found = compare(blocks(["", "", ""]), blocks(["gate", "", "adapter"])).changes
    assert all(name in " ".join(c.message for c in found) for name in ("gate", "adapter"))


def test_dilations_are_shown_and_keep_layers_from_folding():
    analysis = base(dilated)
    assert layer_text(analysis.layers[1].spec).startswith("Conv 2, 4, dilation 4")
    assert not analysis.repeats
    assert analysed(dilated((2, 2, 2))).repeats


def test_a_move_marks_the_moved_layers_alone():
    [change] = changes(transformer, norm_first=True)
    assert change.layers_a == change.layers_b == ("norm_0", "norm_1", "norm_2")


def test_a_new_dropout_rate_is_one_change():
    comparison = compare(analysed(mlp(dropout=0.5)), analysed(mlp(dropout=0.2)))
    assert [c.message for c in comparison.changes] == ["dropout after fc1: rate 0.5 → 0.2"]


def test_knock_on_shapes_hang_under_their_cause():
    [change] = changes(mlp, widths=(8, 16, 8))
    assert change.consequences == ("fc2: input 8 → 16",)
    assert change.layers_a == change.layers_b == ("fc1", "fc2")
    assert ("shape", "8×8", "8×16") in [(d.field, d.before, d.after) for d in change.differences]
    [change] = changes(cnn, stride=2)
    assert change.consequences[-1] == "fc: input 64 → 16"


def test_a_widened_layer_does_not_hide_the_next_layers_edit():
    found = changes(mlp, widths=(8, 16, 8), activations={2: tf.tanh})
    assert [c.message for c in found] == ["fc1: 8 → 16 units", "fc2: activation relu → tanh"]


def test_shifted_numbers_are_renames():
    comparison = compare(base(mlp), analysed(mlp(inserted=1)))
    assert comparison.renames == (("fc1", "fc2"), ("fc2", "fc3"))


def test_pairs_cover_constants_variables_and_slots():
    a, b = base(cnn), analysed(cnn(kernel=5))
    comparison = compare(a, b)
    assert comparison.op_pairs.keys() == set(a.model.ops)
    assert set(comparison.op_pairs.values()) == set(b.model.ops)
    a, b = base(mlp), analysed(mlp(names="layer{}"))
    assert len(compare(a, b).variable_pairs) == len(a.variables)


def test_unrelated_models_get_one_honest_change():
    comparison = compare(base(cnn), base(rnn))
    [change] = [c for c in comparison.changes if c.part == "model"]
    assert change.message.startswith("another architecture: 5 layers")
    assert comparison.layer_pairs == {}


def test_layers_of_a_new_scope_are_not_taken_for_renamed_ones():
    def ensemble(members):
        def build():
            x = placeholder(3)
            tf.add_n([dense(dense(x, len(name), f"{name}/a"), 1, f"{name}/b") for name in members])

        return build

    before = analysed(ensemble(["round_0/kept", "round_0/lost"]))
    after = analysed(ensemble(["round_0/kept", "round_1/first", "round_1/second"]))
    assert compare(before, after).renames == ()
    assert "round_1" in headline(compare(before, after))


def test_headlines():
    def line(**edit):
        return headline(compare(base(mlp), analysed(mlp(**edit))))

    assert line() == "identical"
    assert line(names="layer{}") == "same model"
    assert line(frozen=True) == "same model; fc0: now frozen"
    assert line(widths=(8, 16, 24)) == "fc1: 8 → 16 units; fc2: 8 → 24 units"

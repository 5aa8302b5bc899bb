"""What follows the last weights stays in the model unless there is evidence that it is a loss."""

import pytest
import tensorflow as tf

from tb_structview._compare.canonical.fingerprint import fingerprint
from tests.analysis.building import analysed, dense, model_types, placeholder, train, v1


def printed(build):
    return fingerprint(analysed(build))


def network():
    x = placeholder(4)
    return dense(dense(x, 8, "hidden", tf.nn.relu), 4, "out"), x


def in_scope(name):
    def ending(y, x):
        with tf.name_scope(name):
            return tf.exp(y)

    return ending


ENDINGS_LIKE_A_LOSS = {
    "distance from the input": lambda y, x: tf.abs(y - x),
    "squared distance": tf.math.squared_difference,
    "logarithm": lambda y, x: tf.math.log(tf.sigmoid(y)),
    "log1p": lambda y, x: tf.math.log1p(y),
    "softplus": lambda y, x: tf.math.log(1 + tf.exp(y)),
    "cost volume": in_scope("cost_volume"),
    "geometric": in_scope("geometric"),
}


@pytest.mark.parametrize("name", ENDINGS_LIKE_A_LOSS)
def test_an_ending_that_looks_like_a_loss_survives_training(name):
    ending = ENDINGS_LIKE_A_LOSS[name]
    trained = printed(lambda: train(ending(*network())))
    assert trained == printed(lambda: ending(*network()))
    assert trained != printed(network)


ENDINGS_LIKE_A_GUARD = {
    "clipped": lambda y: tf.clip_by_value(y, 0.0, 1.0),
    "shifted": lambda y: y + 1,
    "divided": lambda y: y / placeholder(4, name="counts"),
    "logarithm": tf.math.log,
}


@pytest.mark.parametrize("name", ENDINGS_LIKE_A_GUARD)
def test_an_ending_survives_under_the_logarithm_of_a_loss(name):
    def trained():
        logarithm = tf.math.log(ENDINGS_LIKE_A_GUARD[name](network()[0]) + 1e-7)
        v1.train.AdamOptimizer().minimize(-tf.reduce_sum(placeholder(4) * logarithm))

    assert printed(trained) == printed(lambda: ENDINGS_LIKE_A_GUARD[name](network()[0]))


def test_rounding_before_the_loss_is_the_models():
    def rounded():
        train(tf.cast(tf.cast(network()[0], tf.float16), tf.float32))

    assert printed(rounded) != printed(network)


def test_a_masked_mean_is_no_loss_where_nothing_is_trained():
    pooled = analysed(lambda: tf.reduce_mean(network()[0] * placeholder(4, name="mask")))
    assert {"Mul", "Mean"} <= set(model_types(pooled))


def divergence(p):
    target = placeholder(4, name="target")
    return tf.reduce_sum(target * tf.math.log(target / p))


def reconstruction(p):
    x = v1.get_default_graph().get_tensor_by_name("x:0")
    return -tf.reduce_sum(x * tf.math.log(p + 1e-8) + (1 - x) * tf.math.log(1 - p + 1e-8))


def with_binary_accuracy(p):
    target = placeholder(4, name="target")
    tf.reduce_mean(tf.cast(tf.equal(tf.cast(p > 0.5, tf.float32), target), tf.float32))
    return tf.reduce_mean(tf.square(p - target))


@pytest.mark.parametrize("loss", [divergence, reconstruction, with_binary_accuracy])
def test_what_a_loss_or_metric_does_to_a_probability_is_set_aside(loss):
    def trained():
        v1.train.AdamOptimizer().minimize(loss(tf.sigmoid(network()[0])))

    assert printed(trained) == printed(lambda: tf.sigmoid(network()[0]))


def fast_weights(activation):
    weights = [v1.get_variable(f"layer_{index}/kernel", [4, 4]) for index in range(2)]
    support = tf.nn.relu(placeholder(4, name="support") @ weights[0]) @ weights[1]
    slopes = tf.gradients(tf.reduce_mean(tf.square(support - placeholder(4))), weights)
    first, second = (weight - 0.1 * slope for weight, slope in zip(weights, slopes, strict=True))
    train(activation(placeholder(4, name="query") @ first) @ second)


def layer_on_a_gradient(activation):
    train(dense(tf.gradients(*network())[0], 4, "force", activation))


def vector_state(activation):
    state = v1.get_variable("state", [4], trainable=False)
    y = dense(placeholder(4) + state, 4, "cell")
    with tf.control_dependencies([state.assign(activation(y[0]))]):
        tf.identity(y)


@pytest.mark.parametrize("build", [fast_weights, layer_on_a_gradient, vector_state])
def test_an_edit_after_a_gradient_or_before_a_state_is_seen(build):
    assert printed(lambda: build(tf.tanh)) != printed(lambda: build(tf.nn.elu))


def test_a_head_that_is_only_plotted_keeps_its_ending():
    def build(ending):
        y, x = network()
        train(y)
        v1.summary.histogram("head", ending(dense(x, 4, "head")))

    assert printed(lambda: build(tf.square)) != printed(lambda: build(tf.abs))


def test_a_learned_state_may_be_tiled_to_any_batch():
    def build(batch):
        state = tf.tile(v1.get_variable("state", [1, 4]), [batch, 1])
        dense(v1.placeholder(tf.float32, [batch, 4]) + state, 4, "cell")

    assert printed(lambda: build(3)) == printed(lambda: build(16))


def test_a_recomputed_layer_is_no_second_pass():
    def build(wrap):
        first, second = (tf.Variable(tf.ones([4, 4])) for _ in range(2))
        train(wrap(lambda h: tf.tanh(h) @ second)(placeholder(4) @ first))

    assert printed(lambda: build(tf.recompute_grad)) == printed(lambda: build(lambda f: f))


def test_a_loops_unread_state_is_no_result_beside_its_total():
    def total():
        def step(count, state, so_far):
            state = dense(state, 4, "cell", tf.tanh)
            return count + 1, state, so_far + state

        x = placeholder(4)
        return v1.while_loop(lambda count, *_: count < 3, step, (0, x, tf.zeros_like(x)))[2]

    assert printed(total) == printed(lambda: train(total()))

import pytest
import tensorflow as tf

from tests.analysis.building import analysed, dense, placeholder, train, v1, variable_roles


def batch_norm(x, training):
    with v1.variable_scope("norm"):
        gamma, beta = (v1.get_variable(name, [4]) for name in ("g", "b"))
        mean, variance = (v1.get_variable(name, [4], trainable=False) for name in ("m", "v"))
        if not training:
            return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-3)
        moments = tf.nn.moments(x, [0])
        for moving, value in zip((mean, variance), moments, strict=True):
            moving.assign_sub((moving - value) * 0.01)
        return tf.nn.batch_normalization(x, *moments, beta, gamma, 1e-3)


@pytest.mark.parametrize("training", [True, False])
def test_moving_statistics_are_state_whatever_their_names(training):
    def build():
        y = batch_norm(placeholder(4), training)
        if training:
            train(y)

    roles = variable_roles(analysed(build))
    assert [roles[f"norm/{name}"] for name in "gbmv"] == ["trainable"] * 2 + ["state"] * 2


@pytest.mark.parametrize("collections", [True, False])
def test_weights_slots_and_counters(collections):
    def build():
        hidden = dense(placeholder(4), 4, "fixed", trainable=False)
        loss = tf.reduce_mean(tf.square(dense(hidden, 2, "head") - placeholder(2, name="y")))
        v1.train.AdamOptimizer(name="main").minimize(loss, v1.train.create_global_step())
        v1.train.ExponentialMovingAverage(0.9, name="average").apply(v1.trainable_variables())
        v1.train.Saver()

    analysis = analysed(build, collections=collections)
    roles = variable_roles(analysis)
    assert (roles["fixed/kernel"], roles["head/kernel"]) == ("frozen", "trainable")
    assert (roles["global_step"], roles["beta1_power"]) == ("state", "slot")
    served = {variable.name for variable in analysis.variables if variable.slot_of == "head/bias"}
    assert served == {"head/bias/main", "head/bias/main_1", "head/bias/average"}
    assert analysis.trainable_parameters == 10
    assert analysis.optimizers == ("Adam",)


@pytest.mark.parametrize(("axis", "rows"), [(0, 6), (0, 7), (1, 6)])
def test_partitions_are_joined(axis, rows):
    def build():
        partitioner = v1.fixed_size_partitioner(2, axis)
        kernel = v1.get_variable("a/kernel", [rows, 4], partitioner=partitioner)
        tf.matmul(placeholder(rows), kernel)

    analysis = analysed(build)
    assert [(v.name, v.shape, len(v.ops)) for v in analysis.variables] == [
        ("a/kernel", (rows, 4), 2)
    ]
    assert analysis.layers[0].site_count == 1


def test_loading_a_weight_from_a_placeholder_leaves_it_a_weight():
    def build():
        dense(placeholder(4), 2, "a")
        for weight in v1.trainable_variables():
            weight.assign(v1.placeholder(tf.float32, weight.shape))

    assert analysed(build).trainable_parameters == 10


def test_a_buffer_that_the_model_writes_is_state():
    def build():
        previous = v1.get_variable("agent/previous", [1, 4], trainable=False)
        previous.assign(dense(previous + tf.random.normal([1, 4]), 4, "policy", tf.tanh))

    analysis = analysed(build)
    assert variable_roles(analysis)["agent/previous"] == "state"
    assert [layer.name for layer in analysis.layers] == ["policy"]


def test_the_state_of_a_stateful_cell_is_no_weight():
    def build():
        state = v1.get_variable("state", [1, 4], trainable=False)
        h = dense(state, 4, "recurrent") + dense(v1.placeholder(tf.float32, [1, 3]), 4, "input")
        state.assign(h)
        train(h)

    assert variable_roles(analysed(build))["state"] == "state"


def test_without_training_a_scalar_gain_or_bias_is_a_weight_and_a_rate_is_not():
    def build():
        gain, bias, rate = (v1.get_variable(name, []) for name in ("gain", "bias", "rate"))
        (placeholder(4) * gain + bias) / rate

    roles = variable_roles(analysed(build))
    assert roles == {"gain": "trainable", "bias": "trainable", "rate": "state"}


def test_an_unread_copy_of_a_moving_statistic_is_state():
    def build():
        hidden = dense(placeholder(4), 3, "fc")
        total, average, _ = (v1.get_variable(name, [3]) for name in ("total", "average", "spare"))
        with tf.control_dependencies([total.assign_add(tf.reduce_mean(hidden, 0))]):
            average.assign(total / 2)

    roles = variable_roles(analysed(build))
    assert (roles["total"], roles["average"], roles["spare"]) == ("state", "state", "trainable")

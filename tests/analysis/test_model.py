"""Training a model, reporting on it or saving it never changes which ops are the model."""

import functools
import re

import pytest
import tensorflow as tf

from tb_structview._analysis.results import Role
from tb_structview._errors import GraphError
from tests.analysis.building import (
    analysed,
    analysed_graph_def,
    dense,
    forms,
    model_types,
    placeholder,
    train,
    v1,
)

ENDINGS = {
    "linear": lambda y, x: y,
    "softmax": lambda y, x: tf.nn.softmax(y),
    "sigmoid": lambda y, x: tf.sigmoid(y),
    "abs": lambda y, x: tf.abs(y),
    "square": lambda y, x: tf.square(y),
    "scaled": lambda y, x: y * 3.0,
    "skip": lambda y, x: y + x,
    "centred": lambda y, x: y - tf.reduce_mean(y),
    "normalized": lambda y, x: tf.nn.l2_normalize(y, 1),
    "masked": lambda y, x: y * placeholder(4, name="mask"),
}


def target():
    return placeholder(4, name="target")


def with_metrics_and_decay(y):
    labels = target()
    decay = tf.add_n([tf.nn.l2_loss(weight) for weight in v1.trainable_variables()])
    v1.metrics.accuracy(tf.argmax(labels, 1), tf.argmax(y, 1))
    v1.summary.histogram("squashed", tf.tanh(y))
    return tf.reduce_mean(tf.square(y - labels)) + 0.01 * decay


LOSSES = {
    "squared": lambda y: tf.reduce_mean(tf.square(y - target())),
    "absolute": lambda y: tf.reduce_sum(tf.abs(y - target())),
    "unreduced": lambda y: tf.math.squared_difference(y, target()),
    "softmax": lambda y: tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(target(), y)),
    "sigmoid": lambda y: tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(target(), y)),
    "guarded log": lambda y: -tf.reduce_sum(target() * tf.math.log(tf.clip_by_value(y, 1e-7, 1))),
    "gaussian": lambda y: tf.reduce_mean(tf.square((target() - y) / 0.5)),
    "hinge": lambda y: tf.reduce_mean(tf.nn.relu(1 - target() * y)),
    "huber": lambda y: v1.losses.huber_loss(target(), y),
    "metrics and decay": with_metrics_and_decay,
}


@functools.cache
def model_of(ending, loss=None, shapes=True):
    def build():
        x = placeholder(4)
        y = ENDINGS[ending](dense(dense(x, 8, "a", tf.nn.relu), 4, "b"), x)
        if loss:
            v1.train.GradientDescentOptimizer(0.1).minimize(LOSSES[loss](y))

    return model_types(analysed(build, shapes=shapes))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_loss_leaves_the_model_as_it_was(ending, loss):
    assert model_of(ending, loss) == model_of(ending)


@pytest.mark.parametrize("ending", ["linear", "centred", "masked"])
def test_the_loss_is_found_without_shapes(ending):
    assert model_of(ending, "squared", shapes=False) == model_of(ending)


def test_every_ending_is_part_of_the_model():
    assert len({tuple(model_of(ending)) for ending in ENDINGS}) >= len(ENDINGS) - 1


def test_an_output_that_only_a_summary_reads_is_kept():
    def build():
        v1.summary.histogram("output", tf.sigmoid(dense(placeholder(4), 2, "a")))

    assert "Sigmoid" in model_types(analysed(build))


def test_a_scope_called_gradients_is_not_a_gradient():
    def build():
        with tf.name_scope("gradients"):
            edges = tf.abs(placeholder(4))
        train(dense(edges, 2, "a"))

    analysis = analysed(build)
    assert "Abs" in model_types(analysis)
    assert list(forms(analysis)) == ["a"]


def test_a_gradient_that_trains_nothing_is_a_result():
    def build():
        x = placeholder(4)
        tf.gradients(dense(x, 1, "energy", tf.tanh), x)

    assert "TanhGrad" in model_types(analysed(build))


def test_a_call_on_zeros_that_only_makes_weights_is_no_site():
    def build():
        dense(tf.zeros([1, 4]), 2, "head")
        train(dense(placeholder(4), 2, "head"))

    assert analysed(build).layers[0].site_count == 1


def test_a_generator_fed_with_noise_is_a_model():
    def build():
        fake = dense(tf.random.normal([8, 3]), 4, "generator", tf.tanh)
        scores = [dense(x, 1, "critic") for x in (placeholder(4), fake)]
        v1.train.AdamOptimizer().minimize(tf.reduce_mean(scores[1]) - tf.reduce_mean(scores[0]))

    sites = {layer.name: layer.site_count for layer in analysed(build).layers}
    assert sites == {"generator": 1, "critic": 2}


def test_the_divergence_of_a_vae_is_loss():
    def build(trained):
        x = placeholder(6)
        mean, log_variance = dense(x, 2, "mean"), dense(x, 2, "log_variance")
        code = mean + tf.exp(log_variance / 2) * tf.random.normal(tf.shape(mean))
        decoded = dense(code, 6, "decoder", tf.sigmoid)
        if trained:
            divergence = tf.square(mean) + tf.exp(log_variance) - log_variance - 1
            error = tf.reduce_sum(tf.square(decoded - x), 1)
            loss = tf.reduce_mean(error + tf.reduce_sum(divergence, 1) / 2)
            v1.train.AdamOptimizer().minimize(loss)

    assert model_types(analysed(lambda: build(True))) == model_types(analysed(lambda: build(False)))


@pytest.mark.parametrize("v1_control_flow", [True, False])
def test_gradients_add_nothing_to_loops_and_conds(v1_control_flow):
    def build(trained):
        def body(step, h):
            return step + 1, tf.cond(step > 1, lambda: dense(h, 4, "cell", tf.tanh), lambda: h * 2)

        x = placeholder(4)
        dense(x, 4, "cell")
        y = dense(tf.while_loop(lambda step, h: step < 5, body, [0, x])[1], 2, "head")
        if trained:
            train(y)

    trained, plain = (
        analysed(lambda flag=flag: build(flag), v1_control_flow=v1_control_flow)
        for flag in (True, False)
    )
    assert model_types(trained) == model_types(plain)
    assert [loop.trips for loop in trained.loops] == [5]


def test_a_graph_without_weights_is_a_model_whole():
    analysis = analysed(lambda: tf.reduce_mean(tf.square(placeholder(4) - target())))
    assert model_types(analysis) == ["Mean", "Placeholder", "Placeholder", "Square", "Sub"]


def test_keras_keeps_the_softmax_that_its_loss_goes_around():
    import keras

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, activation="softmax")])
    optimizer = keras.optimizers.SGD()
    optimizer.build(model.trainable_variables)

    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.categorical_crossentropy(labels, model(x)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables))
        return loss

    def model_ops(function, *widths):
        specs = [tf.TensorSpec([None, width]) for width in widths]
        graph = tf.function(function).get_concrete_function(*specs).graph
        return model_types(analysed_graph_def(graph.as_graph_def(add_shapes=True)))

    assert model_ops(step, 4, 3) == model_ops(lambda x: model(x), 4)


def test_each_part_of_a_training_graph_gets_its_role():
    def build():
        batches = v1.data.make_one_shot_iterator(tf.data.Dataset.from_tensors([[1.0, 2.0]]))
        x = batches.get_next(name="batch")
        with tf.control_dependencies([v1.assert_non_negative(x, name="check")]):
            y = dense(x, 2, "a")
        v1.summary.scalar("report", train(y))
        v1.train.Saver()

    analysis = analysed(build)
    role_of = dict(zip(analysis.graph.types, analysis.roles, strict=True))
    assert {kind: role_of[kind] for kind in ROLES} == ROLES


ROLES = {
    "OneShotIterator": Role.INPUT,
    "BiasAdd": Role.MODEL,
    "Square": Role.LOSS,
    "BiasAddGrad": Role.GRADIENT,
    "ResourceApplyAdam": Role.OPTIMIZER,
    "RandomUniform": Role.INITIALIZER,
    "RestoreV2": Role.SAVER,
    "ScalarSummary": Role.SUMMARY,
    "Assert": Role.ASSERTION,
}


def towers():
    for name, x in zip(("first", "second"), tf.split(placeholder(4), 2), strict=True):
        with tf.name_scope(name):
            tf.nn.softmax(dense(x, 2, "shared"))
    dense(placeholder(4, name="other"), 3, "apart")


def test_a_scope_narrows_the_model_to_its_ops_and_their_weights():
    analysis = analysed(towers, scope="second")
    assert [(layer.name, layer.site_count) for layer in analysis.layers] == [("shared", 1)]
    assert [variable.name for variable in analysis.variables] == ["shared/bias", "shared/kernel"]
    assert [entry.name for entry in analysis.model.inputs] == ["split:1"]
    assert "Softmax" in model_types(analysis)


def test_a_missing_scope_is_an_error_that_lists_the_scopes():
    with pytest.raises(GraphError, match=r"no ops lie under the scope 'third'.*first"):
        analysed(towers, scope="third")


def test_a_learned_weight_on_the_loss_is_no_layer():
    def build():
        error = tf.reduce_mean(tf.square(dense(placeholder(4), 4, "a") - target()))
        log_variance = v1.get_variable("log_variance", [])
        v1.train.AdamOptimizer().minimize(error * tf.exp(-log_variance) + log_variance)

    assert model_types(analysed(build)) == model_types(
        analysed(lambda: dense(placeholder(4), 4, "a"))
    )


def test_a_named_result_keeps_its_port():
    analysis = analysed(lambda: tf.identity(tf.nn.top_k(dense(placeholder(4), 4, "a"), 2)[1]))
    assert [output.port for output in analysis.model.outputs] == [1]


def test_sigmoid_cross_entropy_against_constant_labels_is_loss():
    def build():
        logits = dense(placeholder(4), 1, "critic")
        with tf.name_scope("any"):
            losses = tf.nn.sigmoid_cross_entropy_with_logits(tf.ones_like(logits), logits, name="n")
        v1.train.AdamOptimizer().minimize(tf.reduce_mean(losses))

    analysis = analysed(build)
    assert analysis.model.loss == "cross-entropy"
    assert model_types(analysis) == ["BiasAdd", "MatMul", "Placeholder", "Variable", "Variable"]


def test_what_a_stateful_cell_stores_is_part_of_the_model():
    def build():
        state = v1.get_variable("state", [1, 4], trainable=False)
        h = dense(state + v1.placeholder(tf.float32, [1, 4]), 4, "cell")
        state.assign(tf.abs(h))
        train(h)

    assert "Abs" in model_types(analysed(build))


@pytest.mark.parametrize(("second", "sites"), [(tf.nn.relu, 1), (tf.tanh, 2)])
def test_a_replica_is_set_aside_only_if_it_is_a_true_copy(second, sites):
    def build():
        dense(placeholder(4), 2, "a", tf.nn.relu)
        with tf.name_scope("replica_1"):
            dense(placeholder(4), 2, "a", second)

    analysis = analysed(build)
    assert analysis.layers[0].site_count == sites
    assert (Role.REPLICA in analysis.roles) == (sites == 1)


@pytest.mark.parametrize("loss", ["squared", "absolute", "softmax", "sigmoid", "hinge"])
def test_training_is_found_with_every_name_erased(loss):
    with tf.Graph().as_default() as graph:
        y = tf.abs(dense(dense(placeholder(4), 8, "a", tf.nn.relu), 4, "b"))
        v1.train.AdamOptimizer().minimize(LOSSES[loss](y))
    graph_def = graph.as_graph_def(add_shapes=True)
    names = {node.name: f"n{index}" for index, node in enumerate(graph_def.node)}
    for node in graph_def.node:
        node.name = names[node.name]
        node.input[:] = [re.sub(r"[^^:]+", lambda m: names[m[0]], i, count=1) for i in node.input]
    assert model_types(analysed_graph_def(graph_def)) == model_of("abs")


def test_the_plotted_probabilities_behind_a_loss_are_the_output():
    def build(trained):
        logits = dense(placeholder(4), 4, "a")
        probabilities = tf.sigmoid(logits)
        if trained:
            v1.summary.image("output", tf.reshape(probabilities, [-1, 2, 2, 1]))
            v1.train.AdamOptimizer().minimize(LOSSES["sigmoid"](logits))

    assert model_types(analysed(lambda: build(True))) == model_types(analysed(lambda: build(False)))


def test_the_accuracy_of_keras_adds_nothing():
    import keras

    def build(measured):
        logits = dense(placeholder(4), 4, "a")
        v1.train.AdamOptimizer().minimize(LOSSES["softmax"](logits))
        if measured:
            labels = placeholder(name="labels", dtype=tf.int32)
            tf.reduce_mean(tf.cast(tf.equal(keras.ops.argmax(logits, -1), labels), tf.float32))

    assert model_types(analysed(lambda: build(True))) == model_types(analysed(lambda: build(False)))


def test_a_moving_average_is_no_output_under_a_loss_without_labels():
    def build():
        hidden = dense(placeholder(4), 4, "a")
        average = v1.get_variable("average", [4], trainable=False)
        v1.assign_sub(average, (average - tf.reduce_mean(hidden, 0)) * 0.01)
        v1.train.AdamOptimizer().minimize(-tf.reduce_mean(dense(hidden, 1, "critic")))

    assert {"Sub", "Mul"}.isdisjoint(model_types(analysed(build)))


def test_a_gaussian_likelihood_of_the_input_is_loss():
    def build():
        x = placeholder(4)
        log_likelihood = -0.5 * tf.square((x - dense(x, 4, "a")) / 2.0)
        v1.train.AdamOptimizer().minimize(-tf.reduce_mean(log_likelihood))

    analysis = analysed(build)
    assert model_types(analysis) == ["BiasAdd", "MatMul", "Placeholder", "Variable", "Variable"]

"""Layers, roles and findings in graphs written the ways that public code is."""

import keras
import pytest
import tensorflow as tf

import tb_structview as sv
from tests.analysis.building import (
    analysed,
    analysed_graph_def,
    dense,
    forms,
    placeholder,
    train,
    v1,
    variable_roles,
)


def weight(name, *shape):
    return v1.get_variable(name, shape)


def hard_sigmoid(x):
    return tf.clip_by_value(0.2 * x + 0.5, 0.0, 1.0)


@pytest.mark.parametrize("gate", [tf.sigmoid, hard_sigmoid])
def test_peepholes_are_no_gates(gate):
    def build():
        c = placeholder(5, name="c")
        i, f, g, o = tf.split(dense(placeholder(8), 20, "cell"), 4, 1)
        c = gate(f + weight("cell/w_f", 5) * c) * c + gate(i + weight("cell/w_i", 5) * c) * tf.tanh(
            g
        )
        return gate(o + weight("cell/w_o", 5) * c) * tf.tanh(c)

    assert forms(analysed(build)) == {"cell": "LSTM 5"}


@pytest.mark.parametrize("in_series", [True, False])
def test_two_layers_in_one_scope_are_two(in_series):
    def build():
        x = placeholder(6)
        hidden = tf.tanh(x @ weight("net/hidden_w", 6, 6) + weight("net/hidden_b", 6))
        return (hidden if in_series else x) @ weight("net/out_w", 6, 2) + weight("net/out_b", 2)

    assert forms(analysed(build)) == {"net/hidden_w": "Dense 6 · tanh", "net/out_w": "Dense 2"}


def test_a_learned_log_variance_is_no_norm():
    def build():
        deviation = tf.sqrt(tf.exp(weight("log_variance", 3)))
        return (placeholder(3, name="action") - dense(placeholder(4), 3, "mean")) / deviation

    assert forms(analysed(build))["log_variance"] == "Learned value 3"


@pytest.mark.parametrize("collections", [False, True])
def test_slots_are_no_weights_without_their_optimizer(collections):
    def build():
        dense(placeholder(4), 3, "fc")
        weight("training/Adam/Variable", 4, 3)

    roles = variable_roles(analysed(build, collections=collections))
    assert roles["training/Adam/Variable"] == "slot"


def test_a_graph_logged_again_keeps_its_collections(tmp_path):
    with tf.Graph().as_default() as graph:
        x = placeholder(4)
        train(dense(x, 2, "used"))
        dense(x, 3, "dead")
        with v1.summary.FileWriter(str(tmp_path), graph) as writer:
            v1.train.Saver()
            writer.add_graph(graph)
    described = sv.load(tmp_path).to_dict()
    assert described["trainable_parameters"] == 25
    assert [finding["kind"] for finding in described["findings"]] == ["never-updated"]


@pytest.mark.parametrize(("shape", "is_asked"), [((), False), ((12,), True)])
def test_embeddings_of_single_features_are_not_meant_to_be_shared(shape, is_asked):
    def build():
        ids = {name: placeholder(*shape, name=name, dtype=tf.int32) for name in "ab"}
        rows = [tf.gather(weight(f"{name}_table/rows", 7, 4), ids[name]) for name in ids]
        dense(tf.concat(rows, -1), 1, "score")

    assert bool(analysed(build).findings) == is_asked


@pytest.mark.parametrize("is_synced", [False, True])
def test_a_target_network_is_not_meant_to_be_shared(is_synced):
    def build():
        for name in "online", "target":
            dense(placeholder(4, name=f"{name}_state"), 2, name)
        variables = v1.trainable_variables()
        for online, target in zip(variables[:2], variables[2:], strict=True) if is_synced else ():
            target.assign(0.9 * target + 0.1 * online)

    assert bool(analysed(build).findings) != is_synced


def test_an_actor_and_a_critic_are_not_meant_to_be_shared():
    def build():
        for name, width in ("actor", 6), ("critic", 1):
            x = placeholder(4, name=f"{name}_state")
            dense(dense(dense(x, 8, f"{name}/a", tf.tanh), 8, f"{name}/b"), width, f"{name}/out")

    assert analysed(build).findings == ()


@pytest.mark.parametrize(
    "prelu",
    [
        lambda x, alpha: tf.where(x > 0, x, alpha * x),
        lambda x, alpha: tf.maximum(x, alpha * x),
        lambda x, alpha: tf.nn.relu(x) + alpha * (x - tf.abs(x)) * 0.5,
        lambda x, alpha: tf.maximum(0.0, x) + alpha * tf.minimum(0.0, x),
    ],
)
def test_a_prelu_is_known_however_it_is_written(prelu):
    assert forms(analysed(lambda: prelu(placeholder(4), weight("alpha", 4)))) == {
        "alpha": "PReLU 4"
    }


def test_a_saved_models_slots_and_recurrent_state_are_no_parameters(tmp_path):
    module = tf.Module()
    module.kernel = tf.Variable(tf.ones([4, 4]), name="cell/kernel")
    module.state = tf.Variable(tf.zeros([1, 4]), name="cell/state")
    module.moment = tf.Variable(tf.zeros([4, 4]), name="Adam/m/cell/kernel", trainable=False)

    @tf.function(input_signature=[tf.TensorSpec([1, 4])])
    def step(x):
        h = tf.tanh(x + module.state @ module.kernel)
        module.state.assign(h)
        return h

    tf.saved_model.save(module, str(tmp_path), signatures=step)
    assert sv.load(tmp_path).to_dict()["parameters"] == 16


def test_a_bias_of_one_row_belongs_to_its_kernel():
    def build():
        return tf.tanh(placeholder(4) @ weight("matrix", 4, 3) + weight("bias", 1, 3))

    assert forms(analysed(build)) == {"matrix": "Dense 3 · tanh"}


@pytest.mark.parametrize(("activation", "count"), [(tf.nn.relu, 0), (tf.tanh, 1)])
def test_copies_without_scopes_differ_only_by_what_lies_between_their_layers(activation, count):
    with tf.Graph().as_default() as graph:
        x, first, second = placeholder(4), weight("first", 4, 4), weight("second", 4, 2)
        train(tf.nn.relu(x @ first) @ second * 2)
        tf.exp(activation(x @ first) @ second)
    assert len(sv.load(graph).to_dict()["findings"]) == count


def test_a_layer_in_mixed_precision_is_one_layer():
    layer = keras.layers.Dense(3, "relu", dtype="mixed_float16", name="fc")
    layer.build((None, 4))
    function = tf.function(layer).get_concrete_function(tf.TensorSpec([None, 4]))
    analysis = analysed_graph_def(function.graph.as_graph_def(add_shapes=True))
    assert list(forms(analysis).values()) == ["Dense 3 · relu"]

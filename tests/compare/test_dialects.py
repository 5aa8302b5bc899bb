"""Keras models, as JSON and as op graphs."""

import json

import keras
import tensorflow as tf

from tb_structview._analysis import analyse
from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._compare.modes import compare
from tb_structview._importers import import_graph
from tb_structview._sources.payload import Format, Payload
from tests.analysis.building import analysed, analysed_graph_def, dense, placeholder


def described(model):
    return analyse(import_graph(Payload("test", Format.KERAS_JSON, json.loads(model.to_json()))))


def two_heads(units=8, use_bias=True, order=1):
    x = keras.Input((4,), name="x")
    hidden = keras.layers.Dense(units, use_bias=use_bias, name="hidden")(x)
    heads = [keras.layers.Dense(size, name=f"head{size}")(hidden) for size in (1, 2)]
    return described(keras.Model(x, heads[::order]))


def messages(a, b):
    return [change.message for change in compare(a, b).changes]


def test_a_setting_and_the_weights_that_it_decides_are_one_change():
    assert messages(two_heads(), two_heads(units=6)) == ["hidden: 8 → 6 units"]
    assert messages(two_heads(), two_heads(use_bias=False)) == ["hidden: bias removed"]


def test_a_layer_inserted_before_an_activation_does_not_replace_it():
    def model(*middle):
        layers = [keras.layers.Dense(3, name="fc"), *middle, keras.layers.ReLU()]
        return described(
            keras.Sequential([keras.Input((4,)), *layers, keras.layers.Dense(1, name="out")])
        )

    [change] = compare(model(), model(keras.layers.BatchNormalization(name="bn"))).changes
    assert (change.message, change.ops_a) == ("bn added after fc", ())


def test_an_output_that_moves_to_an_added_layer_is_no_second_change():
    def model(depth):
        x = states = keras.Input((4,))
        for index in range(depth):
            states = keras.layers.Dense(4 + index, name=f"block{index}")(states)
        pooled = keras.layers.Dense(1, name="pooler")(states)
        return described(keras.Model(x, [states, pooled]))

    assert messages(model(2), model(3)) == ["block2 added after block1"]
    assert messages(model(3), model(2)) == ["block2 removed after block1"]


def test_a_width_in_the_shapes_of_a_loop_follows_from_its_layer():
    def traced(units):
        layer = keras.layers.LSTM(units, return_sequences=True, name="lstm")
        layer.build((None, 5, 3))
        function = tf.function(layer).get_concrete_function(tf.TensorSpec([None, 5, 3]))
        return analysed_graph_def(function.graph.as_graph_def(add_shapes=True))

    [message] = messages(traced(4), traced(6))
    assert message.endswith(": 4 → 6 units")


def test_the_order_of_declared_outputs_is_part_of_the_model():
    a, b = two_heads(), two_heads(order=-1)
    assert fingerprint(a) != fingerprint(b)
    assert messages(a, b) == ["outputs are given in another order"]


def test_two_dialects_are_undecided_but_lined_up():
    def build():
        hidden = dense(placeholder(4), 6, "hidden")
        dense(hidden, 1, "head1")
        dense(hidden, 2, "head2")

    a, b = two_heads(), analysed(build)
    comparison = compare(a, b)
    assert comparison.verdict == "undecided"
    assert "op by op" in comparison.reason
    assert comparison.layer_pairs == {0: 0, 1: 1, 2: 2}
    assert len(comparison.variable_pairs) >= 2
    assert messages(a, b) == ["hidden: 8 → 6 units"]


def test_both_directions_of_an_op_graph_line_up_with_one_bidirectional_layer():
    both_ways = keras.layers.Bidirectional(keras.layers.GRU(4))
    model = keras.Sequential([keras.Input((5, 3)), both_ways, keras.layers.Dense(2)])
    function = tf.function(model).get_concrete_function(tf.TensorSpec([None, 5, 3]))
    a, b = described(model), analysed_graph_def(function.graph.as_graph_def(add_shapes=True))
    assert (len(a.layers), len(b.layers)) == (2, 3)
    assert messages(a, b) == messages(b, a) == []

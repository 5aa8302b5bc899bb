"""Wiring, sharing and sameness, in models that Keras 3 and tf-keras write."""

import math

import keras as keras_3
import pytest
import tensorflow as tf
import tf_keras

import tb_structview as sv


def trainable_count(model):
    return sum(math.prod(weight.shape) for weight in model.trainable_weights)


def sites(structure):
    return {layer["name"]: layer["sites"] for layer in structure.to_dict()["layers"]}


def edges(structure):
    return {(edge["from"], edge["to"]) for edge in structure.to_dict()["layer_edges"]}


def functional(keras, function, name=None, shape=(4,)):
    x = keras.Input(shape)
    return keras.Model(x, function(x), name=name)


def dense(keras, name, units=4):
    return keras.layers.Dense(units, name=name)


@pytest.mark.parametrize("is_sequential", [False, True])
def test_calls_of_a_nested_model_are_told_apart(keras, load, is_sequential):
    def model(pick):
        layer = dense(keras, "fc")
        tower = functional(keras, layer, "tower")
        if is_sequential:
            tower = keras.Sequential([keras.Input((4,)), layer], name="tower")
        x = keras.Input((4,))
        once = tower(x)
        twice = tower(dense(keras, "between")(once))
        return keras.Model(x, [twice, keras.layers.ReLU()([once, twice][pick])])

    structure = load(model(0))
    assert sites(structure) == {"tower/fc": 2, "between": 1}
    assert structure.to_dict()["trainable_parameters"] == 40
    assert structure.fingerprint != load(model(1)).fingerprint


def test_named_inputs_and_outputs_of_a_nested_model(keras, load):
    z, a = keras.Input((4,), name="z"), keras.Input((4,), name="a")
    outputs = {"y": dense(keras, "from_z")(z), "b": dense(keras, "from_a")(a)}
    inner = keras.Model({"z": z, "a": a}, outputs, name="inner")

    def run(x):
        results = inner({"z": dense(keras, "to_z")(x), "a": dense(keras, "to_a")(x)})
        return [dense(keras, "y")(results["y"]), dense(keras, "b")(results["b"])]

    assert edges(load(functional(keras, run))) == {
        ("to_z", "inner/from_z"),
        ("inner/from_z", "y"),
        ("to_a", "inner/from_a"),
        ("inner/from_a", "b"),
    }


def test_a_state_passed_by_keyword_is_an_edge(keras, load):
    def run(x):
        _, *state = keras.layers.LSTM(3, return_state=True, name="encoder")(x)
        return keras.layers.LSTM(3, name="decoder")(x, initial_state=state)

    model = functional(keras, run, shape=(5, 4))
    assert edges(load(model)) == {("encoder", "decoder")}
    assert load(model).to_dict()["trainable_parameters"] == trainable_count(model)


def test_a_model_applied_at_each_time_step_is_opened(keras, load):
    frame = keras.Sequential([keras.Input((4,)), dense(keras, "fc", 3)], name="frame")
    each = keras.layers.TimeDistributed(frame, name="each")
    model = functional(keras, lambda x: keras.layers.GRU(2, name="gru")(each(x)), shape=(5, 4))
    assert edges(load(model)) == {("each/frame/fc", "gru")}
    assert load(model).to_dict()["trainable_parameters"] == trainable_count(model)


def test_a_layer_unfrozen_in_a_frozen_model_counts_as_keras_counts_it(keras, load):
    base = functional(keras, lambda x: dense(keras, "b")(dense(keras, "a")(x)))
    base.trainable = False
    base.layers[-1].trainable = True
    model = functional(keras, lambda x: dense(keras, "head", 2)(base(x)))
    assert load(model).to_dict()["trainable_parameters"] == trainable_count(model)


def test_a_layer_in_two_nested_models_is_never_counted_twice(keras, load):
    shared = keras.layers.Dense(4)
    first = functional(keras, lambda x: dense(keras, "a")(shared(x)))
    second = functional(keras, lambda x: shared(dense(keras, "b")(x)))
    model = functional(keras, lambda x: second(first(x)))
    assert load(model).to_dict()["trainable_parameters"] in (trainable_count(model), None)


def test_models_built_by_one_function_have_their_own_weights(keras, load):
    def block(x):
        return functional(keras, lambda y: dense(keras, "b")(dense(keras, "a")(y)))(x)

    model = functional(keras, lambda x: block(block(x)))
    assert load(model).to_dict()["trainable_parameters"] == trainable_count(model)


def test_an_unbuilt_model_has_no_total(keras, load):
    described = load(keras.Sequential([dense(keras, "fc")])).to_dict()
    assert described["trainable_parameters"] is None
    assert [layer["name"] for layer in described["layers"]] == ["fc"]


def test_a_custom_layer_has_no_total_even_under_a_built_in_name(keras, load):
    class Dense(keras.layers.Layer):
        def __init__(self, units, **options):
            super().__init__(**options)
            self.units = units

        def call(self, x):
            return x

        def get_config(self):
            return {**super().get_config(), "units": self.units}

    def model(units, is_shared=True):
        first = Dense(units, name="own")
        return load(functional(keras, lambda x: (first if is_shared else Dense(units))(first(x))))

    assert model(4).to_dict()["trainable_parameters"] is None
    assert sites(model(4)) == {"own": 2}
    assert len({m.fingerprint for m in (model(4), model(5), model(4, is_shared=False))}) == 3


def test_names_initializers_batch_size_and_version_do_not_matter(load):
    def model(keras, batch=None, **options):
        layers = keras.layers
        x = keras.Input((8, 8, 3), batch)
        y = layers.BatchNormalization()(layers.Conv2D(4, 3, activation="swish", **options)(x))
        y = layers.Reshape((9, 4))(layers.MaxPooling2D()(layers.Dropout(0.5)(y)))
        y = layers.LayerNormalization()(layers.MultiHeadAttention(2, 3)(y, value=y))
        return load(keras.Model(x, layers.Dense(2)(layers.Bidirectional(layers.LSTM(3))(y))))

    options = {"name": "stem", "kernel_initializer": "ones", "kernel_regularizer": "l2"}
    sv.assert_same_model(model(keras_3), model(keras_3, 32, trainable=False, **options))
    sv.assert_same_model(model(keras_3), model(tf_keras))


def test_each_edit_to_a_call_changes_the_fingerprint(keras, load):
    layers, ops = keras.layers, getattr(keras, "ops", tf.experimental.numpy)
    cast, total = (ops.cast, ops.sum) if keras is keras_3 else (tf.cast, tf.reduce_sum)
    endings = [
        lambda x: x,
        lambda x: x - 1,
        lambda x: 1 - x,
        lambda x: x - 2,
        lambda x: x[:, :2],
        lambda x: x[:, 2:],
        lambda x: total(x, axis=1),
        lambda x: total(x, axis=2),
        lambda x: total(x),
        lambda x: cast(x, "int32"),
        lambda x: cast(x, "int64"),
        lambda x: layers.Dropout(0.5)(x),
        lambda x: layers.Dropout(0.5)(x, training=True),
        lambda x: keras.Sequential([layers.Dropout(0.5)])(x, training=True),
        lambda x: layers.Activation("relu")(x),
        lambda x: layers.Activation("relu", dtype="float16")(x),
        lambda x: layers.Lambda(lambda y: y * 2)(x),
        lambda x: layers.Lambda(lambda y: y * 3)(x),
        lambda x: layers.Lambda(lambda y: y + 2)(x),
        lambda x: layers.MultiHeadAttention(2, 2)(x, x),
        lambda x: layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True),
        lambda x: layers.GRU(2, return_sequences=True, return_state=True)(x)[0],
        lambda x: layers.GRU(2, return_sequences=True, return_state=True)(x)[1],
        lambda x: layers.Bidirectional(layers.GRU(2))(x),
        lambda x: layers.Bidirectional(layers.GRU(2, activation="relu"))(x),
    ]
    fingerprints = []
    for ending in endings:
        x = keras.Input((4, 4))
        structure = load(keras.Model(x, ending(dense(keras, "fc")(x))))
        assert structure.to_dict()["trainable_parameters"] is not None
        fingerprints.append(structure.fingerprint)
    assert [fingerprints.index(one) for one in fingerprints] == list(range(len(endings)))


def test_a_lambda_is_the_same_wherever_it_was_written(keras, load):
    here = functional(keras, keras.layers.Lambda(lambda y: y * 2.5 + len("text")))
    there = functional(keras, keras.layers.Lambda(lambda y: y * 2.5 + len("text")))
    sv.assert_same_model(load(here), load(there))

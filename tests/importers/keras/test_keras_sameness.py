"""What counts as an edit in Keras JSON, and what is only another spelling."""

import json
import sys

import keras as keras_3
import pytest
import tf_keras

import tb_structview as sv


def chain(keras, *layers, shape=(5, 4)):
    x = y = keras.Input(shape)
    for layer in layers:
        y = layer(y)
    return keras.Model(x, y)


def trainable_count(model):
    return sum(weight.numpy().size for weight in model.trainable_weights)


WRAPPINGS = {
    "dense": (lambda k: k.layers.Dense(4), lambda k, inner: k.layers.TimeDistributed(inner)),
    "model": (
        lambda k: k.Sequential([k.Input((4,)), k.layers.Dense(4)]),
        lambda k, inner: k.layers.TimeDistributed(inner),
    ),
    "cell": (
        lambda k: k.layers.GRUCell(4),
        lambda k, inner: k.layers.RNN(inner, return_sequences=True),
    ),
    "stacked": (
        lambda k: k.layers.GRUCell(4),
        lambda k, inner: k.layers.RNN([k.layers.LSTMCell(4), inner], return_sequences=True),
    ),
    "backward": (
        lambda k: k.layers.GRU(2, return_sequences=True, go_backwards=True),
        lambda k, inner: k.layers.Bidirectional(
            k.layers.LSTM(2, return_sequences=True), backward_layer=inner
        ),
    ),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_layer_in_two_wrappers_is_shared(keras, load, wrapping):
    make, wrap = WRAPPINGS[wrapping]
    inner = make(keras)
    shared = chain(keras, wrap(keras, inner), wrap(keras, inner))
    apart = chain(keras, wrap(keras, make(keras)), wrap(keras, make(keras)))
    for model in shared, apart:
        assert load(model).trainable_parameters == trainable_count(model)
    assert sv.diff(load(shared), load(apart)).verdict == "different"


def test_a_layer_used_bare_and_wrapped_has_two_sites(keras, load):
    dense = keras.layers.Dense(4)
    model = chain(keras, dense, keras.layers.TimeDistributed(dense))
    assert [layer["sites"] for layer in load(model).to_dict()["layers"]] == [2]


def test_bidirectional_copies_the_layer_that_it_wraps(keras, load):
    gru = keras.layers.GRU(2, return_sequences=True)
    model = chain(keras, keras.layers.Bidirectional(gru), keras.layers.Bidirectional(gru))
    assert load(model).trainable_parameters == trainable_count(model)


def test_one_chosen_name_in_two_wrappers_proves_no_total(keras, load):
    wrappers = [keras.layers.TimeDistributed(keras.layers.Dense(4, name="fc")) for _ in range(2)]
    assert load(chain(keras, *wrappers)).trainable_parameters is None


def test_a_wrapper_is_frozen_as_keras_freezes_it(keras, load):
    made_frozen = keras.layers.TimeDistributed(keras.layers.Dense(4), trainable=False)
    frozen_later = keras.layers.Bidirectional(keras.layers.GRU(2))
    model = chain(keras, made_frozen, frozen_later)
    frozen_later.trainable = False
    assert load(model).trainable_parameters == trainable_count(model)


@pytest.mark.parametrize(
    ("name", "arguments", "verdict"),
    [
        ("BatchNormalization", (), "different"),
        ("Dropout", (0.5,), "different"),
        ("LayerNormalization", (), "same-model"),
    ],
)
def test_a_hard_coded_training_flag_counts_where_it_acts(keras, load, name, arguments, verdict):
    first, second = (getattr(keras.layers, name)(*arguments) for _ in range(2))
    fixed = chain(keras, lambda x: first(x, training=False))
    assert sv.diff(load(fixed), load(chain(keras, second))).verdict == verdict


def test_the_defaults_that_older_keras_3_writes_are_not_hard_coded(load):
    model = chain(keras_3, keras_3.layers.Dropout(0.5), keras_3.layers.BatchNormalization())
    older = json.loads(model.to_json())
    _, dropout, norm = (entry["inbound_nodes"] for entry in older["config"]["layers"])
    dropout[0]["kwargs"], norm[0]["kwargs"] = {"training": False}, {"mask": None}
    assert load(json.dumps(older)).fingerprint == load(model).fingerprint


def test_every_setting_of_a_custom_layer_counts(keras, load):
    class Start(keras.layers.Layer):
        def __init__(self, state_initializer):
            super().__init__()
            self.state_initializer = state_initializer

        def call(self, x):
            return x + 0

        def get_config(self):
            return {**super().get_config(), "state_initializer": self.state_initializer}

    zeros, ones = (load(chain(keras, Start(value))) for value in ("zeros", "ones"))
    assert zeros.fingerprint != ones.fingerprint


def test_a_weighted_mean_does_not_commute_as_the_average_layer_does(load):
    def model(step):
        x = keras_3.Input((4,))
        values, weights = [keras_3.layers.Dense(3, name)(x) for name in ("tanh", "relu")][::step]
        return load(keras_3.Model(x, keras_3.ops.average(values, 1, weights)))

    assert sv.diff(model(1), model(-1)).verdict == "different"


SPELLINGS = [
    [
        lambda layers: [layers.Dense(3, "relu")],
        lambda layers: [layers.Dense(3), layers.ReLU()],
        lambda layers: [layers.Dense(3), layers.Activation("relu"), layers.Activation("linear")],
    ],
    [
        lambda layers: [layers.Conv1D(3, 2, activation="softmax")],
        lambda layers: [layers.Conv1D(3, 2), layers.Softmax()],
    ],
    [lambda layers: [layers.Dense(3), layers.LeakyReLU(0.1)]],
    [lambda layers: [layers.Dense(3), layers.LeakyReLU(0.3)]],
    [lambda layers: [layers.Dense(3), layers.ReLU(6)]],
    [
        lambda layers: [layers.Bidirectional(layers.LSTM(3))],
        lambda layers: [layers.Bidirectional(layers.LSTM(3, unit_forget_bias=False))],
    ],
]


def test_spellings_of_one_model_are_the_same_in_both_versions_and_no_others_are(load):
    groups = [
        [load(chain(k, *make(k.layers))) for k in (keras_3, tf_keras) for make in makers]
        for makers in SPELLINGS
    ]
    for first, *others in groups:
        assert {sv.diff(first, other).verdict for other in others} == {"same-model"}
        verdicts = {sv.diff(first, group[0]).verdict for group in groups if group[0] is not first}
        assert verdicts == {"different"}
    assert groups[0][0].fingerprint != groups[0][1].fingerprint


def test_hard_sigmoid_is_another_function_in_keras_3(load):
    old, new = (load(chain(k, k.layers.Dense(3, "hard_sigmoid"))) for k in (tf_keras, keras_3))
    apart = chain(tf_keras, tf_keras.layers.Dense(3), tf_keras.layers.Activation("hard_sigmoid"))
    assert [sv.diff(old, other).verdict for other in (new, load(apart))] == [
        "different",
        "same-model",
    ]


def test_a_model_of_keras_1_is_counted(load):
    weighted = {"init": "glorot_uniform", "W_regularizer": None, "bias": True, "activation": "relu"}
    window = {"border_mode": "valid", "dim_ordering": "th"}
    layers = {
        "Convolution2D": {"nb_filter": 4, "nb_row": 3, "nb_col": 3, "subsample": [1, 1]}
        | {"batch_input_shape": [None, 1, 10, 10], **weighted, **window},
        "MaxPooling2D": {"pool_size": [2, 2], "strides": [2, 2], **window},
        "Flatten": {},
        "Dense": {"output_dim": 5, "input_dim": None, **weighted},
    }
    config = [{"class_name": name, "config": {"name": name, **own}} for name, own in layers.items()]
    described = load(json.dumps({"class_name": "Sequential", "config": config})).to_dict()
    assert [layer["parameters"] for layer in described["layers"]] == [40, 325]


def test_an_old_custom_layer_with_a_built_in_name_has_no_total(load):
    config = {"name": "attention", "step_dim": 5, "batch_input_shape": [None, 5, 4]}
    model = {"class_name": "Sequential", "config": [{"class_name": "Attention", "config": config}]}
    assert load(json.dumps(model)).trainable_parameters is None


@pytest.mark.parametrize("converted", [False, True])
def test_tensorflow_js_holds_a_keras_model_and_its_weights_shapes(load, converted):
    layers = tf_keras.layers.Lambda(lambda x: x[:, 0]), tf_keras.layers.Dense(3, name="fc")
    config = json.loads(chain(tf_keras, *layers).to_json())
    del config["config"]["layers"][-1]["build_config"]
    weights = [{"name": "fc/kernel", "shape": [4, 3]}, {"name": "fc/bias", "shape": [3]}]
    document = {
        "weightsManifest": [{"weights": [{**entry, "dtype": "float32"} for entry in weights]}],
        "modelTopology": {"model_config": config} if converted else config,
    }
    assert load(json.dumps(document)).trainable_parameters == 15


@pytest.mark.parametrize(
    ("function", "total"), [(lambda x: x / 255.0 - 0.5, 15), (lambda x: x[:, 1:], None)]
)
def test_shapes_pass_through_a_lambda_of_plain_arithmetic(load, function, total):
    if sys.version_info >= (3, 13) and total:
        pytest.skip("this Python's opcodes are not read")
    inner = tf_keras.Sequential([tf_keras.layers.Lambda(function, input_shape=(4,))])
    document = json.loads(tf_keras.Sequential([inner, tf_keras.layers.Dense(3)]).to_json())
    # As older versions wrote it: only the innermost first layer knows its input's shape.
    _, nested, dense = document["config"]["layers"]
    document = {"class_name": "Sequential", "config": [nested, dense]}
    for entry in nested, dense:
        entry.pop("build_config", None)
    assert load(json.dumps(document)).trainable_parameters == total

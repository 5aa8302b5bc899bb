"""Keras itself is the judge of each layer's weights and output shapes."""

import json

import pytest
import tensorflow as tf

import tb_structview as sv
from tb_structview._analysis import analyse
from tb_structview._graph import VariableRole
from tb_structview._importers.keras import catalog, shapes, weights
from tb_structview._importers.keras.importer import import_keras
from tb_structview._importers.keras.layers import Rules, read_layer
from tb_structview._layer_wording import layer_text
from tb_structview._sources.payload import Format, Payload

VECTOR, SEQUENCE, IMAGE, VOLUME = (6,), (9, 6), (9, 10, 6), (5, 9, 10, 6)
# tf-keras cannot wrap a layer in this one while Keras 3 is installed beside it.
ONLY_KERAS_3 = {"SpectralNormalization"}
# Base classes, and layers that hold code or feature columns from elsewhere.
WITHOUT_A_RULE = {"Layer", "Wrapper", "AbstractRNNCell", "DenseFeatures"}
WITHOUT_A_RULE |= {"TFSMLayer", "FlaxLayer", "JaxLayer", "TorchModuleWrapper"}


def case(name, shape, *arguments, inputs=1, **options):
    """An argument that is a function is a layer to wrap, made from `keras.layers`."""
    return pytest.param(name, shape, arguments, inputs, options, id=name)


CASES = [
    case("Dense", SEQUENCE, 4),
    case("Dense", VECTOR, 4, use_bias=False, trainable=False),
    case("EinsumDense", SEQUENCE, "abc,cde->abde", (9, 2, 3), bias_axes="d"),
    case("EinsumDense", SEQUENCE, "...c,cd->...d", 4, bias_axes="d"),
    case("EinsumDense", SEQUENCE, "ab...,bd->ad...", 4),
    case("Conv1D", SEQUENCE, 4, 3, padding="causal", dilation_rate=2),
    case("Conv2D", IMAGE, 4, (3, 2), strides=2, groups=2),
    case("Conv2D", IMAGE, 4, 3, data_format="channels_first", padding="same"),
    case("Conv2D", (None, None, 3), 4, 3),
    case("Conv3D", VOLUME, 4, 2, dilation_rate=2),
    case("Conv1DTranspose", SEQUENCE, 4, 3, strides=2),
    case("Conv2DTranspose", IMAGE, 4, 3, strides=2, padding="same"),
    case("Conv2DTranspose", IMAGE, 4, 3, strides=2, padding="same", output_padding=1),
    case("DepthwiseConv1D", SEQUENCE, 3),
    case("DepthwiseConv2D", IMAGE, 3, depth_multiplier=2),
    case("SeparableConv1D", SEQUENCE, 4, 3),
    case("SeparableConv2D", IMAGE, 4, 3, depth_multiplier=2),
    case("Embedding", VECTOR, 20, 4),
    case("BatchNormalization", IMAGE),
    case("BatchNormalization", IMAGE, axis=1, scale=False),
    case("LayerNormalization", IMAGE, axis=[2, 3]),
    case("GroupNormalization", IMAGE, 2, center=False),
    case("RMSNormalization", SEQUENCE),
    case("Normalization", IMAGE),
    case("Normalization", VECTOR, axis=None, mean=1.0, variance=2.0),
    case("PReLU", IMAGE, shared_axes=[1, 2]),
    case("SimpleRNN", SEQUENCE, 4),
    case("GRU", SEQUENCE, 4, return_state=True),
    case("GRU", SEQUENCE, 4, reset_after=False),
    case("LSTM", SEQUENCE, 4, return_sequences=True, return_state=True),
    case("RNN", SEQUENCE, lambda layers: layers.GRUCell(4)),
    case("RNN", SEQUENCE, lambda layers: [layers.LSTMCell(4), layers.GRUCell(3)]),
    case("ConvLSTM2D", VOLUME, 4, 3, return_sequences=True),
    case("Bidirectional", SEQUENCE, lambda layers: layers.LSTM(4, return_state=True)),
    case("Bidirectional", SEQUENCE, lambda layers: layers.GRU(4), merge_mode="sum"),
    case("TimeDistributed", VOLUME, lambda layers: layers.Conv2D(4, 3)),
    case("SpectralNormalization", VECTOR, lambda layers: layers.Dense(4)),
    case("MultiHeadAttention", SEQUENCE, 2, 4, inputs=2),
    case("MultiHeadAttention", SEQUENCE, 2, 4, value_dim=3, output_shape=5, inputs=3),
    case("GroupQueryAttention", SEQUENCE, 3, 4, 2, inputs=2),
    case("Attention", SEQUENCE, use_scale=True, score_mode="concat", inputs=[2]),
    case("AdditiveAttention", SEQUENCE, inputs=[2]),
    case("MaxPooling1D", SEQUENCE),
    case("AveragePooling2D", IMAGE, 3, 2, "same"),
    case("AdaptiveMaxPooling2D", IMAGE, 2),
    case("GlobalMaxPooling2D", IMAGE, keepdims=True),
    case("GlobalAveragePooling1D", SEQUENCE),
    case("ZeroPadding1D", SEQUENCE, (1, 2)),
    case("ZeroPadding2D", IMAGE, ((1, 2), (0, 1))),
    case("Cropping3D", VOLUME, 1),
    case("UpSampling1D", SEQUENCE),
    case("UpSampling2D", IMAGE, (2, 3)),
    case("Resizing", IMAGE, 4, 5),
    case("Flatten", IMAGE),
    case("Reshape", IMAGE, (-1, 3)),
    case("Permute", IMAGE, (3, 1, 2)),
    case("RepeatVector", VECTOR, 3),
    case("Concatenate", SEQUENCE, axis=1, inputs=[3]),
    case("Multiply", SEQUENCE, inputs=[2]),
    case("Dot", SEQUENCE, 2, inputs=[2]),
    case("Dot", VECTOR, 1, inputs=[2]),
    case("SpatialDropout2D", IMAGE, 0.1),
    case("PReLU", SEQUENCE, shared_axes=[-1]),
    case("TernaryDense", SEQUENCE, 4),
    case("ReversibleEmbedding", VECTOR, 20, 4, tie_weights=False),
    case("LocallyConnected1D", SEQUENCE, 4, 3, strides=2),
    *[case("LocallyConnected2D", IMAGE, 4, 3, implementation=way) for way in (1, 2, 3)],
    case("RandomHeight", IMAGE, 0.1),
    case("CategoryEncoding", VECTOR, 7),
    case("CategoryEncoding", (1,), 7, output_mode="one_hot"),
    case("Discretization", VECTOR, [0.0, 1.0]),
    case("MelSpectrogram", (4000,)),
    case("Lambda", VECTOR, lambda _: lambda x: x * 2, output_shape=VECTOR),
]


def imported(model):
    return import_keras(Payload("model", Format.KERAS_JSON, json.loads(model.to_json())))


@pytest.mark.parametrize(("name", "shape", "arguments", "inputs", "options"), CASES)
def test_weights_and_shapes_equal_keras_own(keras, name, shape, arguments, inputs, options):
    if not hasattr(keras.layers, name) or (name in ONLY_KERAS_3 and keras.__name__ != "keras"):
        pytest.skip("needs the other Keras")
    arguments = [given(keras.layers) if callable(given) else given for given in arguments]
    layer, x = getattr(keras.layers, name)(*arguments, **options), keras.Input(shape)
    outputs = layer([x] * inputs[0]) if isinstance(inputs, list) else layer(*[x] * inputs)
    outputs = tf.nest.flatten(outputs)
    graph = imported(keras.Model(x, outputs))

    variables = graph.variables.values()
    trainable = [v.shape for v in variables if v.role is VariableRole.TRAINABLE]
    assert sorted(v.shape for v in variables) == sorted(tuple(w.shape) for w in layer.weights)
    assert sorted(trainable) == sorted(tuple(w.shape) for w in layer.trainable_weights)
    assert [graph.details.shape(*t) for t in graph.outputs] == [tuple(y.shape) for y in outputs]
    assert name == "Lambda" or graph.unseen == ()


def test_every_built_in_layer_has_a_rule(keras):
    classes = [item for item in vars(keras.layers).values() if isinstance(item, type)]
    names = {item.__name__ for item in classes if issubclass(item, keras.layers.Layer)}
    kinds = {read_layer({"class_name": n, "module": "keras"}, Rules()).kind for n in names}
    kinds -= {*WITHOUT_A_RULE, "InputLayer", "Pipeline"}
    assert kinds <= catalog.BUILT_IN
    assert kinds - catalog.WEIGHTLESS <= weights._RULES.keys()
    assert kinds - shapes._RULES.keys() <= {
        *catalog.CELLS,
        "StackedRNNCells",
        "MaxNumBoundingBoxes",
    }


def test_additive_attention_is_sized_as_each_version_sizes_it(keras):
    inputs = [keras.Input((5, 8)), keras.Input((6, 1)), keras.Input((6, 8))]
    model = keras.Model(inputs, keras.layers.AdditiveAttention()(inputs))
    assert [v.shape for v in imported(model).variables.values()] == [model.weights[0].shape]


def test_each_layer_has_the_form_a_person_would_give(keras):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((8,)),
            layers.Embedding(100, 16),
            layers.Bidirectional(layers.GRU(6, return_sequences=True)),
            layers.TimeDistributed(layers.Dense(4, "relu")),
            layers.Reshape((8, 2, 2)),
            layers.Conv2D(5, (3, 1), activation="tanh"),
            layers.BatchNormalization(),
        ]
    )
    assert [layer_text(layer.spec) for layer in analyse(imported(model)).layers] == [
        "Embedding 100×16",
        "Bidirectional GRU 6",
        "Dense 4 · relu",
        "Conv 3×1, 5 · tanh",
        "BatchNorm 5",
    ]


def test_a_stack_of_unlike_cells_names_each(keras, load):
    stack = keras.layers.RNN([keras.layers.LSTMCell(6), keras.layers.GRUCell(3)])
    (layer,) = load(keras.Sequential([keras.Input((5, 4)), stack])).to_dict()["layers"]
    assert layer["form"] == "LSTM+GRU 6+3"


@pytest.mark.parametrize(
    ("heads", "message"), [(4, "att: 2 → 4 heads and head size 8 → 4"), (2, "att: head size 8 → 4")]
)
def test_a_change_of_attention_gives_the_head_size(keras, load, heads, message):
    def model(*sizes):
        x = keras.Input((10, 16))
        return load(keras.Model(x, keras.layers.MultiHeadAttention(*sizes, name="att")(x, x)))

    changes = sv.diff(model(2, 8), model(heads, 4)).to_dict()["changes"]
    assert [change["message"] for change in changes] == [message]

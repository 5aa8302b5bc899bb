import pytest
import tensorflow as tf

from tb_structview._analysis.layers.edges import layer_edges
from tb_structview._layer_wording import layer_text
from tests.analysis.building import analysed, dense, forms, lstm_step, placeholder, train, v1
from tests.analysis.test_variables import batch_norm


def weight(name, *shape):
    return v1.get_variable(f"layer/{name}", shape)


def gru(x):
    h = placeholder(5, name="h")
    reset, update = tf.split(dense(tf.concat([x, h], 1), 10, "layer/gates", tf.sigmoid), 2, 1)
    candidate = dense(tf.concat([x, reset * h], 1), 5, "layer/candidate", tf.tanh)
    return update * h + (1 - update) * candidate


def layer_norm(x):
    mean, variance = tf.nn.moments(x, [1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-6) * weight("g", 4) + weight("b", 4)


def attention(x):
    query, key, value = (tf.matmul(x, weight(name, 4, 4)) for name in "qkv")
    return tf.nn.softmax(tf.matmul(query, key, transpose_b=True)) @ value @ weight("o", 4, 4)


def image():
    return placeholder(8, 8, 3, name="image")


def state():
    return placeholder(5, name="h")


LAYERS = {
    "Dense 6 · relu": lambda x: tf.nn.relu(x @ weight("w", 4, 6) + weight("b", 6)),
    "Dense 6": lambda x: tf.matmul(x, weight("w", 6, 4), transpose_b=True),
    "Conv 3×3, 8 · elu": lambda x: tf.nn.elu(
        tf.nn.conv2d(image(), weight("w", 3, 3, 3, 8), 1, "SAME")
    ),
    "Conv 5, 8": lambda x: tf.nn.conv1d(placeholder(9, 3), weight("w", 5, 3, 8), 1, "SAME"),
    "ConvTranspose 3×3, 7": lambda x: tf.nn.conv2d_transpose(
        image(), weight("w", 3, 3, 7, 3), [1, 8, 8, 7], 1
    ),
    "DepthwiseConv 3×3, 6": lambda x: tf.nn.depthwise_conv2d(
        image(), weight("w", 3, 3, 3, 2), [1] * 4, "SAME"
    ),
    "Embedding 100×16": lambda x: tf.gather(weight("w", 100, 16), placeholder(dtype=tf.int32)),
    "LSTM 5": lambda x: lstm_step(x, state(), state(), "layer"),
    "GRU 5": gru,
    "RNN 5 · tanh": lambda x: tf.tanh(x @ weight("w", 4, 5) + state() @ weight("u", 5, 5)),
    "LayerNorm 4": layer_norm,
    "RMSNorm 4": lambda x: x * tf.math.rsqrt(tf.reduce_mean(x**2, 1, True)) * weight("g", 4),
    "Dense 2×3": lambda x: tf.einsum("bd,dhk->bhk", x, weight("w", 4, 2, 3)),
    "Dense 4": lambda x: tf.einsum("bthk,hkd->btd", placeholder(3, 2, 3), weight("w", 2, 3, 4)),
    "Attention 4": attention,
    "Scale 4": lambda x: x * weight("gain", 4),
    "Maximum 4": lambda x: tf.maximum(x, weight("floor", 4)),
}


@pytest.mark.parametrize("form", LAYERS)
def test_a_layer_is_known_by_its_weights_and_wiring_not_its_op_names(form):
    analysis = analysed(lambda: LAYERS[form](placeholder(4)))
    assert forms(analysis) == {"layer": form}
    assert len(analysis.sites) == 1


def test_weights_without_scopes_pair_each_kernel_with_its_bias():
    def build():
        x = placeholder(4)
        for units in (5, 6):
            x = x @ v1.Variable(tf.zeros([x.shape[1], units])) + v1.Variable(tf.zeros([units]))

    assert forms(analysed(build)) == {"Variable": "Dense 5", "Variable_2": "Dense 6"}


def test_numbered_kernels_in_one_scope_are_separate_layers():
    def build():
        hidden = tf.nn.relu(placeholder(4) @ weight("W1", 4, 5) + weight("b1", 5))
        return hidden @ weight("W2", 5, 2) + weight("b2", 2)

    assert forms(analysed(build)) == {"layer/W1": "Dense 5 · relu", "layer/W2": "Dense 2"}


def test_a_tied_table_is_one_layer_at_two_sites():
    def build():
        table = weight("w", 50, 4)
        hidden = dense(tf.gather(table, placeholder(dtype=tf.int32)), 4, "middle")
        tf.matmul(hidden, table, transpose_b=True)

    analysis = analysed(build)
    tied = analysis.layers[0]
    assert tied.site_count == 2
    assert [layer_text(analysis.sites[i].spec) for i in tied.sites] == [
        "Embedding 50×4",
        "Dense 50",
    ]


def edges(analysis):
    names = [layer.name for layer in analysis.layers]
    edges = layer_edges(analysis)
    return {(names[source], names[target]) for target in edges for source in edges[target]}


def test_edges_follow_skips_but_not_shapes():
    def build():
        first = dense(placeholder(4), 4, "a")
        joined = first + dense(first, 4, "b")
        dense(tf.reshape(dense(joined, 4, "c"), tf.shape(first)), 2, "d")

    assert edges(analysed(build)) == {("a", "b"), ("a", "c"), ("b", "c"), ("c", "d")}


def test_batch_norm_written_as_arithmetic_does_not_leak_its_input():
    def build():
        train(dense(batch_norm(dense(placeholder(4), 4, "a"), training=True), 2, "b"))

    analysis = analysed(build)
    assert forms(analysis)["norm"] == "BatchNorm 4"
    assert edges(analysis) == {("a", "norm"), ("norm", "b")}


def test_edges_go_round_a_loop():
    def build():
        def body(step, h):
            return step + 1, dense(dense(h, 4, "up"), 4, "down")

        x = dense(placeholder(4), 4, "stem")
        dense(tf.while_loop(lambda step, h: step < 3, body, [0, x])[1], 2, "head")

    assert edges(analysed(build)) == {
        *(("stem", "up"), ("up", "down"), ("down", "up"), ("down", "head"))
    }


@pytest.mark.parametrize(
    ("activation", "name"),
    [
        (tf.nn.gelu, "gelu"),
        (lambda y: tf.nn.gelu(y, approximate=True), "gelu"),
        (lambda y: 0.5 * y * tf.math.erfc(-y * 0.7071), "gelu"),
        (lambda y: y * tf.sigmoid(y), "swish"),
    ],
)
def test_an_activation_of_several_ops_belongs_to_the_layer_before_it(activation, name):
    analysis = analysed(lambda: activation(dense(placeholder(4), 8, "hidden")) * 3.0)
    assert forms(analysis) == {"hidden": f"Dense 8 · {name}"}


FUNCTIONS = [
    ("hard sigmoid", lambda y: tf.nn.relu6(y + 3) / 6),
    ("hard swish", lambda y: y * tf.nn.relu6(y + 3) / 6),
    ("leaky relu", lambda y: tf.nn.relu(y) - 0.2 * tf.nn.relu(-y)),
    ("relu6", lambda y: tf.minimum(tf.nn.relu(y), 6)),
    ("gelu", tf.nn.gelu),
    ("gelu", lambda y: tf.nn.gelu(y, approximate=True)),
    ("custom activation", tf.math.log_sigmoid),
    ("custom activation", tf.math.erf),
    ("custom activation", lambda y: y - tf.tanh(y)),
    ("custom activation", lambda y: tf.square(tf.nn.relu(y))),
    ("custom activation", lambda y: tf.math.log(tf.nn.softmax(y))),
    ("custom activation", lambda y: tf.concat([tf.nn.relu(-y), tf.nn.relu(y)], 1)),
    ("custom activation", lambda y: y * tf.sigmoid(y * placeholder(4, name="beta"))),
    ("tanh", lambda y: 2 * tf.tanh(y)),
    ("tanh", lambda y: 1.7159 * tf.tanh(y / 2)),
    ("sigmoid", lambda y: tf.sigmoid(2 * y)),
    ("softplus", lambda y: tf.nn.softplus(5 * y) / 5),
    ("softplus", lambda y: tf.nn.softplus(y) + 0.1),
    ("softmax", lambda y: tf.nn.softmax(y / 2)),
    ("leaky relu", lambda y: tf.nn.leaky_relu(y) * 2**0.5),
    ("relu", lambda y: tf.nn.relu(y) + v1.get_default_graph().get_tensor_by_name("x:0")),
    ("relu", lambda y: tf.nn.l2_normalize(tf.nn.relu(y), 1)),
]


@pytest.mark.parametrize(("word", "function"), FUNCTIONS)
def test_an_activation_is_named_by_all_that_it_computes(word, function):
    analysis = analysed(lambda: dense(dense(placeholder(4), 4, "a", function), 2, "b"))
    assert analysis.layers[0].spec.activation == word


@pytest.mark.parametrize(
    ("form", "name", "view", "axes", "scale"),
    [
        ("InstanceNorm 4", "norm", None, [1, 2], [4]),
        ("InstanceNorm 4", "layer_1", None, [1, 2], [4]),
        ("LayerNorm 4", "norm", None, [1, 2, 3], [4]),
        ("LayerNorm 4", "group_1", None, [3], [4]),
        ("LayerNorm 4", "norm", None, [1], [4, 1, 1]),
        ("InstanceNorm 4", "norm", None, [2, 3], [4, 1, 1]),
        ("GroupNorm 4", "norm", [-1, 4, 4, 2, 2], [1, 2, 4], [4]),
        ("GroupNorm 4", "norm", [-1, 2, 32], [2], [4, 1, 1]),
        ("GroupNorm 4", "norm", [-1, 2, 2, 16], [2, 3], [4, 1, 1]),
        ("LayerNorm 4", "norm", [-1, 4], [1], [4]),
    ],
)
def test_a_norm_is_named_by_its_axes(form, name, view, axes, scale):
    def build():
        x = placeholder(4, 4, 4)
        x = tf.reshape(x, view) if view else x
        mean, variance = tf.nn.moments(x, axes, keepdims=True)
        y = (x - mean) / tf.sqrt(variance + 1e-5)
        y = tf.reshape(y, [-1, 4, 4, 4]) if view else y
        y * tf.reshape(v1.get_variable(f"{name}/scale", [4]), scale)

    assert forms(analysed(build)) == {name: form}


@pytest.mark.parametrize("shapes", [True, False])
def test_a_tied_output_with_a_bias_is_as_wide_as_the_table_is_long(shapes):
    def build():
        table = v1.get_variable("table", [30, 8])
        h = dense(tf.nn.embedding_lookup(table, placeholder(dtype=tf.int32)), 8, "fc", tf.tanh)
        h @ tf.transpose(table) + v1.get_variable("bias", [30])

    assert layer_text(analysed(build, shapes=shapes).sites[-1].spec) == "Dense 30"

"""FLOPs and activation memory, on small op graphs without shapes."""

import numpy as np
import pytest
import tensorflow as tf

from tb_structview._analysis.inference import Inference
from tb_structview._arrays.array import Array
from tb_structview._arrays.counts import Count
from tb_structview._arrays.products import einsum
from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._graph import Tensor
from tests.analysis.building import analysed, dense, lstm_step, placeholder, train, v1


def cost(build, **options):
    return analysed(build, shapes=False, **options).cost


def kernel(*shape, name="kernel"):
    return v1.get_variable(name, shape)


def test_an_unknown_batch_is_one_and_gradients_do_not_count():
    found = cost(lambda: train(dense(dense(placeholder(5), 7, "a", tf.nn.relu), 3, "b")))
    assert found.flops.total == Count(2 * (5 * 7 + 7 * 3))
    assert found.activation_bytes.total == Count(4 * (7 + 3))
    assert (found.input_shapes, found.shortfalls) == (((1, 5),), ())


def test_a_shared_layer_counts_at_each_site():
    analysis = analysed(lambda: dense(dense(placeholder(4), 4, "twice"), 4, "twice"))
    assert [analysis.cost.flops.of(site.ops) for site in analysis.sites] == [Count(2 * 16)] * 2


def test_a_batch_that_the_graph_fixes_is_used():
    def build():
        dense(tf.concat([dense(placeholder(4), 4, "a"), tf.zeros([8, 2])], 1), 3, "b")

    found = cost(build)
    assert (found.input_shapes, found.flops.total) == (((8, 4),), Count(2 * 8 * (16 + 18)))


IMAGE_OPS = {
    "strided": (lambda x: tf.nn.conv2d(x, kernel(3, 3, 4, 6), 2, "SAME"), 5 * 6 * 216),
    "grouped": (lambda x: tf.nn.conv2d(x, kernel(3, 3, 2, 6), 1, "VALID"), 7 * 10 * 108),
    "padded": (
        lambda x: tf.nn.conv2d(x, kernel(2, 2, 4, 1), 1, [[0, 0], [1, 2], [0, 0], [0, 0]]),
        11 * 11 * 16,
    ),
    "depthwise": (
        lambda x: tf.nn.depthwise_conv2d(x, kernel(3, 3, 4, 2), [1] * 4, "SAME"),
        9 * 12 * 72,
    ),
    "transposed": (
        lambda x: tf.nn.conv2d_transpose(x, kernel(4, 4, 2, 4), [tf.shape(x)[0], 18, 24, 2], 2),
        9 * 12 * 128,
    ),
    # It runs as a plain convolution of four interleaved images, one of whose rows is padding.
    "dilated": (lambda x: tf.nn.atrous_conv2d(x, kernel(3, 3, 4, 1), 2, "VALID"), 6 * 8 * 36),
    "tensordot": (lambda x: tf.tensordot(x, kernel(4, 5), 1), 9 * 12 * 20),
    "einsum": (lambda x: tf.einsum("...wc,wcd->...d", x, kernel(12, 4, 3)), 9 * 144),
}


@pytest.mark.parametrize("name", IMAGE_OPS)
def test_multiply_adds(name):
    apply, multiply_adds = IMAGE_OPS[name]
    assert cost(lambda: apply(placeholder(9, 12, 4))).flops.total == Count(2 * multiply_adds)


def pool_channels_first(x):
    if tf.executing_eagerly():  # Only some CPUs have a kernel for NCHW.
        return tf.transpose(tf.nn.avg_pool2d(x, 2, 2, "SAME"), [0, 3, 1, 2])
    return tf.nn.avg_pool2d(tf.transpose(x, [0, 3, 1, 2]), 2, 2, "SAME", "NCHW")


@pytest.mark.parametrize(
    "apply",
    [
        lambda x: x[:, 1:-2:2, None, ..., 0],
        lambda x: tf.slice(x, [0, 2, 1, 0], [-1, 3, -1, 2]),
        lambda x: tf.nn.max_pool2d(x, 3, 2, "VALID"),
        pool_channels_first,
        lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2),
        lambda x: tf.nn.depth_to_space(x, 2),
        lambda x: tf.image.extract_patches(x, [1, 3, 3, 1], [1, 3, 3, 1], [1] * 4, "VALID"),
        lambda x: tf.pad(tf.tile(x, [1, 2, 1, 1]), [[0, 0], [1, 2], [0, 3], [0, 0]]),
        lambda x: tf.stack(tf.unstack(x, axis=3)[1:], 1),
        lambda x: tf.split(x, [2, -1], 2)[1],
        lambda x: tf.gather(x, [[0, 1], [2, 3]], axis=2),
        lambda x: tf.one_hot(tf.argmax(x, 2), 7, axis=1),
        lambda x: tf.nn.top_k(tf.reduce_max(x, [1], keepdims=True), 2).values,
        lambda x: tf.reshape(x, tf.concat([tf.shape(x)[:1], [tf.size(x[0]) // 3, -1]], 0)),
        lambda x: tf.where(x[..., :1] > 0, x, tf.random.normal(tf.shape(x))),
        lambda x: tf.map_fn(lambda row: tf.reduce_sum(row, 0), x),
        lambda x: tf.scan(lambda total, row: total + row, tf.transpose(x, [1, 0, 2, 3])),
    ],
)
@pytest.mark.parametrize("v1_control_flow", [True, False])
def test_inferred_shapes_are_those_of_a_run(apply, v1_control_flow):
    def build():
        tf.negative(apply(placeholder(9, 12, 4) * kernel(4)), name="result")

    analysis = analysed(build, shapes=False, v1_control_flow=v1_control_flow)
    inference, result = Inference(analysis), Tensor(analysis.graph.names.index("result"), 0)
    assert inference.settle(lambda: inference.shape(result)) == apply(tf.ones([1, 9, 12, 4])).shape


def recurrent(x):
    steps = tf.TensorArray(tf.float32, tf.shape(x)[1]).unstack(tf.transpose(x, [1, 0, 2]))
    state = tf.zeros([tf.shape(x)[0], 8])

    def step(time, h, c):
        return time + 1, *lstm_step(tf.reshape(steps.read(time), [-1, 4]), h, c)

    return tf.while_loop(lambda time, *_: time < tf.shape(x)[1], step, [0, state, state])[1]


@pytest.mark.parametrize("v1_control_flow", [True, False])
def test_a_loop_counts_each_trip(v1_control_flow):
    found = cost(lambda: recurrent(placeholder(5, 4)), v1_control_flow=v1_control_flow)
    assert found.flops.total == Count(2 * 5 * 12 * 32)


def test_unknown_trips_give_a_lower_bound_and_name_the_loop():
    found = cost(lambda: recurrent(placeholder(None, 4)))
    assert found.flops.total == Count(2 * 12 * 32, is_exact=False)
    assert [gap.loop for gap in found.shortfalls] == ["while"]


def test_a_loop_variable_that_grows_has_no_known_cost():
    def build():
        weights = kernel(4, 4)

        def step(time, rows):
            return time + 1, tf.concat([rows, rows @ weights], 0)

        invariants = [tf.TensorShape([]), tf.TensorShape([None, 4])]
        tf.while_loop(lambda time, _: time < 3, step, [0, placeholder(4)], invariants)

    assert cost(build).flops.total == Count(2 * 3 * 16, is_exact=False)


def test_only_the_costlier_branch_counts():
    def build():
        x, wide, narrow = placeholder(4), kernel(4, 9, name="wide"), kernel(4, 2, name="narrow")
        tf.cond(x[0, 0] > 0, lambda: (x @ wide)[:, :2], lambda: x @ narrow)

    assert cost(build).flops.total == Count(2 * 36)


def test_a_deep_graph_needs_no_deep_recursion():
    def build():
        x = placeholder(4)
        for _ in range(400):
            x = tf.reshape(-x, tf.shape(x))
        dense(x, 3, "head")

    assert cost(build).flops.total == Count(24)


def test_inference_leaves_the_fingerprint_alone():
    before, after = (analysed(lambda: recurrent(placeholder(5, 4)), shapes=False) for _ in "ab")
    assert after.cost.flops.total.is_exact
    assert fingerprint(before) == fingerprint(after)


@pytest.mark.parametrize(
    ("equation", "shapes", "multiply_adds"),
    [
        ("ij,jk", [(2, 3), (3, 5)], 30),
        ("bi,bj->bij", [(2, 3), (2, 5)], 0),
        ("ij,jk,kl->il", [(2, 3), (3, 5), (5, 7)], 30 + 70),
        ("...j,...j->...", [(4, 1, 3), (6, 3)], 72),
    ],
)
def test_einsum(equation, shapes, multiply_adds):
    result = einsum(equation, list(map(Array, shapes)))
    assert result.shape == np.einsum(equation, *map(np.ones, shapes)).shape
    assert result.multiply_adds == Count(multiply_adds)

"""Training graphs in the style of TensorFlow 1."""

import tensorflow as tf

from scripts.demo.layers import (
    Embedding,
    LSTMCell,
    convolution,
    cross_entropy,
    dense,
    tf1_graph,
    train,
    v1,
)

_VOCABULARY, _WORD_WIDTH, _STATE_WIDTH, _TOPICS = 2000, 32, 64, 4
_UNROLLED_STEPS = 8
_RESIDUAL_BLOCKS = 4


def while_loop_rnn() -> tf.Graph:
    with tf1_graph() as graph:
        words, cell, zeros = _reader(length=None)
        with v1.name_scope("rnn"):
            length = tf.shape(words)[1]
            _, _, h = v1.while_loop(
                lambda time, c, h: time < length,
                lambda time, c, h: (time + 1, *cell(tf.gather(words, time, axis=1), c, h)),
                (0, zeros, zeros),
            )
        train(cross_entropy(dense(h, "topic", _TOPICS)))
    return graph


def unrolled_rnn() -> tf.Graph:
    with tf1_graph() as graph:
        words, cell, zeros = _reader(length=_UNROLLED_STEPS)
        c = h = zeros
        with v1.name_scope("rnn"):
            for word in tf.unstack(words, axis=1):
                c, h = cell(word, c, h)
        train(cross_entropy(dense(h, "topic", _TOPICS)))
    return graph


def train_and_validation() -> tf.Graph:
    """One model built twice, as `model_fn` and `model_fn_1`, on one set of variables."""
    with tf1_graph() as graph:
        losses = []
        for split in ("train", "validation"):
            images = v1.placeholder(tf.float32, [None, 28, 28, 1], f"{split}_images")
            with v1.variable_scope("model_fn", reuse=v1.AUTO_REUSE):
                losses.append(cross_entropy(_digit_classifier(images)))
        train(losses[0])
        v1.summary.scalar("validation_loss", losses[1])
    return graph


def sharing_bug() -> tf.Graph:
    """A Siamese network whose author forgot `reuse`, so each side has its own encoder."""
    with tf1_graph() as graph:
        codes = []
        for side in ("left", "right"):
            x = v1.placeholder(tf.float32, [None, 784], side)
            with v1.variable_scope(None, default_name="encoder"):
                codes.append(dense(dense(x, "hidden", 128, tf.nn.relu), "code", 32))
        train(cross_entropy(dense(tf.abs(codes[0] - codes[1]), "match", 2)))
    return graph


def residual_network(edited: bool) -> tf.Graph:
    """The edits: the last block loses its skip connection, and the hidden layer is widened."""
    with tf1_graph() as graph:
        x = v1.placeholder(tf.float32, [None, 32, 32, 3], "images")
        x = convolution(x, "stem", 32, tf.nn.relu)
        for index in range(_RESIDUAL_BLOCKS):
            with v1.variable_scope(f"block_{index}"):
                branch = convolution(convolution(x, "conv_a", 32, tf.nn.relu), "conv_b", 32, None)
                x = tf.nn.relu(branch if edited and index == _RESIDUAL_BLOCKS - 1 else x + branch)
        with v1.variable_scope("head"):
            x = dense(
                tf.reduce_mean(x, [1, 2], name="pool"), "hidden", 128 if edited else 64, tf.nn.relu
            )
            logits = dense(x, "logits", 10)
        train(cross_entropy(logits))
    return graph


def _reader(length: int | None) -> tuple[tf.Tensor, LSTMCell, tf.Tensor]:
    tokens = v1.placeholder(tf.int32, [None, length], "tokens")
    words = Embedding("embedding", _VOCABULARY, _WORD_WIDTH)(tokens)
    with v1.variable_scope("rnn", auxiliary_name_scope=False):
        cell = LSTMCell("lstm", _WORD_WIDTH, _STATE_WIDTH)
    return words, cell, tf.zeros([tf.shape(tokens)[0], _STATE_WIDTH], name="zero_state")


def _digit_classifier(x: tf.Tensor) -> tf.Tensor:
    for name, filters in (("conv1", 16), ("conv2", 32)):
        x = tf.nn.max_pool2d(convolution(x, name, filters, tf.nn.relu), 2, 2, "VALID")
    x = tf.reshape(x, [-1, x.shape[1:].num_elements()], name="flatten")
    return dense(dense(x, "hidden", 128, tf.nn.relu), "logits", 10)

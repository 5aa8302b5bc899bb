"""Layers in the style of TensorFlow 1, whose weights live in variable scopes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tensorflow as tf

v1 = tf.compat.v1
Activation = Callable[[tf.Tensor], tf.Tensor]


@contextmanager
def tf1_graph() -> Iterator[tf.Graph]:
    """A graph with TensorFlow 1's variables and its Enter/Switch/Merge loops."""
    had_v2_loops = v1.control_flow_v2_enabled()
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, v1.variable_scope("", use_resource=False):
            yield graph
    finally:
        if had_v2_loops:
            v1.enable_control_flow_v2()


def _bias(width: int) -> tf.Variable:
    return v1.get_variable("bias", [width], initializer=v1.zeros_initializer())


class Dense:
    """Makes its weights where it is created, and its ops where it is called."""

    def __init__(self, name: str, inputs: int, units: int, activation: Activation | None = None):
        self._name, self._activation = name, activation
        with v1.variable_scope(name):
            self._kernel, self._bias = v1.get_variable("kernel", [inputs, units]), _bias(units)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        with v1.name_scope(self._name):
            return self.apply(x)

    def apply(self, x: tf.Tensor) -> tf.Tensor:
        y = tf.nn.bias_add(tf.matmul(x, self._kernel), self._bias)
        return self._activation(y) if self._activation else y


class Embedding:
    def __init__(self, name: str, rows: int, width: int):
        self._name = name
        with v1.variable_scope(name):
            self._table = v1.get_variable("table", [rows, width])

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        with v1.name_scope(self._name):
            return tf.gather(self._table, ids)


class LSTMCell:
    def __init__(self, name: str, inputs: int, units: int):
        self._name = name
        self._gates = Dense(name, inputs + units, 4 * units)

    def __call__(self, x: tf.Tensor, c: tf.Tensor, h: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with v1.name_scope(self._name):
            admit, new, forget, emit = tf.split(self._gates.apply(tf.concat([x, h], 1)), 4, axis=1)
            c = c * tf.sigmoid(forget + 1.0) + tf.sigmoid(admit) * tf.tanh(new)
            return c, tf.tanh(c) * tf.sigmoid(emit)


def dense(x: tf.Tensor, name: str, units: int, activation: Activation | None = None) -> tf.Tensor:
    return Dense(name, x.shape[-1], units, activation)(x)


def convolution(x: tf.Tensor, name: str, filters: int, activation: Activation | None) -> tf.Tensor:
    with v1.variable_scope(name):
        kernel = v1.get_variable("kernel", [3, 3, x.shape[-1], filters])
        y = tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), _bias(filters))
        return activation(y) if activation else y


def cross_entropy(logits: tf.Tensor) -> tf.Tensor:
    labels = v1.placeholder(tf.int32, [None], "labels")
    with v1.name_scope("loss"):
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def train(loss: tf.Tensor) -> None:
    v1.summary.scalar("train_loss", loss)
    v1.train.AdamOptimizer().minimize(loss, v1.train.get_or_create_global_step())
    v1.global_variables_initializer()
    v1.train.Saver()

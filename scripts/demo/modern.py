"""A `tf.function` and a Keras 3 model."""

import keras
import tensorflow as tf
from keras import layers

_WIDTH, _BLOCKS = 64, 4


def train_step() -> tf.compat.v1.GraphDef:
    """What `tf.summary.graph` logs for one step of an autoencoder, with a tape and Adam."""
    encoder = keras.Sequential(
        [layers.Dense(256, "relu", name="hidden"), layers.Dense(32, name="code")], name="encoder"
    )
    decoder = keras.Sequential(
        [layers.Dense(256, "relu", name="hidden"), layers.Dense(784, "sigmoid", name="pixels")],
        name="decoder",
    )
    encoder.build((None, 784))
    decoder.build((None, 32))
    weights = encoder.trainable_variables + decoder.trainable_variables
    optimizer = keras.optimizers.Adam()
    optimizer.build(weights)

    def step(images: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.math.squared_difference(decoder(encoder(images)), images))
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    traced = tf.function(step).get_concrete_function(tf.TensorSpec([None, 784], name="images"))
    return traced.graph.as_graph_def(add_shapes=True)


def transformer_json() -> str:
    tokens = keras.Input((128,), dtype="int32", name="tokens")
    x = layers.Embedding(8000, _WIDTH, name="embedding")(tokens)
    for index in range(_BLOCKS):
        x = _block(f"block_{index}")(x)
    x = layers.GlobalAveragePooling1D(name="pool")(x)
    sentiment = layers.Dense(3, "softmax", name="sentiment")(x)
    return str(keras.Model(tokens, sentiment, name="transformer").to_json())


def _block(name: str) -> keras.Model:
    x = keras.Input((None, _WIDTH), name="sequence")
    attended = layers.MultiHeadAttention(4, _WIDTH // 4, name="attention")(x, x)
    y = layers.LayerNormalization(name="norm_1")(layers.Add(name="skip_1")([x, attended]))
    mixed = layers.Dense(_WIDTH, name="down")(layers.Dense(4 * _WIDTH, "gelu", name="up")(y))
    y = layers.LayerNormalization(name="norm_2")(layers.Add(name="skip_2")([y, mixed]))
    return keras.Model(x, y, name=name)

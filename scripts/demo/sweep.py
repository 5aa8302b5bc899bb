"""A small sweep, really trained, and laid out as Keras' TensorBoard callback does it."""

from dataclasses import asdict, dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from scripts.demo import events

_EPOCHS, _HISTOGRAM_EVERY = 21, 4
_FEATURES, _CLASSES, _EXAMPLES, _BATCH = 12, 4, 4096, 64


@dataclass(frozen=True)
class Setting:
    units: int = 16
    depth: int = 3
    activation: str = "relu"
    skip: bool = False
    learning_rate: float = 0.1
    seed: int = 0


_RUNS = {
    **{f"baseline_{seed}": Setting(seed=seed) for seed in range(3)},
    "tanh": Setting(activation="tanh"),
    "wide": Setting(units=48),
    "wide_skip": Setting(units=48, skip=True),
    "low_rate": Setting(learning_rate=0.01),
    "deep_sigmoid": Setting(depth=7, activation="sigmoid"),
}


def write_runs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2 * _EXAMPLES, _FEATURES)).astype("float32")
    teacher = rng.normal(size=(_FEATURES, 24)), rng.normal(size=(24, _CLASSES))
    y = (np.abs(x @ teacher[0]) @ (teacher[1] - teacher[1].mean(0))).argmax(1)
    for name, setting in _RUNS.items():
        _train(folder / name, setting, tf.constant(x), tf.constant(y))


def _model(setting: Setting) -> keras.Model:
    features = hidden = keras.Input((_FEATURES,), name="features")
    for index in range(setting.depth):
        before = hidden
        hidden = layers.Dense(setting.units, setting.activation, name=f"hidden_{index}")(hidden)
        if setting.skip and index == 1:
            hidden = layers.Add(name="skip")([before, hidden])
    return keras.Model(features, layers.Dense(_CLASSES, name="logits")(hidden), name="classifier")


def _train(run: Path, setting: Setting, x: tf.Tensor, y: tf.Tensor) -> None:
    keras.utils.set_random_seed(setting.seed)
    model = _model(setting)

    def loss_of(start: tf.Tensor | int, count: int) -> tf.Tensor:
        logits = model(x[start : start + count])
        labels = y[start : start + count]
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    def step(start: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = loss_of(start, _BATCH)
        gradients: list[tf.Tensor] = tape.gradient(loss, model.trainable_variables)
        for weight, gradient in zip(model.trainable_variables, gradients, strict=True):
            weight.assign_sub(setting.learning_rate * gradient)
        return gradients

    traced = tf.function(step)
    training, validation = [(0, events.keras_model_summary(model.to_json()))], []
    for epoch in range(_EPOCHS):
        for start in range(0, _EXAMPLES, _BATCH):
            gradients = traced(tf.constant(start))
        training.append((epoch, _scalar(loss_of(0, _EXAMPLES))))
        validation.append((epoch, _scalar(loss_of(_EXAMPLES, _EXAMPLES))))
        for weight, gradient in zip(model.trainable_variables, gradients, strict=True):
            if epoch % _HISTOGRAM_EVERY == 0 and weight.name == "kernel":
                training.append((epoch, _histogram(f"{weight.path}/histogram", weight.numpy())))
                training.append((epoch, _histogram(f"{weight.path}/gradient", gradient.numpy())))
    hparams = hparams_pb(asdict(setting), start_time_secs=0).SerializeToString()
    events.write_summaries(run, [(0, tf.compat.v1.Summary.FromString(hparams))])
    events.write_summaries(run / "train", training)
    events.write_summaries(run / "validation", validation)


def _scalar(loss: tf.Tensor) -> tf.compat.v1.Summary:
    return tf.compat.v1.Summary(value=[{"tag": "epoch_loss", "simple_value": float(loss)}])


def _histogram(tag: str, values: "np.typing.NDArray[np.float32]") -> tf.compat.v1.Summary:
    counts, edges = np.histogram(values, bins=7)  # Few, to keep the demo small.
    histogram = tf.compat.v1.HistogramProto(
        min=values.min(),
        max=values.max(),
        num=values.size,
        sum=values.sum(),
        sum_squares=np.square(values).sum(),
        bucket_limit=edges[1:].tolist(),
        bucket=counts.tolist(),
    )
    return tf.compat.v1.Summary(value=[{"tag": tag, "histo": histogram}])

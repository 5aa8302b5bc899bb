"""The callback for Keras."""

import os
import sys
from collections.abc import Iterator
from functools import wraps
from importlib import import_module
from typing import Any

import numpy as np

from tb_structview._live.callbacks.histograms import BUCKETS, Histogram, HistogramLog
from tb_structview._live.callbacks.writing import never_raising, write_graph
from tb_structview._live.event_files import is_writer
from tb_structview._live.payloads import payload_of

_IS_LEGACY = "tf_keras" in sys.modules and "keras" not in sys.modules
_Callback: Any = import_module("tf_keras" if _IS_LEGACY else "keras").callbacks.Callback


class KerasCallback(_Callback):  # type: ignore[misc]
    """Logs the model's op graph after the first training batch, once, on the chief worker.

    Args:
        logdir: A folder or a summary writer. If Keras' own TensorBoard callback has made a `train`
            run in the folder, the graph goes there.
        histograms_every: Also logs the weights every so many batches. Keras shows a callback no
            gradients or activations.
    """

    __module__ = "tb_structview.callbacks"

    def __init__(self, logdir: Any = "logs", *, histograms_every: int = 0) -> None:
        super().__init__()
        self._histograms, self._batches = HistogramLog(histograms_every), 0
        self._logdir = logdir
        self._examples: list[Any] = []
        self._is_watching = self._is_done = False
        self._supports_tf_logs = True  # Or tf-keras would copy each batch's logs to the CPU.

    def on_train_begin(self, logs: Any = None) -> None:
        """A callback is not shown the batch, and a subclassed model does not keep its dtypes."""
        model: Any = self.model
        if self._is_done or getattr(model, "inputs", None) or "call" in vars(model):
            return
        call = model.call

        @wraps(call)
        def watched(*args: Any, **kwargs: Any) -> Any:
            self._examples = self._examples or list(args)
            return call(*args, **kwargs)

        model.__dict__["call"], self._is_watching = watched, True

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not self._is_done:
            self._log_graph()
        if self._histograms.is_due(self._batches) and self._is_chief():
            with never_raising("The histograms were"):
                self._histograms.write(_of_weights(self.model), self._target(), self._batches)
        self._batches += 1

    def _log_graph(self) -> None:
        self._is_done = True
        self.on_train_end()
        examples, self._examples = self._examples, []
        with never_raising():
            if self._is_chief():
                inputs = [_before_autocast(example, self.model) for example in examples]
                write_graph(payload_of(self.model, inputs), self._target())

    def on_train_end(self, logs: Any = None) -> None:
        self._histograms.close()
        if self._is_watching:
            del self.model.__dict__["call"]
            self._is_watching = False

    def _is_chief(self) -> bool:
        strategy = getattr(self.model, "distribute_strategy", None)
        return strategy is None or bool(strategy.extended.should_save_summary)

    def _target(self) -> Any:
        if is_writer(self._logdir):
            return self._logdir
        train = os.path.join(self._logdir, "train")
        return train if os.path.isdir(train) else self._logdir

    # tf-keras asks these of every callback, and Keras 3's base class lacks them.
    def _implements_train_batch_hooks(self) -> bool:
        return True

    def _implements_test_batch_hooks(self) -> bool:
        return False

    _implements_predict_batch_hooks = _implements_test_batch_hooks


def _of_weights(model: Any) -> Iterator[tuple[str, Histogram]]:
    for weight in model.trainable_weights:
        values = np.asarray(weight.numpy(), np.float64)
        if not values.size:
            continue
        low, high = float(values.min()), float(values.max())
        if np.isfinite([low, high]).all():
            sums = float(values.sum()), float(np.square(values).sum())
            places = ((values.ravel() - low) / (high - low or 1) * BUCKETS).astype(int)
            counts = np.bincount(np.minimum(places, BUCKETS - 1), minlength=BUCKETS)
            histogram = Histogram(values.size, low, high, *sums, counts.tolist())
        else:
            histogram = Histogram(values.size, low, high, np.nan, np.nan, [])
        yield f"weights/{getattr(weight, 'path', weight.name).removesuffix(':0')}", histogram


class _Example:
    def __init__(self, shape: Any, dtype: Any) -> None:
        self.shape, self.dtype = shape, dtype


def _before_autocast(example: Any, model: Any) -> Any:
    """Under mixed precision `call` gets float16, where the model was given float32."""
    import tensorflow as tf

    def restored(tensor: Any) -> Any:
        is_cast = isinstance(tensor, tf.Tensor) and tensor.dtype == model.compute_dtype
        return _Example(tensor.shape, model.dtype) if is_cast else tensor

    return tf.nest.map_structure(restored, example)

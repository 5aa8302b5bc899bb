"""The callback for Keras."""

import os
import sys
from functools import wraps
from importlib import import_module
from typing import Any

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
    """

    __module__ = "tb_structview.callbacks"

    def __init__(self, logdir: Any = "logs") -> None:
        super().__init__()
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
        if self._is_done:
            return
        self._is_done = True
        self.on_train_end()
        examples, self._examples = self._examples, []
        with never_raising():
            strategy = getattr(self.model, "distribute_strategy", None)
            if strategy is None or strategy.extended.should_save_summary:
                inputs = [_before_autocast(example, self.model) for example in examples]
                write_graph(payload_of(self.model, inputs), self._target())

    def on_train_end(self, logs: Any = None) -> None:
        if self._is_watching:
            del self.model.__dict__["call"]
            self._is_watching = False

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

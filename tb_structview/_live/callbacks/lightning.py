"""The callback for PyTorch Lightning."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tb_structview._live.callbacks.first_step import FirstStep
from tb_structview._live.callbacks.torch_histograms import TorchHistograms
from tb_structview._live.callbacks.writing import never_raising, write_graph
from tb_structview._live.event_files import is_writer


def _base_classes() -> tuple[type, ...]:
    """Lightning comes as two packages, and each accepts only its own callbacks."""
    packages = {"lightning": "lightning.pytorch", "pytorch_lightning": "pytorch_lightning"}
    chosen = [top for top in packages if top in sys.modules]
    chosen = chosen or [top for top in packages if find_spec(top)] or ["lightning"]
    return tuple(import_module(packages[top]).Callback for top in chosen)


class LightningCallback(*_base_classes()):  # type: ignore[misc]
    """Logs the model's graph from the first training batch, once, on rank 0.

    Args:
        logdir: A folder or a `SummaryWriter`. By default it is the trainer's TensorBoard logger, or
            else the folder of its first logger.
        histograms_every: Also logs weights, gradients and activations every so many steps.
    """

    __module__ = "tb_structview.callbacks"

    def __init__(self, logdir: Any = None, *, histograms_every: int = 0) -> None:
        self._histograms = TorchHistograms(histograms_every)
        self._logdir = logdir
        self._step: FirstStep | None = None
        self._is_done = False

    def on_train_batch_start(self, trainer: Any, pl_module: Any, *_: Any, **__: Any) -> None:
        if trainer.is_global_zero and not self._is_done:
            self._is_done = True
            with never_raising():
                self._step = FirstStep(pl_module, parts_too=True)
        if trainer.is_global_zero:
            self._histograms.before_forward(pl_module, trainer.global_step)

    def on_before_optimizer_step(self, trainer: Any, pl_module: Any, *_: Any, **__: Any) -> None:
        if trainer.is_global_zero and self._histograms.is_due(trainer.global_step):
            target = self._logdir or _target(trainer)
            self._histograms.before_update(pl_module, target, trainer.global_step)

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        if step := self._stop():
            with never_raising():
                write_graph(step.payload(), self._logdir or _target(trainer))

    def on_train_epoch_end(self, *_: Any, **__: Any) -> None:
        self._stop()  # A module can end the epoch before its first batch runs.

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._stop()
        self._histograms.close()

    on_exception = on_train_end

    def _stop(self) -> FirstStep | None:
        self._histograms.stop_watching()
        step, self._step = self._step, None
        if step:
            step.stop()
        return step


def _target(trainer: Any) -> Any:
    """`trainer.log_dir` would wait for every process, so it is not asked."""
    for logger in trainer.loggers:
        if any(base.__name__ == "TensorBoardLogger" for base in type(logger).__mro__):
            return logger.experiment if is_writer(logger.experiment) else logger.log_dir
    folders = (getattr(logger, "log_dir", None) for logger in trainer.loggers)
    return next(filter(None, folders), trainer.default_root_dir)

"""The callback for Hugging Face's `Trainer`."""

import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import transformers

from tb_structview._errors import GraphError
from tb_structview._live.callbacks.first_step import FirstStep, SeenCall, payload_alone
from tb_structview._live.callbacks.token_batches import standard_batch
from tb_structview._live.callbacks.torch_histograms import TorchHistograms
from tb_structview._live.callbacks.writing import never_raising, write_graph
from tb_structview._live.pytorch.modules import unwrapped
from tb_structview._sources.payload import Payload

_TARGETS = ("labels", "label", "start_positions", "end_positions", "num_items_in_batch")


class TrainerCallback(transformers.TrainerCallback):  # type: ignore[misc]
    """Logs the model's graph from the first training batch, once, on rank 0.

    Args:
        logdir: A folder or a `SummaryWriter`. By default it is the writer of the trainer's
            TensorBoard callback, or else `runs` in its `output_dir`.
        histograms_every: Also logs weights, gradients and activations every so many steps.
    """

    __module__ = "tb_structview.callbacks"

    def __init__(self, logdir: Any = None, *, histograms_every: int = 0) -> None:
        self._histograms = TorchHistograms(histograms_every)
        self._logdir = logdir
        self._step: FirstStep | None = None
        self._is_done = False

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero and not self._is_done:
            self._is_done = True
            with never_raising():
                self._step = FirstStep(kwargs["model"], parts_too=False)
        if state.is_world_process_zero:
            self._histograms.before_forward(kwargs["model"], state.global_step)

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero and self._histograms.is_due(state.global_step):
            self._histograms.before_update(kwargs["model"], self._target(args), state.global_step)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._histograms.close()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._histograms.stop_watching()
        step, self._step = self._step, None
        if step is None:
            return
        step.stop()
        with never_raising():
            if not step.calls:
                raise GraphError("the first training step did not call it")
            targets = (*_TARGETS, *(args.label_names or ()))
            dataset = getattr(kwargs.get("train_dataloader"), "dataset", None)
            with _without_autocast(step.calls[0].module):
                payload = _without_loss(step.calls[0], targets, dataset)
            write_graph(payload, self._target(args))

    def _target(self, args: Any) -> Any:
        return self._logdir or _tensorboard_writer() or _folder(args)


@contextmanager
def _without_autocast(model: Any) -> Iterator[None]:
    """For `bf16=True`, accelerate wraps `forward`. That is a setting of the run, not an edit."""
    own = vars(unwrapped(model))
    if "_original_forward" not in own or "forward" not in own:
        yield
        return
    wrapped, own["forward"] = own["forward"], own["_original_forward"]
    try:
        yield
    finally:
        own["forward"] = wrapped


def _without_loss(call: SeenCall, targets: tuple[str, ...], dataset: Any) -> Payload:
    """Given its labels, a model computes its loss too, which is no part of the model."""
    inputs = {name: value for name, value in call.kwargs.items() if name not in targets}
    shift = getattr(call.module, "prepare_decoder_input_ids_from_labels", None)
    if shift and "labels" in call.kwargs and "decoder_input_ids" not in inputs:
        inputs["decoder_input_ids"] = shift(call.kwargs["labels"])
    config = getattr(call.module, "config", None)
    if not call.args and (standard := standard_batch(inputs, config, dataset)):
        with suppress(GraphError):
            return payload_alone(call.module, (), standard)
    with suppress(GraphError):
        return payload_alone(call.module, call.args, inputs)
    return payload_alone(call.module, call.args, call.kwargs)


def _tensorboard_writer() -> Any:
    """Its folder is named by the time at which it started, and only the caller lists callbacks."""
    frame = inspect.currentframe()
    while frame is not None:
        handler = frame.f_locals.get("self")
        if type(handler).__name__ == "CallbackHandler":
            writers = (
                getattr(each, "tb_writer", None) for each in getattr(handler, "callbacks", ())
            )
            return next(filter(None, writers), None)
        frame = frame.f_back
    return None


def _folder(args: Any) -> str:
    chosen = os.getenv("TENSORBOARD_LOGGING_DIR") or getattr(args, "logging_dir", None)
    return os.path.expanduser(chosen or os.path.join(args.output_dir, "runs"))

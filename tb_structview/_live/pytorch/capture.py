"""Records a module's forward pass, in evaluation or in training, and leaves it as it was."""

import copy
import inspect
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import nn

from tb_structview._errors import GraphError
from tb_structview._importers.pytorch import recorded_ops as ops
from tb_structview._importers.recorded.records import INPUT, Gap, Recording
from tb_structview._live.batch_size import halve_batch, mask_batch_size
from tb_structview._live.pytorch.batches import batch_axes, may_hold_batch_size
from tb_structview._live.pytorch.containers import find_tensors, map_tensors
from tb_structview._live.pytorch.dataflow import Dataflow, forget_state_values
from tb_structview._live.pytorch.meta import MetaRunner, computed_buffers, with_values
from tb_structview._live.pytorch.modules import class_name, path_of, shapes_of, unwrapped
from tb_structview._live.pytorch.outputs import record_outputs
from tb_structview._live.pytorch.recorder import recording_into
from tb_structview._live.pytorch.runners import Runner, run_for_shapes, run_fully
from tb_structview._live.pytorch.settling import settled_recording
from tb_structview._live.pytorch.state import model_restored, process_restored
from tb_structview._live.recordings import recorded_payload
from tb_structview._sources.payload import Payload

_MAX_REASON_LENGTH = 300
_MAX_SHAPES_NAMED = 6


class Capture:
    """One model with its example inputs.

    `alone` says that other processes hold the model too, but are not running it now.
    """

    def __init__(
        self, model: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], alone: bool = False
    ) -> None:
        self._model, self._inputs = unwrapped(model), (tuple(args), dict(kwargs))
        self.origin = f"PyTorch model {class_name(self._model)}"
        held = list(chain(self._model.parameters(), self._model.buffers()))
        self._devices = {t.device for t in held} | {
            f.tensor.device for f in self._found(self._inputs)
        }
        if getattr(model, "device_ids", None) and held:  # The wrapper would have moved them.
            self._inputs = map_tensors(self._inputs, lambda tensor: tensor.to(held[0].device))
        self._batch, self._axes = 0, dict[int, int]()  # The axes are by the id of each input.
        self._alone, self._computed = alone, dict[str, torch.Tensor]()
        self._meta: MetaRunner | None = None
        # accelerate keeps offloaded weights on the meta device, and loads each when it is needed.
        if any(t.is_meta for t in held) and not hasattr(self._model, "_hf_hook"):
            with process_restored(self._devices):
                self._computed = {path_of(k): v for k, v in computed_buffers(self._model).items()}
            self._meta = MetaRunner()
            self._inputs = map_tensors(self._inputs, with_values)
        if any(map(nn.parameter.is_lazy, held)):
            self._initialize_lazy()

    def payload(self, training: bool) -> Payload:
        return recorded_payload(self.origin, self._record, training, forget_state_values)

    def _record(self, training: bool) -> Recording:
        """Raises GraphError if the forward pass raises."""
        try:
            recording = self._run_somehow(self._inputs, training)
        except GraphError:
            # Batch norm refuses to train on one row. Only an earlier mode tells where the batch is.
            if self._batch == 1 and (general := self._as_if_one_row(training)):
                return general
            raise
        self._find_batch(recording)
        if not self._batch or not may_hold_batch_size(recording):
            return recording
        if self._masked(recording, 2, training):
            return recording
        if self._batch == 1 and (general := self._as_if_one_row(training)):
            return general
        # The first pass may have filled a cache outside the model, as `lru_cache` keeps.
        again = self._run_somehow(self._inputs, training)
        self._find_batch(again)
        if len(again.records) == len(recording.records) or not self._masked(again, 2, training):
            again.gaps.append(Gap(ops.FIXED_BATCH))
        return again

    def _masked(self, recording: Recording, times: int, training: bool) -> bool:
        """Takes the batch size out, by a pass on `times` the example. That doubles the recording's.

        Only the shapes of that pass matter, unless values choose its ops.
        """
        for run in [self._meta.run] if self._meta else [run_for_shapes, run_fully]:
            with suppress(GraphError, RuntimeError):  # Not every kind of tensor can be repeated.
                doubled = self._run_somehow(self._repeated(times), training, run)
                if mask_batch_size(recording, doubled, self._batch * times // 2):
                    if times > 2:
                        halve_batch(recording, doubled)
                    return True
        return False

    def _as_if_one_row(self, training: bool) -> Recording | None:
        """Models take shortcuts for a batch of one, so batches of two and four stand in for it."""
        with suppress(GraphError, RuntimeError):
            recording = self._run_somehow(self._repeated(2), training)
            if self._masked(recording, 4, training):
                self._find_batch(recording)
                return recording
        return None

    def _find_batch(self, recording: Recording) -> None:
        inputs = [op for op, record in enumerate(recording.records) if record.type == INPUT]
        self._batch, axes = batch_axes(recording, inputs, self._model)
        recording.batch_axes = {op: axis for op, axis in axes.items() if axis}
        distinct = dict.fromkeys(id(found.tensor) for found in self._found(self._inputs))
        self._axes = {key: axes[op] for key, op in zip(distinct, inputs, strict=True) if op in axes}

    def _repeated(self, times: int) -> Any:
        def repeated(tensor: torch.Tensor) -> torch.Tensor:
            axis = self._axes.get(id(tensor))
            if axis is None:
                return tensor
            return torch.cat([tensor.detach()] * times, axis).requires_grad_(tensor.requires_grad)

        return _mapped_once(self._inputs, repeated)

    def _run_somehow(self, inputs: Any, training: bool, run: Runner | None = None) -> Recording:
        run = run or (self._meta.run if self._meta else run_fully)
        try:
            return self._run(inputs, training, run, with_autograd=False)
        except GraphError as error:
            # A forward pass may take gradients itself, as one that predicts forces does.
            if "grad" not in str(error.__cause__):
                raise
        recording = self._run(inputs, training, run, with_autograd=True)
        recording.gaps.append(Gap(ops.DECOMPOSED))
        return recording

    def _initialize_lazy(self) -> None:
        """A lazy module makes its weights in its first call, so a copy is called once."""
        with suppress(Exception):  # Not all that a model holds can be copied.
            self._model = copy.deepcopy(self._model)
        flags = [(module, module.training) for module in self._model.modules()]
        args, kwargs = _mapped_once(self._inputs, _fresh)
        try:
            with process_restored(self._devices), torch.no_grad():
                self._model.eval()(*args, **kwargs)
        except Exception as error:  # The author's code can raise anything.
            raise self._failure(error, "forward", shapes_of(self._inputs)) from error
        finally:
            for module, training in flags:
                module.training = training

    def _run(self, inputs: Any, training: bool, run: Runner, with_autograd: bool) -> Recording:
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(process_restored(self._devices))
            stack.enter_context(model_restored(self._model))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")  # They would be about these passes, not the author's.
            stack.enter_context(torch.set_grad_enabled(with_autograd))
            is_adjusted = _set_mode(self._model, training) | _restart_averages(self._model)
            call = partial(self._call, inputs, run, with_autograd)
            recording = settled_recording(self._model, call)
            recording.gaps += [Gap(ops.ADJUSTED_TRAINING)] if is_adjusted and training else []
            return recording

    def _call(
        self, inputs: Any, run: Runner, with_autograd: bool, carried: Collection[str]
    ) -> Dataflow:
        args, kwargs = _mapped_once(inputs, _fresh)
        flow = Dataflow(self._model, self._computed, sys._getframe())
        flow.carry(carried)
        for path, tensor, *_ in self._found((args, kwargs)):
            flow.add_input(".".join(path), tensor)
        below_autograd = nullcontext if with_autograd else torch._C._AutoDispatchBelowAutograd
        try:
            with below_autograd(), recording_into(flow, run, self._alone):
                output = self._model(*args, **kwargs)
        except Exception as error:  # The author's code can raise anything.
            where, shapes = "forward", shapes_of((args, kwargs))
            if (failure := flow.modules.failure) and failure[0] is error:
                path = flow.recording.calls[failure[1]].module
                where = f"{path.replace('/', '.')} ({flow.recording.classes[path]})"
                shapes = failure[2]
            raise self._failure(error, where, shapes) from error
        record_outputs(flow, output, self.origin)
        return flow

    def _found(self, inputs: Any) -> Iterator[Any]:
        """The input tensors, each under the name of the parameter that takes it."""
        args, kwargs = inputs
        names = _positional_names(self._model)
        named = {names[i] if i < len(names) else f"input_{i}": v for i, v in enumerate(args)}
        return find_tensors(named | kwargs)

    def _failure(self, error: Exception, where: str, shapes: list[str]) -> GraphError:
        reason = " ".join(str(error).split()).removesuffix(".")
        reason = reason if len(reason) <= _MAX_REASON_LENGTH else f"{reason[:_MAX_REASON_LENGTH]}…"
        given = ", ".join(shapes[:_MAX_SHAPES_NAMED]) or "no tensors"
        advice = "" if any(self._inputs) else "; pass example inputs to trace or log_graph"
        if self._meta is not None and "meta" in reason:
            advice = "; a model that reads its activations' values needs a real device"
        return GraphError(
            f"{self.origin}: {where} raised {type(error).__name__} on {given}: {reason}{advice}"
        )


def _set_mode(model: nn.Module, training: bool) -> bool:
    """In a model that is training, the parts that are in evaluation stay so. Tells if any did."""
    if not hasattr(model, "training"):  # A frozen module has one mode, as an exported one has.
        return False
    kept = [m for m in model.modules() if model.training and not getattr(m, "training", True)]
    with suppress(NotImplementedError):
        model.train(training)
    for module in kept:
        module.training = False
    return bool(kept)


def _restart_averages(model: nn.Module) -> bool:
    """With `momentum=None`, a batch norm's momentum would be 1 / the batches that it has seen."""
    is_restarted = False
    for module in model.modules():
        count = getattr(module, "num_batches_tracked", None)
        if isinstance(count, torch.Tensor) and getattr(module, "momentum", 0) is None:
            module.num_batches_tracked, is_restarted = torch.zeros_like(count), True
    return is_restarted


def _fresh(tensor: torch.Tensor) -> torch.Tensor:
    """A model may write to its inputs."""
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)


def _mapped_once(inputs: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """A tensor that is passed twice stays one tensor: attention asks whether `query is key`."""
    changed = {id(found.tensor): found.tensor for found in find_tensors(inputs)}
    changed = {key: change(tensor) for key, tensor in changed.items()}
    return map_tensors(inputs, lambda tensor: changed.get(id(tensor), tensor))


def _positional_names(model: nn.Module) -> list[str]:
    try:
        parameters = inspect.signature(model.forward).parameters.values()
    except (AttributeError, TypeError, ValueError):  # A scripted method has only a schema.
        schema = getattr(getattr(model, "forward", None), "schema", None)
        return [argument.name for argument in schema.arguments[1:]] if schema else []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]

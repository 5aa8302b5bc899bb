"""Records a JAX model from shapes alone. Nothing is computed, and no weight is made or changed."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import jax

from tb_structview._errors import GraphError
from tb_structview._graph import NO_BATCH, Tensor
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._importers.recorded.records import (
    FIXED_BATCH,
    FOLLOWS_BATCH,
    INPUT,
    UNKNOWN_VALUES,
    VARIABLE,
    Gap,
    Record,
    Recording,
)
from tb_structview._live.batch_size import BATCH, halve_batch, mask_batch_size
from tb_structview._live.jax import models
from tb_structview._live.jax.equations import Walker, type_of
from tb_structview._live.jax.fusing import fuse
from tb_structview._live.jax.modules import class_name, marking_calls
from tb_structview._live.recordings import recorded_payload
from tb_structview._sources.payload import Payload

_EQUINOX_JIT = "_JitWrapper"  # A module too, which keeps the weights without their names.
_MAX_REASON_LENGTH = 300
_MAX_SHAPES_NAMED = 6


def takes_arrays(inputs: Any) -> bool:
    return any(
        type(value).__module__.startswith(("jax", "numpy"))
        for _, value in models.Arrays(inputs).found
    )


class Capture:
    """One model with its example inputs."""

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if type(model).__name__ == _EQUINOX_JIT:
            model = model.__wrapped__
        self._target = target = models.target_of(model, args)
        self._library = models.library_of(target.holder)
        is_module = len(target.inputs) == len(args) and self._library
        owner = target.holder if self._library else getattr(model, "__self__", model)
        self._name = getattr(owner, "__name__", "") or class_name(type(owner))
        self.origin = f"JAX model {self._name}"
        self._args, self._kwargs = target.inputs, dict(kwargs)
        self._names, self._unfilled = models.parameter_names(model, len(self._args))
        self._keywords = {k: v for k, v in models.MODE_KEYWORDS.items() if k in self._unfilled}
        if not is_module and models.library_of(inspect.unwrap(model)):
            raise GraphError(
                f"{self.origin}: the transform hides its module's weights; pass the module, or a "
                "function that takes it first, such as `lambda model, x: jax.vmap(model)(x)`"
            )
        if not models.Arrays((self._args, self._kwargs)).found:
            first = "" if is_module else ", after the function's parameters ({} if it has none)"
            raise GraphError(f"{self.origin}: pass example inputs to trace or log_graph{first}")

    def payload(self, training: bool) -> Payload:
        for keyword in self._keywords.keys() & self._kwargs.keys():
            training = bool(self._kwargs[keyword]) == self._keywords[keyword]
        has_modes = self._keywords or self._library in ("flax.nnx", "equinox")
        record = cache(lambda mode: self._record(mode, is_asked=mode == training))
        return recorded_payload(
            self.origin, lambda m: record(m if has_modes else training), training
        )

    def _record(self, training: bool, is_asked: bool) -> Recording:
        mode = {keyword: value == training for keyword, value in self._keywords.items()}
        inputs = models.Arrays(
            (self._args, mode | self._kwargs if is_asked else self._kwargs | mode)
        )
        shapes = [models.abstract(value) for _, value in inputs.found]
        try:
            pure = self._pure(inputs, training)
        except Exception as error:  # The author's code can raise anything.
            raise self._failure(error, shapes) from error
        rows = [s.shape[0] if s.shape and not _may_be_key(s) else 0 for s in shapes]
        batch = next(filter(None, rows), 0)

        def at(times: int) -> Recording:
            return self._run(
                pure,
                inputs,
                [
                    jax.ShapeDtypeStruct((n * times, *s.shape[1:]), s.dtype)
                    if n == batch > 0
                    else s
                    for n, s in zip(rows, shapes, strict=True)
                ],
            )

        if batch == 1:  # JAX leaves out ops on an axis of length 1, so two and four stand in.
            with suppress(GraphError):
                if _masked(recording := at(2), doubled := at(4), 2):
                    halve_batch(recording, doubled)
                    return recording
        recording = at(1)
        try:
            if batch and not _masked(recording, at(2), batch):
                recording.gaps.append(Gap(FIXED_BATCH))
        except GraphError:  # It takes no other length there, as a model of one example does.
            recording.batch_axes = {op: NO_BATCH for op, n in enumerate(rows) if n == batch}
        return recording

    def _pure(self, inputs: models.Arrays, training: bool) -> models.PureModel:
        if self._library == "flax.linen":
            return models.of_linen(self._target, inputs)
        if self._library == "flax.nnx":
            return models.of_nnx(self._target, training)
        if self._library == "equinox":
            return models.of_equinox(self._target, training, "key" in self._unfilled)
        return models.of_function(self._target)

    def _run(self, pure: models.PureModel, inputs: models.Arrays, shapes: list[Any]) -> Recording:
        def call(values: list[Any], given: list[Any]) -> Any:
            output, state = pure.call(values, *inputs.replaced(given))
            found = models.Arrays(output).found
            names[:] = [models.path_of(keys).replace("/", ".") or "output" for keys, _ in found]
            return [value for _, value in found], [
                state.get(leaf.name, old) for leaf, old in zip(pure.leaves, values, strict=True)
            ]

        names: list[str] = []
        try:
            with marking_calls(pure.modules.values()):
                jaxpr = jax.make_jaxpr(call)([leaf.shape for leaf in pure.leaves], shapes)
        except Exception as error:  # The author's code can raise anything.
            raise self._failure(error, shapes) from error
        if not names:
            raise GraphError(f"{self.origin}: returns no array")
        classes = {path: class_name(kind) for path, kind in pure.modules.items()}
        recording = Recording(ops.FRAMEWORK, classes=classes | {"": self._name})
        walker, types = Walker(recording), list(map(type_of, jaxpr.in_avals))
        given = [
            recording.add(Record(INPUT, {}, [result], name=self._input_name(keys)))
            for (keys, _), result in zip(inputs.found, types[len(pure.leaves) :], strict=True)
        ]
        variables = [
            recording.add(Record(VARIABLE, {}, [result], name=leaf.name, role=leaf.role))
            if leaf.role
            else walker.add("random_state", (), result)
            for leaf, result in zip(pure.leaves, types, strict=False)
        ]
        results = walker.walk(jaxpr, variables + given)
        recording.outputs = list(zip(names, results, strict=False))
        for leaf, old, new in zip(pure.leaves, variables, results[len(names) :], strict=True):
            if leaf.role and new != old:
                written = walker.add(ops.ASSIGN, [old, new], types[old.op - len(given)])
                recording.records[written.op].call = recording.records[new.op].call
        walker.calls.finish()
        fuse(recording)
        return recording

    def _input_name(self, keys: Any) -> str:
        """`keys` lead into (args, kwargs)."""
        parts = models.path_of(keys[1:]).split("/")
        if keys[0].idx == 0:
            place = keys[1].idx
            parts[0] = self._names[place] if place < len(self._names) else f"input_{place}"
        return ".".join(parts)

    def _failure(self, error: Exception, shapes: list[Any]) -> GraphError:
        reason = " ".join(str(error).split())
        reason = reason if len(reason) <= _MAX_REASON_LENGTH else f"{reason[:_MAX_REASON_LENGTH]}…"
        given = ", ".join(f"{s.dtype}{list(s.shape)}" for s in shapes[:_MAX_SHAPES_NAMED])
        return GraphError(f"{self.origin}: raised {type(error).__name__} on {given}: {reason}")


def _may_be_key(value: Any) -> bool:
    return models.is_key(value) or (value.shape, str(value.dtype)) == ((2,), "uint32")


def _masked(recording: Recording, doubled: Recording, batch: int) -> bool:
    if not mask_batch_size(recording, doubled, batch):
        return False
    inputs = (op for op, r in enumerate(recording.records) if r.type == INPUT)
    sized = next(op for op in inputs if recording.records[op] != doubled.records[op])
    for record in recording.records:
        # A model that takes one example has time as its first axis, and may loop over it.
        if record.type == ops.CONST and record.arguments == {"values": (BATCH,)}:
            record.type, record.arguments = ops.FIRST_LENGTH, {ops.OPERANDS: (Tensor(sized, 0),)}
    if any(record.arguments.get("checksum") == FOLLOWS_BATCH for record in recording.records):
        recording.gaps.append(Gap(UNKNOWN_VALUES))
    return True

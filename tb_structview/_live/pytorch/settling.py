"""Calls a model again if its first call left something that the next may read."""

from collections.abc import Callable, Collection

from torch import nn

from tb_structview._errors import GraphError
from tb_structview._importers.pytorch import recorded_ops as ops
from tb_structview._importers.recorded.records import VARIABLE, Gap, Recording
from tb_structview._live.pytorch.dataflow import Dataflow
from tb_structview._live.pytorch.state import random_state_reader
from tb_structview._live.pytorch.variables import held_numbers


def settled_recording(model: nn.Module, call: Callable[[Collection[str]], Dataflow]) -> Recording:
    """A model that has run before reads what it left, so a new one is made to as well.

    `call` takes the attributes that hold results of an earlier call.
    """
    read_random_states = random_state_reader(model)
    at_start, random_states = held_numbers(model), read_random_states()
    flow = call(())
    recording, left, numbers = flow.recording, flow.left_behind(), held_numbers(model)
    gaps = [Gap(ops.PYTHON_RANDOM)] if read_random_states() != random_states else []
    if left or numbers != at_start:
        carried = {name for name, is_table in left.items() if not is_table}
        try:
            second = call(carried).recording
        except GraphError:
            gaps.append(Gap(ops.OTHER_CALLS))
        else:
            read = {r.name for r in second.records if r.type == VARIABLE} & carried
            recording = second if read or any(left.values()) else recording
            # A number that changes with every call is a counter, and may start a schedule.
            counting = {path for (path, _), _ in held_numbers(model).items() - numbers.items()}
            if stateful := counting | read:
                gaps += [Gap(ops.OTHER_CALLS), Gap(ops.OTHER_CALLS, tuple(sorted(stateful)))]
    recording.gaps += gaps
    return recording

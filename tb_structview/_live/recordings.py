"""Makes the payload of a model that is recorded as it runs, whatever its framework."""

from collections.abc import Callable

from tb_structview._errors import GraphError
from tb_structview._graph import Mode
from tb_structview._importers.modes import attach_mode
from tb_structview._importers.recorded.records import (
    FIXED_BATCH,
    ONE_MODE,
    VARIABLE,
    Gap,
    Recording,
)
from tb_structview._importers.recorded.stored import to_graph_def
from tb_structview._sources.payload import Format, Payload


def recorded_payload(
    origin: str,
    record: Callable[[bool], Recording],
    training: bool,
    reconcile: Callable[[list[Recording]], None] = lambda recordings: None,
) -> Payload:
    """`record` takes whether to run as in training. Only the mode that was asked for must work.

    `reconcile` may change the recordings by what they tell of each other, before they are stored.
    """
    recording = record(training)
    try:
        other = record(not training)
    except GraphError:  # A detector in training needs its targets.
        recording.gaps.append(Gap(ONE_MODE))
        reconcile([recording])
        return Payload(origin, Format.GRAPH_DEF, to_graph_def(recording))
    reconcile([recording, other])
    # What the other mode cannot tell could hide an edit just as well.
    told = {gap.reason for gap in recording.gaps} | {FIXED_BATCH}
    recording.gaps += map(Gap, sorted({gap.reason for gap in other.gaps} - told))
    if only_there := sorted(_variables_read(other) - _variables_read(recording)):
        recording.read_in_other_mode = only_there
    graph_def = to_graph_def(recording)
    attach_mode(graph_def, Mode.EVALUATION if training else Mode.TRAINING, to_graph_def(other))
    return Payload(origin, Format.GRAPH_DEF, graph_def)


def _variables_read(recording: Recording) -> set[str]:
    read = (recording.records[op] for sources in recording.sources() for op in sources)
    return {record.name for record in read if record.type == VARIABLE}

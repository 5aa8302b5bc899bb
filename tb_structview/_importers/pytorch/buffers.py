"""Tells the buffers whose values are history from those that may be settings."""

from tb_structview._graph import Tensor, VariableRole
from tb_structview._importers.pytorch import recorded_ops
from tb_structview._importers.recorded.records import Gap, Recording

STATISTICS = ("running_mean", "running_var")


def written_variables(recordings: list[Recording]) -> set[str]:
    """Normalization writes to its statistics without saying so."""
    return {
        recording.records[value.op].name
        for recording in recordings
        for record in recording.records
        for name, value in record.arguments.items()
        if isinstance(value, Tensor)
        and (name in STATISTICS or (record.type == recorded_ops.ASSIGN and name == "variable"))
    }


def note_saved_values(recording: Recording, known: set[str]) -> None:
    """A saved buffer that nothing writes may be learned, or typed in as an image's mean is.

    Its values are not stored, so an edit to them cannot show.
    """
    records = recording.records
    read = (
        records[tensor.op]
        for record in records
        if record.type != recorded_ops.CONSTANT
        for tensor in record.operands()
    )
    names = {each.name for each in read if each.role is VariableRole.STATE} - known
    if names:
        recording.gaps.append(Gap(recorded_ops.SAVED_VALUES, tuple(sorted(names))))

"""Finds the batch among a model's inputs."""

from torch import nn

from tb_structview._graph import Tensor
from tb_structview._importers.pytorch.recorded_ops import OTHER_CALLS
from tb_structview._importers.recorded.records import Recording, tensors_of
from tb_structview._live.pytorch.modules import path_of
from tb_structview._names import name_set

# Settings of layers. A pass with no other numbers, as most convolutional nets are, runs only once.
_SETTINGS = name_set(
    """
    stride padding dilation groups output_padding kernel_size ceil_mode count_include_pad eps
    momentum training cudnn_enabled cudnn_enable normalized_shape num_groups p train dim dims dim0
    dim1 start_dim end_dim keepdim padding_idx negative_slope min_val max_val output_size
    """
)
_TRANSPOSES = name_set(
    "aten::transpose aten::permute aten::t aten::movedim aten::swapaxes aten::einsum"
)


def may_hold_batch_size(recording: Recording) -> bool:
    return any(gap.reason == OTHER_CALLS for gap in recording.gaps) or any(
        name not in _SETTINGS and value is not None and not any(tensors_of(value))
        for record in recording.records
        for name, value in record.arguments.items()
    )


def batch_axes(
    recording: Recording, inputs: list[int], model: nn.Module
) -> tuple[int, dict[int, int]]:
    """The batch size, which is that of the first input, and the axis of each input that has it."""
    shapes = {op: shape for op in inputs if (shape := recording.records[op].results[0].shape)}
    time_major = _time_major(recording, list(shapes), model)
    axes = {op: int(op in time_major and len(shape) > 1) for op, shape in shapes.items()}
    sizes = {op: shapes[op][axis] or 0 for op, axis in axes.items()}
    batch = next(iter(sizes.values()), 0)
    return batch, {op: axis for op, axis in axes.items() if sizes[op] == batch}


def _time_major(recording: Recording, inputs: list[int], model: nn.Module) -> set[int]:
    """Inputs whose first two axes reach a module with `batch_first=False` as they are."""
    takers = {
        path_of(name)
        for name, module in model.named_modules()
        if getattr(module, "batch_first", True) is False and not isinstance(module, nn.Transformer)
    }
    records, found = recording.records, set[int]()
    origins = {Tensor(op, 0): {op} for op in inputs}
    for op, record in enumerate(records if takers else ()):
        carried = [(t, origins[t]) for t in record.operands() if t in origins]
        if recording.calls[record.call].module in takers:
            # Sequences have three axes. Masks have two, and a padding mask has its batch first.
            ranks = [(len(records[t.op].results[t.port].shape or ()), each) for t, each in carried]
            found.update(*(each for rank, each in ranks if rank == 3))
        if record.type not in _TRANSPOSES and record.results:
            lengths = (record.results[0].shape or ())[:2]
            kept = [
                each
                for t, each in carried
                if (records[t.op].results[t.port].shape or ())[:2] == lengths
            ]
            if kept:
                origins[Tensor(op, 0)] = set().union(*kept)
    return found

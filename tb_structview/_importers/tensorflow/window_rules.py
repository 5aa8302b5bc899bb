"""The shapes and the work of TensorFlow's ops on images, and of its fused cells."""

from collections.abc import Sequence
from typing import Any

from tb_structview._arrays.array import Array, Call, Rule, all_known
from tb_structview._arrays.counts import product
from tb_structview._arrays.products import Sliding, convolved
from tb_structview._layer_specs import Lengths


def _is_channels_first(call: Call) -> bool:
    return str(call.attributes.get("data_format")).startswith(("NC", "CHANNELS_F"))


def _space(call: Call, per_axis: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(per_axis[2:] if _is_channels_first(call) else per_axis[1:-1])


def _image(call: Call, batch: int | None, space: Lengths, channels: int | None) -> Lengths:
    return (batch, channels, *space) if _is_channels_first(call) else (batch, *space, channels)


def _channels(call: Call, lengths: Lengths) -> int | None:
    return lengths[1 if _is_channels_first(call) else -1]


def _slide(call: Call, lengths: Lengths, window: Lengths, strides: Sequence[int]) -> Lengths:
    given = call.attributes
    ends = given.get("explicit_paddings", ())
    padding = _space(call, [a + b for a, b in zip(ends[::2], ends[1::2], strict=True)])
    sliding = Sliding(
        window,
        _space(call, strides),
        _space(call, given.get("dilations", ())),
        None if given["padding"] == "SAME" else padding,
    )
    return sliding.positions(_space(call, lengths))


def _convolution(call: Call) -> Array:
    kernel = call.operands[1].lengths
    lengths = call.operands[0].shape or (None,) * len(kernel)
    space = _slide(call, lengths, kernel[:-2], call.attributes["strides"])
    is_depthwise = "Depthwise" in call.spec.identity
    shape = _image(call, lengths[0], space, product(kernel[-1 - is_depthwise :]).exact)
    return convolved(shape, (lengths[0], *space), kernel)


def _transposed_convolution(call: Call) -> Array:
    sizes, kernel, x = call.operands
    lengths = x.shape or (None,) * len(kernel.lengths)
    return convolved(sizes.integers(), (lengths[0], *_space(call, lengths)), kernel.lengths)


def _pool(call: Call) -> Array:
    x, *settings = call.operands
    given = [operand.known_integers() for operand in settings]
    window, strides = given or (call.attributes["ksize"], call.attributes["strides"])
    lengths = x.shape or (None,) * len(window)
    space = _slide(call, lengths, _space(call, window), strides)
    return Array(_image(call, lengths[0], space, _channels(call, lengths)))


def _resize(call: Call) -> Array:
    lengths = call.operands[0].shape or (None,) * 4
    return Array((lengths[0], *call.operands[1].integers(), lengths[-1]))


def _scaled(length: int | None, times: int, over: int = 1, plus: int = 0) -> int | None:
    return None if length is None else (length * times + plus) // over


def _depth_and_space(call: Call) -> Array:
    lengths, block = call.operands[0].lengths, call.attributes["block_size"]
    up, down = (block, 1) if call.spec.identity == "DepthToSpace" else (1, block)
    space = tuple(_scaled(length, up, down) for length in _space(call, lengths))
    return Array(_image(call, lengths[0], space, _scaled(_channels(call, lengths), down**2, up**2)))


def _batch_and_space(call: Call) -> Array:
    lengths = call.operands[0].lengths
    blocks, ends = call.operands[1].known_integers(), call.operands[2].known_integers()
    count = product(blocks).at_least
    axes = zip(lengths[1:], blocks, map(sum, zip(ends[::2], ends[1::2], strict=True)), strict=False)
    if call.spec.identity == "SpaceToBatchND":
        changed = [_scaled(lengths[0], count), *(_scaled(n, 1, b, pad) for n, b, pad in axes)]
    else:
        changed = [_scaled(lengths[0], 1, count), *(_scaled(n, b, 1, -cut) for n, b, cut in axes)]
    return Array((*changed, *lengths[len(changed) :]))


def _patches(call: Call) -> Array:
    given, lengths = call.attributes, call.operands[0].lengths
    window, stride, rates = (given[name][1:-1] for name in ("ksizes", "strides", "rates"))
    sliding = Sliding(window, stride, rates, None if given["padding"] == "SAME" else ())
    space = sliding.positions(lengths[1:-1])
    return Array((lengths[0], *space, product((*window, lengths[-1])).exact))


def _cell(call: Call, x: int, state: int, kernels: Sequence[int]) -> Sequence[Array]:
    """The arguments are slots. Every result of a block cell has the shape of its state."""
    rows = call.operands[x].lengths[:-1]
    weights = sum(product(all_known(call.operands[slot].lengths)).at_least for slot in kernels)
    result = Array((*rows, call.operands[state].lengths[-1]), None, product((*rows, weights)))
    return [result] * 7


def _cudnn(call: Call) -> Sequence[Array]:
    x, state = call.operands[:2]
    given = call.attributes
    gates = {"lstm": 4, "gru": 3}.get(given.get("rnn_mode", "lstm"), 1)
    directions = 2 if given.get("direction") == "bidirectional" else 1
    cells, taken, units = all_known((state.lengths[0], x.lengths[-1], state.lengths[-1]))
    inputs = directions * (taken + (cells - directions) * units)
    work = product((*x.lengths[:-1], gates * units, inputs + cells * units))
    return [Array((*x.lengths[:-1], directions * units), None, work), *[Array(state.shape)] * 2]


RULES: dict[str, Rule] = {
    """Conv Conv2D Conv3D DepthwiseConv2dNative QuantizedConv2D _FusedConv2D
    FusedDepthwiseConv2dNative""": _convolution,
    """Conv2DBackpropInput Conv3DBackpropInputV2
    DepthwiseConv2dNativeBackpropInput""": _transposed_convolution,
    "MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D MaxPoolWithArgmax": _pool,
    "ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea": _resize,
    "DepthToSpace SpaceToDepth": _depth_and_space,
    "SpaceToBatchND BatchToSpaceND": _batch_and_space,
    "ExtractImagePatches": _patches,
    "LSTMBlockCell": lambda call: _cell(call, 0, 2, [3]),
    "BlockLSTM BlockLSTMV2": lambda call: _cell(call, 1, 3, [4]),
    "GRUBlockCell": lambda call: _cell(call, 0, 1, [2, 3]),
    "CudnnRNN CudnnRNNV3": _cudnn,
}

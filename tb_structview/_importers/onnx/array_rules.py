"""ONNX's shapes at one batch size, the values of the ops that build masks, and products' work."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tb_structview._arrays import arithmetic, layout, products
from tb_structview._arrays.arithmetic import comparison, rule_of, same_shape
from tb_structview._arrays.array import Array, Call, Rule, all_known, by_type, literal
from tb_structview._arrays.counts import Count, product
from tb_structview._importers.onnx import dialect
from tb_structview._layer_specs import Lengths
from tb_structview._ops import OpKind


def _setting(call: Call, name: str) -> Any:
    """An attribute, its default, or the operand that later opsets have in its place."""
    identity = call.spec.identity
    if name in call.attributes:
        return call.attributes[name]
    left = [n for n in dialect.SETTING_OPERANDS.get(identity, ()) if n not in call.attributes]
    if name in left[: len(call.operands) - 1]:
        return tuple(layout.indices(call.operands[1 + left.index(name)]))
    return dialect.DEFAULTS.get(identity, {}).get(name)


def _kernel(call: Call) -> Array:
    return call.operands[call.spec.kernel_slot or 1]


def _reshape(call: Call) -> Array:
    x, target = call.operands
    keeps = not _setting(call, "allowzero")
    lengths = (x.lengths[i] if n == 0 and keeps else n for i, n in enumerate(target.integers()))
    return layout.reshape(x, tuple(lengths))


def _flatten(call: Call) -> Array:
    lengths, axis = call.operands[0].lengths, _setting(call, "axis")
    return Array((product(lengths[:axis]).exact, product(lengths[axis:]).exact))


def _slice(call: Call) -> Array:
    x, starts = call.operands[0], _setting(call, "starts")
    axes = _setting(call, "axes") or range(len(starts))
    steps = _setting(call, "steps") or [1] * len(starts)
    for axis, *bounds in zip(axes, starts, _setting(call, "ends"), steps, strict=True):
        x = layout.along(x, axis, slice(*bounds))
    return x


def _split(call: Call) -> Sequence[Array]:
    x, axis = call.operands[0], _setting(call, "axis")
    if sizes := _setting(call, "split"):
        return layout.split(x, axis, sizes)
    count = _setting(call, "num_outputs")
    if count is None:  # It is the number of results, which only their lengths show.
        whole, part = all_known((x.lengths[axis], Array(call.stated()).lengths[axis]))
        count = -(-whole // part)
    return layout.split_evenly(x, axis, count)


def _pad(call: Call) -> Array:
    x = call.operands[0]
    axes = _setting(call, "axes") or range(len(x.lengths))
    pads = _setting(call, "pads") or (0,) * 2 * len(axes)
    added = [0] * len(x.lengths)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        added[axis] = before + after
    return layout.pad(x, tuple(None if n != n else n for n in added), (0,) * len(added))


def _resize(call: Call) -> Array:
    if scales := call.attributes.get("scales"):
        pairs = zip(call.operands[0].lengths, scales, strict=True)
        return Array(length and int(length * scale) for length, scale in pairs)
    return Array(call.attributes.get("sizes") or call.operands[-1].integers())


def _depth_and_space(call: Call) -> Array:
    batch, channels, *space = all_known(call.operands[0].lengths)
    block = call.attributes["blocksize"]
    up, down = (block, 1) if call.spec.identity == "DepthToSpace" else (1, block)
    return Array((batch, channels * down**2 // up**2, *(length * up // down for length in space)))


def _reduction(function: arithmetic.Function | None) -> Rule:
    def rule(call: Call) -> Array:
        axis, keeps = _setting(call, "axis"), bool(_setting(call, "keepdims"))
        axes = _setting(call, "axes") if axis is None else [axis]
        every = () if _setting(call, "noop_with_empty_axes") else None
        return arithmetic.reduced(call.operands[0], axes or every, keeps, function)

    return rule


def _triangle(call: Call) -> Array:
    edge = np.ravel(_setting(call, "k"))[0]
    return layout.band(
        call.operands[0], *((edge, np.inf) if _setting(call, "upper") else (-np.inf, edge))
    )


def _divide(call: Call) -> Array:
    """Files state few dtypes. A vector or a scalar of unknown dtype is taken to hold lengths."""
    is_integer = "int" in call.dtype if call.dtype else len(call.operands[0].lengths) < 2
    return arithmetic.elementwise(
        lambda a, b: np.trunc(a / b) if is_integer else a / b, call.operands
    )


def _matmul(call: Call) -> Array:
    given = call.attributes
    kernel = Array((given["K"], given["N"])) if "N" in given else _kernel(call)  # It is packed.
    if kernel.shape is None and (result := call.stated()):  # A logged graph has no weights.
        kernel = Array((result[-1], None) if given.get("transB") else (None, result[-1]))
    return products.matmul(
        call.operands[0], kernel, bool(given.get("transA")), bool(given.get("transB"))
    )


def _positions(call: Call, window: Lengths, transposed: bool = False) -> Lengths:
    given, pads = call.attributes, call.attributes.get("pads", ())
    ends = [a + b for a, b in zip(pads[: len(window)], pads[len(window) :], strict=True)]
    sliding = products.Sliding(
        window,
        given.get("strides", ()),
        given.get("dilations", ()),
        None if given.get("auto_pad", "").startswith("SAME") else ends,
        bool(given.get("ceil_mode")),
    )
    return sliding.positions(call.operands[0].lengths[2:], transposed)


def _convolution(call: Call) -> Array:
    x, kernel = call.operands[0].lengths, _kernel(call).lengths
    if call.spec.identity != "ConvTranspose":
        space = _positions(call, kernel[2:])
        return products.convolved((x[0], kernel[0], *space), (x[0], *space), kernel)
    extra = call.attributes.get("output_padding", (0,) * len(kernel[2:]))
    space = layout.pad(Array(_positions(call, kernel[2:], True)), extra, (0,) * len(extra)).lengths
    channels = product((kernel[1], _setting(call, "group"))).exact
    shape = (x[0], channels, *call.attributes.get("output_shape", space)[-len(space) :])
    return products.convolved(shape, (x[0], *x[2:]), kernel)


def _pool(call: Call) -> Array:
    lengths = call.operands[0].lengths
    if call.spec.identity.startswith("Global"):
        return Array((*lengths[:2], *(1 for _ in lengths[2:])))
    given = call.attributes
    counts = list(_positions(call, given["kernel_shape"]))
    for axis, stride in enumerate(given.get("strides", ()) if given.get("ceil_mode") else ()):
        count, length = counts[axis], lengths[2 + axis]
        before = given["pads"][axis] if "pads" in given else 0
        if count and length and (count - 1) * stride >= before + length:
            counts[axis] = count - 1  # No window starts in the padding at the end.
    return Array((*lengths[:2], *counts))


def _clip(call: Call) -> Array:
    low, high = call.attributes.get("min", -np.inf), call.attributes.get("max", np.inf)
    limit = None if call.operands[1:] else lambda x: np.clip(x, np.ravel(low)[0], np.ravel(high)[0])
    return arithmetic.elementwise(limit, call.operands[:1])


def _top(call: Call) -> Sequence[Array]:
    count = int(np.ravel(_setting(call, "k"))[0])
    return [Array(layout.replaced(call.operands[0].lengths, _setting(call, "axis"), count))] * 2


def _recurrent(call: Call) -> Sequence[Array]:
    x, kernel, recurrent = (operand.lengths for operand in call.operands[:3])
    work = product(x[:2]) * (product(kernel) + product(recurrent))
    directions, _, units = recurrent
    if _setting(call, "layout"):
        return [
            Array((*x[:2], directions, units), None, work),
            *[Array((x[0], directions, units))] * 2,
        ]
    state = (directions, x[1], units)
    return [Array((x[0], *state), None, work), *[Array(state)] * 2]


def _attention(call: Call) -> Array:
    """Only without keys from earlier steps, which are operands after the mask."""
    query, key, value = (operand.lengths for operand in call.operands[:3])
    given = call.attributes
    (width,) = all_known(value[-1:])
    if len(query) == 3:  # The heads are side by side.
        heads = given.get("q_num_heads") or given["num_heads"]
        width = width * heads // given.get("kv_num_heads", heads)
    has_past = any(len(x.shape or ()) == 4 and x.lengths[-1] != key[-2] for x in call.operands[3:])
    work = products.attended(query, key[-2], width) + Count(0, not has_past)
    return Array((*query[:-1], width), None, work)


def _projected_attention(call: Call) -> Array:
    x, kernel = (operand.lengths for operand in call.operands[:2])
    query, _, value = call.attributes.get("qkv_hidden_sizes") or ((kernel[1] or 0) // 3,) * 3
    work = product((*x[:-1], *kernel)) + products.attended((*x[:-1], query), x[1], value)
    return Array((*x[:-1], value), None, work)


def _scanned(call: Call) -> Array:
    return Array(layout.replaced(call.operands[0].lengths, call.attributes["axis"]))


def _loop_result(call: Call) -> Array:
    """A list that a loop writes has one item for each trip."""
    variable = call.source(0)
    written, test = variable.source(1), variable.source(2)
    if written.spec.identity != dialect.SCAN_WRITE:
        return Array(call.operands[0].shape)
    axis = written.attributes.get("axis", 0)
    trips = test.operands[1].integer() if test.spec.kind is OpKind.LESS else None
    return Array(layout.replaced(layout.expand(written.operands[1], [axis]).lengths, axis, trips))


_RULES: dict[str, Rule] = {
    "Shape": lambda call: literal(
        call.operands[0].lengths[_setting(call, "start") : _setting(call, "end")]
    ),
    "Size": lambda call: literal(product(call.operands[0].lengths).exact),
    "ConstantOfShape": lambda call: layout.spread(
        literal(call.attributes["value"].values[0] if "value" in call.attributes else 0),
        call.operands[0].integers(),
    ),
    "Range": lambda call: layout.count_up(*call.operands),
    "Expand": lambda call: layout.spread(
        call.operands[0],
        arithmetic.broadcast([call.operands[0].lengths, call.operands[1].integers()]),
    ),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": lambda call: layout.squeeze(call.operands[0], _setting(call, "axes")),
    "Unsqueeze": lambda call: layout.expand(call.operands[0], _setting(call, "axes")),
    "Transpose": lambda call: layout.transpose(
        call.operands[0], _setting(call, "perm") or range(len(call.operands[0].lengths))[::-1]
    ),
    "Concat": lambda call: layout.concatenate(call.operands, _setting(call, "axis")),
    "Slice": _slice,
    "Split": _split,
    "Tile": lambda call: layout.tile(call.operands[0], call.operands[1].integers()),
    "Pad": _pad,
    "Resize Upsample": _resize,
    "DepthToSpace SpaceToDepth": _depth_and_space,
    "GridSample": lambda call: Array(call.operands[0].lengths[:2] + call.operands[1].lengths[1:-1]),
    dialect.SELECT: lambda call: layout.along(
        call.operands[0], _setting(call, "axis"), _setting(call, "index")
    ),
    "Gather": lambda call: layout.gather(
        call.operands[0], call.operands[1], _setting(call, "axis")
    ),
    "GatherElements": lambda call: Array(call.operands[1].shape),
    "GatherND": lambda call: layout.gather_points(
        call.operands[0], call.operands[1], _setting(call, "batch_dims")
    ),
    "TopK": _top,
    "Clip": _clip,
    "Cast CastLike": lambda call: arithmetic.converted(call.operands[0], call.dtype),
    "DynamicQuantizeLinear": lambda call: [same_shape(call), Array(()), Array(())],
    "Trilu": _triangle,
    "Div": _divide,
    "Mod": rule_of(np.mod),
    "Ceil": rule_of(np.ceil),
    "Reciprocal": rule_of(np.reciprocal),
    "Equal": rule_of(comparison(np.equal)),
    "Not": rule_of(arithmetic.negation),
    "Or": rule_of(arithmetic.disjunction),
    "Mean": rule_of(None),
    "ReduceProd": _reduction(np.prod),
    "CumSum ScatterND ScatterElements Hardmax": same_shape,
    "Einsum": lambda call: products.einsum(call.attributes["equation"], call.operands),
    "com.microsoft::Attention": _projected_attention,
    "Exit": _loop_result,
    dialect.SCAN_READ: _scanned,
    dialect.SCAN_LENGTH: lambda call: literal(call.operands[0].lengths[call.attributes["axis"]]),
}
_BY_TYPE = by_type(_RULES)
_BY_KIND: dict[OpKind, Rule] = {
    OpKind.MATMUL: _matmul,
    OpKind.CONV: _convolution,
    OpKind.POOL: _pool,
    OpKind.CAST: same_shape,
    OpKind.ROTARY: same_shape,
    OpKind.CELL: _recurrent,
    OpKind.ATTENTION: _attention,
}


def rule_for(identity: str, kind: OpKind) -> Rule | None:
    if identity not in _BY_TYPE and identity.startswith(("Reduce", "ArgM")):
        return _reduction(None)
    return _BY_TYPE.get(identity) or _BY_KIND.get(kind)

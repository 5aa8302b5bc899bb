"""The shapes of TensorFlow's ops, for files without `_output_shapes` or with an unknown batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tb_structview._arrays import arithmetic, layout, products
from tb_structview._arrays.arithmetic import comparison, rule_of, same_shape
from tb_structview._arrays.array import Array, Call, Rule, all_known, by_type, literal
from tb_structview._arrays.counts import UNCOUNTED, product
from tb_structview._importers.tensorflow import list_rules, window_rules
from tb_structview._ops import OpKind


def _integer(call: Call, slot: int) -> int:
    return call.operands[slot].known_integers()[0]


def _sized(call: Call, slot: int = 0) -> Array:
    return Array(call.operands[slot].integers())


def _strided_slice(call: Call) -> Array:
    def has(mask: str, position: int) -> bool:
        return bool(call.attributes.get(f"{mask}_mask", 0) >> position & 1)

    items: list[Any] = []
    bounds = zip(*map(layout.indices, call.operands[1:4]), strict=True)
    for i, (begin, end, stride) in enumerate(bounds):
        if has("ellipsis", i) or has("new_axis", i):
            items.append(... if has("ellipsis", i) else None)
        elif has("shrink_axis", i):
            items.append(begin)
        else:
            items.append(
                slice(None if has("begin", i) else begin, None if has("end", i) else end, stride)
            )
    return layout.index(call.operands[0], items)


def _slice(call: Call) -> Array:
    x, begin, size = call.operands
    pairs = zip(layout.indices(begin), layout.indices(size), strict=True)
    part = layout.index(x, [slice(start, None if n == -1 else start + n) for start, n in pairs])
    lengths = zip(size.integers(), part.lengths, strict=True)
    return layout.with_shape(part, (found if n == -1 else n for n, found in lengths))


def _reduction(function: arithmetic.Function | None) -> Rule:
    return lambda call: arithmetic.reduced(
        call.operands[0],
        call.operands[1].known_integers(),
        call.attributes.get("keep_dims", False),
        function,
    )


def _matmul(call: Call) -> Array:
    a, b = (x if x.shape is not None else Array((None, None)) for x in call.operands[:2])
    flips = call.attributes
    return products.matmul(a, b, flips.get("transpose_a", False), flips.get("transpose_b", False))


def _batch_matmul(call: Call) -> Array:
    a, b = call.operands
    flips = call.attributes
    return products.matmul(a, b, flips.get("adj_x", False), flips.get("adj_y", False))


def _sparse_matmul(call: Call) -> Array:
    """It takes one row of products for each value that the sparse matrix holds."""
    _, values, shape, dense = call.operands
    flips = call.attributes
    rows = shape.integers()[flips.get("adjoint_a", False)]
    columns = dense.lengths[not flips.get("adjoint_b", False)]
    return Array((rows, columns), None, product((*(values.shape or (None,)), columns)))


def _one_hot(call: Call) -> Array:
    axis = call.attributes.get("axis", -1)
    lengths = layout.expand(call.operands[0], [axis]).lengths
    return Array(layout.replaced(lengths, axis, call.operands[1].integer()))


def _top_k(call: Call) -> Sequence[Array]:
    count = call.attributes.get("k") or call.operands[1].integer()
    return [Array((*call.operands[0].lengths[:-1], count))] * 2


def _pad(call: Call) -> Array:
    amounts = call.operands[1].integers()
    return layout.pad(call.operands[0], amounts[::2], amounts[1::2])


def _band_part(call: Call) -> Array:
    below, above = (np.inf if n < 0 else n for n in (_integer(call, 1), _integer(call, 2)))
    return layout.band(call.operands[0], -below, above)


def _cumulative_sum(call: Call) -> Array:
    x, is_plain = call.operands[0], not call.attributes
    return Array(x.shape, lambda: np.cumsum(x.values, _integer(call, 1)) if is_plain else np.nan)


def _select_rows(call: Call) -> Array:
    """The first `Select` broadcasts its condition along the last axes, not the first."""
    condition, a, b = call.operands
    if condition.shape is not None and len(condition.shape) == len(a.shape or ()):
        return arithmetic.elementwise(arithmetic.select, call.operands)
    return Array(arithmetic.broadcast([x.shape for x in (a, b) if x.shape is not None]))


def _list_difference(call: Call) -> Array:
    """`tensordot` finds its free axes with this."""
    first, second = (x.known_integers() for x in call.operands)
    return literal([item for item in first if item not in second])


def _divide(call: Call) -> Array:
    """`Div` rounds integers, so only a whole quotient is known without the dtype."""
    return arithmetic.elementwise(lambda a, b: np.where(a % b == 0, a / b, np.nan), call.operands)


def _split_sizes(call: Call) -> Sequence[Array]:
    return layout.split(call.operands[0], _integer(call, 2), call.operands[1].integers())


def _gather(call: Call) -> Array:
    table, positions, *axis = call.operands
    batch_axes = call.attributes.get("batch_dims", 0)
    return layout.gather(table, positions, _integer(call, 2) if axis else batch_axes, batch_axes)


def _broadcast_lengths(call: Call) -> Array:
    return literal(arithmetic.broadcast([x.integers() for x in call.operands]))


def _batch_norm(call: Call) -> Sequence[Array]:
    return [same_shape(call), *[Array(call.operands[1].shape)] * 2]


_RULES: dict[str, Rule] = {
    "Shape ShapeN VariableShape": lambda call: [layout.shape_of(x) for x in call.operands],
    "Size": lambda call: literal(product(call.operands[0].shape or (None,)).exact),
    "Rank": lambda call: literal(len(call.operands[0].lengths)),
    "Fill": lambda call: layout.spread(call.operands[1], call.operands[0].integers()),
    "BroadcastTo": lambda call: layout.spread(call.operands[0], call.operands[1].integers()),
    "BroadcastArgs": _broadcast_lengths,
    "ZerosLike": lambda call: layout.spread(literal(0), call.operands[0].lengths),
    "OnesLike": lambda call: layout.spread(literal(1), call.operands[0].lengths),
    "Range": lambda call: layout.count_up(*call.operands),
    "LinSpace": lambda call: _sized(call, 2),
    "RandomUniformInt StatelessRandomUniformIntV2": _sized,
    "ScatterNd": lambda call: _sized(call, 2),
    "SparseToDense": lambda call: _sized(call, 1),
    "Multinomial": lambda call: Array((call.operands[0].lengths[0], _integer(call, 1))),
    "Reshape": lambda call: layout.reshape(call.operands[0], call.operands[1].integers()),
    "ExpandDims": lambda call: layout.expand(call.operands[0], [_integer(call, 1)]),
    "Squeeze": lambda call: layout.squeeze(call.operands[0], call.attributes.get("squeeze_dims")),
    "Transpose": lambda call: layout.transpose(call.operands[0], call.operands[1].known_integers()),
    "ConcatV2": lambda call: layout.concatenate(call.operands[:-1], _integer(call, -1)),
    "Concat": lambda call: layout.concatenate(call.operands[1:], _integer(call, 0)),
    "Pack": lambda call: layout.stack(call.operands, call.attributes.get("axis", 0)),
    "Unpack": lambda call: layout.unstack(
        call.operands[0], call.attributes.get("axis", 0), call.attributes["num"]
    ),
    "Split": lambda call: layout.split_evenly(
        call.operands[1], _integer(call, 0), call.attributes["num_split"]
    ),
    "SplitV": _split_sizes,
    "StridedSlice": _strided_slice,
    "Slice": _slice,
    "Gather GatherV2": _gather,
    "GatherNd": lambda call: layout.gather_points(call.operands[0], call.operands[1]),
    "Tile": lambda call: layout.tile(call.operands[0], call.operands[1].integers()),
    "Pad PadV2 MirrorPad": _pad,
    "OneHot": _one_hot,
    "TopK TopKV2": _top_k,
    "Where": lambda call: Array((None, len(call.operands[0].lengths))),
    "UnsortedSegmentSum UnsortedSegmentMax": lambda call: Array(
        (call.operands[2].integer(), *call.operands[0].lengths[len(call.operands[1].lengths) :])
    ),
    "SegmentSum SegmentMean SegmentMax SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN": (
        lambda call: Array((None, *call.operands[0].lengths[1:]))
    ),
    "ListDiff": _list_difference,
    "InvertPermutation": lambda call: literal(
        np.argsort(all_known(call.operands[0].integers())).tolist()
    ),
    "MatrixBandPart": _band_part,
    "Cumsum": _cumulative_sum,
    "Select": _select_rows,
    "Div": _divide,
    "FloorDiv": rule_of(np.floor_divide),
    "FloorMod": rule_of(np.mod),
    "Ceil": rule_of(np.ceil),
    "Reciprocal": rule_of(np.reciprocal),
    "Equal": rule_of(comparison(np.equal)),
    "NotEqual": rule_of(comparison(np.not_equal)),
    "LogicalNot": rule_of(arithmetic.negation),
    "LogicalOr": rule_of(arithmetic.disjunction),
    "BitwiseAnd BitwiseOr BitwiseXor Atan2 Complex TruncateDiv Xlog1py Xdivy": rule_of(None),
    "Sum": _reduction(np.sum),
    "Prod": _reduction(np.prod),
    "Max Any": _reduction(np.max),
    "Min All": _reduction(np.min),
    "Mean EuclideanNorm ArgMax ArgMin": _reduction(None),
    "FusedBatchNorm": _batch_norm,
    """Reverse ReverseV2 ReverseSequence Roll Cumprod Tan Atan Asin Acos Sinh Cosh Lgamma Rint Real
    Imag ComplexAbs IsInf Dequantize QuantizeV2 FakeQuantWithMinMaxVars FakeQuantWithMinMaxArgs
    FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantizeV2 QuantizeAndDequantizeV4 Bucketize
    TensorScatterUpdate TensorScatterAdd MatrixSetDiagV3 StringToHashBucketFast AsString
    ReluGrad SigmoidGrad TanhGrad SoftplusGrad EluGrad SqrtGrad RsqrtGrad
    BatchNormWithGlobalNormalization AdjustContrastv2 AdjustHue AdjustSaturation""": same_shape,
    "LookupTableFindV2": lambda call: Array(call.operands[1].lengths + call.operands[2].lengths),
    "MatMul SparseMatMul QuantizedMatMul _FusedMatMul": _matmul,
    "XlaCallModule PartitionedCall StatefulPartitionedCall": lambda _: Array(None, None, UNCOUNTED),
    "BatchMatMul": _batch_matmul,
    "SparseTensorDenseMatMul": _sparse_matmul,
    "Einsum XlaEinsum": lambda call: products.einsum(call.attributes["equation"], call.operands),
}
_BY_TYPE = by_type(_RULES | window_rules.RULES | list_rules.RULES)


def rule_for(identity: str, kind: OpKind) -> Rule | None:
    if kind in (OpKind.UNIFORM_NOISE, OpKind.NORMAL_NOISE):
        return _sized
    return _BY_TYPE.get(identity)

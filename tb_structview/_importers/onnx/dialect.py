"""What ONNX's op types mean. Types of other domains are written "com.microsoft::Gelu"."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tb_structview._dialect import Dialect
from tb_structview._graph import Attribute, OpGraph
from tb_structview._importers.onnx.portable import portable
from tb_structview._ops import OpKind, OpTable, Trait
from tb_structview._portable import OpFacts, PortableOp

if TYPE_CHECKING:
    from tb_structview._arrays.array import Rule

# Types that the importer writes for what a Loop, a Scan or a Gather does.
SELECT, SCAN_LENGTH = "GatherOne", "ScanLength"
SCAN_READ, SCAN_WRITE = "ScanInput", "ScanOutput"


def _microsoft(names: str) -> str:
    return "".join(f" com.microsoft::{name}" for name in names.split())


_KINDS = {
    OpKind.FILL: "ConstantOfShape",
    OpKind.RANGE: "Range",
    OpKind.UNIFORM_NOISE: "RandomUniform",
    OpKind.NORMAL_NOISE: "RandomNormal",
    OpKind.OTHER_NOISE: "Multinomial Bernoulli",
    OpKind.NOISE_LIKE: "RandomUniformLike RandomNormalLike",
    OpKind.SHAPE: "Shape",
    OpKind.SIZE: f"Size {SCAN_LENGTH}",
    OpKind.FILL_LIKE: "EyeLike",
    OpKind.LIST_READ: f"{SCAN_READ} SequenceAt",
    OpKind.LIST_WRITE: f"{SCAN_WRITE} SequenceInsert",
    OpKind.RESHAPE: "Reshape Flatten",
    OpKind.SQUEEZE: "Squeeze",
    OpKind.EXPAND: "Unsqueeze",
    OpKind.CAST: "Cast CastLike QuantizeLinear DequantizeLinear DynamicQuantizeLinear"
    + _microsoft("QuantizeLinear DequantizeLinear"),
    OpKind.TRANSPOSE: "Transpose",
    OpKind.SLICE: f"Slice {SELECT}",
    OpKind.SPLIT: "Split SplitToSequence",
    OpKind.CONCAT: "Concat",
    OpKind.TILE: "Tile",
    OpKind.BROADCAST: "Expand",
    OpKind.PAD: "Pad",
    OpKind.ADD: "Add",
    OpKind.ADD_MANY: "Sum",
    OpKind.SUB: "Sub",
    OpKind.MUL: "Mul",
    OpKind.DIV: "Div",
    OpKind.NEG: "Neg",
    OpKind.ABS: "Abs",
    OpKind.POW: "Pow",
    OpKind.SQRT: "Sqrt",
    OpKind.EXP: "Exp",
    OpKind.LOG: "Log",
    OpKind.ERF: "Erf",
    OpKind.SINUSOID: "Sin Cos",
    OpKind.MAXIMUM: "Max",
    OpKind.MINIMUM: "Min",
    OpKind.CLIP: "Clip",
    OpKind.ROUND: "Round",
    OpKind.FLOOR: "Floor",
    OpKind.SELECT: "Where",
    OpKind.EQUAL: "Equal",
    OpKind.LESS: "Less",
    OpKind.LESS_EQUAL: "LessOrEqual",
    OpKind.GREATER: "Greater",
    OpKind.GREATER_EQUAL: "GreaterOrEqual",
    OpKind.AND: "And",
    OpKind.ELEMENTWISE: "Reciprocal Ceil Sign Not Or Xor Mod IsNaN IsInf Tan Atan Sinh Cosh PRelu",
    OpKind.RELU: "Relu",
    OpKind.SIGMOID: "Sigmoid",
    OpKind.TANH: "Tanh",
    OpKind.SOFTMAX: "Softmax",
    OpKind.LOG_SOFTMAX: "LogSoftmax",
    OpKind.ACTIVATION: "LeakyRelu Elu Selu Celu Gelu Mish Swish HardSigmoid HardSwish Softplus "
    "Softsign ThresholdedRelu" + _microsoft("Gelu QuickGelu"),
    OpKind.MEAN: "ReduceMean",
    OpKind.SUM: "ReduceSum",
    OpKind.SUM_OF_SQUARES: "ReduceSumSquare",
    OpKind.MIN: "ReduceMin",
    OpKind.REDUCE: "ReduceMax ReduceProd ReduceLogSumExp ReduceLogSum",
    OpKind.DEVIATION: "ReduceL1 ReduceL2",
    OpKind.ARGMAX: "ArgMax",
    OpKind.TOP_K: "TopK",
    OpKind.MATMUL: "MatMul Gemm Einsum MatMulInteger QLinearMatMul"
    + _microsoft("FusedMatMul FusedGemm QGemm MatMulNBits MatMulBnb4")
    + _microsoft("DynamicQuantizeMatMul MatMulIntegerToFloat"),
    OpKind.CONV: "Conv ConvTranspose ConvInteger QLinearConv" + _microsoft("FusedConv"),
    OpKind.GATHER: "Gather GatherElements GatherND" + _microsoft("GatherBlockQuantized"),
    OpKind.BATCH_NORM: "BatchNormalization",
    OpKind.NORM: "LayerNormalization RMSNormalization GroupNormalization InstanceNormalization "
    "SimplifiedLayerNormalization LpNormalization LRN"
    + _microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization"),
    OpKind.CELL: "LSTM GRU RNN",
    OpKind.ATTENTION: "Attention" + _microsoft("Attention MultiHeadAttention GroupQueryAttention"),
    OpKind.ROTARY: "RotaryEmbedding" + _microsoft("RotaryEmbedding"),
    OpKind.POOL: "MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool GlobalLpPool",
    OpKind.RESIZE: "Resize Upsample",
    OpKind.DROPOUT: "Dropout",
}
_TRAITS = {
    Trait.COMMUTES: "Add Mul Sum Max Min Mean Equal And Or Xor",
    Trait.PURE: """
        Add Sub Mul Div Neg Pow Sqrt Reciprocal Cast CastLike Concat Reshape Squeeze Unsqueeze
        Transpose Slice Gather GatherElements ConstantOfShape Expand Equal Where Range Shape""",
    Trait.REDRAWN: "RandomUniform RandomNormal RandomUniformLike RandomNormalLike Multinomial "
    "Bernoulli",
    Trait.SIZES_LAST_AXIS: "MatMul Gemm Gather LayerNormalization",
}
_REDUCTIONS = " ".join(
    f"Reduce{name}"
    for name in (
        "Mean",
        "Sum",
        "SumSquare",
        "Min",
        "Max",
        "Prod",
        "LogSumExp",
        "LogSum",
        "L1",
        "L2",
    )
)
# "q" is a quantizer's scale or zero point.
_OPERANDS = {
    "MatMul Einsum" + _microsoft("FusedMatMul"): "input kernel",
    "Gemm Conv ConvTranspose" + _microsoft("FusedGemm FusedConv Attention"): "input kernel bias",
    "MatMulInteger ConvInteger" + _microsoft("MatMulBnb4"): "input kernel q q",
    "QLinearMatMul QLinearConv": "input q q kernel q q q q bias",
    _microsoft("QGemm"): "input q q kernel q q bias q q",
    _microsoft("MatMulNBits"): "input kernel q q q bias",
    _microsoft("DynamicQuantizeMatMul"): "input kernel q q bias",
    _microsoft("MatMulIntegerToFloat"): "input kernel q q q q bias",
    "QuantizeLinear DequantizeLinear" + _microsoft("QuantizeLinear DequantizeLinear"): "input q q",
    "Gather GatherElements GatherND" + _microsoft("GatherBlockQuantized"): "table indices q q",
    "BatchNormalization": "input scale offset mean variance",
    "LayerNormalization RMSNormalization GroupNormalization InstanceNormalization "
    "SimplifiedLayerNormalization": "input scale offset",
    _microsoft("SkipLayerNormalization"): "input skip scale offset bias",
    _microsoft("SkipSimplifiedLayerNormalization"): "input skip scale bias",
    "LSTM GRU RNN": "input kernel recurrent bias lengths state memory peepholes",
    "Attention": "query key value mask",
    _microsoft("MultiHeadAttention"): "query key value bias padding mask",
    _microsoft("GroupQueryAttention"): "query key value",
    "PRelu": "input scale",
    "Reshape Expand": "input shape",
    "ConstantOfShape": "shape",
    "Pow": "input exponent",
    "Div": "input divisor",
    "Tile": "input multiples",
    SCAN_READ: "list index",
    SCAN_WRITE: "list value",
}
# Operands that were attributes in earlier opsets. A constant one is made an attribute again.
_SETTING_OPERANDS = {
    f"{_REDUCTIONS} Squeeze Unsqueeze": "axes",
    "Slice": "starts ends axes steps",
    "Split": "split",
    "Pad": "pads value axes",
    "Clip": "min max",
    "TopK": "k",
    "Dropout": "ratio training_mode",
    "Upsample": "scales",
    "Resize": "roi scales sizes",
    "Trilu": "k",
}
SETTING_OPERANDS = {t: tuple(n.split()) for ts, n in _SETTING_OPERANDS.items() for t in ts.split()}

_DEFAULTS: dict[str, dict[str, Attribute]] = {
    "Gemm": {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0},
    "Conv ConvTranspose ConvInteger QLinearConv MaxPool AveragePool LpPool": {
        "auto_pad": "NOTSET",
        "group": 1,
        "ceil_mode": 0,
        "count_include_pad": 0,
        "storage_order": 0,
    },
    _REDUCTIONS: {"keepdims": 1, "noop_with_empty_axes": 0},
    "ArgMax ArgMin": {"axis": 0, "keepdims": 1, "select_last_index": 0},
    "BatchNormalization InstanceNormalization GroupNormalization": {
        "epsilon": 1e-5,
        "training_mode": 0,
        "spatial": 1,
        "stash_type": 1,
    },
    "LayerNormalization RMSNormalization": {"axis": -1, "epsilon": 1e-5, "stash_type": 1},
    "Softmax LogSoftmax": {"axis": -1},
    "TopK": {"axis": -1, "largest": 1, "sorted": 1},
    "Gather GatherElements Split": {"axis": 0},
    "GatherND": {"batch_dims": 0},
    "Flatten QuantizeLinear DequantizeLinear": {"axis": 1, "block_size": 0, "saturate": 1},
    "Reshape": {"allowzero": 0},
    "Shape": {"start": 0},
    "Cast CastLike": {"saturate": 1, "round_mode": "up"},
    "Pad": {"mode": "constant", "value": 0.0},
    "LeakyRelu": {"alpha": 0.01},
    "Elu Celu ThresholdedRelu Swish": {"alpha": 1.0},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "Gelu": {"approximate": "none"},
    "LSTM GRU RNN": {
        "direction": "forward",
        "layout": 0,
        "input_forget": 0,
        "linear_before_reset": 0,
    },
    "Resize Upsample": {
        "mode": "nearest",
        "coordinate_transformation_mode": "half_pixel",
        "cubic_coeff_a": -0.75,
        "exclude_outside": 0,
        "extrapolation_value": 0.0,
        "nearest_mode": "round_prefer_floor",
        "antialias": 0,
        "keep_aspect_ratio_policy": "stretch",
    },
    "Trilu": {"upper": 1, "k": 0},
    "Mod": {"fmod": 0},
    "CumSum": {"exclusive": 0, "reverse": 0},
    "ScatterND ScatterElements": {"reduction": "none", "axis": 0},
}
DEFAULTS = {name: values for names, values in _DEFAULTS.items() for name in names.split()}
# The value of each entry of a list that has one for each axis.
DEFAULT_ENTRIES = {"strides": 1, "dilations": 1, "steps": 1, "pads": 0, "output_padding": 0}

_WORDS = {
    **{name: name.lower() for name in _KINDS[OpKind.ACTIVATION].split() if "::" not in name},
    **{name: name.lower() for name in ("Relu", "Sigmoid", "Tanh", "Softmax")},
    **{name: name.removeprefix("Reduce") for name in _REDUCTIONS.split()},
    "LeakyRelu": "leaky relu",
    "LogSoftmax": "log softmax",
    "HardSigmoid": "hard sigmoid",
    "HardSwish": "hard swish",
    "com.microsoft::Gelu": "gelu",
    "com.microsoft::QuickGelu": "quick gelu",
    "Sum": "Add",
    "AveragePool": "AvgPool",
    "GlobalAveragePool": "GlobalAvgPool",
    SELECT: "Select",
}
_SETTING_NAMES = {
    "kernel_shape": "window",
    "strides": "stride",
    "dilations": "dilation",
    "group": "groups",
    **dict.fromkeys(("num_heads", "q_num_heads"), "heads"),
    "kv_num_heads": "key_value_heads",
    **dict.fromkeys(("is_causal", "unidirectional"), "causal"),
    "axes": "axis",
    "ratio": "rate",
    "transB": "transposed_kernel",
}
_AUTOMATIC_PADDINGS = {"SAME_UPPER": "same", "SAME_LOWER": "same, lower", "VALID": "valid"}


def padding_of(attributes: Mapping[str, Any]) -> str | tuple[int, ...]:
    """Of a convolution or a pool. Uneven padding lists the starts, then the ends."""
    pads = attributes.get("pads")
    if attributes.get("auto_pad") in _AUTOMATIC_PADDINGS or not isinstance(pads, tuple):
        return _AUTOMATIC_PADDINGS.get(attributes.get("auto_pad", ""), "valid")
    starts = pads[: len(pads) // 2]
    return starts if starts * 2 == pads else pads


class _Onnx(Dialect):
    variable_separator = "."
    tells_frozen = False

    def array_rule(self, identity: str, kind: OpKind) -> "Rule | None":
        from tb_structview._importers.onnx.array_rules import rule_for

        return rule_for(identity, kind)

    def portable(self, facts: OpFacts) -> PortableOp:
        return portable(facts)

    def settings(self, graph: OpGraph, op: int) -> Mapping[str, Attribute]:
        attributes = DEFAULTS.get(graph.types[op], {}) | dict(graph.details.attributes(op))
        settings = {_SETTING_NAMES.get(key, key): value for key, value in attributes.items()}
        if self.spec(graph.types[op]).kind in (OpKind.CONV, OpKind.POOL):
            settings["padding"] = padding_of(attributes)
        if isinstance(window := settings.get("window"), tuple):
            settings.setdefault("stride", (1,) * len(window))  # Elsewhere it is the window.
        if "transposed_kernel" in settings:
            settings["transposed_kernel"] = bool(settings["transposed_kernel"])
        return settings


ONNX = _Onnx("ONNX", OpTable(_KINDS, _TRAITS, _OPERANDS, _WORDS), scope_separator=".")

"""What is known about TorchScript ops."""

import re

from tb_structview._layer_specs import Variant
from tb_structview._names import name_set


def _aten(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


_RECURRENT_SETTINGS = "has_biases num_layers dropout train bidirectional"
_AVERAGE_POOL = "input kernel_size stride padding ceil_mode count_include_pad"
_CREATION = "dtype layout device pin_memory"
# Ops, and the argument names of each of their overloads. A node gives only the count.
_ONE_OUTPUT = {
    "linear": ["input weight bias"],
    "bilinear": ["input1 input2 weight bias"],
    "addmm": ["bias input weight beta alpha"],
    "matmul mm bmm mul": ["input other"],
    "_convolution": [
        "input weight bias stride padding dilation transposed output_padding groups "
        "benchmark deterministic cudnn_enabled" + tail
        for tail in ("", " allow_tf32")
    ],
    "_convolution_mode conv1d conv2d conv3d": ["input weight bias stride padding dilation groups"],
    "embedding": ["weight indices padding_idx scale_grad_by_freq sparse"],
    "batch_norm": ["input weight bias running_mean running_var train momentum eps cudnn_enabled"],
    "instance_norm": [
        "input weight bias running_mean running_var use_input_stats momentum eps cudnn_enabled"
    ],
    "layer_norm": ["input normalized_shape weight bias eps cudnn_enabled"],
    "rms_norm": ["input normalized_shape weight eps"],
    "group_norm": ["input num_groups weight bias eps cudnn_enabled"],
    "prelu": ["input weight"],
    "dropout feature_dropout alpha_dropout": ["input p train"],
    "max_pool1d max_pool2d max_pool3d": ["input kernel_size stride padding dilation ceil_mode"],
    "avg_pool1d": [_AVERAGE_POOL],
    "avg_pool2d avg_pool3d": [f"{_AVERAGE_POOL} divisor_override"],
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d": ["input output_size"],
    "upsample_nearest1d upsample_nearest2d upsample_nearest3d": ["input output_size scale_factors"],
    "upsample_bilinear2d upsample_bicubic2d": ["input output_size align_corners scale_factors"],
    "pad": ["input pad mode value"],
    "scaled_dot_product_attention": [
        "query key value attn_mask dropout_p is_causal scale" + tail for tail in ("", " enable_gqa")
    ],
    "softmax log_softmax cumsum": ["input dim dtype"],
    "relu relu6 silu tanh sigmoid exp log neg abs sqrt t Int": ["input"],
    "gelu": ["input approximate"],
    "leaky_relu": ["input negative_slope"],
    "elu": ["input alpha scale input_scale"],
    "hardtanh clamp": ["input min max"],
    "add sub rsub": ["input other alpha"],
    "div": ["input other", "input other rounding_mode"],
    "pow": ["input exponent"],
    "mean sum": ["input dtype", "input dim keepdim dtype"],
    "masked_fill": ["input mask value"],
    "index_select gather": ["input dim index", "input dim index sparse_grad"],
    "index": ["input indices"],
    "where": ["condition input other"],
    "index_add": ["input dim index source alpha"],
    "scatter scatter_add": ["input dim index src"],
    "scatter_reduce": ["input dim index src reduce include_self"],
    "eq ne lt le gt ge floor_divide remainder": ["input other"],
    "argmax argmin amax amin logsumexp": ["input dim keepdim"],
    "clamp_min": ["input min"],
    "tril triu": ["input diagonal"],
    "roll": ["input shifts dims"],
    "one_hot": ["input num_classes"],
    "softplus": ["input beta threshold"],
    "cat stack": ["tensors dim"],
    "view reshape": ["input size"],
    "expand": ["input size implicit"],
    "repeat": ["input repeats"],
    "zeros ones rand randn": [f"size {_CREATION}"],
    "empty": [f"size {_CREATION} memory_format"],
    "new_zeros new_ones": [f"input size {_CREATION}"],
    "flatten": ["input start_dim end_dim"],
    "unflatten": ["input dim sizes"],
    "permute": ["input dims"],
    "transpose": ["input dim0 dim1"],
    "size squeeze unsqueeze unbind": ["input dim"],
    "select": ["input dim index"],
    "slice": ["input dim start end step"],
    "chunk unsafe_chunk": ["input chunks dim"],
    "split split_with_sizes": ["input split_size dim"],
    "contiguous": ["input memory_format"],
    "einsum": ["equation tensors", "equation tensors path"],
    "_transformer_encoder_layer_fwd": [
        "input embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first "
        "eps norm_weight_1 norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 ffn_bias_1 "
        "ffn_weight_2 ffn_bias_2 mask" + tail
        for tail in ("", " mask_type")
    ],
}
_SEVERAL_OUTPUTS = {
    "lstm gru rnn_tanh rnn_relu": [f"input hx params {_RECURRENT_SETTINGS} batch_first"],
    "lstm_cell": ["input hx w_ih w_hh b_ih b_hh"],
    "embedding_bag": [
        "weight indices offsets scale_grad_by_freq mode sparse per_sample_weights "
        "include_last_offset padding_idx"
    ],
    "topk": ["input k dim largest sorted"],
    "max min": ["input dim keepdim"],
    "_native_multi_head_attention": [
        "query key value embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias mask "
        "need_weights average_attn_weights mask_type"
    ],
}
_ARGUMENT_NAMES = {
    (op, len(names)): names
    for ops, overloads in (_ONE_OUTPUT | _SEVERAL_OUTPUTS).items()
    for op in _aten(ops)
    for names in map(str.split, overloads)
}
_WITH_ONE_OUTPUT = _aten(" ".join(_ONE_OUTPUT))
# A packed sequence selects an overload that has as many arguments as the plain one.
PACKED_ARGUMENT_NAMES = f"input batch_sizes hx params {_RECURRENT_SETTINGS}".split()

# Arguments that choose a device, a kernel or a kind of gradient, or that say "training".
HINTS = frozenset(
    {"benchmark", "deterministic", "cudnn_enabled", "allow_tf32", "memory_format", "implicit"}
    | {"device", "layout", "pin_memory", "sparse", "scale_grad_by_freq", "train"}
    | {"cudnn_enable", "non_blocking", "copy"}
)

PACKERS = frozenset({"prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct"})
UNPACKERS = frozenset({"prim::ListUnpack", "prim::TupleUnpack"})
MEMBER_READERS = UNPACKERS | {"aten::__getitem__"}
# The file holds these ops, but neither the code nor the parameters inside them.
SCRIPTED = frozenset({"prim::If", "prim::Loop", "prim::CallMethod", "prim::CallFunction"})
OPAQUE = SCRIPTED | {"prim::PythonOp"}
SIZE_READERS = _aten(
    "size numel dim zeros_like ones_like empty_like full_like new_zeros new_ones new_empty new_full"
)
# Their results share memory with their first argument, or may. The first release lacked these.
LATER_VIEWS = frozenset({"prim::data"}) | _aten(
    """
    numpy_T mT mH matrix_H adjoint real imag view_as_real view_as_complex movedim moveaxis swapaxes
    swapdims unfold ravel reshape_as broadcast_to linalg_diagonal alias data contiguous atleast_1d
    atleast_2d atleast_3d tensor_split hsplit vsplit dsplit to type_as dropout feature_dropout
    """
)
VIEWS = LATER_VIEWS | _aten(
    """
    view view_as reshape flatten unflatten select slice narrow permute transpose t squeeze
    unsqueeze expand expand_as diagonal detach as_strided chunk split split_with_sizes unbind
    """
)
# With one operand, their result has its shape.
SAME_SHAPE = _aten(
    """
    exp log neg abs sqrt rsqrt square reciprocal sin cos sigmoid tanh relu softplus softmax clamp
    clamp_min clamp_max pow add sub rsub mul div to contiguous clone detach
    """
)
SPLITS = _aten("chunk split split_with_sizes")
RESHAPES = _aten("view reshape expand")
FILLS = _aten("zeros ones empty rand randn new_zeros new_ones")
COMPARISONS = _aten("eq ne lt le gt ge logical_not bitwise_not")
# Arguments that are never trained.
STATE_ARGUMENTS = name_set("running_mean running_var index indices condition mask attn_mask")

SPATIAL_RANKS = {
    f"aten::{stem}{rank}d": rank
    for stem in ("conv", "conv_transpose", "max_pool", "avg_pool", "adaptive_avg_pool")
    for rank in (1, 2, 3)
}
PER_AXIS_ARGUMENTS = name_set("kernel_size stride padding output_padding dilation output_size")

TRANSPOSED_CONVOLUTIONS = _aten("conv_transpose1d conv_transpose2d conv_transpose3d")
CONVOLUTIONS = _aten("_convolution _convolution_mode conv1d conv2d conv3d")
BARE_PRODUCTS = _aten("addmm matmul mm")  # Either side may be the weight, or neither.
MATRIX_PRODUCTS = BARE_PRODUCTS | _aten("linear")
EMBEDDINGS = _aten("embedding embedding_bag")
ATTENTION = "aten::scaled_dot_product_attention"
FUSED_ATTENTION = "aten::_native_multi_head_attention"
FUSED_ENCODER_LAYER = "aten::_transformer_encoder_layer_fwd"
NORMALIZATIONS = {
    "aten::batch_norm": Variant.BATCH_NORM,
    "aten::instance_norm": Variant.INSTANCE_NORM,
    "aten::group_norm": Variant.GROUP_NORM,
    "aten::layer_norm": Variant.LAYER_NORM,
    "aten::rms_norm": Variant.RMS_NORM,
}
CELLS = {
    "aten::lstm": Variant.LSTM,
    "aten::gru": Variant.GRU,
    "aten::rnn_tanh": Variant.RNN,
    "aten::rnn_relu": Variant.RNN,
}
PLAIN_VARIANTS = {
    "aten::add": Variant.BIAS,
    "aten::mul": Variant.SCALE,
    "aten::cat": Variant.LEARNED_VALUE,
    "aten::prelu": Variant.PRELU,
}

# By their numbers in TorchScript.
_DTYPE_NAMES = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128"
DTYPES = dict(enumerate(_DTYPE_NAMES.split())) | {11: "bool", 15: "bfloat16"}

_IN_PLACE = re.compile(r"(aten::.*[^_])_")


def without_mutation(op: str) -> str:
    """aten::relu for aten::relu_, which computes the same."""
    in_place = _IN_PLACE.fullmatch(op)
    return in_place[1] if in_place else op


def has_one_output(op: str) -> bool:
    return without_mutation(op) in _WITH_ONE_OUTPUT


def argument_names(op: str, count: int) -> list[str]:
    return _ARGUMENT_NAMES.get((op, count)) or [f"argument_{index}" for index in range(count)]

"""What PyTorch's op types mean."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tb_structview._dialect import Dialect
from tb_structview._graph import Attribute, OpGraph
from tb_structview._importers.pytorch import recorded_ops
from tb_structview._importers.pytorch.portable import portable
from tb_structview._names import name_set
from tb_structview._ops import OpKind, OpTable, Trait
from tb_structview._portable import OpFacts, PortableOp

if TYPE_CHECKING:
    from tb_structview._arrays.array import Rule


def _aten(names: str) -> str:
    return " ".join(f"aten::{name}" for name in names.split())


def _ranks(*stems: str) -> str:
    return " ".join(f"{stem}{rank}d" for stem in stems for rank in (1, 2, 3))


# Fingerprints of `add_graph` files depend on which types are copies, shape readers or reductions.
_KINDS = {
    OpKind.FILL: "zeros ones full empty",
    OpKind.RANGE: "arange",
    OpKind.UNIFORM_NOISE: "rand",
    OpKind.NORMAL_NOISE: "randn",
    OpKind.SIZE: "size dim numel",
    OpKind.FILL_LIKE: """
        zeros_like ones_like empty_like full_like new_zeros new_ones new_empty new_full""",
    OpKind.NOISE_LIKE: "randn_like rand_like",
    OpKind.COPY: "detach contiguous clone alias",
    OpKind.RESHAPE: "view reshape flatten unflatten view_as reshape_as _unsafe_view",
    OpKind.SQUEEZE: "squeeze",
    OpKind.EXPAND: "unsqueeze",
    OpKind.CAST: "to type_as _to_copy",
    OpKind.TRANSPOSE: "t transpose permute",
    OpKind.SLICE: "select slice narrow",
    OpKind.SPLIT: "unbind split split_with_sizes chunk unsafe_chunk",
    OpKind.CONCAT: "cat concat",
    OpKind.STACK: "stack",
    OpKind.TILE: "repeat repeat_interleave",
    OpKind.BROADCAST: "expand expand_as",
    OpKind.PAD: "pad constant_pad_nd",
    OpKind.ADD: "add",
    OpKind.SUB: "sub rsub",
    OpKind.MUL: "mul",
    OpKind.DIV: "div",
    OpKind.NEG: "neg",
    OpKind.ABS: "abs",
    OpKind.POW: "pow",
    OpKind.SQUARE: "square",
    OpKind.SQRT: "sqrt",
    OpKind.RSQRT: "rsqrt",
    OpKind.EXP: "exp",
    OpKind.LOG: "log",
    OpKind.LOG1P: "log1p",
    OpKind.ERF: "erf erfc",
    OpKind.SINUSOID: "sin cos",
    OpKind.MAXIMUM: "maximum",
    OpKind.MINIMUM: "minimum",
    OpKind.CLIP: "clamp clamp_min clamp_max",
    OpKind.SELECT: "where masked_fill",
    OpKind.EQUAL: "eq ne",
    OpKind.LESS: "lt",
    OpKind.LESS_EQUAL: "le",
    OpKind.GREATER: "gt",
    OpKind.GREATER_EQUAL: "ge",
    OpKind.AND: "logical_and bitwise_and __and__",
    OpKind.RELU: "relu",
    OpKind.SIGMOID: "sigmoid",
    OpKind.TANH: "tanh",
    OpKind.SOFTMAX: "softmax",
    OpKind.LOG_SOFTMAX: "log_softmax",
    OpKind.ACTIVATION: """
        relu6 leaky_relu elu gelu silu hardswish softplus selu mish hardtanh hardsigmoid""",
    OpKind.MEAN: "mean",
    OpKind.SUM: "sum",
    OpKind.DEVIATION: "std var norm linalg_vector_norm",
    OpKind.ARGMAX: "argmax",
    OpKind.TOP_K: "topk",
    OpKind.MATMUL: "matmul mm bmm addmm baddbmm linear einsum",
    OpKind.CONV: "_convolution _convolution_mode " + _ranks("conv", "conv_transpose"),
    OpKind.GATHER: "embedding embedding_bag index index_select gather",
    OpKind.BATCH_NORM: "batch_norm",
    OpKind.NORM: "layer_norm rms_norm group_norm instance_norm",
    OpKind.CELL: "lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell",
    OpKind.ATTENTION: "scaled_dot_product_attention _native_multi_head_attention",
    OpKind.POOL: _ranks("max_pool", "avg_pool", "adaptive_avg_pool", "adaptive_max_pool"),
    OpKind.RESIZE: "upsample_bilinear2d upsample_bicubic2d " + _ranks("upsample_nearest"),
    OpKind.DROPOUT: "dropout feature_dropout alpha_dropout",
}
# Only recordings have these.
_RECORDED_KINDS = {
    OpKind.SIZE: _aten("sym_size sym_numel"),
    OpKind.MATMUL: _aten("_grouped_mm"),
    OpKind.CONV: _aten("convolution"),
}
_RECORDED_WORDS = {
    recorded_ops.CONSTANT: "constant",
    recorded_ops.DISTRIBUTION: "distribution",
    recorded_ops.TO_PYTHON: "read by Python",
    recorded_ops.FROM_PYTHON: "made by Python",
}
_TRAITS = {
    Trait.COMMUTES: "add mul maximum minimum",
    Trait.SIZES_LAST_AXIS: "linear addmm embedding _transformer_encoder_layer_fwd",
}
_WORDS = {
    "leaky_relu": "leaky relu",
    "log_softmax": "log softmax",
    "silu": "swish",
    "hardswish": "hard swish",
    "hardtanh": "hard tanh",
    "hardsigmoid": "hard sigmoid",
    "cat": "Concat",
    "to": "Cast",
    "_grouped_mm": "grouped MatMul",
}
_SETTING_NAMES = {
    "kernel_size": "window",
    "dim": "axis",
    "is_causal": "causal",
    "attn_mask": "mask",
    "eps": "epsilon",
    "train": "training",
    "dropout_p": "rate",
    "dropout": "rate",
    "other": "constant",  # The number in `x * 30`.
}
_SIZE_NAMES = name_set("""
    end in_channels in_features length normalized_shape num_features repeats shape size sizes
    split_size split_sizes start weight_shape
""")


class _PyTorch(Dialect):
    size_names = _SIZE_NAMES
    gradient_stops = frozenset({"aten::detach"})

    def array_rule(self, identity: str, kind: OpKind) -> "Rule | None":
        from tb_structview._importers.pytorch.array_rules import RULES

        return RULES.get(identity)

    def portable(self, facts: OpFacts) -> PortableOp:
        return portable(facts)

    def settings(self, graph: OpGraph, op: int) -> Mapping[str, Attribute]:
        is_dropout = self.spec(graph.types[op]).kind is OpKind.DROPOUT
        names = _SETTING_NAMES | {"p": "rate"} if is_dropout else _SETTING_NAMES
        found = {names.get(key, key): value for key, value in graph.details.attributes(op).items()}
        # Without stored statistics, a norm takes the batch's in evaluation too.
        return found | {"training": True} if found.get("running_mean", 0) is None else found

    def commutes(self, graph: OpGraph, op: int) -> bool:
        """`add` is a + alpha * b."""
        return graph.types[op] != "aten::add" or graph.details.attributes(op).get("alpha") == 1


def _table(*more_kinds: Mapping[OpKind, str]) -> OpTable:
    kinds = {kind: _aten(names) for kind, names in _KINDS.items()}
    kinds[OpKind.ASSIGN] = recorded_ops.ASSIGN
    for kind, names in (pair for more in more_kinds for pair in more.items()):
        kinds[kind] = f"{kinds.get(kind, '')} {names}"
    return OpTable(
        kinds=kinds,
        traits={trait: _aten(names) for trait, names in _TRAITS.items()},
        operands={
            _aten("matmul"): "input kernel",
            _aten("scaled_dot_product_attention"): "query key value mask",
        },
        words={_aten(name): word for name, word in _WORDS.items()} | _RECORDED_WORDS,
    )


# The three ways to get a graph give different ops for one model, so they cannot be compared op by
# op: `add_graph` reads sizes with ops of its own, and libraries take other paths under export.
PYTORCH = _PyTorch("PyTorch", _table(), scope_separator=".")
PYTORCH.tells_frozen = False
CAPTURED = _PyTorch("PyTorch capture", _table(_RECORDED_KINDS), scope_separator=".")
EXPORTED = _PyTorch("PyTorch export", CAPTURED.table, scope_separator=".")

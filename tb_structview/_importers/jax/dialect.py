"""What the ops of a JAX recording mean."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tb_structview._dialect import Dialect, NamingHabits
from tb_structview._graph import Attribute, OpGraph
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._importers.jax.layers import padding_of
from tb_structview._importers.jax.portable import pool_channel_axis, portable
from tb_structview._names import name_set
from tb_structview._ops import OpKind, OpTable, Trait
from tb_structview._portable import OpFacts, PortableOp

if TYPE_CHECKING:
    from tb_structview._arrays.array import Rule

_KINDS = {
    OpKind.FILL: "scan_results",
    OpKind.RANGE: "iota",
    OpKind.UNIFORM_NOISE: "uniform",
    OpKind.NORMAL_NOISE: "normal",
    OpKind.OTHER_NOISE: "bernoulli truncated_normal gumbel randint random_bits",
    OpKind.SIZE: ops.FIRST_LENGTH,
    OpKind.COPY: "stop_gradient",
    OpKind.LIST_READ: ops.SCAN_READ,
    OpKind.LIST_WRITE: ops.SCAN_WRITE,
    OpKind.RESHAPE: "reshape",
    OpKind.SQUEEZE: f"squeeze {ops.SCAN_WEIGHT}",
    OpKind.EXPAND: "expand_dims",
    OpKind.CAST: "convert_element_type",
    OpKind.BITCAST: "bitcast_convert_type",
    OpKind.TRANSPOSE: "transpose",
    OpKind.SLICE: "slice dynamic_slice",
    OpKind.SPLIT: "split",
    OpKind.UNSTACK: "unstack",
    OpKind.CONCAT: "concatenate",
    OpKind.STACK: "stack",
    OpKind.TILE: "tile",
    OpKind.BROADCAST: "broadcast",
    OpKind.PAD: "pad",
    OpKind.ADD: "add add_any",
    OpKind.ERF: "erf erfc",
    OpKind.SINUSOID: "sin cos",
    OpKind.MAXIMUM: "max",
    OpKind.MINIMUM: "min",
    OpKind.SELECT: "where",
    OpKind.EQUAL: "eq ne",
    OpKind.LESS: "lt",
    OpKind.LESS_EQUAL: "le",
    OpKind.GREATER: "gt",
    OpKind.GREATER_EQUAL: "ge",
    OpKind.ELEMENTWISE: "or not xor rem sign ceil expm1 clamp is_finite select_n",
    OpKind.SIGMOID: "logistic",
    OpKind.ACTIVATION: "relu6 silu gelu gelu_tanh leaky_relu elu softplus",
    OpKind.MEAN: "reduce_mean",
    OpKind.SUM: "reduce_sum",
    OpKind.MIN: "reduce_min",
    OpKind.REDUCE: "reduce_max reduce_prod reduce_and reduce_or",
    OpKind.MATMUL: "dot_general",
    OpKind.CONV: "conv_general_dilated",
    OpKind.GATHER: "take gather",
    OpKind.NORM: "layer_norm rms_norm group_norm",
    OpKind.POOL: "reduce_window_max reduce_window_mean reduce_window_sum reduce_window_min",
    **{
        OpKind[name.upper()]: name
        for name in name_set("""
            sub mul div neg abs pow square sqrt rsqrt exp log log1p round floor and relu tanh
            softmax log_softmax argmax top_k batch_norm dropout assign""")
    },
}
_WORDS = {
    "dot_general": "matmul",
    "conv_general_dilated": "conv",
    "convert_element_type": "cast",
    "concatenate": "Concat",
    "logistic": "sigmoid",
    "silu": "swish",
    "gelu_tanh": "gelu",
    "leaky_relu": "leaky relu",
    "log_softmax": "log softmax",
    "reduce_window_max": "max_pool",
    "reduce_window_mean": "avg_pool",
    "reduce_window_sum": "sum_pool",
    "reduce_window_min": "min_pool",
    "rev": "reverse",
    "iota": "arange",
    **{f"reduce_{word}": word for word in ("mean", "sum", "min", "max", "prod")},
}
_SETTING_NAMES = {"axes": "axis", "dimension": "axis", "dimensions": "axis"}
_WINDOW_NAMES = {
    "window_dimensions": "window",
    "window_strides": "stride",
    "window_dilation": "dilation",
}
_CONV_NAMES = {
    "window_strides": "stride",
    "rhs_dilation": "dilation",
    "feature_group_count": "groups",
}


class _Jax(Dialect):
    size_names = name_set("shape new_sizes sizes slice_sizes ranges")
    naming = NamingHabits(loop_functions=frozenset({"scan", "while"}))
    stack_readers = frozenset({ops.SCAN_WEIGHT})
    gradient_stops = frozenset({"stop_gradient"})

    def array_rule(self, identity: str, kind: OpKind) -> "Rule | None":
        from tb_structview._importers.jax.array_rules import RULES

        return RULES.get(identity)

    def portable(self, facts: OpFacts) -> PortableOp:
        return portable(facts)

    def settings(self, graph: OpGraph, op: int) -> Mapping[str, Attribute]:
        kind = self.spec(graph.types[op]).kind
        given: dict[str, Any] = dict(graph.details.attributes(op))
        try:
            if kind is OpKind.CONV:
                given["padding"] = padding_of(given["padding"])
                return {_CONV_NAMES.get(key, key): value for key, value in given.items()}
            if kind is OpKind.POOL and (channel := pool_channel_axis(given)) is not None:
                space = slice(1, -1) if channel < 0 else slice(2, None)
                own = {new: given.pop(old)[space] for old, new in _WINDOW_NAMES.items()}
                return (
                    given
                    | own
                    | {"padding": padding_of(given["padding"][space]), "channel_axis": channel}
                )
        except (LookupError, TypeError):  # The file is damaged, or a length follows the batch.
            return graph.details.attributes(op)
        return {_SETTING_NAMES.get(key, key): value for key, value in given.items()}


JAX = _Jax(
    "JAX",
    OpTable(
        kinds=_KINDS,
        traits={
            Trait.COMMUTES: "add add_any mul max min and or eq ne",
            Trait.REDRAWN: f"""uniform normal bernoulli truncated_normal gumbel randint random_bits
                dropout {ops.SCAN_WEIGHT}""",
        },
        operands={
            "dot_general conv_general_dilated": "input kernel",
            "take gather": "table indices",
        },
        words=_WORDS,
    ),
)

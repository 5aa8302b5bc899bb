"""What the classes in Keras JSON mean: its layers, `keras.ops`, and tf-keras' TensorFlow calls."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from tb_structview._dialect import Dialect
from tb_structview._graph import Attribute, OpGraph
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.portable import portable
from tb_structview._layer_specs import activation_word
from tb_structview._ops import OpKind, OpTable, Trait
from tb_structview._portable import OpFacts, PortableOp

if TYPE_CHECKING:
    from tb_structview._arrays.array import Rule


def _all(*families: Iterable[str]) -> str:
    return " ".join(name for family in families for name in family)


_KINDS = {
    OpKind.SHAPE: "Shape",
    OpKind.SIZE: "Size",
    OpKind.FILL_LIKE: "ZerosLike OnesLike",
    OpKind.COPY: "StopGradient",
    OpKind.RESHAPE: "Reshape Flatten EachTimeStep AllTimeSteps tf.reshape",
    OpKind.SQUEEZE: "Squeeze tf.compat.v1.squeeze",
    OpKind.EXPAND: "ExpandDims tf.expand_dims",
    OpKind.CAST: "Cast tf.cast",
    OpKind.TRANSPOSE: "Permute Transpose tf.compat.v1.transpose",
    OpKind.SLICE: "GetItem Slice tf.__operators__.getitem",
    OpKind.SPLIT: "Split Unstack tf.split tf.unstack",
    OpKind.CONCAT: "Concatenate tf.concat",
    OpKind.STACK: "Stack tf.stack",
    OpKind.TILE: "Tile RepeatVector tf.tile",
    OpKind.BROADCAST: "BroadcastTo",
    OpKind.PAD: _all(catalog.PADDINGS, ["Pad"]),
    OpKind.ADD: "Add tf.__operators__.add tf.math.add",
    OpKind.SUB: "Subtract tf.math.subtract",
    OpKind.MUL: "Multiply tf.math.multiply",
    OpKind.DIV: "Divide TrueDivide tf.math.truediv",
    OpKind.MAXIMUM: "Maximum",
    OpKind.MINIMUM: "Minimum",
    OpKind.RELU: "Relu",
    OpKind.SIGMOID: "Sigmoid",
    OpKind.TANH: "Tanh",
    OpKind.SOFTMAX: "Softmax",
    OpKind.LOG_SOFTMAX: "LogSoftmax",
    OpKind.ACTIVATION: """
        Activation ReLU LeakyReLU ELU Relu6 LeakyRelu Elu Selu Gelu Silu Softplus Softsign""",
    OpKind.MEAN: "Mean tf.math.reduce_mean",
    OpKind.SUM: "Sum tf.math.reduce_sum",
    OpKind.MATMUL: _all(catalog.DENSE, ["Dot Matmul Einsum tf.linalg.matmul"]),
    OpKind.CONV: _all(catalog.ALL_CONVOLUTIONS),
    OpKind.GATHER: "Embedding ReversibleEmbedding",
    OpKind.BATCH_NORM: "BatchNormalization",
    OpKind.NORM: "LayerNormalization GroupNormalization RMSNormalization UnitNormalization",
    OpKind.CELL: _all(
        catalog.GATE_COUNTS,
        catalog.CONVOLUTIONAL_LSTMS,
        catalog.CUDNN_LAYERS,
        ["RNN", "Bidirectional"],
    ),
    OpKind.ATTENTION: _all(catalog.ATTENTIONS, ["Attention", "AdditiveAttention"]),
    OpKind.POOL: _all(catalog.POOLS, catalog.GLOBAL_POOLS, catalog.ADAPTIVE_POOLS),
    OpKind.RESIZE: _all(catalog.UPSAMPLINGS, ["Resizing"]),
    OpKind.DROPOUT: """
        Dropout AlphaDropout GaussianDropout SpatialDropout1D SpatialDropout2D SpatialDropout3D""",
}
_COMMUTING = """
    Add Multiply Average Maximum Minimum Equal NotEqual LogicalAnd LogicalOr BitwiseAnd BitwiseOr
    BitwiseXor"""
_WORDS = {
    "LeakyReLU": "leaky relu",
    "LeakyRelu": "leaky relu",
    "LogSoftmax": "log softmax",
    "Concatenate": "Concat",
}
_SETTING_NAMES = {
    "pool_size": "window",
    "kernel_size": "window",
    "strides": "stride",
    "call.use_causal_mask": "causal",
    "dilation_rate": "dilation",
    "call.training": "training",
}


class _Keras(Dialect):
    size_names = frozenset({"shape", "newshape", "target_shape"})
    gradient_stops = frozenset({"StopGradient"})

    def array_rule(self, identity: str, kind: OpKind) -> "Rule | None":
        from tb_structview._importers.keras.array_rules import rule_for

        return rule_for(identity, kind)

    def portable(self, facts: OpFacts) -> PortableOp:
        return portable(facts)

    def settings(self, graph: OpGraph, op: int) -> Mapping[str, Attribute]:
        attributes = graph.details.attributes(op).items()
        return {_SETTING_NAMES.get(key, key): value for key, value in attributes}

    def activation(self, graph: OpGraph, op: int) -> str:
        attributes = graph.details.attributes(op)
        if graph.types[op] == "ReLU":
            if attributes.get("threshold"):
                return "thresholded relu"
            if attributes.get("negative_slope"):
                return "leaky relu"
            if (top := attributes.get("max_value")) is not None:
                return "relu6" if top == 6 else "clipped relu"
        return activation_word(str(attributes.get("activation") or super().activation(graph, op)))


KERAS = _Keras(
    "Keras JSON",
    OpTable(
        _KINDS,
        {Trait.COMMUTES: _COMMUTING},
        words=_WORDS,
        operands={"Attention": "query value key"},
    ),
)

"""TensorFlow's layouts and naming habits."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from tb_structview._dialect import Dialect, NamingHabits, Spelling
from tb_structview._graph import Attribute, OpGraph, Shape
from tb_structview._importers.tensorflow.ops import OPS
from tb_structview._importers.tensorflow.portable import portable
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant
from tb_structview._names import name_set, without_suffix
from tb_structview._ops import OpKind, OpSpec, Trait
from tb_structview._portable import OpFacts, PortableOp

if TYPE_CHECKING:
    from tb_structview._arrays.array import Rule

_GRADIENT_TYPE = re.compile(r".*Grad(V\d)?")
_OPTIMIZER_TYPE = re.compile(r"(?:Resource)?(?:Sparse)?Apply(.*?)(?:V2)?")
_REDRAWN_TYPE = re.compile(r"Random|Multinomial|TruncatedNormal|CandidateSampler|PyFunc")
_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients(?:_\d+)?|gradient_tape)/")
_REPLICA_SCOPE = re.compile(r"(?:^|/)replica_([1-9]\d*)/")
_OPTIMIZER_NAMES = {
    name.lower(): name
    for name in [
        *("Adam", "AdamW", "Adamax", "Adadelta", "Adagrad", "Adafactor", "Nadam"),
        *("RMSprop", "SGD", "Ftrl", "Lion", "Lamb", "Muon", "ScheduleFreeAdamW", "Momentum"),
    ]
} | {"gradientdescent": "SGD", "kerasmomentum": "Momentum"}

_PER_AXIS = {"ksize": "window", "strides": "stride", "dilations": "dilation"}
_RENAMED = {
    "is_training": "training",
    "transpose_b": "transposed_kernel",
    "adj_y": "transposed_kernel",
}
_DEFAULT_EPSILON = 1e-4  # FusedBatchNorm's.
_CONVOLUTIONS = {
    "DepthwiseConv2dNative": Variant.DEPTHWISE,
    "FusedDepthwiseConv2dNative": Variant.DEPTHWISE,
    "Conv2DBackpropInput": Variant.TRANSPOSED,
    "Conv3DBackpropInputV2": Variant.TRANSPOSED,
}
# Each cell, and how many gates its largest kernel holds side by side.
_CELLS = {
    **dict.fromkeys(("LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"), (Variant.LSTM, 4)),
    "GRUBlockCell": (Variant.GRU, 2),
}
_CUDNN_CELLS: dict[Attribute, Variant] = {None: Variant.LSTM, "gru": Variant.GRU}
_GATHER_AXIS_SLOT = 2


class _TensorFlow(Dialect):
    positional_options = frozenset({"seed2"})
    layer_parts = frozenset({"gates", "candidate"})  # Of a GRUCell.
    size_names = name_set("begin depth end multiples num num_split shape size sizes")
    gradient_stops = frozenset({"StopGradient", "PreventGradient"})
    naming = NamingHabits(
        op_names=name_set("truediv matmul stack where clipbyvalue floordiv input output x"),
        helper_scopes=name_set("""
            clipbyvalue moments tensordot einsum lnormalize batchnorm sequencemask norm truediv
            tensorarrayunstack tensorarraystack tensorarraywrite tensorarrayvwrite tensorarrayvread
            tensorarrayvstack embeddinglookup zeros ones repeat while cond gelu silu swish mish
            hardswish hardsigmoid"""),
        region_scopes=name_set(
            "while cond case switch_case body then else PartitionedCall StatefulPartitionedCall"
        ),
        loop_functions=name_set("scan map foldl foldr"),
    )

    def describe(self, identity: str) -> OpSpec:
        spec = super().describe(identity)
        if step := _OPTIMIZER_TYPE.fullmatch(identity):
            word = _OPTIMIZER_NAMES.get(step[1].lower(), step[1])
            return replace(spec, kind=OpKind.OPTIMIZER_STEP, word=word)
        if _GRADIENT_TYPE.fullmatch(identity):
            return replace(spec, kind=OpKind.GRADIENT)
        return replace(spec, traits=Trait.REDRAWN) if _REDRAWN_TYPE.search(identity) else spec

    def array_rule(self, identity: str, kind: OpKind) -> "Rule | None":
        from tb_structview._importers.tensorflow.array_rules import rule_for

        return rule_for(identity, kind)

    def portable(self, facts: OpFacts) -> PortableOp:
        return portable(facts)

    def settings(self, graph: OpGraph, op: int) -> Mapping[str, Attribute]:
        attributes = graph.details.attributes(op)
        channels_first = str(attributes.get("data_format", "")).startswith(("NC", "CHANNELS_F"))
        kind = self.spec(graph.types[op]).kind
        settings: dict[str, Attribute] = {}
        if kind is OpKind.BATCH_NORM:
            settings["epsilon"] = _DEFAULT_EPSILON
        for name, value in attributes.items():
            if name in _PER_AXIS and kind in (OpKind.CONV, OpKind.POOL) and type(value) is tuple:
                # It has an entry for the batch and one for the channels.
                settings[_PER_AXIS[name]] = value[2:] if channels_first else value[1:-1]
            elif name == "new_axis_mask" and isinstance(value, int):
                settings["adds_first_axis"] = bool(value & 1)
            elif name == "fused_ops" and type(value) is tuple and value[1:]:  # (BiasAdd, Relu)
                settings["activation"] = self.spec(str(value[-1])).word.lower()
            elif name == "padding" and isinstance(value, str):
                settings[name] = value.lower()
            else:
                settings[_RENAMED.get(name, name)] = value
        return settings

    def layer(self, graph: OpGraph, op: int, kernel: Shape | None) -> LayerSpec | None:
        spec = self.spec(graph.types[op])
        if spec.kind is OpKind.CONV:
            return self._convolution(graph, op, kernel)
        if spec.kind is not OpKind.CELL:
            return None
        if spec.identity in _CELLS and kernel and kernel[-1]:
            cell, gates = _CELLS[spec.identity]
            return LayerSpec(LayerKind.RECURRENT, cell, units=kernel[-1] // gates)
        cell = _CUDNN_CELLS.get(graph.details.attributes(op).get("rnn_mode"), Variant.RNN)
        cell = _CELLS[spec.identity][0] if spec.identity in _CELLS else cell
        return LayerSpec(LayerKind.RECURRENT, cell, units=(graph.details.shape(op) or (None,))[-1])

    def _convolution(self, graph: OpGraph, op: int, kernel: Shape | None) -> LayerSpec:
        """A kernel is (*window, in, out). A transposed one has the last two the other way."""
        variant = _CONVOLUTIONS.get(graph.types[op], Variant.CONV)
        settings = self.settings(graph, op)
        stride, padding = _lengths(settings.get("stride")), settings.get("padding")
        spec = LayerSpec(
            LayerKind.CONVOLUTION,
            variant,
            stride=stride,
            dilation=_lengths(settings.get("dilation")) or (stride and (1,) * len(stride)),
            padding=padding if padding in ("same", "valid") else None,
        )
        if not kernel or len(kernel) < 3:
            return spec
        taken, units = kernel[-2:]
        groups = None
        if variant is Variant.TRANSPOSED:
            units = taken
        elif variant is Variant.DEPTHWISE:
            units = taken * units if taken and units else units
        elif taken and graph.inputs[op] and (source := graph.details.shape(*graph.operands(op)[0])):
            channels = source[1 if str(settings.get("data_format")).startswith("NC") else -1]
            groups = channels and channels // taken
        return replace(spec, kernel=kernel[:-2], units=units, groups=groups or None)

    def commutes(self, graph: OpGraph, op: int) -> bool:
        return graph.types[op] not in ("Add", "AddV2") or graph.details.dtype(op) != "string"

    def takes_one_element(self, graph: OpGraph, op: int) -> bool:
        return graph.details.attributes(op) == {"shrink_axis_mask": 1}

    def respell(self, spelling: Spelling, constants: Mapping[int, object]) -> Spelling:
        """A lookup along the first axis is one op, whether it reads a variable or a constant."""
        attributes = tuple(item for item in spelling.attributes if item[0] != "dtype")
        on_first_axis = constants.get(_GATHER_AXIS_SLOT) == (0,)
        if spelling.identity == "Gather" or (
            spelling.identity == "GatherV2" and on_first_axis and not attributes
        ):
            return Spelling("Gather", attributes, _GATHER_AXIS_SLOT if on_first_axis else None)
        return spelling

    def named_gradients(self, graph: OpGraph) -> list[set[int]]:
        scopes: dict[str, list[int]] = defaultdict(list)
        scope = ""
        for op, name in enumerate(graph.names):
            # Most ops of a training graph lie in the same gradient scope as the one before.
            if scope and name.startswith(scope):
                scopes[scope].append(op)
            elif "gradient" in name and (match := _GRADIENT_SCOPE.search(name)):
                scope = name[: match.end()]
                scopes[scope].append(op)
        # An author may call a scope "gradients" too; TensorFlow's own holds "<op>_grad" scopes.
        found = [
            ops
            for scope, ops in scopes.items()
            if scope.endswith("gradient_tape/")
            or any(
                "_grad" in graph.names[op][len(scope) :]
                or self.spec(graph.types[op]).kind is OpKind.GRADIENT
                for op in ops
            )
        ]
        backward = (op for op, function in graph.calls.items() if "_backward_" in function)
        if calls := tuple(f"{graph.names[op]}/" for op in backward):
            called: dict[str, list[int]] = defaultdict(list)
            for op, name in enumerate(graph.names):
                if name.startswith(calls):
                    called[next(filter(name.startswith, calls))].append(op)
            found += called.values()
        return [set(ops) - graph.variables.keys() for ops in found]

    def replica_named_in(self, op_name: str) -> str:
        match = _REPLICA_SCOPE.search(op_name) if "replica_" in op_name else None
        return match[1] if match else ""

    def optimizer_named_in(self, op_name: str) -> set[str]:
        # Keras 3 makes "adam_w" of the class name AdamW.
        parts = (without_suffix(part).lower().replace("_", "") for part in op_name.split("/"))
        return {_OPTIMIZER_NAMES[part] for part in parts if part in _OPTIMIZER_NAMES}


def _lengths(value: Attribute) -> tuple[int, ...] | None:
    items = value if type(value) is tuple else ()
    return tuple(item for item in items if isinstance(item, int)) or None


TENSORFLOW = _TensorFlow("TensorFlow", OPS)

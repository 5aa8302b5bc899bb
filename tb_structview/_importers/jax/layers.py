"""Finds the ops that apply weights, and names their layers as the author would."""

from collections import Counter
from dataclasses import replace
from typing import Any

from tb_structview._graph import WEIGHT_ROLES, DeclaredLayer, OpGraph, element_count
from tb_structview._importers.builder import GraphBuilder
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant
from tb_structview._names import parent_scope
from tb_structview._ops import REARRANGEMENTS, OpKind
from tb_structview._portable import whole_numbers

_CELLS = {
    "LSTMCell": Variant.LSTM,
    "OptimizedLSTMCell": Variant.LSTM,
    "GRUCell": Variant.GRU,
    "SimpleCell": Variant.RNN,
}
# The weight that each library applies to a cell's state. Its shorter side is the number of units.
_STATE_KERNELS = ("weight_hh", "dense_h/kernel", "hi/kernel", "hn/kernel", "h/kernel")
_NORMS = {
    "layer_norm": Variant.LAYER_NORM,
    "rms_norm": Variant.RMS_NORM,
    "group_norm": Variant.GROUP_NORM,
    "batch_norm": Variant.BATCH_NORM,
}
# For a norm that stays as it was traced, since no pattern fits it.
_NORM_CLASSES = {v.value: v for v in (*_NORMS.values(), Variant.INSTANCE_NORM)}
_MAX_STEPS_TO_BIAS = 4  # Equinox reshapes and transposes a product under each `vmap`.


def declare_layers(builder: GraphBuilder) -> None:
    graph = builder.graph
    applied, varying = _applications(graph)
    specs = {op: spec for op in applied if (spec := _spec(graph, op, varying))}
    # A scope with several kernels, or with further scopes, is no one layer.
    kernels = Counter(parent_scope(graph.names[w]) for w in {applied[op][0] for op in specs})
    outer = {parent_scope(parent_scope(v.name)) for v in graph.variables.values()} | {""}
    declared = graph.declared_layers
    for op, weights in applied.items():
        name = graph.variables[weights[0]].name
        scope = parent_scope(name)
        if cell := _cell(graph, scope):
            declared[op] = cell
        elif op not in specs and (
            variant := _NORM_CLASSES.get(graph.module_classes.get(scope, ""))
        ):
            units = (graph.variables[weights[0]].shape or (None,))[-1]
            declared[op] = DeclaredLayer(
                scope or graph.module_classes[""],
                LayerSpec(LayerKind.NORMALIZATION, variant, units=units),
            )
        elif op in specs:
            is_own = kernels[scope] == 1 and scope not in outer
            is_whole = not scope and len(specs) == 1
            root = graph.module_classes.get("", name) if is_whole else name
            declared[op] = DeclaredLayer(scope if is_own else root, specs[op])
        elif (product := _biased(graph, op, varying)) is not None:
            layer = declared[product]
            declared[op] = declared[product] = replace(layer, spec=replace(layer.spec, bias=True))


def _applications(graph: OpGraph) -> tuple[dict[int, list[int]], set[int]]:
    """The ops that meet data with weights, each with those; and the ops that depend on data."""
    carried = {op: [op] for op, v in graph.variables.items() if v.role in WEIGHT_ROLES}
    applied: dict[int, list[int]] = {}
    varying: set[int] = set()
    for op, sources in enumerate(graph.inputs):
        weights = list(dict.fromkeys(w for source in sources for w in carried.get(source, ())))
        is_lookup = graph.types[op] == "take" and weights  # Positions are looked up without data.
        if graph.types[op] in ("Placeholder", ops.LOOP_VARIABLE) or not varying.isdisjoint(sources):
            varying.add(op)
        if weights and (op in varying or is_lookup):
            applied[op] = weights
        elif weights:
            carried[op] = weights
    return applied, varying


def _shapes(graph: OpGraph, op: int) -> list[Any]:
    return [graph.details.shape(*tensor) for tensor in graph.operands(op)]


def _spec(graph: OpGraph, op: int, varying: set[int]) -> LayerSpec | None:
    op_type, shapes = graph.types[op], _shapes(graph, op)
    given: Any = graph.details.attributes(op)
    if op_type == "dot_general":
        slot = int(graph.inputs[op][0] in varying)
        terms = given["equation"].partition("->")[0].split(",")
        made = [
            n for c, n in zip(terms[slot], shapes[slot], strict=True) if c not in terms[1 - slot]
        ]
        if len(made) == 2:  # One projection for each head, or each member under `vmap`.
            return LayerSpec(LayerKind.DENSE, units=made[1], heads=made[0], bias=False)
        return LayerSpec(LayerKind.DENSE, units=element_count(tuple(made)), bias=False)
    if op_type == "conv_general_dilated":
        return _convolution(given, shapes[1])
    is_by_row = op_type == "take" or (
        op_type == "gather" and given["slice_sizes"] == (1, shapes[0][-1])
    )
    if is_by_row and len(shapes[0]) == 2 and graph.inputs[op][0] not in varying:
        return LayerSpec(LayerKind.EMBEDDING, units=shapes[0][1], rows=shapes[0][0])
    if op_type in _NORMS:
        units = element_count(shapes[-1])
        is_by_channel = op_type == "layer_norm" and set(given["axes"]).isdisjoint(given["features"])
        variant = Variant.INSTANCE_NORM if is_by_channel else _NORMS[op_type]
        return LayerSpec(LayerKind.NORMALIZATION, variant, units=units, epsilon=given["epsilon"])
    return None


def _convolution(given: Any, kernel: Any) -> LayerSpec:
    units, inputs, *window = (kernel[axis] for axis in given["dimension_numbers"][1])
    groups, pads = given["feature_group_count"], given["padding"]
    variant = Variant.DEPTHWISE if groups > 1 and inputs == 1 else Variant.CONV
    stride = given["window_strides"]
    if max(given["lhs_dilation"], default=1) > 1:
        # A transposed convolution's padding is what it takes off a full one.
        variant, stride = Variant.TRANSPOSED, given["lhs_dilation"]
        spans = [(n - 1) * d for n, d in zip(window, given["rhs_dilation"], strict=True)]
        pads = [(span - low, span - high) for span, (low, high) in zip(spans, pads, strict=True)]
    return LayerSpec(
        LayerKind.CONVOLUTION,
        variant,
        units=units,
        kernel=tuple(window),
        stride=whole_numbers(stride),
        dilation=whole_numbers(given["rhs_dilation"]),
        padding=padding_of(pads),
        groups=groups,
        bias=False,
    )


def padding_of(pairs: Any) -> tuple[int, ...]:
    """For each axis; or all the starts and then all the ends, if they differ."""
    starts, ends = (tuple(pair[side] for pair in pairs) for side in (0, 1))
    return starts if starts == ends else starts + ends


def _biased(graph: OpGraph, op: int, varying: set[int]) -> int | None:
    """The product or convolution whose bias the op adds."""
    if graph.types[op] != "add":
        return None
    slot = int(graph.inputs[op][0] not in varying)
    source, size = graph.inputs[op][slot], element_count(_shapes(graph, op)[1 - slot])
    for _ in range(_MAX_STEPS_TO_BIAS):
        kind = graph.dialect.spec(graph.types[source]).kind
        if kind in (OpKind.MATMUL, OpKind.CONV) and (layer := graph.declared_layers.get(source)):
            return source if size == (layer.spec.units or 0) * (layer.spec.heads or 1) else None
        if kind not in REARRANGEMENTS or len(graph.inputs[source]) != 1:
            break
        source = graph.inputs[source][0]
    return None


def _cell(graph: OpGraph, scope: str) -> DeclaredLayer | None:
    """A library's cell is one layer, though Flax makes it of a dense layer for each gate."""
    for path in (scope, parent_scope(scope)):
        if variant := _CELLS.get(graph.module_classes.get(path, "")):
            prefix = path and f"{path}/"
            own = {
                v.name.removeprefix(prefix): v.shape
                for v in graph.variables.values()
                if v.name.startswith(prefix)
            }
            shape = next((own[name] for name in _STATE_KERNELS if name in own), None)
            units = min(n or 0 for n in shape[-2:]) if shape else None
            name = path or graph.module_classes[""]
            return DeclaredLayer(name, LayerSpec(LayerKind.RECURRENT, variant, units=units))
    return None

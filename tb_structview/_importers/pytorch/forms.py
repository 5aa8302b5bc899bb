"""What the activations around a weighted op prove: its kind, its widths, its weights' shapes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from tb_structview._graph import Attribute, Shape, Tensor
from tb_structview._importers.pytorch import op_tables
from tb_structview._importers.pytorch.calls import Call, tensors_in
from tb_structview._layer_specs import GATE_COUNTS, LayerKind, LayerSpec, Variant

ShapeOf: TypeAlias = Callable[[Tensor], Shape | None]

_ATTENTION_PROJECTIONS = 3  # Query, key and value.


@dataclass(frozen=True)
class Evidence:
    spec: LayerSpec
    widths: dict[str, Attribute] = field(default_factory=dict)  # Never the batch size.
    shapes: dict[str, list[Shape]] = field(default_factory=dict)  # Of each argument's tensors.


def evidence(call: Call, shape_of: ShapeOf) -> Evidence:
    try:
        return _RULES[call.op](call, shape_of)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        # An op without a rule, or with arguments that its rule does not know.
        shape = call.shapes[0]
        variant = op_tables.PLAIN_VARIANTS.get(call.op)
        type_name = None if variant else call.op.rpartition("::")[2]
        spec = LayerSpec(LayerKind.OTHER, variant, type_name, units=_size(shape, -1))
        return Evidence(spec, {"output_shape": shape and shape[1:]})


def with_exact_weights(spec: LayerSpec, call: Call, shape_of: ShapeOf) -> LayerSpec:
    """Adds what only a weight's own shape tells."""
    weight = _argument_shape(call, "weight", shape_of)
    if weight and call.op in op_tables.TRANSPOSED_CONVOLUTIONS:
        plain = replace(
            call, op="aten::_convolution", arguments=call.arguments | {"transposed": True}
        )
        spec = evidence(plain, shape_of).spec
    if weight and spec.kind is LayerKind.CONVOLUTION:
        return replace(spec, kernel=weight[2:])
    return replace(spec, rows=weight[0]) if weight and spec.kind is LayerKind.EMBEDDING else spec


def left_product_evidence(call: Call) -> Evidence:
    """For `weight @ x`, whose width is the rows of its result."""
    shape = call.shapes[0] or (None,)
    rows = shape[-2:][0]
    return Evidence(LayerSpec(LayerKind.DENSE, units=rows), {"out_features": rows})


def is_layer_op(op: str) -> bool:
    """Whether the op applies its weights whatever else it takes, as positions' embeddings do."""
    return op in _RULES and op not in op_tables.BARE_PRODUCTS


def _size(shape: Shape | None, axis: int) -> int | None:
    return shape[axis] if shape else None


def _argument_shape(call: Call, name: str, shape_of: ShapeOf) -> Shape | None:
    tensor = call.tensor(name)
    return None if tensor is None else shape_of(tensor)


def _integer(value: object) -> int:
    if not isinstance(value, int):
        raise TypeError("not an integer")
    return value


def _per_axis(call: Call, name: str, axis: int) -> int:
    value = call.arguments[name]
    return _integer(value[min(axis, len(value) - 1)] if isinstance(value, tuple) else value)


def _dense(call: Call, shape_of: ShapeOf) -> Evidence:
    source, result = _argument_shape(call, "input", shape_of), call.shapes[0]
    if source and len(result or ()) < len(source):
        raise ValueError("the weight is a vector")
    taken, given = _size(source, -1), _size(result, -1)
    shapes: dict[str, list[Shape]] = {}
    if call.op == "aten::linear":
        shapes = {"weight": [(given, taken)], "bias": [(given,)]}
    elif call.op == "aten::addmm":
        shapes = {"weight": [(taken, given)], "bias": [(given,)]}
    elif call.op == "aten::mm":
        shapes = {"other": [(taken, given)]}
    widths: dict[str, Attribute] = {"in_features": taken, "out_features": given}
    bias = call.tensor("bias") is not None if "bias" in call.arguments else None
    return Evidence(LayerSpec(LayerKind.DENSE, units=given, bias=bias), widths, shapes)


def _kernel_sizes(call: Call, axis: int, taken: int, given: int) -> range:
    """The kernel sizes that give this output length: one, unless a stride rounds it."""
    stride, dilation = _per_axis(call, "stride", axis), _per_axis(call, "dilation", axis)
    if call.arguments["padding"] == "same":
        return range(0)
    padding = 0 if call.arguments["padding"] == "valid" else _per_axis(call, "padding", axis)
    if call.arguments.get("transposed"):
        extra = _per_axis(call, "output_padding", axis)
        widest = narrowest = given - (taken - 1) * stride + 2 * padding - extra - 1
    else:
        widest = taken + 2 * padding - 1 - (given - 1) * stride
        narrowest = max(0, widest - stride + 1)
    return range(-(-narrowest // dilation) + 1, widest // dilation + 2)


def _convolution(call: Call, shape_of: ShapeOf) -> Evidence:
    source = tuple(map(_integer, _argument_shape(call, "input", shape_of) or ()))
    result = tuple(map(_integer, call.shapes[0] or ()))
    strides = call.arguments["stride"]
    if isinstance(strides, tuple) and len(source) == len(strides) + 1:  # An input with no batch.
        source, result = (1, *source), (1, *result)
    taken, given, groups = source[1], result[1], _integer(call.arguments["groups"])
    lengths = zip(source[2:], result[2:], strict=True)
    options = [_kernel_sizes(call, axis, *pair) for axis, pair in enumerate(lengths)]
    window = tuple(sizes[0] if len(sizes) == 1 else None for sizes in options)
    spelled = tuple(
        f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else size
        for size, sizes in zip(window, options, strict=True)
    )
    variant = Variant.DEPTHWISE if 1 < groups == taken else Variant.CONV
    channels = (given, taken // groups)
    if call.arguments.get("transposed"):
        variant, channels = Variant.TRANSPOSED, (taken, given // groups)
    stride, dilation = (
        tuple(_per_axis(call, name, axis) for axis in range(len(window)))
        for name in ("stride", "dilation")
    )
    padding = call.arguments["padding"]
    spec = LayerSpec(
        LayerKind.CONVOLUTION,
        variant,
        units=given,
        kernel=window,
        stride=stride,
        dilation=dilation,
        padding=padding
        if isinstance(padding, str)
        else tuple(_per_axis(call, "padding", axis) for axis in range(len(window))),
        groups=groups,
        bias=call.tensor("bias") is not None,
    )
    return Evidence(
        spec,
        {"in_channels": taken, "out_channels": given, "kernel_size": spelled},
        {"weight": [channels + window], "bias": [(given,)]},
    )


def _embedding(call: Call, shape_of: ShapeOf) -> Evidence:
    width = _size(call.shapes[0], -1)
    spec = LayerSpec(LayerKind.EMBEDDING, units=width)
    return Evidence(spec, {"out_features": width}, {"weight": [(None, width)]})


def _normalization(call: Call, shape_of: ShapeOf) -> Evidence:
    variant = op_tables.NORMALIZATIONS[call.op]
    is_over_features = call.op in ("aten::layer_norm", "aten::rms_norm")
    shape: Shape = (_size(call.shapes[0], -1 if is_over_features else 1),)
    if "normalized_shape" in call.arguments:
        listed = call.arguments["normalized_shape"]
        if not isinstance(listed, tuple):
            return Evidence(LayerSpec(LayerKind.NORMALIZATION, variant))
        shape = tuple(map(_integer, listed))
    shapes = {name: [shape] for name in ("weight", "bias", "running_mean", "running_var")}
    epsilon = eps if isinstance(eps := call.arguments.get("eps"), float) else None
    spec = LayerSpec(LayerKind.NORMALIZATION, variant, units=shape[-1], epsilon=epsilon)
    spec = replace(spec, shape=shape) if len(shape) > 1 else spec
    return Evidence(spec, {"num_features": shape[-1]}, shapes)


def _recurrent(call: Call, shape_of: ShapeOf) -> Evidence:
    variant, given = op_tables.CELLS[call.op], call.arguments
    taken = _size(_argument_shape(call, "input", shape_of), -1)
    # An LSTM with a projection gives a state that is narrower than its cell.
    state, cell = (_integer(_size(call.shapes[port], -1)) for port in (1, -1))
    gates, directions = GATE_COUNTS[variant] * cell, 2 if given["bidirectional"] else 1
    depth, count = _integer(given["num_layers"]), len(list(tensors_in(given["params"])))
    shapes: list[Shape] = []
    for level in range(min(depth, count)):
        one: list[Shape] = [(gates, state * directions if level else taken), (gates, state)]
        one += [(gates,), (gates,)] if given["has_biases"] else []
        one += [(state, cell)] if state != cell else []
        shapes += one * directions
    spec = LayerSpec(
        LayerKind.RECURRENT,
        variant,
        units=cell,
        bidirectional=directions > 1,
        stacked_units=(cell,) * min(depth, count) if depth > 1 else None,
        bias=bool(given["has_biases"]),
    )
    return Evidence(
        spec,
        {"in_features": taken, "out_features": state, "hidden_size": cell},
        {"params": shapes},
    )


def _attention(call: Call, shape_of: ShapeOf) -> Evidence:
    width = _integer(call.arguments["embed_dim"])
    joined = _ATTENTION_PROJECTIONS * width
    shapes: dict[str, list[Shape]] = {
        "qkv_weight": [(joined, width)],
        "qkv_bias": [(joined,)],
        "proj_weight": [(width, width)],
        "proj_bias": [(width,)],
    }
    heads = _integer(call.arguments["num_heads"])
    return Evidence(LayerSpec(LayerKind.ATTENTION, units=width, heads=heads), {}, shapes)


_RULES: dict[str, Callable[[Call, ShapeOf], Evidence]] = {
    **dict.fromkeys(op_tables.MATRIX_PRODUCTS, _dense),
    **dict.fromkeys(op_tables.CONVOLUTIONS, _convolution),
    **dict.fromkeys(op_tables.EMBEDDINGS, _embedding),
    **dict.fromkeys(op_tables.NORMALIZATIONS, _normalization),
    **dict.fromkeys(op_tables.CELLS, _recurrent),
    op_tables.FUSED_ATTENTION: _attention,
}

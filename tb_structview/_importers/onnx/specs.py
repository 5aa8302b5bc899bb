"""The layer that a node applies, from its attributes and the shapes of its weights."""

from typing import Any

from tb_structview._graph import Shape, element_count
from tb_structview._importers.onnx.dialect import DEFAULTS, ONNX, padding_of
from tb_structview._importers.onnx.flat_model import FlatModel, Node
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant, activation_word
from tb_structview._ops import OpKind

_NORMS = {
    "Batch": Variant.BATCH_NORM,
    "SimplifiedLayer": Variant.RMS_NORM,
    "RMS": Variant.RMS_NORM,
    "Layer": Variant.LAYER_NORM,
    "Group": Variant.GROUP_NORM,
    "Instance": Variant.INSTANCE_NORM,
}
_PLAIN = {"Add": Variant.BIAS, "Mul": Variant.SCALE, "PRelu": Variant.PRELU}


def layer_spec(node: Node, operands: dict[str, int], flat: FlatModel) -> LayerSpec:
    """`operands` are those that are made of weights, by role."""
    shapes = {role: flat.shapes.get(value) for role, value in operands.items()}
    try:
        return _spec(node, DEFAULTS.get(node.type, {}) | node.attributes, shapes, flat)
    except (LookupError, TypeError, ValueError, ArithmeticError):  # Not as ONNX defines the op.
        return LayerSpec(LayerKind.OTHER, type_name=node.type)


def _spec(
    node: Node, settings: dict[str, Any], shapes: dict[str, Shape | None], flat: FlatModel
) -> LayerSpec:
    kind, kernel = ONNX.spec(node.type).kind, shapes.get("kernel")
    fused = activation_word(settings["activation"]) if "activation" in settings else None
    if kind is OpKind.MATMUL:
        units = _dense_units(node, settings, kernel, flat)
        return LayerSpec(LayerKind.DENSE, units=units, bias="bias" in shapes, activation=fused)
    if kind is OpKind.CONV:
        return _convolution(node, settings, kernel, "bias" in shapes, fused)
    if kind is OpKind.GATHER and not settings.get("axis") and "table" in shapes:
        table = shapes["table"] or (None, None)
        return LayerSpec(LayerKind.EMBEDDING, rows=table[0], units=element_count(table[1:]))
    if kind is OpKind.CELL:
        recurrent = shapes.get("recurrent")
        return LayerSpec(
            LayerKind.RECURRENT,
            Variant(node.type),
            units=recurrent[-1] if recurrent else _whole(settings.get("hidden_size")),
            bidirectional=settings["direction"] == "bidirectional",
            bias="bias" in shapes,
        )
    if kind is OpKind.ATTENTION:
        return LayerSpec(LayerKind.ATTENTION, heads=_whole(settings.get("num_heads")))
    if variant := next((v for word, v in _NORMS.items() if f"{word}Norm" in node.type), None):
        return LayerSpec(
            LayerKind.NORMALIZATION,
            variant,
            units=element_count(shapes.get("scale")),
            groups=_whole(settings.get("num_groups")),
            bias="offset" in shapes,
            epsilon=float(settings["epsilon"]) if "epsilon" in settings else None,
        )
    shape = next(iter(shapes.values()))
    if kind is OpKind.OPAQUE:
        return LayerSpec(LayerKind.OTHER, type_name=ONNX.spec(node.type).word, shape=shape)
    variant = _PLAIN.get(node.type, Variant.LEARNED_VALUE)
    return LayerSpec(LayerKind.OTHER, variant, shape=shape, units=shape[-1] if shape else None)


def _dense_units(
    node: Node, settings: dict[str, Any], kernel: Shape | None, flat: FlatModel
) -> int | None:
    if "N" in settings:
        return _whole(settings["N"])
    if node.type == "Einsum" or not kernel:
        return (flat.shapes.get(node.outputs[0]) or (None,))[-1]
    if len(kernel) == 1:
        return 1
    is_first = node.inputs[0] in flat.stored
    return kernel[-2] if is_first or settings.get("transB") else kernel[-1]


def _convolution(
    node: Node, settings: dict[str, Any], kernel: Shape | None, bias: bool, activation: str | None
) -> LayerSpec:
    """A kernel is (out, in ÷ groups, *window). A transposed one starts (in, out ÷ groups)."""
    window = kernel[2:] if kernel else tuple(map(int, settings.get("kernel_shape", ()))) or None
    groups, ones = int(settings.get("group", 1)), (1,) * len(window or ())
    variant, units = Variant.CONV, kernel[0] if kernel else None
    if node.type == "ConvTranspose":
        variant, units = Variant.TRANSPOSED, kernel[1] and kernel[1] * groups if kernel else None
    elif groups > 1 and kernel and kernel[1] == 1:
        variant = Variant.DEPTHWISE
    padding = padding_of(settings)
    if isinstance(padding, tuple):
        padding = tuple(map(int, padding)) if any(padding) else "valid"
    return LayerSpec(
        LayerKind.CONVOLUTION,
        variant,
        units=units,
        kernel=window,
        stride=tuple(map(int, settings.get("strides", ones))) or None,
        dilation=tuple(map(int, settings.get("dilations", ones))) or None,
        padding=padding,
        groups=groups,
        bias=bias,
        activation=activation,
    )


def _whole(value: Any) -> int | None:
    return value if isinstance(value, int) else None

"""Gives each node one spelling, whichever opset or exporter wrote it."""

import math
from typing import Any

from tb_structview._graph import Constant
from tb_structview._importers.onnx import dialect, tensors
from tb_structview._importers.onnx.flat_model import FlatModel, Node

_LAST_AXIS_SOFTMAX_OPSET = 13
_RESIZE_ROI_OPSET = 11


def look_through_constant_copies(flat: FlatModel) -> dict[int, int]:
    """Makes each Identity of a stored tensor a stored tensor, and returns what each one copies.

    That is how the TorchScript exporter keeps the name of a weight that equals an earlier one.
    """
    originals: dict[int, int] = {}
    kept = []
    for node in flat.nodes:
        source = node.input(0)
        if node.type == "Identity" and source in flat.stored and len(node.outputs) == 1:
            flat.stored[node.outputs[0]] = flat.stored[source]
            originals[node.outputs[0]] = originals.get(source, source)
        else:
            kept.append(node)
    flat.nodes = kept
    return originals


def move_quantizers(flat: FlatModel) -> None:
    """A quantizer is named after the node that it reads, but serves the layer that reads it."""
    paths: dict[int | None, tuple[str, ...]] = {}
    for node in reversed(flat.nodes):
        if node.type.endswith("QuantizeLinear") and node.outputs:
            node.path = paths.get(node.outputs[0], node.path)
        paths.update(dict.fromkeys(node.inputs, node.path))


def respell(node: Node, flat: FlatModel, opset: int) -> None:
    attributes = node.attributes
    is_early_resize = node.type == "Resize" and opset < _RESIZE_ROI_OPSET
    names = dialect.SETTING_OPERANDS.get("Upsample" if is_early_resize else node.type, ())
    for slot, name in enumerate(names, start=1):
        if (value := _listed_value(flat, node.input(slot))) is not None:
            node.inputs[slot] = None
            if value != ():
                attributes[name] = value
    if node.type == "Gather" and node.input(0) not in flat.stored:
        index = _listed_value(flat, node.input(1))
        if isinstance(index, int):
            node.type, node.inputs = dialect.SELECT, node.inputs[:1]
            attributes.update(index=index, axis=attributes.get("axis", 0))
        elif shape := _reshaping_lookup(flat, node):
            target = tensors.listed("int64", (len(shape),), shape)
            node.type, node.attributes, node.inputs[1] = "Reshape", {}, len(flat.names)
            flat.stored[len(flat.names)] = tensors.Stored("shape", target.shape, target)
            flat.names.append("shape")
    elif node.type == "Reshape":
        lengths = _listed_value(flat, node.input(1))
        if isinstance(lengths, tuple) and 0 not in lengths:
            attributes.pop("allowzero", None)
    elif node.type == "Cast" and isinstance(attributes.get("to"), int):
        attributes["to"] = tensors.dtype_name(attributes["to"])
    elif node.type == "TopK" and isinstance(attributes.get("k"), tuple) and attributes["k"]:
        attributes["k"] = attributes["k"][0]
    elif node.type in ("Softmax", "LogSoftmax") and opset < _LAST_AXIS_SOFTMAX_OPSET:
        attributes["through_last_axis"] = attributes.setdefault("axis", 1) != -1
    while node.inputs and node.inputs[-1] is None:
        node.inputs.pop()


def deciding(node: Node, flat: FlatModel) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that decide the result, and those that are defaults or follow from weights."""
    defaults = dialect.DEFAULTS.get(node.type, {})
    kernel = flat.stored.get(node.input(1) or -1)
    has_kernel = "::" not in node.type and kernel is not None and kernel.shape is not None

    def is_remark(key: str, value: Any) -> bool:
        if key in dialect.DEFAULT_ENTRIES and isinstance(value, tuple) and "::" not in node.type:
            return set(value) <= {dialect.DEFAULT_ENTRIES[key]}
        if key == "through_last_axis":
            shape = flat.shapes.get(node.outputs[0]) if node.outputs else None
            return not value or (
                shape is not None and node.attributes.get("axis") == len(shape) - 1
            )
        return (
            (key in defaults and value == defaults[key])
            or (key == "momentum" and not node.attributes.get("training_mode"))
            or (key in ("kernel_shape", "hidden_size") and has_kernel)
        )

    remarks = {key: value for key, value in node.attributes.items() if is_remark(key, value)}
    kept = {key: value for key, value in node.attributes.items() if key not in remarks}
    if None in node.inputs:
        kept["omitted_inputs"] = tuple(i for i, value in enumerate(node.inputs) if value is None)
    return kept, remarks


def _reshaping_lookup(flat: FlatModel, node: Node) -> tuple[int, ...] | None:
    """After a global pool, dynamo looks up every element of a vector in order."""
    indices = flat.stored.get(node.input(1) or -1)
    if indices is None or not tensors.counts_up(indices.constant):
        return None
    is_whole = flat.shapes.get(node.input(0) or 0) == (math.prod(indices.constant.shape),)
    return indices.constant.shape if is_whole else None


def _listed_value(flat: FlatModel, value: int | None) -> Any:
    """A scalar, a tuple for a vector, or None."""
    constant: Constant | None = flat.stored[value].constant if value in flat.stored else None
    if constant is None or constant.values is None:
        return None
    if not constant.shape:
        return constant.values[0]
    return constant.values if constant.shape == (len(constant.values),) else None

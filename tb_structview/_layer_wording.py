"""How a layer, and a difference between two, is put into words."""

from functools import lru_cache

from tb_structview._layer_specs import LayerKind, LayerSpec, SpecDifference, spec_differences
from tb_structview._wording import counted, shape_text

_UNIT_NOUNS = {
    LayerKind.DENSE: "units",
    LayerKind.RECURRENT: "units",
    LayerKind.CONVOLUTION: "filters",
}
_COUNTED_FIELDS = {"rows": "rows", "heads": "heads", "key_value_heads": "key-value heads"}
_FIELD_WORDS = {
    "units": "width",
    "stacked_units": "cells",
    "shape": "weights",
    "head_size": "head size",
}
# A difference in one of these makes it another layer, so both are given whole.
IDENTIFYING_FIELDS = frozenset({"kind", "variant", "type_name", "bidirectional"})


def layer_title(spec: LayerSpec) -> str:
    """Without any size: "Conv", "Bidirectional LSTM"."""
    title = spec.type_name or (spec.variant.value if spec.variant else spec.kind.value.title())
    if spec.kind is LayerKind.RECURRENT and spec.kernel:
        title = f"Conv{title}"
    return f"Bidirectional {title}" if spec.bidirectional else title


@lru_cache(maxsize=1024)  # Each of thousands of steps or blocks is worded.
def layer_text(spec: LayerSpec) -> str:
    """What a person would call the layer: "Conv 3×3, 64 /2 · relu"."""
    text, size = layer_title(spec), _size_text(spec)
    if spec.kernel and None not in spec.kernel:
        text += f" {shape_text(spec.kernel)}"
    if size:
        text += f", {size}" if text[-1:].isdigit() else f" {size}"
    if max(spec.stride or (1,)) > 1:
        text += f" /{_value_text(spec.stride)}"
    if max(spec.dilation or (1,)) > 1:
        text += f", dilation {_value_text(spec.dilation)}"
    return f"{text} · {spec.activation}" if spec.activation else text


def _size_text(spec: LayerSpec) -> str:
    if spec.kind is LayerKind.OTHER or (spec.kind is LayerKind.NORMALIZATION and spec.shape):
        return shape_text(spec.shape) if spec.shape else ""
    if spec.kind is LayerKind.ATTENTION and spec.heads:
        return counted(spec.heads, "head")
    if spec.stacked_units:
        if len(set(spec.stacked_units)) > 1:
            return "+".join(str(units or "?") for units in spec.stacked_units)
        return f"{spec.units}, {len(spec.stacked_units)} layers"
    if spec.rows or spec.heads:
        return shape_text((spec.rows or spec.heads, spec.units))
    return "" if spec.units is None else str(spec.units)


def layer_change_text(before: LayerSpec, after: LayerSpec) -> str:
    """How two layers differ: "24 → 48 units, stride 1 → 2". Empty if they do not."""
    differences = spec_differences(before, after)
    if any(difference.field in IDENTIFYING_FIELDS for difference in differences):
        return f"{layer_text(before)} → {layer_text(after)}"
    return ", ".join(difference_text(after.kind, difference) for difference in differences)


def difference_text(kind: LayerKind, difference: SpecDifference) -> str:
    field, before, after = difference
    if isinstance(after, bool):
        return f"{field} {'added' if after else 'removed'}"
    word = shape_text if field in ("kernel", "shape") else _value_text
    values = f"{word(before)} → {word(after)}"
    noun = _UNIT_NOUNS.get(kind) if field == "units" else _COUNTED_FIELDS.get(field)
    return f"{values} {noun}" if noun else f"{_FIELD_WORDS.get(field, field)} {values}"


def _value_text(value: object) -> str:
    if value and isinstance(value, tuple):
        return str(value[0]) if len(set(value)) == 1 else "×".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return "none" if value in ("", ()) else str(getattr(value, "value", value))

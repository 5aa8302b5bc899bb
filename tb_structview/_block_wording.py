"""How a block, and a difference between two, is put into words."""

from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._layer_specs import SpecDifference, spec_differences
from tb_structview._wording import counted

_TITLES = {
    BlockKind.ATTENTION: "Attention",
    BlockKind.GATED_MLP: "Gated MLP",
    BlockKind.EXPERTS: "Experts",
    BlockKind.ADAPTER: "Adapter",
}
_CHANGES = {
    "heads": "{} → {} heads",
    "key_value_heads": "{} → {} key-value heads",
    "experts": "{} → {} experts",
    "hidden_units": "{} → {} hidden units",
    "top_k": "top {} → {}",
}
_SWITCHES = {"causal": "causal mask", "rotary": "rotary positions"}


def block_title(spec: BlockSpec) -> str:
    """Without any size: "Cross-attention", "Gated MLP"."""
    return "Cross-attention" if spec.cross else _TITLES[spec.kind]


def block_details(spec: BlockSpec) -> list[str]:
    """Its settings, the most telling first: ["32 heads of 128", "8 key-value heads", "causal"]."""
    heads = spec.heads and counted(spec.heads, "head")
    shared = spec.key_value_heads if spec.key_value_heads != spec.heads else None
    details = [
        f"{heads} of {spec.head_size}" if heads and spec.head_size else heads,
        shared and counted(shared, "key-value head"),
        spec.causal and "causal",
        spec.window and f"window {spec.window:,}",
        f"rotary base {spec.rotary_base:,}" if spec.rotary_base else spec.rotary and "rotary",
        spec.experts and f"top {spec.top_k or '?'} of {spec.experts}",
        spec.hidden_units and f"{spec.hidden_units} hidden",
        spec.activation,
        spec.rank and f"rank {spec.rank}",
    ]
    return [detail for detail in details if isinstance(detail, str) and detail]


def block_text(spec: BlockSpec) -> str:
    """What a person would call the block: "Attention · 12 heads of 64 · causal"."""
    return " · ".join([block_title(spec), *block_details(spec)])


def block_differences(before: BlockSpec, after: BlockSpec) -> list[SpecDifference]:
    """A mask that is known to be causal has been read, so it has no window if none is stated."""
    differences = spec_differences(before, after)
    if before.causal and after.causal and (before.window is None) != (after.window is None):
        windows = (spec.window or "the whole sequence" for spec in (before, after))
        differences.append(SpecDifference("window", *windows))
    return differences


def block_change_text(before: BlockSpec, after: BlockSpec) -> str:
    """How two blocks differ: "32 → 8 key-value heads". Empty if they do not."""
    differences = block_differences(before, after)
    if any(difference.field in ("kind", "cross") for difference in differences):
        return f"{block_text(before)} → {block_text(after)}"
    if all(spec.key_value_heads == spec.heads for spec in (before, after)):
        differences = [d for d in differences if d.field != "key_value_heads"]
    return ", ".join(map(_difference_text, differences))


def _difference_text(difference: SpecDifference) -> str:
    field, before, after = difference
    if field in _SWITCHES:
        return f"{_SWITCHES[field]} {'added' if after else 'removed'}"
    values = (f"{value:,}" if isinstance(value, int) else value for value in (before, after))
    return _CHANGES.get(field, field.replace("_", " ") + " {} → {}").format(*values)

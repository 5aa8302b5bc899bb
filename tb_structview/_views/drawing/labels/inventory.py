"""Words a set of layers and blocks: "GRU 200 · 4 Conv · 2 Dense"."""

from collections import defaultdict
from typing import TypeAlias

from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._block_wording import block_text, block_title
from tb_structview._layer_specs import LayerKind, LayerSpec
from tb_structview._layer_wording import layer_text, layer_title

Spec: TypeAlias = LayerSpec | BlockSpec

MAX_LISTED_KINDS = 3
# One of these says more about a model than any number of dense layers.
_TELLING_FIRST: tuple[LayerKind | BlockKind, ...] = (
    LayerKind.RECURRENT,
    LayerKind.ATTENTION,
    BlockKind.EXPERTS,
    LayerKind.CONVOLUTION,
    BlockKind.GATED_MLP,
)


def spec_text(spec: Spec) -> str:
    return block_text(spec) if isinstance(spec, BlockSpec) else layer_text(spec)


def inventory(specs: list[Spec]) -> str:
    if len(set(map(spec_text, specs))) == 1:
        return f"{len(specs)} × {spec_text(specs[0])}" if specs[1:] else spec_text(specs[0])
    kinds: dict[str, list[Spec]] = defaultdict(list)
    for spec in sorted(specs, key=lambda spec: (*_TELLING_FIRST, spec.kind).index(spec.kind)):
        kinds[block_title(spec) if isinstance(spec, BlockSpec) else layer_title(spec)].append(spec)
    parts = [
        f"{len(alike)} {word}" if alike[1:] else f"{word} {_width(alike[0])}".strip()
        for word, alike in list(kinds.items())[:MAX_LISTED_KINDS]
    ]
    return " · ".join(parts) + (" …" if len(kinds) > MAX_LISTED_KINDS else "")


def _width(spec: Spec) -> str:
    """Only where that one number is its size."""
    if isinstance(spec, BlockSpec) or spec.kernel or spec.rows or spec.heads:
        return ""
    return str(spec.units or "")

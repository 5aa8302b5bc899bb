"""What a block is: several layers that an author names as one thing. And how two differ."""

from dataclasses import dataclass, fields
from enum import Enum

from tb_structview._layer_specs import SpecDifference


class BlockKind(str, Enum):
    ATTENTION = "attention"
    GATED_MLP = "gated-mlp"
    EXPERTS = "experts"
    ADAPTER = "adapter"


@dataclass(frozen=True)
class BlockSpec:
    """A field is None where the file does not prove it, or where the kind has no such setting."""

    kind: BlockKind
    heads: int | None = None
    key_value_heads: int | None = None
    head_size: int | None = None
    cross: bool | None = None  # Its keys come from another sequence than its queries.
    causal: bool | None = None
    window: int | None = None  # How many positions a query sees, its own included.
    rotary: bool | None = None
    rotary_base: int | None = None
    experts: int | None = None
    top_k: int | None = None
    hidden_units: int | None = None  # Of a gated MLP.
    activation: str | None = None  # Of its gate, as `activation_word` spells it.
    rank: int | None = None  # Of an adapter.


def block_differences(before: BlockSpec, after: BlockSpec) -> list[SpecDifference]:
    """The settings that both state and that differ. Blocks of two kinds differ in kind alone."""
    if before.kind is not after.kind:
        return [SpecDifference("kind", before.kind, after.kind)]
    pairs = (
        SpecDifference(field.name, getattr(before, field.name), getattr(after, field.name))
        for field in fields(BlockSpec)
    )
    return [pair for pair in pairs if None not in pair[1:] and pair.before != pair.after]

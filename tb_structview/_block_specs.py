"""What a block is: several layers that an author names as one thing."""

from dataclasses import dataclass
from enum import Enum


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

"""What a comparison finds. Side A is before, side B after."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from tb_structview._graph import Gap, Shape

Verdict: TypeAlias = Literal["identical", "same-model", "different", "undecided"]
Part: TypeAlias = Literal["model", "loss", "training", "input", "other"]
MAX_DIFFERENCES = 400  # Of one change. Past these nobody reads on, and its ops still hold them all.


@dataclass(frozen=True)
class Difference:
    """One op, attribute or operand that differs. A missing side is None."""

    op_a: int | None
    op_b: int | None
    field: str  # "op", "shape", "input 1", or an attribute's name.
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Change:
    """One edit, as its author would count it."""

    part: Part
    kind: str  # "added", "removed", "resized", "changed", "rewired", "sharing", "steps", ...
    message: str  # "fc: 24 → 48 units"
    detail: str = ""  # A second line: "Dense 128 · tanh".
    layers_a: tuple[str, ...] = ()
    layers_b: tuple[str, ...] = ()
    ops_a: tuple[int, ...] = ()  # The edited ops alone, without those of its consequences.
    ops_b: tuple[int, ...] = ()
    differences: tuple[Difference, ...] = ()
    consequences: tuple[str, ...] = ()  # Knock-on shape changes: "logits: input 24 → 48".


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    reason: str  # Why it is undecided, or cannot be compared op by op; else empty.
    caveats: tuple[str, ...]
    changes: tuple[Change, ...]  # The model's first: a few in flow order, more by size.
    renames: tuple[tuple[str, str], ...]  # Matched layers whose names differ.
    # Matches from A to B, one to one, equal or edited. Across dialects, one op of each step.
    op_pairs: dict[int, int]
    layer_pairs: dict[int, int]
    variable_pairs: dict[int, int]
    unseen: tuple[Gap, ...] = ()  # What either file lacks. `caveats` holds it too, in words.
    is_by_layers: bool = False  # The changes come from comparing layers, as across dialects.
    layers_agree: bool | None = None  # None if they were not compared, or it cannot be told.
    unchecked: tuple[str, ...] = ()  # What that comparison could not check in these two files.

    @property
    def same_layers(self) -> bool | None:
        return True if self.is_same else self.layers_agree

    @property
    def is_same(self) -> bool:
        return self.verdict in ("identical", "same-model")


class Flops(NamedTuple):
    """Of one forward pass, at these shapes of the inputs."""

    at_least: int
    is_exact: bool
    input_shapes: tuple[Shape | None, ...]
    batch: int | None  # The length of the batch axis, if all inputs agree on it.

    @property
    def exact(self) -> int | None:
        return self.at_least if self.is_exact else None

    @property
    def per_example(self) -> int | None:
        return self.at_least // (self.batch or 1) if self.is_exact else None

"""What an edit is, as data. A statement holds no place, so equal edits have equal statements."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from tb_structview._block_specs import BlockSpec
from tb_structview._compare.changes.edits import Edit
from tb_structview._compare.changes.readings.places import OpName, Place
from tb_structview._compare.changes.values import Field, Value
from tb_structview._layer_specs import LayerSpec, SpecDifference
from tb_structview._layer_wording import IDENTIFYING_FIELDS

# A difference in one of these fields of a LayerSpec makes it another layer, told whole.
MAKE_ANOTHER_LAYER = IDENTIFYING_FIELDS | {"stacked_units"}


class OpField(NamedTuple):
    op: OpName | None  # None where the place says which op it is.
    field: Field


class OpSwap(NamedTuple):
    before: OpName
    after: OpName


class WeightUse(NamedTuple):
    """A weight that a layer gained or lost."""

    name: str
    gained: bool
    in_both_files: bool


Setting: TypeAlias = SpecDifference | OpField | OpSwap | WeightUse


class Ops(NamedTuple):
    names: tuple[OpName, ...]  # The distinct ones, last first.
    total: int


@dataclass(frozen=True)
class Settings:
    """A layer, an input or some ops stay where they are, and are set up differently."""

    resized: bool
    items: tuple[Setting, ...]
    specs: tuple[LayerSpec, LayerSpec] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class BlockSettings:
    """Of attention, a gated MLP, experts or an adapter."""

    items: tuple[SpecDifference, ...]
    specs: tuple[BlockSpec, BlockSpec] = field(compare=False)


@dataclass(frozen=True)
class Adapters:
    added: bool
    rank: int


@dataclass(frozen=True)
class Dtype:
    before: Value
    after: Value


@dataclass(frozen=True)
class Statistics:
    """A batch normalization has switched between the batch's statistics and its moving ones."""

    of_batch: bool


@dataclass(frozen=True)
class Trips:
    before: int | None
    after: int | None


@dataclass(frozen=True)
class Output:
    """The ports of a value that are results, on each side."""

    before: tuple[int, ...]
    after: tuple[int, ...]


@dataclass(frozen=True)
class Sharing:
    """Layers were merged into one, or one was copied. With `tied`, for one weight of a layer."""

    shared: bool
    tied: bool = False


@dataclass(frozen=True)
class Layers:
    """Layers came or went. `ops` is what they took the place of, or gave it to."""

    added: bool
    specs: tuple[LayerSpec, ...]
    parameters: int | None
    in_both_files: bool  # The other file holds their weights too, and its model does not use them.
    ops: Ops | None = None
    are_ops_of_others: bool = False  # They belong to layers that stay, so nothing took their place.
    resizing: Ops | None = None  # The upsampling or pooling that is part of a replacement.
    block_counts: tuple[int, int] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class LayersReplaced:
    before: Layers
    after: Layers


@dataclass(frozen=True)
class Sites:
    """A layer is applied another number of times. None stands for a loop."""

    before: int | None
    after: int | None
    are_steps: bool


@dataclass(frozen=True)
class OpsReplaced:
    """Ops without weights came, went or both."""

    before: Ops | None
    after: Ops | None


@dataclass(frozen=True)
class Skip:
    added: bool


@dataclass(frozen=True)
class LoomBlock:
    added: bool
    ops: Ops


@dataclass(frozen=True)
class Rewiring:
    """The same ops, joined in another way. The reading's `others` are the ends that it names."""

    how: Literal[
        "outputs reordered",
        "Loom states",
        "inside",
        "other weights",
        "moved",
        "moved before",
        "moved after",
        "operands swapped",
        "skip start",
        "skip moved",
        "reads",
    ]
    ports: tuple[tuple[int, ...], tuple[int, ...]] | None = None  # Of one op's outputs.


Statement: TypeAlias = (
    Settings
    | BlockSettings
    | Adapters
    | Dtype
    | Statistics
    | Trips
    | Output
    | Sharing
    | Layers
    | LayersReplaced
    | Sites
    | OpsReplaced
    | Skip
    | LoomBlock
    | Rewiring
)


@dataclass(eq=False)
class Reading:
    edit: Edit
    statement: Statement
    places: list[Place]
    # Further places that the statement is about, in A and in B: a neighbour, what is read.
    others: tuple[list[Place], list[Place]] = field(default_factory=lambda: ([], []))
    # The layers that it touches besides those that hold its ops.
    layers_a: list[int] = field(default_factory=list)
    layers_b: list[int] = field(default_factory=list)

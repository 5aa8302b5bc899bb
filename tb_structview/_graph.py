"""The op graph: the one form that every importer writes and every pass reads.

An op is an index into parallel lists, which keeps a million of them small and quick to walk.
Calls are inlined. Loops and conds are regions, joined to the rest by merges.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeAlias, cast

from tb_structview._layer_specs import LayerSpec
from tb_structview._ops import OpKind

if TYPE_CHECKING:
    from tb_structview._dialect import Dialect

Shape: TypeAlias = tuple[int | None, ...]
TOP_LEVEL = -1  # The region of an op that lies in no loop or branch.
NO_BATCH = -1  # The batch axis of an input that is known to have none.
MAX_LISTED_VALUES = 16  # A constant with more elements is known by its digest.


class Tensor(NamedTuple):
    op: int
    port: int


class Constant(NamedTuple):
    """A literal tensor. Equal values give equal Constants, however the file spelled them."""

    dtype: str
    shape: tuple[int, ...]
    digest: str
    # Flat. Above MAX_LISTED_VALUES elements it is None, or the one value if all are equal.
    values: tuple[bool | int | float | str, ...] | None


# The repr of an attribute is hashed into fingerprints, so it must not vary by machine.
Attribute: TypeAlias = "bool | int | float | str | Constant | tuple[Attribute, ...] | None"


class OpDetails(Protocol):
    """Facts about an op that are read on demand, since reading them for every op is slow."""

    def attributes(self, op: int) -> Mapping[str, Attribute]:
        """What decides the op's result, sorted by key.

        Left out: defaults, what follows from the inputs (T, N), hints, names and weight values.
        """

    def options(self, op: int) -> Mapping[str, Attribute]:
        """The other attributes, which a diff lists outside the model: seeds, initializers, tuning.

        Left out: defaults, names, devices and weight values.
        """

    def content(self, op: int) -> object:
        """Quick to read. If equal for two ops of one type, so are their attributes and options."""

    def shown_attributes(self, op: int) -> Mapping[str, str]:
        """Every attribute as short readable text, without weight values."""

    def stored(self, op: int) -> object:
        """All that the file holds on the op, weight values too. Only to test for equality."""

    def constant(self, op: int) -> Constant | None:
        """The value of a Const op."""

    def shape(self, op: int, port: int = 0) -> Shape | None: ...

    def dtype(self, op: int, port: int = 0) -> str | None: ...

    def device(self, op: int) -> str: ...


class VariableRole(str, Enum):
    TRAINABLE = "trainable"
    FROZEN = "frozen"
    STATE = "state"
    SLOT = "slot"


WEIGHT_ROLES = (VariableRole.TRAINABLE, VariableRole.FROZEN)


@dataclass(frozen=True)
class StoredVariable:
    """An op that holds a variable, one partition of a variable, or a frozen weight."""

    name: str  # Readable, with "/" between scopes. Partitions share the whole variable's name.
    shape: Shape | None  # Of this op's value: for a partition, that part alone.
    dtype: str | None
    role: VariableRole | None = None  # Only where the file says it.
    untrained: bool = False  # The file says that it is not trainable, but not what it is.
    partition: int | None = None


@dataclass(frozen=True)
class DeclaredLayer:
    """The file states that an op applies this layer, as Keras JSON and PyTorch do."""

    name: str  # With "/" between scopes.
    spec: LayerSpec


class Unseen(NamedTuple):
    """Something that the file lacks, and that could hide an edit."""

    what: str  # Completes "Not in the file: ...", as in "the number of rows".
    ops: tuple[int, ...] = ()  # The ops or variables that it concerns. Empty for the whole model.
    hides: str = ""  # A layer's setting, such as "bias", that may not be as the graph shows it.


class Gap(NamedTuple):
    """An `Unseen` as it is told: by the layers, or else the ops, that it concerns."""

    what: str
    layers: tuple[str, ...] = ()


class SourceLine(NamedTuple):
    file: str  # From the top of its package down, never an absolute path.
    line: int


class Mode(str, Enum):
    TRAINING = "training"
    EVALUATION = "evaluation"


class Printing(NamedTuple):
    """The file holds its constants as rounded text."""

    decimals: int
    rounded_to: "Callable[[int], OpGraph]"  # Imports it as if it had fewer.


class OtherMode(NamedTuple):
    """A live model is captured in both modes. This is the one that was not asked for."""

    mode: Mode
    graph: "Callable[[], OpGraph] | None"  # Imports it. None if the two modes are the same graph.


class Sibling(NamedTuple):
    """Keras logs a model twice, as JSON and as an op graph. This is the other of the two."""

    pair: str  # Equal for the two.
    graph: "Callable[[], OpGraph]"


@dataclass(frozen=True)
class Region:
    """A while loop, a cond, or one branch of a cond. A branch's parent is its cond."""

    kind: Literal["loop", "cond", "branch"]
    name: str  # The name scope of a loop or cond; "true", "false" or "case 2" for a branch.
    parent: int
    predicate: Tensor | None = None  # A loop's condition or a cond's selector.


@dataclass(frozen=True)
class Merge:
    """What a Merge op means, in place of the Switch plumbing around it.

    A loop variable takes (initial, next, condition) and lies in its loop's region; the Exit op
    that gives its last value lies outside. A choice takes (selector, *branches), with false before
    true and cases in order, and lies in its cond's region.
    """

    kind: Literal[OpKind.LOOP_VARIABLE, OpKind.CHOICE]
    inputs: tuple[Tensor, ...]


class TypeShape(NamedTuple):
    """A kind of value that a Loom routes between its blocks."""

    dtype: str | None
    shape: Shape | None  # Without the batch.
    tag: str = ""


class LoomOp(NamedTuple):
    name: str
    takes: tuple[int, ...]  # Indices of type-shapes.
    gives: tuple[int, ...]


@dataclass(frozen=True)
class LoomMetadata:
    type_shapes: tuple[TypeShape, ...]
    ops: tuple[LoomOp, ...]


@dataclass
class OpGraph:
    """Built by an importer, and never changed afterwards.

    Op types are the file's own, or among `COMMON_TYPES`, and the dialect says what they mean. An
    inlined call stays as an op of kind CALL, and the callee's ops are named under it.
    """

    origin: str
    dialect: "Dialect"
    names: list[str]  # Unique.
    types: list[str]
    inputs: list[tuple[int, ...]]  # The ops that feed each op, in operand order.
    details: OpDetails
    # Which output of each input is read. An op that reads only first outputs has no entry.
    ports: dict[int, tuple[int, ...]] = field(default_factory=dict)
    controls: dict[int, tuple[int, ...]] = field(default_factory=dict)
    variables: dict[int, StoredVariable] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)  # Parents come before their children.
    region_of: dict[int, int] = field(default_factory=dict)  # Innermost; no entry at top level.
    merges: dict[int, Merge] = field(default_factory=dict)
    calls: dict[int, str] = field(default_factory=dict)  # Each inlined call's function name.
    weavers: dict[int, LoomMetadata] = field(default_factory=dict)
    declared_layers: dict[int, DeclaredLayer] = field(default_factory=dict)
    outputs: tuple[Tensor, ...] | None = None  # None where the file declares none, as in TF1.
    output_names: tuple[str, ...] = ()  # One for each output, where the file names them.
    forward_only: bool = False  # The file holds a model and nothing else, so no op is a loss.
    serving: bool = False  # The outputs are a serving signature's, so none of them is a loss.
    mirror_devices: set[str] = field(default_factory=set)  # Those that hold copies of variables.
    uncounted: set[int] = field(default_factory=set)  # Ops that may hold undescribed weights.
    # As `OpDetails.options`, for the whole model: what Keras' `compile` was given.
    options: dict[str, Attribute] = field(default_factory=dict)
    # The class of each module, by its path with "/" between scopes. The root's path is empty.
    module_classes: dict[str, str] = field(default_factory=dict)
    # Ops with one number ran in one call of the module that their name's scope gives.
    module_calls: dict[int, int] = field(default_factory=dict)
    source_lines: dict[int, SourceLine] = field(default_factory=dict)  # Where each op was called.
    batch_axes: dict[int, int] = field(default_factory=dict)  # Of inputs, where known not to be 0.
    printing: Printing | None = None
    other_mode: OtherMode | None = None
    sibling: Sibling | None = None
    # Its training is not what `model.train()` gives, which is all that release 0.2 captured.
    is_training_adjusted: bool = False
    read_in_other_mode: set[int] = field(default_factory=set)  # Variables that only it reads.
    weight_makers: set[int] = field(default_factory=set)  # Known to compute a layer's weight.
    folded_norms: set[int] = field(default_factory=set)  # Layers' ops that hold a batch norm too.
    # A digest for each op that is a whole compiled function. Equal code may have two digests.
    compiled: dict[int, str] = field(default_factory=dict)
    unseen: tuple[Unseen, ...] = ()
    caveats: tuple[str, ...] = ()  # Other notes on the file, which hide no edit.
    warnings: tuple[str, ...] = ()  # What was skipped or repaired.
    # Set where the importer used a rule that the first release lacked, and that moves the
    # fingerprint. It imports without those rules, to check the fingerprints stored back then.
    as_first_released: "Callable[[], OpGraph] | None" = None
    # Set where the graph holds more than a fingerprint may: what an optional package added, or a
    # spelling of ops that stored fingerprints lack. It imports the graph that is hashed instead.
    as_fingerprinted: "Callable[[], OpGraph] | None" = None

    def __len__(self) -> int:
        return len(self.names)

    def operands(self, op: int) -> list[Tensor]:
        ports = self.ports.get(op)
        if ports is None:
            return [Tensor(source, 0) for source in self.inputs[op]]
        return [Tensor(*pair) for pair in zip(self.inputs[op], ports, strict=True)]

    def regions_around(self, op: int) -> list[int]:
        """The loops, conds and branches that hold the op, outermost first."""
        regions, region = [], self.region_of.get(op, TOP_LEVEL)
        while region != TOP_LEVEL:
            regions.append(region)
            region = self.regions[region].parent
        return regions[::-1]


def known_sum(sizes: Iterable[int | None]) -> int | None:
    """None if any size is unknown."""
    listed = list(sizes)
    return None if None in listed else sum(filter(None, listed))


def element_count(shape: Shape | None) -> int | None:
    """None if the shape or any of its lengths is unknown."""
    if shape is None or None in shape:
        return None
    return math.prod(cast("tuple[int, ...]", shape))


def shapes_agree(first: Shape | None, second: Shape | None) -> bool:
    """Whether both could be the shape of one tensor."""
    if first is None or second is None:
        return True
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(a == b or None in (a, b) for a, b in pairs)


def completed_shape(known: Shape | None, other: Shape | None) -> Shape | None:
    """`known`, with the lengths that it lacks taken from `other`."""
    if known is None or other is None or len(known) != len(other):
        return known if other is None else other
    return tuple(new if old is None else old for old, new in zip(known, other, strict=True))

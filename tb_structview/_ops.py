"""What an op means, in words that hold for every framework.

Each importer's folder has a table that gives its framework's op types these meanings. Passes read
only the meanings, so TensorFlow's `Switch` and Keras' `Switch` cannot be mistaken for each other.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cached_property


class OpKind(int, Enum):
    """Two ops share a kind if no pass needs to tell them apart. An int, so that it hashes fast."""

    OPAQUE = auto()  # No table knows it. It stays in the model, and is compared by type.

    # Where values come from.
    INPUT = auto()
    DEFAULT_INPUT = auto()  # May be fed, and else gives its operand.
    NEXT_BATCH = auto()  # Of an iterator, a queue or a reader.
    PYTHON_CALL = auto()  # Its result is new data, whatever its operands.
    CONST = auto()
    VARIABLE = auto()
    FILL = auto()
    RANGE = auto()
    UNIFORM_NOISE = auto()
    NORMAL_NOISE = auto()
    OTHER_NOISE = auto()

    # These read a tensor's shape, never its values.
    SHAPE = auto()  # All its lengths.
    SIZE = auto()  # One number: a length, the rank.
    FILL_LIKE = auto()
    NOISE_LIKE = auto()

    # Plumbing.
    IDENTITY = auto()  # A copy that an author may have written, to name a value.
    READ = auto()  # Takes a variable's value at one moment.
    COPY = auto()  # Any other op whose outputs are its first operand.
    CALL = auto()  # What is left of an inlined call: output i is operand i.
    NO_OP = auto()
    LOOP_VARIABLE = auto()
    LOOP_RESULT = auto()
    CHOICE = auto()
    LOOM_ARGUMENT = auto()
    LOOM_STATE = auto()
    LOOM_RESULT = auto()
    LIST_WRITE = auto()
    LIST_READ = auto()
    PUSH = auto()  # How a loop or a cond keeps a value for its gradient.
    POP = auto()

    # Rearrangements.
    RESHAPE = auto()
    SQUEEZE = auto()
    EXPAND = auto()
    CAST = auto()
    BITCAST = auto()
    TRANSPOSE = auto()
    SLICE = auto()
    SPLIT = auto()
    UNSTACK = auto()
    CONCAT = auto()
    STACK = auto()
    TILE = auto()
    BROADCAST = auto()
    PAD = auto()
    SPACE_TO_BATCH = auto()  # With the next, how a plain convolution is dilated.
    BATCH_TO_SPACE = auto()

    # Element by element.
    ADD = auto()
    BIAS_ADD = auto()
    ADD_MANY = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    NEG = auto()
    ABS = auto()
    POW = auto()
    SQUARE = auto()
    SQUARED_DIFFERENCE = auto()
    SQRT = auto()
    RSQRT = auto()
    EXP = auto()
    LOG = auto()
    LOG1P = auto()
    ERF = auto()
    SINUSOID = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    CLIP = auto()
    ROUND = auto()
    FLOOR = auto()
    SELECT = auto()
    EQUAL = auto()  # Or unequal.
    LESS = auto()
    LESS_EQUAL = auto()
    GREATER = auto()
    GREATER_EQUAL = auto()
    AND = auto()
    ELEMENTWISE = auto()  # Any other.

    RELU = auto()
    SIGMOID = auto()
    TANH = auto()
    SOFTMAX = auto()
    LOG_SOFTMAX = auto()
    ACTIVATION = auto()  # Any other. `Dialect.activation` names it.

    # Along an axis.
    MEAN = auto()
    SUM = auto()
    SUM_OF_SQUARES = auto()
    MIN = auto()
    REDUCE = auto()  # Any other reduction.
    DEVIATION = auto()  # A standard deviation, a variance or a vector's norm.
    ARGMAX = auto()
    TOP_K = auto()

    # Layers, or their main ops.
    MATMUL = auto()
    CONV = auto()
    GATHER = auto()
    BATCH_NORM = auto()
    NORM = auto()
    CELL = auto()
    ATTENTION = auto()
    ROTARY = auto()  # Rotates queries or keys by their positions.
    POOL = auto()
    RESIZE = auto()
    DROPOUT = auto()

    # Writes to the variable that is the first operand.
    ASSIGN = auto()
    INCREMENT = auto()
    SCATTER = auto()

    TABLE_LOOKUP = auto()
    TABLE_WRITE = auto()  # What first fills a table is an INITIALIZER.

    # Around the model.
    LOSS = auto()  # Its word says what it measures.
    METRIC = auto()
    GRADIENT = auto()
    OPTIMIZER_STEP = auto()  # Its word is the optimizer's name.
    PIPELINE = auto()
    INITIALIZER = auto()
    SAVER = auto()
    SUMMARY = auto()
    HISTOGRAM = auto()
    ASSERTION = auto()


def _any_of(*kinds: OpKind) -> frozenset[OpKind]:
    return frozenset(kinds)


INPUTS = _any_of(OpKind.INPUT, OpKind.NEXT_BATCH)
NOISE = _any_of(OpKind.UNIFORM_NOISE, OpKind.NORMAL_NOISE, OpKind.OTHER_NOISE, OpKind.NOISE_LIKE)
SHAPE_READERS = _any_of(OpKind.SHAPE, OpKind.SIZE, OpKind.FILL_LIKE, OpKind.NOISE_LIKE)
COPIES = _any_of(OpKind.IDENTITY, OpKind.READ, OpKind.COPY, OpKind.CALL)
LOOM_ROUTING = _any_of(OpKind.LOOM_ARGUMENT, OpKind.LOOM_STATE, OpKind.LOOM_RESULT)
ROUTING = LOOM_ROUTING | {OpKind.LOOP_VARIABLE, OpKind.LOOP_RESULT, OpKind.CHOICE}
RESHAPES = _any_of(OpKind.RESHAPE, OpKind.SQUEEZE, OpKind.EXPAND, OpKind.CAST)
SLICES = _any_of(OpKind.SLICE, OpKind.SPLIT, OpKind.UNSTACK)
# They prepare a layer's operands without computing anything.
REARRANGEMENTS = RESHAPES | SLICES | {OpKind.CONCAT, OpKind.STACK, OpKind.TRANSPOSE}
SUMS = _any_of(OpKind.ADD, OpKind.BIAS_ADD, OpKind.ADD_MANY)
ARITHMETIC = SUMS | {OpKind.SUB, OpKind.MUL}
ROOTS = _any_of(OpKind.SQRT, OpKind.RSQRT)
ACTIVATIONS = _any_of(
    OpKind.RELU, OpKind.SIGMOID, OpKind.TANH, OpKind.SOFTMAX, OpKind.LOG_SOFTMAX, OpKind.ACTIVATION
)
REDUCTIONS = _any_of(OpKind.MEAN, OpKind.SUM, OpKind.SUM_OF_SQUARES, OpKind.MIN, OpKind.REDUCE)
# They apply a kernel or a table to whatever their other operand is.
KERNEL_USERS = _any_of(OpKind.MATMUL, OpKind.CONV, OpKind.GATHER)
WRITES = _any_of(OpKind.ASSIGN, OpKind.INCREMENT, OpKind.SCATTER)
LOSSES = _any_of(OpKind.LOSS, OpKind.METRIC)
SUMMARIES = _any_of(OpKind.SUMMARY, OpKind.HISTOGRAM)
# Never part of the forward pass.
HOUSEKEEPING = SUMMARIES | {OpKind.PIPELINE, OpKind.INITIALIZER, OpKind.SAVER, OpKind.ASSERTION}


class Trait(Flag):
    """Each of these decides fingerprints, so a released op type can neither gain nor lose one."""

    NONE = 0
    PURE = auto()  # With constant operands it is a constant too.
    COMMUTES = auto()
    REDRAWN = auto()  # It gives a new value each time, so it matters which loops it lies in.
    SIZES_LAST_AXIS = auto()  # Its weights size the last axis alone. Any other may be the batch.


@dataclass(frozen=True)
class OpSpec:
    kind: OpKind
    word: str  # What a person calls it: "MaxPool", "leaky relu".
    identity: str  # What fingerprints hash. Versions of an op share one.
    traits: Trait = Trait.NONE
    # Names by position. "..." stands for any number of them, as in ("...", "axis").
    operands: tuple[str, ...] = ()

    def slot(self, name: str) -> int | None:
        """The position of a named operand; negative if it is counted from the end."""
        if name not in self.operands:
            return None
        index = self.operands.index(name)
        return index - len(self.operands) if "..." in self.operands[:index] else index

    @cached_property
    def commutes(self) -> bool:
        return Trait.COMMUTES in self.traits

    @cached_property
    def kernel_slot(self) -> int | None:
        return self.slot("table" if self.kind is OpKind.GATHER else "kernel")


@dataclass(frozen=True)
class OpTable:
    """A framework's op types. Where a string stands for types, it lists them between spaces."""

    kinds: Mapping[OpKind, str]
    traits: Mapping[Trait, str] = field(default_factory=dict)
    operands: Mapping[str, str] = field(default_factory=dict)  # {"Sum Mean": "input axis"}
    words: Mapping[str, str] = field(default_factory=dict)  # Where the type is a poor word.
    aliases: Mapping[str, str] = field(default_factory=dict)  # Other names of the very same op.

    @cached_property
    def kind_of(self) -> dict[str, OpKind]:
        return {name: kind for kind, names in self.kinds.items() for name in names.split()}

    @cached_property
    def traits_of(self) -> dict[str, Trait]:
        found: dict[str, Trait] = {}
        for trait, names in self.traits.items():
            found.update({name: found.get(name, Trait.NONE) | trait for name in names.split()})
        return found

    @cached_property
    def operands_of(self) -> dict[str, tuple[str, ...]]:
        rows = self.operands.items()
        return {name: tuple(operands.split()) for names, operands in rows for name in names.split()}


# Importers and passes write these types themselves, so they mean the same in every dialect.
COMMON_TYPES = {
    OpKind.INPUT: "Placeholder",
    OpKind.CONST: "Const",
    OpKind.VARIABLE: "Variable",
    OpKind.IDENTITY: "Identity",
    OpKind.CALL: "IdentityN",
    OpKind.LOOP_VARIABLE: "LoopVariable",
    OpKind.LOOP_RESULT: "Exit",
    OpKind.CHOICE: "Choice",
    OpKind.LOOM_ARGUMENT: "LoomArgument",
    OpKind.LOOM_STATE: "LoomState",
    OpKind.LOOM_RESULT: "LoomResult",
}
COMMON_OPS = {
    name: OpSpec(kind, name, name, Trait.COMMUTES if kind is OpKind.LOOM_STATE else Trait.NONE)
    for kind, name in COMMON_TYPES.items()
}


def common_spec(kind: OpKind) -> OpSpec:
    return COMMON_OPS[COMMON_TYPES[kind]]

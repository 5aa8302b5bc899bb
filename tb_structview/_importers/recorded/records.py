"""One forward pass of a model, as a list of ops that each read earlier results.

Nothing here belongs to one framework. A recorder in `_live` writes these records, and the importer
of the framework that they name turns them into the op graph.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from tb_structview._graph import TOP_LEVEL, Region, Shape, SourceLine, Tensor, VariableRole

# The types of the records that compute nothing. All others are the framework's own.
INPUT = "Placeholder"
VARIABLE = "Variable"
ROOT_CALL = 0
FOLLOWS_BATCH = "<follows the batch>"  # In place of an argument that changes with the batch size.
# The reasons of gaps that any recorder may leave.
ONE_MODE = "one-mode"
UNKNOWN_VALUES = "unknown-values"
FIXED_BATCH = "fixed-batch"
BATCH_FORMULA = "batch-formula"
# Each completes "The file does not hold ...".
UNSEEN_WORDS = {
    BATCH_FORMULA: "how some numbers follow from the batch size",
    ONE_MODE: "the other of the two modes, training and evaluation",
    UNKNOWN_VALUES: "the values of constant tensors",
}
CAVEAT_WORDS = {
    FIXED_BATCH: (
        "The batch size could not be told from the model's own numbers, so the same model may "
        "differ at another batch size."
    )
}

# A `Tensor` is a result of another record, by that record's index.
Argument: TypeAlias = "Tensor | bool | int | float | str | tuple[Argument, ...] | None"


class TensorType(NamedTuple):
    shape: Shape | None
    dtype: str | None


class ModuleCall(NamedTuple):
    """One call of a module. Paths have "/" between their parts, and the root's is empty."""

    module: str  # The module's own path, which names its weights.
    path: str  # Where it was called. This differs only for a module that several others hold.
    parent: int  # The call that made this one. The root is its own parent.


class Gap(NamedTuple):
    """Something that the recording cannot tell, and that could hide an edit."""

    reason: str  # A key of the importer's table of reasons, so that the words can change.
    names: tuple[str, ...] = ()  # The modules or variables that it concerns.


@dataclass
class Record:
    type: str
    arguments: dict[str, Argument]  # In the op's own order, without those left at their default.
    results: list[TensorType]
    call: int = ROOT_CALL
    source: SourceLine | None = None
    name: str = ""  # Of an input or variable.
    role: VariableRole | None = None  # Of a variable.
    region: int = TOP_LEVEL
    no_grad: bool = False  # The author's code had turned gradients off.

    def operands(self) -> list[Tensor]:
        return list(tensors_of(tuple(self.arguments.values())))


@dataclass
class Recording:
    framework: str
    records: list[Record] = field(default_factory=list)
    outputs: list[tuple[str, Tensor]] = field(default_factory=list)  # Each with its name.
    classes: dict[str, str] = field(default_factory=dict)  # Of each module, by its path.
    calls: list[ModuleCall] = field(default_factory=lambda: [ModuleCall("", "", ROOT_CALL)])
    regions: list[Region] = field(default_factory=list)
    batch_axes: dict[int, int] = field(default_factory=dict)  # Of inputs, where it is not 0.
    gaps: list[Gap] = field(default_factory=list)
    read_in_other_mode: list[str] = field(
        default_factory=list
    )  # Variables that this one never reads.

    def add(self, record: Record) -> Tensor:
        """Returns the record's first result."""
        self.records.append(record)
        return Tensor(len(self.records) - 1, 0)

    def sources(self) -> list[tuple[int, ...]]:
        """For each record, those that it reads."""
        return [tuple(tensor.op for tensor in record.operands()) for record in self.records]


def tensors_of(argument: Argument) -> Iterator[Tensor]:
    if isinstance(argument, Tensor):
        yield argument
    elif isinstance(argument, tuple):
        for item in argument:
            yield from tensors_of(item)


def with_tensors(argument: Argument, replace: Callable[[Tensor], Argument]) -> Argument:
    if isinstance(argument, Tensor):
        return replace(argument)
    if isinstance(argument, tuple):
        return tuple(with_tensors(item, replace) for item in argument)
    return argument

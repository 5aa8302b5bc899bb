"""The graph that is compared: each step is a layer, or one thing that happens between layers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from tb_structview._compare.layers.layouts import Labels
from tb_structview._layer_specs import LayerKind, LayerSpec
from tb_structview._walks import postorder


class Operator:
    """The words of steps that rules tell apart, whatever a framework calls the op."""

    ADD = "Add"
    MULTIPLY = "Multiply"
    SUBTRACT = "Subtract"
    DIVIDE = "Divide"
    MAX = "Max"
    MIN = "Min"
    MEAN = "Mean"
    MAX_POOL = "MaxPool"
    AVERAGE_POOL = "AvgPool"
    AVERAGE = "Average"


class StepKind(str, Enum):
    INPUT = "input"
    CONSTANT = "constant"
    LEARNED = "learned value"  # Made of weights alone, as a class token or fixed positions are.
    NOISE = "noise"
    LAYER = "layer"
    FUNCTION = "function"  # Of each element of one tensor.
    ADD = "Add"
    MULTIPLY = "Multiply"
    COMBINE = "combination"  # Any other function of the elements of several tensors.
    CONCAT = "Concat"
    SLICE = "Slice"
    PAD = "Pad"
    POOL = "pool"
    REDUCE = "reduction"
    SOFTMAX = "softmax"
    PRODUCT = "MatMul"
    ATTENTION = "attention"
    RESIZE = "resize"
    REPEAT = "Repeat"
    SHUFFLE = "Shuffle"
    REVERSE = "Reverse"
    STATES = "final states"  # Of every cell of a stacked or two-way recurrent layer.
    UNKNOWN = "unknown"


# Another framework may spell these with other steps, so a missing one proves nothing.
_MANY_SPELLINGS = frozenset(
    {StepKind.UNKNOWN, StepKind.PRODUCT, StepKind.REPEAT, StepKind.REVERSE, StepKind.STATES}
    | {StepKind.CONSTANT, StepKind.NOISE}
)


@dataclass(eq=False)
class Step:
    kind: StepKind
    inputs: list["Step"]
    ops: list[int]
    word: str = ""
    spec: LayerSpec | None = None
    layers: tuple[int, ...] = ()  # Of the analysis.
    weights: object = None  # Equal for steps that share them.
    settings: dict[str, Any] = field(default_factory=dict)  # None where the file does not tell.
    # Sizes that follow from earlier steps, such as a layer's input width.
    sizes: dict[str, Any] = field(default_factory=dict)
    axes: dict[str, Labels | None] = field(default_factory=dict)  # Those it works along, by role.
    samples: tuple[float, ...] = ()  # A function's values.
    notes: dict[str, Any] = field(default_factory=dict)  # For rewrites; never compared.
    is_doubtful: bool = False

    def __post_init__(self) -> None:
        self.word = self.word or self.kind.value
        self.is_doubtful |= self.kind in _MANY_SPELLINGS

    @property
    def commutes(self) -> bool:
        return self.kind in (StepKind.ADD, StepKind.MULTIPLY) or self.word in (
            Operator.MAX,
            Operator.MIN,
        )

    def is_layer(self, *kinds: LayerKind) -> bool:
        return self.kind is StepKind.LAYER and self.spec is not None and self.spec.kind in kinds

    def become(self, other: "Step") -> None:
        """Its readers now read what `other` computes."""
        vars(self).update(vars(other))


Readers = dict[Step, list[Step]]


def in_order(results: Iterable[Step]) -> list[Step]:
    """All that the results need, each step after its inputs."""
    return list(postorder(results, lambda step: step.inputs))


def readers_of(steps: Iterable[Step]) -> Readers:
    readers = defaultdict(list)
    for step in steps:
        for source in step.inputs:
            readers[source].append(step)
    return readers

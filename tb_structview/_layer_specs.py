"""What a layer is, as data that means the same in every framework, and how two differ."""

from dataclasses import dataclass, fields
from enum import Enum
from typing import NamedTuple, TypeAlias, TypeVar

from tb_structview._block_specs import BlockSpec

Lengths: TypeAlias = tuple[int | None, ...]


class LayerKind(str, Enum):
    DENSE = "dense"
    CONVOLUTION = "convolution"
    EMBEDDING = "embedding"
    RECURRENT = "recurrent"
    NORMALIZATION = "normalization"
    ATTENTION = "attention"
    OTHER = "other"


class Variant(str, Enum):
    """Which layer of its kind."""

    CONV = "Conv"
    DEPTHWISE = "DepthwiseConv"
    SEPARABLE = "SeparableConv"
    TRANSPOSED = "ConvTranspose"
    RNN = "RNN"
    GRU = "GRU"
    LSTM = "LSTM"
    BATCH_NORM = "BatchNorm"
    LAYER_NORM = "LayerNorm"
    GROUP_NORM = "GroupNorm"
    INSTANCE_NORM = "InstanceNorm"
    RMS_NORM = "RMSNorm"
    BIAS = "Bias"
    SCALE = "Scale"
    PRELU = "PReLU"
    INITIAL_STATE = "Initial state"
    LEARNED_VALUE = "Learned value"


GATE_COUNTS = {Variant.RNN: 1, Variant.GRU: 3, Variant.LSTM: 4}


@dataclass(frozen=True)
class LayerSpec:
    """A field is None where the file does not tell, or where the kind has no such setting."""

    kind: LayerKind
    variant: Variant | None = None
    type_name: str | None = None  # The class or op type of a layer that no rule knows.
    units: int | None = None  # The output width.
    rows: int | None = None  # Of an embedding.
    shape: Lengths | None = None  # Of the weight of an unknown layer, or a norm of several axes.
    # One length for each axis of space. A recurrent layer with a kernel is convolutional.
    kernel: Lengths | None = None
    stride: tuple[int, ...] | None = None
    dilation: tuple[int, ...] | None = None
    padding: str | tuple[int, ...] | None = None  # "same", "valid", "causal", or by axis.
    groups: int | None = None
    bidirectional: bool | None = None
    stacked_units: tuple[int | None, ...] | None = None  # Of each cell, if there are several.
    heads: int | None = None  # Of attention, or of a dense layer with one projection a head.
    key_value_heads: int | None = None
    head_size: int | None = None  # Of attention's queries and keys.
    bias: bool | None = None
    epsilon: float | None = None
    activation: str | None = None  # As `activation_word` spells it; empty for none.


class SpecDifference(NamedTuple):
    field: str
    before: object
    after: object


_Spec = TypeVar("_Spec", LayerSpec, BlockSpec)
# Epsilon is a float32 in some files and a float64 in others.
_EPSILON_TOLERANCE = 1e-4
_SYNONYMS = {"silu": "swish", "hard silu": "hard swish", "linear": "", "none": ""}


def activation_word(name: str) -> str:
    """One spelling for every framework: "leaky relu" for "leaky_relu"."""
    word = name.lower().replace("_", " ")
    return _SYNONYMS.get(word, word)


def spec_differences(before: _Spec, after: _Spec) -> list[SpecDifference]:
    """The settings that both state and that differ. Specs of two kinds differ in kind alone."""
    if before.kind is not after.kind:
        return [SpecDifference("kind", before.kind, after.kind)]
    pairs = (
        SpecDifference(field.name, getattr(before, field.name), getattr(after, field.name))
        for field in fields(before)
    )
    return [pair for pair in pairs if not _may_be_equal(pair.before, pair.after)]


def _may_be_equal(first: object, second: object) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_may_be_equal, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= _EPSILON_TOLERANCE * max(abs(first), abs(second))
    return first is None or second is None or first == second

"""An edit, which is differing nodes that belong together, and what is asked of its nodes."""

from dataclasses import dataclass, field
from enum import Enum

from tb_structview._compare.changes.values import (
    Field,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._layer_specs import LayerSpec
from tb_structview._names import name_set
from tb_structview._ops import ARITHMETIC, OpKind

# The fields of a LayerSpec that the shapes of its weights follow from.
SIZE_FIELDS = name_set(
    "units rows shape kernel groups stacked_units heads key_value_heads head_size"
)
# Integers that no weight's shape follows from, even where one changes by the same numbers.
NO_SIZES = name_set("stride dilation padding axis")
# Written-out dropout: a uniform draw made into a mask, and the scaling and seed around it.
DROPOUT_PARTS = ARITHMETIC | {
    *(OpKind.UNIFORM_NOISE, OpKind.FLOOR, OpKind.GREATER_EQUAL, OpKind.SELECT, OpKind.DIV),
    *(OpKind.CAST, OpKind.SHAPE, OpKind.ELEMENTWISE, OpKind.INPUT, OpKind.VARIABLE, OpKind.ASSIGN),
}
# The ops that hold the rate of a dilated convolution, and the padding that follows from it.
DILATION_PARTS = frozenset({OpKind.PAD, OpKind.SPACE_TO_BATCH, OpKind.BATCH_TO_SPACE})


class Aspect(Enum):
    WIRING = "wiring"  # Ops came, went or read something else.
    WEIGHTS = "weights"  # Ops read other weights.
    SIZE = "size"
    SETTING = "setting"
    DTYPE = "dtype"
    BOUND = "bound"  # How often a loop runs.
    OUTPUT = "output"  # Which values are results.
    OUTPUT_ORDER = "output order"


@dataclass(eq=False)
class Edit:
    aspect: Aspect
    removed: list[int] = field(default_factory=list)  # Nodes of A.
    added: list[int] = field(default_factory=list)  # Nodes of B.
    # Paired nodes, as nodes of A, with what differs in their labels.
    paired: dict[int, list[Field]] = field(default_factory=dict)

    def fields(self) -> list[Field]:
        return [found for fields in self.paired.values() for found in fields]


def site_specs(alignment: Alignment, node: int) -> tuple[LayerSpec, LayerSpec] | None:
    """What the layer of a paired node is on each side, at the node's site if it has one."""
    specs = [
        site.spec if (site := side.site(at)) else side.layer(side.layer_of[at]).spec
        for side, at in ((alignment.a, node), (alignment.b, alignment.pairs[node]))
        if at in side.layer_of
    ]
    return (specs[0], specs[1]) if len(specs) == 2 else None


def is_rewired_inside(alignment: Alignment, node: int) -> bool:
    a, b, other = alignment.a, alignment.b, alignment.pairs[node]
    return all(
        end in side.layer_of
        and all(
            side.layer_of.get(at) == side.layer_of[end] and at in paired
            for _, at in side.form.operands[end]
        )
        for side, end, paired in ((a, node, alignment.pairs), (b, other, alignment.reverse))
    )


def result_ports(side: Side, node: int) -> tuple[int, ...]:
    return side.form.outputs.get(node, () if side.form.users[node] else (0,))

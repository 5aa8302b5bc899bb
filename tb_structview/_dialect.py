"""All that the passes may ask about a framework. Each importer's folder has one `Dialect`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tb_structview._graph import Attribute, OpGraph, Shape
from tb_structview._layer_specs import LayerSpec
from tb_structview._ops import COMMON_OPS, OpKind, OpSpec, OpTable, Trait
from tb_structview._portable import OpFacts, PortableOp, plain_op

if TYPE_CHECKING:
    from tb_structview._arrays.array import Rule

_DECORATION = re.compile(r"^\w+::|_+$|V\d$")
_MAX_CACHED_TYPES = 4096  # Types come from files, and a server reads many.


class Spelling(NamedTuple):
    """An op as fingerprints know it."""

    identity: str
    attributes: tuple[tuple[str, Attribute], ...]
    omitted_slot: int | None = None  # A constant operand that only states a default.


class NamingHabits(NamedTuple):
    """The names that a framework makes up. They make poor titles, and never decide a verdict."""

    # In lower-case letters alone: op names that are no part of the op's type, and the name scopes
    # that library functions open.
    op_names: frozenset[str] = frozenset({"input", "output", "x"})
    helper_scopes: frozenset[str] = frozenset()
    region_scopes: frozenset[str] = frozenset()  # Around loops, conds, branches and calls.
    loop_functions: frozenset[str] = frozenset()  # Named with their caller: "plan/scan".


class Dialect:
    """Graphs of two dialects cannot be compared op by op.

    A table is enough to start with. A subclass overrides what its framework does in its own way.
    """

    # Sibling variable scopes that together are one layer.
    layer_parts: frozenset[str] = frozenset()
    # Settings and operands that restate a tensor's lengths, and so follow from other edits.
    size_names = frozenset({"shape", "size", "sizes"})
    # Op types that are copies to the model, but that stop its gradient.
    gradient_stops: frozenset[str] = frozenset()
    # Op types that give each trip of a loop its own part of a stacked weight.
    stack_readers: frozenset[str] = frozenset()
    # Options that the framework numbers by an op's place in the graph, so any edit shifts them.
    positional_options: frozenset[str] = frozenset()
    naming = NamingHabits()
    # Between the scopes of a variable's name in JSON.
    variable_separator = "/"
    # Whether its files say which weights are frozen. If not, all count as trainable.
    tells_frozen = True

    def __init__(self, name: str, table: OpTable, scope_separator: str = "/") -> None:
        self.name = name
        self.table = table
        self.scope_separator = scope_separator  # How the author writes a layer's path.
        self.spec = lru_cache(_MAX_CACHED_TYPES)(self._look_up)

    def _look_up(self, op_type: str) -> OpSpec:
        identity = self.table.aliases.get(op_type, op_type)
        return COMMON_OPS.get(identity) or self.describe(identity)

    def describe(self, identity: str) -> OpSpec:
        table = self.table
        return OpSpec(
            kind=table.kind_of.get(identity, OpKind.OPAQUE),
            word=table.words.get(identity) or _DECORATION.sub("", identity) or identity,
            identity=identity,
            traits=table.traits_of.get(identity, Trait.NONE),
            operands=table.operands_of.get(identity, ()),
        )

    def settings(self, graph: OpGraph, op: int) -> Mapping[str, Attribute]:
        """The op's attributes, under the names and in the layouts that all dialects share.

        "window", "stride" and "dilation" have one length for each axis of space. The others are
        "padding", "groups", "axis", "epsilon", "rate" and "transposed_kernel". An attribute with
        no shared name keeps its own.
        """
        return graph.details.attributes(op)

    def activation(self, graph: OpGraph, op: int) -> str:
        """The name of an op that is an activation, as `activation_word` spells it."""
        return self.spec(graph.types[op]).word

    def layer(self, graph: OpGraph, op: int, kernel: Shape | None) -> LayerSpec | None:
        """The layer of a convolution or a fused cell that the file does not declare as one."""
        return None

    def array_rule(self, identity: str, kind: OpKind) -> "Rule | None":
        """How an op's shapes, values and work follow from its operands, if its kind does not say.

        An override imports its rules when it is called, since they need NumPy and loading does not.
        """
        return None

    def portable(self, facts: OpFacts) -> PortableOp:
        """What the op computes, for comparing layers across frameworks. It may raise for an op
        that it does not know, which is then compared with no other."""
        return plain_op(facts)

    def commutes(self, graph: OpGraph, op: int) -> bool:
        """Asked of ops with the trait COMMUTES, for the cases in which they do not."""
        return True

    def takes_one_element(self, graph: OpGraph, op: int) -> bool:
        """Whether a slice is `vector[index]`, with the index as its second operand."""
        return False

    def respell(self, spelling: Spelling, constants: Mapping[int, object]) -> Spelling:
        """One spelling for a gather that has several. `constants` are values by slot."""
        return spelling

    def named_gradients(self, graph: OpGraph) -> list[set[int]]:
        """The ops of each scope whose name says that it computes a gradient."""
        return []

    def replica_named_in(self, op_name: str) -> str:
        """Which further replica of the model an op's name puts it in. Empty for the first."""
        return ""

    def optimizer_named_in(self, op_name: str) -> set[str]:
        """For an optimizer that is written as plain arithmetic."""
        return set()

"""What the passes find. Ops are indices into the op graph throughout."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from tb_structview._block_specs import BlockSpec
from tb_structview._graph import (
    Gap,
    OpGraph,
    Shape,
    Tensor,
    TypeShape,
    VariableRole,
    element_count,
)
from tb_structview._layer_specs import LayerSpec
from tb_structview._ops import OpKind, OpSpec
from tb_structview._wording import gap_text

if TYPE_CHECKING:
    from tb_structview._analysis.cost import Cost
    from tb_structview._parameters import Parameters

# Values of `Model.loss` for a loss that no rule can name, and for metrics without a loss.
UNNAMED_LOSS = "objective"
ONLY_METRICS = "metric"


@dataclass
class Flow:
    """The op graph's data flow without plumbing.

    Inputs look through copies, variable reads, Enter, Switch, and loop variables that never
    change, so no such op is anyone's input here. These kinds are added:

    - LOOP_VARIABLE (initial, next, condition) and CHOICE (selector, *branches), from merges;
    - VARIABLE, for every op in `OpGraph.variables`, with no inputs;
    - LOOM_ARGUMENT (state), LOOM_RESULT (state) and LOOM_STATE (*values, in any order), which
      drop a Loom's index arithmetic. Their attributes mean nothing. A Loom's loop variables take
      only (initial, next).
    """

    specs: list[OpSpec]
    kinds: list[OpKind]  # Each spec's, since passes read little else.
    inputs: list[tuple[int, ...]]
    ports: dict[int, tuple[int, ...]]
    consumers: list[list[int]]
    # Every op after its inputs, except across a loop variable's last two inputs or a plain cycle.
    order: list[int]
    rank: list[int]  # Each op's place in `order`.
    passed: dict[int, Tensor]  # For each op that is looked through, what its first output carries.
    of_kind: dict[OpKind, list[int]]  # Without the ops that are looked through.

    @cached_property
    def types(self) -> list[str]:
        return [spec.identity for spec in self.specs]

    def origin(self, tensor: Tensor) -> Tensor:
        """Where a tensor of the op graph was computed."""
        if tensor.op not in self.passed:
            return tensor
        if self.kinds[tensor.op] is OpKind.CALL and tensor.port < len(self.inputs[tensor.op]):
            return self.operands(tensor.op)[tensor.port]
        return self.passed[tensor.op]

    @cached_property
    def feeders(self) -> list[tuple[int, ...]]:
        """The inputs with loops cut open: the first value goes in, and the last comes out."""
        inputs, feeders = self.inputs, list(self.inputs)
        for op in self.ops_of([OpKind.LOOP_VARIABLE]):
            feeders[op] = inputs[op][:1]
        for op in self.ops_of([OpKind.LOOP_RESULT]):
            if inputs[op]:
                feeders[op] += inputs[inputs[op][0]][1:2]
        return feeders

    def ops_of(self, kinds: Iterable[OpKind]) -> list[int]:
        return sorted(chain.from_iterable(self.of_kind.get(kind, ()) for kind in kinds))

    def operand(self, op: int, name: str) -> int | None:
        """The op that gives the operand of this name, such as "axis"."""
        slot, sources = self.specs[op].slot(name), self.inputs[op]
        return sources[slot] if slot is not None and -len(sources) <= slot < len(sources) else None

    def operands(self, op: int) -> list[Tensor]:
        ports = self.ports.get(op)
        if ports is None:
            return [Tensor(source, 0) for source in self.inputs[op]]
        return [Tensor(*pair) for pair in zip(self.inputs[op], ports, strict=True)]


class Role(str, Enum):
    MODEL = "model"
    INPUT = "input pipeline"
    LOSS = "loss"  # With metrics and regularizers.
    GRADIENT = "gradients"
    OPTIMIZER = "optimizer"
    INITIALIZER = "initializers"
    SAVER = "savers"
    SUMMARY = "summaries"
    ASSERTION = "assertions"
    LOOM_WIRING = "Loom wiring"
    REPLICA = "replicas"  # A distribution strategy's copies of the model for other devices.
    STATE_UPDATE = "state updates"  # Moving statistics, buffers.
    OTHER = "other"  # Whatever feeds nothing.


@dataclass(frozen=True)
class ModelInput:
    tensor: Tensor
    name: str
    shape: Shape | None  # With the batch.
    dtype: str | None
    batch_axis: int | None = 0  # None for an input that is a single example.


class Guard(NamedTuple):
    """A loop or a cond around a write."""

    condition: Tensor
    branch: str  # "true", "case 2", or "loop".


@dataclass(frozen=True)
class Model:
    """The forward computation: all that a fingerprint covers."""

    # In flow order, and closed under flow inputs, except that the walk stops at an input's op.
    # Holds constants and variables, but no op that is looked through.
    ops: list[int]
    inputs: tuple[ModelInput, ...]
    # The model's results: declared outputs in their order, else what feeds the loss or nothing.
    outputs: tuple[Tensor, ...]
    outputs_declared: bool
    varying: set[int]  # Ops whose values depend on an input's values, and the inputs' ops.
    weighted: set[int]  # The weights, and ops made of weights and constants alone.
    applications: set[int]  # Varying ops with a weighted operand.
    depths: dict[int, int]  # The most applications on any path to each varying op.
    loss: str | None = None  # "cross-entropy", "squared error", ...; None if there is no loss.
    # What the data flow does not show of state: the writes that a read or a write waits for, and
    # the conditions under which a write runs.
    after_writes: dict[int, tuple[int, ...]] = field(default_factory=dict)
    guards: dict[int, tuple[Guard, ...]] = field(default_factory=dict)

    @cached_property
    def op_set(self) -> frozenset[int]:
        return frozenset(self.ops)

    @cached_property
    def inputs_at(self) -> dict[int, list[ModelInput]]:
        """By op. An iterator gives several."""
        found: dict[int, list[ModelInput]] = {}
        for entry in self.inputs:
            found.setdefault(entry.tensor.op, []).append(entry)
        return found


class Variable(NamedTuple):
    name: str
    shape: Shape | None
    dtype: str | None
    device: str
    role: VariableRole
    ops: tuple[int, ...]  # One for each partition.
    updated: bool = False  # An optimizer in this graph updates it.
    slot_of: str | None = None  # The name of the weight that an optimizer slot serves.

    @property
    def size(self) -> int | None:
        return element_count(self.shape)


class Layer(NamedTuple):
    name: str  # As its author writes it.
    path: tuple[str, ...]  # The name, split into scopes.
    spec: LayerSpec
    variables: tuple[int, ...]  # Indices of its weights and of the state that it reads.
    parameters: int | None  # The size of its weights, trained or frozen.
    sites: tuple[int, ...]  # Indices of sites, in flow order.
    site_count: int  # The places that apply it. One place may be drawn as several sites.


class Site(NamedTuple):
    """The ops of one application of a layer, all in one region, with its bias and activation."""

    layer: int
    ops: tuple[int, ...]  # In flow order, without variables and constants.
    anchor: int  # The main op: the MatMul, the convolution.
    spec: LayerSpec
    depth: int  # Its anchor's.


@dataclass(frozen=True)
class Block:
    """One use of several layers that are named as one thing. An adapter lies inside other blocks,
    and a gated MLP may lie inside experts."""

    name: str  # The scope of its layers. Two blocks may share one.
    spec: BlockSpec
    # First the query, key, value and output; the gate, up and down; the router; the adapted layer.
    layers: tuple[int, ...]
    sites: tuple[int, ...]
    ops: tuple[int, ...]  # Those of its sites and those between them, in flow order.


@dataclass(frozen=True)
class Repeat:
    """A run of equal steps. Two repeats are disjoint, or one lies inside a step of the other."""

    steps: tuple[tuple[int, ...], ...]  # The ops of each step, without variables and constants.
    layers: tuple[int, ...]
    shared_weights: bool
    chained: bool  # Each step feeds the next; otherwise they are copies side by side.


@dataclass(frozen=True)
class LoomBlock:
    """One LoomOp, at one depth of an unrolled Loom. Pass-throughs and tagging are left out."""

    name: str
    ops: tuple[int, ...]  # Its body, without variables and constants.
    arguments: tuple[int, ...]  # Its LoomArgument ops.
    takes: tuple[int, ...]  # The type-shape of each argument.
    outputs: tuple[Tensor, ...]
    gives: tuple[int, ...]  # The type-shape of each output.


@dataclass(frozen=True)
class Loom:
    name: str
    form: str  # "loop" or "unrolled".
    direct_feed: bool
    region: int | None  # Its while loop.
    type_shapes: tuple[TypeShape, ...]
    # The blocks at each depth, in the author's order where the file keeps it. A loop has one depth.
    depths: tuple[tuple[LoomBlock, ...], ...]
    retags: tuple[tuple[int, int], ...]  # Type-shapes that a bodiless op copies, (from, to).
    entries: tuple[Tensor, ...]  # The first state of each type-shape.
    results: dict[int, int]  # Each LoomResult op's type-shape.
    wiring: frozenset[int]  # The ops that route values: states, gathers, loop variables.
    used: bool  # Something reads one of its results.

    @property
    def blocks(self) -> tuple[LoomBlock, ...]:
        """Those of the first depth. The other depths repeat them."""
        return self.depths[0]

    @property
    def block_ops(self) -> set[int]:
        return {op for depth in self.depths for block in depth for op in block.ops}


@dataclass(frozen=True)
class Loop:
    """A forward while loop."""

    region: int
    name: str
    trips: int | None  # Where a constant bounds it.


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    layers: tuple[str, ...] = ()
    ops: tuple[int, ...] = ()  # Where to look, if the layers do not say.


@dataclass(frozen=True)
class Copy:
    """One of several whole applications of the model in a graph."""

    scope: str | None  # The outermost that holds it and no other copy.
    sites: tuple[int, ...]
    ops: frozenset[int]  # Its layers' ops, and all that is made from them.
    own_layers: tuple[int, ...]  # Those that the original does not apply.
    trained: bool


@dataclass(frozen=True, eq=False)
class Analysis:
    graph: OpGraph
    flow: Flow
    roles: list[Role]  # One for each op. Plumbing has the role of what it serves.
    model: Model
    variables: tuple[Variable, ...]  # Sorted by name.
    variable_of: dict[int, int]  # From op to variable.
    layers: tuple[Layer, ...]  # In flow order.
    sites: tuple[Site, ...]  # In flow order.
    site_of: dict[int, int]  # From op to site.
    loops: tuple[Loop, ...]
    looms: tuple[Loom, ...]
    optimizers: tuple[str, ...]  # "Adam", "Momentum", ...
    scope: str | None = None  # The name scope that the model was looked for in.
    repeats: tuple[Repeat, ...] = ()  # Outer before inner.
    copies: tuple[Copy, ...] = ()  # The original first. Empty if there is only that.
    findings: tuple[Finding, ...] = ()
    unseen: tuple[Gap, ...] = ()

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*map(gap_text, self.unseen), *self.graph.caveats)

    @cached_property
    def parameters(self) -> "Parameters":
        from tb_structview._analysis.parameters import count_parameters

        return count_parameters(self)

    @property
    def trainable_parameters(self) -> int | None:
        return self.parameters.trainable.exact

    def written_name(self, variable: Variable) -> str:
        """As the file or its author writes it."""
        return variable.name.replace("/", self.graph.dialect.variable_separator)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """In flow order, outer before inner. Found on demand, as fingerprints need none."""
        from tb_structview._analysis.blocks.finding import find_blocks

        return find_blocks(self)

    @cached_property
    def cost(self) -> "Cost":
        from tb_structview._analysis.cost import find_cost

        return find_cost(self)

    def is_leftover(self, loom: Loom) -> bool:
        """Whether the Loom feeds nothing while another one does.

        Where no Loom's results are read, as in an inference graph, they are the model itself.
        """
        return not loom.used and any(other.used for other in self.looms)

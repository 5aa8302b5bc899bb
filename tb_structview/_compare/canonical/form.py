"""The model as a labelled graph that holds all that "the same model" means, and nothing else.

A node is an input, a weight or an op. Constants are no nodes: each is part of its user's label.
Weights are nodes, so that one shared weight differs from two equal ones.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from tb_structview._analysis.results import Analysis, ModelInput
from tb_structview._compare.canonical import literals
from tb_structview._compare.canonical.literals import Literal
from tb_structview._dialect import Spelling
from tb_structview._graph import Attribute, Shape
from tb_structview._ops import COMMON_TYPES, ROUTING, OpKind, OpSpec, Trait

INPUT = "<input>"
WEIGHT = "<weight>"
LOOP_DEPTH = "loop depth"  # An attribute that random ops are given.

# An edge's tag is `slot * SLOT + port`. Operands that commute all have slot 0.
SLOT = 1 << 24
Edge: TypeAlias = tuple[int, int]  # The tag, and the node at the other end.


class Label(NamedTuple):
    """A node's type, attributes, constants and shapes: everything but its edges."""

    type: str
    attributes: tuple[tuple[str, Attribute], ...] = ()
    constants: tuple[tuple[int, Literal], ...] = ()  # By slot.
    # What may follow from another edit: the shape of an input or weight, or where the file
    # has no weight shapes, the shapes that go in and come out.
    shapes: tuple[Shape | None, ...] = ()


@dataclass
class CanonicalForm:
    """Nodes are indices into the parallel lists, in flow order."""

    dialect: str
    ops: list[int] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    # Each label as text. Unlike the label, it tells 1 from True and finds NaN equal to itself.
    keys: list[str] = field(default_factory=list)
    operands: list[list[Edge]] = field(default_factory=list)
    users: list[list[Edge]] = field(default_factory=list)
    inputs: dict[int, ModelInput] = field(default_factory=dict)
    # The ports that are results. A node that feeds nothing and gives its first has no entry.
    outputs: dict[int, tuple[int, ...]] = field(default_factory=dict)
    # Each result's node and port, where there are several and their order is the author's.
    output_order: list[tuple[int, int]] = field(default_factory=list)
    folded: dict[int, Literal] = field(default_factory=dict)  # By op.
    batch: int | None = None

    def __len__(self) -> int:
        return len(self.ops)


def build_form(analysis: Analysis, at_batch: int | None = None) -> CanonicalForm:
    """With `at_batch` the batch size is written out, also where the graph reads it from a shape."""
    return _FormBuilder(analysis, at_batch).build()


class _FormBuilder:
    def __init__(self, analysis: Analysis, at_batch: int | None) -> None:
        self.at_batch = at_batch
        self.graph, self.flow, self.model = analysis.graph, analysis.flow, analysis.model
        self.details = self.graph.details
        self.form = CanonicalForm(self.graph.dialect.name)
        self.node_of: dict[int, int] = {}
        self.input_nodes: dict[tuple[int, int], int] = {}
        self.unsized: set[int] = set()  # Weights without a shape, and ops made of them.
        self.known_labels: dict[str, tuple[str, Label]] = {}

    def build(self) -> CanonicalForm:
        form = self.form
        form.batch = _commonest([self._add_input(item) for item in self.model.inputs])
        first_op = len(form)
        kept = self._fold_constants()
        self.node_of.update(zip(kept, range(first_op, first_op + len(kept)), strict=True))
        for op in kept:
            self._add_op(op)
        form.users = [[] for _ in form.ops]
        for node, operands in enumerate(form.operands):
            for tag, source in operands:
                form.users[source].append((tag, node))
        self._mark_outputs()
        return form

    def _add(self, op: int, label: Label, operands: list[Edge]) -> None:
        if any(label[1:]):
            # Few labels are unlike all others, so equal ones are shared.
            key = ascii(tuple(label))
            self._append(op, *self.known_labels.setdefault(key, (key, label)), operands)
        else:
            self._append(op, *_bare_label(label.type), operands)

    def _append(self, op: int, key: str, label: Label, operands: list[Edge]) -> None:
        self.form.ops.append(op)
        self.form.labels.append(label)
        self.form.keys.append(key)
        self.form.operands.append(operands)

    def _add_input(self, model_input: ModelInput) -> int | None:
        """Returns the batch size that it leaves out."""
        node = len(self.form)
        self.input_nodes[model_input.tensor] = node
        self.node_of.setdefault(model_input.tensor.op, node)
        self.form.inputs[node] = model_input
        shape, batch = model_input.shape, None
        if shape and (axis := model_input.batch_axis) is not None:
            shape, batch = (*shape[:axis], None, *shape[axis + 1 :]), shape[axis]
        label = Label(INPUT, (("dtype", model_input.dtype),), shapes=(shape,))
        self._add(model_input.tensor.op, label, [])
        return batch

    def _fold_constants(self) -> list[int]:
        """Works out the constants, and returns the ops that become nodes."""
        flow, folded = self.flow, self.form.folded
        # An empty model would equal any other, so such a graph is compared whole.
        ops = self.model.ops or [op for op in flow.order if op not in flow.passed]
        ops = [op for op in ops if op not in self.node_of]
        used = {source for op in ops for source in flow.inputs[op]}
        results = {tensor.op for tensor in self.model.outputs}
        kept = []
        for op in ops:
            value = self._value(op)
            if value is not None:
                folded[op] = value
            if value is None or op in results or op not in used:
                kept.append(op)
        return kept

    def _value(self, op: int) -> Literal | None:
        spec, folded = self.flow.specs[op], self.form.folded
        if spec.kind is OpKind.CONST:
            constant = self.details.constant(op)
            return None if constant is None else literals.from_constant(constant)
        if self.at_batch and spec.kind is OpKind.SHAPE and len(self.flow.inputs[op]) == 1:
            first, *others = self.details.shape(*self.flow.operands(op)[0]) or (None, None)
            if None not in others:
                lengths = [length or self.at_batch for length in (first, *others)]
                return literals.listed(self.details.dtype(op) or "", (len(lengths),), lengths)
        for source in self.flow.inputs[op]:
            if source not in folded:
                return None
        if Trait.PURE not in spec.traits:
            return None
        values = [literals.at_port(folded[source], port) for source, port in self.flow.operands(op)]
        return literals.computed(self.graph, op, spec, values)

    def _add_op(self, op: int) -> None:
        if op in self.graph.variables:
            self._add_weight(op)
            return
        if op in self.form.folded:
            self._add(
                op, Label(COMMON_TYPES[OpKind.CONST], constants=((0, self.form.folded[op]),)), []
            )
            return
        spec = self.flow.specs[op]
        edges, constants = self._operands(op, spec)
        identity, attributes = spec.identity, self._attributes(op, spec)
        if op in self.model.after_writes or op in self.model.guards:
            attributes += self._add_conditions(op, edges)
        widths = self._widths(op, spec) if self.unsized else ()
        if spec.kind is OpKind.GATHER:
            values = {slot: literal.values for slot, literal in constants}
            spelling = self.graph.dialect.respell(Spelling(identity, attributes), values)
            identity, attributes, omitted = spelling
            constants = tuple(item for item in constants if item[0] != omitted)
        if attributes or constants or widths:
            self._add(op, Label(identity, attributes, constants, widths), edges)
        else:
            self._append(op, *_bare_label(identity), edges)

    def _add_weight(self, op: int) -> None:
        stored = self.graph.variables[op]
        if stored.shape is None:
            self.unsized.add(op)
        self._add(op, Label(WEIGHT, (("dtype", stored.dtype),), shapes=(stored.shape,)), [])

    def _operands(
        self, op: int, spec: OpSpec
    ) -> tuple[list[Edge], tuple[tuple[int, Literal], ...]]:
        folded, ports = self.form.folded, self.flow.ports.get(op)
        unordered = spec.commutes and self.graph.dialect.commutes(self.graph, op)
        edges, constants = [], []
        for place, source in enumerate(self.flow.inputs[op]):
            port = ports[place] if ports else 0
            slot = 0 if unordered else place
            if source in folded:
                value = literals.at_port(folded[source], port)
                constants.append((slot, self._without_batch(op, slot, value)))
            elif (node := self.node_of.get(source)) is None:
                continue  # The model stops at an input, even one that is unread.
            elif node in self.form.inputs and (source, port) in self.input_nodes:
                edges.append((slot * SLOT, self.input_nodes[source, port]))
            else:
                edges.append((slot * SLOT + port, node))
        if unordered and len(constants) > 1:
            constants.sort(key=ascii)
        return edges, tuple(constants)

    def _add_conditions(self, op: int, edges: list[Edge]) -> tuple[tuple[str, Attribute], ...]:
        """Adds what the op waits for as further operands, and names the branches that it is in."""
        slot, folded = len(self.flow.inputs[op]), self.form.folded
        writes = self.model.after_writes.get(op, ())
        edges += [(slot * SLOT, self.node_of[write]) for write in writes]
        branches: list[Attribute] = []
        for place, ((source, port), branch) in enumerate(self.model.guards.get(op, ()), slot + 1):
            if source in folded:
                branches.append(f"{branch} if {folded[source]}")
            else:
                branches.append(branch)
                edges.append((place * SLOT + port, self.node_of[source]))
        return (("runs in", tuple(branches)),) if branches else ()

    def _without_batch(self, op: int, slot: int, value: Literal) -> Literal:
        spec, batch = self.flow.specs[op], None if self.at_batch else self.form.batch
        spreads_weight = spec.kind is OpKind.TILE and op in self.model.weighted
        if spreads_weight or spec.slot("shape") == slot:
            return literals.shape_without_batch(spec.kind, value, batch)
        return literals.fill_without_batch(value, batch)

    def _attributes(self, op: int, spec: OpSpec) -> tuple[tuple[str, Attribute], ...]:
        if spec.kind in ROUTING:  # Made from other ops, whose attributes do not describe it.
            return ()
        attributes = tuple(self.details.attributes(op).items())
        if op in self.graph.region_of and Trait.REDRAWN in spec.traits:
            depth = self._loop_depth(op)
            return (*attributes, (LOOP_DEPTH, depth)) if depth else attributes
        return attributes

    def _loop_depth(self, op: int) -> int:
        graph = self.graph
        return sum(graph.regions[index].kind == "loop" for index in graph.regions_around(op))

    def _widths(self, op: int, spec: OpSpec) -> tuple[Shape | None, ...]:
        """Where a weight's shape is unknown, the op's input and output shapes stand in for it."""
        if self.unsized.isdisjoint(self.flow.inputs[op]):
            return ()
        if op in self.model.weighted:
            self.unsized.add(op)
            return ()
        data = [
            tensor
            for tensor in self.flow.operands(op)
            if tensor.op not in self.model.weighted and tensor.op not in self.form.folded
        ]
        start = -1 if Trait.SIZES_LAST_AXIS in spec.traits else 1
        shapes = [self.details.shape(*tensor) for tensor in (*data[:1], (op, 0))]
        return tuple(shape and shape[start:] for shape in shapes)

    def _mark_outputs(self) -> None:
        """A value that other ops read counts as a result only where the file says that it is one.

        Otherwise the logits under a softmax would be a result in training and not in inference.
        """
        form = self.form
        declared = self.model.outputs_declared and self.model.loss is None
        ports: dict[int, set[int]] = {}
        for op, port in self.model.outputs:
            node = self.input_nodes.get((op, port))
            if node is not None:
                port = 0
            elif (node := self.node_of.get(op)) is None:
                continue
            if self.graph.forward_only and len(self.model.outputs) > 1:
                form.output_order.append((node, port))
            if declared or all(tag % SLOT != port for tag, _ in form.users[node]):
                ports.setdefault(node, set()).add(port)
        for node, given in ports.items():
            if form.users[node] or given != {0}:
                form.outputs[node] = tuple(sorted(given))


@lru_cache(maxsize=4096)
def _bare_label(op_type: str) -> tuple[str, Label]:
    """Most labels are just a type."""
    return ascii(op_type), Label(op_type)


def _commonest(sizes: list[int | None]) -> int | None:
    """The smallest among equally common ones."""
    counts = Counter(size for size in sizes if size)
    return min(counts, key=lambda size: (-counts[size], size), default=None)

"""Turns the file's values into ops: constants and lists are folded into their users."""

import re

from tb_structview._errors import GraphError
from tb_structview._graph import Attribute, OpGraph, Printing, StoredVariable, Tensor
from tb_structview._importers.builder import GraphBuilder, digest
from tb_structview._importers.pytorch import op_tables
from tb_structview._importers.pytorch.calls import (
    Call,
    Packed,
    Value,
    named_arguments,
    tensors_in,
    under_usual_name,
    without_batch,
)
from tb_structview._importers.pytorch.dialect import PYTORCH
from tb_structview._importers.pytorch.fused import split_encoder_layer
from tb_structview._importers.pytorch.layers import declare_layers
from tb_structview._importers.pytorch.modules import Module, class_of, path_of, restore_modules
from tb_structview._importers.pytorch.mutation import Memory, out_argument
from tb_structview._importers.pytorch.nodes import (
    CONSTANT,
    GET_ATTRIBUTE,
    IO_NODE,
    Node,
    literal,
    printed_decimals,
    with_decimals,
)
from tb_structview._importers.pytorch.refinements import refine
from tb_structview._importers.pytorch.state import mark_position_tables
from tb_structview._importers.pytorch.unseen import ADVICE, find_unseen
from tb_structview._names import last_part

# Lists of lists can double at each level.
_MAX_LIST_ITEMS = 100_000
# Printed TorchScript says where each line came from, and numbers its values through the trace.
_INCIDENTAL_TEXT = re.compile(r"#.*?(?=\\n|\n|$)|, scope: \S+|%[\w.]+")


def lower(nodes: list[Node], origin: str) -> OpGraph:
    lowering = _Lowering(nodes, origin)
    graph = lowering.build(knows_position_tables=True)
    refine(lowering.builder, lowering.calls)
    graph.unseen = find_unseen(graph, lowering.calls, nodes)
    graph.caveats = (ADVICE,) if graph.variables else ()
    graph.as_fingerprinted = lambda: _Lowering(nodes, origin).build()
    if decimals := printed_decimals(nodes):
        graph.printing = Printing(
            decimals, lambda fewer: lower([with_decimals(node, fewer) for node in nodes], origin)
        )
    if any(map(_needs_later_rule, lowering.calls.values())) or lowering.writes_state:
        graph.as_first_released = lambda: _Lowering(nodes, origin, first_release=True).build()
    return graph


def _needs_later_rule(call: Call) -> bool:
    is_later_view = call.op in op_tables.LATER_VIEWS
    return is_later_view or call.is_stuck_in_training() or bool(out_argument(call))


class _Lowering:
    def __init__(self, nodes: list[Node], origin: str, first_release: bool = False) -> None:
        self._nodes, self._first_release = nodes, first_release
        self.writes_state = False
        self.builder = GraphBuilder(origin, PYTORCH)
        self._memory = Memory(
            self.builder,
            op_tables.VIEWS - op_tables.LATER_VIEWS if first_release else op_tables.VIEWS,
        )
        self._values: dict[str, Value] = {}
        self._members: dict[str, list[Value]] = {}  # Of each list or tuple, not flattened.
        self.calls: dict[int, Call] = {}
        self._parameters: dict[Module, Tensor] = {}
        self._missing: dict[str, None] = {}
        self._batches: set[int | None] = set()
        opened = {n.inputs[0] for n in nodes if n.op in op_tables.MEMBER_READERS and n.inputs}
        # A tuple or dictionary of inputs: its members are the inputs.
        self._containers = opened & {node.outputs[0][0] for node in nodes if node.op == IO_NODE}
        self._keyed_inputs: dict[tuple[str, Value], Tensor] = {}

    def build(self, knows_position_tables: bool = False) -> OpGraph:
        """The graph that is fingerprinted takes those tables for weights, as it first did."""
        graph = self.builder.graph
        results = [node for node in self._nodes if node.op == IO_NODE and node.inputs]
        nodes = [node for node in self._nodes if node.op != IO_NODE or not node.inputs]
        modules = restore_modules(nodes)
        for module in {*modules, *(node.scope for node in nodes if node.op == GET_ATTRIBUTE)}:
            for depth in range(len(module)):
                self.builder.reserve(path_of(module[: depth + 1]))
        for node, module in zip(nodes, modules, strict=True):
            for (name, _), value in zip(node.outputs, self._lower(node, module), strict=False):
                self._values[name] = value
        returned = [self._read(name, ()) for node in results for name in node.inputs]
        graph.outputs = tuple(tensor for value in returned for tensor in tensors_in(value)) or None
        graph.output_names = self._output_names(results)
        if not self._first_release:
            self.writes_state = self._memory.keep_writes()
        if not len(graph):
            raise GraphError(f"{graph.origin}: this PyTorch graph holds no ops")
        owners = {tensor.op: scope[:-1] for scope, tensor in self._parameters.items()}
        root_class = next((node.root for node in nodes if node.op != IO_NODE), "")
        if knows_position_tables:
            mark_position_tables(graph)
        declare_layers(self.builder, self.calls, owners, root_class or "model")
        graph.module_classes = {"": root_class} if root_class else {}
        for module in {*modules, *owners.values()}:
            for depth in range(1, len(module) + 1):
                if name := class_of(module[:depth]):
                    graph.module_classes[path_of(module[:depth])] = name
        graph.uncounted = {op for op, call in self.calls.items() if call.op in op_tables.SCRIPTED}
        if self._missing:
            first = next(iter(self._missing))
            graph.warnings = (f"Missing values are shown as inputs, such as {first!r}.",)
        return graph

    def _output_names(self, results: list[Node]) -> tuple[str, ...]:
        """The keys, where the model returns a dictionary of tensors."""
        names = [name for node in results for name in node.inputs]
        members = self._members.get(names[0], []) if len(names) == 1 else []
        keys = [key for key in members[::2] if isinstance(key, str)]
        is_keyed = 2 * len(keys) == len(members) and all(
            isinstance(v, Tensor) for v in members[1::2]
        )
        return tuple(keys) if is_keyed else ()

    def _lower(self, node: Node, module: Module) -> list[Value]:
        if node.op == IO_NODE:
            return [] if node.outputs[0][0] in self._containers else list(self._inputs(node))
        if node.op in op_tables.MEMBER_READERS and self._containers.intersection(node.inputs[:1]):
            return list(self._member_inputs(node))
        if node.op == CONSTANT:
            return [literal(node)]
        if node.op == GET_ATTRIBUTE:
            return [self._parameter(node.scope or (node.outputs[0][0],))]
        if node.op in op_tables.PACKERS:
            return [self._pack(node)]
        if node.op in op_tables.UNPACKERS and (members := self._unpack(node)) is not None:
            return members
        op_type = op_tables.without_mutation(node.op)
        arguments = named_arguments(op_type, [self._read(name, module) for name in node.inputs])
        if node.text not in ("", "{}"):
            arguments["code"] = digest(_INCIDENTAL_TEXT.sub("", node.text))
        call = under_usual_name(
            Call(op_type, module, arguments, [shape for _, shape in node.outputs])
        )
        if op_type == op_tables.FUSED_ENCODER_LAYER and "input" in arguments:
            return [split_encoder_layer(call, lambda inner: Tensor(self._add(inner), 0))]
        op = self._add(call)
        self._memory.follow(op, call, is_in_place=op_type != node.op)
        if not self._first_release:
            self._memory.follow_out(op, call)
        return [Tensor(op, port) for port in range(len(node.outputs))]

    def _inputs(self, node: Node, key: str = "") -> list[Tensor]:
        tensors = []
        for name, shape in node.outputs:
            tensors.append(self._placeholder(key or name))
            self.builder.describe(tensors[-1], shape)
            self._batches.update((shape or ())[:1])
        return tensors

    def _member_inputs(self, node: Node) -> list[Tensor]:
        if len(node.inputs) == 1:
            return self._inputs(node)
        key = (node.inputs[0], self._value(node.inputs[1]))
        if key not in self._keyed_inputs:
            self._keyed_inputs[key] = self._inputs(node, str(key[1]))[0]
        return [self._keyed_inputs[key]]

    def _placeholder(self, value_name: str) -> Tensor:
        # Tracing numbers a name that comes again: "x.1".
        name = last_part(value_name).partition(".")[0]
        name = name if name.isidentifier() else "input"
        return Tensor(self.builder.add(self.builder.spare_name(name), "Placeholder"), 0)

    def _parameter(self, scope: Module) -> Tensor:
        if scope not in self._parameters:
            variable = StoredVariable(path_of(scope), None, None)
            self._parameters[scope] = self.builder.add_variable(variable)
        return self._parameters[scope]

    def _value(self, name: str) -> Value:
        if name not in self._values:
            self._missing[name] = None
            self._values[name] = self._placeholder(name)
        return self._values[name]

    def _read(self, name: str, module: Module) -> Value:
        value, scope = self._value(name), _prefix(module)
        if isinstance(value, Packed):
            items = (
                self._memory.read(i, scope) if isinstance(i, Tensor) else i for i in value.items
            )
            return Packed(tuple(items))
        return self._memory.read(value, scope) if isinstance(value, Tensor) else value

    def _pack(self, node: Node) -> Value:
        members = self._members[node.outputs[0][0]] = [self._value(name) for name in node.inputs]
        items: list[Tensor | Attribute] = []
        for member in members:
            if isinstance(member, Packed):
                items += member.items
            elif isinstance(member, tuple) and not isinstance(member, Tensor):
                items.append(digest(ascii(member)))
            else:
                items.append(member)
            if len(items) > _MAX_LIST_ITEMS:
                origin = self.builder.graph.origin
                raise GraphError(f"{origin}: a list holds more than {_MAX_LIST_ITEMS:,} values")
        is_literal = not any(isinstance(item, Tensor) for item in items)
        return tuple(items) if is_literal else Packed(tuple(items))

    def _unpack(self, node: Node) -> list[Value] | None:
        """The members of a list, as those it was made of or as the ports of the op that made it."""
        if len(node.inputs) != 1:
            return None
        if len(members := self._members.get(node.inputs[0], [])) == len(node.outputs):
            return members
        source = self._value(node.inputs[0])
        call = self.calls.get(source.op) if isinstance(source, Tensor) else None
        if not isinstance(source, Tensor) or call is None or call.shapes != [None]:
            return None
        call.shapes[:] = [shape for _, shape in node.outputs]
        ports = [Tensor(source.op, port) for port in range(len(node.outputs))]
        for port, (_, shape) in zip(ports, node.outputs, strict=True):
            self.builder.describe(port, shape)
            if call.op in self._memory.views:
                self._memory.view(port, source)
        return list(ports)

    def _add(self, call: Call) -> int:
        # `add_graph` traces in evaluation mode, so a flag that is on was written so by the author.
        is_stuck = call.is_stuck_in_training() and not self._first_release
        builder, operands = self.builder, call.operands()
        literals = call.literals({"train"} if is_stuck else set())
        if "size" in literals and not isinstance(call.arguments["size"], Packed):
            batch = next(iter(self._batches)) if len(self._batches) == 1 else None
            source = builder.shape(operands[0]) if operands else None
            literals["size"] = without_batch(call.op, literals["size"], source, batch)
        short_type = call.op.rpartition("::")[2].strip("_") or "op"
        op = builder.add(
            builder.spare_name(_prefix(call.module) + short_type), call.op, operands, literals
        )
        for port, shape in enumerate(call.shapes):
            builder.describe(Tensor(op, port), shape)
        self.calls[op] = call
        return op


def _prefix(module: Module) -> str:
    return f"{path_of(module)}/" if module else ""

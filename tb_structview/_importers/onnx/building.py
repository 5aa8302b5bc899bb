"""Runs the steps of the import in order, and writes the op graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import (
    TOP_LEVEL,
    Constant,
    Merge,
    OpGraph,
    StoredVariable,
    Tensor,
    Unseen,
)
from tb_structview._importers.builder import GraphBuilder, RecordedDetails
from tb_structview._importers.onnx import attributes, tensors
from tb_structview._importers.onnx.dialect import ONNX, SCAN_LENGTH
from tb_structview._importers.onnx.flat_model import FlatModel, Node
from tb_structview._importers.onnx.flattening import MalformedError, flatten
from tb_structview._importers.onnx.layers import Layers, find_layers
from tb_structview._importers.onnx.logged import logged_model
from tb_structview._importers.onnx.weights import Weights, find_weights, restore_zero_biases
from tb_structview._sources.payload import Format, Payload
from tb_structview._wording import counted, listed, printable


@dataclass
class _Details(RecordedDetails):
    constants: dict[int, Constant] = field(default_factory=dict)
    values: dict[int, str] = field(default_factory=dict)  # A digest of each stored tensor.

    def constant(self, op: int) -> Constant | None:
        return self.constants.get(op)

    def stored(self, op: int) -> object:
        return super().stored(op), self.values.get(op)

    def shown_attributes(self, op: int) -> Mapping[str, str]:
        values = self.constants[op].values if op in self.constants else None
        value = {"value": ", ".join(map(str, values))} if values else {}
        return {**super().shown_attributes(op), **value}


def import_onnx(payload: Payload) -> OpGraph:
    from tb_structview._importers.onnx.shapes import infer_shapes  # It imports NumPy.

    is_logged = payload.format is not Format.ONNX
    model = logged_model(payload.content) if is_logged else payload.content
    try:
        flat = flatten(model)
    except (MalformedError, RecursionError) as error:
        cause = error if isinstance(error, MalformedError) else "it is nested too deeply"
        raise GraphError(
            printable(f"{payload.origin}: cannot read this ONNX model: {cause}")
        ) from None
    originals = attributes.look_through_constant_copies(flat)
    versions = (item.version for item in model.opset_import if item.domain in ("", "ai.onnx"))
    opset = max(versions, default=1)
    for node in flat.nodes:
        attributes.respell(node, flat, opset)
    attributes.move_quantizers(flat)
    infer_shapes(flat)
    weights = find_weights(flat, model)
    restore_ties(flat, weights)
    restore_zero_biases(flat, weights)
    layers = find_layers(flat, weights, originals)
    graph = _Writer(payload.origin, flat, weights, layers).write()
    unbiased = tuple(op for op, layer in graph.declared_layers.items() if layer.spec.bias is False)
    if model.producer_name == "tf2onnx" and unbiased:
        graph.unseen += (
            Unseen("a bias that is all zeros, which tf2onnx leaves out", unbiased, "bias"),
        )
    return graph


def restore_ties(flat: FlatModel, weights: Weights) -> None:
    """Dynamo stores a small tied table twice, once transposed. Both say whose they are."""
    own = {flat.names[value]: value for value in weights.roles}
    for value, name in list(weights.names.items()):
        source, shape = own.get(name, value), flat.stored[value].shape
        if (
            source != value
            and shape
            and len(shape) == 2
            and flat.stored[source].shape == shape[::-1]
        ):
            path = next(node.path for node in flat.nodes if value in node.inputs)
            transpose = Node("Transpose", path, "Transpose", [source], [value], {}, TOP_LEVEL)
            flat.nodes.insert(0, transpose)
            del flat.stored[value], weights.roles[value], weights.names[value]


class _Writer:
    def __init__(self, origin: str, flat: FlatModel, weights: Weights, layers: Layers) -> None:
        self._flat, self._weights, self._layers = flat, weights, layers
        self._builder = GraphBuilder(origin, ONNX)
        self._graph = self._builder.graph
        self._details = self._builder.details = self._graph.details = _Details()
        self._tensors: dict[int, Tensor] = {}
        self._variables: dict[str, Tensor] = {}
        self._unread: list[int] = []

    def write(self) -> OpGraph:
        flat, graph = self._flat, self._graph
        for value in (*flat.inputs, *flat.missing):
            name = flat.names[value].replace("/", ".") or "input"
            self._define(value, Tensor(self._builder.add(name, "Placeholder"), 0))
        ops = {node: self._add(node) for node in flat.nodes}
        for node, op in ops.items():
            if node.type in ("LoopVariable", "Choice"):
                operands = tuple(self._tensor(v, node) for v in node.inputs if v is not None)
                kind: Any = ONNX.spec(node.type).kind
                graph.merges[op] = Merge(kind, operands)
                graph.inputs[op] = tuple(operand.op for operand in operands)
                graph.ports[op] = tuple(operand.port for operand in operands)
        graph.regions = list(flat.regions)
        for region, value in flat.predicates.items():
            graph.regions[region] = replace(flat.regions[region], predicate=self._tensor(value))
        if flat.outputs:
            graph.outputs = tuple(map(self._tensor, flat.outputs))
            graph.output_names = tuple(flat.names[value] for value in flat.outputs)
        graph.folded_norms = {op for node, op in ops.items() if node.has_folded_norm}
        self._add_notes()
        return graph

    def _add(self, node: Node) -> int:
        flat, graph = self._flat, self._graph
        name = "/".join((*node.path, node.name))
        deciding, remarks = attributes.deciding(node, flat)
        # A loop variable's later operands do not exist yet.
        given = node.inputs[:1] if node.type == "LoopVariable" else node.inputs
        if (length := self._scan_length(node)) is not None:
            op = self._builder.add(name, "Const")
            self._details.constants[op] = tensors.listed("int64", (), (length,))
        else:
            operands = [self._tensor(value, node) for value in given if value is not None]
            op = self._builder.add(name, node.type, operands, deciding)
            self._details.remarks[op] = remarks
            if numbers := flat.numbers.get(next(iter(node.outputs), -1)):
                self._details.constants[op] = tensors.listed("", (len(numbers),), numbers)
        if node.region != TOP_LEVEL:
            graph.region_of[op] = node.region
        if node in self._layers.declared:
            graph.declared_layers[op] = self._layers.declared[node]
        for port, value in enumerate(node.outputs):
            self._define(value, Tensor(op, port))
        return op

    def _scan_length(self, node: Node) -> int | None:
        if node.type != SCAN_LENGTH or not node.inputs:
            return None
        shape, axis = self._flat.shapes.get(node.inputs[0] or 0, ()), node.attributes.get("axis")
        return shape[axis] if isinstance(axis, int) and -len(shape) <= axis < len(shape) else None

    def _define(self, value: int, tensor: Tensor) -> None:
        self._tensors[value] = tensor
        self._builder.describe(tensor, self._flat.shapes.get(value), self._flat.dtypes.get(value))

    def _tensor(self, value: int, reader: Node | None = None) -> Tensor:
        """A stored tensor becomes an op when it is first read."""
        if value not in self._tensors:
            stored = self._flat.stored[value]
            is_variable = value in self._weights.roles
            tensor = self._variable(value) if is_variable else self._constant(value, reader)
            self._tensors[value] = tensor
            self._builder.describe(tensor, stored.shape, stored.constant.dtype)
            # Values that were not read are known to be equal only in one and the same file.
            is_unread = stored.constant.digest == tensors.UNREAD
            origin = self._graph.origin
            self._details.values[tensor.op] = origin if is_unread else stored.constant.digest
            if is_unread and not is_variable:
                self._unread.append(tensor.op)
        return self._tensors[value]

    def _constant(self, value: int, reader: Node | None) -> Tensor:
        op = self._builder.add("/".join((*(reader.path if reader else ()), "Constant")), "Const")
        self._details.constants[op] = self._flat.stored[value].constant
        return Tensor(op, 0)

    def _variable(self, value: int) -> Tensor:
        name, stored = self._layers.variable_names[value], self._flat.stored[value]
        if name not in self._variables:
            shape = None if value in self._weights.derived else self._unpacked_shape(value)
            dtype = None if stored.shape is None else stored.constant.dtype
            variable = StoredVariable(name, shape, dtype, self._weights.roles[value])
            self._variables[name] = self._builder.add_variable(variable)
        return self._variables[name]

    def _unpacked_shape(self, value: int) -> Any:
        """A 4-bit kernel is stored as blocks of bytes. Its node says how large it is."""
        stored = self._flat.stored[value]
        for node in self._layers.declared if stored.constant.dtype == "uint8" else ():
            lengths = node.attributes.get("K"), node.attributes.get("N")
            if node.input(1) == value and all(isinstance(n, int) and n > 0 for n in lengths):
                return lengths
        return stored.shape

    def _possible_ties(self) -> tuple[int, ...]:
        """The TorchScript exporter stores a tied table a second time, transposed and nameless."""
        stored, nodes = self._flat.stored, self._layers.declared
        tables = {
            stored[n.inputs[0]].shape for n in nodes if n.type == "Gather" and n.inputs[0] in stored
        }
        kernels = (
            (node, stored[kernel])
            for node in nodes
            if node.type == "MatMul" and (kernel := node.input(1)) in stored
        )
        return tuple(
            self._tensors[node.outputs[0]].op
            for node, kernel in kernels
            if node.outputs
            and kernel.name.startswith("onnx::")
            and (kernel.shape or ())[::-1] in tables - {()}
        )

    def _add_notes(self) -> None:
        graph, flat = self._graph, self._flat
        declared = graph.declared_layers
        folded = [
            declared[op].name.replace("/", ".") for op in declared if op in graph.folded_norms
        ]
        if folded:
            graph.caveats += (
                f"The exporter folded a batch norm into {listed(list(dict.fromkeys(folded)))}. "
                "The counts are of the folded model.",
            )
        if merged := list(dict.fromkeys(self._layers.merged)):
            graph.caveats += (
                f"The exporter stored the weights of {listed(merged)} as one with equal weights "
                "elsewhere. They are shown and counted apart.",
            )
        derived = tuple(self._tensors[v].op for v in self._weights.derived if v in self._tensors)
        unsized = tuple(op for op, v in graph.variables.items() if v.shape is None)
        unseen = (
            Unseen(
                "the weights that the exporter replaced by their results", tuple(sorted(derived))
            ),
            Unseen("whether a kernel is an embedding's table", self._possible_ties(), "sharing"),
            Unseen("the shapes of weights", tuple(op for op in unsized if op not in derived)),
            Unseen("the values of large or external constants", tuple(self._unread)),
        )
        graph.unseen = tuple(item for item in unseen if item.ops)
        if flat.missing:
            names = listed([flat.names[value] for value in flat.missing])
            graph.warnings += (
                f"No node gives {counted(len(flat.missing), 'value')} that others read ({names}). "
                "Each is shown as an input.",
            )

"""The nodes of the file. Each is one value, so an op is written once for each of its outputs."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import Attribute, Shape
from tb_structview._importers.builder import digest
from tb_structview._importers.pytorch import op_tables
from tb_structview._limits import MAX_NESTING

IO_NODE = "IO Node"
CONSTANT = "prim::Constant"
GET_ATTRIBUTE = "prim::GetAttr"

_MAX_LITERAL_CHARACTERS = 120
_VALUE_PREFIX = "{ value :"
_DECIMAL = re.compile(r"\b\d{1,20}\.(\d{1,20})")
_DEVICE = re.compile(r"(cpu|cuda|mps|xpu|xla|meta)(:\d+)?")
# Tracing wraps a Python number in a tensor of the widest type.
_WRAPPED_NUMBER = re.compile(
    r"tensor\((?:(-?\d{1,18})|(-?\d+\.\d*(?:e[-+]\d+)?), dtype=torch.float64)\)"
)
_TENSOR_PLACEMENT = re.compile(r", ?(device= ?[\w:]+ ?|requires_grad=True)")


@dataclass(frozen=True)
class Node:
    scope: tuple[str, ...]  # Below the root module: "Linear[fc]". A parameter's ends in its name.
    root: str  # The root module's class, "input" or "output".
    op: str
    inputs: tuple[str, ...]
    text: str  # Its attributes, as Python prints a dictionary.
    outputs: list[tuple[str, Shape | None]]  # Each value's name and shape.

    @property
    def shape(self) -> Shape | None:
        return self.outputs[0][1]


def read_nodes(graph_def: Any, origin: str) -> list[Node]:
    nodes: list[Node] = []
    for proto in graph_def.node:
        root, *scope = proto.name.split("/")[:-1] or [""]
        if len(scope) > MAX_NESTING:
            raise GraphError(f"{origin}: modules are nested more than {MAX_NESTING} deep")
        text = proto.attr["attr"].s.decode(errors="replace") if "attr" in proto.attr else ""
        output = (proto.name, _shape(proto))
        node = Node(tuple(scope), root, proto.op, tuple(proto.input), text, [output])
        if nodes and _is_next_output(nodes[-1], node):
            nodes[-1].outputs.append(output)
        else:
            nodes.append(node)
    return nodes


def literal(node: Node) -> Attribute:
    """A constant's value. The file writes True as 1, and a tensor as Python prints it."""
    if not node.text.startswith(_VALUE_PREFIX):
        return None
    text = " ".join(node.text.removeprefix(_VALUE_PREFIX).removesuffix("}").split())
    if _DEVICE.fullmatch(text):
        return "device"
    text = _TENSOR_PLACEMENT.sub("", text)
    if number := _WRAPPED_NUMBER.fullmatch(text):
        return int(number[1]) if number[1] else float(number[2])
    if len(text) > _MAX_LITERAL_CHARACTERS:
        return digest(f"{node.shape}{text}")
    try:
        value = json.loads(text)
    except ValueError:
        return text
    if isinstance(value, list) and all(isinstance(item, int | float) for item in value):
        return tuple(value)
    return value if isinstance(value, int | float) else text


def printed_decimals(nodes: list[Node]) -> int:
    """What `torch.set_printoptions` was set to; 0 if no tensor constant has a fraction."""
    texts = (node.text for node in nodes if _is_printed_tensor(node))
    return max((len(match[1]) for text in texts for match in _DECIMAL.finditer(text)), default=0)


def with_decimals(node: Node, decimals: int) -> Node:
    if not _is_printed_tensor(node):
        return node
    return replace(node, text=_DECIMAL.sub(lambda m: f"{float(m[0]):.{decimals}f}", node.text))


def _is_printed_tensor(node: Node) -> bool:
    return node.op == CONSTANT and "tensor(" in node.text


def _shape(proto: Any) -> Shape | None:
    shapes = proto.attr["_output_shapes"].list.shape if "_output_shapes" in proto.attr else ()
    if not shapes:
        return None
    return tuple(dim.size if dim.size >= 0 else None for dim in shapes[0].dim)


def _is_next_output(last: Node, node: Node) -> bool:
    # Any op not known to have one output may have several, and they must be told apart.
    return (
        (last.op, last.inputs, last.scope, last.text)
        == (node.op, node.inputs, node.scope, node.text)
        and node.op not in (IO_NODE, CONSTANT, GET_ATTRIBUTE, *op_tables.PACKERS)
        and not op_tables.has_one_output(node.op)
    )

"""Resolves the input strings of a graph's nodes, or of a function's, to op indices."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import Tensor
from tb_structview._importers.tensorflow.op_table import first_port, op_signature
from tb_structview._importers.tensorflow.repairs import Repair, Repairs

_MAX_PORT_DIGITS = 9
_NO_TYPE = "Unknown"
# One type for each meaning, whichever way the graph was written out.
_PLAIN_TYPES = {
    "": _NO_TYPE,
    "PlaceholderV2": "Placeholder",
    "_Arg": "Placeholder",
    "_DeviceArg": "Placeholder",
    "_Retval": "Identity",
    "_DeviceRetval": "Identity",
}


class Nodes:
    """The NodeDef of each op, or None for an op that is not in the file.

    Protobuf makes an object for each node that is held, so a file's are fetched when asked for.
    """

    def __init__(self, stored: Sequence[Any], added: Iterable[Any] = ()) -> None:
        self._stored, self._stored_count, self._added = stored, len(stored), list(added)
        self.append = self._added.append

    def __getitem__(self, op: int) -> Any:
        beyond = op - self._stored_count
        return self._stored[op] if beyond < 0 else self._added[beyond]

    def __iter__(self) -> Iterator[Any]:
        return chain(self._stored, self._added)


@dataclass
class Body:
    """Ops in parallel lists, as in OpGraph. A function's argument i is the op -1 - i."""

    nodes: Nodes
    names: list[str]
    types: list[str]
    index: dict[str, int]
    inputs: list[tuple[int, ...]] = field(default_factory=list)
    ports: dict[int, tuple[int, ...]] = field(default_factory=dict)
    controls: dict[int, tuple[int, ...]] = field(default_factory=dict)
    # The ops that may read themselves or a later op. All others read only earlier ones.
    unresolved: list[int] = field(default_factory=list)


class BodyReader:
    def __init__(self, nodes: Nodes, repairs: Repairs, arguments: Sequence[str] = ()) -> None:
        self._repairs = repairs
        self._arguments = {name: -1 - position for position, name in enumerate(arguments)}
        self._unlisted_outputs: dict[int, list[str]] = {}
        self.body = body = Body(nodes, [], [], {})
        self._read_nodes()
        if len(body.index) < len(body.names):
            name, count = Counter(body.names).most_common(1)[0]
            raise GraphError(f"{repairs.origin}: {count} nodes have the same name, {name!r}")
        self._note_missing_types()
        known = body.index
        if self._arguments:
            known = self._first_outputs() | self._arguments | body.index
        for op in body.unresolved:
            self._read_inputs(op, known)

    def tensor(self, text: str) -> Tensor:
        """Reads "node", "node:1" or, in a function, "argument" and "node:output:1"."""
        name, _, port = text.rpartition(":")
        if not (name and is_port(port)) or text in self.body.index:
            return Tensor(self.op(text), 0)
        node_name, _, output = name.rpartition(":")
        if not node_name or name in self.body.index:
            return Tensor(self.op(name), int(port))
        op = self.op(node_name)
        return Tensor(op, self._first_port(op, output) + int(port))

    def op(self, name: str) -> int:
        body = self.body
        op = body.index.get(name, self._arguments.get(name))
        if op is None:
            self._repairs.note(Repair.MISSING_INPUT, name)
            op = body.index[name] = len(body.names)
            body.nodes.append(None)
            body.names.append(name)
            body.types.append("Placeholder")
            body.inputs.append(())
        return op

    def _note_missing_types(self) -> None:
        body = self.body
        if _NO_TYPE in body.types:
            for name, node in zip(body.names, body.nodes, strict=True):
                if not node.op:
                    self._repairs.note(Repair.MISSING_TYPE, name)

    def _read_nodes(self) -> None:
        """Visits each node once, as most of the cost is fetching it."""
        body = self.body
        names, types, index, inputs = body.names, body.types, body.index, body.inputs
        find = index.get
        # Sharing one string for each type saves memory and makes later comparisons quick.
        shared_type = dict(_PLAIN_TYPES).setdefault
        for op, node in enumerate(body.nodes):
            names.append(name := node.name)
            types.append(shared_type(op_type := node.op, op_type))
            sources, controls = [], []
            for text in node.input[:]:  # Most name an earlier node, as "a" or "^a".
                if (source := find(text)) is not None:
                    sources.append(source)
                elif text[:1] == "^" and (source := find(text[1:])) is not None:
                    controls.append(source)
                else:
                    body.unresolved.append(op)
                    controls.clear()
                    break
            inputs.append(tuple(sources))
            if controls:
                body.controls[op] = tuple(controls)
            index[name] = op

    def _first_outputs(self) -> dict[str, int]:
        """How a function spells each op's first output, which is most of what its ops read."""
        body, endings = self.body, {}
        for op_type in set(body.types):
            if (signature := op_signature(op_type)) and signature.outputs:
                endings[op_type] = f":{signature.outputs[0].name}:0"
        ops = enumerate(zip(body.names, body.types, strict=True))
        return {name + endings[op_type]: op for op, (name, op_type) in ops if op_type in endings}

    def _read_inputs(self, op: int, first_outputs: dict[str, int]) -> None:
        """For a node that reads a later node, an argument, a further output or a missing node."""
        body = self.body
        sources, ports, controls = [], [], []
        for text in body.nodes[op].input[:]:
            source, port = first_outputs.get(text), 0
            if source is None:
                if text[:1] == "^":
                    controls.append(self.op(text[1:]))
                    continue
                source, port = self.tensor(text)
            sources.append(source)
            ports.append(port)
        body.inputs[op] = tuple(sources)
        if any(ports):
            body.ports[op] = tuple(ports)
        if controls:
            body.controls[op] = tuple(controls)

    def _first_port(self, op: int, output: str) -> int:
        node = self.body.nodes[op] if op >= 0 else None
        if node is None:
            return 0
        port = first_port(node, output)
        if port is None:
            shapes = node.attr.get("_output_shapes")
            if shapes is None or len(shapes.list.shape) != 1:
                self._repairs.note(Repair.UNKNOWN_OUTPUTS, node.op)
            seen = self._unlisted_outputs.setdefault(op, [])
            if output not in seen:
                seen.append(output)
            port = seen.index(output)
        return port


def is_port(text: str) -> bool:
    return text.isdecimal() and len(text) <= _MAX_PORT_DIGITS

"""A graph's function library: bodies read on demand, and hashed by structure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from tb_structview._graph import Attribute, Tensor
from tb_structview._importers.tensorflow.attributes import deciding_attributes, read_attribute
from tb_structview._importers.tensorflow.bodies import Body, BodyReader, Nodes
from tb_structview._importers.tensorflow.constants import digest
from tb_structview._importers.tensorflow.repairs import Repairs
from tb_structview._walks import postorder


@dataclass(frozen=True)
class Function:
    name: str
    arguments: tuple[Any, ...]  # ArgDefs.
    body: Body
    results: tuple[Tensor, ...]
    effects: tuple[int, ...]  # Ops that run whether or not a result needs them.
    is_template: bool  # Its body depends on attributes that each call supplies.


class Library:
    def __init__(self, library: Any, repairs: Repairs) -> None:
        self._definitions = {function.signature.name: function for function in library.function}
        self.names = self._definitions.keys()
        self._repairs = repairs
        self._functions: dict[str, Function] = {}
        self._digests: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._definitions

    def __len__(self) -> int:
        return len(self._definitions)

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            self._functions[name] = self._read(self._definitions[name])
        return self._functions[name]

    def structure(self, name: str) -> str:
        """A digest of the function's body. Its name will not do, since that holds a counter."""
        for callee in postorder([name], self._unhashed_callees):
            if callee in self and callee not in self._digests:
                self._digests[callee] = self._hash(self[callee])
        return self._known_digest(name)

    def bound_structure(self, reference: Any) -> str:
        """The same for a NameAttrList: a function with values for its attributes."""
        self.structure(reference.name)
        return self._known_structure(reference)

    def _read(self, definition: Any) -> Function:
        signature = definition.signature
        arguments = tuple(signature.input_arg)
        reader = BodyReader(
            Nodes(definition.node_def), self._repairs, [arg.name for arg in arguments]
        )
        results = tuple(
            reader.tensor(definition.ret.get(output.name, output.name))
            for output in signature.output_arg
        )
        effects = tuple(map(reader.op, sorted(definition.control_ret.values())))
        is_template = bool(signature.attr)
        return Function(signature.name, arguments, reader.body, results, effects, is_template)

    def _unhashed_callees(self, name: str) -> Iterator[str]:
        if name in self and name not in self._digests:
            for node in self._definitions[name].node_def:
                if node.op in self:
                    yield node.op
                for _, value in sorted(node.attr.items()):
                    yield from (callee.name for callee in (value.func, *value.list.func))

    def _known_digest(self, name: str) -> str:
        return self._digests.get(name, "recursive") if name in self else f"missing {name}"

    def _known_structure(self, reference: Any) -> str:
        bound = sorted(
            (key, read_attribute(value, lambda nested: self._known_digest(nested.name)))
            for key, value in reference.attr.items()
            if not key.startswith("_")
        )
        return f"function {self._known_digest(reference.name)}{bound or ''}"

    def _hash(self, function: Function) -> str:
        body = function.body
        hashes = {-1 - i: f"argument {i} {arg.type}" for i, arg in enumerate(function.arguments)}
        for op in postorder(range(len(body.names)), partial(_body_inputs, body)):
            sources = [hashes.get(source) for source in body.inputs[op]]
            label = (self._label(body.nodes[op]), sources, body.ports.get(op))
            hashes[op] = digest(repr(label).encode())
        results = [(hashes[op], port) for op, port in function.results]
        # Listing every op tells one random op read twice from two that are read once each.
        return digest(repr((results, sorted(hashes.values()))).encode())

    def _label(self, node: Any) -> tuple[str, dict[str, Attribute]] | None:
        if node is None:
            return None
        op_type = self._known_digest(node.op) if node.op in self else node.op
        read = partial(read_attribute, read_function=self._known_structure)
        return op_type, deciding_attributes(node, node.op, read)


def _body_inputs(body: Body, op: int) -> list[int]:
    return [source for source in body.inputs[op] if source >= 0]

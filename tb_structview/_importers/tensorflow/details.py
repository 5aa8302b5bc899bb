"""Reads an op's attributes, shapes and device from its NodeDef when they are asked for."""

from collections.abc import Mapping
from copy import copy
from operator import methodcaller
from typing import Any

from tb_structview._graph import Attribute, Constant, LoomMetadata, Shape, Tensor
from tb_structview._importers.tensorflow.attributes import (
    COMPILED_CODE,
    DECIDING_HINTS,
    compared_attributes,
    deciding_attributes,
    is_binary,
    option_attributes,
    read_attribute,
    read_shape,
    show_attribute,
)
from tb_structview._importers.tensorflow.bodies import Body
from tb_structview._importers.tensorflow.constants import read_constant
from tb_structview._importers.tensorflow.dtypes import dtype_name
from tb_structview._importers.tensorflow.functions.library import Library
from tb_structview._importers.tensorflow.op_table import output_dtype
from tb_structview._importers.tensorflow.weavers import weaver_output
from tb_structview._sources.payload import VALUES_ELSEWHERE
from tb_structview._wording import counted

# Before this GraphDef version, a Placeholder of unknown shape was written as a scalar.
_FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS = 22
_MAX_CACHED_ATTRIBUTE_BYTES = 256
_as_bytes = methodcaller("SerializeToString")
_NO_ATTRIBUTES: Mapping[str, Attribute] = {}
_SHAPED_BY_ATTRIBUTE = frozenset(
    {"Placeholder", "PlaceholderV2", "PlaceholderWithDefault", "Variable", "VariableV2"}
)
# Whether each kind of dequeue adds a batch axis to the shapes that its queue lists.
_DEQUEUES = {
    "QueueDequeue": False,
    "QueueDequeueV2": False,
    "QueueDequeueMany": True,
    "QueueDequeueManyV2": True,
    "QueueDequeueUpTo": True,
    "QueueDequeueUpToV2": True,
}


class NodeDetails:
    def __init__(self, body: Body, library: Library, version: int, first_release: bool) -> None:
        self._first_release = first_release
        self._hides_code = not first_release
        self._nodes = body.nodes
        self._types = body.types
        self._inputs = body.inputs
        self._library = library
        self._functions = library.names
        self._version = version
        self._values: dict[bytes, Attribute] = {}
        self._deciding: dict[int, Mapping[str, Attribute]] = {}
        self._constants: dict[int, Constant | None] = {}
        self._shapes: dict[bytes, Shape | None] = {}
        self.typed_like: dict[int, Tensor] = {}  # Synthetic ops, and a tensor of the same type.
        self.weights: set[int] = set()  # Consts whose values are not to be given out.
        self.weavers: dict[int, LoomMetadata] = {}

    def with_compiled_code(self) -> "NodeDetails":
        """Fingerprints cover a compiled function's bytes, which nothing else may show."""
        whole = copy(self)
        whole._hides_code, whole._deciding = False, {}
        return whole

    def attributes(self, op: int) -> Mapping[str, Attribute]:
        attributes = self._deciding.get(op)
        if attributes is None:
            attributes = self._deciding[op] = self._read_attributes(op) or _NO_ATTRIBUTES
        return attributes

    def _read_attributes(self, op: int) -> Mapping[str, Attribute]:
        node, op_type = self._nodes[op], self._types[op]
        if op_type == "Placeholder":
            return {"dtype": self.dtype(op)}
        if node is None or op_type != node.op or op in self.weights:
            return {}
        if op in self.weavers:
            # Renaming a block changes the metadata, and the graph holds all else that it says.
            return {}
        attributes = deciding_attributes(node, op_type, self._read)
        if self._first_release and op_type in DECIDING_HINTS:
            attributes.pop(DECIDING_HINTS[op_type], None)
        elif self._hides_code and op_type in COMPILED_CODE:
            attributes.pop(COMPILED_CODE[op_type], None)
        elif op_type == "Const" and VALUES_ELSEWHERE in node.attr:
            return {"dtype": self.dtype(op), "shape": self.shape(op)}
        if op_type in self._functions:
            return dict(sorted({**attributes, "f": self._library.structure(op_type)}.items()))
        return attributes

    def options(self, op: int) -> Mapping[str, Attribute]:
        node = self._nodes[op]
        if node is None or op in self.weights or op in self.weavers:
            return _NO_ATTRIBUTES
        if self._types[op] == "Placeholder":
            return {"shape": self.shape(op)}
        return option_attributes(node, node.op, self._read)

    def content(self, op: int) -> object:
        node, op_type = self._nodes[op], self._types[op]
        if node is None or op_type == "Placeholder" or op_type in self._functions:
            return self.attributes(op), self.options(op)
        # Equal bytes may name unequal functions.
        return compared_attributes(node, op_type, self._read if self._functions else _as_bytes)

    def shown_attributes(self, op: int) -> Mapping[str, str]:
        node = self._nodes[op]
        if node is None:
            return {}
        shown = {}
        for key in sorted(node.attr):
            if key == "value" and op in self.weights:
                shown[key] = f"weights {show_attribute(self.shape(op))}"
            elif key == "value" and VALUES_ELSEWHERE in node.attr:
                shown[key] = "in another file"
            elif key == "metadata" and op in self.weavers:
                shown[key] = show_attribute(tuple(block.name for block in self.weavers[op].ops))
            elif is_binary(node.attr[key]) or key == COMPILED_CODE.get(node.op):
                shown[key] = counted(len(node.attr[key].s), "byte")
            elif key != VALUES_ELSEWHERE:
                value = read_attribute(node.attr[key], lambda function: str(function.name))
                shown[key] = show_attribute(value)
        return shown

    def stored(self, op: int) -> object:
        node = self._nodes[op]
        # An op only names a function that was not inlined; its attributes give the body.
        functions = repr(self.attributes(op)) if len(self._library) else None
        return None if node is None else (node.SerializeToString(deterministic=True), functions)

    def constant(self, op: int) -> Constant | None:
        if self._types[op] != "Const" or op in self.weights or self._nodes[op] is None:
            return None
        if op not in self._constants:
            attributes = self._nodes[op].attr
            value = None if VALUES_ELSEWHERE in attributes else attributes.get("value")
            constant = None if value is None else self._read(value)
            self._constants[op] = constant if isinstance(constant, Constant) else None
        return self._constants[op]

    def shape(self, op: int, port: int = 0) -> Shape | None:
        op, port = self.typed_like.get(op, (op, port))
        node = self._nodes[op]
        if node is None:
            return None
        shape = self._listed_shape(node, "_output_shapes", port)
        return self._declared_shape(op, port) if shape is None else shape

    def dtype(self, op: int, port: int = 0) -> str | None:
        op, port = self.typed_like.get(op, (op, port))
        node = self._nodes[op]
        if node is None:
            return None
        if op in self.weavers:
            return weaver_output(self.weavers[op], port).dtype
        dtype = output_dtype(node, port)
        if dtype is None and port == 0 and "T" in node.attr and node.attr["T"].type:
            return dtype_name(node.attr["T"].type)
        return dtype

    def device(self, op: int) -> str:
        node = self._nodes[op]
        return "" if node is None else str(node.device)

    def _read(self, value: Any) -> Attribute:
        key = value.SerializeToString()
        if key in self._values:
            return self._values[key]
        read = read_attribute(value, self._library.bound_structure)
        if self._first_release and isinstance(read, Constant) and value.HasField("tensor"):
            read = read_constant(value.tensor, first_release=True)
        if len(key) <= _MAX_CACHED_ATTRIBUTE_BYTES:
            self._values[key] = read
        return read

    def _listed_shape(self, node: Any, attribute: str, port: int) -> Shape | None:
        value = node.attr.get(attribute)
        if value is None or port >= len(listed := value.list.shape):
            return None
        # One shape, not the whole list: an Unpack has an output for each of thousands of steps.
        key = listed[port].SerializeToString()
        if key not in self._shapes:
            self._shapes[key] = read_shape(listed[port])
        return self._shapes[key]

    def _declared_shape(self, op: int, port: int) -> Shape | None:
        """A plain .pb has no inferred shapes, but the ops that values start from declare theirs."""
        node = self._nodes[op]
        op_type = node.op
        if op_type == "Const" and "value" in node.attr:
            return read_shape(node.attr["value"].tensor.tensor_shape)
        if op_type in _SHAPED_BY_ATTRIBUTE and "shape" in node.attr:
            shape = read_shape(node.attr["shape"].shape)
            is_old = self._version < _FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS
            return None if shape == () and op_type == "Placeholder" and is_old else shape
        if op_type in _DEQUEUES and self._inputs[op]:
            queue = self._nodes[self._inputs[op][0]]
            shape = None if queue is None else self._listed_shape(queue, "shapes", port)
            return (None, *shape) if shape is not None and _DEQUEUES[op_type] else shape
        if op in self.weavers:
            return weaver_output(self.weavers[op], port).shape
        return self._listed_shape(node, "output_shapes", port)

"""A small Loom: the interpreter, written as TensorFlow ops, that TensorFlow Fold compiles to.

It holds one copy of each operation and one state tensor for each type-shape. At every depth,
index vectors from the weaver pick the rows of the states that go to each operation. The graph is
for reading only: the weaver's kernel belongs to Fold.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

v1 = tf.compat.v1
_WHILE_LOOP = -1  # The metadata's max_depth for a Loom that is not unrolled.
_INDEX_VECTORS = 3  # All indices, slice starts and slice sizes.


class TypeShape(NamedTuple):
    dtype: str
    shape: tuple[int, ...]  # Without the batch.
    tag: str = ""


class LoomOp(NamedTuple):
    name: str
    takes: Sequence[TypeShape]
    gives: Sequence[TypeShape]
    body: Callable[..., Sequence[tf.Tensor]]


class Loom:
    """Adds itself to the default graph, as a while loop or unrolled to `max_depth`."""

    def __init__(self, ops: Sequence[LoomOp], max_depth: int | None = None) -> None:
        self._type_shapes = sorted({kind for op in ops for kind in (*op.takes, *op.gives)})
        self._ops = [*map(_pass_through, self._type_shapes), *sorted(ops, key=lambda op: op.name)]
        self._argument_count = sum(len(op.takes) for op in self._ops)
        self._max_depth = max_depth
        count = len(self._type_shapes)
        dtypes = ["int32"] * (_INDEX_VECTORS + count) + [kind.dtype for kind in self._type_shapes]
        # Placeholders stand for the weaver's outputs. Left in, they are Loom's direct-feed form.
        self._wiring = [
            v1.placeholder(dtype, [None] if port < _INDEX_VECTORS + count else None, "wiring")
            for port, dtype in enumerate(dtypes)
        ]
        self._weaver_name = v1.get_default_graph().unique_name("DeserializingWeaver")
        self._input_name = v1.get_default_graph().unique_name("LoomInput")
        states = self._run(self._wiring[-count:])
        picks = self._wiring[_INDEX_VECTORS:-count]
        with v1.name_scope("output_gathers"):
            self.outputs = {
                kind: _gather(state, rows, kind)
                for kind, state, rows in zip(self._type_shapes, states, picks, strict=True)
            }

    def add_weaver(self, graph_def: v1.GraphDef) -> None:
        """Puts a weaver node, with this Loom's metadata, in place of the wiring placeholders."""
        ports = {
            tensor.op.name: f"{self._weaver_name}:{port}" if port else self._weaver_name
            for port, tensor in enumerate(self._wiring)
        }
        for index in reversed(range(len(graph_def.node))):
            node = graph_def.node[index]
            node.input[:] = [ports.get(name, name) for name in node.input]
            if node.name in ports:
                del graph_def.node[index]
        feed = graph_def.node.add(name=self._input_name, op="Placeholder")
        feed.attr["dtype"].type = tf.string.as_datatype_enum
        feed.attr["shape"].shape.unknown_rank = True
        weaver = graph_def.node.add(
            name=self._weaver_name, op="DeserializingWeaver", input=[feed.name]
        )
        weaver.attr["metadata"].s = self._metadata()
        weaver.attr["num_type_shapes"].i = len(self._type_shapes)
        weaver.attr["constant_types"].list.type.extend(map(_dtype_number, self._type_shapes))
        weaver.attr["_output_shapes"].list.shape.extend(t.shape.as_proto() for t in self._wiring)

    def _run(self, states: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        if self._max_depth is not None:
            for depth in range(self._max_depth):
                with v1.name_scope(f"loom_depth_{depth + 1:03}"):
                    states = self._step(depth * self._argument_count, states)
            return states
        depths = tf.size(self._wiring[1]) // self._argument_count
        _, *states = v1.while_loop(
            lambda depth, *_: depth <= depths,
            lambda depth, *now: [depth + 1, *self._step((depth - 1) * self._argument_count, now)],
            [tf.constant(1, name="initial_depth"), *states],
        )
        return states

    def _step(self, offset: tf.Tensor | int, states: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        state_of = dict(zip(self._type_shapes, states, strict=True))
        given: dict[TypeShape, list[tf.Tensor]] = {kind: [] for kind in self._type_shapes}
        numbers = iter(range(self._argument_count))
        for op in self._ops:
            with v1.name_scope(op.name.lstrip("_")):
                arguments = []
                for index, kind in enumerate(op.takes):
                    with v1.name_scope(f"arg_{index}"):
                        rows = self._rows(offset + next(numbers))
                        arguments.append(_gather(state_of[kind], rows, kind))
                for kind, result in zip(op.gives, op.body(*arguments), strict=True):
                    given[kind].append(result)
        return [tf.concat(results, 0) for results in given.values()]

    def _rows(self, position: tf.Tensor | int) -> tf.Tensor:
        indices, starts, sizes = self._wiring[:_INDEX_VECTORS]
        return tf.slice(
            indices, tf.slice(starts, [position], [1]), tf.slice(sizes, [position], [1])
        )

    def _metadata(self) -> bytes:
        """A serialized LoomMetadata message."""
        message = _field(1, _WHILE_LOOP if self._max_depth is None else self._max_depth)
        for kind in self._type_shapes:
            shape = _field(2, b"".join(map(_varint, kind.shape))) if kind.shape else b""
            message += _field(
                2, _field(1, _dtype_number(kind)) + shape + _field(3, kind.tag.encode())
            )
        for op in self._ops:
            takes = b"".join(_field(2, self._type_shapes.index(kind)) for kind in op.takes)
            gives = b"".join(_field(3, self._type_shapes.index(kind)) for kind in op.gives)
            message += _field(3, _field(1, op.name.encode()) + takes + gives)
        return message


def _pass_through(kind: TypeShape) -> LoomOp:
    name = "_".join(["_pass_through", kind.dtype, *map(str, kind.shape), kind.tag.strip("_")])
    return LoomOp(name.rstrip("_"), [kind], [kind], lambda value: [value])


def _gather(state: tf.Tensor, rows: tf.Tensor, kind: TypeShape) -> tf.Tensor:
    picked = tf.raw_ops.Gather(params=state, indices=rows)
    picked.set_shape([None, *kind.shape])
    return picked


def _dtype_number(kind: TypeShape) -> int:
    return int(tf.as_dtype(kind.dtype).as_datatype_enum)


def _varint(number: int) -> bytes:
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value

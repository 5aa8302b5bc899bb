"""What a TensorFlow graph leaves unsaid about its model."""

from collections.abc import Iterator

from tb_structview._graph import Unseen
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._sources.payload import VALUES_ELSEWHERE

_HANDLES = frozenset({"resource", "variant"})


def find_unseen(draft: Draft) -> Iterator[Unseen]:
    graph = draft.graph
    shapes = {op: variable.shape for op, variable in graph.variables.items()}
    if unshaped := [op for op, shape in shapes.items() if shape is None]:
        yield Unseen("the weights' shapes", tuple(unshaped))
    if partial := [op for op, shape in shapes.items() if shape and None in shape]:
        yield Unseen("the number of rows", tuple(partial))
    constants = draft.ops_of_type({"Const"})
    if any(draft.nodes[op] and VALUES_ELSEWHERE in draft.nodes[op].attr for op in constants[:1]):
        yield Unseen("the values of constants, such as axes and scales")
    if captured := _captured_tensors(draft):
        yield Unseen("the captured values", tuple(captured))


def _captured_tensors(draft: Draft) -> list[int]:
    """A tf.function takes the eager tensors that it uses as inputs, named by reader or number."""
    names = draft.graph.names
    return [
        op
        for op in draft.ops_of_type({"Placeholder"})
        if "/" in names[op] or names[op].isdecimal()
        if draft.nodes[op] is not None and "_user_specified_name" in draft.nodes[op].attr
        if draft.details.dtype(op) not in _HANDLES
    ]

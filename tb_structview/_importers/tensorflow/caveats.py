"""What a TensorFlow graph leaves unsaid about its model."""

from collections.abc import Iterator

from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.repairs import list_names

_PYTHON_CALLS = frozenset({"PyFunc", "PyFuncStateless", "EagerPyFunc"})
_HANDLES = frozenset({"resource", "variant"})


def find_caveats(draft: Draft) -> Iterator[str]:
    graph = draft.graph
    if not _PYTHON_CALLS.isdisjoint(draft.types_present):
        yield "The graph calls Python functions, and the file does not hold their code."
    unshaped = {
        variable.name
        for op, variable in graph.variables.items()
        if graph.types[op] == "Placeholder" and (variable.shape is None or None in variable.shape)
    }
    if unshaped:
        yield f"The file does not hold the whole shape of {list_names(unshaped)}."
    if captured := _captured_tensors(draft):
        yield f"The file does not hold the values of the captured tensors {list_names(captured)}."


def _captured_tensors(draft: Draft) -> set[str]:
    """A tf.function takes the eager tensors that it uses as inputs, named by reader or number."""
    names = draft.graph.names
    return {
        names[op]
        for op in draft.ops_of_type({"Placeholder"})
        if "/" in names[op] or names[op].isdecimal()
        if draft.nodes[op] is not None and "_user_specified_name" in draft.nodes[op].attr
        if draft.details.dtype(op) not in _HANDLES
    }

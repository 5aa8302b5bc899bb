"""`model.export()` in some Keras releases, 3.12 among them, writes each variable three times."""

from typing import Any

from tb_structview._importers.tensorflow.attributes import read_shape
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._names import without_suffix

_EXPORT_MARK = "_all_variables"  # An attribute that only Keras gives the saved object.


def drop_spare_copies(draft: Draft, object_graph: Any, bound: dict[int, int]) -> None:
    """Functions capture one. The second has its name and shape, and the third is in no object."""
    graph, objects = draft.graph, object_graph.nodes
    if all(child.local_name != _EXPORT_MARK for child in objects[0].children):
        return
    functions = object_graph.concrete_functions.values()
    captured = {index for function in functions for index in function.bound_inputs} & bound.keys()
    identities = {
        i: (objects[i].variable.name, read_shape(objects[i].variable.shape)) for i in bound
    }
    originals = {identities[index] for index in captured}
    copies = {bound[index] for index in bound.keys() - captured if identities[index] in originals}
    unnamed = {op for op in graph.variables if without_suffix(graph.names[op]) == "Variable"}
    for op in copies | unnamed.difference(bound.values()):
        graph.variables.pop(op, None)

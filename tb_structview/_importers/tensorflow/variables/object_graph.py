"""Takes variables' names and roles from the Python objects that a TF2 SavedModel records."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from tb_structview._graph import VariableRole
from tb_structview._importers.tensorflow.attributes import read_shape
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.variables.naming import restore_scopes
from tb_structview._importers.tensorflow.variables.uses import Uses
from tb_structview._names import without_suffix

_DEFAULT_NAME = "Variable"
_KERAS_LISTS = ("variables", "weights")
_MAX_PATH_LENGTH = 500


def bind_saved_variables(draft: Draft, object_graph: Any) -> dict[int, int]:
    """The op of each variable object. Call this before inlining, which rewires the calls.

    Names can repeat, so they only decide for variables that no function captures.
    """
    graph, objects = draft.graph, object_graph.nodes
    saved = {i for i, node in enumerate(objects) if node.HasField("variable")}
    bound = {}
    for call in draft.ops_of_type({"StatefulPartitionedCall"}):
        function = draft.nodes[call].attr.get("f")
        if function and function.func.name in object_graph.concrete_functions:
            captured = object_graph.concrete_functions[function.func.name].bound_inputs
            last_inputs = zip(reversed(captured), reversed(graph.inputs[call]), strict=False)
            bound.update({i: op for i, op in last_inputs if i in saved})
    if saved - bound.keys():
        known = {i: graph.names[op] for i, op in bound.items()}
        handles = [draft.nodes[op] for op in draft.ops_of_type({"VarHandleOp"})]
        matched = match_variables_by_name(objects, handles, known)
        bound |= {i: draft.body.index[name] for i, name in matched.items()}
    return bound


def match_variables_by_name(objects: Any, nodes: Any, known: dict[int, str]) -> dict[int, str]:
    """A VarHandleOp's name for each variable object that is not `known`.

    Ops of one name and shape are alike, so it does not matter which of them an object gets.
    """
    taken = set(known.values())
    free = defaultdict(list)
    for node in nodes:
        if node.op == "VarHandleOp" and "shape" in node.attr and node.name not in taken:
            free[without_suffix(node.name), read_shape(node.attr["shape"].shape)].append(node.name)
    matched = {}
    for i, saved in enumerate(objects):
        if saved.HasField("variable") and i not in known:
            names = free[without_suffix(saved.variable.name), read_shape(saved.variable.shape)]
            if names:
                matched[i] = saved.variable.name if saved.variable.name in names else names[0]
                names.remove(matched[i])
    return matched


def apply_object_graph(draft: Draft, uses: Uses, object_graph: Any, bound: dict[int, int]) -> None:
    variables, objects = draft.graph.variables, object_graph.nodes
    slots = {slot.slot_variable_node_id for node in objects for slot in node.slot_variables}
    paths = attribute_paths(objects)
    listed = {} if draft.first_release else _listed_as_trainable(objects)
    for i, op in bound.items():
        if op not in variables:
            continue
        saved = objects[i].variable
        name = saved.name or variables[op].name
        path = paths.get(i, name)
        if without_suffix(name) == _DEFAULT_NAME or ("/" not in name and "/" in path):
            name = path
        role = VariableRole.SLOT if i in slots else None
        if saved.trainable and role is None:
            if listed.get(i, True):
                role = VariableRole.TRAINABLE
            else:
                draft.used_later_rule = True
                # Without a role, a scalar that is not trained would be taken for a setting.
                role = None if saved.shape.dim else VariableRole.FROZEN
        variables[op] = replace(variables[op], name=name, role=role, untrained=role is None)
    restore_scopes(draft, uses, list(variables))


def _listed_as_trainable(objects: Any) -> dict[int, bool]:
    """Freezing a Keras layer changes its owners' lists, not its variables' own flags.

    Objects are saved breadth first, so the outermost owner decides.
    """
    listed: dict[int, bool] = {}
    for node in objects:
        lists = {
            child.local_name: {item.node_id for item in objects[child.node_id].children}
            for child in node.children
            if child.local_name.endswith("variables") and 0 <= child.node_id < len(objects)
        }
        if (trainable := lists.get("trainable_variables")) is not None:
            for i in lists.get("variables", ()):
                listed.setdefault(i, i in trainable)
    return listed


def attribute_paths(objects: Any) -> dict[int, str]:
    """The shortest way to each object from the saved one, such as "encoder/w".

    Keras' own lists of variables say nothing of the model, so are not followed.
    """
    paths = {0: ""} if objects else {}
    found = list(paths)
    for parent in found:
        for child in objects[parent].children:
            name, node = child.local_name, child.node_id
            if node not in paths and 0 <= node < len(objects) and not name.endswith(_KERAS_LISTS):
                paths[node] = f"{paths[parent]}/{name}"[-_MAX_PATH_LENGTH:].removeprefix("/")
                found.append(node)
    return paths

"""Single edits to any node of a GraphDef, or to any key of a Keras config."""

import copy
from typing import NamedTuple

import numpy as np
from tensorboard.util import tensor_util

from tests.compare.programs import OTHER_TYPE, copied

# Names, devices and inferred shapes never count. Nor does a dtype that an operand states too.
NEVER_COUNTED = {
    *("config", "config_proto", "container", "debug_name", "frame_name", "metadata", "token"),
    *("shared_name", "stack_name", "tensor_array_name", "var_name", "allowed_devices"),
    *("element_shape", "element_shape_except0", "output_shapes"),
}
KERAS_NAMES = {"name", "module", "registered_name", "shared_object_id"}
KERAS_WIRING = {"inbound_nodes", "input_layers", "output_layers", "build_config"}


class Mutation(NamedTuple):
    kind: str
    node: str
    key: str = ""  # An attribute, or the source of a control edge.


def possible_mutations(graph_def):
    first = graph_def.node[0].name
    for node in graph_def.node:
        controls = [name for name in node.input if name.startswith("^")]
        yield from (Mutation("control edge dropped", node.name, name) for name in controls)
        if node.name != first and f"^{first}" not in controls and node.input:
            yield Mutation("control edge added", node.name, f"^{first}")
        if node.op in OTHER_TYPE:
            yield Mutation("op", node.name)
        if node.op == "Const" and tensor_util.make_ndarray(node.attr["value"].tensor).size:
            yield Mutation("constant", node.name)
        for key, value in sorted(node.attr.items()):
            is_plain = value.WhichOneof("value") in ("i", "f", "b", "s") or value.list.i
            if is_plain and key not in NEVER_COUNTED and not key.startswith("_"):
                yield Mutation("attribute", node.name, key)


def mutant(graph_def, mutation):
    result = copied(graph_def)
    node = next(node for node in result.node if node.name == mutation.node)
    if mutation.kind == "control edge dropped":
        node.input[:] = [name for name in node.input if name != mutation.key]
    elif mutation.kind == "control edge added":
        node.input.append(mutation.key)
    elif mutation.kind == "op":
        node.op = OTHER_TYPE[node.op]
        node.attr.pop("data_format", None)
    elif mutation.kind == "constant":
        value = np.array(tensor_util.make_ndarray(node.attr["value"].tensor))
        value.flat[-1] = other_value(value.flat[-1])
        edited = tensor_util.make_tensor_proto(value).SerializeToString()
        node.attr["value"].tensor.ParseFromString(edited)
    elif (value := node.attr[mutation.key]).list.i:
        value.list.i[-1] += 1
    else:
        field = value.WhichOneof("value")
        setattr(value, field, other_value(getattr(value, field)))
    return result


def other_value(value):
    if isinstance(value, bool | np.bool_):
        return not value
    if isinstance(value, bytes | str):
        return value + (b"x" if isinstance(value, bytes) else "x")
    return value + 3 if np.isfinite(value) and abs(value) < 1e6 else 0


def config_paths(value, path=()):
    """The way to every number, flag, text and null in a Keras config."""
    if not isinstance(value, dict | list):
        yield path
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in KERAS_NAMES | KERAS_WIRING:
            yield from config_paths(item, (*path, key))


def config_mutant(document, path):
    result = owner = copy.deepcopy(document)
    for key in path[:-1]:
        owner = owner[key]
    owner[path[-1]] = 2 if owner[path[-1]] is None else other_value(owner[path[-1]])
    return result

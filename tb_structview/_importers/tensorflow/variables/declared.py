"""Finds the ops that declare variables, and what a MetaGraph's collections say of them."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import replace
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto import attr_value_pb2, variable_pb2

from tb_structview._graph import Shape, StoredVariable, Tensor, VariableRole
from tb_structview._importers.tensorflow.attributes import read_shape
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.dtypes import dtype_name
from tb_structview._importers.tensorflow.repairs import Repair

DECLARATIONS = frozenset({"Variable", "VariableV2", "VarHandleOp", "AutoReloadVariable"})
_TABLES = frozenset({"HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2"})
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's name for "share with none".
_TRAINABLE_COLLECTION = "trainable_variables"
_PARTITION = re.compile(r"(.+)/part_(\d{1,9})")
# A copy is named <variable>/replica_1, or after its reader: replica_1/<layer>/kernel.
_REPLICA = re.compile(r"^replica_\d+/|/replica_\d+(?=/|$)")
# An optimizer's copies are read in one scope for each replica.
_REPLICA_UPDATE = re.compile(r"update_[1-9]\d*(?=(?:_\d+)?/(?:state|variable)(?:_\d+)?$)")


def add_declared_variables(draft: Draft) -> None:
    graph = draft.graph
    for op in draft.ops_of_type(DECLARATIONS):
        attributes = draft.nodes[op].attr
        shape, dtype = attributes.get("shape"), attributes.get("dtype")
        name = graph.names[op]
        part = _PARTITION.fullmatch(name) if "/part_" in name else None
        graph.variables[op] = StoredVariable(
            part[1] if part else name,
            None if shape is None else _shape_in(shape.SerializeToString()),
            None if dtype is None else dtype_name(dtype.type),
            partition=int(part[2]) if part else None,
        )


@lru_cache(maxsize=1024)  # Many variables have one shape, and reading it is slow.
def _shape_in(attribute: bytes) -> Shape | None:
    return read_shape(attr_value_pb2.AttrValue.FromString(attribute).shape)


def apply_collections(draft: Draft, collections: Any, covered: Set[str] | None = None) -> None:
    """FileWriter leaves the collections empty for a graph that is not the default one."""
    if _TRAINABLE_COLLECTION not in collections:
        return
    variables = draft.graph.variables
    try:
        names = _collected_names(collections[_TRAINABLE_COLLECTION])
    except DecodeError:
        draft.repairs.note(Repair.BAD_COLLECTION, _TRAINABLE_COLLECTION)
        return
    trainable = {draft.body.index.get(name.partition(":")[0]) for name in names}
    if trainable.isdisjoint(variables):
        return
    for op, variable in variables.items():
        if op in trainable:
            variables[op] = replace(variable, role=VariableRole.TRAINABLE)
        elif covered is None or draft.graph.names[op] in covered:
            variables[op] = replace(variable, untrained=True)


def apply_earlier_collections(draft: Draft, meta_graph: Any) -> None:
    """`add_graph` logs no collections. If the graph has only grown, those logged before hold."""
    earlier, index = meta_graph.graph_def.node, draft.body.index
    if all(
        node.name in index and _is_same(node, draft.nodes[index[node.name]]) for node in earlier
    ):
        apply_collections(draft, meta_graph.collection_def, {node.name for node in earlier})


def _is_same(earlier: Any, later: Any) -> bool:
    return later is not None and (earlier.op, earlier.attr.get("shape")) == (
        later.op,
        later.attr.get("shape"),
    )


def join_shared_names(draft: Draft) -> None:
    """A session keeps one variable or table for each `shared_name`, however many ops declare it."""
    graph, first = draft.graph, dict[object, int]()
    ops = [] if draft.first_release else draft.ops_of_type(DECLARATIONS | _TABLES)
    names = {op: _bytes_of(draft.nodes[op], "shared_name") for op in ops}
    uses = Counter(names.values())
    for op, name in names.items():
        if uses[name] == 1 or name in (b"", _ANONYMOUS):
            continue
        container, variable = _bytes_of(draft.nodes[op], "container"), graph.variables.get(op)
        kind = graph.types[op], variable and (variable.shape, variable.dtype)
        primary = first.setdefault((name, container, draft.details.device(op), kind), op)
        if primary != op:
            if variable and variable.role:
                graph.variables[primary] = replace(
                    graph.variables[primary], role=variable.role, untrained=False
                )
            _make_mirror(draft, op, primary)
            draft.used_later_rule = True


def _bytes_of(node: Any, key: str) -> bytes:
    attributes = node.attr
    return bytes(attributes[key].s) if key in attributes else b""


def join_mirrors(draft: Draft, ops: list[int]) -> None:
    """Turns the copies that a distribution strategy makes of a variable into Identities of it."""
    if _join(draft, ops, _REPLICA, ""):
        _join(draft, ops, _REPLICA_UPDATE, "update_0")


def _join(draft: Draft, ops: list[int], pattern: re.Pattern[str], replacement: str) -> bool:
    variables = draft.graph.variables
    candidates = {op: variables[op] for op in ops if op in variables}
    by_name = {variable.name: op for op, variable in candidates.items()}
    count = len(variables)
    for op, variable in candidates.items():
        primary = by_name.get(pattern.sub(replacement, variable.name), op)
        is_other = variables.get(primary, variable).name != variable.name
        if is_other and variables[primary].shape == variable.shape:
            _make_mirror(draft, op, primary)
    return len(variables) < count


def join_unnamed_mirrors(draft: Draft) -> None:
    """A mirror lies on another device, and starts from a copy of its original's initial value."""
    graph = draft.graph
    devices = {op: draft.details.device(op) for op in graph.variables}
    if draft.first_release or len(set(devices.values())) < 2:
        return
    assigned = [graph.inputs[op] for op in draft.ops_of_type({"Assign", "AssignVariableOp"})]
    initial = dict(pair for pair in reversed(assigned) if len(pair) == 2 and pair[0] in devices)
    owners = {value: variable for variable, value in initial.items()}
    for op, value in initial.items():
        copied = graph.inputs[value][:1] if graph.types[value] == "Identity" else ()
        for primary in (owners[source] for source in copied if source in owners):
            if primary in graph.variables and devices[primary] != devices[op]:
                _make_mirror(draft, op, primary)
                draft.used_later_rule = True


def _make_mirror(draft: Draft, op: int, primary: int) -> None:
    graph, device = draft.graph, draft.details.device(op)
    graph.variables.pop(op, None)
    draft.retype(op, "Identity")
    draft.connect(op, [Tensor(primary, 0)])
    if device != draft.details.device(primary):
        graph.mirror_devices.add(device)


def _collected_names(collection: Any) -> list[str]:
    definitions = map(variable_pb2.VariableDef.FromString, collection.bytes_list.value)
    return [*collection.node_list.value, *(variable.variable_name for variable in definitions)]

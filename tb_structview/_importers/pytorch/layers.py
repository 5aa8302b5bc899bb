"""Finds the ops that apply weights, and names their layers as the author would."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from tb_structview._graph import (
    DeclaredLayer,
    Shape,
    VariableRole,
    completed_shape,
)
from tb_structview._importers.builder import GraphBuilder
from tb_structview._importers.pytorch import forms, op_tables
from tb_structview._importers.pytorch.calls import Call, tensors_in
from tb_structview._importers.pytorch.modules import Module, class_of, path_of
from tb_structview._importers.pytorch.state import mark_state
from tb_structview._layer_specs import GATE_COUNTS, LayerKind, LayerSpec
from tb_structview._names import last_part

_ATTENTION_CLASS = "MultiheadAttention"
_CELL_CLASSES = {f"{cell.value}Cell": cell for cell in GATE_COUNTS}
# Where weight norm moves a module's weight. An archive lacks the class of a module that never runs.
_PARAMETRIZATIONS = ("ModuleDict[parametrizations]", "[parametrizations]")


class _Use(NamedTuple):
    op: int
    module: Module
    weight: int
    spec: LayerSpec


def declare_layers(
    builder: GraphBuilder,
    calls: dict[int, Call],
    owners: dict[int, Module],
    root_class: str,
    exact: bool = False,
) -> None:
    """`owners` gives each variable's module.

    Unless the file has `exact` variables, their shapes and roles are worked out from their uses,
    and the widths that those prove become attributes, so that an edit to one is seen.
    """
    applied, varying, transforms = _applications(builder, calls)
    builder.graph.weight_makers = {
        op for op in transforms if _without_parametrizations(calls[op].module) != calls[op].module
    }
    if not exact:
        for op in transforms:
            _record_transform(builder, op, calls[op])
        mark_state(builder.graph, calls, applied.keys())
    heads = _exact_head_counts(builder, calls, root_class) if exact else _head_counts(calls)
    uses = []
    for op, weights in applied.items():
        call = calls[op]
        found = _evidence(builder, call, varying)
        spec = forms.with_exact_weights(found.spec, call, builder.shape) if exact else found.spec
        if not exact:
            builder.add_attributes(op, found.widths)
            _record_shapes(builder, call, found.shapes)
        weights = [w for w in weights if builder.graph.variables[w].role is not VariableRole.STATE]
        if not weights:
            continue
        # A bias can come first, as in addmm, but it is the weight that names a layer.
        main = min(weights, key=lambda w: "bias" in last_part(builder.graph.names[w]))
        called = class_of(call.module) if call.module else root_class
        if called == _ATTENTION_CLASS or called in _CELL_CLASSES:
            whole = _module_spec(called, spec, heads.get(call.module))
            name = path_of(call.module) or root_class
            builder.graph.declared_layers[op] = DeclaredLayer(name, whole)
        else:
            uses.append(_Use(op, _applying_module(call.module, owners[main]), main, spec))
    variables = builder.graph.variables
    holders = [
        m for op, m in owners.items() if not exact or variables[op].role is not VariableRole.STATE
    ]
    crowded = _crowded_modules(uses, holders)
    for use in uses:
        name = path_of(use.module) or root_class
        if use.module in crowded:
            name = builder.graph.names[use.weight]
        builder.graph.declared_layers[use.op] = DeclaredLayer(name, use.spec)


def _evidence(builder: GraphBuilder, call: Call, varying: set[int]) -> forms.Evidence:
    left = call.tensor("input")
    if call.op in op_tables.BARE_PRODUCTS and left is not None and left.op not in varying:
        return forms.left_product_evidence(call)
    return forms.evidence(call, builder.shape)


def _crowded_modules(uses: list[_Use], owners: Iterable[Module]) -> set[Module]:
    """Modules that hold more than one layer. A parameter of theirs is a layer by its own name."""
    crowded = {o[:depth] for o in map(_without_parametrizations, owners) for depth in range(len(o))}
    first_weight: dict[Module, int] = {}
    for use in uses:
        is_layer = use.spec.kind is not LayerKind.OTHER
        if is_layer and first_weight.setdefault(use.module, use.weight) != use.weight:
            crowded.add(use.module)
    return crowded


def _applications(
    builder: GraphBuilder, calls: dict[int, Call]
) -> tuple[dict[int, list[int]], set[int], list[int]]:
    """Ops that apply variables, with those; ops that depend on an input; ops on variables alone."""
    graph = builder.graph
    varying: set[int] = set()
    carried: dict[int, list[int]] = {op: [op] for op in graph.variables}
    applied, transforms = {}, []
    for op, sources in enumerate(graph.inputs):
        op_type, call = graph.types[op], calls.get(op)
        if op_type in op_tables.SIZE_READERS:
            continue
        if op_type == "Placeholder" or not varying.isdisjoint(sources):
            varying.add(op)
        weights = list(dict.fromkeys(w for source in sources for w in carried.get(source, ())))
        if not weights or call is None:
            continue
        if op in varying or forms.is_layer_op(op_type):
            applied[op] = weights
        else:
            carried[op] = weights
            transforms.append(op)
    return applied, varying, transforms


def _record_transform(builder: GraphBuilder, op: int, call: Call) -> None:
    """An op on weights alone shows their size, which nothing else in the file may do."""
    shape = call.shapes[0]
    if shape is None:
        return
    is_spread = call.op in ("aten::expand", "aten::repeat")  # Most often over the batch.
    builder.add_attributes(op, {"weight_shape": shape[1:] if is_spread else shape})
    if call.op == "aten::t":
        _record_shapes(builder, call, {"input": [shape[::-1]]})
    elif call.op in op_tables.SPLITS and call.arguments.get("dim") == 0:
        rows = [part[0] for part in call.shapes if part and part[0] is not None]
        if len(rows) == len(call.shapes):
            _record_shapes(builder, call, {"input": [(sum(rows), *shape[1:])]})


def _record_shapes(builder: GraphBuilder, call: Call, shapes: dict[str, list[Shape]]) -> None:
    variables = builder.graph.variables
    for name, proven in shapes.items():
        tensors = list(tensors_in(call.arguments.get(name)))
        for tensor, shape in zip(
            tensors, proven if len(proven) == len(tensors) else (), strict=False
        ):
            if tensor.op in variables:
                # Two uses can each prove a part: a tied output layer gives an embedding's rows.
                merged = completed_shape(variables[tensor.op].shape, shape)
                variables[tensor.op] = replace(variables[tensor.op], shape=merged)
                builder.describe(tensor, merged)


def _without_parametrizations(owner: Module) -> Module:
    return tuple(takewhile(lambda segment: segment not in _PARAMETRIZATIONS, owner))


def _applying_module(caller: Module, owner: Module) -> Module:
    owner = _without_parametrizations(owner)
    # A module that applies another's weight, tied to its own, is a layer too.
    return owner if owner[: len(caller)] == caller else caller


def _head_counts(calls: dict[int, Call]) -> dict[Module, int]:
    """MultiheadAttention shows its heads where it divides its width by them."""
    heads: dict[Module, int] = {}
    for call in calls.values():
        if call.op == "aten::div" and call.arguments.get("rounding_mode") == "trunc":
            divisor = str(call.arguments["other"]).removeprefix("tensor(").removesuffix(")")
            if divisor.isdecimal():
                heads.setdefault(call.module, int(divisor))
    return heads


def _exact_head_counts(
    builder: GraphBuilder, calls: dict[int, Call], root_class: str
) -> dict[Module, int]:
    """MultiheadAttention views its queries as (length, batch × heads, the width of one head)."""
    heads: dict[Module, int] = {}
    for call in calls.values():
        source = call.tensor("input")
        if (
            call.op == "aten::view"
            and source
            and (class_of(call.module) or root_class) == _ATTENTION_CLASS
        ):
            before, after = builder.shape(source) or (), call.shapes[0] or ()
            if len(before) == len(after) == 3 and before[-1] and after[-1]:
                heads.setdefault(call.module, before[-1] // after[-1])
    return heads


def _module_spec(called: str, spec: LayerSpec, heads: int | None) -> LayerSpec:
    """The spec of a module that tracing opened into several dense ops."""
    if called == _ATTENTION_CLASS and spec.kind is not LayerKind.ATTENTION:
        return LayerSpec(LayerKind.ATTENTION, heads=heads)
    if called in _CELL_CLASSES:
        cell = _CELL_CLASSES[called]
        gates = GATE_COUNTS[cell] if spec.kind is LayerKind.DENSE else 1
        return LayerSpec(LayerKind.RECURRENT, cell, units=spec.units and spec.units // gates)
    return spec

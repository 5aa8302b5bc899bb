"""What `add_graph` files prove beyond what their fingerprints hash.

Stored fingerprints fix how ops are spelled there: `argument_1`, or an empty stride. These rules
only respell and infer, so the graph that is fingerprinted can go without them and lose no edit.
"""

from dataclasses import replace

from tb_structview._graph import Attribute, Shape, Tensor, VariableRole, element_count
from tb_structview._importers.builder import GraphBuilder
from tb_structview._importers.pytorch import op_tables
from tb_structview._importers.pytorch.calls import Call, in_usual_spelling
from tb_structview._importers.pytorch.schemas import positional_names
from tb_structview._names import last_part

# Pruning and the old spectral norm keep `weight_orig`, and these buffers beside it.
_ORIGINAL, _MASK, _BUFFERS = "_orig", "_mask", ("_mask", "_u", "_v")


def refine(builder: GraphBuilder, calls: dict[int, Call]) -> None:
    _mark_buffers(builder)
    _infer_shapes(builder, calls)
    _join_shared_modules(builder)
    for op, call in calls.items():
        builder.details.deciding[op] = dict(sorted(_respelled(builder, op, call).items()))
        builder.add_options(op, call.gradient_options())


def _respelled(builder: GraphBuilder, op: int, call: Call) -> dict[str, Attribute]:
    count = sum(name.startswith("argument_") for name in call.arguments)
    names = {f"argument_{i}": name for i, name in enumerate(positional_names(call.op, count))}
    named = {names.get(key) or key: value for key, value in builder.details.deciding[op].items()}
    if type(code := named.get("dtype")) is int:
        named["dtype"] = op_tables.DTYPES.get(code, code)
    variables = builder.graph.variables
    sources = [variables[source] for source in builder.graph.inputs[op] if source in variables]
    if sources and all(element_count(source.shape) is not None for source in sources):
        named.pop("weight_shape", None)  # It would tell each resize of the weight again.
    return in_usual_spelling(replace(call, arguments=dict(named))).literals(
        named.keys() & {"train"}
    )


def _mark_buffers(builder: GraphBuilder) -> None:
    variables = builder.graph.variables
    names = {variable.name for variable in variables.values()}
    for op, variable in variables.items():
        stem, _, suffix = variable.name.rpartition("_")
        if f"_{suffix}" in _BUFFERS and stem + _ORIGINAL in names:
            variables[op] = replace(variable, role=VariableRole.STATE)
    # A float mask is added to attention's scores, so it may be a learned bias.
    for op, sources in enumerate(builder.graph.inputs):
        if builder.graph.types[op] == op_tables.ATTENTION:
            for mask in variables.keys() & sources[3:]:
                if "mask" not in last_part(variables[mask].name):
                    variables[mask] = replace(variables[mask], role=None)


def _infer_shapes(builder: GraphBuilder, calls: dict[int, Call]) -> None:
    """`log_std.exp()` has the shape of `log_std`, and a pruned weight that of its mask."""
    variables = builder.graph.variables
    by_name = {variable.name: op for op, variable in variables.items()}

    def prove(op: int | None, shape: Shape | None) -> None:
        if op is not None and op in variables and variables[op].shape is None:
            variables[op] = replace(variables[op], shape=shape)
            builder.describe(Tensor(op, 0), shape)

    for op, call in calls.items():
        operands = [tensor.op for tensor in call.operands()]
        if call.op in op_tables.SAME_SHAPE and len(operands) == 1:
            prove(operands[0], call.shapes[0])
        for source in variables.keys() & operands if call.op == "aten::mul" else ():
            mask = by_name.get(variables[source].name.removesuffix(_ORIGINAL) + _MASK)
            if mask is not None and variables[source].name.endswith(_ORIGINAL):
                prove(source, builder.shape(Tensor(op, 0)))
                prove(mask, builder.shape(Tensor(op, 0)))


def _join_shared_modules(builder: GraphBuilder) -> None:
    """One module that several blocks hold is traced under each one's path."""
    graph = builder.graph
    first_names: dict[object, str] = {}
    for op, layer in graph.declared_layers.items():
        weights = tuple(source for source in graph.inputs[op] if source in graph.variables)
        if weights:
            key = (weights, last_part(layer.name), graph.module_classes.get(layer.name))
            graph.declared_layers[op] = replace(layer, name=first_names.setdefault(key, layer.name))

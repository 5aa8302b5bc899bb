"""Names the variables of a tf.function's graph, which holds none, after how they are used."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tb_structview._importers.tensorflow.draft import Draft, UniqueNames
from tb_structview._importers.tensorflow.variables.scopes import layer_scope
from tb_structview._importers.tensorflow.variables.uses import ASSIGNMENTS, Use, Uses
from tb_structview._names import last_part, parent_scope

KERNEL_USERS = frozenset(
    {
        "BatchMatMul",
        "BatchMatMulV2",
        "BatchMatMulV3",
        "Conv",
        "Conv2D",
        "Conv2DBackpropInput",
        "Conv3D",
        "Conv3DBackpropInputV2",
        "DepthwiseConv2dNative",
        "Einsum",
        "MatMul",
        "FusedDepthwiseConv2dNative",
        "_FusedConv2D",
        "_FusedMatMul",
    }
)
_GATHERS = frozenset({"Gather", "GatherV2", "ResourceGather"})
_ADDS = frozenset({"Add", "AddV2"})
_FUSED_BATCH_NORM_OPERANDS = {1: "gamma", 2: "beta", 3: "moving_mean", 4: "moving_variance"}
_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradient_tape|gradients)(?:_\d+)?/")
_RECURRENT_SCOPE = re.compile(r"lstm|gru|rnn|cell", re.IGNORECASE)
_CELL_KERNEL = "cell kernel"  # Becomes kernel or recurrent_kernel.
_STATE = "state"
_UNKNOWN = "variable"


def name_by_use(draft: Draft, uses: Uses, accesses: Mapping[int, Sequence[int]]) -> None:
    """Renames each variable in `accesses` to <layer>/<kernel, bias, ...>."""
    variables = draft.graph.variables
    layers: dict[str, dict[int, str]] = defaultdict(dict)
    readers = {op: first_reader(draft, uses, op, ops) for op, ops in accesses.items()}
    for op in sorted(readers, key=lambda op: _position(draft, readers[op])):
        scope = layer_scope(draft, readers[op])
        reads = [readers[op], *(other for other in accesses[op] if other != readers[op])]
        layers[scope][op] = _part_played(draft, uses, reads, scope, variables[op].shape == ())
    taken = {variable.name for op, variable in variables.items() if op not in accesses}
    names = UniqueNames(taken)
    for scope, parts in layers.items():
        for op, part in zip(parts, _refined(list(parts.values())), strict=True):
            name = names.free(f"{scope}/{part}" if scope else part)
            taken.add(name)
            variables[op] = replace(variables[op], name=name)


def first_reader(draft: Draft, uses: Uses, variable: int, accesses: Sequence[int]) -> int:
    if len(accesses) == 1:
        return accesses[0]
    graph = draft.graph
    # A captured variable is named after its first reader, which holds in any node order.
    namesake = parent_scope(graph.names[variable])

    def lateness(op: int) -> tuple[bool, bool, bool, list[int]]:
        name = graph.names[op]
        is_gradient = _GRADIENT_SCOPE.search(name) is not None
        return op not in uses.readers, is_gradient, name != namesake, _position(draft, op)

    return min(accesses, key=lateness)


def _position(draft: Draft, op: int) -> list[int]:
    """Sorts ops in the order that they were traced, inside calls too."""
    path = [op]
    while path[-1] in draft.callers:
        path.append(draft.callers[path[-1]])
    return path[::-1]


def _part_played(draft: Draft, uses: Uses, accesses: list[int], scope: str, is_scalar: bool) -> str:
    types = draft.graph.types
    if types[accesses[0]] in _GATHERS:
        return "embeddings"
    reads = (op for op in accesses if types[op] not in ASSIGNMENTS)
    use = next((use for read in reads for use in uses.applications(read)), None)
    part = use and _fixed_part(types[use.op], use.position)
    if part == "kernel" and scope and _is_recurrent(draft, uses, accesses, scope):
        return _CELL_KERNEL
    if part:
        return part
    writers = (op for op in accesses if types[op] in ASSIGNMENTS)
    if use is None or (scope and any(layer_scope(draft, op) == scope for op in writers)):
        return _STATE
    return _UNKNOWN if is_scalar else _arithmetic_part(draft, uses, use)


def _is_recurrent(draft: Draft, uses: Uses, accesses: list[int], scope: str) -> bool:
    if _RECURRENT_SCOPE.search(last_part(scope)):
        return True
    graph = draft.graph
    regions = (graph.region_of.get(use.op) for op in accesses for use in uses.applications(op))
    return any(region is not None and graph.regions[region].kind == "loop" for region in regions)


def _fixed_part(op_type: str, position: int) -> str | None:
    if op_type in KERNEL_USERS and "Fused" in op_type and position > 1:
        return "bias" if position == 2 else "alpha"
    if op_type in KERNEL_USERS:
        return "depthwise_kernel" if "Depthwise" in op_type else "kernel"
    if op_type in _GATHERS and position == 0:
        return "embeddings"
    if op_type.startswith("FusedBatchNorm"):
        return _FUSED_BATCH_NORM_OPERANDS.get(position)
    return "bias" if op_type == "BiasAdd" else None


def _arithmetic_part(draft: Draft, uses: Uses, use: Use) -> str:
    """Normalization is (x - mean) * rsqrt(variance + epsilon) * gamma + beta, in any order."""
    types = draft.graph.types
    op_type = types[use.op]
    following = {(types[op], position) for op, position in uses.direct(use.op)}
    if op_type in _ADDS:
        return "moving_variance" if following & {("Rsqrt", 0), ("Sqrt", 0)} else "bias"
    if op_type == "Mul":
        return "moving_mean" if following == {("Sub", 1)} else "gamma"
    if op_type == "Sub":
        return "moving_mean" if use.position else "bias"
    return _UNKNOWN


def _refined(parts: list[str]) -> list[str]:
    """What one weight is called can depend on the others in its layer."""
    if parts.count(_CELL_KERNEL) == 2:
        parts[parts.index(_CELL_KERNEL)] = "kernel"
        parts[parts.index(_CELL_KERNEL)] = "recurrent_kernel"
    plain = "pointwise_kernel" if "depthwise_kernel" in parts else "kernel"
    parts = [plain if part in ("kernel", _CELL_KERNEL) else part for part in parts]
    has_kernel = any(part.endswith("kernel") for part in parts)
    if not has_kernel and ("gamma" in parts or "moving_variance" in parts):
        parts = ["beta" if part == "bias" else part for part in parts]
        if parts.count(_STATE) == 2:
            parts[parts.index(_STATE)] = "moving_mean"
            parts[parts.index(_STATE)] = "moving_variance"
    return parts


def restore_scopes(draft: Draft, uses: Uses, named: Sequence[int]) -> None:
    """Keras leaves enclosing models out of a variable's name, but not out of its readers'.

    The outermost model encloses everything, so it stays left out.
    """
    variables = draft.graph.variables
    scopes = {}
    for op in named:
        reads = [read for read in uses.accesses.get(op, ()) if read in uses.readers]
        if reads:
            scopes[op] = layer_scope(draft, first_reader(draft, uses, op, reads))
    full_names = {op: _under(scopes.get(op, ""), variables[op].name) for op in named}
    longer = [op for op in named if full_names[op] != variables[op].name]
    roots = {full_names[op].partition("/")[0] for op in longer if "/" in variables[op].name}
    root = f"{roots.pop()}/" if len(roots) == 1 else ""
    if any(variables[op].name.startswith(root) for op in named):
        root = ""
    taken: set[str] = set()
    names = UniqueNames(taken)
    for op in named:
        name = names.free(full_names[op].removeprefix(root))
        taken.add(name)
        variables[op] = replace(variables[op], name=name)


def _under(scope: str, name: str) -> str:
    """The name with the outer scopes that `scope` has before the name's own."""
    own_scope, _, last = name.rpartition("/")
    if scope and (not own_scope or scope.endswith(f"/{own_scope}")):
        return f"{scope}/{last}"
    return name

"""Tells weights from the other tensors that a file stores, such as masks, scales and axes."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from tb_structview._graph import VariableRole
from tb_structview._importers.onnx import paths
from tb_structview._importers.onnx.dialect import ONNX
from tb_structview._importers.onnx.flat_model import FlatModel, Node
from tb_structview._importers.onnx.tensors import Stored, listed
from tb_structview._ops import NOISE, REARRANGEMENTS, SHAPE_READERS, OpKind

_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_SIGNATURE_LINE = re.compile(r": (PARAMETER|BUFFER) target='([^']*)'")
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
# Names that a tool made up: "onnx::MatMul_11", "val_0", "17", "cnn/fc/ReadVariableOp:0".
_GENERATED = re.compile(
    r"[:/]|__\d|^(val_|_v_|const|ortshared|t)?[\d_]*$|^const_|^ortshared_", re.I
)
_QUANTIZED = re.compile(r"_(quantized|[Qq]\d|Bnb4)$")
QUANTIZER = re.compile(r"(.*)_(scale|zero_point)s?$", re.S)

_KERNELS = frozenset({"kernel", "recurrent", "table"})
_VECTORS = frozenset({"bias", "scale", "offset", "peepholes"})
_STATE = frozenset({"mean", "variance", "q"})
_TERM = "term"  # An operand of arithmetic, of a Concat, or of an op that no table knows.
_TAKING_TERMS = frozenset(
    {OpKind.ADD, OpKind.ADD_MANY, OpKind.SUB, OpKind.MUL, OpKind.DIV, OpKind.CONCAT, OpKind.OPAQUE}
)
_WITH_OPTIONAL_BIAS = frozenset({"Gemm", "Conv", "ConvTranspose"})
_PASSING_ON = REARRANGEMENTS | {OpKind.IDENTITY, OpKind.BROADCAST, OpKind.TILE}


@dataclass
class Weights:
    roles: dict[int, VariableRole] = field(default_factory=dict)  # By value.
    names: dict[int, str] = field(default_factory=dict)  # The author's, where it survives.
    varying: set[int] = field(default_factory=set)  # Values that depend on an input's values.
    # Worked out from a weight that is not in the file, as the rows of a fixed lookup are.
    derived: set[int] = field(default_factory=set)
    parameters: list[str] = field(default_factory=list)  # All of the module's, if they are listed.


def find_weights(flat: FlatModel, model: Any) -> Weights:
    weights = Weights(varying=_varying(flat))
    signature = _SIGNATURE_LINE.findall(paths.metadata(model.graph).get(_SIGNATURE, ""))
    weights.parameters = [name for kind, name in signature if kind == "PARAMETER"]
    kinds = {name: kind for kind, name in signature}
    names = {flat.names[value] for value in flat.stored}
    has_initializers = any(s.is_initializer and s.is_float for s in flat.stored.values())
    # Some exporters, such as Paddle's, write every weight as a Constant node.
    constants_count = not has_initializers and model.producer_name not in ("pytorch", "log")
    for value, uses in _uses(flat, weights.varying).items():
        stored, name = flat.stored[value], flat.names[value]
        sources = paths.quoted_names(flat.metadata.get(value, {}).get(_FOLDED_FROM, ""))
        parameters = [source for source in (name, *sources) if kinds.get(source) == "PARAMETER"]
        quantizer = QUANTIZER.fullmatch(name)
        is_named = stored.is_initializer and not _GENERATED.search(name)
        if uses & _STATE or (quantizer and f"{quantizer[1]}_quantized" in names):
            weights.roles[value] = VariableRole.STATE
        elif parameters:
            weights.roles[value], weights.names[value] = VariableRole.TRAINABLE, parameters[0]
            if parameters[0] != name and uses <= {_TERM} and _is_table(stored, parameters[0]):
                weights.derived.add(value)
            continue
        elif kinds.get(name) == "BUFFER" and stored.is_float:
            weights.roles[value] = VariableRole.STATE
        elif kinds:
            # Folding a norm makes a bias that the signature does not list: "conv.weight_bias".
            if "bias" in uses and name.removesuffix("_bias") in kinds:
                weights.roles[value] = VariableRole.TRAINABLE
            continue
        elif (stored.is_initializer or constants_count) and _is_weight(stored, uses, is_named):
            weights.roles[value] = VariableRole.TRAINABLE
        if is_named and value in weights.roles:
            weights.names[value] = _QUANTIZED.sub("", name)
    return weights


def restore_zero_biases(flat: FlatModel, weights: Weights) -> None:
    """Dynamo drops a bias that is all zeros, as a new head's is, and still lists the parameter."""
    dropped = set(weights.parameters) - set(weights.names.values())
    restored: dict[str, int] = {}
    for node in flat.nodes if dropped else ():
        kernel = node.input(1)
        if node.type not in _WITH_OPTIONAL_BIAS or kernel is None or node.input(2) is not None:
            continue
        module = weights.names.get(kernel, "").removesuffix(".weight")
        name, shape = f"{module}.bias", flat.shapes.get(node.outputs[0]) if node.outputs else None
        units = shape[1] if shape and len(shape) > 1 else None
        # A kernel that is applied outside its module may be meant to go without the bias.
        if name not in dropped or paths.split(module) != node.path or not units:
            continue
        if name not in restored:
            value = restored[name] = len(flat.names)
            zeros = listed(flat.stored[kernel].constant.dtype, (units,), (0.0,))
            flat.names.append(name)
            flat.stored[value], flat.shapes[value] = Stored(name, (units,), zeros, True), (units,)
            weights.roles[value], weights.names[value] = VariableRole.TRAINABLE, name
        node.inputs[2:] = [restored[name]]


def _is_table(stored: Stored, parameter: str) -> bool:
    return sum(length != 1 for length in stored.shape or ()) > 1 or "embed" in parameter


def _is_weight(stored: Stored, uses: set[str], is_named: bool) -> bool:
    if "/Constant" in stored.name:  # An optimizer moved it out of a Constant node.
        return False
    if uses & (_KERNELS - {"table"} | _VECTORS):
        return True
    if "table" in uses:
        is_quantized = stored.constant.dtype in ("int8", "uint8", "int4", "uint4")
        return (stored.is_float or is_quantized) and (stored.shape is None or len(stored.shape) > 1)
    if not (stored.is_float or _QUANTIZED.search(stored.name)):
        return False
    has_path = is_named and "." in stored.name
    if stored.shape is None or has_path:
        return has_path
    return _TERM in uses and any(length != 1 for length in stored.shape)


def _varying(flat: FlatModel) -> set[int]:
    varying = {*flat.inputs, *flat.missing}
    for node in flat.nodes:
        kind = ONNX.spec(node.type).kind
        is_source = kind in NOISE or kind is OpKind.LOOP_VARIABLE
        if is_source or (kind not in SHAPE_READERS and not varying.isdisjoint(node.inputs)):
            varying.update(node.outputs)
    return varying


def _uses(flat: FlatModel, varying: set[int]) -> dict[int, set[str]]:
    """What each stored tensor serves as, once it has been transposed, cut or dequantized."""
    uses: dict[int, set[str]] = defaultdict(set)
    products = set()
    for node in flat.nodes:
        if ONNX.spec(node.type).kind is OpKind.MATMUL:
            products.update(node.outputs)
    for node in reversed(flat.nodes):
        kind = ONNX.spec(node.type).kind
        passes_on = kind in _PASSING_ON and varying.isdisjoint(node.outputs)
        for slot, value in enumerate(node.inputs):
            if value is None:
                continue
            if passes_on and (slot == 0 or kind is OpKind.CONCAT):
                uses[value].update(*(uses[output] for output in node.outputs))
            elif kind is OpKind.ADD and _is_vector(flat, value) and products & {*node.inputs}:
                uses[value].add("bias")
            else:
                uses[value].add(operand_role(node, slot, varying))
    return {value: uses[value] for value in flat.stored if value in uses}


def _is_vector(flat: FlatModel, value: int) -> bool:
    stored = flat.stored.get(value)
    return stored is not None and stored.is_float and len(stored.shape or ()) == 1


def operand_role(node: Node, slot: int, varying: set[int]) -> str:
    spec = ONNX.spec(node.type)
    if spec.kind is OpKind.MATMUL and slot == 0 and node.input(spec.kernel_slot) in varying:
        return "kernel"  # W·x
    if spec.kind in _TAKING_TERMS and not (spec.operands[1:2] == ("kernel",) and slot < 3):
        return _TERM
    return spec.operands[slot] if slot < len(spec.operands) else ""

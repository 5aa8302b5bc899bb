"""Finds the nodes that apply layers, and names the layers and their weights."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tb_structview._graph import DeclaredLayer, VariableRole
from tb_structview._importers.onnx import paths
from tb_structview._importers.onnx.dialect import ONNX
from tb_structview._importers.onnx.flat_model import FlatModel, Node
from tb_structview._importers.onnx.specs import layer_spec
from tb_structview._importers.onnx.weights import QUANTIZER, Weights, operand_role
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant
from tb_structview._names import without_suffix
from tb_structview._ops import KERNEL_USERS, RESHAPES, SLICES, OpKind

_LAYER_KINDS = KERNEL_USERS | {OpKind.BATCH_NORM, OpKind.NORM, OpKind.CELL, OpKind.ATTENTION}
# A weight with such a name belongs to its module. Any other, such as `cls_token`, is a layer.
_USUAL_NAME = re.compile(r"weight|bias|kernel|^(gamma|beta|scale|[wb](_\d+)?)$|^running_", re.I)
_ROLE_NAMES = {"kernel": "weight", "table": "weight", "scale": "weight", "offset": "bias"}
_NODE_NUMBER = re.compile(r"(?<=.)__\d+$")  # tf2onnx calls a layer that it rewrote `LSTM__223`.
_MAX_STEPS_TO_BIAS = 4  # A quantized product is cast and scaled before its bias is added.
_MAX_WEIGHTS_BEHIND = 16  # A two-way LSTM's operand is joined from four.


@dataclass(eq=False)
class _Application:
    nodes: list[Node]  # The main one, and the Add of its bias.
    weights: dict[int, str]  # Each stored value behind its operands, and what it serves as.
    operands: dict[str, int]  # By role.
    module: paths.Path = ()  # Its path, less the suffix that marks a later call.

    @property
    def main(self) -> int:
        return next(iter(self.weights))


@dataclass
class Layers:
    declared: dict[Node, DeclaredLayer] = field(default_factory=dict)
    variable_names: dict[int, str] = field(default_factory=dict)  # Equal for one variable.
    merged: list[str] = field(default_factory=list)  # Layers whose weights equalled another's.


def find_layers(flat: FlatModel, weights: Weights, originals: dict[int, int]) -> Layers:
    """Gives each layer a value of its own where an exporter merged equal weights."""
    return _Finder(flat, weights, originals).run()


class _Finder:
    def __init__(self, flat: FlatModel, weights: Weights, originals: dict[int, int]) -> None:
        self._flat, self._weights, self._originals = flat, weights, originals
        self._layers = Layers()
        self._behind = {value: [value] for value in weights.roles}
        self._cut: set[int] = set()  # Parts of a weight.
        self._readers: dict[int | None, list[Node]] = defaultdict(list)
        self._owners: dict[str, object] = {}  # What each layer's or variable's name stands for.
        self._suffixes: dict[str, int] = {}
        self._names: dict[tuple[str, object], str] = {}

    def run(self) -> Layers:
        applications = self._applications()
        self._separate_merged(applications)
        modules: dict[int, list[paths.Path]] = defaultdict(list)  # Those that read each weight.
        for application in sorted(applications, key=lambda own: own.nodes[0].path):
            known, path = modules[self._root(application.main)], application.nodes[0].path
            application.module = next((m for m in known[:1] if _is_later_call(path, m)), path)
            known.append(application.module)
        for application in applications:
            self._declare(application, set(modules[self._root(application.main)]))
        named = {self._flat.names[v]: name for v, name in self._layers.variable_names.items()}
        for value in self._weights.roles:
            match = QUANTIZER.fullmatch(self._flat.names[value])
            if match and (weight := named.get(f"{match[1]}_quantized")):
                self._weights.names[value] = f"{weight}_{match[2]}"
            self._name_variable(value, "", "weight")
        return self._layers

    def _root(self, value: int) -> int:
        return self._originals.get(value, value)

    def _applications(self) -> list[_Application]:
        for node in self._flat.nodes:
            for value in node.inputs:
                self._readers[value].append(node)
        found = []
        for node in self._flat.nodes:
            application = self._application(node)
            kind = ONNX.spec(node.type).kind
            if not application.weights:
                continue
            if kind in _LAYER_KINDS or not self._weights.varying.isdisjoint(node.outputs):
                found.append(application)
                continue
            for output in node.outputs:
                self._behind[output] = list(application.weights)[:_MAX_WEIGHTS_BEHIND]
                if kind in SLICES or not self._cut.isdisjoint(node.inputs):
                    self._cut.add(output)
        by_node = {application.nodes[0]: application for application in found}
        for application in found:
            adder = self._bias_adder(application)
            if adder is not None and (bias := by_node.pop(adder, None)):
                application.nodes.append(adder)
                application.weights.update(dict.fromkeys(bias.weights, "bias"))
                application.operands["bias"] = next(iter(bias.operands.values()))
        trained = VariableRole.TRAINABLE
        return [a for a in by_node.values() if self._weights.roles[a.main] is trained]

    def _application(self, node: Node) -> _Application:
        weights, operands = {}, {}
        for slot, operand in enumerate(node.inputs):
            if operand in self._behind:
                role = operand_role(node, slot, self._weights.varying)
                operands[role] = operand
                weights.update(dict.fromkeys(self._behind[operand], role))
        is_state = {v: self._weights.roles[v] is VariableRole.STATE for v in weights}
        ordered = sorted(weights, key=is_state.__getitem__)
        return _Application([node], {value: weights[value] for value in ordered}, operands)

    def _bias_adder(self, application: _Application) -> Node | None:
        node = application.nodes[0]
        if ONNX.spec(node.type).kind not in (OpKind.MATMUL, OpKind.CONV):
            return None
        if "bias" in application.operands or "kernel" not in application.operands:
            return None
        is_scaled = node.type.endswith("Integer")
        for _ in range(_MAX_STEPS_TO_BIAS):
            readers = self._readers[node.outputs[0]] if node.outputs else []
            readers = [reader for reader in readers if reader.type != "Shape"]
            if len(readers) != 1:
                return None
            (node,) = readers
            kind = ONNX.spec(node.type).kind
            if kind is OpKind.ADD:
                return node if any(map(self._is_bias, node.inputs)) else None
            if not (
                kind in RESHAPES or kind is OpKind.TRANSPOSE or (is_scaled and kind is OpKind.MUL)
            ):
                return None
        return None

    def _is_bias(self, operand: int | None) -> bool:
        if operand not in self._behind or operand in self._weights.derived:
            return False
        name = self._weights.names.get(self._behind[operand][0], "")
        is_vector = sum(length != 1 for length in self._flat.shapes.get(operand, ())) <= 1
        return is_vector and ("." not in name or bool(_USUAL_NAME.search(paths.split(name)[-1])))

    def _separate_merged(self, applications: list[_Application]) -> None:
        """Two untrained norms have equal weights, which most exporters store once.

        Dynamo lists every parameter, so one that is missing was merged. Elsewhere only a weight
        whose values are all equal is taken for merged, and any other for shared.
        """
        flat, weights = self._flat, self._weights
        present = set(weights.names.values())
        missing = [name for name in weights.parameters if name not in present]
        first_users: dict[int, tuple[object, bool]] = {}
        copies: dict[tuple[int, object], int] = {}
        for application in applications:
            node = application.nodes[0]
            for value, role in list(application.weights.items()):
                user = node.path if value == application.main else application.main
                is_lookup = role == "table"
                first, was_lookup = first_users.setdefault(value, (user, is_lookup))
                is_direct = any(value in own.inputs for own in application.nodes)
                if first == user or is_lookup != was_lookup or not is_direct:
                    continue
                if (value, user) not in copies:
                    name = _take_missing(missing, node.path, weights.names.get(value, ""))
                    if name is None and not flat.stored[value].is_uniform:
                        continue
                    copies[value, user] = self._copy(value, name)
                    self._layers.merged.append(".".join(node.path) or node.name)
                _replace(application, value, copies[value, user])

    def _copy(self, value: int, name: str | None) -> int:
        flat, copy = self._flat, len(self._flat.names)
        flat.names.append(flat.names[value])
        flat.stored[copy], self._weights.roles[copy] = (
            flat.stored[value],
            self._weights.roles[value],
        )
        if value in flat.shapes:
            flat.shapes[copy] = flat.shapes[value]
        if name is not None:
            self._weights.names[copy] = name
        return copy

    def _declare(self, application: _Application, modules: set[paths.Path]) -> None:
        node, names = application.nodes[0], self._weights.names
        is_layer_op = ONNX.spec(node.type).kind in _LAYER_KINDS or node.type == "PRelu"
        authored = [paths.split(names[value]) for value in application.weights if value in names]
        module = application.module
        owner = next(map(_owner, authored), module)
        is_tied = len(modules) > 1 and application.main not in self._originals
        is_elsewhere = is_tied and owner[-2:] != module[-2:]
        if is_layer_op and module and (is_elsewhere or all(len(path) < 2 for path in authored)):
            owner = module
        name = "/".join(owner or (_NODE_NUMBER.sub("", node.name),))
        if is_layer_op or not owner or owner in authored:
            operand = application.operands.get("kernel")
            key = operand if operand in self._cut else self._root(application.main)
            name = self._claim(name, key)
            spec = layer_spec(node, application.operands, self._flat)
            if application.main in self._weights.derived:
                spec = LayerSpec(LayerKind.OTHER, Variant.LEARNED_VALUE, units=spec.units)
            for own in application.nodes:
                self._layers.declared[own] = DeclaredLayer(name, spec)
                if not own.path or own.has_folded_norm or owner[: len(own.path)] == own.path:
                    own.path = tuple(name.split("/")) if is_layer_op else own.path
        for value, role in application.weights.items():
            term = "weight" if node.type in ("Mul", "Div") else "bias"
            self._name_variable(value, name, term if role == "term" else role or "weight")
        if application.main in self._originals and self._owners.get(name) is not None:
            self._note_copy(application.main, name)

    def _note_copy(self, value: int, layer: str) -> None:
        names = self._layers.variable_names
        if names.get(self._root(value)) != names[value]:
            self._layers.merged.append(layer.replace("/", "."))

    def _name_variable(self, value: int, layer: str, role: str) -> None:
        if value not in self._layers.variable_names:
            name = "/".join(paths.split(self._weights.names.get(value, "")))
            if layer and "/" not in name and name != layer:
                name = f"{layer}/{name or _ROLE_NAMES.get(role, role)}"
            name = name or self._flat.names[value].replace("/", ".").strip(".") or role
            self._layers.variable_names[value] = self._claim(name, self._root(value))

    def _claim(self, name: str, owner: object) -> str:
        """`name`, with a suffix if it stands for something else already."""
        if (name, owner) not in self._names:
            spare = name
            while self._owners.setdefault(spare, owner) != owner:
                self._suffixes[name] = self._suffixes.get(name, 0) + 1
                spare = f"{name}_{self._suffixes[name]}"
            self._names[name, owner] = spare
        return self._names[name, owner]


def _is_later_call(path: paths.Path, first: paths.Path) -> bool:
    """`fc_1` is a later call of `fc`, if both read one weight."""
    return bool(path) and (*path[:-1], without_suffix(path[-1])) == first


def _owner(weight: paths.Path) -> paths.Path:
    return weight[:-1] if len(weight) > 1 and _USUAL_NAME.search(weight[-1]) else weight


def _take_missing(missing: list[str], module: paths.Path, like: str) -> str | None:
    prefix = "".join(f"{part}." for part in module)
    for name in missing if like and module else ():
        if name.startswith(prefix) and name.endswith("bias") == like.endswith("bias"):
            missing.remove(name)
            return name
    return None


def _replace(application: _Application, value: int, copy: int) -> None:
    def swapped(item: int | None) -> int | None:
        return copy if item == value else item

    for node in application.nodes:
        node.inputs = list(map(swapped, node.inputs))
    application.weights = {copy if v == value else v: r for v, r in application.weights.items()}

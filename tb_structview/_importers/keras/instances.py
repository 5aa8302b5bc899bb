"""Makes each layer object's variables once, and records what the JSON lacks of them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

from tb_structview._graph import DeclaredLayer, StoredVariable, Tensor, Unseen
from tb_structview._importers.builder import GraphBuilder
from tb_structview._importers.keras import attributes
from tb_structview._importers.keras.layer_specs import spec_of
from tb_structview._importers.keras.layers import Layer, Shapes
from tb_structview._importers.keras.models import Model, Site
from tb_structview._importers.keras.sharing import WrappedLayers, find_lookalikes
from tb_structview._importers.keras.stored import completed
from tb_structview._importers.keras.weight_rules import Weight, frozen
from tb_structview._importers.keras.weights import weights_of
from tb_structview._wording import listed

_LOOKUPS = frozenset({"IntegerLookup", "StringLookup", "TextVectorization"})


@dataclass
class Instance:
    """One layer object, however often it is called."""

    name: str
    layer: Layer
    siblings: tuple[Site, ...]
    weights: list[Tensor] = field(default_factory=list)
    ops: list[int] = field(default_factory=list)


class Instances:
    def __init__(self, builder: GraphBuilder, stored: dict[Layer, list[Weight]] | None) -> None:
        self._builder, self._stored = builder, stored
        self.wrapped = WrappedLayers()
        self.sized_by_file = False
        self._instances: dict[Layer | int, Instance] = {}
        self._variables: dict[Hashable, Tensor] = {}
        self._names: set[str] = set()
        self._names_by_weights: dict[tuple[Tensor, ...], str] = {}
        self._unknown: list[Instance] = []

    @property
    def has_unknown_weights(self) -> bool:
        return bool(self._unknown)

    def of(
        self, layer: Layer, shapes: Shapes, prefix: str, trainable: bool, siblings: tuple[Site, ...]
    ) -> Instance:
        key = layer if layer.shared_id is None else layer.shared_id
        if key not in self._instances:
            instance = Instance(self._unique(prefix + layer.name), layer, siblings)
            self._instances[key] = instance
            weights = weights_of(layer, [*layer.built_for, *shapes[len(layer.built_for) :]])
            if self._stored is not None:
                derived, weights = weights, completed(weights, self._stored.get(layer, []))
                self.sized_by_file |= weights != derived
                trainable &= layer.trainable or weights == derived
            if weights is None:
                self._unknown.append(instance)
            instance.weights = [self._variable(instance, w, trainable) for w in weights or ()]
        return self._instances[key]

    def add_call(self, instance: Instance, op: int, is_activated_apart: bool) -> None:
        instance.ops.append(op)
        if instance.weights:
            self._declare(instance, op, is_activated_apart)

    def finish(self, top: Model) -> None:
        self._add_unknown_weights(top)
        graph, instances = self._builder.graph, self._instances.values()
        lookalikes = find_lookalikes({one.layer: one.siblings for one in instances if one.weights})
        doubtful = self.wrapped.doubtful()
        wrapped = [one for one in instances if one.layer in doubtful]
        graph.uncounted.update(_ops(wrapped), _ops(i for i in instances if lookalikes.get(i.layer)))
        gaps = {
            "the code of custom layers": [
                one for one in instances if not one.layer.unwrapped().is_built_in
            ],
            "the functions and globals that a Lambda uses": [
                one for one in instances if one.layer.unwrapped().kind == "Lambda"
            ],
            "whether equal layers of one name share their weights": [
                *wrapped,
                *(one for one in instances if one.layer in lookalikes),
            ],
            "the vocabulary": [
                one
                for one in instances
                if one.layer.kind in _LOOKUPS
                and not isinstance(one.layer.config.get("vocabulary"), list | dict)
            ],
            "the shapes of the weights": [
                one
                for one in instances
                if one.layer.unwrapped().is_built_in and not all(map(self._is_sized, one.weights))
            ],
        }
        graph.unseen += tuple(Unseen(what, _ops(found)) for what, found in gaps.items() if found)
        custom = [
            one.layer.class_name for one in instances if one.weights and not one.layer.is_built_in
        ]
        if self.sized_by_file and custom:
            graph.caveats += (
                f"The file does not say which weights of {listed(list(dict.fromkeys(custom)))} are "
                "trained. All count as trainable, except counters and moving statistics.",
            )

    def _is_sized(self, weight: Tensor) -> bool:
        shape = self._builder.shape(weight)
        return shape is not None and None not in shape

    def _declare(self, instance: Instance, op: int, is_activated_apart: bool = False) -> None:
        """Two wrappers around one layer are two sites of it."""
        name = self._names_by_weights.setdefault(tuple(instance.weights), instance.name)
        spec = spec_of(instance.layer, self._builder.shape(Tensor(op, 0)))
        spec = replace(spec, activation="") if is_activated_apart else spec
        self._builder.graph.declared_layers[op] = DeclaredLayer(name, spec)

    def _unique(self, name: str) -> str:
        if name in self._names:  # Only a name that holds a slash, or none, can clash.
            name = self._builder.spare_name(name)
        self._names.add(name)
        return name

    def _variable(self, instance: Instance, weight: Weight, trainable: bool) -> Tensor:
        layer = instance.layer
        maker = self.wrapped.key(weight.maker or layer, layer, instance.siblings)
        key = maker, weight.name_in_maker or weight.name, weight.shape
        if key not in self._variables or layer.rules.first_release:
            role = weight.role if trainable else frozen(weight).role
            policy = layer.policy or "float32"
            dtype = "float32" if policy.startswith("mixed_") else policy
            stored = StoredVariable(f"{instance.name}/{weight.name}", weight.shape, dtype, role)
            self._variables[key] = self._builder.add_variable(stored)
        return self._variables[key]

    def _add_unknown_weights(self, top: Model) -> None:
        """Keeps the total unknown, and shows sharing, for layers with undescribed weights."""
        graph = self._builder.graph
        for instance in self._unknown:
            layer = instance.layer
            # With nothing to size them by it most likely has none, so is not drawn as weighted.
            if len(instance.ops) == 1 and not attributes.has_sizing_settings(layer):
                graph.uncounted.update(instance.ops)
                continue
            weight = Weight("weights", None, maker=layer.unwrapped())
            instance.weights = [
                self._variable(instance, weight, layer.trainable and top.layer.trainable)
            ]
            for op in instance.ops:
                graph.inputs[op] += (instance.weights[0].op,)
                if op in graph.ports:
                    graph.ports[op] += (0,)
                self._declare(instance, op)


def _ops(instances: Iterable[Instance]) -> tuple[int, ...]:
    return tuple(op for instance in instances for op in instance.ops)

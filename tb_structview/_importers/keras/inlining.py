"""Turns a model into the op graph: an op for each call of a layer, with nested models inlined."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from tb_structview._graph import OpGraph, Shape, Tensor
from tb_structview._importers.builder import GraphBuilder
from tb_structview._importers.keras import attributes, options
from tb_structview._importers.keras.calls import Call, Reference, references_in
from tb_structview._importers.keras.dialect import KERAS
from tb_structview._importers.keras.instances import Instances
from tb_structview._importers.keras.layers import Layer, MalformedError
from tb_structview._importers.keras.models import CallKey, Model, Site
from tb_structview._importers.keras.shapes import output_shapes, time_step
from tb_structview._importers.keras.spellings import Respelled, respelled
from tb_structview._importers.keras.weight_rules import Weight


class _Scope(NamedTuple):
    """Prefixes of names inside one call of a model. They differ from its second call on."""

    ops: str = ""
    layers: str = ""
    trainable: bool = True
    sites: tuple[Site, ...] = ()


class _Results(NamedTuple):
    """The outputs of one call: those of a nested model, or else the ports of an op."""

    tensors: list[Tensor]
    op: int | None = None

    def at(self, port: int) -> Tensor:
        if self.op is not None:
            return Tensor(self.op, port)
        if port >= len(self.tensors):
            raise MalformedError("a layer reads an output that its source lacks")
        return self.tensors[port]


class Inliner:
    def __init__(self, model: Model, origin: str, stored: dict[Layer, list[Weight]] | None) -> None:
        self._top = model
        self._builder = GraphBuilder(origin, KERAS)
        self.instances = Instances(self._builder, stored)
        self._activated: dict[int, int] = {}  # From an activation to the op that it is split from.
        self._models: dict[Hashable, Model] = {}

    def build(self) -> OpGraph:
        builder, graph = self._builder, self._builder.graph
        inputs = []
        for entry in self._top.inputs:
            inputs.append(Tensor(builder.add(entry.name, "Placeholder"), 0))
            builder.describe(inputs[-1], entry.shape, entry.dtype)
            if entry.layer:
                builder.add_options(inputs[-1].op, options.container_options(entry.layer))
        graph.options = options.container_options(self._top.layer)
        scope = _Scope(trainable=self._top.layer.trainable)
        graph.outputs = tuple(self._run(self._top, inputs, scope))
        self.instances.finish(self._top)
        return graph

    def _run(self, model: Model, inputs: list[Tensor], scope: _Scope) -> list[Tensor]:
        scope = scope._replace(sites=model.sites)
        for site in model.sites:
            self._builder.reserve(scope.ops + site.layer.name)
        if model.outputs is None:
            for site in model.sites:
                inputs = self._call(site, inputs, scope).tensors
            return inputs
        if len(inputs) != len(model.inputs):
            raise MalformedError(f"{model.layer.name!r} is called with the wrong number of inputs")
        results: dict[CallKey, _Results] = {
            (entry.name, 0): _Results([tensor])
            for entry, tensor in zip(model.inputs, inputs, strict=True)
        }
        for site in model.sites:
            references = site.call.references() if site.call else []
            operands = [
                self._read(results[source], reference)
                for source, reference in zip(site.sources, references, strict=True)
            ]
            results[site.layer.name, site.index] = self._call(site, operands, scope)
        return [results[source].at(port) for source, port in model.outputs]

    def _read(self, results: _Results, reference: Reference) -> Tensor:
        tensor = results.at(reference.port)
        is_input = self._builder.graph.types[tensor.op] == "Placeholder"
        if not is_input:  # A nested model may declare a looser input than it is given.
            self._builder.describe(tensor, reference.shape, reference.dtype)
        if tensor.op in self._activated:
            self._builder.describe(Tensor(self._activated[tensor.op], 0), reference.shape)
        return tensor

    def _call(self, site: Site, operands: list[Tensor], scope: _Scope) -> _Results:
        if site.model is not None:
            key = self.instances.wrapped.key(site.model.layer, site.layer, scope.sites)
            model = self._models.setdefault(key, site.model)
            if site.model.layer is not site.layer:
                return _Results(self._run_over_time(site.layer, model, operands, scope))
            inner = self._enter(site.layer, scope)
            inputs = self._model_inputs(model, site.call, operands, inner)
            first_op, results = len(self._builder.graph), self._run(model, inputs, inner)
            if first_op < len(self._builder.graph):
                # A nested model is no op, so its last layer carries its options.
                last_op = len(self._builder.graph) - 1
                self._builder.add_options(last_op, options.nested_model_options(model))
            return _Results(results)
        op = self._apply(site, operands, scope)
        return _Results([Tensor(op, 0)], op)

    def _enter(self, layer: Layer, scope: _Scope) -> _Scope:
        name = self._builder.claim(scope.ops + layer.name)
        # In Keras 3 a layer can be unfrozen inside a frozen nested model.
        trainable = scope.trainable and (layer.trainable or self._top.is_keras_3)
        return _Scope(f"{name}/", f"{scope.layers}{layer.name}/", trainable)

    def _model_inputs(
        self, model: Model, call: Call | None, operands: list[Tensor], scope: _Scope
    ) -> list[Tensor]:
        if call is None:
            return operands
        count = len(list(references_in(call.arguments[:1])))
        inputs, extras = operands[:count], operands[count:]
        names = [entry.name for entry in model.inputs]
        given = call.arguments[0] if call.arguments else None
        is_listed = isinstance(model.layer.config.get("input_layers"), list)
        if is_listed and isinstance(given, dict) and sorted(given) == sorted(names):
            by_name = dict(zip(sorted(given), inputs, strict=False))
            inputs = [by_name[name] for name in names if name in by_name]
        options = attributes.call_arguments(
            model.layer, replace(call, arguments=call.arguments[1:])
        )
        if inputs and (options or extras):
            # A mask or `training=True` changes what the layers inside compute.
            op = self._builder.add(f"{scope.ops}call", "CallOptions", [inputs[0], *extras], options)
            self._builder.describe(Tensor(op, 0), self._builder.shape(inputs[0]))
            inputs[0] = Tensor(op, 0)
        return inputs

    def _run_over_time(
        self, layer: Layer, model: Model, operands: list[Tensor], scope: _Scope
    ) -> list[Tensor]:
        """Inlines TimeDistributed(model) between ops that fold time into the batch and back."""
        inner = self._enter(layer, scope)
        operands = operands[: len(model.inputs)]
        shapes = [self._builder.shape(operand) or None for operand in operands]
        steps = [
            self._reshape(f"{inner.ops}each_step", "EachTimeStep", operand, time_step(shape))
            for operand, shape in zip(operands, shapes, strict=True)
        ]
        leading = shapes[0][:2] if shapes and shapes[0] else None
        results = []
        for result in self._run(model, steps, self._enter(model.layer, inner)):
            step = self._builder.shape(result)
            shape = leading + step[1:] if leading and step else None
            results.append(self._reshape(f"{inner.ops}all_steps", "AllTimeSteps", result, shape))
        return results

    def _reshape(self, name: str, op_type: str, operand: Tensor, shape: Shape | None) -> Tensor:
        tensor = Tensor(self._builder.add(name, op_type, [operand]), 0)
        self._builder.describe(tensor, shape)
        return tensor

    def _apply(self, site: Site, operands: list[Tensor], scope: _Scope) -> int:
        builder, layer = self._builder, site.layer
        for operand, recorded in zip(operands, layer.built_for, strict=False):
            if builder.shape(operand) is None:
                builder.describe(operand, recorded)
        count = len(list(references_in(site.call.arguments))) if site.call else len(operands)
        shapes = [builder.shape(operand) for operand in operands[:count]]
        instance = self.instances.of(layer, shapes, scope.layers, scope.trainable, scope.sites)
        deciding = attributes.settings(layer, shapes)
        if site.call is not None:
            deciding |= attributes.call_arguments(layer, site.call)
        spelled = Respelled(_op_type(layer, operands), deciding)
        if layer.rules.respell:
            spelled = respelled(layer, spelled.op_type, deciding)
        name = scope.ops + layer.name
        op = builder.add(name, spelled.op_type, operands + instance.weights, spelled.attributes)
        builder.details.remarks[op] = {**deciding, **attributes.remarks(layer)}
        builder.add_options(op, options.layer_options(layer))
        for port, shape in enumerate(output_shapes(layer, shapes)):
            builder.describe(Tensor(op, port), shape)
        self.instances.add_call(instance, op, spelled.activation is not None)
        if spelled.activation is None:
            return op
        name = builder.spare_name(f"{builder.graph.names[op]}/{spelled.activation['activation']}")
        activation = builder.add(name, "Activation", [Tensor(op, 0)], spelled.activation)
        builder.describe(Tensor(activation, 0), builder.shape(Tensor(op, 0)))
        self._activated[activation] = op
        return activation


def _op_type(layer: Layer, operands: list[Tensor]) -> str:
    is_weighted_mean = layer.is_operation and layer.kind == "Average" and len(operands) > 1
    if is_weighted_mean and not layer.rules.first_release:
        return "WeightedAverage"  # Unlike those of the Average layer, its operands have an order.
    if layer.rules.first_release and layer.kind == "Switch":
        return "Identity"  # That release took `keras.ops.switch` for TensorFlow's Switch.
    if layer.kind in attributes.FUNCTION_LAYERS:
        return f"tf.{layer.config.get(attributes.FUNCTION_LAYERS[layer.class_name])}"
    # An author's "Identity" or "Add" must not be taken for the op of that name.
    return layer.kind or f"{layer.class_name} (custom)"

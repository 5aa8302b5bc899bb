"""A Functional or Sequential model, as the calls of its layers in an order that can run."""

from collections import defaultdict
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any, NamedTuple, TypeAlias

from tb_structview._graph import Shape
from tb_structview._importers.keras.calls import (
    Call,
    Reference,
    read_calls,
    read_endpoints,
    references_in,
)
from tb_structview._importers.keras.layers import (
    Layer,
    MalformedError,
    Rules,
    read_layer,
    read_shape,
)
from tb_structview._limits import MAX_NESTING, MAX_OPS

CallKey: TypeAlias = tuple[str, int]  # A layer's name, and the index of one of its calls.

_CHAINS = frozenset({"Sequential", "Pipeline"})


class Numbering(NamedTuple):
    """The index that references give to a layer's first call."""

    in_calls: int
    in_outputs: int


# A nested model's own definition can count as its call 0: everywhere in tf-keras, and only in
# the outputs in Keras 3.
_FROM_ZERO, _OUTPUTS_FROM_ONE, _FROM_ONE = Numbering(0, 0), Numbering(0, 1), Numbering(1, 1)


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape | None
    dtype: str | None
    layer: Layer | None = None  # Its InputLayer, if it has one.


@dataclass(frozen=True)
class Site:
    """One call of a layer."""

    layer: Layer
    index: int
    call: Call | None  # None in a chain, where a layer takes all that the one before gives.
    sources: tuple[CallKey, ...]  # The call behind each of `call.references()`.
    model: "Model | None"


@dataclass(frozen=True)
class Model:
    layer: Layer
    inputs: tuple[Input, ...]
    sites: tuple[Site, ...]
    outputs: tuple[tuple[CallKey, int], ...] | None  # With ports. None in a chain.
    is_keras_3: bool
    call_count: int  # With nested models inlined.


def read_model(document: Any, rules: Rules) -> Model:
    if isinstance(document, dict) and "class_name" not in document and "layers" in document:
        # What `get_config()` gives: the model without its wrapper.
        document = {"class_name": "Sequential", "config": document}
    layer = read_layer(document, rules)
    model = _nested_model(layer)
    if model is None:
        raise MalformedError(
            f"the JSON of {layer.class_name!r} lists no layers. Keras writes none for a subclassed "
            "model: log its graph with tb_structview.log_graph(model, logdir)"
        )
    return model


def _nested_model(layer: Layer, depth: int = 0) -> Model | None:
    """The model that `layer` is or applies at each time step, if its JSON holds the wiring."""
    if layer.kind == "TimeDistributed" and "layer" in layer.config:
        layer = layer.inner("layer")
    entries = layer.config.get("layers")
    is_wired = "output_layers" in layer.config
    if not isinstance(entries, list) or not (is_wired or layer.kind in _CHAINS):
        return None
    if depth > MAX_NESTING:
        raise MalformedError(f"models are nested more than {MAX_NESTING} deep")
    layers = [read_layer(entry, layer.rules) for entry in entries]
    nested = {member: _nested_model(member, depth + 1) for member in layers}
    is_keras_3 = any("batch_shape" in member.config for member in layers)
    if is_wired:
        calls = {
            member: read_calls(member, entry.get("inbound_nodes", []))
            for member, entry in zip(layers, entries, strict=True)
        }
        inputs, sites, outputs = _read_wiring(layer, calls, nested, is_keras_3)
    else:
        inputs, sites, outputs = (
            (_chain_input(layer, layers, nested),),
            _chain_sites(nested, layers),
            None,
        )
    call_count = sum(1 + (site.model.call_count if site.model else 0) for site in sites)
    if call_count > MAX_OPS:
        raise MalformedError(f"it has more than {MAX_OPS:,} ops once nested models are inlined")
    return Model(layer, inputs, sites, outputs, is_keras_3, call_count)


def _input(layer: Layer) -> Input:
    shape = layer.config.get("batch_shape", layer.config.get("batch_input_shape"))
    return Input(layer.name, read_shape(shape), layer.policy, layer)


def _chain_input(model: Layer, layers: list[Layer], nested: dict[Layer, Model | None]) -> Input:
    if layers and layers[0].kind == "InputLayer":
        return _input(layers[0])
    shapes = [read_shape(model.config.get("build_input_shape")), *model.built_for]
    if layers:
        shapes += [_input(layers[0]).shape, *layers[0].built_for]
        first = nested[layers[0]]
        if first and first.layer is layers[0] and not model.rules.first_release:
            shapes += [entry.shape for entry in first.inputs[:1]]
    return Input("input", next((shape for shape in shapes if shape is not None), None), None)


def _chain_sites(nested: dict[Layer, Model | None], layers: list[Layer]) -> tuple[Site, ...]:
    # Names are unique in a model, so a name that comes again is the same layer, called again.
    first: dict[str, Layer] = {}
    sites = []
    for layer in layers:
        known = first.setdefault(layer.name, layer)
        is_again = "name" in layer.config and known.config == layer.config
        if layer.kind != "InputLayer":
            sites.append(Site(known if is_again else layer, 0, None, (), nested[layer]))
    return tuple(sites)


def _read_wiring(
    model: Layer, calls: dict[Layer, list[Call]], nested: dict[Layer, Model | None], keras_3: bool
) -> tuple[tuple[Input, ...], tuple[Site, ...], tuple[tuple[CallKey, int], ...]]:
    named = {layer.name: layer for layer in calls}
    if len(named) != len(calls):
        raise MalformedError(f"two layers of {model.name!r} have the same name")
    fed = list(references_in(read_endpoints(model.config.get("input_layers"))))
    results = list(references_in(read_endpoints(model.config["output_layers"])))
    read = [ref for made in calls.values() for call in made for ref in call.references()]
    for reference in (*fed, *results, *read):
        if reference.layer not in named:
            raise MalformedError(f"{model.name!r} uses a layer {reference.layer!r} that it lacks")
    if not results:
        raise MalformedError(f"{model.name!r} has no outputs")

    in_calls, in_outputs = _indices_by_layer(read), _indices_by_layer(results)
    numbering = {
        name: _numbering(layer, len(calls[layer]), in_calls[name], in_outputs[name], keras_3)
        for name, layer in named.items()
    }
    inputs = tuple(_input(named[reference.layer]) for reference in fed)
    given = {(entry.name, 0) for entry in inputs}
    sites = [
        Site(layer, index, call, _sources(call, numbering), nested[layer])
        for layer, made in calls.items()
        for index, call in enumerate(made)
        if (layer.name, index) not in given
    ]
    outputs = tuple(
        ((ref.layer, ref.call - numbering[ref.layer].in_outputs), ref.port) for ref in results
    )
    made_keys = given | {(site.layer.name, site.index) for site in sites}
    for name, index in [key for key, _ in outputs] + [k for site in sites for k in site.sources]:
        if (name, index) not in made_keys:
            raise MalformedError(f"{model.name!r} uses a call of {name!r} that it lacks")
    return inputs, _in_running_order(sites, given), outputs


def _sources(call: Call, numbering: dict[str, Numbering]) -> tuple[CallKey, ...]:
    return tuple((ref.layer, ref.call - numbering[ref.layer].in_calls) for ref in call.references())


def _indices_by_layer(references: list[Reference]) -> dict[str, set[int]]:
    indices = defaultdict(set)
    for reference in references:
        indices[reference.layer].add(reference.call)
    return indices


def _numbering(
    layer: Layer, count: int, in_calls: set[int], in_outputs: set[int], keras_3: bool
) -> Numbering:
    """Keras writes only calls that are used, so the right numbering reaches each of them."""
    likely = _FROM_ZERO
    if "output_layers" in layer.config:
        likely = _OUTPUTS_FROM_ONE if keras_3 else _FROM_ONE
    for numbering in (likely, _FROM_ZERO, _FROM_ONE):
        reached = {index - numbering.in_calls for index in in_calls}
        reached |= {index - numbering.in_outputs for index in in_outputs}
        if reached == set(range(count)):
            return numbering
    return likely


def _in_running_order(sites: list[Site], given: set[CallKey]) -> tuple[Site, ...]:
    """The file's order, except that the later calls of a shared layer wait for their inputs."""
    waiting = [set(site.sources) - given for site in sites]
    readers = defaultdict(list)
    for position, sources in enumerate(waiting):
        for source in sources:
            readers[source].append(position)
    ready = [position for position, sources in enumerate(waiting) if not sources]
    ordered = []
    while ready:
        site = sites[heappop(ready)]
        ordered.append(site)
        key = (site.layer.name, site.index)
        for reader in readers[key]:
            waiting[reader].remove(key)
            if not waiting[reader]:
                heappush(ready, reader)
    for site, sources in zip(sites, waiting, strict=True):
        if sources:
            raise MalformedError(f"the layers that feed {site.layer.name!r} form a cycle")
    return tuple(ordered)

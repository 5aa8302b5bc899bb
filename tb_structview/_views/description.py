"""The description that users store: `Structure.to_dict()` and `summary --json`.

It holds no weights, paths or times, and every list has an order that the file's node order does
not change. docs/json.md is its schema.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from typing import Any

from tb_structview._analysis.layers.edges import layer_edges
from tb_structview._analysis.loops import layers_in, stacked_loops
from tb_structview._analysis.outputs import model_outputs
from tb_structview._analysis.results import Analysis, Block, Layer, Loom, Variable
from tb_structview._block_specs import BlockSpec
from tb_structview._block_wording import block_text
from tb_structview._compare.copies import all_findings, check_copies
from tb_structview._compare.modes import summarize_mode
from tb_structview._layer_specs import LayerSpec
from tb_structview._layer_wording import layer_text
from tb_structview._limits import MAX_LAYER_EDGES
from tb_structview._views.cost import named_inputs, shortfalls
from tb_structview._views.diff_description import describe_gap

SCHEMA = 1
_TOO_MANY_EDGES = f"`layer_edges` is left out, as there are more than {MAX_LAYER_EDGES:,}."


def describe(analysis: Analysis, fingerprint: str) -> dict[str, Any]:
    names = [layer.name for layer in analysis.layers]
    edges = _edges(analysis, names)
    inputs = sorted(analysis.model.inputs, key=lambda entry: entry.name)
    loops = sorted(analysis.loops, key=lambda loop: loop.name)
    repeats = sorted(
        (sorted(names[index] for index in repeat.layers), len(repeat.steps), repeat.shared_weights)
        for repeat in analysis.repeats
        if repeat.chained
    )
    stacked = stacked_loops(analysis.graph)
    repeats += [
        (sorted(names[index] for index in layers_in(analysis, loop)), loop.trips, False)
        for loop in loops
        if loop.trips and loop.region in stacked
    ]
    return {
        "schema": SCHEMA,
        "fingerprint": fingerprint,
        **_other_mode(analysis),
        "dialect": analysis.graph.dialect.name,
        "parameters": analysis.parameters.total.exact,
        "least_parameters": analysis.parameters.total.at_least,
        "trainable_parameters": analysis.trainable_parameters,
        **_figures(analysis, analysis.model.ops),
        "cost": _cost(analysis),
        "inputs": [
            {"name": entry.name, "shape": _listed(entry.shape), "dtype": entry.dtype}
            for entry in inputs
        ],
        "outputs": [
            {"name": output.name, "shape": _listed(output.shape), "dtype": output.dtype}
            for output in model_outputs(analysis)
        ],
        "variables": [_variable(analysis, variable) for variable in analysis.variables],
        "layers": [_layer(analysis, layer) for layer in _in_stable_order(analysis)],
        "blocks": _blocks(analysis),
        "layer_edges": edges,
        "loops": [{"name": loop.name, "trips": loop.trips} for loop in loops],
        "looms": [_loom(loom) for loom in sorted(analysis.looms, key=lambda loom: loom.name)],
        "repeats": [
            {"count": count, "shared_weights": shared, "layers": layers}
            for layers, count, shared in repeats
        ],
        "findings": [
            {"kind": finding.kind, "message": finding.message, "layers": list(finding.layers)}
            for finding in all_findings(analysis)
        ],
        "copies": [
            {"scope": copy.scope, "same_model": copy.same_model, "same_weights": copy.same_weights}
            for copy in sorted(check_copies(analysis), key=lambda copy: copy.scope or "")
        ],
        "unseen": [describe_gap(gap) for gap in analysis.unseen],
        "caveats": [*analysis.caveats, *([_TOO_MANY_EDGES] if edges is None else [])],
    }


def _other_mode(analysis: Analysis) -> dict[str, Any]:
    """Only a live model has one."""
    if (other := summarize_mode(analysis)) is None:
        return {}
    dropouts = [dropout._asdict() for dropout in other.dropouts]
    return {
        "other_mode": {
            "mode": other.mode.value,
            "fingerprint": other.fingerprint,
            "dropouts": dropouts,
            "adjusted": other.is_adjusted,
        }
    }


def _edges(analysis: Analysis, names: list[str]) -> list[dict[str, Any]] | None:
    """By source and then by target. Sorting the layers is enough, and they are far fewer."""
    if (edges := layer_edges(analysis)) is None:
        return None
    leaving: dict[str, list[dict[str, Any]]] = {name: [] for name in sorted(names)}
    for target in sorted(edges, key=names.__getitem__):
        to = names[target]
        for source, inferred in edges[target].items():
            name = names[source]
            leaving[name].append({"from": name, "to": to, "inferred": inferred})
    return list(chain.from_iterable(leaving.values()))


def _in_stable_order(analysis: Analysis) -> list[Layer]:
    """From the inputs to the outputs, and at equal depth by Loom block, then by name."""
    blocks = {
        op: index
        for loom in analysis.looms
        for index, block in enumerate(loom.blocks)
        for op in block.ops
    }

    def place(layer: Layer) -> tuple[tuple[int, int], str]:
        sites = (analysis.sites[index] for index in layer.sites)
        return min((site.depth, blocks.get(site.anchor, 0)) for site in sites), layer.name

    return sorted(analysis.layers, key=place)


def _listed(shape: tuple[int | None, ...] | None) -> list[int | None] | None:
    return None if shape is None else list(shape)


def _variable(analysis: Analysis, variable: Variable) -> dict[str, Any]:
    return {
        "name": analysis.written_name(variable),
        "shape": _listed(variable.shape),
        "dtype": variable.dtype,
        "role": variable.role.value,
        "device": variable.device,
        "partitions": len(variable.ops),
        "slot_of": variable.slot_of,
    }


def _layer(analysis: Analysis, layer: Layer) -> dict[str, Any]:
    return {
        "name": layer.name,
        "sites": layer.site_count,
        "kind": layer.spec.kind.value,
        "form": layer_text(layer.spec),
        "units": layer.spec.units,
        "activation": layer.spec.activation or None,
        "settings": _settings(layer.spec),
        "parameters": layer.parameters,
        **_figures(analysis, [op for i in layer.sites for op in analysis.sites[i].ops]),
        "variables": sorted(analysis.written_name(analysis.variables[i]) for i in layer.variables),
    }


def _figures(analysis: Analysis, ops: Collection[int]) -> dict[str, int | None]:
    cost = analysis.cost
    return {
        "flops": cost.flops.of(ops).exact,
        "activation_bytes": cost.activation_bytes.of(ops).exact,
    }


def _cost(analysis: Analysis) -> dict[str, Any]:
    cost = analysis.cost
    return {
        "inputs": [
            {"name": name, "shape": _listed(shape)} for name, shape in named_inputs(analysis)
        ],
        "batch": cost.batch,
        "flops_at_least": cost.flops.total.at_least,
        "activation_bytes_at_least": cost.activation_bytes.total.at_least,
        "missing": shortfalls(analysis),
    }


def _blocks(analysis: Analysis) -> list[dict[str, Any]]:
    """A block that is applied several times is listed once."""
    uses: dict[tuple[tuple[int, ...], BlockSpec], list[Block]] = defaultdict(list)
    for block in analysis.blocks:
        uses[block.layers, block.spec].append(block)

    def place(blocks: list[Block]) -> tuple[int, str, str]:
        depth = min(analysis.sites[site].depth for block in blocks for site in block.sites)
        return depth, blocks[0].name, block_text(blocks[0].spec)

    return [
        {
            "name": first.name,
            "kind": first.spec.kind.value,
            "form": block_text(first.spec),
            "layers": [analysis.layers[index].name for index in first.layers],
            "settings": {k: v for k, v in vars(first.spec).items() if _is_known(v) and k != "kind"},
            **_figures(analysis, {op for block in (first, *others) for op in block.ops}),
        }
        for first, *others in sorted(uses.values(), key=place)
    ]


def _settings(spec: LayerSpec) -> dict[str, Any]:
    """What is known of a layer beyond its kind, units and activation."""
    values = vars(spec) | {"variant": spec.variant and spec.variant.value}
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if _is_known(value) and name not in ("kind", "units", "activation")
    }


def _is_known(setting: object) -> bool:
    """JSON has no NaN or infinity, which only a damaged file gives to a setting."""
    return math.isfinite(setting) if isinstance(setting, float) else setting is not None


def _loom(loom: Loom) -> dict[str, Any]:
    return {
        "name": loom.name,
        "form": loom.form,
        "direct_feed": loom.direct_feed,
        "used": loom.used,
        "blocks": [block.name for block in loom.blocks],
    }

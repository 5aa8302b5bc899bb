"""Divides the ops that carry data into units, and links the units."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from tb_structview._analysis.results import Analysis, Role
from tb_structview._graph import TOP_LEVEL, LayerKind, Tensor
from tb_structview._views.drawing.ends import input_units, noise_source, output_units
from tb_structview._views.drawing.loom_wiring import Feed
from tb_structview._views.drawing.names import stem
from tb_structview._views.drawing.parts import LOSS_TITLE, Link, Unit
from tb_structview._views.drawing.pruning import prune
from tb_structview._views.drawing.signal import Signal


@dataclass(frozen=True)
class UnitGraph:
    units: list[Unit]  # In their order.
    links: list[Link]
    unit_of: dict[int, Unit]
    whole_conds: dict[Unit, int]  # The region of each cond that is one unit.
    stand_ins: dict[int, int]


def build_units(analysis: Analysis) -> UnitGraph:
    signal = Signal(analysis)
    inputs, outputs = input_units(signal), output_units(signal)
    unit_of: dict[int, Unit] = {}
    whole_conds = _claim_conds(signal, unit_of)
    _claim_sites(signal, unit_of)
    _claim_blocks(signal, unit_of)
    _claim_choices(signal, unit_of)
    for op in signal.carriers - signal.movers - signal.input_ops - unit_of.keys():
        unit_of[op] = Unit("ops", [op], op)
    rank = analysis.flow.rank
    inner = sorted(set(unit_of.values()), key=lambda unit: rank[unit.anchor])
    signal.movers.difference_update(unit_of)
    signal.carriers.update(unit_of)

    links: dict[tuple[Unit, Unit], Link] = {}
    for unit in inner:
        feeds = _sources_of(unit, signal, unit_of)
        if not feeds and unit.site is not None and (noise := noise_source(analysis, unit.ops)):
            source, tensor = noise
            inputs.setdefault(tensor, source)
            feeds = [Feed(tensor)]
        _link(unit, feeds, inputs, unit_of, links)
    for unit, tensors in outputs.items():
        feeds = signal.sources((Feed(tensor), unit.anchor) for tensor in tensors)
        if unit.title == LOSS_TITLE:
            feeds = [feed for feed in feeds if feed.tensor.op not in signal.input_ops]
        _link(unit, feeds, inputs, unit_of, links)

    everything = [*dict.fromkeys(inputs.values()), *inner, *outputs]
    units, kept_links = _put_in_order(*prune(signal, everything, list(links.values())))
    kept = set(units)
    unit_of = {op: unit for op, unit in unit_of.items() if unit in kept}
    whole_conds = {unit: cond for unit, cond in whole_conds.items() if unit in kept}
    return UnitGraph(units, kept_links, unit_of, whole_conds, signal.stand_ins)


def _claim_conds(signal: Signal, unit_of: dict[int, Unit]) -> dict[Unit, int]:
    """A cond is one unit if it has no layer, or is one normalization in its two modes."""
    analysis = signal.analysis
    graph, rank = analysis.graph, analysis.flow.rank
    if not analysis.sites:
        return {}
    layers: dict[int, set[int]] = defaultdict(set)
    for site in analysis.sites:
        region = graph.region_of.get(site.anchor, TOP_LEVEL)
        while region != TOP_LEVEL:
            layers[region].add(site.layer)
            region = graph.regions[region].parent
    whole: dict[int, int] = {}
    for index, entry in enumerate(graph.regions):
        kinds = [analysis.layers[layer].form.kind for layer in layers.get(index, ())]
        if entry.parent in whole:
            whole[index] = whole[entry.parent]
        elif entry.kind == "cond" and kinds in ([], [LayerKind.NORMALIZATION]):
            whole[index] = index
    members: dict[int, list[int]] = defaultdict(list)
    for op, region in graph.region_of.items():
        if region in whole and op in signal.carriers and op not in signal.input_ops:
            members[whole[region]].append(op)
    conds = {}
    for region, ops in members.items():
        if signal.movers.issuperset(ops):
            continue
        ops.sort(key=rank.__getitem__)
        sites = [analysis.site_of[op] for op in ops if op in analysis.site_of]
        unit = Unit("layer", ops, ops[-1], sites[0]) if sites else Unit("ops", ops, ops[-1])
        unit_of.update(dict.fromkeys(ops, unit))
        conds[unit] = region
    return conds


def _claim_sites(signal: Signal, unit_of: dict[int, Unit]) -> None:
    for index, site in enumerate(signal.analysis.sites):
        if site.anchor not in unit_of and site.anchor not in signal.stand_ins:
            ops = [op for op in site.ops if op not in unit_of and op not in signal.input_ops]
            unit_of.update(dict.fromkeys(ops, Unit("layer", ops, site.anchor, index)))


def _claim_blocks(signal: Signal, unit_of: dict[int, Unit]) -> None:
    site_of, roles = signal.analysis.site_of, signal.analysis.roles
    for loom in signal.analysis.looms:
        for block in loom.depths[0] if loom.depths else ():
            ops = [op for op in block.ops if op not in unit_of and op not in signal.input_ops]
            if ops and not any(op in site_of or roles[op] is Role.LOSS for op in block.ops):
                unit_of.update(
                    dict.fromkeys(ops, Unit("ops", ops, ops[-1], title=stem(block.name)))
                )


def _claim_choices(signal: Signal, unit_of: dict[int, Unit]) -> None:
    """A cond chooses once, however many results it has."""
    analysis = signal.analysis
    choices: dict[int, list[int]] = defaultdict(list)
    for op in analysis.flow.ops_of(["Choice"]):
        if op in signal.carriers and op not in signal.movers and op not in unit_of:
            choices[analysis.graph.region_of.get(op, TOP_LEVEL)].append(op)
    for ops in choices.values():
        unit_of.update(dict.fromkeys(ops, Unit("ops", ops, ops[0])))


def _sources_of(unit: Unit, signal: Signal, unit_of: dict[int, Unit]) -> list[Feed]:
    inputs, carriers = signal.analysis.flow.inputs, signal.carriers
    readers = [
        op
        for op in unit.ops
        if any(source in carriers and unit_of.get(source) is not unit for source in inputs[op])
    ]
    feeds = signal.sources((feed, op) for op in readers for feed in signal.feeds_of(op))
    if unit.site is None:
        return feeds
    # Sites may share a cast or a transpose of their weights, which is no flow of data.
    weighted = signal.analysis.model.weighted
    return [feed for feed in feeds if feed.tensor.op not in weighted]


def _link(
    target: Unit,
    feeds: list[Feed],
    inputs: dict[Tensor, Unit],
    unit_of: dict[int, Unit],
    links: dict[tuple[Unit, Unit], Link],
) -> None:
    for tensor, inferred, back in feeds:
        source = unit_of.get(tensor.op) or inputs.get(tensor)
        if source is None or source is target:
            continue
        known = links.get((source, target))
        if known is None or (known.back and not back):
            links[source, target] = Link(source, target, tensor, inferred, back)


def _put_in_order(units: list[Unit], links: list[Link]) -> tuple[list[Unit], list[Link]]:
    """Sorts sources first, and turns any link that closes a cycle into a back link."""
    position = {unit: index for index, unit in enumerate(units)}
    waiting = [0] * len(units)
    targets: list[list[int]] = [[] for _ in units]
    for link in links:
        if not link.back:
            waiting[position[link.target]] += 1
            targets[position[link.source]].append(position[link.target])
    ready = [index for index, count in enumerate(waiting) if not count]
    stuck = (index for index, count in enumerate(waiting) if count > 0)
    ordered: list[Unit] = []
    while len(ordered) < len(units):
        index = heapq.heappop(ready) if ready else next(stuck)
        waiting[index] = 0
        units[index].order = len(ordered)
        ordered.append(units[index])
        for target in targets[index]:
            waiting[target] -= 1
            if not waiting[target]:
                heapq.heappush(ready, target)
    links = [
        link._replace(back=True) if link.source.order > link.target.order else link
        for link in links
    ]
    for link in links:
        if not link.back:
            link.source.targets.append(link.target)
            link.target.sources.append(link.source)
    return ordered, links

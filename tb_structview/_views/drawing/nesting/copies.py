"""Finds the name scopes that hold another call of a model: towers and validation copies."""

from collections import Counter, defaultdict

from tb_structview._analysis.results import Analysis
from tb_structview._graph import TOP_LEVEL
from tb_structview._views.drawing.names import name_scope
from tb_structview._views.drawing.pieces.loom_wiring import is_leftover

# Scopes below this depth are parts of a model rather than copies of one.
DEEPEST_COPY = 4


def site_copies(analysis: Analysis) -> dict[int, str]:
    """For each site in a copy, the outermost name scope whose layers are all used elsewhere too."""
    shared = {index for index, layer in enumerate(analysis.layers) if len(layer.sites) > 1}
    if not shared:
        return {}
    folded = {op for repeat in analysis.repeats for step in repeat.steps[1:] for op in step}
    for loom in analysis.looms:
        folded.update(
            op
            for blocks in loom.depths[int(not is_leftover(analysis, loom)) :]
            for block in blocks
            for op in block.ops
        )
    uses: Counter[int] = Counter()
    inside: dict[str, list[int]] = defaultdict(list)
    for index, site in enumerate(analysis.sites):
        uses[site.layer] += site.anchor not in folded
        parts = _call_scope(analysis, site.anchor).split("/", DEEPEST_COPY)[:DEEPEST_COPY]
        for depth in range(1, len(parts) + 1):
            inside["/".join(parts[:depth])].append(index)
    copies: dict[int, str] = {}
    for scope in sorted(inside, key=len):
        sites = inside[scope]
        shown = [analysis.sites[index] for index in sites]
        layers = Counter(site.layer for site in shown if site.anchor not in folded)
        is_copy = len(layers) > 1 and all(count < uses[layer] for layer, count in layers.items())
        if scope and is_copy and sites[0] not in copies:
            copies.update(dict.fromkeys(sites, scope))
    return copies


def _call_scope(analysis: Analysis, op: int) -> str:
    """In a loop or cond an op's own name misleads: a cell re-enters the scope of its first call."""
    graph = analysis.graph
    region = graph.region_of.get(op, TOP_LEVEL)
    if region == TOP_LEVEL:
        return name_scope(graph.names[op])
    while graph.regions[region].parent != TOP_LEVEL:
        region = graph.regions[region].parent
    return name_scope(graph.regions[region].name)

"""Finds the name scopes that hold another call of a model: towers and validation copies."""

from collections import Counter, defaultdict

from tb_structview._analysis.results import Analysis
from tb_structview._names import parent_scope

# Scopes below this depth are parts of a model rather than copies of one.
_DEEPEST_COPY = 4


def site_copies(analysis: Analysis) -> dict[int, str]:
    """For each site in a copy, the outermost name scope whose layers are all used elsewhere too."""
    shared = {index for index, layer in enumerate(analysis.layers) if len(layer.sites) > 1}
    if not shared:
        return {}
    folded = {op for repeat in analysis.repeats for step in repeat.steps[1:] for op in step}
    for loom in analysis.looms:
        folded.update(
            op
            for blocks in loom.depths[int(not analysis.is_leftover(loom)) :]
            for block in blocks
            for op in block.ops
        )
    uses: Counter[int] = Counter()
    inside: dict[str, list[int]] = defaultdict(list)
    for index, site in enumerate(analysis.sites):
        uses[site.layer] += site.anchor not in folded
        parts = _call_scope(analysis, site.anchor).split("/", _DEEPEST_COPY)[:_DEEPEST_COPY]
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
    around = graph.regions_around(op)
    return parent_scope(graph.regions[around[0]].name if around else graph.names[op])

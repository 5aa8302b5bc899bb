"""Finds the name scopes that call shared layers once more: a tower, a second pass, a copy."""

from collections import Counter, defaultdict

from tb_structview._analysis.copies import call_scope
from tb_structview._analysis.results import Analysis

# Scopes below this depth are parts of a model rather than copies of one.
_DEEPEST_COPY = 4


def shared_calls(analysis: Analysis) -> dict[int, str]:
    """By site: the outermost name scope around it whose layers are all used elsewhere too."""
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
        parts = call_scope(analysis, site.anchor).split("/", _DEEPEST_COPY)[:_DEEPEST_COPY]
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

"""Folds unrolled steps and stacked blocks into repeats.

Sites are laid out as a sequence, whose periodic runs are only candidates. Each is checked op by
op, and cut wherever a step differs, because a wrong fold hides what someone is looking for.
"""

from collections import Counter

from tb_structview._analysis.repeats.folding import RepeatFinder
from tb_structview._analysis.repeats.sequence import sequence_segments
from tb_structview._analysis.results import Analysis, Loom, Repeat, Site
from tb_structview._names import without_numbers


def find_repeats(analysis: Analysis) -> tuple[Repeat, ...]:
    woven = {op for loom in analysis.looms for op in loom.block_ops}
    sites = [site for site in analysis.sites if site.anchor not in woven]
    segments = sequence_segments(analysis.flow, analysis.model, sites, _call_order(analysis, sites))
    unrolled = [_loom_repeat(loom, analysis.sites) for loom in analysis.looms if loom.depths[1:]]
    return (*unrolled, *RepeatFinder(analysis, segments).fold())


def _call_order(analysis: Analysis, sites: list[Site]) -> list[Site] | None:
    """Where the file declares modules, each module's sites stay together, in the order of calling.

    T5's first block makes a position bias for all blocks. Such a table, which reads no layer and
    has no like in other blocks, goes first, so that the block around it equals the others.
    """
    if not analysis.graph.module_classes:
        return None
    names = [without_numbers(analysis.layers[site.layer].name) for site in sites]
    likes = Counter(names)
    lone = {site.anchor for site, name in zip(sites, names, strict=True) if likes[name] == 1}
    return sorted(sites, key=lambda site: (site.depth > 1 or site.anchor not in lone, site.anchor))


def _loom_repeat(loom: Loom, sites: tuple[Site, ...]) -> Repeat:
    steps = tuple(tuple(op for block in depth for op in block.ops) for depth in loom.depths)
    first = set(steps[0])
    layers = dict.fromkeys(site.layer for site in sites if site.anchor in first)
    return Repeat(steps, tuple(layers), shared_weights=True, chained=True)

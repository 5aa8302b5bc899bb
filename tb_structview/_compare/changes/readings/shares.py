"""Finds out whether an edit was made at every use of a shared layer, or only at some."""

from collections import defaultdict
from typing import NamedTuple

from tb_structview._compare.changes.readings.statements import OpsReplaced, Reading, Settings
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side


class Share(NamedTuple):
    edited: int | None  # None where several layers have several counts.
    total: int | None
    steps: tuple[int, ...] = ()  # Which, if the uses are the steps of a run.


def share_of_uses(alignment: Alignment, readings: list[Reading]) -> Share | None:
    """None if the equal readings together cover every use."""
    first, a = readings[0], alignment.a
    if not isinstance(first.statement, Settings | OpsReplaced):
        return None
    side = first.places[0].side
    nodes = [node for r in readings for p in r.places if p.side is side for node in p.nodes]
    if not nodes or any(map(side.is_weight, nodes)):
        return None
    if isinstance(first.statement, Settings) and not first.edit.removed:
        # An op that only one use had, or that changed in all, has no like left as it was.
        likes = {(a.layer_of.get(node), a.form.keys[node]) for node in first.edit.paired}
        if likes.isdisjoint(alignment.unchanged_labels):
            return None
    return _share_of_steps(alignment, side, nodes) or _share_of_sites(alignment, side, nodes)


def _share_of_steps(alignment: Alignment, side: Side, nodes: list[int]) -> Share | None:
    """The edit breaks a run of steps on one side; the other side still has it whole."""
    is_b = side is alignment.b
    other, partners = (alignment.a, alignment.reverse) if is_b else (alignment.b, alignment.pairs)
    paired = [partners[node] for node in nodes if node in partners]
    runs = [
        (len(repeat.steps), steps)
        for repeat, steps in side.steps_holding(nodes) + other.steps_holding(paired)
        if repeat.shared_weights and repeat.chained
    ]
    count, steps = max(runs, default=(0, []))
    return Share(len(steps), count, tuple(steps)) if len(steps) < count else None


def _share_of_sites(alignment: Alignment, side: Side, nodes: list[int]) -> Share | None:
    partners = alignment.reverse if side is alignment.b else alignment.pairs
    edited: dict[int, set[int]] = defaultdict(set)
    for site in filter(None, map(side.site, nodes)):
        edited[site.layer].add(site.anchor)
    shares: set[Share | None] = set()
    for index, anchors in edited.items():
        layer = side.layer(index)
        every = {side.analysis.sites[site].anchor for site in layer.sites}
        # A site that only one model has cannot have been edited.
        kept = {anchor for anchor in every if side.node_of.get(anchor) in partners}
        is_partial = layer.site_count == len(every) and not kept <= anchors
        shares.add(Share(len(anchors), layer.site_count) if is_partial else None)
    return Share(None, None) if len(shares) > 1 else next(iter(shares), None)

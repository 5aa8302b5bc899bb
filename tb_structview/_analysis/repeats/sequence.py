"""Lays the model out as a sequence of segments, in which equal steps show as a periodic run."""

from dataclasses import dataclass, field

from tb_structview._analysis import op_tables
from tb_structview._analysis.results import Flow, Model, Site
from tb_structview._walks import postorder

# An op with this many data operands, such as a stack, is taken to list steps in their order.
_COLLECTING_OPERANDS = 3


@dataclass
class Segment:
    """A site, and the unweighted ops whose deepest operand comes from it."""

    site: Site
    trail: list[int] = field(default_factory=list)  # With the op that starts its branch.

    @property
    def ops(self) -> list[int]:
        return [*self.site.ops, *self.trail]


def sequence_segments(flow: Flow, model: Model, sites: list[Site]) -> list[Segment]:
    """Orders sites by structure alone, finishing one branch before it starts the next."""
    last_ops = {site.ops[-1]: site for site in sites}
    in_site = {op for site in sites for op in site.ops}
    segments = [Segment(last_ops[op]) for op in _depth_first(flow, model, sites) if op in last_ops]
    in_model = set(model.ops)
    place = {op: index for index, segment in enumerate(segments) for op in segment.site.ops}
    for op in model.ops:
        if op in model.varying and op not in in_site:
            followed = [
                (model.depths[s], place[s])
                for s in flow.feeders(op)
                if s in place and s in model.depths
            ]
            latest = max(followed, default=(0, -1))[1]
            fed = {place.get(user, -1) for user in flow.consumers[op] if user in in_model}
            if len(fed) == 1 and _starts_a_branch(flow, model, op):
                latest = max(latest, *fed)
            if latest >= 0:
                place[op] = latest
                segments[latest].trail.append(op)
    return segments


def _starts_a_branch(flow: Flow, model: Model, op: int) -> bool:
    """Such an op prepares the site that it feeds, and does not finish the one before."""
    sources = [source for source in flow.inputs[op] if source in model.varying]
    if flow.types[op] in op_tables.CONCATS:
        return True
    return len(sources) == 1 and len(model.varying.intersection(flow.consumers[sources[0]])) > 1


def _depth_first(flow: Flow, model: Model, sites: list[Site]) -> list[int]:
    depths = model.depths

    def before(op: int) -> list[int]:
        varying = list(filter(depths.__contains__, flow.feeders(op)))
        if len(varying) > 1:
            # The deeper of two operands is the chain so far; the other belongs to this step.
            varying.sort(key=depths.__getitem__, reverse=len(varying) < _COLLECTING_OPERANDS)
        return varying

    roots = sorted((t.op for t in model.outputs if t.op in depths), key=depths.__getitem__)
    return list(postorder([*roots, *(site.ops[-1] for site in sites)], before))

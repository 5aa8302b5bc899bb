"""Lays the model out as a sequence of segments, in which equal steps show as a periodic run."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from tb_structview._analysis.results import Flow, Model, Site
from tb_structview._ops import OpKind
from tb_structview._walks import postorder

# An op with this many data operands, such as a stack, is taken to list steps in their order.
_COLLECTING_OPERANDS = 3
_DIRECTION_JOINS = (OpKind.CONCAT, OpKind.ADD)
_MAX_OPS_AFTER_CELL = 4


@dataclass
class Segment:
    """A site, and the unweighted ops whose latest operand comes from it."""

    site: Site
    followers: list[int] = field(default_factory=list)  # With the op that starts its branch.

    @property
    def ops(self) -> list[int]:
        return [*self.site.ops, *self.followers]


def sequence_segments(
    flow: Flow, model: Model, sites: list[Site], declared: list[Site] | None
) -> list[Segment]:
    """Without a declared order it goes by structure, finishing one branch before the next."""
    last_ops = {site.ops[-1]: site for site in sites}
    in_site = {op for site in sites for op in site.ops}
    crossings, chain_ends = _opposed_chains(flow, model, sites)
    ordered = declared or [
        last_ops[op] for op in _depth_first(flow, model, sites, chain_ends) if op in last_ops
    ]
    segments = list(map(Segment, ordered))
    place = {op: index for index, segment in enumerate(segments) for op in segment.site.ops}
    for op in model.ops:
        if op not in in_site and op in model.varying and op not in crossings:
            followed = 0, -1
            for source in flow.feeders[op]:
                if source in place and source in model.depths:
                    candidate = 0 if declared else model.depths[source], place[source]
                    followed = candidate if candidate > followed else followed
            latest = followed[1]
            fed = {place.get(user, -1) for user in flow.consumers[op] if user in model.op_set}
            if len(fed) == 1 and min(fed) > latest and _starts_a_branch(flow, model, op):
                latest = min(fed)
            if latest >= 0:
                place[op] = latest
                segments[latest].followers.append(op)
    return segments


def _opposed_chains(flow: Flow, model: Model, sites: list[Site]) -> tuple[set[int], list[int]]:
    """The ops that join a bidirectional layer's two directions, and the last op of each direction.

    They pair the early steps of one chain with the late steps of the other, so belong to neither.
    """
    depths = model.depths
    layer_of = {op: site.layer for site in sites for op in site.ops}
    joins: dict[tuple[int | None, ...], list[tuple[int, int, int]]] = defaultdict(list)
    for op in flow.ops_of(_DIRECTION_JOINS):
        if op in layer_of or op not in depths:
            continue
        sources = [source for source in flow.inputs[op] if source in depths]
        if len(sources) == 2:
            layers = tuple(layer_of.get(_last_site_op(flow, model, layer_of, s)) for s in sources)
            if None not in layers and layers[0] != layers[1]:
                joins[layers].append((op, sources[0], sources[1]))
    crossings, ends = set[int](), list[int]()
    for pairs in joins.values():
        pairs.sort(key=lambda pair: depths[pair[1]])
        if len(pairs) > 1 and all(
            depths[a[1]] < depths[b[1]] and depths[a[2]] > depths[b[2]] for a, b in pairwise(pairs)
        ):
            crossings.update(pair[0] for pair in pairs)
            ends += [pairs[-1][1], pairs[0][2]]
    return crossings, sorted(ends, key=depths.__getitem__)


def _last_site_op(flow: Flow, model: Model, layer_of: dict[int, int], op: int) -> int:
    """Looks back past what follows a cell, such as dropout."""
    for _ in range(_MAX_OPS_AFTER_CELL):
        if op in layer_of or not (sources := [s for s in flow.inputs[op] if s in model.depths]):
            break
        op = max(sources, key=model.depths.__getitem__)
    return op


def _starts_a_branch(flow: Flow, model: Model, op: int) -> bool:
    """Such an op prepares the site that it feeds, and does not finish the one before."""
    sources = [source for source in flow.inputs[op] if source in model.varying]
    if flow.kinds[op] is OpKind.CONCAT:
        return True
    return len(sources) == 1 and len(model.varying.intersection(flow.consumers[sources[0]])) > 1


def _depth_first(flow: Flow, model: Model, sites: list[Site], first: list[int]) -> list[int]:
    depths = model.depths

    def before(op: int) -> list[int]:
        varying = [source for source in flow.feeders[op] if source in depths]
        if len(varying) > 1:
            # The deeper of two operands is the chain so far; the other belongs to this step.
            varying.sort(key=depths.__getitem__, reverse=len(varying) < _COLLECTING_OPERANDS)
        return varying

    roots = sorted((t.op for t in model.outputs if t.op in depths), key=depths.__getitem__)
    return list(postorder([*first, *roots, *(site.ops[-1] for site in sites)], before))

"""Pairs the nodes of two models that differ, so that what is left over is the edit.

Names may mislead (an inserted layer shifts every automatic number), so the search runs with them
and without, and the differences that each leaves decide between the two.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from tb_structview._compare.matching.homes import Homes
from tb_structview._compare.matching.matcher import Matcher
from tb_structview._compare.matching.names import shared_names
from tb_structview._compare.matching.nodes import MatchNodes
from tb_structview._compare.matching.pairs import same_operands
from tb_structview._compare.side import Side

# The cost of one changed setting or width. A match this cheap ends the search.
_ONE_EDIT = 4
# The match without names wins if it leaves less than this share of the differences. After a small
# edit any gain will do, if layers of one name differ: that is how shifted numbers show.
_BLIND_SHARE = 0.4
_SMALL_EDIT = 60
_TORN_LAYER = 2  # The cost of matching one layer with parts of two.


class _Match(NamedTuple):
    pairs: dict[int, int]
    differing: list[int]  # The nodes of A that are unpaired, changed or rewired.
    cost: int  # How many differences it leaves, on both sides.


def match_nodes(a: Side, b: Side) -> dict[int, int]:
    if a.canonical.fingerprint > b.canonical.fingerprint:
        # One fixed direction, so that swapping the sides mirrors the result.
        return {first: second for second, first in match_nodes(b, a).items()}
    numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
    sides = MatchNodes(a, numbers), MatchNodes(b, numbers)
    names = shared_names(_weight_names(a), _weight_names(b))
    input_names = shared_names(_input_names(a), _input_names(b))
    for side, weights, inputs in zip(sides, names, input_names, strict=True):
        side.learn_names({**weights, **inputs}, numbers)
    homes = Homes(a, b)
    if not (names[0] or input_names[0]):
        return _best_match(*sides).pairs
    named = _best_match(*sides, homes)
    if named.cost <= _ONE_EDIT:
        return named.pairs
    blind = _best_match(*sides)
    if not homes.differ and blind.cost > _ONE_EDIT:
        return named.pairs  # Numbers cannot have shifted, and authors seldom trade names.
    doubted = homes.differ and any(map(homes.is_namesake, a.layers(named.differing)))
    share = 1 if doubted and blind.cost <= _SMALL_EDIT else _BLIND_SHARE
    return blind.pairs if blind.cost < share * named.cost else named.pairs


def _best_match(a: MatchNodes, b: MatchNodes, homes: Homes | None = None) -> _Match:
    """Two runs of steps that differ in length must be matched from the start, past any edit."""
    best = _judged(a, b, Matcher(a, b, homes).run())
    runs = [max((x.site_count for x in s.side.analysis.layers), default=0) for s in (a, b)]
    if runs[0] != runs[1] and min(runs) > 1:
        matcher = Matcher(a, b, homes)
        matcher.follow_from_inputs()
        return min(best, _judged(a, b, matcher.run()), key=lambda match: match.cost)
    return best


def _weight_names(side: Side) -> dict[int, str]:
    variables = side.analysis.graph.variables
    return {
        node: f"{variables[op].name}:{variables[op].partition}"
        for node, op in enumerate(side.form.ops)
        if op in variables
    }


def _input_names(side: Side) -> dict[int, str]:
    return {node: model_input.name for node, model_input in side.form.inputs.items()}


def _judged(a: MatchNodes, b: MatchNodes, pairs: dict[int, int]) -> _Match:
    first, second = a.side.form, b.side.form
    differing = [node for node in range(len(first)) if node not in pairs]
    count, rewirings = len(differing) + len(second) - len(pairs), set()
    for node, partner in pairs.items():
        if first.keys[node] != second.keys[partner] or a.strict[node] != b.strict[partner]:
            differing.append(node)
            count += 1
        if not same_operands(first.operands[node], second.operands[partner], pairs):
            differing.append(node)
            # A value that took another's place counts once, however many ops read it.
            before = {pairs.get(at, ~at) for _, at in first.operands[node]}
            moved = before ^ {at for _, at in second.operands[partner]}
            rewirings.add(frozenset(moved or [partner]))
    mine, theirs = a.side.layer_of, b.side.layer_of
    links = {(mine[x], theirs[y]) for x, y in pairs.items() if x in mine and y in theirs}
    torn = 2 * len(links) - len({x for x, _ in links}) - len({y for _, y in links})
    return _Match(pairs, differing, count + len(rewirings) + _TORN_LAYER * torn)

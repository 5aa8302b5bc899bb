"""Pairs the nodes of two models that differ, so that what is left over is the edit.

Names may mislead (an inserted layer shifts every automatic number), so the search runs with them
and without, and the differences that each leaves decide between the two.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from tb_structview._compare.matching.matcher import Matcher
from tb_structview._compare.matching.names import scopes_of, shared_names
from tb_structview._compare.matching.nodes import MatchNodes
from tb_structview._compare.matching.pairs import same_operands
from tb_structview._compare.matching.scopes import CommonScopes
from tb_structview._compare.side import Side
from tb_structview._names import parent_scope, without_numbers

# Costs count the nodes that differ. A new width changes a kernel, a bias and the next kernel.
_ONE_EDIT = 4  # A match this cheap ends the search.
_SMALL_EDIT = 60  # About one inserted transformer block.
_MUCH_BETTER = 0.4  # Only a match with well under half the cost overrules names that look right.
_SPLIT_LAYER = 2  # The cost of matching one layer with parts of two.


class _Match(NamedTuple):
    pairs: dict[int, int]
    differing: list[int]  # The nodes of A that are unpaired, changed or rewired.
    cost: int  # How many differences it leaves, on both sides.


def match_nodes(a: Side, b: Side) -> dict[int, int]:
    if a.canonical.fingerprint > b.canonical.fingerprint:
        # One fixed direction, so that swapping the sides mirrors the result.
        return {first: second for second, first in match_nodes(b, a).items()}
    return _without_strays(a, b, _search(a, b))


def _search(a: Side, b: Side) -> dict[int, int]:
    numbers: dict[Hashable, int] = defaultdict(lambda: len(numbers))
    sides = MatchNodes(a, numbers), MatchNodes(b, numbers)
    names = shared_names(_weight_names(a), _weight_names(b))
    input_names = shared_names(_input_names(a), _input_names(b))
    scopes = CommonScopes(a, b)
    for index, side in enumerate(sides):
        side.learn_names(names[index] | input_names[index], scopes.wrapped_layers(index), numbers)
    if not (names[0] or input_names[0]):
        return _best_match(*sides).pairs
    with_names = _best_match(*sides, scopes)
    if with_names.cost <= _ONE_EDIT:
        return with_names.pairs
    without_names = _best_match(*sides)
    margin = _margin_without_names(a, scopes, with_names, without_names)
    return (without_names if without_names.cost < margin * with_names.cost else with_names).pairs


def _without_strays(a: Side, b: Side, pairs: dict[int, int]) -> dict[int, int]:
    """Drops pairs of unequal ops that lie in two scopes which both models have.

    If `train/noise` scales by 0.3 and `test/noise` by 0, pairing them would invent "0 → 0.3".
    """
    unequal = [
        (node, other)
        for node, other in pairs.items()
        if a.form.keys[node] != b.form.keys[other] and a.form.operands[node]
        if node not in a.layer_of and other not in b.layer_of
    ]
    mine, theirs = (_op_scopes(side) if unequal else set() for side in (a, b))
    in_both, kept = mine & theirs, dict(pairs)
    for node, other in unequal:
        scopes = zip(_scopes_around(a, node), _scopes_around(b, other), strict=False)
        if any(first != second and {first, second} <= in_both for first, second in scopes):
            del kept[node]
    return kept


def _op_scopes(side: Side) -> set[str]:
    examples = {parent_scope(side.name(node)): node for node in range(len(side.form))}
    return {scope for node in examples.values() for scope in _scopes_around(side, node)}


def _scopes_around(side: Side, node: int) -> list[str]:
    """Without numbers, which shift."""
    return list(scopes_of(without_numbers(side.name(node))))[:-1]


def _margin_without_names(
    a: Side, scopes: CommonScopes, with_names: _Match, without_names: _Match
) -> float:
    """The share of the differences that a match must get below to overrule the names.

    Insert a layer after `dense`, and the old `dense_1` is called `dense_2`. That shows in two ways:
    one model has a name that the other lacks, and the two layers called `dense_1` differ.
    """
    if not scopes.differ:  # No number has shifted, and authors seldom trade names.
        return _MUCH_BETTER if without_names.cost <= _ONE_EDIT else 0
    if any(scopes.are_traded(*p) for p in without_names.pairs.items() if a.is_weight(p[0])):
        return 0
    have_shifted = any(map(scopes.is_named_in_both, a.layers(with_names.differing)))
    return 1 if have_shifted and without_names.cost <= _SMALL_EDIT else _MUCH_BETTER


def _best_match(a: MatchNodes, b: MatchNodes, scopes: CommonScopes | None = None) -> _Match:
    """Two runs of steps that differ in length must be matched from the start, past any edit."""
    best = _with_cost(a, b, Matcher(a, b, scopes).run())
    runs = [max((x.site_count for x in s.side.analysis.layers), default=0) for s in (a, b)]
    if runs[0] != runs[1] and min(runs) > 1:
        matcher = Matcher(a, b, scopes)
        matcher.follow_from_inputs()
        return min(best, _with_cost(a, b, matcher.run()), key=lambda match: match.cost)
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


def _with_cost(a: MatchNodes, b: MatchNodes, pairs: dict[int, int]) -> _Match:
    """A layer that is set up differently costs more than one that only has another input."""
    first, second = a.side.form, b.side.form
    differing = [node for node in range(len(first)) if node not in pairs]
    count, rewirings = len(differing) + len(second) - len(pairs), set()
    for node, partner in pairs.items():
        if first.keys[node] != second.keys[partner] or a.strict[node] != b.strict[partner]:
            differing.append(node)
            count += 1 + (node in a.weight_operands and a.described[node] != b.described[partner])
        if not same_operands(first.operands[node], second.operands[partner], pairs):
            differing.append(node)
            # A value that took another's place counts once, however many ops read it.
            before = {pairs.get(at, ~at) for _, at in first.operands[node]}
            moved = before ^ {at for _, at in second.operands[partner]}
            rewirings.add(frozenset(moved or [partner]))
    mine, theirs = a.side.layer_of, b.side.layer_of
    links = {(mine[x], theirs[y]) for x, y in pairs.items() if x in mine and y in theirs}
    split = 2 * len(links) - len({x for x, _ in links}) - len({y for _, y in links})
    return _Match(pairs, differing, count + len(rewirings) + _SPLIT_LAYER * split)

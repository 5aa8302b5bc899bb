"""Finds the further copies of a model in one graph: for validation, or one for each device."""

from collections import Counter, defaultdict
from itertools import chain
from typing import TypeVar

from tb_structview._analysis.results import Analysis, Copy, Role
from tb_structview._names import parent_scope, shared_depth, without_numbers
from tb_structview._walks import connected_groups, reach_within

Item = TypeVar("Item")

# A copy has at least this share of the original's layers, and the original of the copy's. Under it
# lie a GAN's two passes and heads on one frozen trunk; over it, a copy without an auxiliary head.
_MIN_SHARE = 0.75


def find_copies(analysis: Analysis) -> tuple[Copy, ...]:
    """The original first. Empty if there is only that."""
    parts = _separate_parts(analysis)
    if len(parts) < 2:
        return ()
    scopes = _own_scopes(analysis, parts)
    trained = [_is_differentiated(analysis, ops) for _, ops in parts]
    first = min(
        range(len(parts)),
        key=lambda i: (not trained[i], -len(parts[i][0]), scopes[i] is not None, scopes[i] or ""),
    )
    original = _Layers(analysis, parts[first][0])
    copies: list[Copy] = []
    for index, (sites, ops) in enumerate(parts):
        layers = _Layers(analysis, sites)
        if layers.loop_depth != original.loop_depth:
            continue  # Another program with the same layers, such as a planner or a beam search.
        shares_weights = _mostly_equal(layers.indices, original.indices)
        # Two networks that are both trained are an ensemble, however alike they are.
        is_twin = not (trained[index] or shares_weights) and _mostly_equal(
            layers.likeness, original.likeness
        )
        if shares_weights or (is_twin and len(layers.indices) > 1 and scopes[index]):
            own = tuple(sorted(layers.indices.keys() - original.indices.keys()))
            copy = Copy(scopes[index], tuple(sites), frozenset(ops), own, trained[index])
            copies.insert(0 if index == first else len(copies), copy)
    return tuple(copies) if len(copies) > 1 else ()


class _Layers:
    """The layers of one part, by identity and by what they look like."""

    def __init__(self, analysis: Analysis, sites: list[int]) -> None:
        self.indices = Counter({analysis.sites[site].layer for site in sites})
        graph = analysis.graph
        self.loop_depth = max(
            sum(graph.regions[index].kind == "loop" for index in graph.regions_around(anchor))
            for anchor in (analysis.sites[site].anchor for site in sites)
        )
        self.likeness = Counter(
            (without_numbers(layer.path[-1]), layer.spec.kind, layer.parameters)
            for layer in map(analysis.layers.__getitem__, self.indices)
        )


def _mostly_equal(a: Counter[Item], b: Counter[Item]) -> bool:
    return (a & b).total() >= _MIN_SHARE * max(a.total(), b.total())


def _separate_parts(analysis: Analysis) -> list[tuple[list[int], list[int]]]:
    """The sites and ops of each part of the model that exchanges no layer's result with another."""
    flow, model = analysis.flow, analysis.model
    if analysis.looms or analysis.graph.forward_only or len(model.outputs) < 2:
        return []
    derived = reach_within(model.applications & model.varying, flow.consumers, model.varying)
    groups = connected_groups(
        [op for op in model.ops if op in derived],
        lambda op: chain(flow.inputs[op], flow.consumers[op]),
    )
    parts = (
        (sorted({analysis.site_of[op] for op in ops if op in analysis.site_of}), ops)
        for ops in groups
    )
    return [part for part in parts if part[0]]


def _own_scopes(analysis: Analysis, parts: list[tuple[list[int], list[int]]]) -> list[str | None]:
    """For each part, the outermost scope that holds all its sites and none of another's."""
    owners: dict[str, set[int]] = defaultdict(set)
    common = []
    for index, (sites, _) in enumerate(parts):
        paths = {call_scope(analysis, analysis.sites[site].anchor) for site in sites}
        split = [path.split("/") for path in paths if path]
        for path in split:
            for depth in range(1, len(path) + 1):
                owners["/".join(path[:depth])].add(index)
        shared = split[0][: shared_depth(split)] if len(split) == len(paths) else []
        common.append(["/".join(shared[:depth]) for depth in range(1, len(shared) + 1)])
    return [next((scope for scope in scopes if len(owners[scope]) == 1), None) for scopes in common]


def call_scope(analysis: Analysis, op: int) -> str:
    """In a loop or cond an op's own name misleads: a cell re-enters the scope of its first call."""
    graph = analysis.graph
    around = graph.regions_around(op)
    return parent_scope(graph.regions[around[0]].name if around else graph.names[op])


def _is_differentiated(analysis: Analysis, ops: list[int]) -> bool:
    consumers, roles = analysis.flow.consumers, analysis.roles
    return any(roles[user] is Role.GRADIENT for op in ops for user in consumers[op])

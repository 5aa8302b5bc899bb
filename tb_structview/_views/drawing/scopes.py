"""Decides the variable scope in which each unit is drawn."""

from collections.abc import Iterable
from dataclasses import dataclass

from tb_structview._analysis.results import Analysis
from tb_structview._views.drawing.names import Scope, common_scope, name_scope, shared_start, stem
from tb_structview._views.drawing.parts import Unit
from tb_structview._views.drawing.units import UnitGraph

# Frames nested deeper than this leave no room for what is in them.
DEEPEST_SCOPE = 12
# How many of the nearest layers on each side have a say in where an unweighted op goes.
NEIGHBOURS = 4


class CopyScope(str):
    """A name scope that is drawn as a frame, though it is no part of any variable's name."""

    __slots__ = ()


@dataclass(frozen=True)
class Scoping:
    scopes: dict[Unit, Scope]
    # The name scope that an unweighted unit has to itself and its like: "tower_0/pool1".
    own_scopes: dict[Unit, str]


def assign_scopes(analysis: Analysis, graph: UnitGraph, copies: dict[int, str]) -> Scoping:
    names = analysis.graph.names
    unweighted = [unit for unit in graph.units if unit.kind == "ops"]
    if not analysis.sites:
        return Scoping({unit: _parts(name_scope(names[unit.anchor])) for unit in unweighted}, {})
    paths = _layer_paths(analysis, graph.units, copies)
    parents = {path[:depth] for path in set(paths.values()) for depth in range(len(path))}
    scopes = {
        unit: (path if path in parents else path[:-1])[:DEEPEST_SCOPE]
        for unit, path in paths.items()
    }
    translation = _Translation()
    for unit, path in paths.items():
        translation.learn(name_scope(names[unit.anchor]), path, len(scopes[unit]))
    between = _scopes_between_layers(graph.units, scopes)
    own_scopes = {}
    for unit in unweighted:
        cond = graph.whole_conds.get(unit)
        name = names[unit.anchor] if cond is None else analysis.graph.regions[cond].name
        scopes[unit], own_scope = translation.translate(name_scope(name))
        if own_scope:
            own_scopes[unit] = own_scope
    _move_inwards(unweighted, scopes, own_scopes, between)
    return Scoping(scopes, own_scopes)


def _parts(scope: str) -> Scope:
    return tuple(scope.split("/", DEEPEST_SCOPE)[:DEEPEST_SCOPE]) if scope else ()


def _layer_paths(
    analysis: Analysis, units: list[Unit], copies: dict[int, str]
) -> dict[Unit, Scope]:
    paths = {}
    members: dict[str, list[Unit]] = {}
    for unit in units:
        if unit.site is not None:
            paths[unit] = analysis.layers[analysis.sites[unit.site].layer].path
            if unit.site in copies:
                members.setdefault(copies[unit.site], []).append(unit)
    for copy, copied in members.items():
        parts, common = _parts(copy), common_scope(paths[unit] for unit in copied)
        # A second call of one variable scope needs no frame but that scope's own.
        if stem(parts[-1]) not in map(stem, common):
            outer = shared_start(parts, common)
            frame = (*outer, *map(CopyScope, parts[len(outer) :]))
            paths.update({unit: frame + paths[unit][len(outer) :] for unit in copied})
    return paths


class _Translation:
    """Which variable scope each name scope stands for, learnt from the sites."""

    def __init__(self) -> None:
        self._scopes: dict[str, Scope] = {"": ()}
        self._learnt: set[tuple[str, Scope]] = set()
        self._translated: dict[str, tuple[Scope, str]] = {}

    def learn(self, scope: str, path: Scope, most_depth: int) -> None:
        if not scope or (scope, path) in self._learnt:
            return
        self._learnt.add((scope, path))
        stems = [stem(part) for part in path]
        depth, prefix = 0, ""
        for part in scope.split("/"):
            prefix = f"{prefix}/{part}" if prefix else part
            if (wanted := stem(part)) in stems[depth:]:
                depth = stems.index(wanted, depth) + 1
            meant = path[: min(depth, most_depth)]
            self._scopes[prefix] = shared_start(self._scopes.get(prefix, meant), meant)

    def translate(self, scope: str) -> tuple[Scope, str]:
        """The variable scope, and the outermost part of the name scope that holds no site."""
        if scope not in self._translated:
            known, own = scope, ""
            while known not in self._scopes:
                known, own = name_scope(known), known
            self._translated[scope] = self._scopes[known], own
        return self._translated[scope]


def _scopes_between_layers(units: list[Unit], scopes: dict[Unit, Scope]) -> dict[Unit, Scope]:
    """For each unweighted unit, the deepest scope that has a layer both before and after it."""
    before = _nearest_scopes(((unit, unit.sources) for unit in units), scopes)
    after = _nearest_scopes(((unit, unit.targets) for unit in reversed(units)), scopes)
    deepest: dict[tuple[tuple[Scope, ...], tuple[Scope, ...]], Scope] = {}
    between = {}
    for unit in units:
        if unit.kind == "ops":
            sides = before[unit], after[unit]
            if sides not in deepest:
                shared = (shared_start(one, other) for one in sides[0] for other in sides[1])
                deepest[sides] = max(shared, key=len, default=())
            between[unit] = deepest[sides]
    return between


def _nearest_scopes(
    steps: Iterable[tuple[Unit, list[Unit]]], scopes: dict[Unit, Scope]
) -> dict[Unit, tuple[Scope, ...]]:
    nearest: dict[Unit, tuple[Scope, ...]] = {}
    for unit, neighbours in steps:
        if unit in scopes:
            nearest[unit] = (scopes[unit],)
        elif len(neighbours) == 1:
            nearest[unit] = nearest[neighbours[0]]
        else:
            closest = sorted(neighbours, key=lambda other: abs(other.order - unit.order))
            found = dict.fromkeys(scope for other in closest for scope in nearest[other])
            nearest[unit] = tuple(found)[:NEIGHBOURS]
    return nearest


def _move_inwards(
    units: list[Unit],
    scopes: dict[Unit, Scope],
    own_scopes: dict[Unit, str],
    between: dict[Unit, Scope],
) -> None:
    """Left outside, an op between two layers of a scope would cut that scope in two."""
    deepest: dict[str | Unit, Scope] = {}
    for unit in units:
        group, inner = own_scopes.get(unit, unit), between[unit]
        current = deepest.get(group, scopes[unit])
        deepest[group] = inner if inner[: len(current)] == current else current
    for unit in units:
        scopes[unit] = deepest[own_scopes.get(unit, unit)]

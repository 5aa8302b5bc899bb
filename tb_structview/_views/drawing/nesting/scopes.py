"""Decides the variable scope in which each piece is drawn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tb_structview._analysis.naming import stem
from tb_structview._analysis.results import Analysis
from tb_structview._names import parent_scope
from tb_structview._views.drawing.elements import Piece
from tb_structview._views.drawing.names import Scope, common_scope, shared_start
from tb_structview._views.drawing.pieces.graph import PieceGraph

# Frames nested deeper than this leave no room for what is in them.
_DEEPEST_SCOPE = 12
# How many of the nearest layers on each side have a say in where an unweighted op goes.
_NEIGHBOURS = 4


class CopyScope(str):
    """A name scope that is drawn as a frame, though it is no part of any variable's name."""

    __slots__ = ()


@dataclass(frozen=True)
class Scoping:
    scopes: dict[Piece, Scope]
    # The name scope that an unweighted piece has to itself and its like: "tower_0/pool1".
    own_scopes: dict[Piece, str]


def assign_scopes(analysis: Analysis, graph: PieceGraph, copies: dict[int, str]) -> Scoping:
    names = analysis.graph.names
    unweighted = [piece for piece in graph.pieces if piece.kind == "ops"]
    if not analysis.sites:
        return Scoping(
            {piece: _parts(parent_scope(names[piece.anchor])) for piece in unweighted}, {}
        )
    paths = _layer_paths(analysis, graph.pieces, copies)
    parents = _scopes_around(paths)
    scopes = {
        piece: (path if path in parents else path[:-1])[:_DEEPEST_SCOPE]
        for piece, path in paths.items()
    }
    translation = _Translation()
    for piece, path in paths.items():
        translation.learn(parent_scope(names[piece.anchor]), path, len(scopes[piece]))
    between = _scopes_between_layers(graph.pieces, scopes)
    own_scopes = {}
    for piece in unweighted:
        cond = graph.whole_conds.get(piece)
        name = names[piece.anchor] if cond is None else analysis.graph.regions[cond].name
        scopes[piece], own_scope = translation.translate(parent_scope(name))
        if own_scope:
            own_scopes[piece] = own_scope
    _move_inwards(unweighted, scopes, own_scopes, between)
    return Scoping(scopes, own_scopes)


def _parts(scope: str) -> Scope:
    return tuple(scope.split("/", _DEEPEST_SCOPE)[:_DEEPEST_SCOPE]) if scope else ()


def _scopes_around(paths: dict[Piece, Scope]) -> set[Scope]:
    return {path[:depth] for path in set(paths.values()) for depth in range(len(path))}


def _layer_paths(
    analysis: Analysis, pieces: list[Piece], copies: dict[int, str]
) -> dict[Piece, Scope]:
    paths = {}
    members: dict[str, list[Piece]] = {}
    for piece in pieces:
        if piece.site is not None:
            paths[piece] = analysis.layers[analysis.sites[piece.site].layer].path
            if piece.site in copies:
                members.setdefault(copies[piece.site], []).append(piece)
    paths |= dict(_paths_where_applied(analysis, paths, copies))
    for copy, copied in members.items():
        parts, common = _parts(copy), common_scope(paths[piece] for piece in copied)
        # A second call of one variable scope needs no frame but that scope's own.
        if stem(parts[-1]) not in map(stem, common):
            outer = shared_start(parts, common)
            frame = (*outer, *map(CopyScope, parts[len(outer) :]))
            paths.update({piece: frame + paths[piece][len(outer) :] for piece in copied})
    return paths


def _paths_where_applied(
    analysis: Analysis, paths: dict[Piece, Scope], copies: dict[int, str]
) -> Iterator[tuple[Piece, Scope]]:
    """New paths for the sites of a shared layer that are applied in another part of the model.

    If the op "decoder/lookup" applies the layer "encoder/words", that site is drawn in "decoder".
    Drawn in "encoder", it would pull the decoder's input into the encoder's frame.
    """
    holders = _scopes_around(paths)
    shared = {site for layer in analysis.layers if layer.sites[1:] for site in layer.sites}
    shared -= copies.keys()
    # A Loom names all its ops after the scope that compiled it, whoever wrote them.
    in_looms = {op for loom in analysis.looms for op in loom.block_ops}
    hosts: dict[Scope, dict[Piece, Scope]] = defaultdict(dict)
    for piece, path in paths.items():
        if piece.site in shared and piece.anchor not in in_looms:
            host = _parts(parent_scope(analysis.graph.names[piece.anchor]))
            while host not in holders:
                host = host[:-1]
            hosts[path][piece] = host
    for path, sites in hosts.items():
        away = {piece: host for piece, host in sites.items() if path[: len(host)] != host}
        if len(away) < len(sites):
            for piece, host in away.items():
                yield piece, (*host, *map(CopyScope, path[len(shared_start(path, host)) :]))


class _Translation:
    """Which variable scope each name scope stands for, learnt from the sites.

    If "tower_1/net/fc/MatMul" applies the layer "net/fc", then "tower_1/net/pool" lies in "net".
    """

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
                known, own = parent_scope(known), known
            self._translated[scope] = self._scopes[known], own
        return self._translated[scope]


def _scopes_between_layers(pieces: list[Piece], scopes: dict[Piece, Scope]) -> dict[Piece, Scope]:
    """For each unweighted piece, the deepest scope that has a layer both before and after it."""
    before = _nearest_scopes(((piece, piece.sources) for piece in pieces), scopes)
    after = _nearest_scopes(((piece, piece.targets) for piece in reversed(pieces)), scopes)
    deepest: dict[tuple[tuple[Scope, ...], tuple[Scope, ...]], Scope] = {}
    between = {}
    for piece in pieces:
        if piece.kind == "ops":
            sides = before[piece], after[piece]
            if sides not in deepest:
                shared = (shared_start(one, other) for one in sides[0] for other in sides[1])
                deepest[sides] = max(shared, key=len, default=())
            between[piece] = deepest[sides]
    return between


def _nearest_scopes(
    steps: Iterable[tuple[Piece, list[Piece]]], scopes: dict[Piece, Scope]
) -> dict[Piece, tuple[Scope, ...]]:
    nearest: dict[Piece, tuple[Scope, ...]] = {}
    for piece, neighbours in steps:
        if piece in scopes:
            nearest[piece] = (scopes[piece],)
        elif len(neighbours) == 1:
            nearest[piece] = nearest[neighbours[0]]
        else:
            closest = sorted(neighbours, key=lambda other: abs(other.order - piece.order))
            found = dict.fromkeys(scope for other in closest for scope in nearest[other])
            nearest[piece] = tuple(found)[:_NEIGHBOURS]
    return nearest


def _move_inwards(
    pieces: list[Piece],
    scopes: dict[Piece, Scope],
    own_scopes: dict[Piece, str],
    between: dict[Piece, Scope],
) -> None:
    """Moves an op into the scope whose layers lie before and after it.

    In `net/a -> relu -> net/b`, a relu outside "net" would cut that frame in two.
    """
    deepest: dict[str | Piece, Scope] = {}
    for piece in pieces:
        group, inner = own_scopes.get(piece, piece), between[piece]
        current = deepest.get(group, scopes[piece])
        deepest[group] = inner if inner[: len(current)] == current else current
    for piece in pieces:
        scopes[piece] = deepest[own_scopes.get(piece, piece)]

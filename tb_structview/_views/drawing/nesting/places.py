"""Interleaves variable scopes with loops, conds, Looms and repeats, giving each piece its place."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tb_structview._analysis.results import Analysis, Repeat
from tb_structview._graph import TOP_LEVEL
from tb_structview._views.drawing.elements import Container, Leaf, Piece, Place
from tb_structview._views.drawing.names import Scope, common_scope
from tb_structview._views.drawing.nesting.leaves import assign_leaves
from tb_structview._views.drawing.nesting.scopes import Scoping
from tb_structview._views.drawing.pieces.graph import PieceGraph

# Of two containers with the same members, the one that comes first here is the outer.
_OUTER_FIRST = {"step": 0, "loom": 1, "loop": 1, "cond": 1, "branch": 1, "repeat": 2}

Chain = tuple[Container, ...]


def assign_places(
    analysis: Analysis, graph: PieceGraph, scoping: Scoping, repeats: Sequence[Repeat]
) -> dict[Piece, Place]:
    chains = _container_chains(analysis, graph, repeats)
    scope_of = _container_scopes(chains, scoping.scopes)
    for index, loom in enumerate(analysis.looms):
        if analysis.is_leftover(loom):
            scope_of[
                Container("loom", index)
            ] = ()  # It stays out of the frames of the model in use.
    known: dict[tuple[Chain, Scope], Place] = {}
    frames: dict[Piece, Place] = {}
    for piece in graph.pieces:
        key = chains.get(piece, ()), scoping.scopes.get(piece, ())
        if key not in known:
            known[key] = _interleave(*key, scope_of)
        frames[piece] = known[key]
    leaves = assign_leaves(analysis, graph, scoping.own_scopes, frames)
    return {piece: (*frames[piece], leaves.get(piece) or Leaf(piece)) for piece in graph.pieces}


def _container_chains(
    analysis: Analysis, graph: PieceGraph, repeats: Sequence[Repeat]
) -> dict[Piece, Chain]:
    """The containers around each piece, outermost first."""
    regions = analysis.graph.regions
    looms = {loom.region: index for index, loom in enumerate(analysis.looms)}
    around: dict[int, Chain] = {TOP_LEVEL: ()}
    for index, region in enumerate(regions):
        own = Container("loom", looms[index]) if index in looms else Container(region.kind, index)
        around[index] = (*around[region.parent], own)
    chains = {
        piece: around[analysis.graph.region_of.get(piece.anchor, TOP_LEVEL)]
        for piece in graph.pieces
        if piece.kind in ("layer", "ops")
    }
    chains.update(
        {piece: around[regions[cond].parent] for piece, cond in graph.whole_conds.items()}
    )
    for index, loom in enumerate(analysis.looms):
        if loom.region is None:
            for piece in _anchored(graph, [op for block in loom.blocks for op in block.ops]):
                chains[piece] += (Container("loom", index),)
    for index, repeat in enumerate(repeats):
        steps = [_anchored(graph, step) for step in repeat.steps]
        if sum(map(bool, steps)) > 1:
            for number, pieces in enumerate(steps):
                for piece in pieces:
                    chains[piece] += (Container("repeat", index), Container("step", index, number))
    return _outermost_first(chains)


def _anchored(graph: PieceGraph, ops: Sequence[int]) -> list[Piece]:
    return [piece for op in ops if (piece := graph.piece_of.get(op)) and piece.anchor == op]


def _outermost_first(chains: dict[Piece, Chain]) -> dict[Piece, Chain]:
    distinct = Counter(chains.values())
    sizes: Counter[Container] = Counter()
    for chain, count in distinct.items():
        for container in chain:
            sizes[container] += count
    ordered = {}
    for chain in distinct:
        result = sorted(chain, key=lambda entry: (-sizes[entry], _OUTER_FIRST[entry.kind]))
        # Nothing may come between a repeat and its steps.
        for step in [entry for entry in result if entry.kind == "step"]:
            repeat = Container("repeat", step.number)
            result.remove(repeat)
            result.insert(result.index(step), repeat)
        ordered[chain] = tuple(result)
    return {piece: ordered[chain] for piece, chain in chains.items()}


def _container_scopes(
    chains: dict[Piece, Chain], scopes: dict[Piece, Scope]
) -> dict[Container, Scope]:
    """A container is drawn in the deepest scope that holds all its layers, or else all its ops."""
    layers: dict[Container, set[Scope]] = defaultdict(set)
    others: dict[Container, set[Scope]] = defaultdict(set)
    for chain, scope, kind in {
        (chain, scopes[piece], piece.kind) for piece, chain in chains.items()
    }:
        for container in chain:
            (layers if kind == "layer" else others)[container].add(scope)
    return {container: common_scope(found) for container, found in (others | layers).items()}


def _interleave(chain: Chain, scope: Scope, scope_of: dict[Container, Scope]) -> Place:
    place: list[str | Container] = []
    reached: Scope = ()

    def descend(target: Scope) -> None:
        nonlocal reached
        if target[: len(reached)] == reached:
            place.extend(target[len(reached) :])
            reached = target

    for container in chain:
        # A step or a branch lies directly in its repeat or cond, and its scope lies in it.
        if container.kind in ("step", "branch"):
            place.append(container)
            descend(scope_of[container])
        else:
            descend(scope_of[container])
            place.append(container)
    descend(scope)
    return tuple(place)

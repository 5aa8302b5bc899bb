"""Interleaves variable scopes with loops, conds, Looms and repeats, giving each unit its place."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tb_structview._analysis.results import Analysis, Repeat
from tb_structview._graph import TOP_LEVEL
from tb_structview._views.drawing.loom_wiring import is_leftover
from tb_structview._views.drawing.names import Scope, common_scope, last_part, stem
from tb_structview._views.drawing.op_labels import authors_name
from tb_structview._views.drawing.op_tables import ACTIVATIONS, HELPER_SCOPES, LANDMARKS, plain_type
from tb_structview._views.drawing.parts import Container, Leaf, Place, Unit
from tb_structview._views.drawing.scopes import Scoping
from tb_structview._views.drawing.units import UnitGraph

# In a graph without layers each op gets a box, as long as there are no more than this.
MOST_SINGLE_OPS = 1000
# Of two containers with the same members, the one that comes first here is the outer.
_OUTER_FIRST = {"step": 0, "loom": 1, "loop": 1, "cond": 1, "branch": 1, "repeat": 2}

Chain = tuple[Container, ...]


def assign_places(
    analysis: Analysis, graph: UnitGraph, scoping: Scoping, repeats: Sequence[Repeat]
) -> dict[Unit, Place]:
    chains = _container_chains(analysis, graph, repeats)
    homes = _container_scopes(chains, scoping.scopes)
    # A leftover Loom stays out of the frames of the model that is in use.
    homes.update(
        {
            Container("loom", i): ()
            for i, loom in enumerate(analysis.looms)
            if is_leftover(analysis, loom)
        }
    )
    ways: dict[tuple[Chain, Scope], Place] = {}
    frames: dict[Unit, Place] = {}
    for unit in graph.units:
        key = chains.get(unit, ()), scoping.scopes.get(unit, ())
        if key not in ways:
            ways[key] = _interleave(*key, homes)
        frames[unit] = ways[key]
    leaves = _leaves(analysis, graph, scoping, frames)
    return {unit: (*frames[unit], leaves.get(unit) or Leaf(unit)) for unit in graph.units}


def _container_chains(
    analysis: Analysis, graph: UnitGraph, repeats: Sequence[Repeat]
) -> dict[Unit, Chain]:
    """The containers around each unit, outermost first."""
    regions = analysis.graph.regions
    looms = {loom.region: index for index, loom in enumerate(analysis.looms)}
    around: dict[int, Chain] = {TOP_LEVEL: ()}
    for index, region in enumerate(regions):
        own = Container("loom", looms[index]) if index in looms else Container(region.kind, index)
        around[index] = (*around[region.parent], own)
    chains = {
        unit: around[analysis.graph.region_of.get(unit.anchor, TOP_LEVEL)]
        for unit in graph.units
        if unit.kind in ("layer", "ops")
    }
    chains.update({unit: around[regions[cond].parent] for unit, cond in graph.whole_conds.items()})
    for index, loom in enumerate(analysis.looms):
        if loom.region is None and loom.depths:
            for unit in _anchored(graph, [op for block in loom.depths[0] for op in block.ops]):
                chains[unit] += (Container("loom", index),)
    for index, repeat in enumerate(repeats):
        steps = [_anchored(graph, step) for step in repeat.steps]
        if sum(map(bool, steps)) > 1:
            for number, units in enumerate(steps):
                for unit in units:
                    chains[unit] += (Container("repeat", index), Container("step", index, number))
    return _outermost_first(chains)


def _anchored(graph: UnitGraph, ops: Sequence[int]) -> list[Unit]:
    return [unit for op in ops if (unit := graph.unit_of.get(op)) and unit.anchor == op]


def _outermost_first(chains: dict[Unit, Chain]) -> dict[Unit, Chain]:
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
    return {unit: ordered[chain] for unit, chain in chains.items()}


def _container_scopes(
    chains: dict[Unit, Chain], scopes: dict[Unit, Scope]
) -> dict[Container, Scope]:
    """A container is drawn in the deepest scope that holds all its layers, or else all its ops."""
    layers: dict[Container, set[Scope]] = defaultdict(set)
    others: dict[Container, set[Scope]] = defaultdict(set)
    for chain, scope, kind in {(chain, scopes[unit], unit.kind) for unit, chain in chains.items()}:
        for container in chain:
            (layers if kind == "layer" else others)[container].add(scope)
    return {container: common_scope(found) for container, found in (others | layers).items()}


def _interleave(chain: Chain, scope: Scope, homes: dict[Container, Scope]) -> Place:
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
            descend(homes[container])
        else:
            descend(homes[container])
            place.append(container)
    descend(scope)
    return tuple(place)


def _leaves(
    analysis: Analysis, graph: UnitGraph, scoping: Scoping, frames: dict[Unit, Place]
) -> dict[Unit, Leaf]:
    """Joins unweighted units that have a name scope to themselves, or else feed one another."""
    units = [unit for unit in graph.units if unit.kind == "ops" and not unit.title]
    if not analysis.sites and len(units) <= MOST_SINGLE_OPS:
        return {}
    types = analysis.flow.types
    named: dict[str, Leaf] = {}
    leaves: dict[Unit, Leaf] = {}
    loose: set[Unit] = set()
    for unit in units:
        # A library function names its last op as the scope of its others.
        name = analysis.graph.names[unit.anchor]
        own_scope = name if name in named else scoping.own_scopes.get(unit)
        if own_scope and _is_telling(analysis, own_scope, frames[unit]):
            leaves[unit] = named.setdefault(own_scope, Leaf(unit, last_part(own_scope)))
        elif unit not in graph.whole_conds and not _stands_alone(analysis, unit):
            loose.add(unit)
    for unit in units:
        if unit in loose and unit not in leaves:
            leaves[unit] = leaf = Leaf(unit)
            stack = [unit]
            while stack:
                current = stack.pop()
                for other in (*current.sources, *current.targets):
                    if other in loose and other not in leaves and frames[other] == frames[unit]:
                        leaves[other] = leaf
                        stack.append(other)
    for unit in units:
        if plain_type(types[unit.anchor]) in ACTIVATIONS and len(unit.sources) == 1:
            source = unit.sources[0]
            is_alone = unit not in leaves or leaves[unit].first is unit
            if is_alone and source in leaves and frames[source] == frames[unit]:
                leaves[unit] = leaves[source]
    return leaves


def _is_telling(analysis: Analysis, scope: str, frames: Place) -> bool:
    """Not so a library's own scope, or that of a loop or cond that is drawn anyway."""
    word = plain_type(stem(last_part(scope)))
    return (
        word not in HELPER_SCOPES
        and word not in ACTIVATIONS
        and not any(
            f"{analysis.graph.regions[frame.number].name}/".startswith(f"{scope}/")
            for frame in frames
            if isinstance(frame, Container) and frame.kind in ("loop", "cond")
        )
    )


def _stands_alone(analysis: Analysis, unit: Unit) -> bool:
    op = unit.anchor
    return (
        bool(authors_name(analysis, op))
        or LANDMARKS.search(plain_type(analysis.flow.types[op])) is not None
    )

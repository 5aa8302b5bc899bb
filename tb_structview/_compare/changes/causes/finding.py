"""Runs the rules for causes, and follows each chain of them to its start."""

from collections.abc import Hashable, Iterator, Mapping
from fractions import Fraction

from tb_structview._compare.changes.causes.blocks import block_causes
from tb_structview._compare.changes.causes.companions import known_companions
from tb_structview._compare.changes.causes.sizes import size_causes
from tb_structview._compare.changes.edits import Aspect
from tb_structview._compare.changes.readings.statements import (
    BlockSettings,
    Reading,
    Rewiring,
)
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._layer_specs import SpecDifference


def find_causes(
    alignment: Alignment, readings: list[Reading]
) -> tuple[list[Reading], dict[Reading, Reading]]:
    """The author's edits, and for each consequence the one that it comes from."""
    parents, by_numbers = size_causes(alignment, readings)
    parents.update(known_companions(alignment, readings))
    _add_loom_routing(readings, parents)
    blocks, in_blocks = block_causes(alignment, [r for r in readings if r not in parents])
    parents |= in_blocks
    parents.update(_wider_heads(blocks, by_numbers, parents))
    roots = _roots(parents)
    causes = {reading: roots[reading] for reading in (*blocks, *readings) if reading in roots}
    # A block takes the place of the first edit that follows from it.
    ordered = (in_blocks.get(reading, reading) for reading in readings)
    return [r for r in dict.fromkeys([*ordered, *blocks]) if r not in causes], causes


def _roots(parents: dict[Reading, Reading]) -> dict[Reading, Reading]:
    roots: dict[Reading, Reading] = {}
    for reading, parent in list(parents.items()):  # Those upstream come first, so chains are short.
        seen = {reading}
        while parent in parents and parent not in seen:
            seen.add(parent)
            parent = roots.get(parent) or parents[parent]
        if parent in seen:  # Edits that explain each other in a circle: one is told.
            parents.pop(parent, None)
        if parent is not reading and reading in parents:
            roots[reading] = parent
    return roots


def _wider_heads(
    blocks: list[Reading], causes: Mapping[Hashable, Reading], parents: Mapping[Reading, Reading]
) -> Iterator[tuple[Reading, Reading]]:
    """As many heads in a wider model are wider too."""
    for block in blocks:
        match block.statement:
            case BlockSettings([SpecDifference("head_size", int(before), int(after))]):
                cause = causes.get(("ratio", Fraction(after, before)))
                if cause and cause not in parents:
                    yield block, cause


def _add_loom_routing(readings: list[Reading], parents: dict[Reading, Reading]) -> None:
    """A Loom has a state for each shape, so a new width adds, removes or merges states."""
    routing = [reading for reading in readings if reading.statement == Rewiring("Loom states")]
    causes = [r for r in readings if r not in parents and r not in routing] if routing else []
    if causes:
        cause = next((r for r in causes if r.edit.aspect is Aspect.SIZE), causes[0])
        parents.update((reading, cause) for reading in routing if reading not in parents)

"""What two files cannot tell between them, and the verdict that takes no chances with it."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain

from tb_structview._compare.results import Comparison
from tb_structview._graph import Gap
from tb_structview._wording import gap_text

_NOT_PROVED = "No change shows, but the files lack something that could hide one."


def with_unseen(comparison: Comparison, *sides: tuple[Gap, ...]) -> Comparison:
    layers: dict[str, set[str]] = defaultdict(set)
    for gap in chain(comparison.unseen, *sides):
        layers[gap.what].update(gap.layers)
    gaps = tuple(Gap(what, tuple(sorted(names))) for what, names in layers.items())
    told = set(map(gap_text, comparison.unseen))
    notes = (caveat for caveat in comparison.caveats if caveat not in told)
    return replace(comparison, unseen=gaps, caveats=(*map(gap_text, gaps), *notes))


def strictly(comparison: Comparison) -> Comparison:
    """A difference stands whatever else is unknown. "Same" does not."""
    if comparison.is_same and comparison.unseen:
        return replace(comparison, verdict="undecided", reason=_NOT_PROVED)
    if comparison.layers_agree and comparison.unchecked:
        return replace(comparison, layers_agree=None)
    return comparison

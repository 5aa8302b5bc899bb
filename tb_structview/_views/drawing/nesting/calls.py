"""Tells the calls of a shared scope apart, so that each is drawn as a frame of its own."""

from collections import defaultdict
from typing import TypeAlias

from tb_structview._analysis.results import Analysis
from tb_structview._views.drawing.elements import Container, Piece, Place
from tb_structview._walks import connected_groups

# One use of a layer: its site, or the loop, cond or repeat that holds any number of its sites.
Use: TypeAlias = Piece | Container


def split_calls(analysis: Analysis, places: dict[Piece, Place]) -> dict[Piece, int]:
    """Numbers a scope's pieces by call, given their places inside it. Empty for a single call.

    A scope is called several times if each of its layers is used that many times.
    """
    layers = {piece: analysis.sites[piece.site].layer for piece in places if piece.site is not None}
    if len(set(layers.values())) == len(layers):
        return {}
    uses: dict[Piece, Use] = {
        piece: next((level for level in place if isinstance(level, Container)), piece)
        for piece, place in places.items()
    }
    groups = connected_groups(list(places), Piece.neighbours)
    group_of = {piece: number for number, group in enumerate(groups) for piece in group}
    numbers: dict[int, dict[Use, int]] = defaultdict(dict)
    calls: dict[Piece, int] = {}
    for piece in sorted(layers, key=lambda piece: (group_of[piece], piece.order)):
        seen = numbers[layers[piece]]
        calls[piece] = seen.setdefault(uses[piece], len(seen))
    counts = {len(seen) for seen in numbers.values()}
    if len(counts) > 1 or counts == {1}:
        return {}
    # A container is never divided between calls.
    first_calls = {uses[piece]: call for piece, call in reversed(calls.items())}
    _spread(list(places), calls)
    if _is_one_call(places, uses, calls):
        return {}
    return {piece: first_calls.get(uses[piece], call) for piece, call in calls.items()}


def _spread(pieces: list[Piece], calls: dict[Piece, int]) -> None:
    """Puts an unweighted piece in the call that feeds it, or else in the one that it feeds."""
    for piece in pieces:
        if piece not in calls and (found := [calls[s] for s in piece.sources if s in calls]):
            calls[piece] = max(found)
    for piece in reversed(pieces):
        if piece not in calls:
            calls[piece] = min((calls[t] for t in piece.targets if t in calls), default=0)


def _is_one_call(
    places: dict[Piece, Place], uses: dict[Piece, Use], calls: dict[Piece, int]
) -> bool:
    feeding = {piece: {calls[s] for s in piece.sources if s in calls} for piece in places}
    is_sequence = any(found - {calls[piece]} for piece, found in feeding.items())
    has_repeat = any(isinstance(use, Container) and use.kind == "repeat" for use in uses.values())
    if is_sequence and has_repeat:
        return True  # These are the runs and the odd steps of one sequence.
    # It may be a scope inside that is called twice, while this one joins the results.
    inner, *others = {place[0] for piece, place in places.items() if piece.site is not None}
    joins_calls = any(len(found) > 1 for found in feeding.values())
    return joins_calls and not others and isinstance(inner, str)

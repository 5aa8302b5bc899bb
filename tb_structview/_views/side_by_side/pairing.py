"""Pairs the boxes of two drawings by the ops in them, whatever their names."""

from collections import Counter
from collections.abc import Container, Set
from operator import attrgetter
from typing import TypeAlias

from tb_structview._compare.matching.pairs import one_to_one
from tb_structview._views.drawing.draw import Drawing
from tb_structview._views.drawing.elements import DrawnBox

Pairs: TypeAlias = dict[DrawnBox, DrawnBox]

# Of the paired boxes in two frames, the share that both must hold for the frames to be paired.
_MIN_OVERLAP = 0.3

_REGION_KINDS = {"loop", "cond", "branch"}


def pair_boxes(a: Drawing, b: Drawing, op_pairs: dict[int, int], by_layers: bool = False) -> Pairs:
    """From A's boxes to B's. Steps are paired by position, since only the first is shown."""
    pairs = _pair_leaves(a, b, op_pairs)
    _pair_ends(a, b, pairs)
    pairs.update(_pair_frames(pairs))
    if by_layers:
        _pair_with_whole_frames(pairs)
    _pair_by_neighbours(a, b, pairs)
    _unpair_across_regions(pairs)
    if _pair_strays(a, b, pairs, op_pairs):
        _unpair_across_regions(pairs)
    later = {(box.original(), at): box for box, at in _positions(b).items() if box.twin}
    for box, at in _positions(a).items():
        first = pairs.get(box.original()) if box.twin else None
        if first and (first, at) in later:
            pairs[box] = later.pop((first, at))
    return pairs


def _pair_strays(a: Drawing, b: Drawing, pairs: Pairs, op_pairs: dict[int, int]) -> bool:
    """Pairs leftover loops and conds by name, and then what is in them. Tells if there were any.

    Where several loops call the same layers, the ops of one may be matched in another. Left
    unpaired, both would be drawn as new, each beside a gap.
    """
    taken, matched_a, matched_b = set(pairs.values()), op_pairs.keys(), set(op_pairs.values())

    def strays(frame: DrawnBox, paired: Container[DrawnBox], matched: Set[int]) -> list[DrawnBox]:
        free = (box for box in frame.children if box not in paired and not box.twin)
        return [box for box in free if any(not matched.isdisjoint(b.ops) for b in box.walk())]

    frames = [(a.root, b.root), *(pair for pair in pairs.items() if pair[0].children)]
    known = len(frames)
    for index, (mine, theirs) in enumerate(frames):  # Grows as it is read.
        for likeness in (attrgetter("kind", "title"), attrgetter("kind")):
            others = {likeness(box): box for box in strays(theirs, taken, matched_b)[::-1]}
            for box in strays(mine, pairs, matched_a) if others else ():
                is_wanted = box.kind in _REGION_KINDS or index >= known
                if is_wanted and (other := others.pop(likeness(box), None)):
                    pairs[box] = other
                    taken.add(other)
                    frames.append((box, other))
    return len(frames) > known


def _pair_with_whole_frames(pairs: Pairs) -> None:
    """One framework's layer may be another's frame of several, as attention is."""
    paired = pairs.keys() | pairs.values()
    held = Counter(frame for box in paired for frame in _frames_around(box))

    def whole(box: DrawnBox) -> DrawnBox:
        own = (f for f in _frames_around(box) if f not in paired and held[f] == 1)
        return max((box, *(f for f in own if f.kind == "scope")), key=lambda f: -f.depth)

    for mine, theirs in list(pairs.items()):
        if mine.kind == "layer":
            del pairs[mine]
            pairs[whole(mine)] = whole(theirs)


def _unpair_across_regions(pairs: Pairs) -> None:
    """Unpairs boxes that lie in different loops or conds, since a pair is drawn in one place."""
    partners = pairs | {theirs: mine for mine, theirs in pairs.items()}

    def region(box: DrawnBox) -> DrawnBox | None:
        paired = (frame for frame in box.ancestors() if frame in partners)
        return next((f for f in paired if {f.kind, partners[f].kind} <= _REGION_KINDS), None)

    for mine, theirs in sorted(pairs.items(), key=lambda pair: pair[0].depth):
        around, other = region(mine), region(theirs)
        if mine is not theirs and (around and partners[around]) is not other:
            del pairs[mine], partners[mine], partners[theirs]


def _positions(drawing: Drawing) -> dict[DrawnBox, tuple[int, ...]]:
    """For each box, which step it is in, of each repeat around it."""
    positions: dict[DrawnBox, tuple[int, ...]] = {drawing.root: ()}
    for frame in (drawing.root, *drawing.boxes):
        outer = positions[frame]
        for number, box in enumerate(frame.children):
            positions[box] = (*outer, number) if frame.kind == "repeat" else outer
    return positions


def _pair_leaves(a: Drawing, b: Drawing, op_pairs: dict[int, int]) -> Pairs:
    votes: Counter[tuple[DrawnBox, DrawnBox]] = Counter()
    for box in a.boxes:
        for piece in box.pieces:
            for op in piece.ops:
                partner = b.box_of.get(op_pairs.get(op, -1))
                if partner and partner.kind == box.kind:
                    votes[box.original(), partner.original()] += 1
    return one_to_one(pair for pair, _ in votes.most_common())


def _pair_ends(a: Drawing, b: Drawing, pairs: Pairs) -> None:
    """Outputs hold no ops, and across frameworks no input is matched."""
    for kind in ("input", "output"):
        taken = set(pairs.values())
        mine = [box for box in a.boxes if box.kind == kind and box not in pairs]
        theirs = [box for box in b.boxes if box.kind == kind and box not in taken]
        candidates = [(one, other) for one in mine for other in theirs]
        candidates.sort(
            key=lambda pair: (pair[0].title != pair[1].title, pair[0].subtitle != pair[1].subtitle)
        )
        pairs.update(one_to_one(candidates))


def _frames_around(box: DrawnBox) -> list[DrawnBox]:
    return [frame for frame in box.ancestors() if frame.parent]


def _pair_frames(leaves: Pairs) -> Pairs:
    sizes: Counter[DrawnBox] = Counter()
    shared: Counter[tuple[DrawnBox, DrawnBox]] = Counter()
    for mine, theirs in leaves.items():
        around_mine, around_theirs = _frames_around(mine), _frames_around(theirs)
        sizes.update(around_mine + around_theirs)
        shared.update(
            (one, other)
            for one in around_mine
            for other in around_theirs
            if one.kind == other.kind or not {one.kind, other.kind} & {"repeat", "step"}
        )
    overlap = {
        pair: count / (sizes[pair[0]] + sizes[pair[1]] - count) for pair, count in shared.items()
    }

    def preference(pair: tuple[DrawnBox, DrawnBox]) -> tuple[float, bool, bool]:
        return -overlap[pair], pair[0].kind != pair[1].kind, pair[0].title != pair[1].title

    return one_to_one(
        sorted((pair for pair in overlap if overlap[pair] >= _MIN_OVERLAP), key=preference)
    )


def _pair_by_neighbours(a: Drawing, b: Drawing, pairs: Pairs) -> None:
    """Pairs unweighted boxes that follow paired ones: an op that was replaced by another."""
    taken = set(pairs.values())
    following: dict[DrawnBox, list[DrawnBox]] = {}
    for source, target in b.edges:
        if target.kind == "ops" and not target.twin:
            following.setdefault(source, []).append(target)
    for source, target in a.edges:
        if target.kind == "ops" and not target.twin and target not in pairs and source in pairs:
            free = [box for box in following.get(pairs[source], ()) if box not in taken]
            if len(free) == 1:
                pairs[target] = free[0]
                taken.add(free[0])

"""Lays two drawings over each other as one tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tb_structview._views.documents import Status
from tb_structview._views.drawing.draw import Drawing
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.side_by_side.pairing import Pairs


@dataclass(eq=False, slots=True)
class Spot:
    """A place that a box of either side, or of both, is drawn in."""

    a: DrawnBox | None
    b: DrawnBox | None
    box: DrawnBox  # B's where there is one.
    parent: "Spot | None" = None
    children: list["Spot"] = field(default_factory=list)
    status: Status = "same"
    open: bool = False
    id: int = -1

    def ancestors(self) -> Iterator["Spot"]:
        spot = self.parent
        while spot is not None:
            yield spot
            spot = spot.parent


@dataclass(frozen=True)
class Union:
    root: Spot
    spots: list[Spot]  # By id, without the root.
    of_a: dict[DrawnBox, Spot]
    of_b: dict[DrawnBox, Spot]


def unite(a: Drawing, b: Drawing, pairs: Pairs) -> Union:
    """The tree is B's, with what only A has put in after the box that it follows in A."""
    partners = {theirs: mine for mine, theirs in pairs.items()} | {b.root: a.root}
    of_b = {box: Spot(partners.get(box), box, box) for box in (b.root, *b.boxes)}
    of_a = {mine: of_b[theirs] for theirs, mine in partners.items()}
    order: dict[Spot, tuple[int, int]] = {}
    for box in b.boxes:
        of_b[box].parent = of_b[box.parent or b.root]
        order[of_b[box]] = box.id, 0
    latest = -1
    for box in a.boxes:
        if box in of_a:
            latest = order[of_a[box]][0]
        else:
            of_a[box] = Spot(box, None, box, of_a[box.parent or a.root])
            order[of_a[box]] = latest, box.id + 1
    for spot in sorted(order, key=order.__getitem__):
        if spot.parent:
            spot.parent.children.append(spot)
    for box in reversed(a.boxes):
        spot = of_a[box]
        # A frame of A's alone is left empty when all that it held has a place in B's tree.
        if box.children and not spot.children and spot.parent:
            spot.parent.children.remove(spot)
            del of_a[box]
    return Union(of_b[b.root], _numbered(of_b[b.root]), of_a, of_b)


def _numbered(root: Spot) -> list[Spot]:
    spots: list[Spot] = []
    stack = root.children[::-1]
    while stack:
        spot = stack.pop()
        spot.id = len(spots)
        spots.append(spot)
        stack += reversed(spot.children)
    return spots

"""Lays two drawings over each other as one tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tb_structview._views.documents import Status
from tb_structview._views.drawing.draw import Drawing
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.side_by_side.pairing import Pairs


@dataclass(eq=False, slots=True)
class BoxPair:
    """Two matched boxes, which are drawn in one place, or a box that only one side has."""

    a: DrawnBox | None
    b: DrawnBox | None
    box: DrawnBox  # B's where there is one.
    parent: "BoxPair | None" = None
    children: list["BoxPair"] = field(default_factory=list)
    status: Status = "same"
    open: bool = False
    id: int = -1

    def ancestors(self) -> Iterator["BoxPair"]:
        pair = self.parent
        while pair is not None:
            yield pair
            pair = pair.parent


@dataclass(frozen=True)
class Union:
    root: BoxPair
    pairs: list[BoxPair]  # By id, without the root.
    of_a: dict[DrawnBox, BoxPair]
    of_b: dict[DrawnBox, BoxPair]


def unite(a: Drawing, b: Drawing, matched: Pairs) -> Union:
    """The tree is B's, with what only A has put in after the box that it follows in A."""
    partners = {theirs: mine for mine, theirs in matched.items()} | {b.root: a.root}
    of_b = {box: BoxPair(partners.get(box), box, box) for box in (b.root, *b.boxes)}
    of_a = {mine: of_b[theirs] for theirs, mine in partners.items()}
    order: dict[BoxPair, tuple[int, int]] = {}
    for box in b.boxes:
        of_b[box].parent = of_b[box.parent or b.root]
        order[of_b[box]] = box.id, 0
    latest = -1
    for box in a.boxes:
        if box in of_a:
            latest = order[of_a[box]][0]
        else:
            of_a[box] = BoxPair(box, None, box, of_a[box.parent or a.root])
            order[of_a[box]] = latest, box.id + 1
    for pair in sorted(order, key=order.__getitem__):
        if pair.parent:
            pair.parent.children.append(pair)
    for box in reversed(a.boxes):
        pair = of_a[box]
        # A frame of A's alone is left empty when all that it held has a place in B's tree.
        if box.children and not pair.children and pair.parent:
            pair.parent.children.remove(pair)
            del of_a[box]
    return Union(of_b[b.root], _numbered(of_b[b.root]), of_a, of_b)


def _numbered(root: BoxPair) -> list[BoxPair]:
    pairs: list[BoxPair] = []
    stack = root.children[::-1]
    while stack:
        pair = stack.pop()
        pair.id = len(pairs)
        pairs.append(pair)
        stack += reversed(pair.children)
    return pairs

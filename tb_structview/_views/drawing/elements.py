"""What a drawing is made of while it is being built."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from tb_structview._graph import Tensor
from tb_structview._views.documents import BoxKind


@dataclass(eq=False, slots=True)
class Piece:
    """What is never divided between boxes: an input, an output, a site, or an unweighted op.

    An unweighted cond or Loom block is one piece too.
    """

    kind: BoxKind
    ops: list[int]
    anchor: int  # The op whose name and region place it.
    site: int | None = None
    # Those of its site, and any whose weights the same op applies, as a stack of learned values.
    layers: tuple[int, ...] = ()
    title: str = ""
    subtitle: str = ""
    is_loss: bool = False
    # What it hands to itself on the next trip of its loop. A dict keeps the order.
    state: dict[Tensor, None] = field(default_factory=dict)
    sources: list["Piece"] = field(default_factory=list)  # Without back links.
    targets: list["Piece"] = field(default_factory=list)
    order: int = 0  # Every piece comes after its sources.

    def neighbours(self) -> list["Piece"]:
        return self.sources + self.targets


class Link(NamedTuple):
    source: Piece
    target: Piece
    sent: Tensor
    received: Tensor  # The same after the reshapes and slices on its way.
    inferred: bool
    back: bool
    is_stub: bool = False


class Container(NamedTuple):
    """A frame that comes from the graph's structure. Scopes, in contrast, come from its names."""

    kind: Literal["loop", "cond", "branch", "loom", "repeat", "step"]
    number: int  # Of the region, Loom or repeat.
    step: int = 0


class Leaf(NamedTuple):
    """The last level of a place. Pieces with equal leaves share a box."""

    first: Piece
    title: str = ""


# The way from the top level down to a piece's box. A string is a variable scope.
Place: TypeAlias = tuple[str | Container | Leaf, ...]


@dataclass(eq=False, slots=True)
class DrawnBox:
    kind: BoxKind
    title: str = ""
    subtitle: str = ""
    path: str = ""
    pieces: list[Piece] = field(default_factory=list)  # Only in a box without children.
    ops: list[int] = field(default_factory=list)  # The same; with constants and plumbing.
    note: str = ""
    holds: str = ""  # A frame's layers, in words.
    children: list["DrawnBox"] = field(default_factory=list)
    parent: "DrawnBox | None" = None
    container: Container | None = None
    site: int | None = None
    layer: int | None = None
    layer_kind: str | None = None
    parameters: int | None = 0
    layers: frozenset[int] = frozenset()  # All that are applied inside it.
    is_trained: bool = False  # Some op inside it has a gradient.
    is_unused: bool = False  # A Loom that feeds nothing.
    is_range: bool = False  # A group of neighbours that has no name of its own.
    is_chain: bool = False  # A repeat whose steps feed one another.
    shares_weights: bool = False  # A repeat whose steps do.
    resizes: bool = False  # It pools, strides or upsamples.
    has_residual: bool = False  # Two paths are summed somewhere inside it.
    count: int | None = None
    twin: "DrawnBox | None" = None
    open: bool = False  # In a link of version 1.
    # The siblings that it feeds, without back edges. A dict keeps their order.
    feeds: dict["DrawnBox", None] = field(default_factory=dict)
    depth: int = 0
    id: int = -1

    def walk(self) -> Iterator["DrawnBox"]:
        """This box and all inside it, parents first."""
        stack = [self]
        while stack:
            box = stack.pop()
            yield box
            if box.children:
                stack += box.children[::-1]

    def shown_inside(self) -> list["DrawnBox"]:
        """The boxes that opening it brings on screen. An untitled step has no frame."""
        if self.kind != "repeat":
            return self.children
        step = self.children[0]
        return [step] if step.title else step.children

    def contents(self) -> list["DrawnBox"]:
        """The same, with the boxes of each section in its place."""
        return [
            inner
            for box in self.shown_inside()
            for inner in (box.contents() if box.kind == "section" else [box])
        ]

    def is_loss(self) -> bool:
        return any(piece.is_loss for piece in self.pieces)

    def original(self) -> "DrawnBox":
        """The box that stands for this one while its repeats are folded."""
        box = self
        while box.twin:
            box = box.twin
        return box

    def ancestors(self) -> Iterator["DrawnBox"]:
        """From the parent up to the root."""
        box = self.parent
        while box is not None:
            yield box
            box = box.parent


Ends: TypeAlias = tuple[DrawnBox, DrawnBox]


def rows_of(boxes: list[DrawnBox]) -> list[list[DrawnBox]]:
    """The rows of a layered layout: each box lies just below the lowest of its sources."""
    row_of: dict[DrawnBox, int] = defaultdict(int)
    rows: dict[int, list[DrawnBox]] = defaultdict(list)
    for box in boxes:
        rows[row_of[box]].append(box)
        for target in box.feeds:
            row_of[target] = max(row_of[target], row_of[box] + 1)
    return [rows[row] for row in sorted(rows)]

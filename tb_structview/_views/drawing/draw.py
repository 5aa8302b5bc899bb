"""Runs the passes that make a drawing, in their order."""

from collections.abc import Sequence
from dataclasses import dataclass

from tb_structview._analysis.calls import shared_calls
from tb_structview._analysis.guard import attempt_later
from tb_structview._analysis.results import Analysis, Repeat
from tb_structview._views.drawing.elements import DrawnBox, Ends, Link
from tb_structview._views.drawing.labels.contents import describe_contents, name_ranges
from tb_structview._views.drawing.labels.frames import name_containers, tell_calls_apart
from tb_structview._views.drawing.labels.ops import changes_resolution, label_ops
from tb_structview._views.drawing.membership import assign_ops
from tb_structview._views.drawing.nesting.places import assign_places
from tb_structview._views.drawing.nesting.scopes import assign_scopes
from tb_structview._views.drawing.nesting.sections import add_sections, group_crowded_frames
from tb_structview._views.drawing.nesting.tree import connect, nest
from tb_structview._views.drawing.pieces.graph import build_pieces
from tb_structview._views.drawing.twins import assign_twins
from tb_structview._views.drawing.version1_screen import mark_version1_screen
from tb_structview._views.drawing.weights import weigh


@dataclass(frozen=True)
class Drawing:
    root: DrawnBox  # Holds the top level, and is not drawn itself.
    boxes: list[DrawnBox]  # By id.
    edges: dict[Ends, Link]
    box_of: dict[int, DrawnBox]  # From op to box. Ops that are set aside have no entry.
    copies: list[str]


def draw(analysis: Analysis, repeats: Sequence[Repeat], with_sections: bool = True) -> Drawing:
    """Draws the model with these repeats folded. If that fails, every op is set aside."""
    return attempt_later(
        analysis.graph,
        "the drawing",
        lambda: _draw(analysis, repeats, with_sections),
        lambda: Drawing(DrawnBox("scope"), [], {}, {}, []),
    )


def _draw(analysis: Analysis, repeats: Sequence[Repeat], with_sections: bool) -> Drawing:
    graph = build_pieces(analysis)
    copies = shared_calls(analysis)
    places = assign_places(analysis, graph, assign_scopes(analysis, graph, copies), repeats)
    root = nest(analysis, graph.pieces, places)
    box_of_piece = connect(root, graph.links)
    edges: dict[Ends, Link] = {}
    for link in graph.links:
        ends = box_of_piece[link.source], box_of_piece[link.target]
        if ends[0] is not ends[1] and (ends not in edges or edges[ends].back):
            edges[ends] = link

    leaves = [box for box in root.walk() if box.pieces]
    box_of = assign_ops(analysis, leaves, graph.at_first_depth)
    for box in leaves:
        box.resizes = any(changes_resolution(analysis, piece.anchor) for piece in box.pieces)
        if box.kind == "ops":
            label_ops(analysis, box)
    name_containers(analysis, root, repeats)
    group_crowded_frames(root)
    connect(root, graph.links)
    weigh(analysis, root)
    tell_calls_apart(root, copies)
    describe_contents(analysis, root)
    assign_twins(root)
    mark_version1_screen(root, edges)
    if with_sections and add_sections(root):
        connect(root, graph.links)
        weigh(analysis, root)
        describe_contents(analysis, root)
    name_ranges(root)

    boxes = list(root.walk())[1:]
    for index, box in enumerate(boxes):
        box.id = index
    return Drawing(root, boxes, edges, box_of, sorted(set(copies.values())))

"""Decides which unweighted ops share a box."""

from tb_structview._analysis.naming import authors_name, is_flatten, is_library_scope
from tb_structview._analysis.results import Analysis
from tb_structview._names import last_part
from tb_structview._ops import ACTIVATIONS, OpKind
from tb_structview._views.drawing.elements import Container, Leaf, Piece, Place
from tb_structview._views.drawing.pieces.graph import PieceGraph
from tb_structview._walks import connected_groups, postorder

# In a graph without layers each op gets a box, as long as there are no more than this.
_MAX_SINGLE_OPS = 1000
# A person names these when describing a model, so they never join the arithmetic near them.
_NAMED_STEPS = (OpKind.POOL, OpKind.NORM, OpKind.CONCAT, OpKind.RESIZE, OpKind.CONV, OpKind.CHOICE)
_MIXING = (OpKind.MATMUL, OpKind.ATTENTION)
_ROTATING = (OpKind.NEG, OpKind.SUB, OpKind.ROTARY)


def assign_leaves(
    analysis: Analysis, graph: PieceGraph, own_scopes: dict[Piece, str], frames: dict[Piece, Place]
) -> dict[Piece, Leaf]:
    """Joins the pieces of one name scope, or else those that feed one another in one frame."""
    pieces = [piece for piece in graph.pieces if piece.kind == "ops" and not piece.title]
    if not analysis.sites and len(pieces) <= _MAX_SINGLE_OPS:
        return {}
    named: dict[str, Leaf] = {}
    leaves = _rotations(analysis, graph, frames)
    loose: list[Piece] = []
    for piece in (piece for piece in pieces if piece not in leaves):
        # A library function names its last op as the scope of its others.
        name = analysis.graph.names[piece.anchor]
        own_scope = name if name in named else own_scopes.get(piece)
        if own_scope and _makes_a_title(analysis, own_scope, frames[piece]):
            leaves[piece] = named.setdefault(own_scope, Leaf(piece, last_part(own_scope)))
        elif piece not in graph.whole_conds and not _stands_alone(analysis, piece.anchor):
            loose.append(piece)
    leaves.update(_connected_runs(loose, frames))
    for piece in pieces:
        # An activation belongs with what it activates, even if its author named it.
        if analysis.flow.kinds[piece.anchor] in ACTIVATIONS and len(piece.sources) == 1:
            (source,) = piece.sources
            is_first = piece not in leaves or leaves[piece].first is piece
            if is_first and source in leaves and frames[source] == frames[piece]:
                leaves[piece] = leaves[source]
    return leaves


def _rotations(
    analysis: Analysis, graph: PieceGraph, frames: dict[Piece, Place]
) -> dict[Piece, Leaf]:
    """One box for the ops that give rotary positions to the queries, and one for the keys'."""
    kinds, leaves = analysis.flow.kinds, {}
    for block in (block for block in analysis.blocks if block.spec.rotary):
        own = dict.fromkeys(filter(None, map(graph.piece_of.get, block.ops)))
        mixing = [piece for piece in own if piece.kind == "ops" and kinds[piece.anchor] in _MIXING]
        targets = {piece: [other for other in piece.targets if other in own] for piece in own}
        after = set(postorder(mixing, targets.__getitem__))
        before = [piece for piece in own if piece.kind == "ops" and piece not in after]
        runs = _connected_runs(before, frames)
        rotating = {runs[piece] for piece in before if kinds[piece.anchor] in _ROTATING}
        leaves.update({p: Leaf(run.first, "rotary") for p, run in runs.items() if run in rotating})
    return leaves


def _connected_runs(pieces: list[Piece], frames: dict[Piece, Place]) -> dict[Piece, Leaf]:
    def in_same_frame(piece: Piece) -> list[Piece]:
        return [other for other in piece.neighbours() if frames[other] == frames[piece]]

    return {piece: Leaf(run[0]) for run in connected_groups(pieces, in_same_frame) for piece in run}


def _makes_a_title(analysis: Analysis, scope: str, frames: Place) -> bool:
    """Whether a scope makes a useful title. A library's, or a drawn loop's or cond's, does not."""
    if is_library_scope(analysis, scope):
        return False
    return not any(
        f"{analysis.graph.regions[frame.number].name}/".startswith(f"{scope}/")
        for frame in frames
        if isinstance(frame, Container) and frame.kind in ("loop", "cond")
    )


def _stands_alone(analysis: Analysis, op: int) -> bool:
    is_step = analysis.flow.kinds[op] in _NAMED_STEPS or is_flatten(analysis, op)
    return is_step or bool(authors_name(analysis, op))

"""Links the pieces of a model into the graph that is drawn."""

import heapq
from dataclasses import dataclass

from tb_structview._analysis.results import Analysis
from tb_structview._graph import Tensor
from tb_structview._views.drawing.elements import LOSS_TITLE, Link, Piece
from tb_structview._views.drawing.pieces.claims import claim_ops
from tb_structview._views.drawing.pieces.ends import input_pieces, noise_source, output_pieces
from tb_structview._views.drawing.pieces.loom_wiring import Feed
from tb_structview._views.drawing.pieces.pruning import prune
from tb_structview._views.drawing.pieces.signal import Signal


@dataclass(frozen=True)
class PieceGraph:
    pieces: list[Piece]  # In their order.
    links: list[Link]
    piece_of: dict[int, Piece]
    whole_conds: dict[Piece, int]  # The region of each cond that is one piece.
    stand_ins: dict[int, int]


def build_pieces(analysis: Analysis) -> PieceGraph:
    signal = Signal(analysis)
    inputs, outputs = input_pieces(signal), output_pieces(signal)
    piece_of, whole_conds = claim_ops(signal)
    signal.stop_at(piece_of)
    inner = sorted(set(piece_of.values()), key=lambda piece: analysis.flow.rank[piece.anchor])

    feeds = {piece: _sources_of(piece, signal, piece_of) for piece in inner}
    for piece, found in feeds.items():
        if not found and piece.site is not None and (noise := noise_source(analysis, piece.ops)):
            source, tensor = noise
            inputs.setdefault(tensor, source)
            found.append(Feed(tensor))
    for piece, tensors in outputs.items():
        found = signal.sources((Feed(tensor), piece.anchor) for tensor in tensors)
        is_loss = piece.title == LOSS_TITLE  # Labels and masks reach it too, but are not drawn.
        feeds[piece] = [feed for feed in found if not (is_loss and feed.tensor in inputs)]

    everything = [*dict.fromkeys(inputs.values()), *inner, *outputs]
    pieces, links = _put_in_order(*prune(signal, everything, _links(feeds, inputs, piece_of)))
    kept = set(pieces)
    piece_of = {op: piece for op, piece in piece_of.items() if piece in kept}
    whole_conds = {piece: cond for piece, cond in whole_conds.items() if piece in kept}
    return PieceGraph(pieces, links, piece_of, whole_conds, signal.stand_ins)


def _sources_of(piece: Piece, signal: Signal, piece_of: dict[int, Piece]) -> list[Feed]:
    inputs, carriers = signal.analysis.flow.inputs, signal.carriers
    readers = [
        op
        for op in piece.ops
        if any(source in carriers and piece_of.get(source) is not piece for source in inputs[op])
    ]
    feeds = signal.sources((feed, op) for op in readers for feed in signal.feeds_of(op))
    if piece.site is None:
        return feeds
    # Sites may share a cast or a transpose of their weights, which is no flow of data.
    weighted = signal.analysis.model.weighted
    return [feed for feed in feeds if feed.tensor.op not in weighted]


def _links(
    feeds: dict[Piece, list[Feed]], inputs: dict[Tensor, Piece], piece_of: dict[int, Piece]
) -> list[Link]:
    """One link for each pair of pieces, forward if any of its feeds is."""
    links: dict[tuple[Piece, Piece], Link] = {}
    for target, found in feeds.items():
        for tensor, inferred, back in found:
            source = piece_of.get(tensor.op) or inputs.get(tensor)
            if source is None or source is target:
                continue
            known = links.get((source, target))
            if known is None or (known.back and not back):
                links[source, target] = Link(source, target, tensor, inferred, back)
    return list(links.values())


def _put_in_order(pieces: list[Piece], links: list[Link]) -> tuple[list[Piece], list[Link]]:
    """Sorts sources first, and turns any link that closes a cycle into a back link."""
    position = {piece: index for index, piece in enumerate(pieces)}
    waiting = [0] * len(pieces)
    targets: list[list[int]] = [[] for _ in pieces]
    for link in links:
        if not link.back:
            waiting[position[link.target]] += 1
            targets[position[link.source]].append(position[link.target])
    ready = [index for index, count in enumerate(waiting) if not count]
    stuck = (index for index, count in enumerate(waiting) if count > 0)
    ordered: list[Piece] = []
    while len(ordered) < len(pieces):
        index = heapq.heappop(ready) if ready else next(stuck)
        waiting[index] = 0
        pieces[index].order = len(ordered)
        ordered.append(pieces[index])
        for target in targets[index]:
            waiting[target] -= 1
            if not waiting[target]:
                heapq.heappush(ready, target)
    links = [
        link._replace(back=True) if link.source.order > link.target.order else link
        for link in links
    ]
    for link in links:
        if not link.back:
            link.source.targets.append(link.target)
            link.target.sources.append(link.source)
    return ordered, links

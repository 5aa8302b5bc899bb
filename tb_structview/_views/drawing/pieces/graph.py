"""Links the pieces of a model into the graph that is drawn."""

import heapq
from dataclasses import dataclass

from tb_structview._analysis.data_flow import DataFlow
from tb_structview._analysis.looms.wiring import Source
from tb_structview._analysis.results import Analysis
from tb_structview._graph import Tensor
from tb_structview._names import parent_scope
from tb_structview._views.drawing.elements import Link, Piece
from tb_structview._views.drawing.pieces.claims import claim_ops
from tb_structview._views.drawing.pieces.ends import input_pieces, noise_source, output_pieces
from tb_structview._views.drawing.pieces.pruning import prune
from tb_structview._views.drawing.pieces.side_inputs import set_side_inputs_apart

# A source, and the operand that it has become when it is read.
Arrival = tuple[Source, Tensor]


@dataclass(frozen=True)
class PieceGraph:
    pieces: list[Piece]  # In their order.
    links: list[Link]
    piece_of: dict[int, Piece]
    whole_conds: dict[Piece, int]  # The region of each cond that is one piece.
    at_first_depth: dict[int, int]


def build_pieces(analysis: Analysis) -> PieceGraph:
    data = DataFlow(analysis)
    inputs, outputs = input_pieces(data), output_pieces(data)
    piece_of, whole_conds = claim_ops(data)
    inner = sorted(set(piece_of.values()), key=lambda piece: analysis.flow.rank[piece.anchor])

    arrivals = {piece: _arrivals_at(piece, data, piece_of) for piece in inner}
    for piece, found in arrivals.items():
        if not found and piece.site is not None and (noise := noise_source(analysis, piece.ops)):
            source, tensor = noise
            inputs.setdefault(tensor, source)
            found.append((Source(tensor), tensor))
    for piece, tensors in outputs.items():
        found = list(data.sources(piece.anchor, map(Source, tensors), piece_of))
        # Labels and masks reach the loss too, but are not drawn.
        arrivals[piece] = [
            pair for pair in found if not (piece.is_loss and pair[0].tensor in inputs)
        ]

    everything = [*dict.fromkeys(inputs.values()), *inner, *outputs]
    links = _links(data, arrivals, inputs, piece_of)
    pieces, links = prune(analysis, everything, links)
    pieces, links = _put_in_order(*set_side_inputs_apart(analysis, pieces, links))
    kept = set(pieces)
    piece_of = {op: piece for op, piece in piece_of.items() if piece in kept}
    whole_conds = {piece: cond for piece, cond in whole_conds.items() if piece in kept}
    return PieceGraph(pieces, links, piece_of, whole_conds, data.at_first_depth)


def _arrivals_at(piece: Piece, data: DataFlow, piece_of: dict[int, Piece]) -> list[Arrival]:
    inputs = data.analysis.flow.inputs
    # Sites may share a cast or a transpose of their weights, which is no flow of data.
    weighted = () if piece.site is None else data.analysis.model.weighted
    found: list[Arrival] = []
    for op in piece.ops:
        for before in inputs[op]:
            owner = piece_of.get(before)
            if owner is not piece and (owner or before in data.ops):
                found += data.sources(op, data.operands(op), piece_of)
                break
    return [arrival for arrival in found if arrival[0].tensor.op not in weighted]


def _links(
    data: DataFlow,
    arrivals: dict[Piece, list[Arrival]],
    inputs: dict[Tensor, Piece],
    piece_of: dict[int, Piece],
) -> list[Link]:
    """One link for each pair of pieces, forward if any value between them is."""
    links: dict[tuple[Piece, Piece], Link] = {}
    for target, found in arrivals.items():
        for (tensor, inferred, back), arrival in found:
            source = piece_of.get(tensor.op) or inputs.get(tensor)
            if source is target and back:
                target.state.setdefault(tensor)
            if source is None or source is target:
                continue
            known = links.get((source, target))
            if known is None or (known.back and not back):
                sent = arrival if _leaves_as_it_arrives(data, tensor, arrival, target) else tensor
                links[source, target] = Link(source, target, sent, arrival, inferred, back)
    return list(links.values())


def _leaves_as_it_arrives(data: DataFlow, made: Tensor, arrival: Tensor, target: Piece) -> bool:
    """Whether the rearranging on its way is done by the loop or the module that makes it.

    A loop gives 100×256 where one trip makes 256, and attention joins its heads before it returns.
    """
    graph = data.analysis.graph
    if made == arrival or not data.is_in_region_of(arrival.op, made.op):
        return True
    module = parent_scope(graph.names[arrival.op])
    inside = [graph.names[op].startswith(f"{module}/") for op in (made.op, target.anchor)]
    return module in graph.module_classes and inside == [True, False]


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

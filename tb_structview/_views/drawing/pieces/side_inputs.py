"""Finds side inputs: masks, lengths and the like, which are drawn as stubs and not as edges."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tb_structview._analysis.results import Analysis
from tb_structview._graph import TOP_LEVEL
from tb_structview._layer_specs import LayerKind
from tb_structview._views.drawing.elements import Link, Piece
from tb_structview._walks import postorder

_DISCRETE = ("int", "bool")
_SIDE_NAME = re.compile(r"mask|length|(?<![a-z])lens?(?![a-z])", re.IGNORECASE)


def set_side_inputs_apart(
    analysis: Analysis, pieces: list[Piece], links: list[Link]
) -> tuple[list[Piece], list[Link]]:
    """Marks the links that are stubs, and leaves out the pieces that a side input absorbs."""
    walks = _Walks(pieces, links)
    side = _fed_side_inputs(analysis, walks) | _computed_side_inputs(analysis, walks)
    if not side:
        return pieces, links
    absorbed = _absorb_preparation(analysis, side, walks)
    kept = {}
    for link in links:
        if link.target not in absorbed:
            source = absorbed.get(link.source, link.source)
            is_stub = source in side and link.target.kind != "output"
            kept[source, link.target] = link._replace(source=source, is_stub=is_stub)
    return [piece for piece in pieces if piece not in absorbed], list(kept.values())


class _Walks:
    def __init__(self, pieces: list[Piece], links: list[Link]) -> None:
        self.pieces = pieces
        self.sources: dict[Piece, list[Piece]] = defaultdict(list)
        self.targets: dict[Piece, list[Piece]] = defaultdict(list)
        for link in links:
            self.sources[link.target].append(link.source)
            self.targets[link.source].append(link.target)
        self.layers = [piece for piece in pieces if piece.site is not None]
        self.after_layers = set(postorder(self.layers, self.targets.__getitem__))

    def before(self, pieces: list[Piece]) -> Iterator[Piece]:
        return postorder(pieces, self.sources.__getitem__)


def _fed_side_inputs(analysis: Analysis, walks: _Walks) -> set[Piece]:
    """The inputs that are no layer's data: integers, masks by name, and those that reach no layer.

    In `lstm(embed(tokens), lengths)` the lengths reach a layer, but only beside other data.
    """
    inputs = {piece for piece in walks.pieces if piece.kind == "input"}
    if len(inputs) < 2 or not walks.layers:
        return set()
    likely = {piece for piece in inputs if _looks_like_side_input(analysis, piece)}
    likely |= inputs.difference(walks.before(walks.layers))
    data = inputs - likely
    for layer in walks.layers:
        if walks.after_layers.isdisjoint(walks.sources[layer]):
            fed_by = inputs.intersection(walks.before([layer]))
            is_lookup = analysis.sites[layer.site or 0].spec.kind is LayerKind.EMBEDDING
            if is_lookup or fed_by <= likely:
                data |= fed_by
    return inputs - data if data else set()


def _computed_side_inputs(analysis: Analysis, walks: _Walks) -> set[Piece]:
    """Integers or flags that are made from an input and read in several places beside other data.

    `lengths = sum(sign(tokens))` is read by both directions of an RNN.
    """
    sources, targets, after_layers = walks.sources, walks.targets, walks.after_layers

    def is_beside_data(reader: Piece) -> bool:
        """Or the reader only goes on to prepare a value that is."""
        first_readers = postorder([reader], lambda p: () if p in after_layers else targets[p])
        return all(
            not after_layers.isdisjoint(sources[p]) for p in first_readers if p in after_layers
        )

    return {
        piece
        for piece in walks.pieces
        if piece.kind == "ops"
        and piece not in after_layers
        and len(targets[piece]) > 1
        and (analysis.graph.details.dtype(piece.anchor) or "").startswith(_DISCRETE)
        and all(is_beside_data(target) for target in targets[piece])
    }


def _absorb_preparation(analysis: Analysis, side: set[Piece], walks: _Walks) -> dict[Piece, Piece]:
    """Moves the ops that only prepare one side input, as `1 - mask` does, into that input.

    Returns the input that took each such piece.
    """
    inputs = {piece for piece in side if piece.kind == "input"}
    absorbed: dict[Piece, Piece] = {}
    for piece in walks.pieces:
        origins = {absorbed.get(source, source) for source in walks.sources[piece]}
        is_outside_loops = analysis.graph.region_of.get(piece.anchor, TOP_LEVEL) == TOP_LEVEL
        if piece.kind == "ops" and is_outside_loops and len(origins) == 1 and origins <= inputs:
            absorbed[piece] = origins.pop()
            absorbed[piece].ops += piece.ops
    return absorbed


def _looks_like_side_input(analysis: Analysis, piece: Piece) -> bool:
    tensors = (entry for op in piece.ops for entry in analysis.model.inputs_at.get(op, ()))
    is_discrete = all((entry.dtype or "").startswith(_DISCRETE) for entry in tensors)
    return is_discrete or bool(_SIDE_NAME.search(piece.title))

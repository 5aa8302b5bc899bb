"""Leaves out the pieces and links that would only add clutter."""

from collections import defaultdict
from collections.abc import Iterable

from tb_structview._analysis.results import Analysis
from tb_structview._views.drawing.elements import Link, Piece
from tb_structview._walks import postorder

_MAX_LINKS_TO_END = 4


def prune(
    analysis: Analysis, pieces: list[Piece], links: list[Link]
) -> tuple[list[Piece], list[Link]]:
    """The ops of a piece that is left out join a box beside it."""
    if not analysis.sites:
        return pieces, links
    leftovers = _leftover_outputs(analysis, pieces, links)
    wanted = [
        piece
        for piece in pieces
        if piece.kind == "layer"
        or (piece.kind == "output" and piece not in leftovers)
        or (piece.kind == "ops" and piece.title)  # A Loom's block.
    ]
    kept = _upstream(wanted, _sources(links)).union(wanted)
    links = _thinned([link for link in links if link.target in kept])
    return [piece for piece in pieces if piece in kept], links


def _leftover_outputs(analysis: Analysis, pieces: list[Piece], links: list[Link]) -> set[Piece]:
    """Beside a loss, an unread value from the model's middle is no output: a last state, say."""
    outputs = {piece for piece in pieces if piece.kind == "output" and not piece.is_loss}
    has_loss = any(piece.kind == "output" and piece not in outputs for piece in pieces)
    if analysis.model.outputs_declared or not has_loss:
        return set()
    middle = {link.source for link in links if link.target not in outputs}
    return outputs - {link.target for link in links if link.source not in middle}


def _thinned(links: list[Link]) -> list[Link]:
    """Of the many pieces that feed one output, keeps those that do not also reach it by another."""
    sources = _sources(link for link in links if not link.back)
    implied = {
        (source, end)
        for end, direct in list(sources.items())
        if end.kind == "output" and len(direct) > _MAX_LINKS_TO_END
        for source in _upstream(direct, sources).intersection(direct)
    }
    return [link for link in links if (link.source, link.target) not in implied]


def _sources(links: Iterable[Link]) -> dict[Piece, list[Piece]]:
    sources: dict[Piece, list[Piece]] = defaultdict(list)
    for link in links:
        sources[link.target].append(link.source)
    return sources


def _upstream(pieces: list[Piece], sources: dict[Piece, list[Piece]]) -> set[Piece]:
    """All that feeds the pieces, directly or not."""
    direct = [source for piece in pieces for source in sources.get(piece, ())]
    return set(postorder(direct, lambda piece: sources.get(piece, ())))

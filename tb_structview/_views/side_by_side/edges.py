"""The edges of two drawings, laid over each other."""

from typing import TypeAlias

from tb_structview._views.boxes import BoxTable
from tb_structview._views.documents import Edge, PairedEdge
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.side_by_side.union import BoxPair, Union

Ends: TypeAlias = tuple[BoxPair, BoxPair]


class _Side:
    def __init__(self, table: BoxTable, pair_of: dict[DrawnBox, BoxPair]) -> None:
        self.edges: dict[Ends, Edge] = {}
        self.folded: dict[Ends, Ends] = {}
        for (source, target), edge in zip(table.drawing.edges, table.edges(), strict=True):
            ends = pair_of[source], pair_of[target]
            self.edges[ends] = edge
            self.folded[ends] = pair_of[source.original()], pair_of[target.original()]
        self.folded_ends = set(self.folded.values())
        self.into_new = {source for source, target in self.folded_ends if not _is_paired(target)}
        self.out_of_new = {target for source, target in self.folded_ends if not _is_paired(source)}

    def lacks(self, folded: Ends) -> bool:
        """It has no such edge, in any step, nor a detour through boxes that it alone has."""
        source, target = folded
        is_detour = source in self.into_new and target in self.out_of_new
        return folded not in self.folded_ends and not is_detour


def paired_edges(a: BoxTable, b: BoxTable, union: Union, is_different: bool) -> list[PairedEdge]:
    side_a, side_b = _Side(a, union.of_a), _Side(b, union.of_b)
    edges: list[PairedEdge] = []
    for ends, edge in (side_a.edges | side_b.edges).items():
        in_a, in_b = side_a.edges.get(ends), side_b.edges.get(ends)
        own, other = (side_a, side_b) if in_a else (side_b, side_a)
        # The edges to a loss are thinned out, so that one side lacking one proves nothing.
        is_whole = all(map(_is_paired, ends)) and not ends[1].box.is_loss()
        is_rewired = is_whole and other.lacks(own.folded[ends])
        edges.append(
            {
                "source": ends[0].id,
                "target": ends[1].id,
                "shape": in_a["shape"] if in_a else "",
                "shape_b": in_b["shape"] if in_b else "",
                "read_shape": in_a["read_shape"] if in_a else "",
                "read_shape_b": in_b["read_shape"] if in_b else "",
                "stub": edge["stub"],
                "carried": edge["carried"],
                "inferred": edge["inferred"],
                "back": edge["back"],
                "side": "both" if in_a and in_b else "a" if in_a else "b",
                "changed": is_different and not (in_a and in_b) and is_rewired,
            }
        )
    return edges


def _is_paired(pair: BoxPair) -> bool:
    return pair.a is not None and pair.b is not None

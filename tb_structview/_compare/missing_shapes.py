"""Weight shapes that only one of two files holds. What a file leaves out is no edit."""

from dataclasses import replace

from tb_structview._analysis.results import Analysis
from tb_structview._compare.side import Side
from tb_structview._graph import Shape, completed_shape, shapes_agree


def borrowed_shapes(side: Side, other: Side, pairs: dict[int, int]) -> dict[int, Shape | None]:
    """By op, the shapes of `side`'s weights that their partners say more about."""
    borrowed = {}
    for node, partner in pairs.items():
        if side.is_weight(node) and other.is_weight(partner):
            (own,), (given,) = side.form.labels[node].shapes, other.form.labels[partner].shapes
            if shapes_agree(own, given) and (shape := completed_shape(own, given)) != own:
                borrowed[side.form.ops[node]] = shape
    return borrowed


def with_shapes(analysis: Analysis, shapes: dict[int, Shape | None]) -> Analysis:
    if not shapes:
        return analysis
    graph = analysis.graph
    filled = {op: replace(graph.variables[op], shape=shape) for op, shape in shapes.items()}
    return replace(analysis, graph=replace(graph, variables=graph.variables | filled))

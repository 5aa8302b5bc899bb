"""Weight shapes that only one of two files holds. What a file leaves out is no edit."""

from dataclasses import replace

from tb_structview._analysis.results import Analysis
from tb_structview._compare.canonical.form import WEIGHT
from tb_structview._compare.side import Side
from tb_structview._graph import Shape, completed_shape, element_count, shapes_agree


def borrowed_shapes(side: Side, other: Side, pairs: dict[int, int]) -> dict[int, Shape | None]:
    """By op, the shapes of `side`'s weights that their partners say more about."""
    partial = {node: own for node, own in _shapes(side).items() if element_count(own) is None}
    offered = _shapes(other) if partial else {}
    # The missing length may be just what kept two weights from being matched.
    spare = sorted(offered.keys() - pairs.values())
    borrowed = {}
    for node, own in partial.items():
        candidates = [pairs[node]] if node in pairs else spare
        for partner in candidates:
            if partner in offered and shapes_agree(own, offered[partner]):
                if (shape := completed_shape(own, offered[partner])) != own:
                    borrowed[side.form.ops[node]] = shape
                candidates.remove(partner)
                break
    return borrowed


def _shapes(side: Side) -> dict[int, Shape | None]:
    labels = enumerate(side.form.labels)
    return {node: label.shapes[0] for node, label in labels if label.type == WEIGHT}


def with_shapes(analysis: Analysis, shapes: dict[int, Shape | None]) -> Analysis:
    if not shapes:
        return analysis
    graph = analysis.graph
    filled = {op: replace(graph.variables[op], shape=shape) for op, shape in shapes.items()}
    return replace(analysis, graph=replace(graph, variables=graph.variables | filled))

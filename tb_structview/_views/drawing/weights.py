"""Works out which layers and weights each box holds, and whether training reaches them."""

from functools import cache

from tb_structview._analysis.results import Analysis, Role
from tb_structview._graph import WEIGHT_ROLES
from tb_structview._views.drawing.elements import DrawnBox


def weigh(analysis: Analysis, root: DrawnBox) -> None:
    """A weight counts once in a frame, however many sites and layers there use it."""
    sizes = [variable.size or 0 for variable in analysis.variables]
    weights = [
        [index for index in layer.variables if analysis.variables[index].role in WEIGHT_ROLES]
        for layer in analysis.layers
    ]

    @cache
    def size_of(layers: frozenset[int]) -> int:
        return sum(sizes[index] for index in {one for layer in layers for one in weights[layer]})

    for box in reversed(list(root.walk())):
        if box.children:
            box.layers = frozenset().union(*(child.layers for child in box.children))
            box.is_trained = any(child.is_trained for child in box.children)
            is_known = all(child.parameters is not None for child in box.children)
        else:
            box.is_trained = _has_gradient(analysis, box)
            box.layers = frozenset(layer for piece in box.pieces for layer in piece.layers)
            is_known = all(analysis.layers[layer].parameters is not None for layer in box.layers)
        box.parameters = size_of(box.layers) if is_known else None


def _has_gradient(analysis: Analysis, box: DrawnBox) -> bool:
    consumers, roles, gradient = analysis.flow.consumers, analysis.roles, Role.GRADIENT
    return any(
        roles[reader] is gradient
        for piece in box.pieces
        for op in piece.ops
        for reader in consumers[op]
    )

"""Tells layer, group and instance norms apart, which differ only in the axes that they average."""

from tb_structview._analysis.literals import argument
from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph, Shape
from tb_structview._layer_specs import Variant
from tb_structview._ops import RESHAPES, OpKind


def variant_by_axes(
    graph: OpGraph, flow: Flow, statistic: int, anchor: int, named: Variant | None
) -> Variant | None:
    """`anchor` applies the scale. The author's word, `named`, decides only where axes do not."""
    axes = argument(graph, flow, statistic, "axis")
    axes = (axes,) if isinstance(axes, int) else axes
    if not isinstance(axes, tuple) or not flow.inputs[statistic]:
        return named or Variant.LAYER_NORM
    source = flow.operands(statistic)[0]
    shape, scale = graph.details.shape(*source), _scale_shape(graph, flow, anchor)
    rank = len(graph.details.shape(anchor) or ())
    if not shape or not scale or rank < len(scale):
        return named or (Variant.LAYER_NORM if len(axes) == 1 else None)
    averaged = {axis % len(shape) for axis in axes if isinstance(axis, int)}
    kept = [n for axis, n in enumerate(shape) if axis and axis not in averaged]
    scaled = {axis % rank for axis, n in enumerate(scale, -len(scale)) if n != 1}
    if rank == len(shape) and scaled and all(shape[a] in (None, scale[a - rank]) for a in scaled):
        if scaled.isdisjoint(averaged):
            is_instance = len(kept) == 1 and 0 not in averaged
            # Groups of one channel are the same, and so is a layer norm for each head.
            found = named if named is Variant.GROUP_NORM else Variant.INSTANCE_NORM
            return found if is_instance else None
        if scaled - averaged:
            return named if named is Variant.LAYER_NORM else Variant.GROUP_NORM
        # A norm of one group is a layer norm too.
        return named if named is Variant.GROUP_NORM and kept == [1] else Variant.LAYER_NORM
    # The values were reshaped for the average, and back before the scale.
    channels = max(n or 1 for n in scale)
    if not kept or [shape[axis] for axis in averaged] == [channels]:
        return named or Variant.LAYER_NORM
    is_grouped = len(kept) == 1 and kept[0] and channels % kept[0] == 0
    return Variant.GROUP_NORM if is_grouped and named is not Variant.INSTANCE_NORM else named


def _scale_shape(graph: OpGraph, flow: Flow, anchor: int) -> Shape | None:
    """As it is broadcast, which shows the axes that it varies along."""
    for operand in flow.operands(anchor):
        op = operand.op
        while (
            flow.kinds[op] in RESHAPES
            and flow.inputs[op]
            and flow.rank[flow.inputs[op][0]] < flow.rank[op]
        ):
            op = flow.inputs[op][0]
        if flow.kinds[op] is OpKind.VARIABLE and op in graph.variables:
            return graph.variables[op].shape if op == operand.op else graph.details.shape(*operand)
    return None

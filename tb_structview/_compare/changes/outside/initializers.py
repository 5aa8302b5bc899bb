"""Which variable an initializer serves, and which of its numbers follow from that one's shape."""

import math
from collections import defaultdict

from tb_structview._analysis.results import Role
from tb_structview._compare.changes.values import Value
from tb_structview._compare.matching.whole_graphs import WholeGraph
from tb_structview._graph import Shape, StoredVariable
from tb_structview._ops import OpKind

_SCALE_TOLERANCE = 1e-3  # Well above float32's rounding, and below any edit made by hand.


def initialized_variables(side: WholeGraph) -> dict[int, int]:
    roles, inputs, owners = side.analysis.roles, side.graph.inputs, {}
    assignments = defaultdict(list)
    for op in side.analysis.flow.ops_of([OpKind.ASSIGN]):
        assignments[inputs[op][:1]].append(op)
    for variable in side.graph.variables:
        pending = assignments[(variable,)]
        while pending:
            op = pending.pop()
            if roles[op] is Role.INITIALIZER and op not in owners:
                owners[op] = variable
                pending += inputs[op]
    return owners


def follows_variable(
    old: StoredVariable, new: StoredVariable | None, before: Value, after: Value
) -> bool:
    """For a value in the initializer of a variable that was resized or removed.

    Glorot's and He's limits go as 1 / sqrt(fan), so they move with the shape. A plain 0.02 stays.
    """
    if new is None or not (isinstance(before, float) and isinstance(after, float)):
        return new is None or not isinstance(before, str)
    return any(
        math.isclose(before * before * first, after * after * second, rel_tol=_SCALE_TOLERANCE)
        for first, second in zip(_fans(old.shape), _fans(new.shape), strict=True)
    )


def _fans(shape: Shape | None) -> list[int]:
    lengths = [length or 1 for length in shape or ()] or [1]
    receptive, ends = math.prod(lengths[:-2]), (lengths * 2)[-2:]
    return [receptive * ends[0], receptive * ends[1], receptive * sum(ends)]

"""The last net under "same": weights that differ must be shown to reach no prediction."""

from collections import Counter

from tb_structview._analysis.results import Analysis, Variable
from tb_structview._compare.results import Change
from tb_structview._graph import WEIGHT_ROLES
from tb_structview._ops import WRITES, OpKind
from tb_structview._walks import reach
from tb_structview._wording import listed, shape_text


def unexplained_weights(a: Analysis, b: Analysis) -> list[Change]:
    """For two equal models, the differing weights outside them that may still be read."""
    first, second = _outside(a), _outside(b)
    shapes = [Counter(variable.shape for variable in side) for side in (first, second)]
    gone = [v for v in first if v.shape in shapes[0] - shapes[1] and _may_be_read(a, v)]
    new = [v for v in second if v.shape in shapes[1] - shapes[0] and _may_be_read(b, v)]
    if not gone and not new:
        return []
    before, after = (
        listed([f"{variable.name} {shape_text(variable.shape)}" for variable in side]) or "none"
        for side in (gone, new)
    )
    return [
        Change(
            "model",
            "resized" if gone and new else "added" if new else "removed",
            f"weights that feed the model from outside it: {before} → {after}",
            ops_a=tuple(op for variable in gone for op in variable.ops),
            ops_b=tuple(op for variable in new for op in variable.ops),
        )
    ]


def _outside(analysis: Analysis) -> list[Variable]:
    in_model = set(analysis.model.ops)
    return [v for v in analysis.variables if v.role in WEIGHT_ROLES and in_model.isdisjoint(v.ops)]


def _may_be_read(analysis: Analysis, variable: Variable) -> bool:
    """Whether its value reaches an input of the model, or a queue or dataset that may fill one."""
    flow, inputs = analysis.flow, {entry.tensor.op for entry in analysis.model.inputs}
    reached = reach(variable.ops, flow.consumers, avoid=set(flow.ops_of(WRITES)))
    return any(op in inputs or flow.kinds[op] is OpKind.PIPELINE for op in reached)

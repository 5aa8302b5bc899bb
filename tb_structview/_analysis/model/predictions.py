"""Steps back from what a loss reads to what the model predicts."""

import re

from tb_structview._analysis import op_tables
from tb_structview._analysis.literals import numbers
from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._analysis.model.tail import Tail
from tb_structview._analysis.results import Flow
from tb_structview._graph import Tensor
from tb_structview._walks import reach_within

_LOSS_WORD = re.compile(
    "loss|cost|entropy|xent|objective|metric|accuracy|_error|hinge|log_prob|likelihood|divergence",
    re.IGNORECASE,
)
# A guard adds or clips by a constant this close to 0 or 1.
_GUARD_TOLERANCE = 1e-2
_READOUTS = op_tables.RESHAPES | {"ArgMax"}
_SIGN_TEST = ("LogicalAnd", "Less", "BitwiseAnd", "Bitcast")
_PROBABILITIES = frozenset({"Softmax", "Sigmoid"})


def predictions_behind(forward: ForwardPass, tail: Tail, read: list[Tensor]) -> list[Tensor]:
    """Walks back from `read`, past the logs, clips and reshapes that only serve the loss."""
    flow, scopes = forward.flow, _LossScopes(forward)
    predictions: dict[Tensor, None] = {}
    pending = [(tensor, False) for tensor in reversed(read)]
    seen = set()
    while pending:
        tensor, under_logarithm = item = pending.pop()
        op = tensor.op
        if item in seen or op not in tail.derived or op not in forward.varying:
            continue
        seen.add(item)
        kind = flow.types[op]
        is_readout = kind in _READOUTS or (kind == "Pack" and len(flow.inputs[op]) == 1)
        logarithmic = kind in ("Log", "Log1p") or (under_logarithm and _is_guard(forward, op))
        if op in tail.ops and _signs_zeros(flow, op):
            pending.append((flow.operands(op)[-1], False))
        elif op in tail.ops and (is_readout or logarithmic or scopes.holds(op)):
            pending += [(source, logarithmic) for source in reversed(flow.operands(op))]
        else:
            predictions[tensor] = None
    return list(predictions)


def unread_probabilities(
    forward: ForwardPass, tail: Tail, logits: list[Tensor], loss_ops: set[int]
) -> list[Tensor]:
    """A loss is taken from the logits behind a final softmax, which is then dropped or plotted."""
    flow, scopes = forward.flow, _LossScopes(forward)
    beside_loss = tail.ops
    if forward.outputs is None:
        beside_loss = tail.ops - reach_within(loss_ops, flow.inputs, tail.ops)
    return [
        Tensor(op, 0)
        for tensor in logits
        for op in flow.consumers[tensor.op]
        if flow.types[op] in _PROBABILITIES and op in beside_loss and not scopes.holds(op)
    ]


def _signs_zeros(flow: Flow, op: int) -> bool:
    """Keras puts `where(x is -0.0, -tiny, x)` before an argmax, and reads the sign by a bitcast."""
    if flow.types[op] != "SelectV2" or {flow.types[u] for u in flow.consumers[op]} != {"ArgMax"}:
        return False
    ops = flow.inputs[op]
    for kind in _SIGN_TEST:
        ops = tuple(source for o in ops if flow.types[o] == kind for source in flow.inputs[o])
    return bool(ops) and ops == flow.inputs[op][-1:]


def _is_guard(forward: ForwardPass, op: int) -> bool:
    graph, flow = forward.graph, forward.flow
    fixed = [source for source in flow.inputs[op] if source not in forward.varying]
    if flow.types[op] not in op_tables.LOGARITHM_GUARDS or len(fixed) != len(flow.inputs[op]) - 1:
        return False
    return all(
        min(abs(value), abs(value - 1)) <= _GUARD_TOLERANCE
        for source in fixed
        for value in numbers(graph, flow, source) or ()
    )


class _LossScopes:
    """The name scopes that their author called a loss, and that apply no weights."""

    def __init__(self, forward: ForwardPass) -> None:
        self._names, self._applications = forward.graph.names, forward.applications
        self._unweighted: dict[str, bool] = {}

    def holds(self, op: int) -> bool:
        name = self._names[op]
        ends = (name.find("/", word.end()) for word in _LOSS_WORD.finditer(name))
        return any(self._is_unweighted(name[: end + 1]) for end in ends if end >= 0)

    def _is_unweighted(self, scope: str) -> bool:
        if scope not in self._unweighted:
            inside = (self._names[op].startswith(scope) for op in self._applications)
            self._unweighted[scope] = not any(inside)
        return self._unweighted[scope]

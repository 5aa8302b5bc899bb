"""Steps back from what a loss reads to what the model predicts."""

from enum import Enum, auto

from tb_structview._analysis.literals import numbers
from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._analysis.model.loss_scopes import LossScopes
from tb_structview._analysis.model.tail import Tail
from tb_structview._analysis.results import Flow
from tb_structview._graph import Tensor
from tb_structview._ops import LOSSES, RESHAPES, OpKind
from tb_structview._walks import reach_within

# A guard adds or clips by a constant this close to 0 or 1.
_GUARD_TOLERANCE = 1e-2
# What keeps a logarithm's argument away from zero, given a constant.
_GUARDS = frozenset({OpKind.CLIP, OpKind.MAXIMUM, OpKind.MINIMUM, OpKind.ADD, OpKind.SUB})
_READOUTS = RESHAPES | {OpKind.ARGMAX}
_SIGN_TEST = (OpKind.AND, OpKind.LESS, OpKind.AND, OpKind.BITCAST)
_PROBABILITIES = frozenset({OpKind.SOFTMAX, OpKind.SIGMOID})
_DIFFERENCES = frozenset({OpKind.SUB, OpKind.SQUARED_DIFFERENCE})
_THRESHOLDS = frozenset({OpKind.GREATER, OpKind.GREATER_EQUAL, OpKind.ROUND})
_FULL_PRECISION = ("float32", "float64")


class _Use(Enum):
    """What the loss does with a value."""

    COUNTED = auto()  # Tested for equality with a label.
    MEASURED = auto()  # Set against a target.
    LOGARITHM = auto()
    OTHER = auto()


def predictions_behind(
    forward: ForwardPass, tail: Tail, readers: set[int], loss_ops: set[int]
) -> list[Tensor]:
    """What `readers` take from the model, past the ops that only put it in the loss's form."""
    flow, scopes = forward.flow, LossScopes(forward, loss_ops)
    predictions: dict[Tensor, None] = {}
    pending = [
        (operand, _use_by(flow, reader))
        for reader in sorted(readers, key=flow.rank.__getitem__, reverse=True)
        for operand in reversed(flow.operands(reader))
        if operand.op not in loss_ops
    ]
    seen = set()
    while pending:
        tensor, use = item = pending.pop()
        op = tensor.op
        if item in seen or op not in tail.derived or op not in forward.varying:
            continue
        seen.add(item)
        if op not in tail.ops:
            predictions[tensor] = None
        elif _signs_zeros(flow, op):
            pending.append((flow.operands(op)[-1], use))
        elif passed := _use_through(forward, tail, op, use) or (scopes.holds(op) and _Use.OTHER):
            pending += [(source, passed) for source in reversed(flow.operands(op))]
        else:
            predictions[tensor] = None
    return list(predictions)


def _use_by(flow: Flow, reader: int) -> _Use:
    kind = flow.kinds[reader]
    if kind is OpKind.EQUAL:
        return _Use.COUNTED
    # Sigmoid cross-entropy starts at the product in `where(x > 0, x, 0) - x * z`.
    subtractions = (op for op in flow.consumers[reader] if flow.kinds[op] is OpKind.SUB)
    on_logits = any(flow.kinds[flow.inputs[op][0]] is OpKind.SELECT for op in subtractions)
    measures = on_logits or kind in _DIFFERENCES or kind in LOSSES
    return _Use.MEASURED if measures else _Use.OTHER


def _use_through(forward: ForwardPass, tail: Tail, op: int, use: _Use) -> _Use | None:
    """What becomes of the op's operands, if the op is the loss's own. None if it is the model's."""
    flow = forward.flow
    kind, sources = flow.kinds[op], flow.inputs[op]
    if kind in (OpKind.LOG, OpKind.LOG1P):
        # With no guard, a logarithm that is measured against the target is what was predicted.
        is_predicted = use is _Use.MEASURED and not any(_is_guard(forward, s) for s in sources)
        return None if is_predicted or use is _Use.LOGARITHM else _Use.LOGARITHM
    if kind in _READOUTS or (kind is OpKind.STACK and len(sources) == 1):
        return None if _loses_precision(forward, op) else use
    if use is _Use.LOGARITHM:
        is_divergence = kind is OpKind.DIV and not tail.labels.isdisjoint(sources[:1])
        return use if is_divergence or _is_guard(forward, op) else None
    is_threshold = kind in _THRESHOLDS and len(forward.varying.intersection(sources)) == 1
    return use if use is _Use.COUNTED and is_threshold else None


def _loses_precision(forward: ForwardPass, op: int) -> bool:
    flow, dtype = forward.flow, forward.graph.details.dtype
    if flow.kinds[op] is not OpKind.CAST or not flow.inputs[op]:
        return False
    return "float" in (dtype(*flow.operands(op)[0]) or "") and dtype(op) not in _FULL_PRECISION


def unread_probabilities(
    forward: ForwardPass, tail: Tail, logits: list[Tensor], loss_ops: set[int]
) -> list[Tensor]:
    """A loss is taken from the logits behind a final softmax, which is then dropped or plotted."""
    flow, scopes = forward.flow, LossScopes(forward, loss_ops)
    beside_loss = tail.ops
    if forward.outputs is None:
        beside_loss = tail.ops - reach_within(loss_ops, flow.inputs, tail.ops)
    return [
        Tensor(op, 0)
        for tensor in logits
        for op in flow.consumers[tensor.op]
        if flow.kinds[op] in _PROBABILITIES and op in beside_loss and not scopes.holds(op)
    ]


def _signs_zeros(flow: Flow, op: int) -> bool:
    """Keras puts `where(x is -0.0, -tiny, x)` before an argmax, and reads the sign by a bitcast."""
    if flow.kinds[op] is not OpKind.SELECT or {flow.kinds[u] for u in flow.consumers[op]} != {
        OpKind.ARGMAX
    }:
        return False
    ops = flow.inputs[op]
    for kind in _SIGN_TEST:
        ops = tuple(source for o in ops if flow.kinds[o] == kind for source in flow.inputs[o])
    return bool(ops) and ops == flow.inputs[op][-1:]


def _is_guard(forward: ForwardPass, op: int) -> bool:
    graph, flow = forward.graph, forward.flow
    fixed = [source for source in flow.inputs[op] if source not in forward.varying]
    if flow.kinds[op] not in _GUARDS or len(fixed) != len(flow.inputs[op]) - 1:
        return False
    values = [value for source in fixed for value in numbers(graph, flow, source) or ()]
    if flow.kinds[op] in (OpKind.ADD, OpKind.MAXIMUM):
        return all(0 < value <= _GUARD_TOLERANCE for value in values)
    return all(min(abs(value), abs(value - 1)) <= _GUARD_TOLERANCE for value in values)

"""Finds what a graph gives out. A TF1 file does not say, so there it is what nothing reads."""

from itertools import chain

from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._analysis.model.tail import Tail
from tb_structview._analysis.results import Flow
from tb_structview._graph import TOP_LEVEL, OpGraph, Tensor
from tb_structview._ops import SHAPE_READERS, OpKind
from tb_structview._walks import reach_within

# Loops and Looms make these for every value that they carry, wanted or not.
_EXITS = frozenset({OpKind.LOOP_RESULT, OpKind.LOOM_RESULT})


def find_results(forward: ForwardPass, tail: Tail, scored: set[int]) -> list[Tensor]:
    """The outputs that are not among `scored`, the losses and metrics."""
    if forward.outputs is None:
        return _unread_results(forward, tail, scored)
    if forward.serving:
        return [output for output in forward.outputs if output.op not in forward.aside]
    return [
        output
        for output in forward.outputs
        if output.op not in scored
        and output.op not in forward.aside
        and (output.op in tail.derived or not (scored or forward.trained))
    ]


def can_be_fetched(graph: OpGraph, op: int) -> bool:
    """Whether `Session.run` could return it. Nothing inside a loop or a branch can be fetched."""
    if op not in graph.region_of:
        return True
    region = graph.regions[graph.region_of[op]]
    return region.kind == "cond" and region.parent == TOP_LEVEL


def _unread_results(forward: ForwardPass, tail: Tail, scored: set[int]) -> list[Tensor]:
    graph, flow = forward.graph, forward.flow
    # A branch of the model may have no weights, but it reads the same inputs.
    underived = forward.varying - tail.derived - forward.aside - forward.writes
    unweighted = reach_within(forward.inputs & tail.core, flow.consumers, underived)
    # dynamic_rnn leaves behind the shortest sequence length, which nothing asked for.
    unweighted -= tail.labels.union(flow.ops_of([OpKind.MIN]))
    candidates = (tail.derived & forward.varying) | unweighted
    candidates -= scored | forward.inputs | forward.writes

    named = _named_values(graph, flow, candidates)
    named_ops = {tensor.op for tensor in named}
    ends = {op for op in candidates if _is_unread(forward, op) and can_be_fetched(graph, op)}
    ends -= named_ops
    if exits := {op for op in ends if flow.kinds[op] in _EXITS}:
        wanted = forward.ancestors((ends - exits) | named_ops | tail.core | scored)
        ends -= _spare_exits(graph, flow, exits, wanted)
    return sorted(named.union(forward.tensors(ends)), key=lambda t: (flow.rank[t.op], t.port))


def _named_values(graph: OpGraph, flow: Flow, candidates: set[int]) -> set[Tensor]:
    """Values that end in an Identity, which is how an author names an output."""
    unread = {
        op
        for op, (source, _) in flow.passed.items()
        if source in candidates and flow.kinds[op] is OpKind.IDENTITY
    }
    if unread:
        unread.difference_update(chain.from_iterable(chain(graph.inputs, graph.controls.values())))
    return {
        flow.passed[op]
        for op in unread
        if op not in graph.region_of and flow.kinds[graph.inputs[op][0]] is not OpKind.CALL
    }


def _is_unread(forward: ForwardPass, op: int) -> bool:
    flow = forward.flow
    for user in flow.consumers[op]:
        if user not in forward.backward and flow.kinds[user] not in SHAPE_READERS:
            return False
    return True


def _spare_exits(graph: OpGraph, flow: Flow, exits: set[int], wanted: set[int]) -> set[int]:
    """Unread exits of a loop whose real result is another, and is computed from them."""

    def loop_of(op: int) -> int | None:
        return graph.region_of.get(_value_behind(flow, op))

    with_result = {loop_of(op) for op in wanted.intersection(flow.ops_of(_EXITS))}
    # With no exit read, as in a Loom without a loss, the result is what no layer goes on to use.
    with_result.update(loop_of(op) for op in exits if _value_behind(flow, op) not in wanted)
    return {op for op in exits if _value_behind(flow, op) in wanted and loop_of(op) in with_result}


def _value_behind(flow: Flow, op: int) -> int:
    for kind in (OpKind.LOOM_RESULT, OpKind.LOOP_RESULT):
        if flow.kinds[op] == kind and flow.inputs[op]:
            op = flow.inputs[op][0]
    return op

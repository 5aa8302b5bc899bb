"""Lists the forward loops, with their trip counts where a constant sets them."""

from collections.abc import Callable
from typing import TypeAlias

from tb_structview._analysis.literals import integer
from tb_structview._analysis.results import Analysis, Flow, Loop
from tb_structview._graph import OpGraph, Tensor
from tb_structview._ops import OpKind

ValueOf: TypeAlias = Callable[[Tensor], int | None]


def find_loops(
    graph: OpGraph, flow: Flow, backward: set[int], inside: set[int] | None
) -> tuple[Loop, ...]:
    def value_of(tensor: Tensor) -> int | None:
        return _bound(graph, flow, tensor.op)

    loops = []
    for index, region in enumerate(graph.regions):
        if region.kind == "loop" and region.predicate is not None:
            condition = flow.origin(region.predicate).op
            if backward.isdisjoint((condition, region.predicate.op)) and (
                inside is None or condition in inside
            ):
                loops.append(Loop(index, region.name, trip_count(flow, condition, value_of)))
    return tuple(loops)


def stacked_loops(graph: OpGraph) -> set[int]:
    """The regions of loops that are a stack of blocks, since each trip has weights of its own."""
    readers = graph.dialect.stack_readers
    return (
        {r for op, r in graph.region_of.items() if graph.types[op] in readers} if readers else set()
    )


def layers_in(analysis: Analysis, loop: Loop) -> set[int]:
    around = analysis.graph.regions_around
    return {site.layer for site in analysis.sites if loop.region in around(site.anchor)}


def trip_count(flow: Flow, condition: int, value_of: ValueOf) -> int | None:
    """Known only if every term of the condition is a counter under a constant bound."""
    terms = flow.inputs[condition] if flow.kinds[condition] is OpKind.AND else (condition,)
    counts = [count for op in terms if (count := _counter_trips(flow, op, value_of)) is not None]
    return min(counts) if counts and len(counts) == len(terms) else None


def _counter_trips(flow: Flow, test: int, value_of: ValueOf) -> int | None:
    if flow.kinds[test] not in (OpKind.LESS, OpKind.LESS_EQUAL) or len(flow.inputs[test]) != 2:
        return None
    counter = flow.inputs[test][0]
    if flow.kinds[counter] is not OpKind.LOOP_VARIABLE:
        return None
    following = flow.inputs[counter][1]
    if flow.kinds[following] is not OpKind.ADD or flow.inputs[following][:1] != (counter,):
        return None
    start, stride = value_of(flow.operands(counter)[0]), value_of(flow.operands(following)[-1])
    stop = value_of(flow.operands(test)[1])
    if start is None or stop is None or not stride or stride < 0:
        return None
    stop += flow.kinds[test] is OpKind.LESS_EQUAL
    return max(0, -((start - stop) // stride))


def _bound(graph: OpGraph, flow: Flow, op: int, depth: int = 2) -> int | None:
    """dynamic_rnn runs for min(steps, max(1, longest))."""
    choose = {OpKind.MINIMUM: min, OpKind.MAXIMUM: max}.get(flow.kinds[op])
    if choose is None or not depth:
        return integer(graph, flow, op)
    bounds = [_bound(graph, flow, source, depth - 1) for source in flow.inputs[op]]
    known = [bound for bound in bounds if bound is not None]
    return choose(known) if known and len(known) == len(bounds) else None

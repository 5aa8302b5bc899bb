"""Finds cycles that are no while loop. Graph surgery leaves them, and TensorFlow cannot run one."""

from collections import defaultdict

from tb_structview._importers.tensorflow.control_flow import NEXT_ITERATIONS
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._walks import postorder


def ops_in_cycles(draft: Draft) -> list[int]:
    graph = draft.graph

    def sources(op: int) -> tuple[int, ...]:
        if graph.types[op] in NEXT_ITERATIONS:
            return ()
        return graph.inputs[op] + graph.controls.get(op, ())

    # Every cycle has an op that is read before it is written, and most files have no such op.
    early = [source for op in draft.body.unresolved for source in sources(op) if source >= op]
    order = list(postorder(early, sources))
    readers = defaultdict(list)
    for op in order:
        for source in sources(op):
            readers[source].append(op)
    # Kosaraju's algorithm: in this order, an op reaches no unclaimed op outside its own cycles.
    unclaimed, found = set(order), []
    for op in reversed(order):
        if op in unclaimed and not unclaimed.isdisjoint(readers[op]):
            cycle = list(postorder([op], lambda member: unclaimed.intersection(readers[member])))
            unclaimed.difference_update(cycle)
            found += cycle
        unclaimed.discard(op)
    return found

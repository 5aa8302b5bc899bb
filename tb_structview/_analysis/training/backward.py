"""Finds what trains the model: gradients, updates, and the optimizer's own variables."""

from dataclasses import dataclass, field

from tb_structview._analysis.results import Flow
from tb_structview._analysis.training.gradients import (
    gradient_stores,
    inner_gradients,
    serving_only,
    unnamed_gradients,
)
from tb_structview._analysis.training.predicted import (
    falsely_named,
    predicting_gradients,
    served_ops,
)
from tb_structview._graph import OpGraph
from tb_structview._ops import HOUSEKEEPING, KERNEL_USERS, LOSSES, WRITES, OpKind
from tb_structview._walks import reach, reach_within


@dataclass(frozen=True)
class Training:
    gradients: set[int] = field(default_factory=set)  # Ops that compute a gradient.
    # Those, the updates, and all else that is made from a gradient.
    backward: set[int] = field(default_factory=set)
    # The backward ops, and the others that are never part of a forward pass.
    aside: set[int] = field(default_factory=set)
    updates: list[int] = field(default_factory=list)
    trained: set[int] = field(default_factory=set)  # Variable ops that an optimizer updates.
    slots: set[int] = field(default_factory=set)  # Variable ops that only the optimizer reads.
    optimizers: tuple[str, ...] = ()


def find_training(graph: OpGraph, flow: Flow, sources: set[int], first_release: bool) -> Training:
    """`sources` are the ops at which data enters.

    Everything made from a gradient is set aside, so the first step is to decide which ops are
    gradients. An update is then an optimizer's op or a write among those.
    """
    scopes = graph.dialect.named_gradients(graph)
    named = set().union(*scopes)
    seeds = named.union(flow.ops_of([OpKind.GRADIENT]))
    applies = [op for op in flow.ops_of([OpKind.OPTIMIZER_STEP]) if flow.inputs[op]]
    after_named = reach(named, flow.consumers)
    others = (seeds - after_named).union(applies)
    backward = after_named | reach(others, flow.consumers, avoid=after_named)
    predictive = inner_gradients(graph, flow, named, after_named, seeds)
    if seeds and not first_release:
        predictive |= falsely_named(graph, flow, scopes) | (seeds & served_ops(graph, flow))
        if named:
            predictive |= predicting_gradients(graph, flow, sources, seeds, backward)
    if predictive:
        seeds -= predictive
        backward = reach([*seeds, *applies], flow.consumers)
    housekeeping = set(flow.ops_of(HOUSEKEEPING))
    if not first_release and graph.variables:
        housekeeping |= _assertion_guards(graph, flow)
    writes = _written_variables(flow)
    if not applies and backward.isdisjoint(writes) and not flow.ops_of(LOSSES):
        # Nothing is trained, so any gradient is a result: a force, a saliency map.
        return Training(aside=housekeeping)
    if backward and not named:
        seeds |= unnamed_gradients(graph, flow)
        backward = reach([*seeds, *applies], flow.consumers)
    stores = gradient_stores(flow, backward)
    backward |= stores
    gradients = _with_what_feeds_them(flow, seeds | stores, backward)
    trained = {flow.inputs[op][0] for op in applies}
    slots: set[int] = set()
    if not backward.isdisjoint(writes):
        applied = _feeding_the_forward_pass(flow, sources, backward | housekeeping)
        slots = _follow_through_slots(flow, writes, backward, applied | trained)
        trained.update(
            variable
            for op, variable in writes.items()
            if op in backward
            and variable in applied
            # A scalar that is overwritten from gradients is a loss scale, not a weight.
            and (graph.variables[variable].shape != () or flow.kinds[op] is not OpKind.ASSIGN)
        )
        slots -= _only_reported(flow, slots, trained, writes)
    if backward and not named:
        helpers = serving_only(graph, flow, backward)
        gradients, backward = gradients | helpers, backward | helpers
    trained &= graph.variables.keys()
    updates = applies + [op for op in writes if op in backward]
    slots.update(op for apply in applies for op in flow.inputs[apply][1:] if op in graph.variables)
    names = _optimizer_names(graph, flow, updates, trained)
    return Training(
        gradients, backward, backward | housekeeping, updates, trained, slots - trained, names
    )


def _assertion_guards(graph: OpGraph, flow: Flow) -> set[int]:
    """The cond around an assertion, which gives nothing, and the tests that only it reads."""
    assertions = set(flow.ops_of([OpKind.ASSERTION]))
    conds = {region for op in assertions for region in graph.regions_around(op)[-2:-1]}
    guards = {
        op
        for op in flow.ops_of([OpKind.CHOICE])
        if graph.region_of.get(op) in conds
        and not flow.consumers[op]
        and graph.details.dtype(op) == "bool"
    }
    checks, pending = guards | assertions, list(guards)
    while pending:
        for source in flow.inputs[pending.pop()]:
            is_test = flow.inputs[source] and graph.details.dtype(source) == "bool"
            if is_test and source not in checks and checks.issuperset(flow.consumers[source]):
                checks.add(source)
                pending.append(source)
    return checks


def _with_what_feeds_them(flow: Flow, gradients: set[int], backward: set[int]) -> set[int]:
    """Searches from the other backward ops, which are far fewer than the gradients."""
    others = backward - gradients
    feeding = [op for op in others if not gradients.isdisjoint(flow.consumers[op])]
    return gradients | reach_within(feeding, flow.inputs, others)


def _written_variables(flow: Flow) -> dict[int, int]:
    """The variable of each write. A write's result is the variable too, and may be written on."""
    writes: dict[int, int] = {}
    for op in sorted(flow.ops_of(WRITES), key=flow.rank.__getitem__):
        for target in flow.inputs[op][:1]:
            if flow.kinds[target] is OpKind.VARIABLE or target in writes:
                writes[op] = writes.get(target, target)
    return writes


def _feeding_the_forward_pass(flow: Flow, sources: set[int], aside: set[int]) -> set[int]:
    forward = reach(sources, flow.consumers, avoid=aside)
    forward.update(op for op in flow.ops_of(KERNEL_USERS) if op not in aside)
    return reach(forward.difference(flow.ops_of(WRITES)), flow.inputs, avoid=aside)


def _follow_through_slots(
    flow: Flow, writes: dict[int, int], backward: set[int], weights: set[int]
) -> set[int]:
    """Finds the slots of an optimizer written as plain arithmetic. Adds its ops to `backward`."""
    slots: set[int] = set()
    while True:
        written = {writes[op] for op in backward.intersection(writes)} - weights - slots
        if not written:
            return slots
        slots |= written
        # Initializers and restores write a slot too, but not from a gradient.
        readers = {op for slot in written for op in flow.consumers[slot] if writes.get(op) != slot}
        readers -= set(flow.ops_of([OpKind.SAVER, OpKind.INITIALIZER]))
        backward |= reach(readers, flow.consumers, avoid=backward)


def _only_reported(
    flow: Flow, slots: set[int], trained: set[int], writes: dict[int, int]
) -> set[int]:
    """A running sum of gradient norms is written from gradients too, but no update reads it."""
    used = flow.ops_of([OpKind.OPTIMIZER_STEP]) + [op for op in writes if writes[op] in trained]
    if not used:
        return set()
    serving: set[int] = set()
    while found := (reach(used, flow.inputs) & slots) - serving:
        serving |= found
        used += [op for op in writes if writes[op] in found]
    return slots - serving


def _optimizer_names(
    graph: OpGraph, flow: Flow, updates: list[int], trained: set[int]
) -> tuple[str, ...]:
    words = set()
    for op in updates:
        if flow.kinds[op] not in WRITES:
            words.add(flow.specs[op].word)
        elif flow.inputs[op][0] in trained:
            words |= graph.dialect.optimizer_named_in(graph.names[op])
    return tuple(sorted(words))

"""Splits the forward pass at its last weights."""

from dataclasses import dataclass

from tb_structview._analysis.model.forward import ForwardPass
from tb_structview._walks import reach, reach_within


@dataclass(frozen=True)
class Tail:
    core: set[int]  # The applications and their ancestors.
    derived: set[int]  # The applications and their descendants.
    ops: set[int]  # Derived, and not core.
    labels: set[int]  # Made from inputs that the core does not read, and from nothing derived.


def find_tail(forward: ForwardPass) -> Tail:
    core = forward.ancestors(forward.applications)
    stops = forward.aside | (forward.writes - core)
    derived = reach(forward.applications, forward.flow.consumers, avoid=stops)
    return Tail(core, derived, derived - core, _labels(forward, core, derived))


def _labels(forward: ForwardPass, core: set[int], derived: set[int]) -> set[int]:
    flow, underived = forward.flow, forward.varying - derived
    seeds = forward.inputs - core
    # One iterator may give both features and labels, on different outputs.
    mixed = set()
    for op in forward.inputs & core:
        ports = {
            user: {operand.port for operand in flow.operands(user) if operand.op == op}
            for user in set(flow.consumers[op])
        }
        features = {port for user in ports if user in core for port in ports[user]}
        readers = {user for user in ports if ports[user] - features}
        seeds |= readers & underived
        if readers:
            mixed.add(op)
    return reach_within(seeds, flow.consumers, underived) | mixed

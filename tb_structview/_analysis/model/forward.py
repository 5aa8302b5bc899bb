"""Narrows a graph to the ops that could be the model, leaving out calls that compute nothing."""

from dataclasses import dataclass, replace
from functools import cached_property

from tb_structview._analysis.dependence import Dependence
from tb_structview._analysis.results import Flow
from tb_structview._analysis.training.backward import Training
from tb_structview._graph import OpGraph, Tensor
from tb_structview._ops import NOISE, SHAPE_READERS, WRITES, OpKind
from tb_structview._walks import reach, reach_within


@dataclass(frozen=True)
class ForwardPass:
    graph: OpGraph
    flow: Flow
    inputs: set[int]  # A walk towards the inputs stops here.
    outputs: tuple[Tensor, ...] | None  # Those that the file declares.
    aside: set[int]  # Ops that cannot be part of the forward pass.
    backward: set[int]  # Part of `aside`. A value that only these read is still an output.
    trained: bool
    serving: bool  # The outputs are the model's, even one that looks like a loss.
    varying: set[int]
    weighted: set[int]
    applications: set[int]

    @cached_property
    def writes(self) -> set[int]:
        return set(self.flow.ops_of(WRITES))

    @cached_property
    def sources(self) -> list[tuple[int, ...]]:
        sources = list(self.flow.inputs)
        for op in self.inputs:
            sources[op] = ()
        return sources

    def ancestors(self, ops: set[int]) -> set[int]:
        return reach(ops, self.sources)

    def without(self, ops: set[int]) -> "ForwardPass":
        outputs = self.outputs and tuple(t for t in self.outputs if t.op not in ops)
        return replace(
            self,
            outputs=outputs,
            aside=self.aside | ops,
            applications=self.applications - ops,
        )

    def tensors(self, ops: set[int]) -> list[Tensor]:
        return [Tensor(op, 0) for op in sorted(ops, key=self.flow.rank.__getitem__)]


def find_forward_pass(
    graph: OpGraph,
    flow: Flow,
    inputs: set[int],
    training: Training,
    dependence: Dependence,
    inside: set[int] | None,
    serving: bool,
) -> ForwardPass:
    """`inside` narrows it to a scope's ops, and the weights and constants that they read."""
    forward = ForwardPass(
        graph=graph,
        flow=flow,
        inputs=inputs,
        outputs=graph.outputs and tuple(flow.origin(output) for output in graph.outputs),
        aside=training.aside,
        backward=training.backward,
        trained=bool(training.gradients),
        serving=serving and inside is None,
        varying=dependence.varying,
        weighted=dependence.weighted,
        applications=dependence.applications,
    )
    if forward.outputs is None:
        unused: set[int] = set()
        live = forward.applications - _weight_making_calls(forward)
    else:
        unused = _without_effect(forward, forward.outputs)
        live = forward.applications - unused
    if inside is None:
        # Keras runs a cell once for the shape of its output. That call computes no value.
        dry = reach_within(forward.applications & unused, flow.consumers, unused)
        return replace(forward, applications=live, varying=forward.varying - dry)
    # Data from outside is an input, and what is read outside is a result.
    beyond = set(range(len(graph))) - inside
    return replace(
        forward,
        inputs=inputs | (forward.varying & beyond),
        outputs=None,
        aside=forward.aside | beyond | unused,
        backward=forward.backward | beyond,
        varying=forward.varying - unused,
        applications=live & inside,
    )


def _without_effect(forward: ForwardPass, outputs: tuple[Tensor, ...]) -> set[int]:
    """Varying ops whose values reach no output, variable, gradient or summary."""
    effects = {output.op for output in outputs} | forward.aside | forward.writes
    shape_readers = set(forward.flow.ops_of(SHAPE_READERS))
    return forward.varying - reach(effects - shape_readers, forward.sources, avoid=shape_readers)


def _weight_making_calls(forward: ForwardPass) -> set[int]:
    """Calls on constants, made only to create weights that are later applied to real data."""
    flow, applications, weighted = forward.flow, forward.applications, forward.weighted
    noise = flow.ops_of(NOISE | {OpKind.PYTHON_CALL})
    fed = reach(forward.inputs.union(noise), flow.consumers, avoid=forward.aside)
    unfed = applications - fed
    if not unfed or unfed == applications:
        return set()
    unfed -= forward.ancestors(fed & forward.varying)
    applied_to_data = reach_within(applications - unfed, flow.inputs, weighted)
    other_weights = (weighted & forward.graph.variables.keys()) - applied_to_data
    needed = reach_within(other_weights, flow.consumers, weighted | forward.varying)
    return unfed - forward.ancestors(needed & applications)

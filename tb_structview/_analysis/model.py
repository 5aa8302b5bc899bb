"""Finds the forward computation among everything else that a graph holds.

The core is the applications of weights and their ancestors. The tail follows it, up to the loss.
The model is the core, and the ancestors of what the loss reads or the graph gives out.
"""

from dataclasses import dataclass, replace
from itertools import chain

from tb_structview._analysis import op_tables
from tb_structview._analysis.dependence import Dependence
from tb_structview._analysis.losses import Tail, find_loss, peel
from tb_structview._analysis.results import Flow, Model, ModelInput
from tb_structview._analysis.walks import reach, reach_within
from tb_structview._graph import TOP_LEVEL, OpGraph, Tensor

# They give out a value that was computed inside, whether or not anything wants it.
_EXITS = frozenset({"Exit", "LoomResult"})
_PROBABILITIES = frozenset({"Softmax", "Sigmoid"})


@dataclass(frozen=True)
class Bounds:
    """Where the search for the model starts and stops."""

    inputs: set[int]
    aside: set[int]  # Ops that cannot be part of the forward pass.
    backward: set[int]
    outputs: tuple[Tensor, ...] | None  # Declared ones.
    trained: bool


@dataclass(frozen=True)
class FoundModel:
    model: Model
    applications: set[int]
    loss_ops: set[int]  # The loss and metrics, from their starts onwards.


def find_model(
    graph: OpGraph, flow: Flow, bounds: Bounds, dependence: Dependence, inside: set[int] | None
) -> FoundModel:
    """`inside` narrows the search to a scope's ops, and the weights and constants they read."""
    search = _Search(graph, flow, bounds, dependence)
    applications = search.live_applications()
    unused = search.unused(dependence.varying)
    if inside is None:
        # Keras runs a cell once for the shape of its output. That call computes no value.
        unused = reach_within(dependence.applications & unused, flow.consumers, unused)
    else:
        applications &= inside
        # Data from outside is an input, and what is read outside is a result.
        beyond = set(range(len(graph))) - inside
        inputs = bounds.inputs | (dependence.varying & beyond)
        aside, backward = bounds.aside | beyond | unused, bounds.backward | beyond
        bounds = Bounds(inputs, aside, backward, None, bounds.trained)
    if not applications:
        return _Search(graph, flow, bounds, dependence).whole()
    narrowed = replace(dependence, varying=dependence.varying - unused)
    return _Search(graph, flow, bounds, narrowed).around(applications)


class _Search:
    def __init__(self, graph: OpGraph, flow: Flow, bounds: Bounds, dependence: Dependence) -> None:
        self._graph, self._flow, self._bounds, self._dependence = graph, flow, bounds, dependence
        self._sources = list(flow.inputs)
        for op in bounds.inputs:
            self._sources[op] = ()
        self._writes = set(flow.ops_of(op_tables.WRITES))

    def _ancestors(self, ops: set[int]) -> set[int]:
        return reach(ops, self._sources)

    def unused(self, ops: set[int]) -> set[int]:
        """Those whose values reach no declared output and have no effect, if any is declared."""
        bounds = self._bounds
        if bounds.outputs is None:
            return set()
        effects = {output.op for output in bounds.outputs} | bounds.aside | self._writes
        shape_readers = set(self._flow.ops_of(op_tables.SHAPE_ONLY))
        return ops - reach(effects - shape_readers, self._sources, avoid=shape_readers)

    def live_applications(self) -> set[int]:
        """Leaves out calls that were made only to create weights or to learn a shape."""
        flow, bounds, dependence = self._flow, self._bounds, self._dependence
        applications = dependence.applications
        if bounds.outputs is not None:
            return applications - self.unused(applications)
        noise = flow.ops_of(op_tables.RANDOM | op_tables.PYTHON_CALLS)
        fed = reach(bounds.inputs.union(noise), flow.consumers, avoid=bounds.aside)
        unfed = applications - fed
        if unfed and len(unfed) < len(applications):
            unfed -= self._ancestors(fed & dependence.varying)
            weighted = dependence.weighted
            used = reach_within(applications - unfed, flow.inputs, weighted)
            unused = (weighted & self._graph.variables.keys()) - used
            needed = reach_within(unused, flow.consumers, weighted | dependence.varying)
            return applications - (unfed - self._ancestors(needed & applications))
        return applications

    def whole(self) -> FoundModel:
        """With no weights to go by, everything that is computed is the model."""
        flow, bounds = self._flow, self._bounds
        computing = {op for ops in flow.of_type.values() for op in ops}
        computing -= set(flow.ops_of(["NoOp"]))
        housekeeping = bounds.backward.union(
            reach(flow.ops_of(op_tables.SAVERS), flow.consumers),
            flow.ops_of(op_tables.INITIALIZERS),
        )
        ends = {
            op for op in computing - housekeeping if bounds.backward.issuperset(flow.consumers[op])
        }
        if bounds.outputs:
            ends = (ends & (self._writes | bounds.aside)) | {output.op for output in bounds.outputs}
        ops = self._ancestors(ends) if ends else computing or set(range(len(self._graph)))
        outputs = bounds.outputs or self._tensors(ends or ops)
        return FoundModel(self._model(ops, outputs, bool(bounds.outputs), None), set(), set())

    def around(self, applications: set[int]) -> FoundModel:
        graph, flow, bounds = self._graph, self._flow, self._bounds
        tail = self._tail(applications)
        loss = find_loss(graph, flow, tail)
        scored = reach_within(loss.ends, flow.consumers, tail.ops)
        results = self._results(tail, scored)
        spared = self._ancestors({result.op for result in results})
        starts = loss.starts - spared
        loss_ops = reach_within(starts | scored, flow.consumers, tail.ops) - spared

        first_starts = {op for op in starts if loss_ops.isdisjoint(flow.inputs[op])}
        predictions = peel(graph, flow, tail, self._read_by(first_starts, loss_ops))
        predictions += self._unread_probabilities(tail, predictions)
        kept = self._ancestors({tensor.op for tensor in results + predictions})

        # A term made from what is already in the model is a penalty or a report. A term that
        # brings a layer of its own is how that layer's result is used.
        fresh = reach_within(applications - kept, flow.consumers, tail.derived)
        terms = [t for t in self._read_by(loss_ops, loss_ops) if t.op in fresh]
        predictions += peel(graph, flow, tail, terms)
        predictions += self._reported(tail, fresh - loss_ops, has_loss=bool(loss_ops))

        ops = self._ancestors({tensor.op for tensor in results + predictions} | applications)
        declared = bounds.outputs is not None and not loss_ops
        outputs = results if declared and results else self._ends(ops, results + predictions)
        model = self._model(ops, tuple(outputs), declared, loss.name if loss_ops else None)
        return FoundModel(model, applications, loss_ops - ops)

    def _tail(self, applications: set[int]) -> Tail:
        flow, bounds, varying = self._flow, self._bounds, self._dependence.varying
        core = self._ancestors(applications)
        derived = reach(applications, flow.consumers, avoid=bounds.aside | (self._writes - core))
        read = {
            operand
            for op in bounds.inputs & core
            for user in flow.consumers[op]
            if user in core
            for operand in flow.operands(user)
        }
        unread = bounds.inputs - core
        # One iterator may give both features and labels, on different outputs.
        first_users = {
            user
            for op in bounds.inputs & core
            for user in flow.consumers[op]
            if any(operand.op == op and operand not in read for operand in flow.operands(user))
        }
        mixed = {
            op for op in bounds.inputs & core if not first_users.isdisjoint(flow.consumers[op])
        }
        labels = reach_within(
            unread | (first_users & varying - derived), flow.consumers, varying - derived
        )
        return Tail(
            core, derived, derived - core, varying, labels | mixed, bounds.backward, bounds.trained
        )

    def _results(self, tail: Tail, scored: set[int]) -> list[Tensor]:
        """What the graph gives out, other than losses and metrics."""
        flow, bounds, varying = self._flow, self._bounds, self._dependence.varying
        if bounds.outputs is not None:
            return [
                output
                for output in bounds.outputs
                if output.op not in scored
                and output.op not in bounds.aside
                and (output.op in tail.derived or not (scored or bounds.trained))
            ]
        # A branch of the model may have no weights, but it reads the same inputs.
        unweighted = reach_within(
            bounds.inputs & tail.core,
            flow.consumers,
            varying - tail.derived - bounds.aside - self._writes,
        )
        # dynamic_rnn leaves behind the shortest sequence length, which nothing asked for.
        unweighted -= tail.labels.union(flow.ops_of(["Min"]))
        candidates = ((tail.derived & varying) | unweighted) - scored
        candidates -= bounds.inputs | self._writes
        candidates = {op for op in candidates if self._can_be_fetched(op)}
        ends = {op for op in candidates if self._is_unread(op)}
        named = {tensor for tensor in self._named_results() if tensor.op in candidates}
        ends -= {tensor.op for tensor in named}
        exits = {op for op in ends if flow.types[op] in _EXITS}
        if exits:
            ends -= self._spare_exits(
                exits, self._ancestors((ends - exits) | {t.op for t in named} | tail.core | scored)
            )
        return sorted(named.union(self._tensors(ends)), key=lambda t: (flow.rank[t.op], t.port))

    def _spare_exits(self, exits: set[int], wanted: set[int]) -> set[int]:
        """Unread exits of a loop whose real result is another, and is computed from them."""

        def loop_of(op: int) -> int | None:
            return self._graph.region_of.get(self._value_behind(op))

        fruitful = {loop_of(op) for op in wanted.intersection(self._flow.ops_of(_EXITS))}
        return {op for op in exits if self._value_behind(op) in wanted and loop_of(op) in fruitful}

    def _can_be_fetched(self, op: int) -> bool:
        """Nothing inside a loop or a branch can."""
        graph = self._graph
        if op not in graph.region_of:
            return True
        region = graph.regions[graph.region_of[op]]
        return region.kind == "cond" and region.parent == TOP_LEVEL

    def _is_unread(self, op: int) -> bool:
        flow = self._flow
        users = flow.consumers[op]
        if not users:
            return True
        if not self._bounds.backward.issuperset(users):
            return all(
                user in self._bounds.backward or flow.types[user] in op_tables.SHAPE_ONLY
                for user in users
            )
        carried = flow.inputs[self._value_behind(op)]
        return all(flow.types[source] not in op_tables.GRADIENT_STORES for source in carried)

    def _value_behind(self, op: int) -> int:
        flow = self._flow
        for kind in ("LoomResult", "Exit"):
            if flow.types[op] == kind and flow.inputs[op]:
                op = flow.inputs[op][0]
        return op

    def _named_results(self) -> set[Tensor]:
        """Values that end in an Identity, which is how an author names an output."""
        graph, flow = self._graph, self._flow
        read = set(chain.from_iterable(chain(graph.inputs, graph.controls.values())))
        return {
            origin
            for op, origin in flow.passed.items()
            if op not in read
            and op not in graph.region_of
            and graph.types[op] == "Identity"
            and graph.types[graph.inputs[op][0]] != "IdentityN"
        }

    def _read_by(self, ops: set[int], loss_ops: set[int]) -> list[Tensor]:
        flow = self._flow
        return [
            operand
            for op in sorted(ops, key=flow.rank.__getitem__)
            for operand in flow.operands(op)
            if operand.op not in loss_ops
        ]

    def _unread_probabilities(self, tail: Tail, logits: list[Tensor]) -> list[Tensor]:
        """Keras takes its loss from the logits behind a final softmax, and drops the softmax."""
        flow = self._flow
        if self._bounds.outputs is None:
            return []
        return [
            Tensor(op, 0)
            for tensor in logits
            for op in flow.consumers[tensor.op]
            if flow.types[op] in _PROBABILITIES
            and op in tail.ops
            and peel(self._graph, flow, tail, [Tensor(op, 0)]) == [(op, 0)]
        ]

    def _reported(self, tail: Tail, fresh: set[int], has_loss: bool) -> list[Tensor]:
        """Results that only a summary, an assertion or a variable receives."""
        flow, bounds = self._flow, self._bounds
        if has_loss:
            # The model was found by its loss; how its other copies are plotted is not part of it.
            activations = set(flow.ops_of(op_tables.ACTIVATIONS))
            ends = reach_within(fresh & tail.core, flow.consumers, activations & tail.ops)
            ends.update(
                op
                for write in self._writes - bounds.aside
                for op in flow.inputs[write]
                if op in fresh
            )
        else:
            receivers = (bounds.aside - bounds.backward) | self._writes
            ends = {op for op in fresh if not receivers.isdisjoint(flow.consumers[op])}
        return list(self._tensors(ends & self._dependence.varying))

    def _ends(self, ops: set[int], candidates: list[Tensor]) -> list[Tensor]:
        """The candidates that the model does not go on to use, so that a loss on a hidden layer
        adds no output."""
        flow = self._flow

        def is_used(tensor: Tensor) -> bool:
            return any(
                user in ops
                and flow.types[user] not in op_tables.SHAPE_ONLY
                and tensor in flow.operands(user)
                for user in flow.consumers[tensor.op]
            )

        ends = [tensor for tensor in dict.fromkeys(candidates) if not is_used(tensor)]
        return [tensor for tensor in ends if self._can_be_fetched(tensor.op)] or ends

    def _tensors(self, ops: set[int]) -> tuple[Tensor, ...]:
        return tuple(Tensor(op, 0) for op in sorted(ops, key=self._flow.rank.__getitem__))

    def _model(
        self, ops: set[int], outputs: tuple[Tensor, ...], declared: bool, loss: str | None
    ) -> Model:
        flow, inputs = self._flow, self._bounds.inputs & ops
        read = {output for output in outputs if output.op in inputs}
        for op in inputs:
            for user in set(flow.consumers[op]) & ops - inputs:
                read.update(operand for operand in flow.operands(user) if operand.op == op)
        return Model(
            ops=sorted(ops, key=flow.rank.__getitem__),
            inputs=tuple(self._input(tensor) for tensor in sorted(read)),
            outputs=outputs,
            outputs_declared=declared,
            varying=self._dependence.varying & ops | inputs,
            weighted=self._dependence.weighted & ops,
            loss=loss,
        )

    def _input(self, tensor: Tensor) -> ModelInput:
        name, details = self._graph.names[tensor.op], self._graph.details
        label = f"{name}:{tensor.port}" if tensor.port else name
        return ModelInput(tensor, label, details.shape(*tensor), details.dtype(*tensor))

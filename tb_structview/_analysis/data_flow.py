"""Finds the ops that carry the model's data, and which of them feeds which.

In `relu(reshape(x, shape(y)) @ w)` the data goes from `x` to the product and on to `relu`. The
weight and `shape(y)` carry none, and the reshape only passes it on.
"""

import re
from collections.abc import Container, Iterable, Iterator
from functools import cached_property

from tb_structview._analysis.looms.wiring import Source, infer_sources
from tb_structview._analysis.naming import is_flatten
from tb_structview._analysis.results import Analysis, ModelInput, Role
from tb_structview._graph import TOP_LEVEL, Tensor
from tb_structview._names import last_part
from tb_structview._ops import RESHAPES, ROUTING, SHAPE_READERS, SLICES, OpKind

# They hand values on without computing anything.
PASSING_KINDS = (
    ROUTING
    | RESHAPES
    | SLICES
    | {OpKind.TRANSPOSE, OpKind.TILE, OpKind.BROADCAST, OpKind.DEFAULT_INPUT, OpKind.NEXT_BATCH}
    | {OpKind.LIST_WRITE, OpKind.LIST_READ, OpKind.PUSH}
)
# A scalar input with more readers than this is a switch for the whole model, whatever its name.
_MAX_SCALAR_DATA_READERS = 4
_SWITCH_NAME = re.compile(r"keep|dropout|is_?train|^training|train_?mode|phase", re.IGNORECASE)
# A longer run of passing ops is broken, which bounds the search for an op's sources.
_LONGEST_PASSING_RUN = 24


class DataFlow:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.switches = _switches(analysis)  # Inputs such as `is_training`, which are no data.
        self.input_ops = {entry.tensor.op for entry in analysis.model.inputs}
        # An unrolled Loom repeats its blocks at each depth. This maps later depths onto the first.
        self.at_first_depth: dict[int, int] = {}
        self._loom_sources: dict[int, list[Source]] = {}
        self._block_ops: set[int] = set()
        self._loom_passing: set[int] = set()
        self._read_looms()
        self.after_layers, self.ops = self._find_data_ops()

    def sources(
        self, reader: int, operands: Iterable[Source], stops: Container[int]
    ) -> Iterator[tuple[Source, Tensor]]:
        """Follows an op's operands back through passing ops, but not through `stops`.

        Gives each source with the operand that it arrives as.
        """
        seen: set[tuple[int, bool]] = set()
        stack = [(operand, reader, operand.tensor) for operand in operands][::-1]
        while stack:
            source, user, arrival = stack.pop()
            op = source.tensor.op
            if op in stops or op not in self.passing:
                if op in stops or op in self.ops:
                    yield source, arrival
            elif (op, source.back) not in seen:
                seen.update({(op, source.back), (op, True)})
                stack.extend(
                    (Source(tensor, inferred or source.inferred, back or source.back), op, arrival)
                    for tensor, inferred, back in reversed(self._passed_on(op, user))
                )

    def operands(self, op: int) -> list[Source]:
        if op in self._loom_sources:
            return self._loom_sources[op]
        operands = self.analysis.flow.operands(op)
        if self.analysis.flow.kinds[op] is OpKind.LOOP_VARIABLE:
            return [Source(tensor, back=place == 1) for place, tensor in enumerate(operands[:2])]
        return [Source(tensor) for tensor in operands]

    def is_in_region_of(self, op: int, other: int) -> bool:
        graph = self.analysis.graph
        region, current = graph.region_of.get(other, TOP_LEVEL), graph.region_of.get(op, TOP_LEVEL)
        while current > region:
            current = graph.regions[current].parent
        return current == region

    def _passed_on(self, op: int, reader: int) -> list[Source]:
        operands, kind = self.operands(op), self.analysis.flow.kinds[op]
        if kind is OpKind.CHOICE:
            return operands[1:]
        if kind is OpKind.LOOP_VARIABLE and not self.is_in_region_of(reader, op):
            return [Source(operands[-1].tensor)]  # After its loop it holds the last trip's value.
        return operands

    def _read_looms(self) -> None:
        analysis = self.analysis
        for loom in analysis.looms:
            self._loom_sources.update(infer_sources(analysis, loom))
            self._loom_passing.update(entry.op for entry in loom.entries)
            for blocks in loom.depths[1:]:
                for block, first in zip(blocks, loom.blocks, strict=False):
                    for index, op in enumerate(block.ops if first.ops else ()):
                        self.at_first_depth[op] = first.ops[min(index, len(first.ops) - 1)]
            for block in loom.blocks:
                ops = {op for op in block.ops if analysis.roles[op] is not Role.LOSS}
                self._block_ops |= ops
                if len(ops) < len(block.ops) and ops.isdisjoint(analysis.site_of):
                    self._loom_passing |= ops  # The block is a loss or a metric.
        for op in self._block_ops:
            self.at_first_depth.pop(op, None)

    def _find_data_ops(self) -> tuple[set[int], set[int]]:
        analysis = self.analysis
        allowed = self._block_ops.union(analysis.model.ops)
        allowed.difference_update(self.at_first_depth, *(loom.wiring for loom in analysis.looms))
        layers = (analysis.site_of.keys() - self.at_first_depth.keys()) | self._loom_sources.keys()
        after_layers = self._downstream(layers, allowed)
        inputs = {entry.tensor.op for entry in analysis.model.inputs if entry not in self.switches}
        ops = after_layers | self._downstream(inputs, allowed - after_layers)
        # In a graph of constants alone, they are the data.
        return after_layers, ops or {op for op in allowed if analysis.flow.inputs[op]} or allowed

    def _downstream(self, starts: set[int], allowed: set[int]) -> set[int]:
        flow = self.analysis.flow
        reached, stack = set(starts), list(starts)
        while stack:
            op = stack.pop()
            for reader in flow.consumers[op]:
                if reader in reached or reader not in allowed:
                    continue
                kind = flow.kinds[reader]
                if kind is OpKind.LOOP_VARIABLE and op not in flow.inputs[reader][:2]:
                    continue
                if kind not in SHAPE_READERS or not self.analysis.sites:
                    reached.add(reader)
                    stack.append(reader)
        return reached

    @cached_property
    def passing(self) -> set[int]:
        flow = self.analysis.flow
        candidates = self.ops - self.input_ops - self.analysis.site_of.keys()
        run_length = dict.fromkeys(self._loom_sources.keys() | (self._loom_passing & candidates), 0)
        passing = [op for op in candidates - run_length.keys() if self._only_passes(op)]
        for op in sorted(passing, key=flow.rank.__getitem__):
            length = 1 + max((run_length.get(source, 0) for source in flow.inputs[op]), default=0)
            is_loops_own = flow.kinds[op] in (OpKind.LOOP_VARIABLE, OpKind.LOOP_RESULT)
            if length <= _LONGEST_PASSING_RUN or is_loops_own:
                run_length[op] = length
        return set(run_length)

    def _only_passes(self, op: int) -> bool:
        graph, flow = self.analysis.graph, self.analysis.flow
        kind = flow.kinds[op]
        if kind is OpKind.CHOICE:
            selector, *branches = flow.inputs[op]
            if self.input_ops.issuperset(branches):
                return True  # It picks the training or the test data.
            # It is a step of its own if data decides it, or if a branch gives a value from outside.
            return selector not in self.ops and all(
                source not in self.ops or self.is_in_region_of(source, op) for source in branches
            )
        if kind is OpKind.STACK:
            return len(flow.inputs[op]) == 1
        is_named_step = op in graph.declared_layers or is_flatten(self.analysis, op)
        return kind in PASSING_KINDS and not is_named_step


def _switches(analysis: Analysis) -> set[ModelInput]:
    inputs, consumers = analysis.model.inputs, analysis.flow.consumers
    switches = {
        entry
        for entry in inputs
        if (entry.shape in ((), None) and _SWITCH_NAME.search(last_part(entry.name)))
        or (entry.shape == () and len(consumers[entry.tensor.op]) > _MAX_SCALAR_DATA_READERS)
    }
    return switches if len(switches) < len(inputs) else set()

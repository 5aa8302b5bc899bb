"""Finds the ops that carry the model's data, and what feeds each of them."""

import re
from collections.abc import Collection, Iterable

from tb_structview._analysis.results import Analysis, ModelInput, Role
from tb_structview._graph import TOP_LEVEL
from tb_structview._names import last_part
from tb_structview._views.drawing.op_tables import MOVERS, SHAPE_READERS, plain_type
from tb_structview._views.drawing.pieces.loom_wiring import Feed, infer_feeds

# A switch that is read in more places than this would bury the drawing in edges.
_MAX_SETTING_READERS = 4
# A longer run of movers gets a box, which bounds the search for an op's sources.
_LONGEST_MOVER_RUN = 24

_SETTING_NAME = re.compile(r"keep|dropout|is_?train|^training|train_?mode|phase", re.IGNORECASE)


class Signal:
    """The data's way through the model, without weights, constants and shape arithmetic."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.settings = _settings(analysis)
        self.input_ops = {entry.tensor.op for entry in analysis.model.inputs}
        self.loom_feeds: dict[int, list[Feed]] = {}
        # An unrolled Loom is drawn at its first depth. This maps the ops of the others onto it.
        self.stand_ins: dict[int, int] = {}
        self._block_ops: set[int] = set()
        self._undrawn: set[int] = set()
        self._read_looms()
        self.after_layers, self.carriers = self._find_carriers()
        self.movers = self._find_movers()  # The carriers that edges pass through.

    def stop_at(self, ops: Collection[int]) -> None:
        """Makes these ops sources in their own right, since they are drawn."""
        self.movers.difference_update(ops)
        self.carriers.update(ops)

    def sources(self, feeds: Iterable[tuple[Feed, int]]) -> list[Feed]:
        """Follows feeds, each with the op that reads it, back through movers."""
        found: list[Feed] = []
        seen: set[tuple[int, bool]] = set()
        stack = list(feeds)[::-1]
        while stack:
            feed, reader = stack.pop()
            op = feed.tensor.op
            if op not in self.movers:
                if op in self.carriers:
                    found.append(feed)
            elif (op, feed.back) not in seen:
                seen.update({(op, feed.back), (op, True)})
                stack.extend(
                    (Feed(tensor, inferred or feed.inferred, back or feed.back), op)
                    for tensor, inferred, back in reversed(self._moved(op, reader))
                )
        return found

    def feeds_of(self, op: int) -> list[Feed]:
        if op in self.loom_feeds:
            return self.loom_feeds[op]
        operands = self.analysis.flow.operands(op)
        if self.analysis.flow.types[op] == "LoopVariable":
            return [Feed(tensor, back=place == 1) for place, tensor in enumerate(operands[:2])]
        return [Feed(tensor) for tensor in operands]

    def _lies_with(self, op: int, other: int) -> bool:
        """Whether the op lies somewhere inside the other's region."""
        graph = self.analysis.graph
        region, current = graph.region_of.get(other, TOP_LEVEL), graph.region_of.get(op, TOP_LEVEL)
        while current > region:
            current = graph.regions[current].parent
        return current == region

    def _moved(self, op: int, reader: int) -> list[Feed]:
        feeds, op_type = self.feeds_of(op), self.analysis.flow.types[op]
        if op_type == "Choice":
            return feeds[1:]
        if op_type == "LoopVariable" and not self._lies_with(reader, op):
            return [Feed(feeds[-1].tensor)]  # After its loop it holds the last step's value.
        return feeds

    def _read_looms(self) -> None:
        analysis = self.analysis
        for loom in analysis.looms:
            self.loom_feeds.update(infer_feeds(analysis, loom))
            self._undrawn.update(entry.op for entry in loom.entries)
            for blocks in loom.depths[1:]:
                for block, drawn in zip(blocks, loom.blocks, strict=False):
                    for index, op in enumerate(block.ops if drawn.ops else ()):
                        self.stand_ins[op] = drawn.ops[min(index, len(drawn.ops) - 1)]
            for block in loom.blocks:
                ops = {op for op in block.ops if analysis.roles[op] is not Role.LOSS}
                self._block_ops |= ops
                if len(ops) < len(block.ops) and ops.isdisjoint(analysis.site_of):
                    self._undrawn |= ops  # The block is a loss or a metric.
        for op in self._block_ops:
            self.stand_ins.pop(op, None)

    def _find_carriers(self) -> tuple[set[int], set[int]]:
        analysis = self.analysis
        allowed = self._block_ops.union(analysis.model.ops)
        allowed.difference_update(self.stand_ins, *(loom.wiring for loom in analysis.looms))
        layers = (analysis.site_of.keys() - self.stand_ins.keys()) | self.loom_feeds.keys()
        after_layers = self._spread(layers, allowed)
        inputs = {entry.tensor.op for entry in analysis.model.inputs if entry not in self.settings}
        carriers = after_layers | self._spread(inputs, allowed - after_layers)
        # A graph of constants alone is still drawn.
        return after_layers, carriers or {
            op for op in allowed if analysis.flow.inputs[op]
        } or allowed

    def _spread(self, starts: set[int], allowed: set[int]) -> set[int]:
        flow = self.analysis.flow
        reached, stack = set(starts), list(starts)
        while stack:
            op = stack.pop()
            for reader in flow.consumers[op]:
                if reader in reached or reader not in allowed:
                    continue
                reader_type = flow.types[reader]
                if reader_type == "LoopVariable" and op not in flow.inputs[reader][:2]:
                    continue
                if plain_type(reader_type) not in SHAPE_READERS or not self.analysis.sites:
                    reached.add(reader)
                    stack.append(reader)
        return reached

    def _find_movers(self) -> set[int]:
        flow = self.analysis.flow
        candidates = self.carriers - self.input_ops - self.analysis.site_of.keys()
        run_length = dict.fromkeys(self.loom_feeds.keys() | (self._undrawn & candidates), 0)
        movers = [op for op in candidates - run_length.keys() if self._only_moves(op)]
        for op in sorted(movers, key=flow.rank.__getitem__):
            length = 1 + max((run_length.get(source, 0) for source in flow.inputs[op]), default=0)
            if length <= _LONGEST_MOVER_RUN or flow.types[op] in ("LoopVariable", "Exit"):
                run_length[op] = length
        return set(run_length)

    def _only_moves(self, op: int) -> bool:
        graph, flow = self.analysis.graph, self.analysis.flow
        op_type = plain_type(flow.types[op])
        if op_type == "choice":
            # A selector, or a branch that only hands its input on, needs a box to point at.
            selector, *branches = flow.inputs[op]
            if self.input_ops.issuperset(branches):
                return True  # It picks the training or the test data.
            return selector not in self.carriers and all(
                source not in self.carriers or self._lies_with(source, op) for source in branches
            )
        if op_type == "pack":
            return len(flow.inputs[op]) == 1
        if op_type == "reshape" and "flatten" in graph.names[op].lower():
            return False
        return op_type in MOVERS and op not in graph.declared_layers


def _settings(analysis: Analysis) -> set[ModelInput]:
    """The inputs that are switches or rates for the whole model, and not its data."""
    inputs, consumers = analysis.model.inputs, analysis.flow.consumers
    settings = {
        entry
        for entry in inputs
        if (entry.shape in ((), None) and _SETTING_NAME.search(last_part(entry.name)))
        or (entry.shape == () and len(consumers[entry.tensor.op]) > _MAX_SETTING_READERS)
    }
    return settings if len(settings) < len(inputs) else set()

"""Finds the ops that carry the model's data, and what feeds each of them."""

import re
from collections.abc import Iterable

from tb_structview._analysis.results import Analysis, ModelInput
from tb_structview._graph import TOP_LEVEL, Tensor
from tb_structview._views.drawing.loom_wiring import Feed, infer_feeds
from tb_structview._views.drawing.op_tables import MOVERS, SHAPE_READERS, plain_type

# A switch that is read in more places than this would bury the drawing in edges.
MOST_SETTING_READERS = 4
# A longer run of movers gets a box, which bounds the search for an op's sources.
LONGEST_MOVER_RUN = 24

_SETTING_NAME = re.compile(r"keep|drop|train|phase|rate", re.IGNORECASE)


class Signal:
    """The data's way through the model, without weights, constants and shape arithmetic."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.settings = _settings(analysis)
        self.loom_feeds: dict[int, list[Feed]] = {}
        # An unrolled Loom is drawn at its first depth. This maps the ops of the others onto it.
        self.stand_ins: dict[int, int] = {}
        self.block_ops: set[int] = set()
        self._read_looms()
        self.input_ops = {entry.tensor.op for entry in analysis.model.inputs}
        self.carriers = self._find_carriers()
        self.movers = self._find_movers()

    def sources(self, feeds: Iterable[tuple[Feed, int]]) -> list[Feed]:
        """Follows feeds, each with the op that reads it, back through movers."""
        found, seen = [], set()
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
                    for tensor, inferred, back in reversed(self._moved(feed.tensor, reader))
                )
        return found

    def feeds_of(self, op: int) -> list[Feed]:
        if op in self.loom_feeds:
            return self.loom_feeds[op]
        operands = self.analysis.flow.operands(op)
        if self.analysis.flow.types[op] == "LoopVariable":
            return [Feed(operands[0]), Feed(operands[1], back=True)]
        return [Feed(tensor) for tensor in operands]

    def lies_in(self, op: int, region: int) -> bool:
        graph = self.analysis.graph
        current = graph.region_of.get(op, TOP_LEVEL)
        while current > region:
            current = graph.regions[current].parent
        return current == region

    def _moved(self, tensor: Tensor, reader: int) -> list[Feed]:
        op = tensor.op
        feeds, op_type = self.feeds_of(op), self.analysis.flow.types[op]
        if op_type == "LoopVariable":
            if not self.lies_in(reader, self.analysis.graph.region_of.get(op, TOP_LEVEL)):
                return [Feed(feeds[1].tensor)]
        elif op_type == "IdentityN":
            return feeds[tensor.port : tensor.port + 1]
        return feeds

    def _read_looms(self) -> None:
        for loom in self.analysis.looms:
            self.loom_feeds.update(infer_feeds(loom, self.analysis.site_of))
            for blocks in loom.depths:
                for block, drawn in zip(blocks, loom.depths[0], strict=False):
                    if block is drawn:
                        self.block_ops.update(block.ops)
                    elif drawn.ops:
                        last = len(drawn.ops) - 1
                        for index, op in enumerate(block.ops):
                            self.stand_ins[op] = drawn.ops[min(index, last)]
        for op in self.block_ops:
            self.stand_ins.pop(op, None)

    def _find_carriers(self) -> set[int]:
        analysis = self.analysis
        flow = analysis.flow
        allowed = self.block_ops.union(analysis.model.ops)
        allowed.difference_update(self.stand_ins, *(loom.wiring for loom in analysis.looms))
        carriers = {
            entry.tensor.op for entry in analysis.model.inputs if entry not in self.settings
        }
        carriers.update(op for op in analysis.site_of if op not in self.stand_ins)
        carriers.update(self.loom_feeds)
        if not carriers:
            return {op for op in allowed if flow.inputs[op]} or allowed
        stack = list(carriers)
        while stack:
            op = stack.pop()
            for reader in flow.consumers[op]:
                if reader in carriers or reader not in allowed:
                    continue
                reader_type = flow.types[reader]
                if reader_type == "LoopVariable" and op not in flow.inputs[reader][:2]:
                    continue
                if plain_type(reader_type) not in SHAPE_READERS:
                    carriers.add(reader)
                    stack.append(reader)
        return carriers

    def _find_movers(self) -> set[int]:
        analysis = self.analysis
        flow = analysis.flow
        run_length = dict.fromkeys(self.loom_feeds, 0)
        candidates = [
            op
            for op in self.carriers - self.input_ops - analysis.site_of.keys() - run_length.keys()
            if plain_type(flow.types[op]) in MOVERS and not self._deserves_box(op)
        ]
        for op in sorted(candidates, key=flow.rank.__getitem__):
            length = 1 + max((run_length.get(source, 0) for source in flow.inputs[op]), default=0)
            if length <= LONGEST_MOVER_RUN or flow.types[op] in ("LoopVariable", "Exit"):
                run_length[op] = length
        return set(run_length)

    def _deserves_box(self, op: int) -> bool:
        graph, flow = self.analysis.graph, self.analysis.flow
        if op in graph.declared_layers:
            return True
        if flow.types[op] == "Choice":
            # A selector, or a branch that only hands its input on, needs a box to point at.
            cond = graph.region_of.get(op, TOP_LEVEL)
            selector, *branches = flow.inputs[op]
            return selector in self.carriers or any(
                source in self.carriers and not self.lies_in(source, cond) for source in branches
            )
        return flow.types[op] == "Reshape" and "flatten" in graph.names[op].lower()


def _settings(analysis: Analysis) -> set[ModelInput]:
    """The inputs that are switches or rates for the whole model, and not its data."""
    inputs = analysis.model.inputs
    settings = {
        entry
        for entry in inputs
        if (entry.shape == () or (entry.shape is None and _SETTING_NAME.search(entry.name)))
        and len(analysis.flow.consumers[entry.tensor.op]) > MOST_SETTING_READERS
    }
    return settings if len(settings) < len(inputs) else set()

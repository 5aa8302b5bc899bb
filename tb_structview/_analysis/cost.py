"""What one forward pass costs: its FLOPs, and the memory that its activations fill.

FLOPs are twice the multiply-adds of matrix products, convolutions and attention. The activations
are the results of each layer, and of each product or pooling outside the layers.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from tb_structview._analysis.guard import attempt_later
from tb_structview._analysis.inference import Inference
from tb_structview._analysis.loops import trip_count
from tb_structview._analysis.results import Analysis
from tb_structview._arrays.array import UNKNOWN
from tb_structview._arrays.counts import UNCOUNTED, Count, product
from tb_structview._graph import TOP_LEVEL, OpGraph, Shape
from tb_structview._ops import SHAPE_READERS, OpKind
from tb_structview._walks import reach

_PRODUCTS = frozenset({OpKind.MATMUL, OpKind.CONV, OpKind.CELL, OpKind.ATTENTION})
_KEPT_OUTSIDE_LAYERS = _PRODUCTS | {OpKind.POOL, OpKind.RESIZE}
# An op that no table knows is not taken to be free if its name says that it multiplies.
_NAMED_A_PRODUCT = re.compile(
    r"matmul|mm$|conv(?!e)|attention|einsum|dot($|v|_)|linear$|lstm|gru|rnn|transformer",
    re.IGNORECASE,
)
_WEIGHT_VIEWS = frozenset({OpKind.TRANSPOSE, OpKind.RESHAPE, OpKind.CAST})
_MAX_WEIGHT_VIEWS = 4
_BITS = re.compile(r"\d+")
_USUAL_BYTES = 4  # float32, for a file without dtypes.
_UNKNOWN_TRIPS = Count(1, is_exact=False)


class Shortfall(NamedTuple):
    """Why a count is only a lower bound."""

    op: int
    loop: str | None = None  # Its loop's name, if what is missing is the number of trips.
    has_shapes: bool = False  # Its shapes are known, but not what it computes.


@dataclass(frozen=True)
class Tally:
    """One figure for each op that has any, over all trips of its loops."""

    graph: OpGraph
    by_op: Mapping[int, Count]

    @cached_property
    def total(self) -> Count:
        return self.of(self.by_op)

    def of(self, ops: Iterable[int]) -> Count:
        """One branch of a cond runs, so only the costliest among these ops counts."""
        regions, region_of = self.graph.regions, self.graph.region_of
        sums: dict[int, Count] = defaultdict(Count)
        for op in self.by_op.keys() & ops:
            sums[region_of.get(op, TOP_LEVEL)] += self.by_op[op]
        while (region := max(sums, default=TOP_LEVEL)) != TOP_LEVEL:  # Inner regions come later.
            inner, parent = sums.pop(region), regions[region].parent
            if regions[region].kind == "branch":
                other = sums[parent]
                is_exact = inner.is_exact and other.is_exact
                sums[parent] = Count(max(inner.at_least, other.at_least), is_exact)
            else:
                sums[parent] += inner
        return sums[TOP_LEVEL]


@dataclass(frozen=True)
class Cost:
    flops: Tally
    activation_bytes: Tally
    input_shapes: tuple[Shape | None, ...]  # Where the figures hold, for each of `Model.inputs`.
    batch: int | None  # The length of the batch axis, if all inputs agree on it.
    shortfalls: tuple[Shortfall, ...]  # Of the FLOPs, in flow order.


def find_cost(analysis: Analysis) -> Cost:
    inference = Inference(analysis)
    unknown = Tally(analysis.graph, dict.fromkeys(analysis.model.ops[:1], UNCOUNTED))
    return attempt_later(
        analysis.graph,
        "the FLOPs",
        lambda: inference.settle(lambda: _Counter(analysis, inference).count()),
        lambda: Cost(unknown, unknown, (), None, ()),
    )


class _Counter:
    def __init__(self, analysis: Analysis, inference: Inference) -> None:
        self._analysis, self._inference = analysis, inference
        self._graph, self._flow = analysis.graph, analysis.flow
        self._loom_of = {op: loom.name for loom in analysis.looms for op in loom.block_ops}
        self._trips = cache(self._count_trips)

    def count(self) -> Cost:
        analysis, inference, kinds = self._analysis, self._inference, self._flow.kinds
        results = {site.ops[-1] for site in analysis.sites}
        flops, sizes, shortfalls = {}, {}, []
        for op in analysis.model.ops:
            kind = kinds[op]
            is_kept = kind in _KEPT_OUTSIDE_LAYERS and op not in analysis.site_of
            if op in results or (is_kept and op in analysis.model.varying):
                sizes[op] = self._bytes(op) * self._runs(op)[0]
            work = self._multiply_adds(op) if kind in _PRODUCTS or kind is OpKind.OPAQUE else None
            if work is not None and (op in analysis.model.varying or op not in self._probes):
                trips, open_loop = self._runs(op)
                flops[op] = work * trips * Count(2)
                if not flops[op].is_exact:
                    has_shapes = work == UNCOUNTED and kind is OpKind.OPAQUE
                    shortfalls.append(Shortfall(op, open_loop, has_shapes))
        shapes = tuple(inference.shape(entry.tensor) for entry in analysis.model.inputs)
        return Cost(
            Tally(self._graph, flops),
            Tally(self._graph, sizes),
            shapes,
            self._batch(shapes),
            tuple(shortfalls),
        )

    @cached_property
    def _probes(self) -> set[int]:
        """Ops that only give a shape, as the step that Keras runs before a masked RNN does."""
        flow, model = self._flow, self._analysis.model
        readers = model.op_set.intersection(flow.ops_of(SHAPE_READERS))
        measured = reach(readers, flow.inputs)
        needed = (model.op_set - measured).union(model.varying, (t.op for t in model.outputs))
        return measured - reach(needed - readers, flow.inputs, avoid=readers)

    def _batch(self, shapes: tuple[Shape | None, ...]) -> int | None:
        axes = (self._graph.batch_axes.get(e.tensor.op, 0) for e in self._analysis.model.inputs)
        pairs = zip(shapes, axes, strict=True)
        lengths = {shape[axis] for shape, axis in pairs if shape and 0 <= axis < len(shape)}
        return lengths.pop() if len(lengths) == 1 else None

    def _runs(self, op: int) -> tuple[Count, str | None]:
        """The data decides how many rows a Loom gives each block, and that may be none."""
        if op in self._loom_of:
            return UNCOUNTED, self._loom_of[op]
        return self._trips(self._graph.region_of.get(op, TOP_LEVEL))

    def _multiply_adds(self, op: int) -> Count | None:
        """None for an op that takes none."""
        result = self._inference.result(op)
        if result.multiply_adds is not None:
            return result.multiply_adds
        may_multiply = (
            self._flow.kinds[op] in _PRODUCTS
            or op in self._graph.uncounted
            or _NAMED_A_PRODUCT.search(self._flow.specs[op].word)
            or (
                result is UNKNOWN
                and op in self._analysis.model.applications
                and any(map(self._is_weight_matrix, self._flow.inputs[op]))
            )
        )
        return UNCOUNTED if may_multiply else None

    def _is_weight_matrix(self, op: int) -> bool:
        """As it is stored, or as in `w.t().half()`."""
        for _ in range(_MAX_WEIGHT_VIEWS):
            if self._flow.kinds[op] in _WEIGHT_VIEWS and self._flow.inputs[op]:
                op = self._flow.inputs[op][0]
        variable = self._graph.variables.get(op)
        return variable is not None and len(variable.shape or ()) > 1

    def _bytes(self, op: int) -> Count:
        shape, dtype = self._inference.shape((op, 0)), self._graph.details.dtype(op)
        return product((*((None,) if shape is None else shape), _element_bytes(dtype)))

    def _count_trips(self, index: int) -> tuple[Count, str | None]:
        """How often a region runs, and the name of a loop around it whose trips are unknown."""
        total, open_loop = Count(1), None
        while index != TOP_LEVEL:
            region = self._graph.regions[index]
            index = region.parent
            if region.kind == "loop":
                test = region.predicate and self._flow.origin(region.predicate).op
                trips = (
                    None if test is None else trip_count(self._flow, test, self._inference.integer)
                )
                total *= _UNKNOWN_TRIPS if trips is None else Count(trips)
                open_loop = region.name if trips is None else open_loop
        return total, open_loop


@cache
def _element_bytes(dtype: str | None) -> int:
    bits = _BITS.search(dtype or "")
    return max(1, int(bits[0][:3]) // 8) if bits else 1 if dtype == "bool" else _USUAL_BYTES

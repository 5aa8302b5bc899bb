"""Decides whether two models have the same layers: kinds, sizes, settings and wiring."""

from collections import Counter
from dataclasses import dataclass

from tb_structview._analysis.results import Analysis
from tb_structview._compare.layers import wording
from tb_structview._compare.layers.aligning import align, listed_alike, signatures
from tb_structview._compare.layers.facts import add_block_settings, add_weight_facts
from tb_structview._compare.layers.rewriting import rewrite
from tb_structview._compare.layers.slips import Slip, SlipFinder
from tb_structview._compare.layers.steps import Step, StepKind
from tb_structview._compare.layers.tracing import trace
from tb_structview._compare.matching.pairs import one_to_one
from tb_structview._compare.results import Change
from tb_structview._graph import known_sum
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import INPUTS, OpKind

_LEAVES = (StepKind.CONSTANT, StepKind.LEARNED)
_HIDING_NOTHING = ("sharing", "changed")  # If one of these is in doubt, the other slips still hold.


@dataclass(frozen=True)
class LayerComparison:
    same_layers: bool | None
    changes: tuple[Change, ...]
    unchecked: tuple[str, ...]  # What is particular to these two files.
    op_pairs: dict[int, int]
    layer_pairs: dict[int, int]


def compare_layers(a: Analysis, b: Analysis) -> LayerComparison:
    """True only if every step has an equal partner with the same inputs."""
    folds_norms = bool(a.graph.folded_norms or b.graph.folded_norms)
    results = [rewrite(trace(side), folds_norms) for side in (a, b)]
    first, second = map(listed_alike, results)
    for side, steps in ((a, first), (b, second)):
        add_block_settings(side, steps)
        add_weight_facts(side, steps)
    pairs = align(first, second)
    same_inputs = _same_inputs(first, second)
    spare = _has_spare_input(a, first), _has_spare_input(b, second)
    decimals = min((s.graph.printing.decimals for s in (a, b) if s.graph.printing), default=None)
    found = SlipFinder(first, second, pairs, same_inputs, spare, decimals).run()
    namers = wording.Namer(a, first), wording.Namer(b, second)
    unchecked = wording.unchecked_lines(found.unchecked, namers[1])
    if not same_inputs:
        unchecked.append("sizes that follow from the inputs, whose shapes differ or are open")
    widths = {_total_width(first), _total_width(second)}
    is_hidden = _applies_a_constant(a, first) or _applies_a_constant(b, second)
    answer = _answer(found.slips, a, b, None not in widths and len(widths) > 1 and not is_hidden)
    if found.slips and all(slip.kind == "rewired" for slip in found.slips):
        # Parts that look alike from every side may only have been paired the wrong way round.
        mine, theirs = (Counter(signatures(own).values()) for own in results)
        answer = None if mine == theirs else answer
    if answer and "units" in found.unchecked:  # Too little is left to call them the same.
        answer = None
    if _may_be_unrolled(found.slips, a, b):
        answer = None
    if not (first and second) or any(side.looms for side in (a, b)):
        answer = None
    slips = [
        slip for slip in found.slips if answer is False and _is_certain(slip, a, b)
    ] or found.slips
    matched = [(x, y) for pair in pairs.items() for x, y in (pair, _norms(*pair)) if x and y]
    return LayerComparison(
        answer,
        tuple(wording.changes_of(slips, *namers)),
        tuple(unchecked),
        one_to_one(
            (_anchor(a, x), _anchor(b, y))
            for x, y in matched
            if x.ops and y.ops and x.kind not in _LEAVES
        ),
        one_to_one(pair for x, y in matched for pair in zip(x.layers, y.layers, strict=False)),
    )


def _may_be_unrolled(slips: list[Slip], a: Analysis, b: Analysis) -> bool:
    """Whether a recurrent layer without an equal may be a dense layer that runs step by step."""
    return any(
        step and step.is_layer(LayerKind.RECURRENT) and _repeats_a_dense_layer(other)
        for slip in slips
        if slip.kind != "changed"
        for step, other in ((slip.a, b), (slip.b, a))
    )


def _repeats_a_dense_layer(side: Analysis) -> bool:
    return any(one.spec.kind is LayerKind.DENSE and one.site_count > 1 for one in side.layers)


def _answer(slips: list[Slip], a: Analysis, b: Analysis, widths_differ: bool) -> bool | None:
    """An op that no rule knows may make up for other slips, but not for a layer or its settings."""
    if not slips:
        return True
    certain = [slip for slip in slips if _is_certain(slip, a, b)]
    doubts = [slip for slip in slips if not slip.is_certain and slip.kind not in _HIDING_NOTHING]
    if not doubts:
        return False if certain else None
    if len(slips) == 1:  # Nothing is left that a lone scale could be another spelling of.
        return False if {step.kind for step in _steps(slips)} == {StepKind.FUNCTION} else None
    if any(step.layers and step.kind is StepKind.UNKNOWN for step in _steps(doubts)):
        return None
    is_paired = not any(step.layers for step in _steps([s for s in slips if s.kind != "changed"]))
    own = (d for s in certain if s.kind == "changed" and s.a and s.a.layers for d in s.differences)
    return (
        False if widths_differ or (is_paired and any(d.field != "padding" for d in own)) else None
    )


def _steps(slips: list[Slip]) -> list[Step]:
    return [step for slip in slips for step in (slip.a, slip.b) if step]


def _applies_a_constant(side: Analysis, steps: list[Step]) -> bool:
    """A convolution with a fixed kernel is a layer in a file that takes buffers for weights."""
    flow, varying = side.flow, side.model.varying
    return any(
        flow.kinds[op] in (OpKind.CONV, OpKind.MATMUL)
        and not varying.issuperset(flow.inputs[op][:2])
        for step in steps
        if step.is_doubtful
        for op in step.ops
    )


def _total_width(steps: list[Step]) -> int | None:
    """It stays the same if projections are joined or directions split."""
    main = (LayerKind.DENSE, LayerKind.CONVOLUTION, LayerKind.RECURRENT, LayerKind.EMBEDDING)
    specs = {(step.weights, step.layers): step.spec for step in steps if step.is_layer(*main)}
    return known_sum(s.units and s.units * (1 + bool(s.bidirectional)) for s in specs.values() if s)


def _is_certain(slip: Slip, a: Analysis, b: Analysis) -> bool:
    """An exporter may have copied a tied weight, or left out a bias of zeros, and says so."""
    fields = {difference.field for difference in slip.differences}
    if fields == {"learned vectors"}:  # A norm's offset is a bias too.
        return not any(item.hides == "bias" for side in (a, b) for item in side.graph.unseen)
    if not fields or not fields <= {"sharing", "bias"}:
        return slip.is_certain
    return not any(
        step and not set(item.ops).isdisjoint(step.ops) and item.hides in fields
        for side, step in ((a, slip.a), (b, slip.b))
        for item in side.graph.unseen
    )


def _same_inputs(a: list[Step], b: list[Step]) -> bool:
    """Whether their lengths agree, in any order and apart from the batch."""
    mine, theirs = (
        sorted(
            sorted(length or 0 for length in (step.notes["shape"] or (0, 0))[1:] if length != 1)
            for step in steps
            if step.kind is StepKind.INPUT
        )
        for steps in (a, b)
    )
    return mine == theirs and all(0 not in lengths for lengths in mine)


def _has_spare_input(side: Analysis, steps: list[Step]) -> bool:
    used = {step.ops[0] for step in steps if step.kind is StepKind.INPUT}
    return not used.issuperset(side.flow.ops_of(INPUTS))


def _norms(a: Step, b: Step) -> tuple[Step | None, Step | None]:
    return a.notes.get("norm"), b.notes.get("norm")


def _anchor(side: Analysis, step: Step) -> int:
    site = side.site_of.get(step.ops[0])
    return side.sites[site].anchor if site is not None and step.layers else step.ops[-1]

"""Turns the periodic runs of a sequence of segments into repeats, the longest first."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, groupby, pairwise, repeat

from tb_structview._analysis.labels import OpLabels
from tb_structview._analysis.repeats.equal_steps import equal_stretches
from tb_structview._analysis.repeats.extents import StepExtents
from tb_structview._analysis.repeats.periods import Run, periodic_runs
from tb_structview._analysis.repeats.sequence import Segment
from tb_structview._analysis.results import Analysis, Repeat
from tb_structview._names import shared_depth

_MIN_STEPS = 3
# Two blocks are worth folding if each has this many layers.
_LAYERS_IN_A_BLOCK = 3
# Fewer separate layers side by side are usually query, key and value, each with its own meaning.
_MIN_PARALLEL_LAYERS = 4
# How many other segments may lie among those of a first step: its input's embeddings, say.
_STRAY_SEGMENTS = 8
# A tree of one shared cell looks periodic at every period, and is at none. So the search ends once
# it has tried in vain as many segments as there are, and this many more, which is far more than a
# real network has.
_SPARE_TRIES = 5000
_NAME_PARTS = re.compile(r"[/_]")


def _longest_first(run: Run) -> tuple[int, int, int]:
    """Counts whole periods only, or four blocks and a last norm would fold as two pairs."""
    return -((run.stop - run.start) // run.period * run.period), run.period, run.start


class RepeatFinder:
    def __init__(self, analysis: Analysis, segments: list[Segment]) -> None:
        self._analysis, self._flow, self._segments = analysis, analysis.flow, segments
        self._labels = OpLabels(analysis.graph, analysis.flow, analysis.model.weighted)
        inputs = (entry.tensor.op for entry in analysis.model.inputs)
        self._unweighted = analysis.model.varying.difference(analysis.site_of, inputs)
        self._extents = StepExtents(analysis, self._unweighted)
        specs = Counter(segment.site.spec for segment in segments)
        # A number for what each site computes; a negative one for a site like no other.
        self._computations = [
            self._labels.bag(segment.site.ops) if specs[segment.site.spec] > 1 else -1 - index
            for index, segment in enumerate(segments)
        ]
        # The innermost folded step that holds each segment and each op; 0 for none.
        self._segment_step = [0] * len(segments)
        self._op_step: dict[int, int] = {}
        self._step_count = 0

    def fold(self) -> list[Repeat]:
        repeats, tries_left = [], len(self._segments) + _SPARE_TRIES
        for run in sorted(self._candidates(), key=_longest_first):
            for _, stretch in groupby(range(run.start, run.stop), self._segment_step.__getitem__):
                indices = list(stretch)
                if len(indices) >= 2 * run.period:
                    found = self._fold_run(Run(indices[0], indices[-1] + 1, run.period))
                    repeats += found
                    tries_left -= len(indices) - sum(len(r.steps) for r in found) * run.period
            if tries_left < 0:
                break
        return repeats

    def _candidates(self) -> set[Run]:
        """Runs of the very same layers, and runs of separate layers that look alike."""
        labels, pairs = self._labels, list(zip(self._segments, self._computations, strict=True))
        followers = [
            labels.bag(segment.followers) if computation >= 0 else computation
            for segment, computation in pairs
        ]
        shared = [len(layer.sites) >= _MIN_STEPS for layer in self._analysis.layers]
        identities = [
            labels.number(("layer", segment.site.layer, computation))
            if shared[segment.site.layer]
            else computation
            for segment, computation in pairs
        ]

        def runs(heads: list[int]) -> list[Run]:
            return periodic_runs(
                list(map(labels.number, zip(heads, followers, strict=True))), heads
            )

        found = set(runs(identities))
        for run in runs(self._computations) if identities != self._computations else ():
            if len(self._layers_of(range(run.start, run.stop))) == run.stop - run.start:
                found.add(run)
        return found

    def _layers_of(self, indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self._segments[index].site.layer for index in indices))

    def _ops_of(self, indices: Iterable[int]) -> list[int]:
        return [op for index in indices for op in self._segments[index].ops]

    def _fold_run(self, run: Run) -> list[Repeat]:
        period = run.period
        shared = len(self._layers_of(range(run.start, run.start + 2 * period))) <= period
        first = run.start if shared else self._block_start(run)
        groups: list[Sequence[int]] = [
            range(start, start + period) for start in range(first, run.stop - period + 1, period)
        ]
        if earlier := self._step_before(groups[0], shared):
            opening = map(self._ops_of, [earlier, *groups[:2]])
            # It must be joined to the run as the run's own steps are: in a chain, or not at all.
            if len({self._feeds(*pair) for pair in pairwise(opening)}) == 1:
                groups.insert(0, earlier)
        wired = [self._labels.wired(self._ops_of(group)) for group in groups]
        repeats = []
        for start, steps in equal_stretches(self._flow, self._unweighted, wired):
            if found := self._accept(groups[start : start + len(steps)], steps):
                repeats.append(found)
        return repeats

    def _step_before(self, group: Sequence[int], shared: bool) -> list[int]:
        """A first step reads the inputs, so its segments may be reordered or interleaved."""

        def key(index: int) -> tuple[int, bool | int]:
            return self._computations[index], shared and self._segments[index].site.layer

        wanted, found = Counter(map(key, group)), []
        for index in range(group[0] - 1, max(-1, group[0] - 1 - len(group) - _STRAY_SEGMENTS), -1):
            if wanted[key(index)] > 0 and self._segment_step[index] == self._segment_step[group[0]]:
                wanted[key(index)] -= 1
                found.append(index)
        return found[::-1] if len(found) == len(group) else []

    def _block_start(self, run: Run) -> int:
        """A run can be cut into periods at any offset. The author's block starts at its scope."""
        start, stop, period = run
        depths = [self._shared_name_parts(start + period + offset) for offset in range(period)]
        if depths.count(min(depths)) == 1:
            return start + depths.index(min(depths))

        def cost(offset: int) -> tuple[int, int, int]:
            count = (stop - start - offset) // period
            return -count, self._values_crossing(start + period + offset, period), depths[offset]

        return start + min(range(min(period, stop - start - 2 * period + 1)), key=cost)

    def _shared_name_parts(self, index: int) -> int:
        layers = (
            self._analysis.layers[segment.site.layer]
            for segment in self._segments[index - 1 : index + 1]
        )
        return shared_depth([_NAME_PARTS.split("/".join(layer.path)) for layer in layers])

    def _values_crossing(self, index: int, period: int) -> int:
        after = self._ops_of(range(index, index + period))
        read = {source for op in after for source in self._flow.inputs[op]}
        return len(read.intersection(self._ops_of(range(index - period, index))))

    def _accept(self, groups: list[Sequence[int]], steps: list[list[int]]) -> Repeat | None:
        outer = self._segment_step[groups[0][0]]
        if self._segment_step[groups[-1][0]] != outer:
            # Its first step was the last of the stretch before, which has been folded.
            groups, steps, outer = groups[1:], steps[1:], self._segment_step[groups[-1][0]]
        layers = self._layers_of(index for group in groups for index in group)
        shared = len(layers) == len(self._layers_of(groups[0]))
        chained = all(self._feeds(*pair) for pair in pairwise(steps))
        if chained:
            fewest = 2 if len(groups[0]) >= _LAYERS_IN_A_BLOCK and not shared else _MIN_STEPS
        else:
            fewest = _MIN_STEPS if shared else _MIN_PARALLEL_LAYERS
        if len(steps) < fewest or not (chained or shared or self._are_siblings(groups)):
            return None
        if not self._extents.complete(steps):
            return None
        folded = []
        for group, step in zip(groups, steps, strict=True):
            ops = [op for op in step if self._op_step.get(op, 0) == outer]
            folded.append(tuple(sorted(ops, key=self._flow.rank.__getitem__)))
            self._step_count += 1
            self._op_step.update(dict.fromkeys(ops, self._step_count))
            for index in group:
                self._segment_step[index] = self._step_count
        return Repeat(tuple(folded), layers, shared, chained)

    def _are_siblings(self, groups: list[Sequence[int]]) -> bool:
        """Nothing but names joins separate layers side by side, so they must share one scope."""
        paths = [self._analysis.layers[self._layers_of(group)[0]].path for group in groups]
        return len({shared_depth(pair) for pair in pairwise(paths)}) == 1

    def _feeds(self, earlier: list[int], later: list[int]) -> bool:
        """Whether `later` builds on `earlier`. A running sum of their results does not count."""
        inputs, depths, made = self._flow.inputs, self._analysis.model.depths, set(earlier)
        if made.isdisjoint(chain.from_iterable(map(inputs.__getitem__, later))):
            return False
        before, after = (max(map(depths.get, ops, repeat(0))) for ops in (earlier, later))
        return after > before

"""Folds unrolled steps and stacked blocks into repeats.

Periodic runs of sites are only candidates. Each is checked op by op, and is cut wherever a step
differs, because a wrong fold hides the very thing that someone is looking for.
"""

import re
from collections import Counter
from itertools import groupby, pairwise

from tb_structview._analysis import op_tables
from tb_structview._analysis.names import shared_depth
from tb_structview._analysis.periods import Run, periodic_runs
from tb_structview._analysis.results import Analysis, Loom, Repeat, Site
from tb_structview._analysis.steps import OpLabels, Unit, sequence_units, take_matching
from tb_structview._analysis.walks import reach_within
from tb_structview._graph import TOP_LEVEL

_FEWEST_STEPS = 3
# Two blocks are worth folding if each has this many layers.
_LAYERS_IN_A_BLOCK = 3
# Fewer separate layers side by side are usually query, key and value, each with its own meaning.
_FEWEST_PARALLEL_LAYERS = 5
_NAME_PARTS = re.compile(r"[/_]")


def find_repeats(analysis: Analysis) -> tuple[Repeat, ...]:
    woven = {op for loom in analysis.looms for op in loom.block_ops}
    sites = [site for site in analysis.sites if site.anchor not in woven]
    units = sequence_units(analysis.flow, analysis.model, sites)
    unrolled = [_loom_repeat(loom, analysis.sites) for loom in analysis.looms if loom.depths[1:]]
    return (*unrolled, *_Folder(analysis, units).fold())


def _loom_repeat(loom: Loom, sites: tuple[Site, ...]) -> Repeat:
    steps = tuple(tuple(op for block in depth for op in block.ops) for depth in loom.depths)
    first = set(steps[0])
    layers = dict.fromkeys(site.layer for site in sites if site.anchor in first)
    return Repeat(steps, tuple(layers), shared_weights=True, chained=True)


class _Folder:
    def __init__(self, analysis: Analysis, units: list[Unit]) -> None:
        graph, flow, model = analysis.graph, analysis.flow, analysis.model
        self._graph, self._flow, self._model = graph, flow, model
        self._layers, self._units, self._depths = analysis.layers, units, model.depths
        self._labels = OpLabels(graph, flow)
        self._in_model = set(model.ops)
        self._unweighted = model.varying.difference(
            (op for unit in units for op in unit.site.ops), (i.tensor.op for i in model.inputs)
        )
        # The innermost folded step that holds each unit and each op; 0 for none.
        self._unit_step = [0] * len(units)
        self._op_step: dict[int, int] = {}
        self._step_count = 0
        self._region_ops: dict[int, list[int]] = {}
        for op in model.ops if graph.regions else ():
            if flow.inputs[op]:
                for region in self._regions_around(op):
                    self._region_ops.setdefault(region, []).append(op)

    def fold(self) -> list[Repeat]:
        repeats = []
        for run in sorted(self._candidates(), key=lambda r: (r.start - r.stop, r.period, r.start)):
            for _, stretch in groupby(range(run.start, run.stop), self._unit_step.__getitem__):
                indices = list(stretch)
                if len(indices) >= 2 * run.period:
                    repeats += self._fold_run(Run(indices[0], indices[-1] + 1, run.period))
        return repeats

    def _candidates(self) -> set[Run]:
        """Runs of the very same layers, and runs of separate layers that look alike."""
        labels, units = self._labels, self._units
        forms = Counter(unit.site.form for unit in units)
        shapes = [
            labels.bag(unit.site.ops) if forms[unit.site.form] > 1 else -1 - index
            for index, unit in enumerate(units)
        ]
        trails = [labels.bag(u.trail) if s >= 0 else s for u, s in zip(units, shapes, strict=True)]
        shared = [len(layer.sites) >= _FEWEST_STEPS for layer in self._layers]
        identities = [
            labels.number(("layer", unit.site.layer, shape)) if shared[unit.site.layer] else shape
            for unit, shape in zip(units, shapes, strict=True)
        ]

        def runs(heads: list[int]) -> list[Run]:
            return periodic_runs(list(map(labels.number, zip(heads, trails, strict=True))), heads)

        found = set(runs(identities))
        if identities != shapes:
            found.update(
                run
                for run in runs(shapes)
                if len(self._layers_of(run.start, run.stop)) == run.stop - run.start
            )
        return found

    def _layers_of(self, start: int, stop: int) -> tuple[int, ...]:
        return tuple(dict.fromkeys(unit.site.layer for unit in self._units[start:stop]))

    def _fold_run(self, run: Run) -> list[Repeat]:
        period = run.period
        starts = range(self._best_start(run), run.stop - period + 1, period)
        if len(starts) < 2:
            return []
        wired = [
            self._labels.wired([op for unit in self._units[s : s + period] for op in unit.ops])
            for s in starts
        ]
        bodies = [Counter(step.values()) for step in wired]
        links = [self._links(*pair) for pair in pairwise(wired)]
        repeats, first = [], 0
        while first < len(starts) - 1:
            stop = first + 1
            while stop < len(starts) and (bodies[stop], links[stop - 1]) == (
                bodies[first],
                links[first],
            ):
                stop += 1
            steps = [list(step) for step in wired[first:stop]]
            if stop < len(starts) and self._ends_run(
                wired[first], wired[stop], links[first], links[stop - 1]
            ):
                steps = self._move_leads(wired[first : stop + 1], bodies[first] - bodies[stop])
                stop += 1
            repeat = self._accept(starts[first], period, steps)
            repeats += [repeat] if repeat else []
            first = stop if repeat else max(first + 1, stop - 1)
        return repeats

    def _best_start(self, run: Run) -> int:
        """A run can be cut into periods at any offset. The author's block starts at its scope."""
        start, stop, period = run
        offsets = range(min(period, stop - start - 2 * period + 1))
        if len(offsets) == 1 or len(self._layers_of(start, start + 2 * period)) <= period:
            return start
        depth = [self._shared_name_parts(start + period + offset) for offset in range(period)]
        widest = [offset for offset in range(period) if depth[offset] == min(depth)]
        if len(widest) == 1:
            return start + widest[0]
        return start + min(
            offsets,
            key=lambda offset: (
                -((stop - start - offset) // period),
                self._values_crossing(start + period + offset, period),
                depth[offset],
            ),
        )

    def _shared_name_parts(self, index: int) -> int:
        before, after = (
            _NAME_PARTS.split("/".join(self._layers[unit.site.layer].path))
            for unit in self._units[index - 1 : index + 1]
        )
        return shared_depth([before, after])

    def _values_crossing(self, index: int, period: int) -> int:
        before = {op for unit in self._units[index - period : index] for op in unit.ops}
        after = (op for unit in self._units[index : index + period] for op in unit.ops)
        return len({source for op in after for source in self._flow.inputs[op]} & before)

    def _links(self, earlier: dict[int, int], later: dict[int, int]) -> set[tuple[int, int]]:
        """Which ops of one step read which ops of the step before."""
        inputs = self._flow.inputs
        return {
            (number, earlier[source])
            for op, number in later.items()
            for source in inputs[op]
            if source in earlier
        }

    def _ends_run(
        self,
        first: dict[int, int],
        last: dict[int, int],
        links: set[tuple[int, int]],
        last_links: set[tuple[int, int]],
    ) -> bool:
        """A last step is followed by other ops, and lacks only those that prepare a next step."""
        flow = self._flow
        body = Counter(first.values())
        lacking = take_matching(dict(reversed(first.items())), body - Counter(last.values()))
        entering = (source for op in first for source in flow.inputs[op] if source not in first)
        preparing = reach_within(
            self._unweighted.intersection(entering), flow.inputs, self._unweighted
        )
        prepared = {flow.types[op] for op in preparing} | op_tables.ASSEMBLY
        skipped = {first[op] for op in lacking}
        # A further sum of two of its values is a skip connection that the other steps lack.
        extra = last.keys() - set(take_matching(last, body))
        joins = (op for op in extra if flow.types[op] in op_tables.ARITHMETIC)
        if any(len((last.keys() - extra).intersection(flow.inputs[op])) > 1 for op in joins):
            return False
        return (
            all(op in self._unweighted and flow.types[op] in prepared for op in lacking)
            and {link for link in links if link[0] not in skipped and link[0] in body} <= last_links
        )

    def _move_leads(self, wired: list[dict[int, int]], lacking: Counter[int]) -> list[list[int]]:
        """Gives the ops that prepare a step to that step, and trims what follows the last."""
        body = Counter(wired[0].values()) - lacking
        steps, leads = [], list[int]()
        for step in wired:
            kept = take_matching(step, body)
            steps.append(leads + kept)
            leads = sorted(step.keys() - set(kept))
        return steps

    def _accept(self, start: int, period: int, steps: list[list[int]]) -> Repeat | None:
        count, stop = len(steps), start + len(steps) * period
        if count < 2:
            return None
        layers = self._layers_of(start, stop)
        shared = len(layers) == len(self._layers_of(start, start + period))
        chained = all(self._feeds(*pair) for pair in pairwise(steps))
        if chained:
            fewest = 2 if period >= _LAYERS_IN_A_BLOCK and not shared else _FEWEST_STEPS
        else:
            fewest = _FEWEST_STEPS if shared else _FEWEST_PARALLEL_LAYERS
        if count < fewest or not self._complete_regions(start, period, steps):
            return None
        outer = self._unit_step[start]
        self._pull_in_feeders(steps)
        folded = []
        for index, step in enumerate(steps):
            ops = [op for op in step if self._op_step.get(op, 0) == outer]
            folded.append(tuple(sorted(ops, key=self._flow.rank.__getitem__)))
            self._step_count += 1
            self._op_step.update(dict.fromkeys(ops, self._step_count))
            at = start + index * period
            self._unit_step[at : at + period] = [self._step_count] * period
        return Repeat(tuple(folded), layers, shared, chained)

    def _feeds(self, earlier: list[int], later: list[int]) -> bool:
        """A running sum joins steps too, but does not make them deeper."""
        inputs, depths, made = self._flow.inputs, self._depths, set(earlier)
        reading = [op for op in later if not made.isdisjoint(inputs[op])]
        deepest = max(depths.get(op, 0) for op in earlier)
        return bool(reading) and max(depths.get(op, 0) for op in later) > deepest

    def _regions_around(self, op: int) -> list[int]:
        """Outermost first."""
        regions, region = [], self._graph.region_of.get(op, TOP_LEVEL)
        while region != TOP_LEVEL:
            regions.append(region)
            region = self._graph.regions[region].parent
        return regions[::-1]

    def _complete_regions(self, start: int, period: int, steps: list[list[int]]) -> bool:
        """Makes each step hold its loops and conds whole. False if two steps share one."""
        if not self._region_ops:
            return True
        units = self._units[start : start + period * len(steps)]
        paths = [self._regions_around(unit.site.anchor) for unit in units]
        common = shared_depth(paths)
        around = paths[0][:common]
        owners: dict[int, int] = {}
        for index, path in enumerate(paths):
            for region in path[common : common + 1]:
                if owners.setdefault(region, index // period) != index // period:
                    return False
        for index, step in enumerate(steps):
            for op in step:
                for region in self._regions_around(op)[common : common + 1]:
                    owners.setdefault(region, index)
            step[:] = [op for op in step if self._regions_around(op) == around]
        weighted = {op for unit in units for op in unit.site.ops} | self._unweighted
        for region, index in owners.items():
            ops = self._region_ops.get(region, [])
            if self._graph.regions[region].kind == "branch" or any(
                op in self._model.varying and op not in weighted for op in ops
            ):
                return False
            steps[index] += ops
        return True

    def _pull_in_feeders(self, steps: list[list[int]]) -> None:
        """A step's slice of the input belongs to it, as does what prepares the first step."""
        flow = self._flow
        step_of = {op: index for index, step in enumerate(steps) for op in step}
        wanted = Counter(flow.types[op] for op in steps[1])
        for index, step in enumerate(steps):
            room = wanted - Counter(flow.types[op] for op in step)
            for op in step:
                for source in flow.inputs[op]:
                    kind = flow.types[source]
                    if (
                        source in self._unweighted
                        and source not in step_of
                        and (room[kind] > 0 or kind in op_tables.SLICES)
                        and self._graph.region_of.get(source) == self._graph.region_of.get(op)
                        and all(
                            step_of.get(user) == index
                            for user in flow.consumers[source]
                            if user in self._in_model
                        )
                    ):
                        room[kind] -= 1
                        step_of[source] = index
                        step.append(source)

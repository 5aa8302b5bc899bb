"""Adds to each step its loops, conds and input slices, so that it can be drawn as one box."""

from collections import Counter, defaultdict
from functools import cache, cached_property

from tb_structview._analysis.results import Analysis
from tb_structview._names import parent_scope, shared_depth
from tb_structview._ops import SLICES, OpKind


class StepExtents:
    def __init__(self, analysis: Analysis, unweighted: set[int]) -> None:
        self._analysis, self._graph, self._flow = analysis, analysis.graph, analysis.flow
        self._unweighted = unweighted
        self._in_model = analysis.model.op_set

    def complete(self, steps: list[list[int]]) -> bool:
        """Changes the steps in place. False if a loop or cond cannot be given whole to one step."""
        if self._graph.regions and not self._take_regions(steps):
            return False
        self._take_feeders(steps)
        return True

    @cached_property
    def _region_ops(self) -> dict[int, list[int]]:
        ops = defaultdict(list)
        for op in self._analysis.model.ops:
            for region in self._graph.regions_around(op) if self._flow.inputs[op] else ():
                ops[region].append(op)
        return ops

    def _take_regions(self, steps: list[list[int]]) -> bool:
        """A step holds each of its loops and conds whole, with no site that is not its own."""
        applications = self._analysis.model.applications
        applied = [applications.intersection(step) for step in steps]
        paths = [self._graph.regions_around(op) for ops in applied for op in ops]
        depth = shared_depth(paths)
        owners: dict[int, int] = {}
        for candidates in (applied, steps):
            for index, ops in enumerate(candidates):
                for op in ops:
                    for region in self._graph.regions_around(op)[depth : depth + 1]:
                        owners.setdefault(region, index)
        for step in steps:
            step[:] = [op for op in step if self._graph.regions_around(op) == paths[0][:depth]]
        for region, index in owners.items():
            ops = self._region_ops[region]
            is_branch = self._graph.regions[region].kind == "branch"
            if is_branch or not applications.intersection(ops) <= applied[index]:
                return False
            steps[index] += ops
        return True

    def _take_feeders(self, steps: list[list[int]]) -> None:
        """A step holds its slice of the input and its own scopes' ops; the first, its lead-in."""
        flow, region_of, names = self._flow, self._graph.region_of, self._graph.names
        step_of = {op: index for index, step in enumerate(steps) for op in step}
        if self._unweighted <= step_of.keys():
            return
        members = list(step_of.items())

        @cache
        def steps_by_scope() -> dict[str, set[int]]:
            found = defaultdict(set)
            for op, index in members:
                found[parent_scope(names[op])].add(index)
            return found

        def is_at_home(op: int, index: int) -> bool:
            return steps_by_scope().get(parent_scope(names[op])) == {index}

        def take(index: int, lacking: Counter[OpKind]) -> None:
            for op in steps[index]:
                for source in flow.inputs[op]:
                    if source in step_of or source not in self._unweighted:
                        continue
                    kind = flow.kinds[source]
                    users = (user for user in flow.consumers[source] if user in self._in_model)
                    if (
                        region_of.get(source) == region_of.get(op)
                        and all(step_of.get(user) == index for user in users)
                        and (kind in SLICES or lacking[kind] > 0 or is_at_home(source, index))
                    ):
                        lacking[kind] -= 1
                        step_of[source] = index
                        steps[index].append(source)

        for index in range(1, len(steps)):
            take(index, Counter())
        first, second = (Counter(flow.kinds[op] for op in step) for step in steps[:2])
        take(0, second - first)

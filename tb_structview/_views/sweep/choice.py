"""What the user asks of a sweep's table, and what is chosen for them where they do not."""

import re
from collections.abc import Collection
from typing import NamedTuple

from tb_structview._results.metrics import Metric, words_of
from tb_structview._views.sweep.settings import Run

_BASELINE_NAME = re.compile(r"(?<![a-z])(baseline|control|reference)(?![a-z])|(^|/)base$", re.I)


class Choice(NamedTuple):
    baseline: str | None = None  # A graph's id.
    metric: str | None = None  # Its key.
    higher_is_better: bool | None = None
    graphs: Collection[str] | None = None  # The ids that passed a filter.

    @classmethod
    def of_view(cls, baseline: str, metric: str) -> "Choice":
        """As the frontend holds them: the metric is "lowest:<key>", and either may be empty."""
        way, has_way, key = metric.partition(":")
        return cls(baseline, key, way == "highest") if has_way else cls(baseline)

    def metric_among(self, offered: list[Metric]) -> Metric | None:
        metric = offered[0] if offered else None
        if self.metric is not None:
            named = (each for each in offered if each.key == self.metric)
            metric = next(named, Metric(self.metric, False))
        if metric and self.higher_is_better is not None:
            return Metric(metric.key, self.higher_is_better)
        return metric

    def baseline_among(self, groups: list[list[Run]], metric: Metric | None) -> list[Run]:
        """The one asked for; else the first that logs the metric, by choice one named as such."""

        def rank(group: list[Run]) -> tuple[bool, ...]:
            return (
                any(run.graph == self.baseline for run in group),
                any(metric and run.results and metric.key in run.results.metrics for run in group),
                any("baseline" in words_of(run.name) for run in group),
                any(_BASELINE_NAME.search(run.name) for run in group),
                not group[0].has_diverged,  # Then a seed that went well stands for it.
            )

        return max(groups, key=rank)

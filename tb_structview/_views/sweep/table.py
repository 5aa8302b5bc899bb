"""Joins the graphs and results of a sweep into its table."""

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence

from tb_structview._analysis.results import Analysis
from tb_structview._results.findings import TrainingFinding, training_findings
from tb_structview._results.logdir import Results
from tb_structview._results.metrics import Metric, Score, offered_metrics, score_of
from tb_structview._results.run_graph import RunGraph
from tb_structview._results.runs import Runs
from tb_structview._views.documents import Problem
from tb_structview._views.result_documents import (
    Curve,
    MetricChoice,
    RunFinding,
    SweepDocument,
    SweepRow,
)
from tb_structview._views.sweep.choice import Choice
from tb_structview._views.sweep.models import Analysed, Edit, Models
from tb_structview._views.sweep.scores import curve_of, judge, row_score
from tb_structview._views.sweep.settings import Run, group_repeats, hparam_changes
from tb_structview._wording import counted, listed

# Some authors log a scalar for each layer or class. The likeliest results come first.
_MAX_OFFERED_METRICS = 500
# Hugging Face's Trainer logs to `runs/Dec25_16-46-53_host` in the folder that its user named.
_TRAINER_FOLDER = re.compile(r"(?<=.)/runs/\w+_\d\d-\d\d-\d\d_[^/]*$")


class _Outcome:
    """One run's results, with what has been worked out from them."""

    def __init__(self, results: Results, analysed: Analysed) -> None:
        self.results, self.analysed = results, analysed
        self.has_results = bool(results.metrics or results.hparams)
        index = analysed.layers
        self.findings = training_findings(index.layers, index.join(results.histograms), results)
        self._scores: dict[Metric, tuple[Score, Curve]] = {}

    def score(self, metric: Metric) -> tuple[Score, Curve] | None:
        if metric not in self._scores and (tagged := self.results.metrics.get(metric.key)):
            score = score_of(tagged.series, metric.higher_is_better)
            self._scores[metric] = score, curve_of(tagged.series, metric)
        return self._scores.get(metric)


class Sweep:
    """Takes graphs one at a time, and gives the table of those that it has so far."""

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self._lock = threading.Lock()
        self._is_complete = True  # The last table was.
        self._models = Models()
        self._analysed: dict[str, Analysed] = {}
        self._outcomes: dict[str, _Outcome] = {}
        self._graphs: Sequence[RunGraph] = ()
        self._unread: dict[str, RunGraph] = {}

    def add(self, graph_id: str, content: Hashable, load: Callable[[], Analysis]) -> None:
        self._analysed[graph_id] = self._models.add(content, load)

    def search(self, graphs: Sequence[RunGraph], failed: Collection[str] = ()) -> None:
        """Has the next tables read what the files have gained, unless one is still filling in."""
        readable = [graph for graph in graphs if graph.id not in failed]
        with self._lock:
            if self._is_complete or readable != self._graphs:
                self.runs.search(graphs)
                self._graphs, self._is_complete = readable, False
                self._unread = {graph.id: graph for graph in readable}

    def results(self) -> list[Results]:
        """Reads all that is unread."""
        with self._lock:
            self._read(until=math.inf)
            return [outcome.results for outcome in self._outcomes.values()]

    def findings(self, graph_id: str) -> list[RunFinding]:
        outcome = self._outcomes.get(graph_id)
        return list(map(finding_entry, outcome.findings)) if outcome else []

    def score(self, graph_id: str, metric: Metric) -> Score | None:
        outcome = self._outcomes.get(graph_id)
        scored = outcome.score(metric) if outcome else None
        return scored[0] if scored else None

    def table(self, choice: Choice, seconds: float = math.inf) -> SweepDocument:
        """Reads for about `seconds`, and compares as long. The next calls do what is left."""
        with self._lock:
            self._read(until=time.monotonic() + seconds)
            table = self._document(choice, seconds)
            self._is_complete = table["done"] == table["total"]
            return table

    def _read(self, until: float) -> None:
        for graph in list(self._unread.values()):
            if (analysed := self._analysed.get(graph.id)) is None:
                continue
            results, known = self.runs.read(graph), self._outcomes.get(graph.id)
            if results is None:
                self._outcomes.pop(graph.id, None)
            elif not (known and known.results is results and known.analysed is analysed):
                self._outcomes[graph.id] = _Outcome(results, analysed)
            del self._unread[graph.id]
            if time.monotonic() > until:
                return

    def _document(self, choice: Choice, seconds: float) -> SweepDocument:
        runs = self._listed_runs(choice)
        offered = offered_metrics(run.results for run in runs if run.results)
        metric = choice.metric_among(offered)
        groups = group_repeats(runs)
        rows: list[SweepRow] = []
        unexplained = 0
        if groups:
            baseline = choice.baseline_among(groups, metric)
            groups.sort(key=lambda group: group is not baseline)
            rows, unexplained = self._rows(groups, metric, seconds)
        conclusion = judge(rows, metric, self._lost_seeds(runs, metric)) if rows and metric else ""
        sign = -1 if metric and metric.higher_is_better else 1
        rows[1:] = sorted(rows[1:], key=lambda row: _signed_best(row, sign))
        done = len(self._graphs) - len(self._unread) - unexplained
        return {
            "rows": rows,
            "metric": metric and metric_entry(metric),
            "metrics": list(map(metric_entry, offered[:_MAX_OFFERED_METRICS])),
            "conclusion": conclusion if done == len(self._graphs) else "",
            "model_count": len({run.setup.model for run in runs}),
            "problems": self._problems(),
            "notes": self._notes(runs, metric, choice) if offered else [],
            "done": done,
            "total": len(self._graphs),
        }

    def _listed_runs(self, choice: Choice) -> list[Run]:
        found = []
        for graph in self._graphs:
            outcome = self._outcomes.get(graph.id)
            if graph.id not in self._analysed or (graph.id in self._unread and not outcome):
                continue
            is_wanted = choice.graphs is None or graph.id in choice.graphs
            if graph.id != choice.baseline and (not is_wanted or self._is_covered(graph)):
                continue
            trial = outcome.results.trial if outcome and outcome.has_results else None
            name = graph.shown(trial.name) if trial else graph.run
            if name == "." and trial and graph.root and graph.root.name.strip("."):
                name = graph.root.name
            found.append((graph, name, outcome))
        brief = Counter(_TRAINER_FOLDER.sub("", name) for _, name, _ in found)
        for index, (graph, name, outcome) in enumerate(found):
            if brief[output_dir := _TRAINER_FOLDER.sub("", name)] == 1:
                found[index] = graph, output_dir, outcome
        uses = Counter(name for _, name, _ in found)
        return [
            Run(
                graph.id,
                _labelled(name, graph.label) if uses[name] > 1 or name == "." else name,
                self._analysed[graph.id].setup,
                outcome.results if outcome else None,
                frozenset(finding.kind for finding in outcome.findings) if outcome else frozenset(),
            )
            for graph, name, outcome in found
        ]

    def _lost_seeds(self, runs: list[Run], metric: Metric) -> dict[str, list[str]]:
        lost = {}
        for group in group_repeats(run._replace(faults=frozenset()) for run in runs):
            scores = [(run, self.score(run.graph, metric)) for run in group]
            names = [
                r.name for r, s in scores if r.has_diverged or (s and not math.isfinite(s.last))
            ]
            lost.update(dict.fromkeys((run.graph for run in group), names))
        return lost

    def _is_covered(self, graph: RunGraph) -> bool:
        """Whether its trial's row stands for it, as for a checkpoint or a restart's earlier graph.

        Only an earlier graph of another model keeps a row, which has no results.
        """
        leader = self.runs.leader(graph)
        outcome = self._outcomes.get(leader.id)
        if outcome is None or not outcome.has_results:
            return bool(graph.op_graph) and graph.op_graph in self._analysed
        if leader.id == graph.id:
            return False
        is_earlier = self.runs.trial(graph) is None and not (graph.is_saved or graph.is_minor)
        return not is_earlier or self._analysed[graph.id].setup is outcome.analysed.setup

    def _rows(
        self, groups: list[list[Run]], metric: Metric | None, seconds: float
    ) -> tuple[list[SweepRow], int]:
        """The first group is the baseline. Also counts the rows whose edit is not yet known."""
        baseline = groups[0][0]
        names = {group[0].setup: group[0].name for group in reversed(groups)}
        edits = self._models.edits(baseline.setup, list(reversed(names)), seconds)
        rows: list[SweepRow] = []
        for group in groups:
            first, model = group[0], group[0].setup.group
            edit = edits.get(first.setup, Edit("…"))
            outcomes = [self._outcomes.get(run.graph) for run in group]
            scored = [outcome.score(metric) if outcome and metric else None for outcome in outcomes]
            present = list(filter(None, scored))
            rows.append(
                {
                    "runs": [
                        {"graph": run.graph, "name": run.name, "best": score and score[0].best}
                        for run, score in zip(group, scored, strict=True)
                    ],
                    "is_baseline": first is baseline,
                    "same_model": first.setup.model == baseline.setup.model,
                    "like": names[edit.start] if edit.start else "",
                    "edit": first.setup.brief if first is baseline else edit.text,
                    "hparams": hparam_changes(baseline, first),
                    "findings": self.findings(first.graph),
                    "fingerprint": model["fingerprint"],
                    "layer_kinds": model["layer_kinds"],
                    "layers": model["layers"],
                    "parameters": model["parameters"],
                    "least_parameters": model["least_parameters"],
                    "parameters_text": model["parameters_text"],
                    "flops": first.setup.flops,
                    "score": row_score(present) if present else None,
                }
            )
        return rows, sum(group[0].setup not in edits for group in groups)

    def _problems(self) -> list[Problem]:
        faults = {
            graph.shown(file): fault
            for graph in self._graphs
            if graph.id in self._outcomes
            for file, fault in self._outcomes[graph.id].results.faults.items()
        }
        return [{"source": file, "message": fault} for file, fault in faults.items()]

    def _notes(self, runs: list[Run], metric: Metric | None, choice: Choice) -> list[str]:
        notes = []
        if count := self.runs.count_without_graph():
            notes.append(
                f"Not listed, as they belong to no graph: {counted(count, 'folder')} of events."
            )
        if metric and metric.is_guess and choice.higher_is_better is None:
            notes.append(f"Neither its name nor its curves tell which way {metric.key} is better.")
        shown = {run.graph for run in runs}
        earlier = (g for g in self._graphs if g.id in shown and not (g.is_saved or g.is_minor))
        if reused := {g.run for g in earlier if self._is_followed_by_results(g)}:
            notes.append(
                f"Another model was logged earlier in {listed(sorted(reused), 3)}. Its "
                "results count for the newest, unless that logged the same steps again."
            )
        return notes

    def _is_followed_by_results(self, graph: RunGraph) -> bool:
        leader = self.runs.leader(graph)
        outcome = self._outcomes.get(leader.id) if leader.id != graph.id else None
        return bool(outcome and outcome.results.metrics)


def metric_entry(metric: Metric) -> MetricChoice:
    return {"key": metric.key, "higher_is_better": metric.higher_is_better}


def finding_entry(finding: TrainingFinding) -> RunFinding:
    kind, message, layers, step = finding
    return {"kind": kind, "message": message, "layers": list(layers), "step": step}


def _labelled(name: str, label: str) -> str:
    return label if name == "." else f"{name} · {label}"


def _signed_best(row: SweepRow, sign: int) -> float:
    best = row["score"]["best"] if row["score"] else None
    return math.inf if best is None else sign * best

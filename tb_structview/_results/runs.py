"""Says which results belong to which graph, over any number of logdirs."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence

from tb_structview._results.logdir import Logdir, Results
from tb_structview._results.run_graph import RunGraph
from tb_structview._results.trials import Trial
from tb_structview._sources.locations import Location

# A search is reused for this many times as long as it took, so searching is a small share of work.
_REUSE_FACTOR = 5


class Runs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._graphs: Sequence[RunGraph] = ()
        self._fresh_until = 0.0
        self._logdirs: dict[Location, Logdir] = {}
        self._leaders: dict[tuple[Location | None, str], RunGraph] = {}

    def search(self, graphs: Sequence[RunGraph]) -> None:
        """Looks for the event files around these graphs."""
        with self._lock:
            start = time.monotonic()
            if graphs != self._graphs or start >= self._fresh_until:
                self._search(graphs)
                self._graphs, end = graphs, time.monotonic()
                self._fresh_until = end + _REUSE_FACTOR * (end - start)

    def _search(self, graphs: Sequence[RunGraph]) -> None:
        by_root: defaultdict[Location, list[RunGraph]] = defaultdict(list)
        for graph in graphs:
            if graph.root is not None:
                by_root[graph.root].append(graph)
        self._logdirs = {root: self._logdirs.get(root) or Logdir(root) for root in by_root}
        for root, logdir in self._logdirs.items():
            logged = {graph.folder for graph in by_root[root] if not graph.is_saved}
            logdir.search(logged, saved={graph.folder for graph in by_root[root]} - logged)
        self._leaders = {(graph.root, graph.folder): graph for graph in graphs if graph.preferred}

    def logdir(self, graph: RunGraph) -> Logdir | None:
        return None if graph.root is None else self._logdirs.get(graph.root)

    def leader(self, graph: RunGraph) -> RunGraph:
        """The graph that stands for its trial. A Keras config beside a trace does not."""
        logdir = self.logdir(graph)
        trial = logdir.trials.get(graph.folder) if logdir else None
        return self._leaders.get((graph.root, trial.graph_folder), graph) if trial else graph

    def trial(self, graph: RunGraph) -> Trial | None:
        """None for a graph that a later one replaced, or a file that is merely kept in a trial."""
        logdir, leader = self.logdir(graph), self.leader(graph)
        is_replaced = not graph.preferred and graph.format == leader.format
        is_stray = graph.is_saved and graph.folder != leader.folder
        if logdir is None or is_replaced or is_stray:
            return None
        return logdir.trials.get(graph.folder)

    def read(self, graph: RunGraph) -> Results | None:
        with self._lock:
            logdir, trial = self.logdir(graph), self.trial(graph)
            return logdir.read(trial) if logdir and trial else None

    def count_without_graph(self) -> int:
        return sum(len(logdir.folders_without_graph) for logdir in self._logdirs.values())

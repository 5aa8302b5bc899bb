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
        folders: defaultdict[Location, set[str]] = defaultdict(set)
        for graph in graphs:
            if graph.root is not None:
                folders[graph.root].add(graph.folder)
        self._logdirs = {root: self._logdirs.get(root) or Logdir(root) for root in folders}
        for root, logdir in self._logdirs.items():
            logdir.search(folders[root])
        self._leaders = {(graph.root, graph.folder): graph for graph in graphs if graph.preferred}

    def logdir(self, graph: RunGraph) -> Logdir | None:
        return None if graph.root is None else self._logdirs.get(graph.root)

    def leader(self, graph: RunGraph) -> RunGraph:
        """The graph that its folder opens with."""
        return self._leaders.get((graph.root, graph.folder), graph)

    def trial(self, graph: RunGraph) -> Trial | None:
        """None for a graph that a later one replaced in its folder: the results are the later's."""
        logdir = self.logdir(graph)
        is_replaced = not graph.preferred and graph.format == self.leader(graph).format
        return None if logdir is None or is_replaced else logdir.trials.get(graph.folder)

    def leads(self, graph: RunGraph) -> bool:
        """Whether it stands for its trial. A Keras config beside a trace does not."""
        trial = self.trial(graph)
        return trial is not None and graph.preferred and trial.graph_folder == graph.folder

    def read(self, graph: RunGraph) -> Results | None:
        with self._lock:
            logdir, trial = self.logdir(graph), self.trial(graph)
            return logdir.read(trial) if logdir and trial else None

    def count_without_graph(self) -> int:
        return sum(len(logdir.folders_without_graph) for logdir in self._logdirs.values())

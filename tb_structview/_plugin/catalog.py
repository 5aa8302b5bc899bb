"""The graphs under TensorBoard's logdirs, found in the background."""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tb_structview._plugin.roots import Root
from tb_structview._plugin.tasks import ListedGraph
from tb_structview._sources import Listing, LoggedGraph
from tb_structview._sources.faults import cause_of
from tb_structview._sources.logged_graph import revision_of, source_name
from tb_structview._sources.provider import provider_place
from tb_structview._sources.search import FileSearch

if TYPE_CHECKING:
    from tb_structview._views.documents import CatalogDocument, CatalogGraph, Problem

_ID_DIGITS = 12
# A scan may already have passed the file that a request is after. If the scan is younger than
# this, a second one follows it. Later requests only wait, or polling would keep scans going.
_YOUNG_SCAN_SECONDS = 0.5
# After a scan that a request stopped waiting for, none starts for this long. The request that
# asks again then gets the result.
_SCAN_GAP_SECONDS = 2.0
# A scan pauses after this long until the tab is opened, since most people never open it.
_UNASKED_SECONDS = 3.0

_log = logging.getLogger(__name__)


@dataclass
class _Contents:
    graphs: dict[str, ListedGraph] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Catalog:
    def __init__(self, roots: Sequence[Root]) -> None:
        self._roots = roots
        self._changed = threading.Condition()
        self._contents = _Contents()
        self._scans_wanted = self._scans_started = self._scans_done = 0
        self._scan_start = self._no_scan_until = 0.0
        self._was_asked = self._outlasted_request = False

    def refresh(self, timeout: float | None) -> bool:
        """Looks for new graphs, and returns whether that finished in time."""
        with self._changed:
            self._want_scan()
            return self.wait_for_scans(self._scans_wanted, timeout)

    def wait_for_scans(self, count: int, timeout: float | None) -> bool:
        with self._changed:
            self._was_asked = True
            self._changed.notify_all()
            finished = self._changed.wait_for(lambda: self._scans_done >= count, timeout)
            self._outlasted_request |= not finished
            return finished

    def wait_for_anything(self, timeout: float | None) -> bool:
        """Whether there is a graph, or a file that should have held one."""
        with self._changed:
            if not self._has_anything():
                self._want_scan()
                self._changed.wait_for(
                    lambda: self._has_anything() or self._scans_done == self._scans_wanted, timeout
                )
            return self._has_anything()

    def get(self, graph_id: str) -> ListedGraph | None:
        with self._changed:
            return self._contents.graphs.get(graph_id)

    def graphs(self) -> list[ListedGraph]:
        with self._changed:
            return list(self._contents.graphs.values())

    def document(self, scanning: bool) -> CatalogDocument:
        with self._changed:
            graphs, problems = self.graphs(), list(self._contents.problems)
            notes = list(dict.fromkeys(self._contents.notes))
        return {
            "graphs": list(map(catalog_entry, graphs)),
            "problems": problems,
            "notes": notes,
            "scanning": scanning,
        }

    def _has_anything(self) -> bool:
        return bool(self._contents.graphs or self._contents.problems)

    def _want_scan(self) -> None:
        now = time.monotonic()
        if self._scans_done < self._scans_wanted:
            if now - self._scan_start < _YOUNG_SCAN_SECONDS:
                self._scans_wanted = self._scans_started + 1
        elif now >= self._no_scan_until:
            self._scans_wanted += 1
            self._scan_start = now
            threading.Thread(target=self._scan, name="structview-scan", daemon=True).start()

    def _scan(self) -> None:
        while True:
            with self._changed:
                self._scans_started += 1
                self._scan_start = time.monotonic()
                # The first scan shows runs as it finds them. Later ones swap the list when done.
                contents = _Contents() if self._scans_done else self._contents
            for root in self._roots:
                self._scan_root(root, contents)
            with self._changed:
                self._contents = contents
                self._scans_done += 1
                if self._outlasted_request:
                    self._outlasted_request = False
                    self._no_scan_until = time.monotonic() + _SCAN_GAP_SECONDS
                self._changed.notify_all()
                if self._scans_done >= self._scans_wanted:
                    return

    def _scan_root(self, root: Root, contents: _Contents) -> None:
        try:
            for run in root.runs():
                self._add(root, run, contents)
            return
        except OSError as error:
            message = cause_of(error)
        except Exception as error:  # A provider can raise anything, and requests wait on this scan.
            _log.exception("The search for graphs failed")
            message = f"the search for graphs failed ({type(error).__name__})"
        with self._changed:
            contents.problems.append({"source": root.name or "logdir", "message": message})

    def _add(self, root: Root, run: Listing, contents: _Contents) -> None:
        graphs = [_listed(root, graph) for graph in run.graphs]
        with self._changed:
            for listed in graphs:
                while listed.id in contents.graphs:  # Such as two roots with one name.
                    listed = replace(listed, id=_short_hash(listed.id))
                contents.graphs[listed.id] = listed
            contents.notes += run.notes
            contents.problems += [
                {"source": _file_under(root, problem.source), "message": problem.message}
                for problem in run.problems
            ]
            self._changed.notify_all()
            is_long = time.monotonic() - self._scan_start > _UNASKED_SECONDS
            if is_long and self._has_anything():  # Until then the tab is hidden, so nobody asks.
                self._changed.wait_for(lambda: self._was_asked)


def catalog_entry(listed: ListedGraph) -> CatalogGraph:
    return {
        "id": listed.id,
        "run": listed.graph.run,
        "label": listed.graph.label,
        "format": listed.graph.format,
        "preferred": listed.graph.preferred,
        "revision": listed.revision,
    }


def _listed(root: Root, graph: LoggedGraph) -> ListedGraph:
    # The id leaves out where the logdir is, so that a link outlives a move.
    place = f"{root.name}/{source_name(graph)}{graph.id.removeprefix(str(graph.path))}"
    if not (isinstance(root.search, FileSearch) and isinstance(root.search.root, Path)):
        run = f"{root.spec_name}/{graph.run}" if root.spec_name else graph.run
        place = provider_place(graph, run) or place
    return ListedGraph(
        id=_short_hash(place),
        revision=revision_of(graph),
        source=_file_under(root, source_name(graph)),
        graph=replace(graph, run=_under(root, graph.run)),
        root=root.search.root if isinstance(root.search, FileSearch) else None,
        folder=graph.run,
    )


def _under(root: Root, name: str) -> str:
    if not root.name:
        return name
    return root.name if name == "." else f"{root.name}/{name}"


def _file_under(root: Root, name: str) -> str:
    is_the_root = f"/{root.name}".endswith(f"/{name}")
    return root.name if is_the_root else _under(root, name)


def _short_hash(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:_ID_DIGITS]

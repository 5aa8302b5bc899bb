"""Finds graphs through TensorBoard's data provider, where their files cannot be reached."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

from tb_structview._sources.containers import InMemory
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.entry import Entry, Priority
from tb_structview._sources.events import KERAS_PLUGIN, TRACE_PLUGINS, summary_entries
from tb_structview._sources.faults import Problem, Unreadable
from tb_structview._sources.logged_graph import LoggedGraph
from tb_structview._sources.payload import Format
from tb_structview._sources.runs import Found, Listing, run_graphs
from tb_structview._sources.walking import natural_key

_NOTE = (
    "Runs whose files cannot be reached are read through TensorBoard, which keeps one graph for "
    "each step, samples the steps, and drops graph files and the collections that say which "
    "variables are trainable."
)
_GRAPH_DEF_PLUGIN = "graphs"
GRAPH_PLUGINS = (_GRAPH_DEF_PLUGIN, KERAS_PLUGIN, *TRACE_PLUGINS)
_GRAPH_DEF_TAG = "__run_graph__"
_MAX_STEPS = 100


def provider_place(graph: LoggedGraph, run: str) -> str | None:
    """Names a logged graph by the provider's run, plugin, tag and step, however it was read.

    The tab makes a remote graph's id of this, so that a link works with and without fsspec.
    """
    entry = graph._entry
    if entry.step is None:
        return None
    tag, _, number = entry.name.partition(", function ")
    plugin, tag = entry.plugin or _GRAPH_DEF_PLUGIN, tag or _GRAPH_DEF_TAG
    source = PurePosixPath(tag).name if run == "." else f"{run}/{PurePosixPath(tag).name}"
    return f"/{source}" + f"{run}/{plugin}/{tag}/{entry.step}#{number or 1}".removeprefix(tag)


@dataclass(frozen=True)
class _InProvider:
    fetch: Callable[[], bytes]
    revision: str

    def read(self) -> bytes:
        try:
            return self.fetch()
        except Exception as error:  # Each provider raises errors of its own.
            raise Unreadable(f"TensorBoard could not give it ({type(error).__name__})") from error

    def __reduce__(self) -> tuple[type[InMemory], tuple[bytes]]:
        """Another process has no provider, so it is sent the bytes."""
        return InMemory, (self.read(),)


class ProviderSearch:
    def __init__(self, provider: Any, name_run: Callable[[str], str | None]) -> None:
        """`name_run` renames one of the provider's runs, or leaves it out by giving None."""
        from tensorboard.context import RequestContext

        self._provider = provider
        self._name_run = name_run
        self._context = RequestContext()
        self._known: dict[str, list[Entry]] = {}  # By revision, so a trace is fetched once.

    def runs(self) -> Iterator[Listing]:
        yield Listing(notes=[_NOTE])
        logged: dict[str, list[tuple[str, str, Any]]] = defaultdict(list)
        for plugin in GRAPH_PLUGINS:
            by_run = self._provider.read_blob_sequences(
                self._context,
                experiment_id="",
                plugin_name=plugin,
                downsample=_MAX_STEPS,
                run_tag_filter=None,
            )
            for run, by_tag in by_run.items():
                for tag, data in sorted(by_tag.items()):
                    logged[run] += [(plugin, tag, datum) for datum in data if datum.values]
        for run in sorted(logged, key=natural_key):
            if (name := self._name_run(run)) is not None:
                yield self._list_run(name, logged[run])

    def _list_run(self, run: str, logged: list[tuple[str, str, Any]]) -> Listing:
        found, problems = [], []
        for plugin, tag, datum in logged:
            try:
                entries = self._entries(plugin, tag, datum)
            except Unreadable as error:
                problems.append(Problem(f"{run}/{tag}", str(error)))
                continue
            found += [
                Found(f"{run}/{plugin}/{tag}/{datum.step}#{number}", Path(tag), entry)
                for number, entry in enumerate(entries, 1)
            ]
        return Listing(run_graphs(run, found), problems)

    def _entries(self, plugin: str, tag: str, datum: Any) -> list[Entry]:
        key = datum.values[0].blob_key
        blob = _InProvider(
            lambda: self._provider.read_blob(self._context, blob_key=key),
            f"{key}-{datum.wall_time}",
        )
        entry = Entry(
            Format.GRAPH_DEF,
            blob,
            start=0,
            size=None,
            priority=Priority.LOGGED,
            step=datum.step,
            wall_time=datum.wall_time,
        )
        if plugin == _GRAPH_DEF_PLUGIN:
            return [entry]
        if blob.revision not in self._known:
            data = blob.read() if plugin in TRACE_PLUGINS else b""
            span = Span(BytesIO(data), 0, len(data))
            self._known[blob.revision] = summary_entries(plugin, span, replace(entry, name=tag))
        return self._known[blob.revision]

"""Works out from TensorBoard's flags where to look for graphs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from tb_structview._sources import Listing
from tb_structview._sources.local import LocalSearch
from tb_structview._sources.provider import PROVIDER_NOTE, ProviderSearch
from tb_structview._sources.resolving import is_remote
from tb_structview._sources.runs import distinct_tail
from tb_structview._sources.walking import is_event_file_name


class Search(Protocol):
    def runs(self) -> Iterator[Listing]: ...


class Root(NamedTuple):
    name: str  # Goes before the names of its runs. Empty for the only root.
    search: Search
    note: str = ""


def roots_of(context: Any) -> list[Root]:
    sources = getattr(context.flags, "structview_source", None)
    spec = getattr(context.flags, "logdir_spec", "")
    if sources:
        return _local_roots([("", source) for source in dict.fromkeys(sources)])
    if spec:
        return _spec_roots([_split_spec(item) for item in spec.split(",") if item], context)
    if context.logdir and not is_remote(context.logdir):
        return _local_roots([("", context.logdir)])
    if context.data_provider is None:
        return []
    return [Root("", ProviderSearch(context.data_provider, lambda run: True), PROVIDER_NOTE)]


def _split_spec(item: str) -> tuple[str, str]:
    """A name and a path, as TensorBoard reads `name:path`."""
    if is_remote(item) or ":" not in item or item[0] == "/" or os.path.splitdrive(item)[0]:
        return "", item
    name, _, path = item.partition(":")
    return name, path


def _spec_roots(items: list[tuple[str, str]], context: Any) -> list[Root]:
    roots = _local_roots([(name, path) for name, path in items if not is_remote(path)])
    remote_names = [name for name, path in items if is_remote(path)]
    if not remote_names or context.data_provider is None:
        return roots
    local_prefixes = tuple(f"{name}/" for name, path in items if name and not is_remote(path))
    remote_prefixes = tuple(f"{name}/" if name else "" for name in remote_names)

    def is_remote_run(run: str) -> bool:
        return run.startswith(remote_prefixes) and not run.startswith(local_prefixes)

    return [*roots, Root("", ProviderSearch(context.data_provider, is_remote_run), PROVIDER_NOTE)]


def _local_roots(items: Sequence[tuple[str, str]]) -> list[Root]:
    searches = [LocalSearch(os.path.abspath(os.path.expanduser(path))) for _, path in items]
    places = [_place(search) for search in searches]
    # The runs of a lone folder need no name before their own.
    is_lone_folder = len(items) == 1 and not searches[0].root.is_file()
    return [
        Root(name or ("" if is_lone_folder else distinct_tail(place, places)), search)
        for (name, _), place, search in zip(items, places, searches, strict=True)
    ]


def _place(search: LocalSearch) -> Path:
    """An event file's own name says little, so it goes by its folder's."""
    path = search.root
    if path.is_file() and is_event_file_name(path.name):
        path = path.parent
    return path if search.number is None else Path(f"{path}#{search.number}")

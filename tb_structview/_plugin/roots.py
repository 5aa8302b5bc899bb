"""Works out from TensorBoard's flags where to look for graphs."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from tb_structview._sources import Listing
from tb_structview._sources.faults import cause_of
from tb_structview._sources.locations import is_remote, kind_of, plain_path
from tb_structview._sources.provider import ProviderSearch
from tb_structview._sources.runs import distinct_tail
from tb_structview._sources.search import FileSearch
from tb_structview._sources.walking import is_event_file_name, walk


class Root(NamedTuple):
    name: str  # Goes before the names of its runs. Empty for the only root.
    search: FileSearch | ProviderSearch
    # For a remote logdir: TensorBoard may be able to read what fsspec cannot.
    fallback: ProviderSearch | None = None
    spec_name: str = ""  # The name in `--logdir_spec name:path`.

    def runs(self) -> Iterator[Listing]:
        try:
            yield from self.search.runs()
        except FileNotFoundError:  # TensorBoard is often started before training is.
            if isinstance(self.search, FileSearch) and not isinstance(self.search.root, Path):
                yield Listing(notes=[f"{self.name or 'The logdir'} was not found at its URL."])
        except OSError as error:
            if self.fallback is None:
                raise
            yield Listing(notes=[f"{self.name or 'The logdir'} {cause_of(error)}."])
            yield from self.fallback.runs()


def roots_of(context: Any) -> list[Root]:
    sources = getattr(context.flags, "structview_source", None)
    spec = getattr(context.flags, "logdir_spec", "")
    provider = context.data_provider
    if sources:
        return _roots([("", source) for source in dict.fromkeys(sources)], provider=None)
    if spec:
        return _roots([_split_spec(item) for item in spec.split(",") if item], provider)
    if context.logdir:
        return _roots([("", context.logdir)], provider)
    return [] if provider is None else [Root("", ProviderSearch(provider, lambda run: run))]


def _split_spec(item: str) -> tuple[str, str]:
    """A name and a path, as TensorBoard reads `name:path`."""
    if is_remote(item) or ":" not in item or item[0] == "/" or os.path.splitdrive(item)[0]:
        return "", item
    name, _, path = item.partition(":")
    return name, path


def _roots(items: Sequence[tuple[str, str]], provider: Any) -> list[Root]:
    searches = [
        FileSearch(path if is_remote(path) else os.path.abspath(os.path.expanduser(path)))
        for _, path in items
    ]
    places = [_place(search) for search in searches]
    # The runs of a lone folder need no name before their own.
    is_lone_folder = len(items) == 1 and not _is_local_file(searches[0])
    roots: list[Root] = []
    for (spec_name, path), place, search in zip(items, places, searches, strict=True):
        name = spec_name or ("" if is_lone_folder else distinct_tail(place, places))
        if provider is None or not is_remote(path):
            roots.append(Root(name, search, spec_name=spec_name))
        elif spec_name or all(root.spec_name or not root.fallback for root in roots):
            fallback = ProviderSearch(provider, _own_runs(spec_name, roots))
            roots.append(Root(name, search, fallback, spec_name))
        else:  # TensorBoard mixes the runs of logdirs without names, so only one can have them.
            roots.append(Root(name, search))
    return roots


def _own_runs(spec_name: str, roots: Sequence[Root]) -> Callable[[str], str | None]:
    """The provider lists the runs of all logdirs together. This picks one's, and names them."""

    def name_in_root(run: str) -> str | None:
        if spec_name:
            return run.removeprefix(f"{spec_name}/") if run.startswith(f"{spec_name}/") else None
        return None if any(_holds(root, run) for root in roots) else run

    return name_in_root


def _holds(root: Root, run: str) -> bool:
    if root.spec_name:
        return run.startswith(f"{root.spec_name}/")
    assert isinstance(root.search, FileSearch)
    folder = root.search.root if run == "." else root.search.root / run
    found, paths = next(walk(folder, on_error=lambda *_: None), (None, []))
    return found == folder and any(is_event_file_name(path.name) for path in paths)


def _is_local_file(search: FileSearch) -> bool:
    """A URL is not looked up, because TensorBoard's start would wait for the answer."""
    return isinstance(search.root, Path) and kind_of(search.root) == "file"


def _place(search: FileSearch) -> PurePath:
    """An event file's own name says little, so it goes by its folder's."""
    path = plain_path(search.root)
    if _is_local_file(search) and is_event_file_name(path.name):
        path = path.parent
    return path if search.number is None else PurePath(f"{path}#{search.number}")

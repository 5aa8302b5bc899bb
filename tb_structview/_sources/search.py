"""Searches a folder, a file or one graph's id for graphs."""

import os
import re
from collections.abc import Iterator

from tb_structview._sources.faults import Problem, cause_of
from tb_structview._sources.locations import (
    Location,
    RemotePath,
    kind_of,
    locate,
    relative_path,
    status_of,
)
from tb_structview._sources.runs import Found, Listing, run_graphs, with_siblings
from tb_structview._sources.source_file import SourceFile
from tb_structview._sources.walking import is_graph_file_name, walk
from tb_structview._wording import counted

_GRAPH_ID = re.compile(r"(.+)#([0-9]{1,9})", re.S)


class FileSearch:
    """Remembers each file, so that searching again reads only what is new."""

    def __init__(self, source: str | os.PathLike[str] | RemotePath) -> None:
        self.root, self.number = _split_id(source)
        self.files: dict[Location, SourceFile] = {}

    def runs(self) -> Iterator[Listing]:
        """One listing for each run, as it is found. Raises OSError if the root is not there."""
        if status_of(self.root).kind != "folder":
            yield self._list_file()
            return
        unlisted: list[Problem] = []
        present = set()

        def note(folder: Location, error: OSError) -> None:
            unlisted.append(Problem(relative_path(folder, self.root), cause_of(error)))

        for folder, paths in walk(self.root, note):
            present.update(paths)
            yield self._list_run(
                relative_path(folder, self.root), [self._refreshed(path) for path in paths]
            )
        self.files = {path: file for path, file in self.files.items() if path in present}
        yield Listing(problems=unlisted)

    def _list_file(self) -> Listing:
        file = self._refreshed(self.root)
        causes = [*file.faults, *filter(None, [file.other_kind])]
        found = _found_in(file)
        if self.number is not None and found:
            held = counted(len(found), "graph")
            found = [item for number, item in enumerate(found, 1) if number == self.number]
            if not found:
                causes.insert(0, f"has no graph {self.number}: it holds {held}")
        return Listing(run_graphs(".", found), [Problem(self.root.name, cause) for cause in causes])

    def _list_run(self, run: str, files: list[SourceFile]) -> Listing:
        problems = [
            Problem(relative_path(file.path, self.root), fault)
            for file in files
            if is_graph_file_name(file.path.name)
            for fault in file.faults
        ]
        return Listing(run_graphs(run, [item for f in files for item in _found_in(f)]), problems)

    def _refreshed(self, path: Location) -> SourceFile:
        file = self.files.get(path) or self.files.setdefault(path, SourceFile(path))
        file.refresh(path.listed if isinstance(path, RemotePath) else None)
        return file


def _split_id(source: str | os.PathLike[str] | RemotePath) -> tuple[Location, int | None]:
    """A path, and the number of one graph in it. A file may itself be called `run#2`."""
    if isinstance(source, RemotePath):
        return source, None
    whole, match = locate(source), _GRAPH_ID.fullmatch(os.fspath(source))
    if match and kind_of(whole) is None and kind_of(file := locate(match[1])) == "file":
        return file, int(match[2])
    return whole, None


def _found_in(file: SourceFile) -> list[Found]:
    numbered = file.is_event_log or len(file.entries) > 1
    found = [
        Found(
            f"{file.path}#{number}" if numbered else str(file.path),
            file.path,
            entry,
            tuple(file.warnings),
        )
        for number, entry in enumerate(file.entries, 1)
    ]
    return with_siblings(found)

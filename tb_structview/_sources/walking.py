"""Finds the files under a folder that may hold graphs."""

import os
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tb_structview._sources.locations import Location, RemotePath, status_of

# A name only chooses which files of a folder to open. Their content tells the format.
_GRAPH_SUFFIXES = (
    ".pb",
    ".pbtxt",
    ".meta",
    ".keras",
    ".pt2",
    ".graph",
    ".graphdef",
    ".onnx",
    ".h5",
    ".hdf5",
)
_POSSIBLE_SUFFIXES = (".json", ".txt", ".prototxt", ".textproto", ".txtpb", ".bin")
# A folder with more is a data set, in which only files that are named as graphs are opened.
_MAX_POSSIBLE_FILES = 1000
# What the profiler leaves is large, and holds no graph.
_PROFILER_SUFFIXES = (".profile-empty", ".trace.json", ".xplane.pb", ".memory_profile.json")
_SKIPPED_FOLDERS = frozenset({".git", "__MACOSX", "__pycache__", "node_modules", "site-packages"})


def is_event_file_name(name: str) -> bool:
    return "tfevents" in name.lower()


def is_graph_file_name(name: str) -> bool:
    """Whether the name promises a graph, so that it is a problem if the file cannot be read."""
    name = name.lower().removesuffix(".gz")
    return is_event_file_name(name) or name == "events" or name.endswith(_GRAPH_SUFFIXES)


def natural_key(name: str) -> list[str | int]:
    """Orders run-2 before run-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


def walk(
    root: Location, on_error: Callable[[Location, OSError], None]
) -> Iterator[tuple[Location, list[Location]]]:
    """Each folder with its files, parents first. Follows links, as TensorBoard does."""
    pending, seen = [root], set()
    linked: list[Location] = []  # Walked last, so that a run is not named by a link like `latest`.
    while pending or linked:
        folder = (pending or linked).pop()
        try:
            identity = _identity(folder)
            if identity in seen:
                continue
            seen.add(identity)
            children = sorted(_children(folder), key=lambda child: natural_key(child.name))
        except OSError as error:
            on_error(folder, error)
            continue
        for child in reversed(children):
            if child.is_folder:
                (linked if child.is_link else pending).append(child.path)
        files = [child for child in children if not child.is_folder]
        if len(files) > _MAX_POSSIBLE_FILES:
            files = [file for file in files if is_graph_file_name(file.name)]
        if files:
            yield folder, [file.path for file in files]


def names_in(folder: Location) -> list[str]:
    """Of any kind of file or folder; none if it cannot be listed."""
    try:
        if isinstance(folder, RemotePath):
            return list(folder.store.children(folder.inner))
        return os.listdir(folder)
    except OSError:
        return []


class _Child(NamedTuple):
    name: str
    path: Location
    is_folder: bool
    is_link: bool


def _identity(folder: Location) -> Hashable:
    """Equal for a folder and the links to it."""
    if isinstance(folder, Path):
        return os.path.realpath(folder)
    status = folder.listed or status_of(folder)
    return (status.version, status.modified_ns) if status.version or status.is_link else folder


def _children(folder: Location) -> Iterator[_Child]:
    if isinstance(folder, RemotePath):
        for name, status in folder.store.children(folder.inner).items():
            if _is_wanted(name, is_folder := status.kind == "folder"):
                yield _Child(name, replace(folder / name, listed=status), is_folder, status.is_link)
        return
    with os.scandir(folder) as listing:
        for entry in listing:
            with suppress(OSError):  # A link that leads round in a circle.
                if _is_wanted(entry.name, is_folder := entry.is_dir()):
                    yield _Child(entry.name, folder / entry.name, is_folder, entry.is_symlink())


def _is_wanted(name: str, is_folder: bool) -> bool:
    if is_folder:
        return name not in _SKIPPED_FOLDERS
    name = name.lower().removesuffix(".gz")
    if name.startswith("._") or name.endswith(_PROFILER_SUFFIXES):
        return False
    return is_graph_file_name(name) or name.endswith(_POSSIBLE_SUFFIXES) or "." not in name

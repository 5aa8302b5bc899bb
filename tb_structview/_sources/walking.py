"""Finds the files under a folder that may hold graphs."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

# A name only chooses which files of a folder to open. Their content tells the format.
_GRAPH_SUFFIXES = (
    ".pb",
    ".pbtxt",
    ".meta",
    ".keras",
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
    root: Path, on_error: Callable[[Path, OSError], None]
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, parents first. Follows links, as TensorBoard does."""
    pending, seen = [root], set()
    linked: list[Path] = []  # These wait, so that a run is named by its folder and not by `latest`.
    while pending or linked:
        folder = (pending or linked).pop()
        try:
            real_path = os.path.realpath(folder)
            if real_path in seen:
                continue
            seen.add(real_path)
            with os.scandir(folder) as listing:
                children = [child for child in listing if _is_wanted(child)]
        except OSError as error:
            on_error(folder, error)
            continue
        children.sort(key=lambda child: natural_key(child.name))
        for child in reversed(children):
            if child.is_dir():
                (linked if child.is_symlink() else pending).append(folder / child.name)
        names = [child.name for child in children if not child.is_dir()]
        if len(names) > _MAX_POSSIBLE_FILES:
            names = list(filter(is_graph_file_name, names))
        if names:
            yield folder, [folder / name for name in names]


def _is_wanted(child: "os.DirEntry[str]") -> bool:
    try:
        if child.is_dir():
            return child.name not in _SKIPPED_FOLDERS
    except OSError:  # A link that leads round in a circle.
        return False
    name = child.name.lower().removesuffix(".gz")
    if name.startswith("._") or name.endswith(_PROFILER_SUFFIXES):
        return False
    return is_graph_file_name(name) or name.endswith(_POSSIBLE_SUFFIXES) or "." not in name

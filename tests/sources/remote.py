"""Puts a folder behind a URL that needs no network, and counts the requests for it."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import fsspec

from tb_structview._sources.stores import FsspecStore

SCHEMES = ("memory://", "file://", "simplecache::file://")


def published(folder, scheme):
    if scheme == "memory://":
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            fsspec.filesystem("memory").pipe(path.as_posix(), path.read_bytes())
    return f"{scheme}{folder.as_posix()}"


@contextmanager
def counted():
    """Once it ends, gives the size of each read and the number of other requests."""

    def spy(name):
        method = getattr(FsspecStore, name)
        return mock.patch.object(FsspecStore, name, autospec=True, side_effect=method)

    calls = SimpleNamespace()
    with spy("read") as read, spy("children") as children, spy("status") as status:
        yield calls
    calls.reads = [call.args[3] - call.args[2] for call in read.call_args_list]
    calls.listings, calls.statuses = children.call_count, status.call_count

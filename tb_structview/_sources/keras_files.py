"""Reads a .keras archive: its config, and the shapes of the weights beside it."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tb_structview import _limits
from tb_structview._sources.decoding import hdf5_files
from tb_structview._sources.decoding.opening import check_size, check_unpacked_size
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import NotAGraph, Unreadable
from tb_structview._sources.payload import StoredWeights

if TYPE_CHECKING:
    from zipfile import ZipFile

_CONFIG, _WEIGHTS = "config.json", "model.weights.h5"
# A zip member's header ends with the lengths of the two texts that lie before its data.
_MEMBER_HEADER = struct.Struct("<26xHH")
# Only a class from outside Keras, or a quantized layer, has weights that its config cannot tell.
_UNTOLD_WEIGHTS = re.compile(
    rb'"module": ?(null|"(?!keras[."]|tf_keras[."]|tensorflow[."]|builtins"))|Quantized|_from_'
)


def archived_config(content: Span) -> bytes:
    with opened_archive(content) as archive:
        if any(name.endswith("data.pkl") for name in archive.namelist()):
            raise NotAGraph("is a PyTorch checkpoint; log its model with tb_structview.log_graph")
        if _CONFIG not in archive.namelist():
            raise NotAGraph("is a zip archive, but not a Keras model; unpack it first")
        member = archive.getinfo(_CONFIG)
        check_size(member.file_size, _limits.MAX_JSON_BYTES, "JSON")
        check_unpacked_size(member.file_size, content.size)
        with archive.open(member) as config:
            return config.read(member.file_size)


def archived_weights(content: Span, config: bytes) -> StoredWeights | None:
    """The model opens without them, so a failure is only recorded."""
    if not _UNTOLD_WEIGHTS.search(config):
        return None
    try:
        with opened_archive(content) as archive:
            if _WEIGHTS not in archive.namelist():
                return None
            member = archive.getinfo(_WEIGHTS)
            if member.compress_type:
                check_unpacked_size(member.file_size, content.size)
                weights = Span(archive.open(member), 0, member.file_size)
            else:  # zipfile would read all the weights to seek past them.
                header = Span(content.file, member.header_offset, _MEMBER_HEADER.size)
                start = header.start + header.size + sum(_MEMBER_HEADER.unpack(header.read()))
                weights = Span(content.file, start, member.file_size)
            return StoredWeights(hdf5_files.read_archived_arrays(weights), in_archive=True)
    except Unreadable as error:
        return StoredWeights((), in_archive=True, failure=f"{_WEIGHTS} {error}")


@contextmanager
def opened_archive(content: Span) -> Iterator["ZipFile"]:
    import lzma
    import zipfile
    import zlib

    faults = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error)
    try:
        with zipfile.ZipFile(content.file) as archive:
            yield archive
    except (*faults, EOFError, OverflowError, RuntimeError, ValueError):
        raise Unreadable("is a zip archive that is damaged, cut short or encrypted") from None

"""Reads the JSON in a `.pt2` archive of `torch.export`. Its pickles and weights stay closed."""

import json
import re
from typing import TYPE_CHECKING, Any

from tb_structview import _limits
from tb_structview._sources.decoding.opening import check_size, check_unpacked_size
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import Unreadable
from tb_structview._sources.keras_files import opened_archive

if TYPE_CHECKING:
    from zipfile import ZipFile

# Before version 2.8, an archive held one program, under the second name.
_PROGRAM = re.compile(r"([^/]*/)?(?:models/([^/]+)|serialized_exported_program)\.json")


def exported_programs(content: Span) -> list[str]:
    """The members that hold a program. Empty for any other zip archive."""
    with opened_archive(content) as archive:
        return sorted(filter(_PROGRAM.fullmatch, archive.namelist()))


def read_program(content: Span, member: str) -> dict[str, Any]:
    """The program, and the list of its weights if the archive has one."""
    match = _PROGRAM.fullmatch(member)
    weights = f"{match[1] or ''}data/weights/{match[2]}_weights_config.json" if match else ""
    with opened_archive(content) as archive:
        present = set(archive.namelist())
        parts = {"program": member, "weights": weights}
        data = {
            key: _read(archive, name, content) for key, name in parts.items() if name in present
        }
    try:
        return {key: json.loads(text) for key, text in data.items()}
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"holds an exported program that is not valid JSON: {error}") from None


def _read(archive: "ZipFile", name: str, content: Span) -> bytes:
    size = archive.getinfo(name).file_size
    check_size(size, _limits.MAX_JSON_BYTES, "JSON")
    check_unpacked_size(size, content.size)
    with archive.open(name) as file:
        return file.read(size)

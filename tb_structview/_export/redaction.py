"""Takes the folders out of paths that a graph itself holds, such as a reader's file names."""

import re

from tb_structview._views.documents import (
    AttributesDocument,
    ChangeEntry,
    CompareDocument,
    DifferenceEntry,
)

# An absolute path up to its last separator. A folder has no colon, which spares "/device:CPU:0",
# and the first starts with no digit, which spares the stride in "Conv 3×3, 64 /2".
_FOLDERS = re.compile(
    r"""(?<![^\s\[(=,'"])(?:(?:file://|~)?/(?=[^\s\d])|[A-Za-z]:[/\\])(?:[^/\\:,→\n]*[/\\])+"""
)


def redacted(text: str) -> str:
    return _FOLDERS.sub("…/", text) if "/" in text or "\\" in text else text


def redact_attributes(document: AttributesDocument) -> AttributesDocument:
    return {
        "ops": [
            {**op, "attributes": [[name, redacted(value)] for name, value in op["attributes"]]}
            for op in document["ops"]
        ]
    }


def redact_comparison(document: CompareDocument) -> CompareDocument:
    return {**document, "changes": [_redact_change(change) for change in document["changes"]]}


def _redact_change(change: ChangeEntry) -> ChangeEntry:
    return {
        **change,
        "message": redacted(change["message"]),
        "detail": redacted(change["detail"]),
        "differences": [_redact_difference(difference) for difference in change["differences"]],
    }


def _redact_difference(difference: DifferenceEntry) -> DifferenceEntry:
    before, after = difference["before"], difference["after"]
    return {**difference, "before": before and redacted(before), "after": after and redacted(after)}

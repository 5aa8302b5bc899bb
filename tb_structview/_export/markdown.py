"""A comparison as Markdown, for a pull request."""

import re
from collections.abc import Iterator, Sequence

from tb_structview._export.redaction import redacted
from tb_structview._views.diff_description import ChangeDescription, DiffDescription
from tb_structview._views.text.diff import heading_lines
from tb_structview._views.text.tables import plain
from tb_structview._wording import printable

# GitHub refuses a comment of more than 65,536 characters. Four full sections stay under that.
_SECTION_CHARACTERS = 12_000
_LINE_CHARACTERS = 1_000
_CONSEQUENCES = 5
_MARKS = {"added": "+", "removed": "−"}
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# An underscore inside a word is plain text, and is left as it is: `block_3`.
_MARKUP = re.compile(r"[<>&\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# Hosts find mentions, issue numbers and addresses in the rendered text, where escapes are gone.
_AUTOLINK = re.compile(r"@|[#!](?=\d)|:(?=//)|www(?=\.)|GH(?=-\d)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)])")
_ZERO_WIDTH_SPACE = "&#8203;"


def diff_markdown(description: DiffDescription) -> str:
    verdict, *facts = (_escaped(plain(line)) for line in heading_lines(description))
    inside = [change for change in description["changes"] if change["part"] == "model"]
    outside = [change for change in description["changes"] if change["part"] != "model"]
    renames = [f"{rename['a']} → {rename['b']}" for rename in description["renames"]]
    blocks = [
        f"### {verdict}",
        *facts,
        *_section("Model", [_change_item(change) for change in inside]),
        *_section("Outside the model", [_change_item(change) for change in outside]),
        *_section("Renamed", [f"- {_escaped(line)}" for line in renames]),
        *_section("Warnings", [f"- {_escaped(line)}" for line in description["warnings"]]),
    ]
    return "\n\n".join(blocks) + "\n"


def _section(title: str, items: Sequence[str]) -> Iterator[str]:
    if not items:
        return
    shown: list[str] = []
    length = 0
    for item in items:
        length += len(item) + 1
        if length > _SECTION_CHARACTERS:
            shown.append(f"- … and {len(items) - len(shown):,} more")
            break
        shown.append(item)
    yield f"#### {title}"
    yield "\n".join(shown)


def _change_item(change: ChangeDescription) -> str:
    detail = f" ({change['detail']})" if change["detail"] else ""
    mark = _MARKS.get(change["kind"], "~")
    lines = [f"- `{mark}` {_escaped(change['message'] + detail)}"]
    consequences = change["consequences"]
    lines += [f"  - so {_escaped(line)}" for line in consequences[:_CONSEQUENCES]]
    if len(consequences) > _CONSEQUENCES:
        lines.append(f"  - … and {len(consequences) - _CONSEQUENCES:,} more")
    return "\n".join(lines)


def _escaped(text: str) -> str:
    """Text that renders as itself, and that links to and notifies nothing."""
    text = printable(redacted(text)).strip()
    if len(text) > _LINE_CHARACTERS:
        text = f"{text[:_LINE_CHARACTERS]}…"
    text = _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), text)
    text = _AUTOLINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return _BLOCK_START.sub(r"\1\\\2", text)

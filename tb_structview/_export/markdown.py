"""A comparison as Markdown, for a pull request."""

import re
from collections.abc import Iterator, Sequence

from tb_structview._export.redaction import redacted
from tb_structview._views.diff_description import ChangeDescription, DiffDescription
from tb_structview._views.text.diff import heading_lines
from tb_structview._views.text.markdown import escaped_markdown
from tb_structview._views.text.tables import plain
from tb_structview._wording import printable

# GitHub refuses a comment of more than 65,536 characters. Four full sections stay under that.
_SECTION_CHARACTERS = 12_000
_LINE_CHARACTERS = 1_000
_CONSEQUENCES = 5
_MARKS = {"added": "+", "removed": "−"}
_BLOCK_START = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)])")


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
    """For the start of a line, and without secrets."""
    text = printable(redacted(text)).strip()
    if len(text) > _LINE_CHARACTERS:
        text = f"{text[:_LINE_CHARACTERS]}…"
    return _BLOCK_START.sub(r"\1\\\2", escaped_markdown(text))

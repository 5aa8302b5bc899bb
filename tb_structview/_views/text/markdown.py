"""Untrusted text inside a line of Markdown."""

import re

from tb_structview._wording import printable

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# An underscore inside a word is plain text, and is left as it is: `block_3`.
_MARKUP = re.compile(r"[<>&\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# Hosts find mentions, issue numbers and addresses in the rendered text, where escapes are gone.
_AUTOLINK = re.compile(r"@|[#!](?=\d)|:(?=//)|www(?=\.)|GH(?=-\d)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "&#8203;"


def escaped_markdown(text: str) -> str:
    """Text that renders as itself, and that links to and notifies nothing."""
    text = _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), printable(text))
    return _AUTOLINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)

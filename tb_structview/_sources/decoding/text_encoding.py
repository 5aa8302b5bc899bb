"""Decodes text as editors and shells save it."""

import codecs

from tb_structview._sources.faults import Unreadable

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 16
_DOS_END_OF_FILE = "\x1a"


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, ASCII in UTF-16 shows as every other byte being zero.
    even, odd = data[0:_SAMPLE_BYTES:2], data[1:_SAMPLE_BYTES:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    if odd and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8-sig"


def decode_text(data: bytes) -> tuple[str, list[str]]:
    """The text, with plain line ends, and any warning."""
    encoding, warnings = encoding_of(data), []
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig":
            raise Unreadable(
                f"its {encoding.upper()} text is damaged or cut short at byte {error.start:,}"
            ) from None
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="backslashreplace")
        warnings.append("The text is not UTF-8, and was read as Windows-1252.")
    line_end = "" if "\n" in text else "\n"
    return text.replace("\r", line_end).rstrip(_DOS_END_OF_FILE), warnings

"""Parses protobuf text, which may come from a newer TensorFlow than these protos know."""

import re
import zlib
from typing import Any

from google.protobuf import text_format

from tb_structview._sources.decoding.printed_nodes import parse_printed
from tb_structview._sources.decoding.text_encoding import decode_text
from tb_structview._sources.faults import Unreadable

_UNKNOWN_FIELD = re.compile(r'has no field named "(\w+)"')
_UNKNOWN_VALUE = re.compile(r"has no value named ([A-Za-z_]\w*)")
_MAX_REPAIRS = 20
_MAX_REASON_CHARACTERS = 160
# An unknown enum value is replaced by a number above every real one.
_FIRST_UNKNOWN_VALUE = 2**30


def parse_text(data: bytes, message: Any) -> list[str]:
    """Fills `message`, and returns warnings."""
    text, warnings = decode_text(data)
    skip_unknown = False
    while True:
        try:
            if skip_unknown or not parse_printed(text, message):
                message.Clear()
                text_format.Parse(text, message, allow_unknown_field=skip_unknown)
        except text_format.ParseError as error:
            message.Clear()
            if field := not skip_unknown and _UNKNOWN_FIELD.search(str(error)):
                skip_unknown = True
                warnings.append(
                    f"Fields that this version does not know were skipped, the first being "
                    f"{field[1]} on line {error.GetLine()}."
                )
            elif value := len(warnings) < _MAX_REPAIRS and _UNKNOWN_VALUE.search(str(error)):
                text = _with_number_for(text, value[1])
                warnings.append(f"This version does not know {value[1]}; it is shown as a number.")
            else:
                raise Unreadable(_explain(error)) from None
        except RecursionError:
            raise Unreadable("its text is nested too deeply") from None
        except (ValueError, TypeError, OverflowError) as error:
            raise Unreadable(f"is not valid protobuf text: {error}") from None
        else:
            return warnings


def _with_number_for(text: str, name: str) -> str:
    """The number follows from the name, so that two unknown dtypes still differ."""
    number = str(_FIRST_UNKNOWN_VALUE + zlib.crc32(name.encode()) % _FIRST_UNKNOWN_VALUE)
    token = re.compile(rf""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\b{name}\b""")
    return token.sub(lambda match: number if match[0] == name else match[0], text)


def _explain(error: text_format.ParseError) -> str:
    reason = str(error).partition(" : ")[2] or str(error)
    if len(reason) > _MAX_REASON_CHARACTERS:  # It quotes the line, which can hold a whole tensor.
        half = _MAX_REASON_CHARACTERS // 2
        reason = f"{reason[:half]} … {reason[-half:]}"
    place = f"line {error.GetLine()}: " if error.GetLine() else ""
    return f"is not valid protobuf text, or was cut short: {place}{reason}"

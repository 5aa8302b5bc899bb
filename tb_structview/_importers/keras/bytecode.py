"""What a Lambda's marshalled code computes, apart from the file and line where it was written.

`marshal` is not safe on untrusted bytes and reads only its own Python's code, so the few types
that a function holds are read here, as data.
"""

import base64
import re
from typing import Any

_REFERABLE = 0x80  # Set on the type byte of a value that later ones may refer to.
_SINGLETONS = "NTF."
_FIXED_SIZES = {"i": 4, "g": 8, "y": 16}
_TEXT_LENGTH_BYTES = {"z": 1, "Z": 1, "a": 4, "A": 4, "u": 4, "t": 4}
_TUPLE_LENGTH_BYTES = {")": 1, "(": 4, ">": 4}
_SLICE_PARTS = 3
# A code object's fields: "i" is an integer and "o" a value; capitals say where it was written.
_LAYOUTS = (
    "iiiiiooooo" + "OOOIO" + "o",  # Python 3.11 and later
    "iiiiiioooooo" + "OOIO",  # Python 3.8 to 3.10
)
_MAX_DEPTH = 50
# References let a few bytes stand for a huge value.
_MAX_VALUE_CHARACTERS = 1_000_000

# After a code object's integers comes its bytecode, with its length.
_BYTECODE_START = re.compile(rb"[c\xe3].{16,24}?[s\xf3](.)\0\0\0", re.S)
# Loads of the argument and of constants, arithmetic, and a return: up to Python 3.5, and to 3.12.
_ARITHMETIC = re.compile(
    rb"(?:\|\0\0|d..|[\x0b\x13\x14\x15\x17\x18\x1b])+S"
    rb"|(?:\x97\0)?(?:\|\0|d.|z.\0\0|[\x0b\x13\x14\x17\x18\x1b]\0)+S\0",
    re.S,
)


def is_arithmetic(encoded: str) -> bool:
    """Whether the function is like `lambda x: x / 255 - 0.5`, and so keeps its input's shape."""
    # Keras 1 wrote the bytes as they are.
    data = encoded.encode("latin-1") if "\0" in encoded else base64.b64decode(encoded)
    start = _BYTECODE_START.match(data)
    return bool(start and _ARITHMETIC.fullmatch(data[start.end() :][: start[1][0]]))


def code_meaning(encoded: Any) -> str:
    """Equal only for equal code. Code that cannot be read stands for itself."""
    for layout in _LAYOUTS:
        try:
            reader = _Reader(base64.b64decode(encoded), layout)
            meaning = reader.value(0)
        except (IndexError, TypeError, ValueError):
            continue
        if reader.is_done:
            return meaning
    return ascii(encoded)


class _Reader:
    def __init__(self, data: bytes, layout: str) -> None:
        self._data, self._layout = data, layout
        self._position = 0
        self._referable: list[str] = []
        self._characters = 0

    @property
    def is_done(self) -> bool:
        return self._position == len(self._data)

    def value(self, depth: int) -> str:
        if depth > _MAX_DEPTH or self._characters > _MAX_VALUE_CHARACTERS:
            raise ValueError("too large")
        tag = self._number(1)
        slot = len(self._referable)
        if tag & _REFERABLE:
            self._referable.append("")
        text = self._body(chr(tag & ~_REFERABLE), depth + 1)
        if tag & _REFERABLE:
            self._referable[slot] = text
        self._characters += len(text)
        return text

    def _body(self, kind: str, depth: int) -> str:
        if kind in _SINGLETONS:
            return kind
        if kind in _FIXED_SIZES:
            return kind + self._take(_FIXED_SIZES[kind]).hex()
        if kind in _TEXT_LENGTH_BYTES:
            return "text" + self._take(self._number(_TEXT_LENGTH_BYTES[kind])).hex()
        if kind == "s":
            return "bytes" + self._take(self._number(4)).hex()
        if kind == "r":
            return self._referable[self._number(4)]
        if kind in _TUPLE_LENGTH_BYTES or kind == ":":
            count = _SLICE_PARTS if kind == ":" else self._number(_TUPLE_LENGTH_BYTES[kind])
            return f"{kind}[{','.join(self.value(depth) for _ in range(count))}]"
        if kind == "c":
            return self._code(depth)
        raise ValueError("not a type that code holds")

    def _code(self, depth: int) -> str:
        fields = [
            (field, str(self._number(4)) if field in "iI" else self.value(depth))
            for field in self._layout
        ]
        return f"code[{','.join(text for field, text in fields if field.islower())}]"

    def _number(self, size: int) -> int:
        return int.from_bytes(self._take(size), "little")

    def _take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._data):
            raise ValueError("cut short")
        return self._data[start : self._position]

"""Tables and trees for a terminal.

The text modules return strings with colour codes, which `click.echo` drops for a pipe and
`plain` for `str()`. Text from a graph gets in only through `Cell` or `styled`, which escape it.
"""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import click

from tb_structview._wording import printable

Tone: TypeAlias = Literal["plain", "strong", "faint", "good", "bad", "notice", "accent"]

_COLOURS = {"good": "green", "bad": "red", "notice": "yellow", "accent": "cyan"}
# One very long name pushes its own row out, not every row.
_WIDEST_COLUMN = 56


class Cell(NamedTuple):
    text: str
    tone: Tone = "plain"
    indent: str = ""


def styled(text: str, tone: Tone = "plain") -> str:
    text = printable(text)
    if tone == "plain" or not text:
        return text
    if tone in _COLOURS:
        return click.style(text, fg=_COLOURS[tone])
    return click.style(text, bold=True) if tone == "strong" else click.style(text, dim=True)


def plain(text: str) -> str:
    return click.unstyle(text)


def number(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"


def table(rows: Sequence[Sequence[Cell]], right_aligned: Collection[int] = ()) -> list[str]:
    """Every row has the same number of cells. A column with nothing in it is left out."""
    widths = [[_width(cell) for cell in row] for row in rows]
    columns = [min(max(column), _WIDEST_COLUMN) for column in zip(*widths, strict=True)]
    lines = []
    for row, row_widths in zip(rows, widths, strict=True):
        parts, overrun = [], 0
        for place, (cell, width) in enumerate(zip(row, row_widths, strict=True)):
            if not columns[place]:
                continue
            spare = columns[place] - width - overrun
            padding, overrun = " " * spare, max(0, -spare)
            text = styled(cell.indent, "faint") + styled(cell.text, cell.tone)
            parts.append(padding + text if place in right_aligned else text + padding)
        lines.append("  ".join(parts).rstrip())
    return lines


def _width(cell: Cell) -> int:
    text = printable(cell.text)
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(cell.indent) + len(text) + wide


def tree_guides(depths: Sequence[int]) -> list[str]:
    """The lines that lead to each row of a tree, from the rows' depths. Roots have depth 0."""
    guides = []
    continues: list[bool] = []  # For each depth from 1: whether a later sibling follows.
    for depth in reversed(depths):
        continues = continues[:depth] + [False] * (depth - len(continues))
        trunk = "".join("│  " if more else "   " for more in continues[:-1])
        if depth:
            trunk += "├─ " if continues[-1] else "└─ "
            continues[-1] = True
        guides.append(trunk)
    return guides[::-1]


def section(title: str, lines: Iterable[str]) -> list[str]:
    """A heading over indented lines, or nothing if there are no lines."""
    body = [f"  {line}" for line in lines]
    return [styled(title, "strong"), *body] if body else []


def paragraphs(*blocks: Sequence[str]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)

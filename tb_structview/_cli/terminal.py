"""Output that suits terminals, pipes and any encoding."""

import codecs
import io
import json
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

import click

from tb_structview._wording import printable

_ASCII_SUBSTITUTES = {
    "×": "x",
    "→": "->",
    "←": "<-",
    "·": "-",
    "−": "-",
    "–": "-",
    "›": ">",
    "…": "...",
    "│": "|",
    "├": "|",
    "└": "`",
    "─": "-",
    **dict(zip("▁▂▃▄▅▆▇█", "__--==##", strict=True)),
}
_SUBSTITUTE_HANDLER = "tb_structview.substitute"
# Quicker work would only flicker.
_PROGRESS_DELAY_SECONDS = 0.5
_PROGRESS_REFRESH_SECONDS = 0.1
_BAR_WIDTH = 20


def tolerate_any_encoding() -> None:
    codecs.register_error(_SUBSTITUTE_HANDLER, _substitute)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_SUBSTITUTE_HANDLER)


def _substitute(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    missing = error.object[error.start : error.end]
    substitutes = (
        _ASCII_SUBSTITUTES.get(c) or c.encode("unicode_escape").decode() for c in missing
    )
    return "".join(substitutes), error.end


def show(output: str | bytes) -> None:
    _echo(output, sys.stdout)


def json_bytes(content: object) -> bytes:
    """Bytes, so that neither the locale nor Windows' line ends change them."""
    return json.dumps(content, indent=2).encode()


def note(message: str) -> None:
    _echo(printable(message), sys.stderr)


def warn(message: str) -> None:
    _echo(f"{click.style('warning:', fg='yellow')} {printable(message)}", sys.stderr)


def show_error(message: str) -> None:
    _echo(f"{click.style('error:', fg='red', bold=True)} {printable(message)}", sys.stderr)


def show_usage_error(error: click.UsageError) -> None:
    error.show(text := io.StringIO())
    _echo(text.getvalue().rstrip("\n"), sys.stderr)


def _echo(message: str | bytes, stream: TextIO) -> None:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    try:
        click.echo(message, stream, color=False if plain else None)
    except OSError as error:
        # Python flushes once more as it exits, and a failure then would change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A lost message is no failure, and nor is a reader that has seen enough, as `head` has.
        if stream is not sys.stderr and not isinstance(error, BrokenPipeError):
            raise


def bar(done: int, total: int) -> str:
    filled = _BAR_WIDTH * done // total
    return f"[{'#' * filled:<{_BAR_WIDTH}}] {done}/{total}"


@contextmanager
def progress(stage: str) -> Iterator[Callable[[str], None]]:
    """Shows the stage and the time taken, on a terminal. Yields a way to change the stage."""

    def set_stage(next_stage: str) -> None:
        nonlocal stage
        stage = next_stage

    def draw() -> None:
        start, line = time.monotonic(), ""
        finished.wait(_PROGRESS_DELAY_SECONDS)
        while not finished.wait(_PROGRESS_REFRESH_SECONDS):
            width = shutil.get_terminal_size().columns - 1
            line = f"{time.monotonic() - start:3.0f} s  {printable(stage)}"[:width].ljust(len(line))
            click.echo(f"\r{line}", sys.stderr, nl=False)
        if line:
            click.echo(f"\r{' ' * len(line)}\r", sys.stderr, nl=False)

    if not sys.stderr.isatty():
        yield set_stage
        return
    finished = threading.Event()
    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield set_stage
    finally:
        finished.set()
        drawing.join()

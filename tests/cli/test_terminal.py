import io
import os
import subprocess
import sys
import threading

import pytest

from tb_structview._cli import terminal
from tb_structview._views.text.tables import Cell, table, tree_guides

DIFF = [sys.executable, "-m", "tb_structview", "diff", "logs/base", "logs/wide"]


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.written = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        self.written.set()
        return super().write(text)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_asked_not_to(command, runs, monkeypatch, no_color, coloured):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", screen := Terminal())
        command("diff", "logs/base", "logs/wide")
    assert "Different" in screen.getvalue()
    assert ("\x1b[31m" in screen.getvalue()) == coloured


def test_an_ascii_terminal_gets_substitutes(runs):
    done = subprocess.run(
        DIFF, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"}
    )
    assert b"hidden: 24 -> 48 units" in done.stdout
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_closed_pipe_keeps_the_verdict(runs):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(DIFF, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_json_is_the_same_bytes_in_every_process(runs):
    def summary(**variables):
        command = [sys.executable, "-m", "tb_structview", "summary", "logs/base", "--json"]
        return subprocess.check_output(command, env={**os.environ, **variables})

    assert summary(PYTHONHASHSEED="1") == summary(PYTHONHASHSEED="2", PYTHONIOENCODING="utf-16")


def test_long_work_shows_its_stage_and_then_clears_it(monkeypatch):
    monkeypatch.setattr(terminal, "_PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    with terminal.progress("reading a\nb"):
        assert screen.written.wait(30)
    *_, shown, blanked, rest = screen.getvalue().split("\r")
    assert shown.endswith(r"reading a\nb")
    assert (blanked, rest) == (" " * len(shown), "")


def test_tree_guides_join_siblings():
    assert tree_guides([0, 1, 2, 2, 1, 2, 0]) == [
        "",
        "├─ ",
        "│  ├─ ",
        "│  └─ ",
        "└─ ",
        "   └─ ",
        "",
    ]


def test_columns_allow_for_wide_characters():
    rows = [[Cell("模型"), Cell(""), Cell("1")], [Cell("dense"), Cell(""), Cell("200")]]
    assert table(rows, right_aligned={2}) == ["模型     1", "dense  200"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("stream", "arguments", "status"),
    [
        ("stderr", ["logs/base", "missing"], 2),
        ("stderr", ["--no-such-option"], 2),
        ("stderr", ["logs", "logs"], 0),  # It warns that the folder holds several runs.
        ("stdout", ["logs/base", "logs/wide"], 2),
    ],
)
def test_a_full_disk_never_reads_as_different(runs, stream, arguments, status):
    with open("/dev/full", "w") as full:
        assert subprocess.run([*DIFF[:4], *arguments], **{stream: full}).returncode == status


@pytest.mark.parametrize("module", ["click", "tb_structview._cli.commands"])
def test_ctrl_c_during_imports_ends_quietly(module):
    program = f"""
import runpy, signal, sys
def interrupt(event, details):
    if event == "import" and details[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
runpy.run_module("tb_structview")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")

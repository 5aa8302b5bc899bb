"""Runs the examples in the README and docs/.

In a `console` block, the lines after each `$ command` must appear in its output, in order, with `…`
for any text. A page's `python` blocks run as one script. Other blocks are not run.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import tb_structview as sv
from tb_structview._cli.commands import cli
from tb_structview._cli.main import run

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A scratch folder with the demo logs, where `tb-structview` is this Python's."""
    (tmp_path / "demo_logs").symlink_to(ROOT / "demo_logs")
    program = tmp_path / "tb-structview"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tb_structview "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_the_page_shows(page, checkout):
    for block in blocks(page, "console"):
        lines = [line for line in block.splitlines() if line.strip() not in ("", "…")]
        script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
        output = subprocess.getoutput(f"exec 2>&1\n{script}")
        assert "error:" not in output
        printed = (" ".join(line.split()) for line in output.splitlines())
        for shown in (" ".join(line.split()) for line in lines if not line.startswith("$ ")):
            pattern = ".*".join(map(re.escape, shown.split("…")))
            assert any(re.fullmatch(pattern, line) for line in printed), f"{shown}\nin\n{output}"


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, checkout):
    script = "\n".join(blocks(page, "python"))
    if re.search(r"^import (keras|tensorflow)", script, re.MULTILINE):
        pytest.importorskip("tensorflow")
    if re.search(r"^import jax", script, re.MULTILINE):
        pytest.importorskip("flax")
    names = {"__name__": "example"}
    exec(compile(script, page.name, "exec"), names)
    for name, value in list(names.items()):
        if name.startswith("test_"):
            value()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_command_and_option_is_documented():
    names = [*cli.commands]
    for command in cli.commands.values():
        names += [min(p.opts, key=len) for p in command.params if p.param_type_name == "option"]
    assert [name for name in names if name not in text_of("docs/commands.md")] == []


def test_every_public_name_is_documented():
    assert [name for name in sv.__all__ if f"`{name}" not in text_of("docs/python.md")] == []


def test_every_json_key_is_documented(checkout, capsys):
    keys = set()
    for arguments in (
        "summary demo_logs/fold_style",
        "summary demo_logs/rnn_unrolled",
        "summary demo_logs/siamese_sharing_bug",
        "variables demo_logs/rnn_unrolled",
        "list demo_logs/rnn_unrolled",
        "diff demo_logs/resnet_before demo_logs/resnet_after",
    ):
        run([*arguments.split(), "--json"])
        json.loads(capsys.readouterr().out, object_hook=keys.update)
    assert {key for key in keys if f"`{key}`" not in text_of("docs/json.md")} == set()

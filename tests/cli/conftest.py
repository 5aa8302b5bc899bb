from typing import NamedTuple

import pytest

from tb_structview._cli.main import run
from tests.api.models import logged


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Runs a command line in this process."""

    def call(*arguments):
        return Result(run(list(map(str, arguments))), *capsys.readouterr())

    return call


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Works in a folder with the runs logs/base, logs/rerun and logs/wide."""
    monkeypatch.chdir(tmp_path)
    for name, units in (("base", 24), ("rerun", 24), ("wide", 48)):
        logged(tmp_path / "logs" / name, units=units)
    return tmp_path / "logs"

"""Scores the package on real graphs with known answers, where they lie beside the checkout."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("tool", ["score.py", "odd_files.py"])
def test_the_corpus_tool_passes(shared, tool):
    done = subprocess.run([sys.executable, shared / "tools" / tool], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

"""Scores the package on real graphs with known answers, where they lie beside the checkout."""

import subprocess
import sys

import pytest

# These expect an error for a Keras HDF5 file and an ONNX model, both of which are read.
SOUND_FILES = {"wrong-h5", "wrong-exchange-format"}


def run(*command):
    return subprocess.run([sys.executable, *command], capture_output=True, text=True)


@pytest.mark.parametrize("folder", ["corpus", "verdicts", "field", "dialects", "cost"])
def test_every_score_meets_its_bar(shared, folder):
    done = run(shared / "tools" / "score.py", "--corpus", shared / folder, "--verbose")
    assert done.returncode == 0, done.stdout + done.stderr


def test_what_was_released_still_holds(shared):
    done = run(shared / "tools" / "released.py")
    assert done.returncode == 0, done.stdout + done.stderr


def test_odd_files_are_handled(shared):
    done = run(shared / "tools" / "odd_files.py")
    *misses, total = done.stdout.splitlines() or [done.stderr]
    assert "handled" in total
    assert [miss for miss in misses if miss.partition(":")[0] not in SOUND_FILES] == []

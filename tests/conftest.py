import os
from pathlib import Path

import pytest
from hypothesis import settings

from tb_structview._analysis import guard

guard.SURVIVED = ()
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The optional folder of real graphs beside the checkout."""
    if not (SHARED / "corpus").is_dir():
        pytest.skip("no corpus beside the checkout")
    return SHARED

"""Users store descriptions, diffs and fingerprints, so what was once given must stay true.

`python -m tests.api.test_samples` rewrites the samples. After a release, a changed fingerprint
needs the rule that moved it left out of `first_released_fingerprint`, and
a changed or missing key a new schema.
"""

import json
from pathlib import Path

import pytest

import tb_structview as sv
from tests.importers.pytorch.test_pytorch import FIXTURES, graph_def

SAMPLES = Path(__file__).parent / "samples"
DEMO = Path(__file__).resolve().parents[2] / "demo_logs"
# Text for people may be reworded. Fingerprints have a sample of their own.
ONLY_TYPE_IS_PINNED = {
    "message",
    "detail",
    "form",
    "caveats",
    "consequences",
    "differences",
    "fingerprint",
}
CURRENT = {
    "fingerprints": lambda: {
        graph.run: sv.load(graph).fingerprint for graph in sv.find_graphs(DEMO)
    },
    "add_graph_fingerprints": lambda: {
        name: sv.load(graph_def(name)).fingerprint for name in sorted(FIXTURES)
    },
    "description": lambda: sv.load(DEMO / "rnn_unrolled").to_dict(),
    "diff": lambda: sv.diff(DEMO / "resnet_before", DEMO / "resnet_after").to_dict(),
}


def assert_holds(stored, current, where):
    """Keys may have been added since."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            if key in ONLY_TYPE_IS_PINNED:
                assert type(current[key]) is type(value), f"{where}.{key}"
            else:
                assert_holds(value, current[key], f"{where}.{key}")
    elif isinstance(stored, list):
        assert len(current) == len(stored), where
        for index, item in enumerate(stored):
            assert_holds(item, current[index], f"{where}[{index}]")
    else:
        assert current == stored, where


@pytest.mark.parametrize("name", CURRENT)
def test_the_stored_sample_still_holds(name):
    assert_holds(json.loads((SAMPLES / f"{name}.json").read_text()), CURRENT[name](), name)


if __name__ == "__main__":
    for name, make in CURRENT.items():
        (SAMPLES / f"{name}.json").write_text(json.dumps(make(), indent=2) + "\n")

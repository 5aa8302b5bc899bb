"""`scanned` is the model `Scanned` of tests/live/test_jax.py, as version 1 logged it."""

from pathlib import Path

import tb_structview as sv


def test_a_logged_model_keeps_its_fingerprint_and_its_layers():
    found = sv.load(Path(__file__).parent / "scanned").to_dict()
    assert found["fingerprint"] == "sv1-0dddf2337e9337727d6808155c40a0a5"
    assert (found["parameters"], found["loops"]) == (7008, [{"name": "h", "trips": 3}])
    assert [block["form"] for block in found["blocks"]] == ["Attention · 4 heads of 4 · causal"]

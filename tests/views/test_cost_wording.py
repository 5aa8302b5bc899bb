import pytest

import tb_structview as sv
from tb_structview._compare.stored import Flops
from tb_structview._views.cost import flops_change_text, short_bytes, short_flops
from tests.sources.files import dense_graph


def at(amount, batch=1, is_exact=True):
    return Flops(amount, is_exact, ((batch, 8), ()), batch)


@pytest.mark.parametrize(
    ("after", "text"),
    [
        (at(1120), "+12% FLOPs (1.00 k → 1.12 k at input 1×8)"),
        (at(997), "−0.3% FLOPs (1.00 k → 997 at input 1×8)"),
        (at(1000), "FLOPs unchanged (1.00 k at input 1×8)"),
        (at(2000, 4), "−50% FLOPs per example (1.00 k → 500)"),
        (at(30, is_exact=False), "FLOPs: 1.00 k → at least 30 at input 1×8"),
    ],
)
def test_a_change(after, text):
    assert flops_change_text(at(1000), after) == text


def test_amounts_keep_three_digits():
    assert list(map(short_flops, (999, 999_600, 12_340_000_000))) == ["999", "1.00 M", "12.3 G"]
    assert list(map(short_bytes, (96, 3 * 2**20))) == ["96 B", "3.00 MiB"]


def test_a_stored_description_keeps_its_flops():
    stored = sv.load(dense_graph(24)).to_dict()
    assert [layer["flops"] for layer in stored["layers"]] == [384, 144]
    assert "+100% FLOPs (528 → 1.06 k at input 1×8)" in str(sv.diff(stored, dense_graph(48)))
    assert "FLOPs" not in str(sv.diff(stored, dense_graph(24)))

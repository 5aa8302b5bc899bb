"""Comparing two models."""

from typing import Any

from tb_structview._api.structures import Structure, load
from tb_structview._collector import collector_paused
from tb_structview._compare import compare
from tb_structview._compare.results import Comparison


class Diff:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "verdict": self._comparison.verdict,
            "changes": [
                {
                    "part": change.part,
                    "kind": change.kind,
                    "message": change.message,
                    "layers_a": list(change.layers_a),
                    "layers_b": list(change.layers_b),
                }
                for change in self._comparison.changes
            ],
        }


def diff(a: object, b: object) -> Diff:
    before, after = (side if isinstance(side, Structure) else load(side) for side in (a, b))
    with collector_paused():
        return Diff(compare(before._analysis, after._analysis))


def assert_same_model(a: object, b: object) -> None:
    found = diff(a, b).to_dict()
    if found["verdict"] not in ("identical", "same-model"):
        raise AssertionError("\n".join(change["message"] for change in found["changes"]))

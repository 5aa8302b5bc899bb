"""A comparison as plain data: `Diff.to_dict()`. docs/json.md describes it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict

from tb_structview._compare.results import Change, Comparison, Flops, Part, Verdict
from tb_structview._graph import Gap
from tb_structview._parameters import Parameters, sizes_text
from tb_structview._views.cost import flops_change_text
from tb_structview._wording import gap_text

SCHEMA = 1


class DifferenceDescription(TypedDict):
    op_a: str | None
    op_b: str | None
    field: str
    before: str | None
    after: str | None


class ChangeDescription(TypedDict):
    part: Part
    kind: str
    message: str
    detail: str
    layers_a: list[str]
    layers_b: list[str]
    consequences: list[str]
    differences: list[DifferenceDescription]


class ParameterCounts(TypedDict):
    a: int | None
    b: int | None
    change: int | None


class FlopCounts(TypedDict):
    a: int | None
    b: int | None
    message: str  # "+12% FLOPs (…)". Empty for the same model, or if nothing is known.


class Rename(TypedDict):
    a: str
    b: str


class GapDescription(TypedDict):
    what: str
    message: str
    layers: list[str]


class DiffDescription(TypedDict):
    schema: int
    verdict: Verdict
    same_layers: bool | None
    compared_by: Literal["ops", "layers"]
    unchecked: list[str]
    reason: str
    unseen: list[GapDescription]
    caveats: list[str]
    warnings: list[str]
    parameters: ParameterCounts
    trainable_parameters: ParameterCounts
    parameters_text: str
    flops: FlopCounts
    changes: list[ChangeDescription]
    renames: list[Rename]


class DescribedSide(NamedTuple):
    op_names: Sequence[str]
    parameters: Parameters
    warnings: Sequence[str]
    flops: Flops | None = None


def describe_diff(comparison: Comparison, a: DescribedSide, b: DescribedSide) -> DiffDescription:
    return {
        "schema": SCHEMA,
        "verdict": comparison.verdict,
        "same_layers": comparison.same_layers,
        "compared_by": "layers" if comparison.is_by_layers else "ops",
        "unchecked": list(comparison.unchecked),
        "reason": comparison.reason,
        "unseen": [describe_gap(gap) for gap in comparison.unseen],
        "caveats": list(comparison.caveats),
        "warnings": [
            *(f"A: {line}" for line in a.warnings),
            *(f"B: {line}" for line in b.warnings),
        ],
        "parameters": _counts(a.parameters.total.exact, b.parameters.total.exact),
        "trainable_parameters": _counts(a.parameters.trainable.exact, b.parameters.trainable.exact),
        "parameters_text": sizes_text(a.parameters, b.parameters),
        "flops": describe_flops(comparison, a.flops, b.flops),
        "changes": [_describe_change(change, a, b) for change in comparison.changes],
        "renames": [{"a": old, "b": new} for old, new in comparison.renames],
    }


def _counts(before: int | None, after: int | None) -> ParameterCounts:
    growth = None if before is None or after is None else after - before
    return {"a": before, "b": after, "change": growth}


def describe_flops(comparison: Comparison, a: Flops | None, b: Flops | None) -> FlopCounts:
    message = flops_change_text(a, b) if a and b and not comparison.is_same else ""
    return {"a": a.exact if a else None, "b": b.exact if b else None, "message": message}


def describe_gap(gap: Gap) -> GapDescription:
    return {"what": gap.what, "message": gap_text(gap), "layers": list(gap.layers)}


def _describe_change(change: Change, a: DescribedSide, b: DescribedSide) -> ChangeDescription:
    return {
        "part": change.part,
        "kind": change.kind,
        "message": change.message,
        "detail": change.detail,
        "layers_a": list(change.layers_a),
        "layers_b": list(change.layers_b),
        "consequences": list(change.consequences),
        "differences": [
            {
                "op_a": None if difference.op_a is None else a.op_names[difference.op_a],
                "op_b": None if difference.op_b is None else b.op_names[difference.op_b],
                "field": difference.field,
                "before": difference.before,
                "after": difference.after,
            }
            for difference in change.differences
        ],
    }

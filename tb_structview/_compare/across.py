"""Answers `same_layers`, which is all that can be said of graphs from two frameworks."""

from tb_structview._analysis.guard import attempt
from tb_structview._analysis.results import Analysis
from tb_structview._compare.layers import LayerComparison, compare_layers
from tb_structview._compare.matching.pairs import one_to_one
from tb_structview._compare.results import Comparison

_NEVER_CHECKED = (
    "weight values, dropout, dtypes, or the order of inputs, outputs and flattened axes"
)
_IN_DOUBT = " What is listed may only be another way to write the same layers."
# Within one framework the verdict is the answer, and a thousand ops add a tenth of a second to it.
MAX_OPS_UNASKED = 5_000


def across_dialects(a: Analysis, b: Analysis) -> Comparison:
    """Without the caveats of either file, or the renames."""
    found, faults = _compared(a, b)
    names = a.graph.dialect.name, b.graph.dialect.name
    reason = f"{names[0]} and {names[1]} graphs are compared by their layers, not op by op."
    notes = [f"Not checked: {'; '.join(found.unchecked)}."] if found.unchecked else []
    return Comparison(
        verdict="undecided",
        reason=reason + _IN_DOUBT * (found.same_layers is None and bool(found.changes)),
        caveats=(*faults, *notes, f"Comparing layers never checks {_NEVER_CHECKED}."),
        changes=found.changes,
        renames=(),
        op_pairs=found.op_pairs,
        layer_pairs=found.layer_pairs,
        variable_pairs=_variable_pairs(a, b, found.layer_pairs),
        layers_agree=found.same_layers,
        unchecked=found.unchecked,
        is_by_layers=True,
    )


def same_layers(comparison: Comparison, a: Analysis, b: Analysis) -> bool | None:
    """Compares the layers of two graphs of one framework too, if their models differ."""
    if comparison.is_by_layers or comparison.is_same:
        return comparison.same_layers
    found, _ = _compared(a, b)
    # The ops are known to differ, and the difference may lie in what was not checked.
    is_open = found.same_layers and (found.unchecked or comparison.unseen)
    return None if is_open else found.same_layers


def _compared(a: Analysis, b: Analysis) -> tuple[LayerComparison, list[str]]:
    faults: list[str] = []
    untold = LayerComparison(None, (), (), {}, {})
    return attempt(faults, "the layers", lambda: compare_layers(a, b), lambda: untold), faults


def _variable_pairs(a: Analysis, b: Analysis, layers: dict[int, int]) -> dict[int, int]:
    """By size, since frameworks order a kernel's axes differently."""
    return one_to_one(
        (first, second)
        for layer, other in layers.items()
        for first in a.layers[layer].variables
        for second in b.layers[other].variables
        if a.variables[first].size == b.variables[second].size
    )

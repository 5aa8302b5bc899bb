"""The sentences for how a model is trained, fed, placed and read, and for weights it leaves out."""

from collections.abc import Iterator

from tb_structview._analysis.results import Variable
from tb_structview._compare.changes.readings.places import scope_places
from tb_structview._compare.changes.words.names import brief_list, name_list, places_text
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.results import Change
from tb_structview._graph import VariableRole
from tb_structview._wording import shape_text

_NAMED_LAYERS = 3  # As many as a list spells out.
OTHER_OUTPUT_ORDER = Change("other", "changed", "outputs are given in another order")


def unread_weights(
    resized: list[tuple[Variable, Variable]], removed: list[Variable], added: list[Variable]
) -> Iterator[Change]:
    opening = "weights that the model does not read"
    if resized:
        texts = (f"{b.name} {shape_text(a.shape)} → {shape_text(b.shape)}" for a, b in resized)
        yield Change("other", "resized", f"{opening}: {brief_list(texts)}")
    for verb, variables in (("removed", removed), ("added", added)):
        if variables:
            names = name_list(variable.name for variable in variables)
            shapes = brief_list(shape_text(variable.shape) for variable in variables)
            yield Change("other", verb, f"{opening}: {names} {verb}", shapes)


def retrained(
    alignment: Alignment, role: VariableRole, layers_a: list[int], layers_b: list[int]
) -> Change:
    names = places_text(scope_places(alignment.b, layers_b))
    if len(alignment.layer_pairs) == len(layers_b) > _NAMED_LAYERS:
        names = f"all {len(layers_b):,} layers that both models have"
    return Change(
        "training",
        "changed",
        f"{names}: now {'frozen' if role is VariableRole.FROZEN else 'trained'}",
        layers_a=tuple(alignment.a.layer(index).name for index in layers_a),
        layers_b=tuple(alignment.b.layer(index).name for index in layers_b),
    )


def other_batch_size(before: int | None, after: int | None) -> Change:
    return Change("input", "changed", f"batch size: {before or 'any'} → {after or 'any'}")


def other_devices(before: list[str], after: list[str]) -> Change:
    old, new = brief_list(sorted(set(before))), brief_list(sorted(set(after)))
    text = f"{old} → {new}" if old != new else f"ops moved among {new}"
    return Change("other", "changed", f"devices: {text}")


def traded_inputs(names: list[str]) -> Change:
    return Change("input", "changed", f"inputs {brief_list(names)} have traded places")

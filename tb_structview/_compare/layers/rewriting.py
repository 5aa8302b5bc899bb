"""Gives one form to what frameworks spell in several ways, such as attention."""

import math
from collections.abc import Callable
from dataclasses import replace

from tb_structview._compare.layers import functions
from tb_structview._compare.layers.sequences import BOTH_ENDS, LAST
from tb_structview._compare.layers.steps import Readers, Step, StepKind, in_order, readers_of
from tb_structview._compare.layers.window_rewriting import WINDOW_RULES
from tb_structview._layer_specs import LayerKind, Variant, spec_differences

_MAX_MASKS = 4  # Steps between attention's scores and their softmax.
_MAX_JOINED = 256  # Operands of one concat. A dense block's would otherwise grow quadratically.


def rewrite(results: list[Step], folds_norms: bool) -> list[Step]:
    """Returns the results that no other result is made from."""
    rules: list[Callable[[Step, Readers], None]] = [
        _join_attention,
        _settle_attention,
        _rejoin,
        _separate_projections,
        *WINDOW_RULES,
        _join_directions,
        _flatten,
        *([_absorb_norm] if folds_norms else []),
    ]
    for rule in rules:
        steps = in_order(results)
        readers = readers_of(steps)
        results = [step for step in dict.fromkeys(results) if step not in readers]
        for step in steps:
            rule(step, readers)
    readers = readers_of(in_order(results))
    for step, users in readers.items():
        # (0.5·x)·y is 0.5·(x·y), so where a scale stands beside a product proves nothing.
        if step.kind is StepKind.FUNCTION and functions.scale_of(step.samples) is not None:
            step.is_doubtful = any(s.kind is StepKind.MULTIPLY for s in (*users, *step.inputs))
    return results


def _unscaled(step: Step) -> tuple[Step, float]:
    """What the step scales, and by how much."""
    if step.kind is StepKind.FUNCTION and (factor := functions.scale_of(step.samples)):
        return step.inputs[0], factor
    return step, 1.0


def _scores(step: Step) -> tuple[Step, float, list[Step]] | None:
    """The product under a softmax, its scale, and the masks that are applied to it."""
    scale, masks = 1.0, list[Step]()
    for _ in range(_MAX_MASKS):
        step, factor = _unscaled(step)
        scale *= factor
        if step.kind is StepKind.PRODUCT:
            return step, scale, masks
        is_mask = step.kind is StepKind.ADD or (step.kind is StepKind.COMBINE and step.is_doubtful)
        main = [s for s in step.inputs if _leads_to_product(s)] if is_mask else []
        if len(main) != 1:
            return None
        masks += [source for source in step.inputs if source is not main[0]]
        step = main[0]
    return None


def _leads_to_product(step: Step, depth: int = _MAX_MASKS) -> bool:
    passes = step.kind in (StepKind.FUNCTION, StepKind.ADD, StepKind.COMBINE) and depth > 0
    return step.kind is StepKind.PRODUCT or (
        passes and any(_leads_to_product(source, depth - 1) for source in step.inputs[:3])
    )


def _join_attention(step: Step, _: Readers) -> None:
    if step.kind is not StepKind.PRODUCT or step.inputs[0].word != "softmax":
        return
    softmax, value = step.inputs
    if (found := _scores(softmax.inputs[0])) is None:
        return
    scores, scale, masks = found
    # The axis that the second product sums over is that of the keys.
    summed, normalised = step.notes.get("marks"), softmax.notes.get("marks")
    order = -1 if summed == {"left"} else 1
    query, key = scores.inputs[::order]
    is_told = summed in ({"left"}, {"right"}) and normalised
    settings = {
        "heads": scores.notes.get("heads", [None] * 2)[::order][0],
        "head size": scores.notes.get("size"),
        "scale": scale,
        "causal": False,
        "softmax over": ("keys" if summed == normalised else "queries") if is_told else None,
    }
    ops = [*scores.ops, *softmax.ops, *step.ops]
    joined = Step(StepKind.ATTENTION, [query, key, value, *masks], ops, settings=settings)
    joined.axes["keys"] = step.axes.get("summed with")
    step.become(joined)


def _settle_attention(step: Step, _: Readers) -> None:
    """Its scale may lie on the query or the key, and its masks become a setting."""
    if step.kind is not StepKind.ATTENTION:
        return
    operands, masks = step.inputs[:3], step.inputs[3:]
    for place, operand in enumerate(operands):
        if place < 2:
            operand, factor = _unscaled(operand)
            step.settings["scale"] = step.settings["scale"] and step.settings["scale"] * factor
        # Keys and values that several heads share are repeated, or not.
        is_repeated = operand.kind is StepKind.REPEAT or "repeats" in operand.notes
        operands[place] = operand.inputs[0] if place and is_repeated else operand
    sources = {mask: {source.kind for source in in_order([mask])} for mask in masks}
    biases = [m for m in masks if sources[m] & {StepKind.LEARNED, StepKind.LAYER}]
    masks = [mask for mask in masks if mask not in biases]
    step.inputs = operands + biases
    step.notes["has mask"] = bool(masks)
    step.notes["is mask given"] = any(StepKind.INPUT in sources[mask] for mask in masks)
    if masks and not step.settings["causal"]:
        step.settings["causal"] = None


def _rejoin(step: Step, _: Readers) -> None:
    """The parts of a recurrent layer's result, joined in their order, are that result."""
    if step.kind is not StepKind.CONCAT or any(s.kind is not StepKind.SLICE for s in step.inputs):
        return
    whole, end = step.inputs[0].inputs[0], 0.0
    for part in step.inputs:
        is_next = part.notes.get("share") and math.isclose(part.notes["start"], end)
        if not is_next or part.inputs[0] is not whole or part.axes["along"] != step.axes["along"]:
            return
        end += part.notes["share"]
    if math.isclose(end, 1) and whole.is_layer(LayerKind.RECURRENT):
        step.become(whole)


def _separate_projections(step: Step, readers: Readers) -> None:
    """A dense layer that is only cut into parts is one for each part, as query, key and value."""
    parts = list(dict.fromkeys(readers.get(step, ())))
    if not step.is_layer(LayerKind.DENSE) or len(parts) < 2 or step.spec is None:
        return
    features = step.axes["features"]
    for part in parts:
        along = part.axes.get("along")
        is_across = along and features and along != features
        if part.kind is not StepKind.SLICE or not part.notes.get("share") or is_across:
            return
    taken = {part.settings["taking"] for part in parts}
    if len(taken) == len(parts) and math.isclose(sum(p.notes["share"] for p in parts), 1):
        for part in parts:
            spec = replace(
                step.spec, units=step.spec.units and round(step.spec.units * part.notes["share"])
            )
            weights = (step.weights, part.settings["taking"])
            own = replace(step, spec=spec, weights=weights, inputs=list(step.inputs))
            own.notes = step.notes | {"cut at": part.notes["start"]}
            part.become(own)


def _join_directions(step: Step, _: Readers) -> None:
    """Concat(cell(x), reverse(cell(reverse(x)))) is a bidirectional layer."""
    if step.kind is not StepKind.CONCAT or len(step.inputs) != 2:
        return
    first, second = step.inputs
    is_final = first.settings.get("taking") == second.settings.get("taking") == LAST
    if not (is_final or second.kind is StepKind.REVERSE):
        return
    forward, backward = first.inputs[0] if is_final else first, second.inputs[0]
    if not (forward.is_layer(LayerKind.RECURRENT) and backward.is_layer(LayerKind.RECURRENT)):
        return
    turn, spec = backward.inputs[0], forward.spec
    if turn.kind is not StepKind.REVERSE or turn.inputs != forward.inputs or not spec:
        return
    along = {turn.axes["along"], second.axes["along"], forward.axes["time"]} - {None}
    if len(along) > 1 or spec.bidirectional or spec_differences(spec, backward.spec or spec):
        return
    joined = replace(forward, spec=replace(spec, bidirectional=True))
    joined.layers, joined.ops = forward.layers + backward.layers, forward.ops + backward.ops
    if forward.settings == backward.settings:
        step.become(
            replace(first, inputs=[joined], settings={"taking": BOTH_ENDS}) if is_final else joined
        )


def _flatten(step: Step, readers: Readers) -> None:
    """(a + b) + c is a + b + c, and likewise for concats along one axis."""
    if step.kind not in (StepKind.ADD, StepKind.MULTIPLY, StepKind.CONCAT):
        return
    inputs = []
    for source in step.inputs:
        is_own = step.kind is StepKind.CONCAT or len(readers[source]) == 1
        is_alike = source.kind is step.kind and source.axes == step.axes and not source.is_doubtful
        joins = is_own and is_alike and len(source.inputs) < _MAX_JOINED
        inputs += source.inputs if joins else [source]
    step.inputs = inputs


def _absorb_norm(step: Step, readers: Readers) -> None:
    """A batch norm joins the layer before it, as an exporter would have folded it."""
    source = step.inputs[0] if step.inputs else step
    is_norm = step.spec is not None and step.spec.variant is Variant.BATCH_NORM
    is_foldable = is_norm and source.is_layer(LayerKind.CONVOLUTION, LayerKind.DENSE)
    if is_foldable and len(readers[source]) == 1 and "norm" not in source.notes:
        step.become(replace(source, notes=source.notes | {"norm": replace(step)}))

"""Puts slips into words. Equal slips in several places are one line."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tb_structview._analysis.results import Analysis
from tb_structview._compare.layers.functions import POINTS
from tb_structview._compare.layers.slips import Slip
from tb_structview._compare.layers.steps import Operator, Step, StepKind
from tb_structview._compare.results import Change
from tb_structview._layer_specs import LayerKind, SpecDifference
from tb_structview._layer_wording import difference_text, layer_text
from tb_structview._wording import listed, shape_text

_WHOLE_LAYER_FIELDS = frozenset({"kind", "variant", "bidirectional", "taking"})
_UNCHECKED = {
    "axes": "the axes that {} along",
    "folded norm": "the batch norms that the exporter folded into {}",
    "mask": "what the masks of {} hide",
    "cell activation": "the gates inside {}",
    "softmax over": "the axis of the softmax in {}",
    "computed weights": "the arithmetic on the weights of {}",
    "statistics": "whose statistics normalize {}: the batch's, or stored ones",
    "parts": "the order of the parts of {}",
    "split axis": "which part of a split axis is used by {}",
    "last digits": "the last digits of the scale in {}",
    "units": "the width of {}",
    "parameters": "the size of {}",
}
_COVERED = frozenset({"gate activation", "resetting after the product", "causal"})


class Namer:
    """Names the steps of one side."""

    def __init__(self, analysis: Analysis, steps: list[Step]) -> None:
        self._analysis = analysis
        self._before: dict[Step, str] = {}  # The nearest layer or input before each step.
        for step in steps:
            names = (self._own_name(s) or self._before[s] for s in step.inputs)
            self._before[step] = next(filter(None, names), "")

    def layers(self, step: Step | None) -> list[str]:
        return [self._analysis.layers[layer].name for layer in step.layers] if step else []

    def _own_name(self, step: Step) -> str:
        if step.kind is StepKind.INPUT:
            return self._analysis.graph.names[step.ops[0]]
        return step.notes.get("name") or "".join(self.layers(step)[:1])

    def has_name(self, step: Step) -> bool:
        return bool(self._own_name(step))

    def name(self, step: Step) -> str:
        if own := self._own_name(step):
            return f"{own} ({step.notes['part']})" if "part" in step.notes else own
        return f"{title(step)} {self.place(step)}".strip()

    def place(self, step: Step) -> str:
        return f"after {before}" if (before := self._before.get(step)) else ""

    def before(self, step: Step) -> str:
        return self._before.get(step) or title(step)


def title(step: Step) -> str:
    if step.kind is StepKind.SLICE:
        return f"Slice ({step.settings['taking']})"
    if step.kind is StepKind.FUNCTION and step.inputs[0].word == Operator.MEAN:
        count = step.inputs[0].sizes.get("length")
        if count and step.samples == tuple(x * count for x in POINTS):
            return "Sum in place of a mean"
    if step.kind is StepKind.ADD and len(step.inputs) == 2 and _is_skip(step):
        return "skip connection"
    return step.notes.get("title") or (layer_text(step.spec) if step.spec else step.word)


def _is_skip(add: Step) -> bool:
    """Whether one term is made from the other, a few layers on."""
    deeper, other = add.inputs
    pending = [deeper]
    for step in pending:
        if step is other:
            return True
        pending += step.inputs if len(pending) < 64 else ()
    return False


def changes_of(slips: list[Slip], a: Namer, b: Namer) -> Iterator[Change]:
    groups: dict[object, list[Slip]] = defaultdict(list)
    for slip in slips:
        groups[_group_key(slip)].append(slip)
    for group in groups.values():
        first = group[0]
        message, detail = _words(group, a, b)
        yield Change(
            "model",
            {"axis": "changed", "moved": "rewired"}.get(first.kind, first.kind),
            message,
            detail,
            tuple(dict.fromkeys(name for slip in group for name in a.layers(slip.a))),
            tuple(dict.fromkeys(name for slip in group for name in b.layers(slip.b))),
            tuple(dict.fromkeys(op for slip in group if slip.a for op in slip.a.ops)),
            tuple(dict.fromkeys(op for slip in group if slip.b for op in slip.b.ops)),
        )


def _group_key(slip: Slip) -> object:
    if slip.kind in ("added", "removed", "rewired"):
        return slip.kind
    steps = [(step.word, step.spec and step.spec.kind) for step in (slip.a, slip.b) if step]
    return slip.kind, repr(slip.differences), *steps


def _words(group: list[Slip], a: Namer, b: Namer) -> tuple[str, str]:
    first = group[0]
    namer, steps = (b, [s.b for s in group if s.b]) if first.b else (a, [s.a for s in group if s.a])
    names = listed(list(dict.fromkeys(map(namer.name, steps))))
    if first.kind in ("added", "removed"):
        # What belongs to added layers, such as their activations, goes without saying.
        main = [step for step in steps if step.layers] or steps
        names = listed(list(dict.fromkeys(map(namer.name, main))))
        if len(main) == 1 and not namer.has_name(main[0]):
            return f"{title(main[0])} {first.kind} {namer.place(main[0])}".strip(), ""
        return f"{names} {first.kind}", listed([title(step) for step in main if step.layers])
    assert first.a is not None and first.b is not None
    if first.kind == "moved":
        ends = [all(_follows_sum(s.a) for s in group), all(_follows_sum(s.b) for s in group)]
        if first.a.is_layer(LayerKind.NORMALIZATION) and ends[0] != ends[1]:
            before, after = ("post-norm" if end else "pre-norm" for end in ends)
            return f"{names}: {before} → {after}", ""
        return f"{names} moved", f"{a.place(first.a)} → {b.place(first.b)}"
    if first.kind == "rewired":
        before, after = (
            listed([n.name(s) for s in own.inputs]) for n, own in ((a, first.a), (b, first.b))
        )
        return f"{names}: other inputs", f"{before} → {after}"
    if first.kind == "axis":
        return f"{names}: works along another axis", ""
    if first.kind == "sharing":
        is_shared = first.differences[0].after
        return f"{names}: weights {'shared' if is_shared else 'no longer shared'}", ""
    if first.kind == "replaced" or any(d.field in _WHOLE_LAYER_FIELDS for d in first.differences):
        where = (
            names
            if first.b.layers
            else f"after {listed(list(dict.fromkeys(map(b.before, steps))))}"
        )
        if title(first.a).lower() == title(first.b).lower():
            return f"{where}: {title(first.b)} cannot be compared", ""
        return f"{where}: {title(first.a)} → {title(first.b)}", ""
    kind = first.b.spec.kind if first.b.spec else LayerKind.OTHER
    fields = {difference.field for difference in first.differences}
    following = {"head size", "scale"} if "heads" in fields else set()
    texts = (_difference(kind, d) for d in first.differences if d.field not in following)
    return f"{names}: {', '.join(texts)}", ""


def _follows_sum(step: Step | None) -> bool:
    return step is not None and any(source.kind is StepKind.ADD for source in step.inputs)


def _difference(kind: LayerKind, difference: SpecDifference) -> str:
    field, before, after = difference
    if field in ("padding", "lengths"):
        return f"padding {_padding_text(before)} → {_padding_text(after)}"
    if field in ("causal", "rotary_base"):
        words = "causal mask" if field == "causal" else "rotary base"
        return difference_text(kind, difference._replace(field=words))
    if field == "output size":
        return f"{field} {shape_text(before)} → {shape_text(after)}"
    return difference_text(kind, difference)


def _padding_text(pads: Any) -> str:
    texts = [str(start) if start == end else f"({start}, {end})" for start, end in pads]
    return texts[0] if len(set(texts)) == 1 else "×".join(texts)


def unchecked_lines(unchecked: dict[str, list[Step]], b: Namer) -> list[str]:
    lines = []
    for what, steps in unchecked.items():
        names = [b.name(step) for step in steps]
        distinct = list(dict.fromkeys(names))
        text = listed(distinct, most=1)
        if what == "axes":
            text += " works" if len(distinct) == 1 else " work"
        if what == "values":
            lines.append("the values of constant tensors")
        elif what not in _COVERED:
            lines.append(_UNCHECKED.get(what, f"the {what} of {{}}").format(text))
    return lines

"""Finds how two paired graphs of steps differ, as data."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from tb_structview._compare.layers import functions
from tb_structview._compare.layers.aligning import kind_key, size_key
from tb_structview._compare.layers.steps import Step, StepKind, readers_of
from tb_structview._layer_specs import LayerKind, SpecDifference, spec_differences

_TOLERANCE = 1e-4  # A scale is a float32 in some files and a float64 in others.
# The settings that a layer of each kind has, so that one which no file tells is reported.
_SPEC_FIELDS = {
    LayerKind.DENSE: ("units",),
    LayerKind.CONVOLUTION: ("units", "kernel", "stride", "groups"),
    LayerKind.EMBEDDING: ("units", "rows"),
    LayerKind.RECURRENT: ("units", "bias"),
    LayerKind.NORMALIZATION: ("epsilon",),
}


@dataclass(frozen=True)
class Slip:
    kind: Literal["changed", "replaced", "added", "removed", "moved", "rewired", "sharing", "axis"]
    a: Step | None
    b: Step | None
    differences: tuple[SpecDifference, ...] = ()
    is_certain: bool = True


@dataclass
class Findings:
    slips: list[Slip] = field(default_factory=list)
    # What could not be compared, and the steps of B that it concerns.
    unchecked: dict[str, list[Step]] = field(default_factory=lambda: defaultdict(list))


class SlipFinder:
    def __init__(
        self,
        a: list[Step],
        b: list[Step],
        pairs: dict[Step, Step],
        same_inputs: bool,
        has_spare_input: tuple[bool, bool],
        decimals: int | None,
    ) -> None:
        """`decimals` is how many a file keeps of its constants, if it rounds them."""
        self._a, self._b, self._pairs, self._same_inputs = a, b, dict(pairs), same_inputs
        self._has_spare_input = has_spare_input
        self._rounding = 0.0 if decimals is None else 10.0**-decimals
        self._found = Findings()

    def run(self) -> Findings:
        self._unpair_misplaced()
        slips = self._found.slips
        slips += self._unpaired()
        slips += self._rewired()
        for first, second in self._pairs.items():
            slips += self._compare(first, second)
        slips += self._sharing()
        # Other sizes and axes follow from any slip before them, so they are told only alone.
        slips += [] if slips else list(self._along_other_axes())[:1] or list(self._resized())[:1]
        return self._found

    def _unpair_misplaced(self) -> None:
        """A norm or an activation that stands between other layers than its partner has moved."""

        def is_light(step: Step) -> bool:
            return step.kind is StepKind.FUNCTION or step.is_layer(LayerKind.NORMALIZATION)

        anchors = {a: b for a, b in self._pairs.items() if not is_light(a)}
        counts = {sum(not is_light(step) for step in side) for side in (self._a, self._b)}
        if counts != {len(anchors)}:  # What is added or removed changes its neighbours too.
            return
        sides = (self._a, anchors.keys()), (self._b, set(anchors.values()))
        readers = [_nearest(own[::-1], fixed, readers_of(own).__getitem__) for own, fixed in sides]
        sources = [_nearest(own, fixed, lambda step: step.inputs) for own, fixed in sides]
        for a, b in list(self._pairs.items()):
            after, before = ({anchors[step] for step in near[0][a]} for near in (readers, sources))
            if is_light(a) and (after, before) != (readers[1][b], sources[1][b]):
                del self._pairs[a]

    def _unpaired(self) -> Iterator[Slip]:
        taken = set(self._pairs.values())
        added: dict[object, list[Step]] = defaultdict(list)
        for step in self._b:
            if step not in taken:
                added[size_key(step)].append(step)
        for step in self._a:
            if step not in self._pairs:
                partners = added[size_key(step)]
                other = partners.pop(0) if partners else None
                yield Slip("moved" if other else "removed", step, other, (), not step.is_doubtful)
        for step in (step for steps in added.values() for step in steps):
            yield Slip("added", None, step, (), not step.is_doubtful)

    def _rewired(self) -> Iterator[Slip]:
        pairs, taken = self._pairs, set(self._pairs.values())
        sources_a = _nearest(self._a, pairs.keys(), lambda step: step.inputs)
        sources_b = _nearest(self._b, taken, lambda step: step.inputs)
        for a, b in pairs.items():
            mine = [{pairs[s] for s in ({i} if i in pairs else sources_a[i])} for i in a.inputs]
            theirs = [{i} if i in taken else sources_b[i] for i in b.inputs]
            is_direct = all(i in pairs for i in a.inputs) and taken.issuperset(b.inputs)
            if is_direct and a.commutes and b.commutes:
                fits = sorted(id(pairs[i]) for i in a.inputs) == sorted(map(id, b.inputs))
            elif is_direct:
                fits = mine == theirs
            else:  # What is added or removed is told already, so any common source will do.
                every_a, every_b = set[Step]().union(*mine), set[Step]().union(*theirs)
                fits = all(not s or s & every_b for s in mine) or all(
                    not s or s & every_a for s in theirs
                )
            if not fits:
                yield Slip("rewired", a, b, (), not (a.is_doubtful or b.is_doubtful))

    def _compare(self, a: Step, b: Step) -> Iterator[Slip]:
        if StepKind.UNKNOWN in (a.kind, b.kind):
            if a.notes.get("spelling", a) != b.notes.get("spelling", b) or a.settings != b.settings:
                yield Slip("replaced", a, b, (), is_certain=False)
            return
        is_alike = functions.agree(a.samples, b.samples) if a.samples else a.word == b.word
        is_alike = is_alike or self._is_rounded(
            functions.scale_of(a.samples), functions.scale_of(b.samples), b
        )
        if kind_key(a) != kind_key(b) or not is_alike:
            yield Slip("replaced", a, b, (), not (a.is_doubtful or b.is_doubtful))
            return
        differences = spec_differences(a.spec, b.spec) if a.spec and b.spec else []
        for name in _SPEC_FIELDS.get(a.spec.kind, ()) if a.spec else ():
            if any(_is_untold(getattr(step.spec, name)) for step in (a, b)):
                self._found.unchecked[name].append(b)
        for what in _left_open(a, b):
            self._found.unchecked[what].append(b)
        skipped = yield from self._compare_norms(a, b)
        skipped |= self._padding_fields(a, b)
        if a.kind is StepKind.ATTENTION:
            yield from self._compare_masks(a, b)
            if "block" in a.notes and "block" in b.notes:
                told = spec_differences(a.notes["block"], b.notes["block"])
                differences += [item for item in told if item.field in ("window", "rotary_base")]
        for name in dict.fromkeys([*a.settings, *b.settings]):
            mine, theirs = a.settings.get(name), b.settings.get(name)
            if name in skipped or (name == "masking zero" and not (mine or theirs)):
                continue
            if mine is None or theirs is None:
                self._found.unchecked[name].append(b)
            elif not _equal(mine, theirs) and not self._is_rounded(mine, theirs, b):
                differences.append(SpecDifference(name, mine, theirs))
        if differences:
            yield Slip("changed", a, b, tuple(differences))

    def _is_rounded(self, mine: object, theirs: object, b: Step) -> bool:
        """Whether two factors agree as far as a file prints them, which is then noted."""
        if not (isinstance(mine, float) and isinstance(theirs, float)):
            return False
        # Smaller numbers are printed with an exponent, and keep as many digits.
        if abs(mine - theirs) >= self._rounding or min(abs(mine), abs(theirs)) < self._rounding:
            return False
        self._found.unchecked["last digits"].append(b)
        return True

    def _compare_norms(self, a: Step, b: Step) -> Generator[Slip, None, set[str]]:
        """Yields the slips of the batch norms in two layers, and returns settings to skip."""
        norms: list[Any] = [step.notes.get("norm") for step in (a, b)]
        folded = [step.notes.get("folded") for step in (a, b)]
        if all(norms):
            yield from self._compare(*norms)
        elif any(folded) and all(n or f for n, f in zip(norms, folded, strict=True)):
            self._found.unchecked["folded norm"].append(b)
            return {"bias"}
        elif any(folded):
            yield Slip("changed", a, b, (SpecDifference("batch norm", *map(bool, folded)),), False)
            return {"bias"}
        elif any(norms):
            yield Slip("removed" if norms[0] else "added", norms[0], norms[1])
        return set()

    def _padding_fields(self, a: Step, b: Step) -> set[str]:
        """Those to skip. Padding at the end that no window reaches shows in the output's size."""
        mine, theirs = a.settings.get("padding"), b.settings.get("padding")
        is_padded = any(any(pair) for pair in (*(mine or ()), *(theirs or ())))
        skipped = set() if is_padded else {"counting padding"}
        sizes = [step.sizes.get("output size") or (None,) for step in (a, b)]
        starts = [pads and [start for start, _ in pads] for pads in (mine, theirs)]
        is_named_alike = a.notes.get("padding") == b.notes.get("padding") == "same"
        if is_named_alike or (
            mine and starts[0] == starts[1] and sizes[0] == sizes[1] and None not in sizes[0]
        ):
            skipped.add("padding")
        return skipped

    def _compare_masks(self, a: Step, b: Step) -> Iterator[Slip]:
        given = [step.notes["is mask given"] for step in (a, b)]
        masked = [step.notes["has mask"] or step.settings["causal"] for step in (a, b)]
        # A model may read its mask in Python, and apply none if it hides nothing.
        if given[0] != given[1] and not self._has_spare_input[given[0]]:
            yield Slip("changed", a, b, (SpecDifference("mask", *given),))
        elif (
            masked[0] != masked[1]
            and not any(given)
            and None in (a.settings["causal"], b.settings["causal"])
        ):
            yield Slip("changed", a, b, (SpecDifference("mask", *masked),), is_certain=False)
        elif a.notes["has mask"] or b.notes["has mask"]:
            self._found.unchecked["mask"].append(b)

    def _sharing(self) -> Iterator[Slip]:
        firsts: tuple[dict[object, Step], dict[object, Step]] = ({}, {})
        for a, b in self._pairs.items():
            if a.weights is not None and b.weights is not None and kind_key(a) == kind_key(b):
                mine, theirs = (
                    firsts[0].setdefault(a.weights, b),
                    firsts[1].setdefault(b.weights, b),
                )
                if mine is not theirs:
                    difference = SpecDifference("sharing", mine is not b, theirs is not b)
                    yield Slip("sharing", a, b, (difference,))

    def _along_other_axes(self) -> Iterator[Slip]:
        """An axis is known by the steps that worked along it, whatever its place in a tensor."""
        histories: tuple[dict[int, int], dict[int, int]] = (defaultdict(int), defaultdict(int))
        # Before any step, only its length tells time from the batch.
        for history, steps in zip(histories, (self._a, self._b), strict=True):
            for step in steps if self._same_inputs else ():
                history.update(step.notes.get("lengths", {}))
        for number, (a, b) in enumerate(self._pairs.items()):
            if {step.notes.get("crosses axes") for step in (a, b)} == {True, False}:
                yield Slip("axis", a, b)
                return
            for place, role in enumerate(sorted(a.axes.keys() & b.axes.keys())):
                both = a.axes[role], b.axes[role]
                if None in both or not (all(both) or self._same_inputs):
                    self._found.unchecked["axes"].append(b)
                    continue
                mine, theirs = (
                    sorted(h[label] for label in own or ())
                    for h, own in zip(histories, both, strict=True)
                )
                if mine != theirs:
                    yield Slip("axis", a, b)
                    return
                for history, own in zip(histories, both, strict=True):
                    history.update(
                        {label: hash((history[label], number, place)) for label in own or ()}
                    )

    def _resized(self) -> Iterator[Slip]:
        for a, b in self._pairs.items():
            for name in a.sizes.keys() & b.sizes.keys():
                mine, theirs = a.sizes[name], b.sizes[name]
                is_comparable = self._same_inputs or name == "input width"
                if is_comparable and not (_is_untold(mine) or _is_untold(theirs)):
                    if mine != theirs:
                        yield Slip("changed", a, b, (SpecDifference(name, mine, theirs),))
                elif name == "averaged elements" and mine != theirs:
                    self._found.unchecked[name].append(b)


def _left_open(a: Step, b: Step) -> Iterator[str]:
    """What can make equal layers compute other values, and is no slip by itself."""
    notes = a.notes, b.notes
    if any(own.get("computes weights") for own in notes):  # An exporter may have folded it.
        yield "computed weights"
    if len({bool(own.get("uses the batch")) for own in notes}) > 1:
        yield "statistics"
    if len({own.get("cut at") for own in notes} - {None}) > 1:
        yield "parts"
    strides = [{part.stride for part in own.get("split", ())} for own in notes]
    if all(strides) and strides[0] != strides[1]:
        yield "split axis"
    if "cubic" in a.word:  # Keras and PyTorch use other coefficients.
        yield "cubic kernel"


def _nearest(steps: list[Step], anchors: Any, neighbours: Any) -> dict[Step, set[Step]]:
    """For each step, the anchors that it reaches first. Neighbours come before it in `steps`."""
    found: dict[Step, set[Step]] = {}
    for step in steps:
        found[step] = set().union(*({n} if n in anchors else found[n] for n in neighbours(step)))
    return found


def _is_untold(value: Any) -> bool:
    return value is None or (isinstance(value, tuple) and None in value)


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    if isinstance(first, float) or isinstance(second, float):
        return (
            isinstance(first, int | float)
            and isinstance(second, int | float)
            and math.isclose(first, second, rel_tol=_TOLERANCE)
        )
    return bool(first == second)

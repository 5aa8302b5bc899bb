"""The distinct models of a sweep, and each one's edit from the baseline or from a nearer model."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from tb_structview._analysis.passes import analyse
from tb_structview._analysis.results import Analysis
from tb_structview._compare.canonical.fingerprint import canonical, fingerprint
from tb_structview._compare.headline import headline
from tb_structview._compare.modes import compare
from tb_structview._compare.results import Change
from tb_structview._errors import GraphError
from tb_structview._layer_wording import layer_text
from tb_structview._results.histograms import LayerIndex
from tb_structview._views.cost import flops_of
from tb_structview._views.documents import ModelGroup
from tb_structview._views.overview import model_group

# About 400 MB of analyses. Later ones are loaded again when they are compared.
_KEPT_OPS = 200_000
# A nearer model is sought among this many, which keeps a sweep's cost linear in its models.
_CANDIDATES = 200
_UNRELATED = 1_000_000  # The count of edits between two models that have too little in common.
_BRIEF_FORMS = 5
# With more, layers that are merely lined up, or a run that is only the least far, mislead.
_FEW_CHANGES = 2


@dataclass(eq=False)
class Setup:
    """A model with one loss, optimizer and initialization, as far as its graph shows them."""

    model: str  # Equal for setups of one model.
    group: ModelGroup
    brief: str
    flops: int | None  # For one example, since runs of one model may log other batch sizes.
    load: Callable[[], Analysis]
    traits: frozenset[Hashable]  # The fewer that two models differ in, the nearer they are.


class Analysed(NamedTuple):
    setup: Setup
    layers: LayerIndex


class Edit(NamedTuple):
    text: str
    size: int = 0  # The count of changes to the model itself.
    start: Setup | None = None  # Where it is not from the baseline.


class Models:
    def __init__(self) -> None:
        self._by_content: dict[Hashable, Analysed] = {}
        self._setups: dict[str, dict[Hashable, Setup]] = {}  # By model.
        self._edits: dict[tuple[Setup, Setup], Edit] = {}
        self._kept_ops = 0

    def add(self, content: Hashable, load: Callable[[], Analysis]) -> Analysed:
        """`content` is equal for equal graphs, which are analysed once."""
        if content not in self._by_content:
            analysis = load()
            setup = self._setup(analysis, load)
            self._by_content[content] = Analysed(setup, LayerIndex(analysis))
        return self._by_content[content]

    def _setup(self, analysis: Analysis, load: Callable[[], Analysis]) -> Setup:
        # Equal for two spellings of one model too, and quicker than the fingerprint that is stored.
        model = canonical(analysis).fingerprint
        setups = self._setups.setdefault(model, {})
        changed: Hashable = ()
        if setups:
            changes = filter(_affects_training, compare(setups[()].load(), analysis).changes)
            # A message holds automatic names: dense_3 in one run is dense_6 in the next.
            changed = tuple(
                (c.kind, c.layers_a, tuple((d.field, d.before, d.after) for d in c.differences))
                if c.differences
                else c.message
                for c in changes
            )
        if changed not in setups:
            self._kept_ops += len(analysis.graph)
            setups[changed] = Setup(
                model,
                model_group(fingerprint(analysis), analysis),
                _brief(analysis),
                flops_of(analysis).per_example,
                (lambda: analysis) if self._kept_ops <= _KEPT_OPS else load,
                _traits(analysis),
            )
        return setups[changed]

    def edits(self, baseline: Setup, setups: Sequence[Setup], seconds: float) -> dict[Setup, Edit]:
        """Those for which there was time. Comparisons are kept, so the next call gets further.

        Only comparing counts as time spent, so a call makes at least one on any machine.
        """
        spent = 0.0

        def edit_between(a: Setup, b: Setup) -> Edit | None:
            nonlocal spent
            if (a, b) not in self._edits and spent <= seconds:
                start = time.monotonic()
                self._edits[a, b] = Edit("") if a is b else _edit(a.load(), b.load())
                spent += time.monotonic() - start
            return self._edits.get((a, b))

        direct = {each: edit for each in setups if (edit := edit_between(baseline, each))}
        # A model is told only from one before it in this order, so no two explain each other.
        ordered = sorted(direct, key=lambda each: (direct[each].size, _distance(baseline, each)))
        edited = [each for each in ordered if direct[each].size]
        edits = dict(direct)
        for place, setup in enumerate(edited):
            if direct[setup].size == 1 or place == 0:
                continue
            candidates = edited[max(0, place - _CANDIDATES) : place]
            nearest = min(candidates, key=lambda other: _distance(other, setup))
            if (edit := edit_between(nearest, setup)) is None:
                del edits[setup]
            elif edit.size <= _most_changes(direct[setup]):
                edits[setup] = edit._replace(start=nearest)
        return edits


def _most_changes(direct: Edit) -> int:
    """That an edit from a nearer model may have, to be told in place of the direct one."""
    return _FEW_CHANGES if direct.size == _UNRELATED else direct.size - 1


def _affects_training(change: Change) -> bool:
    is_setup = change.part in ("loss", "training") or change.kind == "initializer"
    return is_setup and change.kind != "seed"


def _in_dialect_of(other: Analysis, analysis: Analysis) -> Analysis:
    """Against a run that logged only Keras JSON, one with an op graph too uses its JSON."""
    graph = analysis.graph
    if graph.sibling and other.graph.forward_only and not graph.forward_only:
        with suppress(GraphError):  # It is reported where it is opened itself.
            if (sibling := graph.sibling.graph()).dialect is other.graph.dialect:
                return analyse(sibling)
    return analysis


def _edit(a: Analysis, b: Analysis) -> Edit:
    comparison = compare(_in_dialect_of(b, a), _in_dialect_of(a, b))
    inside = [change for change in comparison.changes if change.part == "model"]
    if [change.kind for change in inside] == ["replaced"] and not comparison.layer_pairs:
        return Edit(f"another architecture: {_brief(b)}", _UNRELATED)
    # Worded as one line of edits, so that a changed optimizer is not credited to a changed layer.
    beside = [replace(c, part="model") for c in comparison.changes if _affects_training(c)]
    texts = [
        headline(replace(comparison, verdict="different", changes=tuple(changes)))
        for changes in (inside, beside)
        if changes
    ]
    if comparison.verdict == "undecided":
        is_near = comparison.layer_pairs and len(inside) <= _FEW_CHANGES
        lined_up = texts[:1] if is_near else [_brief(b)]
        return Edit("; ".join(["not comparable op by op", *lined_up]), _UNRELATED)
    return Edit("; ".join(texts), len(inside))


def _traits(analysis: Analysis) -> frozenset[Hashable]:
    specs = [layer.spec for layer in analysis.layers]
    counts = Counter[Hashable](analysis.flow.types[op] for op in analysis.model.ops)
    counts.update(specs)
    counts.update((spec.kind, spec.units) for spec in specs)
    # 1, 2, 4, ... of a thing, and its exact count, so that 11 is nearer to 12 than 2 is.
    return frozenset(
        (thing, level) for thing, n in counts.items() for level in (-n, *range(n.bit_length()))
    )


def _distance(a: Setup, b: Setup) -> int:
    return len(a.traits ^ b.traits)


def _brief(analysis: Analysis) -> str:
    """`2 × Dense 32 · relu → Dense 4`, or for a long model the count of each kind."""
    texts = (layer_text(layer.spec) for layer in analysis.layers)
    runs = [(text, len(list(run))) for text, run in groupby(texts)]
    if len(runs) <= _BRIEF_FORMS:
        return " → ".join(f"{n} × {text}" if n > 1 else text for text, n in runs) or "no layers"
    kinds = Counter(layer.spec.kind.value for layer in analysis.layers)
    return f"{', '.join(f'{count} {kind}' for kind, count in kinds.most_common())} layers"

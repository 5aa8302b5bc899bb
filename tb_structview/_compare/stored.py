"""Compares two models of which only descriptions or fingerprints are at hand.

The fingerprints give the verdict. The layers can only say where to look.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tb_structview._compare.modes import (
    ModeSummary,
    trains_otherwise_since_stored,
    with_stored_mode,
)
from tb_structview._compare.results import Change, Comparison, Flops, Verdict
from tb_structview._compare.unseen import with_unseen
from tb_structview._graph import Gap, Mode
from tb_structview._layer_specs import LayerSpec
from tb_structview._layer_wording import layer_change_text, layer_text
from tb_structview._parameters import Parameters

_BY_FINGERPRINT = "Judged by fingerprints; only the graphs themselves can be compared op by op."
_ONLY_FINGERPRINT = "The fingerprints differ. A stored `summary --json` would say in which layers."
_BETWEEN_LAYERS = (
    "The layers are alike, so the edit is to an input, an attribute or an op without weights."
)
_COVERED_LESS = Gap(
    "what fingerprints have come to cover since an earlier release stored this one, such as state "
    "and lookup tables; store a new one"
)


class StoredLayer(NamedTuple):
    name: str
    spec: LayerSpec
    sites: int
    parameters: int | None


class Outline(NamedTuple):
    dialect: str
    layers: list[StoredLayer]
    edges: list[tuple[str, str]] | None  # None where there were too many to store.


class StoredModel(NamedTuple):
    fingerprint: str
    parameters: Parameters = Parameters()
    outline: Outline | None = None
    other_mode: ModeSummary | None = None
    unseen: tuple[Gap, ...] | None = None  # None if the first release may have stored it.
    flops: Flops | None = None
    # Where the graph is at hand, gives the fingerprint that the first release gave it.
    first_released_fingerprint: Callable[[], str] | None = None


def compare_stored(a: StoredModel, b: StoredModel) -> Comparison:
    others = a.other_mode, b.other_mode
    if others[0] and others[1] and trains_otherwise_since_stored(others[0], others[1]):
        a, b = _led_by_evaluation(a), _led_by_evaluation(b)
    changes: list[Change] = []
    partners: dict[str, str] = {}
    if a.outline and b.outline:
        partners = _partners(a.outline.layers, b.outline.layers)
        # A layer that comes or goes moves edges too, and says more than they do.
        same_layers = len(partners) == len(a.outline.layers) == len(b.outline.layers)
        rewiring = _rewiring(a.outline, b.outline, partners) if same_layers else []
        sides = [
            _without_absent_activations(side.layers, rewiring) for side in (a.outline, b.outline)
        ]
        changes = (
            _under_causes(list(_layer_changes(sides[0], sides[1], partners)), b.outline) + rewiring
        )
    verdict: Verdict = "different"
    reason, gaps = _why_incomparable(a, b), (*(a.unseen or ()), *(b.unseen or ()))
    if a.fingerprint == b.fingerprint:
        verdict, changes = "same-model", []
    elif not reason and (_was_fingerprint_of(a, b) or _was_fingerprint_of(b, a)):
        verdict, changes = "same-model", []
        gaps += (_COVERED_LESS,)
    elif reason:
        verdict = "undecided"
    elif not changes:
        message = _BETWEEN_LAYERS if a.outline and b.outline else _ONLY_FINGERPRINT
        changes = [Change("model", "changed", message)]
    renames = tuple((old, new) for old, new in partners.items() if old != new)
    found = Comparison(verdict, reason, (_BY_FINGERPRINT,), tuple(changes), renames, {}, {}, {})
    return with_unseen(with_stored_mode(found, a.other_mode, b.other_mode), gaps)


def _led_by_evaluation(model: StoredModel) -> StoredModel:
    """With its modes' fingerprints swapped, if it was captured with `training=True`."""
    other = model.other_mode
    if other is None or other.mode is Mode.TRAINING:
        return model
    training = other._replace(mode=Mode.TRAINING, fingerprint=model.fingerprint, dropouts=())
    return model._replace(fingerprint=other.fingerprint, other_mode=training)


def _was_fingerprint_of(stored: StoredModel, graph: StoredModel) -> bool:
    earlier = graph.first_released_fingerprint
    return stored.unseen is None and earlier is not None and earlier() == stored.fingerprint


def _why_incomparable(a: StoredModel, b: StoredModel) -> str:
    scheme_a, scheme_b = (side.fingerprint.partition("-")[0] for side in (a, b))
    if scheme_a != scheme_b:
        return f"The fingerprints are of schemes {scheme_a} and {scheme_b}; store a new one."
    if a.outline and b.outline and a.outline.dialect != b.outline.dialect:
        return f"{a.outline.dialect} and {b.outline.dialect} graphs never have equal fingerprints."
    return ""


def _partners(a: list[StoredLayer], b: list[StoredLayer]) -> dict[str, str]:
    """B's name for each of A's layers.

    Automatic names shift when a layer is inserted, so what a layer is counts before its name.
    """
    partners: dict[str, str] = {}
    keys: list[Callable[[StoredLayer], object]] = [
        lambda layer: (layer.name, _outline_of(layer), layer.parameters),
        lambda layer: (_outline_of(layer), layer.parameters),
        lambda layer: layer.name,
        _outline_of,
    ]
    for key in keys:
        taken = set(partners.values())
        waiting: defaultdict[object, deque[str]] = defaultdict(deque)
        for layer in b:
            if layer.name not in taken:
                waiting[key(layer)].append(layer.name)
        for layer in a:
            candidates = waiting[key(layer)]
            if candidates and layer.name not in partners:
                partners[layer.name] = candidates.popleft()
    return {layer.name: partners[layer.name] for layer in a if layer.name in partners}


def _without_absent_activations(
    layers: list[StoredLayer], rewiring: list[Change]
) -> list[StoredLayer]:
    """Without its skip, `relu(conv(x) + x)` is `relu(conv(x))`, and the layer seems to gain one."""
    if not rewiring:
        return layers
    return [
        layer._replace(spec=replace(layer.spec, activation=layer.spec.activation or None))
        for layer in layers
    ]


def _outline_of(layer: StoredLayer) -> object:
    """The part of its spec that descriptions of every release hold."""
    return layer.spec.kind, layer.spec.units, layer.spec.activation or ""


def _layer_changes(
    a: list[StoredLayer], b: list[StoredLayer], partners: dict[str, str]
) -> Iterator[Change]:
    unmatched = {layer.name: layer for layer in b}
    for old in a:
        new = unmatched.pop(partners[old.name], None) if old.name in partners else None
        if new is None:
            yield Change(
                "model", "removed", f"{old.name} removed", layer_text(old.spec), (old.name,)
            )
        elif edit := _edit(old, new):
            yield Change("model", edit[0], f"{new.name}: {edit[1]}", "", (old.name,), (new.name,))
    for new in unmatched.values():
        yield Change("model", "added", f"{new.name} added", layer_text(new.spec), (), (new.name,))


def _edit(old: StoredLayer, new: StoredLayer) -> tuple[str, str] | None:
    if change := layer_change_text(old.spec, new.spec):
        return "changed", change
    if old.sites != new.sites:
        return "sharing", f"{old.sites:,} → {new.sites:,} sites"
    if old.parameters and new.parameters and old.parameters != new.parameters:
        return "resized", f"{old.parameters:,} → {new.parameters:,} parameters"
    return None


def _under_causes(changes: list[Change], after: Outline) -> list[Change]:
    """A layer that only changed size, and is fed by an edited one, follows from that edit."""
    edited = {name for c in changes if c.kind in ("added", "changed") for name in c.layers_b}
    causes = {target: source for source, target in after.edges or () if source in edited}
    consequences: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    kept = []
    for change in changes:
        if change.kind == "resized" and change.layers_b[0] in causes:
            consequences[causes[change.layers_b[0]],].append(change.message)
        else:
            kept.append(change)
    return [replace(change, consequences=tuple(consequences[change.layers_b])) for change in kept]


def _rewiring(a: Outline, b: Outline, partners: dict[str, str]) -> list[Change]:
    """At most one change, since moving one connection can make and break many layer edges."""
    if a.edges is None or b.edges is None:
        return []
    before = {(partners.get(source, source), partners.get(to, to)) for source, to in a.edges}
    after = set(b.edges)
    moved = sorted(before ^ after)
    if not moved:
        return []
    ends = {name for edge in moved for name in edge}
    touched = {old: new for old, new in partners.items() if new in ends}
    lines = tuple(
        f"{source} {'now' if (source, target) in after else 'no longer'} feeds {target}"
        for source, target in moved
    )
    sides = tuple(touched), tuple(touched.values())
    return [Change("model", "rewired", "layers are rewired", "", *sides, consequences=lines)]

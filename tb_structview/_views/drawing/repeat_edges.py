"""Tells what an edge means to the repeats around its ends."""

from collections import defaultdict
from collections.abc import Collection

from tb_structview._layer_specs import LayerKind
from tb_structview._views.documents import Stub
from tb_structview._views.drawing.elements import DrawnBox, Ends
from tb_structview._walks import postorder


def repeat_edges(edges: Collection[Ends]) -> tuple[set[Ends], dict[Ends, Stub]]:
    """The edges that carry an unrolled cell's state, and those that give every block one value.

    A decoder's blocks are a chain, and each also reads the encoder's output and the positions.
    """
    carried = set()
    entering: dict[DrawnBox, dict[DrawnBox, list[tuple[DrawnBox, Ends]]]] = defaultdict(dict)
    for ends in edges:
        source, target = ends
        source_steps = _steps_around(source)
        for repeat, step in _steps_around(target).items():
            if repeat not in source_steps and not repeat.shares_weights:
                entering[repeat].setdefault(source, []).append((step, ends))
            elif repeat.shares_weights and source_steps.get(repeat, step) is not step:
                carried.add(ends)
    to_every_step: set[Ends] = set()
    for by_source in entering.values():
        common = [uses for uses in by_source.values() if len({step for step, _ in uses}) > 1]
        # If nothing else enters, that value is the repeat's main input.
        if len(common) < len(by_source):
            to_every_step.update(ends for uses in common for _, ends in uses)
    data = _computed_by_layers(edges) if to_every_step else set()
    return carried, {ends: "across" if ends[0] in data else "in-repeat" for ends in to_every_step}


def _computed_by_layers(edges: Collection[Ends]) -> set[DrawnBox]:
    """What weights have worked on, after an input. Positions are at most looked up in a table."""
    targets: dict[DrawnBox, list[DrawnBox]] = defaultdict(list)
    for source, target in edges:
        targets[source].append(target)
    fed = postorder([box for box in targets if box.kind == "input"], targets.__getitem__)
    layers = [box for box in fed if box.layers and box.layer_kind != LayerKind.EMBEDDING.value]
    return set(postorder(layers, targets.__getitem__))


def _steps_around(box: DrawnBox) -> dict[DrawnBox, DrawnBox]:
    """By repeat, for those whose steps are a chain."""
    return {
        step.parent: step
        for step in box.ancestors()
        if step.kind == "step" and step.parent and step.parent.is_chain
    }

"""Says what a frame holds, so that it is telling even when closed."""

import os
from collections import Counter
from collections.abc import Sequence

from tb_structview._analysis.results import Analysis, Repeat
from tb_structview._graph import LayerForm, LayerKind, VariableRole
from tb_structview._views.drawing.names import last_part, name_scope, span, stem
from tb_structview._views.drawing.op_labels import ATTENTION, describe_ops
from tb_structview._views.drawing.parts import DrawnBox
from tb_structview._wording import counted

MOST_LISTED_KINDS = 3
# Query, key, value, output and a normalization.
MOST_LAYERS_IN_ATTENTION = 5

_WEIGHT_ROLES = (VariableRole.TRAINABLE, VariableRole.FROZEN)
_REGION_WORDS = ("while", "cond", "case", "switch_case")


def name_containers(analysis: Analysis, root: DrawnBox, repeats: Sequence[Repeat]) -> None:
    """Gives loops, conds, Looms and repeats their titles and what is particular to them."""
    trips = {loop.region: loop.trips for loop in analysis.loops}
    for box in reversed(list(root.walk())):
        if box.container is None:
            continue
        number = box.container.number
        if box.kind == "repeat":
            _name_repeat(box, repeats[number])
        elif box.kind == "loom":
            loom = analysis.looms[number]
            box.title = box.title or _region_title(loom.name) or "Loom"
            box.subtitle = "Fold" if loom.used else "unused Loom"
        elif box.kind == "branch":
            box.title = analysis.graph.regions[number].name
        elif box.kind in ("loop", "cond"):
            name = analysis.graph.regions[number].name
            box.title = box.title or _region_title(name) or box.kind
            box.path = box.path or name
            box.count = trips.get(number)
            box.subtitle = f"loop of {box.count:,}" if box.count else box.kind


def _region_title(name: str) -> str:
    own = last_part(name)
    return last_part(name_scope(name)) or own if stem(own) in _REGION_WORDS else own


def _name_repeat(box: DrawnBox, repeat: Repeat) -> None:
    box.count = len(box.children)
    if repeat.shared_weights:
        noun = "steps" if repeat.chained else "copies"
        box.subtitle = f"{box.count:,} {noun}, shared weights"
    else:
        box.subtitle = f"× {box.count:,}, own weights" if repeat.layers else f"× {box.count:,}"
        for step in box.children:
            step.title = step.title or _shared_words(step.children)
    box.title = box.title or span(_step_name(box.children[0]), _step_name(box.children[-1]))


def _shared_words(boxes: list[DrawnBox]) -> str:
    """The start of names such as "block2_conv" and "block2_norm", if it holds a number."""
    titles = [box.title for box in boxes if box.kind != "ops"]
    words = os.path.commonprefix(titles).rpartition("_")[0] if len(titles) > 1 else ""
    is_numbered = any(word[-1:].isdigit() or word[-2:-1].isdigit() for word in words.split("_"))
    return words if is_numbered and words != stem(titles[0]) else ""


def _step_name(step: DrawnBox) -> str:
    return step.title or next((box.title for box in step.children if box.kind != "ops"), "repeat")


def summarise_frames(analysis: Analysis, root: DrawnBox) -> None:
    """Counts each box's parameters, and adds what it holds to a frame's subtitle."""
    sizes = [variable.size for variable in analysis.variables]
    weights = [
        [index for index in layer.variables if analysis.variables[index].role in _WEIGHT_ROLES]
        for layer in analysis.layers
    ]
    # For each frame whose parent is still to come, a box of each layer in it.
    held: dict[DrawnBox, dict[int, DrawnBox]] = {}
    for box in reversed(list(root.walk())):
        if box.layer is not None:
            box.parameters = analysis.layers[box.layer].parameters
            held[box] = {box.layer: box}
        elif box.children:
            layers: dict[int, DrawnBox] = {}
            for child in box.children:
                layers.update(held.pop(child, ()))
            held[box] = layers
            inside = [sizes[index] for index in {i for layer in layers for i in weights[layer]}]
            is_unknown = None in inside or any(site.parameters is None for site in layers.values())
            box.parameters = None if is_unknown else sum(filter(None, inside))
            if box.kind not in ("repeat", "loom") or box.subtitle != "Fold":
                _describe(analysis, box, list(layers.values()))


def _describe(analysis: Analysis, frame: DrawnBox, sites: list[DrawnBox]) -> None:
    forms = [analysis.sites[box.site].form for box in sites if box.site is not None]
    if frame.kind in ("repeat", "loom"):
        return
    if not forms:
        if frame.kind == "scope":
            frame.subtitle = _describe_unweighted(analysis, frame)
        return
    text, kind = _as_one_layer(frame, forms) or (_inventory(forms), None)
    if frame.kind in ("scope", "step") or kind is LayerKind.RECURRENT:
        frame.layer_kind = kind.value if kind else None
    frame.subtitle = f"{frame.subtitle} · {text}" if frame.subtitle else text


def _describe_unweighted(analysis: Analysis, frame: DrawnBox) -> str:
    leaves = [box for box in frame.walk() if box.units]
    if all(box.kind in ("input", "output") for box in leaves):
        return counted(len(leaves), leaves[0].kind)
    ops = [op for box in leaves for unit in box.units for op in unit.ops]
    description = describe_ops(analysis, ops, [])
    if not frame.title:
        frame.title = description
        return counted(len(ops), "op")
    return description


def _as_one_layer(frame: DrawnBox, forms: list[LayerForm]) -> tuple[str, LayerKind] | None:
    main = [form for form in forms if form.kind is not LayerKind.NORMALIZATION]
    norms = [form for form in forms if form.kind is LayerKind.NORMALIZATION]
    attends = any(
        ATTENTION in (box.title, box.subtitle) for box in frame.children if box.kind == "ops"
    )
    if attends and len(forms) <= MOST_LAYERS_IN_ATTENTION and main:
        return f"Attention {main[-1].size}".strip(), LayerKind.ATTENTION
    if len(main) == 1 and len(norms) <= 1:
        parts = [
            main[0].text,
            *(norm.title for norm in norms),
            *(norm.activation for norm in norms),
        ]
        return " · ".join(filter(None, parts)), main[0].kind
    return None


def _inventory(forms: list[LayerForm]) -> str:
    """ "4 Conv · Dense 10". Normalizations go without saying beside other layers."""
    main = [form for form in forms if form.kind is not LayerKind.NORMALIZATION] or forms
    words = [form.title.split(" ")[0] for form in main]
    example = dict(zip(words, main, strict=True))
    counts = Counter(words)
    # The rarest kinds say the most: the one LSTM among many dense layers.
    listed = sorted(counts, key=lambda word: example[word].kind is not LayerKind.RECURRENT)
    parts = [
        f"{counts[word]} {word}"
        if counts[word] > 1
        else f"{word} {example[word].size}".strip()
        if word == example[word].title
        else example[word].title
        for word in listed[:MOST_LISTED_KINDS]
    ]
    return " · ".join(parts) + (" …" if len(listed) > MOST_LISTED_KINDS else "")

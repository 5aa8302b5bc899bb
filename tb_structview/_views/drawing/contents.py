"""Says what a frame holds, so that it is telling even when closed."""

from collections import Counter

from tb_structview._analysis.results import Analysis
from tb_structview._graph import LayerForm, LayerKind, VariableRole
from tb_structview._views.drawing.frame_labels import OWN_WEIGHTS
from tb_structview._views.drawing.op_labels import ATTENTION, describe_ops
from tb_structview._views.drawing.op_tables import CONCATS, SUMS, plain_type
from tb_structview._views.drawing.parts import DrawnBox
from tb_structview._wording import counted

MOST_LISTED_KINDS = 3
# Query, key, value and output.
MOST_PROJECTIONS = 4

_WEIGHT_ROLES = (VariableRole.TRAINABLE, VariableRole.FROZEN)
# One of these says more about a model than any number of dense layers.
_TELLING_KINDS = (LayerKind.RECURRENT, LayerKind.ATTENTION, LayerKind.CONVOLUTION)


def count_parameters(analysis: Analysis, root: DrawnBox) -> None:
    """A weight counts once in a frame, however many sites and layers there use it."""
    sizes = [variable.size for variable in analysis.variables]
    held: dict[DrawnBox, set[int]] = {}
    for box in reversed(list(root.walk())):
        if box.layer is not None:
            layer = analysis.layers[box.layer]
            box.parameters = layer.parameters
            held[box] = {i for i in layer.variables if analysis.variables[i].role in _WEIGHT_ROLES}
        elif box.children:
            held[box] = weights = set().union(*(held.pop(child, ()) for child in box.children))
            is_known = all(child.parameters is not None for child in box.children)
            box.parameters = sum(sizes[index] or 0 for index in weights) if is_known else None


def describe_contents(analysis: Analysis, root: DrawnBox) -> None:
    held: dict[DrawnBox, dict[int, LayerForm]] = {}
    skips: Counter[DrawnBox | None] = Counter()
    for box in reversed(list(root.walk())):
        skips[box.parent] += skips[box] + _joins(analysis, box, SUMS, 2)
        if box.site is not None:
            site = analysis.sites[box.site]
            held[box] = {site.layer: site.form}
        elif box.children:
            forms: dict[int, LayerForm] = {}
            for child in box.children:
                forms.update(held.pop(child, ()))
            held[box] = _describe(analysis, box, forms, skips[box])


def _describe(
    analysis: Analysis, frame: DrawnBox, forms: dict[int, LayerForm], skips: int
) -> dict[int, LayerForm]:
    """Adds to the frame's subtitle. Returns its layers as outer frames should count them."""
    frame.subtitle = frame.note
    if frame.kind == "repeat":
        each = frame.children[0].subtitle
        frame.subtitle = f"{frame.note.removesuffix(OWN_WEIGHTS)} · {each}" if each else frame.note
        return forms
    if not forms:
        if frame.kind == "scope":
            frame.subtitle = _describe_unweighted(analysis, frame)
        return forms
    main = [form for form in forms.values() if form.kind is not LayerKind.NORMALIZATION]
    norms = [form for form in forms.values() if form.kind is LayerKind.NORMALIZATION]
    is_scope = frame.kind in ("scope", "step")
    if is_scope and _is_attention(analysis, frame, main):
        main = [LayerForm(LayerKind.ATTENTION, "Attention", main[-1].size)]
        forms, norms = {min(forms): main[0]}, []
    if len(main) == 1 and len(norms) <= 1:
        words = [main[0].text, *(word for norm in norms for word in (norm.title, norm.activation))]
        text = " · ".join(filter(None, words))
        frame.layer_kind = main[0].kind.value if is_scope else None
    else:
        text = _inventory(main or norms)
        if all(form.kind is LayerKind.CONVOLUTION for form in main):
            text = _motif(analysis, frame, skips) + text
    frame.subtitle = f"{frame.note} · {text}" if frame.note else text
    return forms


def _joins(analysis: Analysis, box: DrawnBox, types: frozenset[str], fewest: int) -> int:
    """How many of the box's ops are of these types and join at least this many paths."""
    return sum(
        len(unit.sources) >= fewest and plain_type(analysis.flow.types[unit.anchor]) in types
        for unit in (box.units if box.kind == "ops" else ())
    )


def _motif(analysis: Analysis, frame: DrawnBox, skips: int) -> str:
    """How convolutions are wired is what tells one such network from another."""
    if skips:
        return f"{counted(skips, 'residual block')} · " if skips > 1 else "residual · "
    last = frame.children[-1]
    if _joins(analysis, last, CONCATS, 2):
        return f"{max(len(unit.sources) for unit in last.units)} branches · "
    return ""


def _is_attention(analysis: Analysis, frame: DrawnBox, forms: list[LayerForm]) -> bool:
    if not 0 < len(forms) <= MOST_PROJECTIONS or any(
        form.kind is not LayerKind.DENSE for form in forms
    ):
        return False
    ops = [
        op for box in frame.children if box.kind == "ops" for unit in box.units for op in unit.ops
    ]
    return bool(ops) and describe_ops(analysis, ops, ops) == ATTENTION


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


def _inventory(forms: list[LayerForm]) -> str:
    """Such as "GRU 200 · 4 Conv · 2 Dense"."""
    words = [form.title.split(" ")[0] for form in forms]
    example, counts = dict(zip(words, forms, strict=True)), Counter(words)
    listed = list(counts)
    listed.sort(key=lambda word: example[word].kind not in _TELLING_KINDS)
    if len({form.text for form in forms}) == 1:
        return f"{len(forms)} × {forms[0].text}" if len(forms) > 1 else forms[0].text
    parts = [
        f"{counts[word]} {word}" if counts[word] > 1 else _briefly(example[word])
        for word in listed[:MOST_LISTED_KINDS]
    ]
    return " · ".join(parts) + (" …" if len(listed) > MOST_LISTED_KINDS else "")


def _briefly(form: LayerForm) -> str:
    return (
        f"{form.title} {form.size}"
        if form.size.isdecimal() and " " not in form.title
        else form.title.split(" ")[0]
    )

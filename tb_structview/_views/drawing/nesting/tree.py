"""Builds the tree of boxes from the pieces' places."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from tb_structview._analysis.results import Analysis
from tb_structview._views.drawing.elements import Container, DrawnBox, Leaf, Link, Piece, Place
from tb_structview._views.drawing.labels.inventory import inventory
from tb_structview._views.drawing.names import span
from tb_structview._views.drawing.nesting.calls import split_calls
from tb_structview._views.drawing.nesting.partition import acyclic_groups
from tb_structview._views.drawing.nesting.scopes import CopyScope

# An opened box lays out all its ops at once.
_MAX_OPS_IN_BOX = 120


def nest(analysis: Analysis, pieces: list[Piece], places: dict[Piece, Place]) -> DrawnBox:
    """Returns the root, which is no box of the drawing itself."""
    root = DrawnBox("scope", open=True)
    separator = analysis.graph.dialect.scope_separator
    pending = [(root, pieces, 0)]
    while pending:
        frame, members, depth = pending.pop()
        for group in acyclic_groups(members, _labels(analysis, members, places, depth)):
            place = places[group[0]]
            level = place[depth]
            if isinstance(level, Leaf):
                frame.children.append(_leaf_box(analysis, group, level))
                continue
            box = (
                DrawnBox(level.kind, container=level)
                if isinstance(level, Container)
                else DrawnBox("scope", level)
            )
            box.path = _scope_name(analysis, place[: depth + 1])
            frame.children.append(box)
            pending.append((box, group, depth + 1))
    for box in reversed(list(root.walk())):
        box.children = [kept for child in box.children for kept in _simplified(analysis, child)]
    for box in root.walk():
        box.title = _with_list_name(box, separator)
    root.children.sort(key=lambda box: (box.kind == "output") - (box.kind == "input"))
    return root


def connect(root: DrawnBox, links: list[Link]) -> dict[Piece, DrawnBox]:
    """Sets every box's parent, depth and the siblings that it feeds. Returns each piece's box."""
    box_of: dict[Piece, DrawnBox] = {}
    for box in root.walk():
        box.feeds = {}
        for piece in box.pieces:
            box_of[piece] = box
        for child in box.children:
            child.parent, child.depth = box, box.depth + 1
    for source, target in dict.fromkeys(
        (box_of[link.source], box_of[link.target]) for link in links if not link.back
    ):
        while source.parent is not target.parent and source.parent and target.parent:
            if source.depth >= target.depth:
                source = source.parent
            else:
                target = target.parent
        if source is not target:
            source.feeds[target] = None
    return box_of


def _labels(
    analysis: Analysis, pieces: list[Piece], places: dict[Piece, Place], depth: int
) -> list[Hashable]:
    """Pieces with equal labels go in one box. Each call of a scope has a label of its own."""
    levels = [places[piece][depth] for piece in pieces]
    scopes: dict[str, list[Piece]] = defaultdict(list)
    for piece, level in zip(pieces, levels, strict=True):
        if isinstance(level, str):
            scopes[level].append(piece)
    calls: dict[Piece, int] = {}
    for members in scopes.values():
        calls.update(
            split_calls(analysis, {piece: places[piece][depth + 1 :] for piece in members})
        )
    if not calls:
        return list(levels)
    return [(level, calls.get(piece, 0)) for piece, level in zip(pieces, levels, strict=True)]


def _scope_name(analysis: Analysis, place: Place) -> str:
    parts = [
        level for level in place if isinstance(level, str) and not isinstance(level, CopyScope)
    ]
    return analysis.graph.dialect.scope_separator.join(parts)


def _with_list_name(box: DrawnBox, separator: str) -> str:
    """An entry of a list of modules is known by the list's name: "layers.0", not "0"."""
    own, parts = box.title.split(separator), box.path.split(separator)
    if not own[0].isdecimal() or parts[-len(own) :] != own:
        return box.title
    outer = parts[: -len(own)]
    start = max((at for at, part in enumerate(outer) if not part.isdecimal()), default=0)
    return separator.join(parts[start:])


def _leaf_box(analysis: Analysis, pieces: list[Piece], leaf: Leaf) -> DrawnBox:
    first = pieces[0]
    if first.site is not None:
        site = analysis.sites[first.site]
        layer = analysis.layers[site.layer]
        others = [analysis.layers[index] for index in first.layers[1:]]
        last = others[-1] if others else layer
        return DrawnBox(
            "layer",
            span(*(one.path[-1] if one.path else one.name for one in (layer, last))),
            inventory([site.spec, *(other.spec for other in others)]),
            layer.name,
            pieces,
            site=first.site,
            layer=site.layer,
            layer_kind=site.spec.kind.value,
        )
    box = DrawnBox(first.kind, leaf.title or first.title, first.subtitle)
    if len(pieces) <= _MAX_OPS_IN_BOX:
        box.pieces = pieces
        return box
    box.kind = "scope"
    box.children = [
        DrawnBox("ops", pieces=pieces[start : start + _MAX_OPS_IN_BOX])
        for start in range(0, len(pieces), _MAX_OPS_IN_BOX)
    ]
    return box


def _simplified(analysis: Analysis, box: DrawnBox) -> list[DrawnBox]:
    """What to draw for a box whose children are final: no frame that adds nothing."""
    if box.kind == "repeat":
        steps = Counter(step.container for step in box.children)
        if len(steps) < 2 or len(steps) < len(box.children):
            return [child for step in box.children for child in _unwrapped(step)]
    if len(box.children) != 1:
        return [box]
    (child,) = box.children
    if box.kind == "scope":
        child.title = _joined(analysis, box.title, child.title)
        child.path = child.path or box.path
        return [child]
    if box.kind == "step" and child.kind == "scope":
        box.title, box.path, box.children = child.title, child.path, child.children
    elif box.kind == "cond" and child.kind == "branch":
        box.children = child.children
    return [box]


def _unwrapped(step: DrawnBox) -> list[DrawnBox]:
    if not step.title:
        return step.children
    step.kind, step.container = "scope", None
    return [step]


def _joined(analysis: Analysis, outer: str, inner: str) -> str:
    if not inner or inner == outer:
        return outer
    return f"{outer}{analysis.graph.dialect.scope_separator}{inner}"

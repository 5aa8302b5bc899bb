"""The model as a tree, made of the boxes that the tab draws."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from tb_structview._names import last_part
from tb_structview._views.cost_document import CostDocument, Figure
from tb_structview._views.documents import Box, ModelDocument
from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.text.tables import (
    Cell,
    Tone,
    number,
    paragraphs,
    section,
    styled,
    table,
    tree_guides,
)
from tb_structview._wording import counted, listed

_COLUMN_TITLES = ("", "", "Parameters", "FLOPs", "Activations", "")
_NUMBER_COLUMNS = (2, 3, 4)
# About one screen.
_LONG_TREE_ROWS = 60
_JOINED_TITLES = 3
_TITLE_TONES: dict[str, Tone] = {
    "layer": "strong",
    "ops": "faint",
    "input": "good",
    "output": "good",
}


class _Row(NamedTuple):
    depth: int
    box: Box
    id: int
    as_above: bool = False


def summary_text(
    documents: GraphDocuments, max_depth: int | None = None, whole: bool = False
) -> str:
    cost, model = documents.cost(), documents.model()
    notes = [*model["caveats"], *cost["shortfalls"]]
    return paragraphs(
        [*_heading(model), *_cost_lines(cost)],
        _tree(model, cost, max_depth, whole),
        section("Ops set aside", _set_aside(model)),
        section(
            "Findings",
            (f"{styled('!', 'notice')} {styled(f['message'])}" for f in model["findings"]),
        ),
        section("Notes", map(styled, notes)),
        section("Warnings", map(styled, model["warnings"])),
    )


def _heading(model: ModelDocument) -> list[str]:
    facts = [counted(len(model["layers"]), "layer"), model["parameters_text"]]
    origin = f"{model['format']}, {counted(model['op_count'], 'op')}"
    return [f"{styled(', '.join(facts), 'strong')}  {styled(f'({origin})', 'faint')}"]


def _cost_lines(cost: CostDocument) -> list[str]:
    flops, activations = cost["total"]["flops"], cost["total"]["activations"]
    if not flops["at_least"] and not flops["exact"]:
        return ["FLOPs unknown"]
    line = f"{flops['text']} FLOPs, {activations['text']} of activations at {cost['inputs']}"
    return [styled(line[0].upper() + line[1:])] if activations["at_least"] else []


def _tree(
    model: ModelDocument, cost: CostDocument, max_depth: int | None, whole: bool
) -> list[str]:
    shown = list(_shown_boxes(model["boxes"], max_depth, abridge=False))
    if len(shown) > _LONG_TREE_ROWS and model["layers"] and not whole:
        shown = list(_shown_boxes(model["boxes"], max_depth, abridge=True))
    shown = _plain_ops_joined(shown, cost)
    guides = tree_guides([row.depth for row in shown])
    marks = _layer_marks(model)
    # The headline says it of a graph that is frozen throughout.
    is_mixed = not all(box["frozen"] for box in model["boxes"] if box["layer"] is not None)
    rows = [
        _cells(row, cost, guide, marks, is_mixed and _is_outermost_frozen(model, row.box))
        for guide, row in zip(guides, shown, strict=True)
    ]
    titles = [
        Cell(title if any(row[column].text for row in rows) else "", "faint")
        for column, title in enumerate(_COLUMN_TITLES)
    ]
    return table([titles, *rows] if any(cell.text for cell in titles) else rows, _NUMBER_COLUMNS)


def _shown_boxes(boxes: list[Box], max_depth: int | None, abridge: bool) -> Iterator[_Row]:
    """A repeat shows the inside of its first step, and no other.

    Abridging closes each box that holds no layer, or has the name and layers of one shown before.
    """
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    sections: dict[int | None, int | None] = {}  # Only a small window needs them.
    for index, box in enumerate(boxes):
        parent = sections.get(box["parent"], box["parent"])
        if box["kind"] == "section":
            sections[index] = parent
        elif box["kind"] != "aside":
            children[parent].append(index)
    layers = _layers_inside(boxes) if abridge else {}
    opened = set()
    pending = [(0, index) for index in reversed(children[None])]
    while pending:
        depth, index = pending.pop()
        box, inside = boxes[index], children[index]
        if box["kind"] == "repeat" and inside:
            inside = children[inside[0]] or inside[:1]
        if depth + 1 == max_depth or (abridge and index not in layers):
            inside = []
        likeness = (last_part(box["title"]), frozenset(layers.get(index, ())))
        as_above = abridge and bool(inside) and likeness in opened
        yield _Row(depth, box, index, as_above)
        if inside and not as_above:
            opened.add(likeness)
            pending += [(depth + 1, child) for child in reversed(inside)]


def _layers_inside(boxes: list[Box]) -> dict[int, set[int]]:
    layers: defaultdict[int, set[int]] = defaultdict(set)
    for index in reversed(range(len(boxes))):
        layer, parent = boxes[index]["layer"], boxes[index]["parent"]
        if layer is not None:
            layers[index].add(layer)
        if index in layers and parent is not None:
            layers[parent] |= layers[index]
    return layers


def _plain_ops_joined(rows: list[_Row], cost: CostDocument) -> list[_Row]:
    """Neighbouring ops that have only a type to show share one row."""

    def plain_depth(row: _Row) -> int | None:
        has_more = row.box["subtitle"] or str(row.id) in cost["boxes"]
        return row.depth if row.box["kind"] == "ops" and not has_more else None

    joined = []
    for depth, group in groupby(rows, plain_depth):
        run = list(group)
        if depth is not None:
            titles = list(dict.fromkeys(row.box["title"] for row in run))
            more = ", …" if titles[_JOINED_TITLES:] else ""
            title = ", ".join(titles[:_JOINED_TITLES]) + more
            run = [run[0]._replace(box={**run[0].box, "title": title})]
        joined += run
    return joined


def _is_outermost_frozen(model: ModelDocument, box: Box) -> bool:
    return box["frozen"] and (box["parent"] is None or not model["boxes"][box["parent"]]["frozen"])


def _layer_marks(model: ModelDocument) -> list[list[str]]:
    """How each layer's weights are shared: between its own sites, or with other layers."""
    users = defaultdict(list)
    for layer in model["layers"]:
        for variable in layer["variables"]:
            users[variable].append(layer["name"])
    marks = []
    for layer in model["layers"]:
        sites, names = layer["site_count"], (n for v in layer["variables"] for n in users[v])
        tied = [name for name in dict.fromkeys(names) if name != layer["name"]]
        marks.append([f"shared by {sites:,} sites"] * (sites > 1))
        marks[-1] += [f"tied to {listed(tied, 1)}"] if tied else []
    return marks


def _cells(
    row: _Row, cost: CostDocument, guide: str, marks: list[list[str]], is_frozen: bool
) -> list[Cell]:
    box, kind = row.box, row.box["kind"]
    notes = ["frozen"] if is_frozen else []
    notes += [] if box["layer"] is None else marks[box["layer"]]
    notes += ["as above"] if row.as_above else []
    subtitle = f"{kind} {box['subtitle']}" if kind in ("input", "output") else box["subtitle"]
    tone: Tone = "plain" if kind == "layer" else "faint"
    figures = cost["boxes"].get(str(row.id))
    return [
        Cell(box["title"], _TITLE_TONES.get(kind, "plain"), guide),
        Cell(subtitle.strip(), "accent" if kind == "repeat" else tone),
        Cell(number(box["parameters"]) if box["parameters"] else "", tone),
        Cell(_short(figures["flops"]) if figures else "", tone),
        Cell(_short(figures["activations"]) if figures else "", tone),
        Cell(", ".join(notes), "accent"),
    ]


def _short(figure: Figure) -> str:
    if not figure["at_least"]:
        return ""
    return figure["amount"] if figure["exact"] else f"≥ {figure['amount']}"


def _set_aside(model: ModelDocument) -> list[str]:
    parts = [
        f"{box['title']} {box['op_count']:,}"
        for box in model["boxes"]
        if box["kind"] == "aside" and box["parent"] is None
    ]
    return [styled(", ".join(parts), "faint")] if parts else []

"""The model as a tree, made of the boxes that the tab draws."""

from collections import defaultdict
from collections.abc import Iterator

from tb_structview._views import GraphDocuments
from tb_structview._views.documents import Box, ModelDocument
from tb_structview._views.text import (
    Cell,
    Tone,
    number,
    paragraphs,
    section,
    styled,
    table,
    tree_guides,
)
from tb_structview._wording import counted

_PARAMETER_COLUMN = 2
_TITLE_TONES: dict[str, Tone] = {
    "layer": "strong",
    "ops": "faint",
    "input": "good",
    "output": "good",
}


def summary_text(documents: GraphDocuments, max_depth: int | None = None) -> str:
    model = documents.model()
    return paragraphs(
        _heading(model),
        _tree(model, max_depth),
        section("Set aside", _set_aside(model)),
        section(
            "Findings",
            (f"{styled('!', 'notice')} {styled(f['message'])}" for f in model["findings"]),
        ),
        section("Notes", map(styled, model["caveats"])),
        section("Warnings", map(styled, model["warnings"])),
    )


def _heading(model: ModelDocument) -> list[str]:
    parameters = model["trainable_parameters"]
    facts = [
        counted(len(model["layers"]), "layer"),
        "trainable parameters unknown"
        if parameters is None
        else counted(parameters, "trainable parameter"),
    ]
    origin = f"{model['format']}, {counted(model['op_count'], 'op')}"
    return [f"{styled(', '.join(facts), 'strong')}  {styled(f'({origin})', 'faint')}"]


def _tree(model: ModelDocument, max_depth: int | None) -> list[str]:
    shown = list(_shown_boxes(model["boxes"], max_depth))
    guides = tree_guides([depth for depth, _ in shown])
    rows = [_row(model, box, guide) for guide, (_, box) in zip(guides, shown, strict=True)]
    return table(rows, {_PARAMETER_COLUMN})


def _shown_boxes(boxes: list[Box], max_depth: int | None) -> Iterator[tuple[int, Box]]:
    """Each box with its depth. A repeat shows the inside of its first step, and no other."""
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    for index, box in enumerate(boxes):
        if box["kind"] != "aside":
            children[box["parent"]].append(index)
    pending = [(0, index) for index in reversed(children[None])]
    while pending:
        depth, index = pending.pop()
        yield depth, boxes[index]
        inside = children[index]
        if boxes[index]["kind"] == "repeat" and inside:
            inside = children[inside[0]] or inside[:1]
        if max_depth is None or depth + 1 < max_depth:
            pending += [(depth + 1, child) for child in reversed(inside)]


def _row(model: ModelDocument, box: Box, guide: str) -> list[Cell]:
    kind = box["kind"]
    sites = 1 if box["layer"] is None else model["layers"][box["layer"]]["site_count"]
    subtitle = f"{kind} {box['subtitle']}" if kind in ("input", "output") else box["subtitle"]
    return [
        Cell(box["title"], _TITLE_TONES.get(kind, "plain"), guide),
        Cell(subtitle.strip(), "plain" if kind == "layer" else "faint"),
        Cell(
            number(box["parameters"]) if box["parameters"] else "",
            "plain" if kind == "layer" else "faint",
        ),
        Cell(f"shared by {sites:,} sites" if sites > 1 else "", "accent"),
    ]


def _set_aside(model: ModelDocument) -> list[str]:
    parts = [
        f"{box['title']} {box['op_count']:,}"
        for box in model["boxes"]
        if box["kind"] == "aside" and box["parent"] is None
    ]
    return [styled(", ".join(parts), "faint")] if parts else []

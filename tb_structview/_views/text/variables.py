"""The variables, by scope, with their roles and sharing."""

import re
from collections import Counter, defaultdict
from typing import TypedDict

from tb_structview._analysis.results import Analysis, Layer
from tb_structview._graph import WEIGHT_ROLES, VariableRole, known_sum
from tb_structview._views.text.tables import Cell, number, paragraphs, styled, table, tree_guides
from tb_structview._wording import counted, shape_text

_COLUMNS = ("Variable", "Shape", "Dtype", "Role", "Size", "")
_SIZE_COLUMN = _COLUMNS.index("Size")


class VariableRow(TypedDict):
    name: str
    shape: list[int | None] | None
    dtype: str | None
    role: str
    size: int | None
    device: str
    partitions: int
    layers: list[str]
    sites: int
    slot_of: str | None


def variable_rows(analysis: Analysis) -> list[VariableRow]:
    users: defaultdict[int, list[Layer]] = defaultdict(list)
    for layer in analysis.layers:
        for index in layer.variables:
            users[index].append(layer)
    return [
        {
            "name": variable.name,
            "shape": None if variable.shape is None else list(variable.shape),
            "dtype": variable.dtype,
            "role": variable.role.value,
            "size": variable.size,
            "device": variable.device,
            "partitions": len(variable.ops),
            "layers": [layer.name for layer in users[index]],
            "sites": sum(layer.site_count for layer in users[index]),
            "slot_of": variable.slot_of,
        }
        for index, variable in enumerate(analysis.variables)
    ]


def variables_text(variables: list[VariableRow], list_slots: bool = False) -> str:
    if not variables:
        return "No variables."
    slot_counts = Counter(variable["slot_of"] for variable in variables)
    listed = {
        tuple(variable["name"].split("/")): variable
        for variable in variables
        if list_slots or variable["slot_of"] is None
    }
    entries = _outline(listed)
    guides = tree_guides([depth for depth, _, _ in entries])
    weights = _weight_sizes(listed)
    rows = [[Cell(title, "faint") for title in _COLUMNS]]
    for guide, (_, label, path) in zip(guides, entries, strict=True):
        if label.endswith("/"):
            total = Cell(number(known_sum(weights[path])) if path in weights else "", "strong")
            rows.append([Cell(label, "strong", guide), *[Cell("")] * 3, total, Cell("")])
        else:
            variable = listed[path]
            cells = _variable_cells(variable, slot_counts[variable["name"]])
            rows.append([Cell(label, indent=guide), *cells])
    return paragraphs(table(rows, {_SIZE_COLUMN}), _role_totals(variables))


def _outline(listed: dict[tuple[str, ...], VariableRow]) -> list[tuple[int, str, tuple[str, ...]]]:
    """The depth, label and path of each row. A scope that holds one thing is joined to it."""
    members: defaultdict[tuple[str, ...], dict[tuple[tuple[str, ...], bool], None]]
    members = defaultdict(dict)
    for path in sorted(listed, key=_natural_order):
        for length in range(1, len(path) + 1):
            members[path[: length - 1]][path[:length], length < len(path)] = None
    entries = []
    pending = [(0, 0, member) for member in reversed(members[()])]
    while pending:
        depth, start, (path, is_scope) = pending.pop()
        while is_scope and len(members[path]) == 1:
            ((path, is_scope),) = members[path]
        entries.append((depth, "/".join(path[start:]) + "/" * is_scope, path))
        if is_scope:
            pending += [(depth + 1, len(path), member) for member in reversed(members[path])]
    return entries


def _natural_order(path: tuple[str, ...]) -> list[str]:
    """layer_2 comes before layer_10."""
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), part) for part in path]


def _weight_sizes(
    listed: dict[tuple[str, ...], VariableRow],
) -> dict[tuple[str, ...], list[int | None]]:
    """The sizes of the trainable and frozen variables under each scope."""
    sizes = defaultdict(list)
    for path, variable in listed.items():
        if variable["role"] in WEIGHT_ROLES:
            for length in range(1, len(path)):
                sizes[path[:length]].append(variable["size"])
    return sizes


def _variable_cells(variable: VariableRow, slot_count: int) -> list[Cell]:
    notes = [
        f"shared by {variable['sites']:,} sites" if variable["sites"] > 1 else "",
        counted(variable["partitions"], "partition") if variable["partitions"] > 1 else "",
        counted(slot_count, "slot") if slot_count else "",
        variable["device"],
    ]
    shape = variable["shape"]
    return [
        Cell(shape_text(None if shape is None else tuple(shape))),
        Cell(variable["dtype"] or "unknown", "faint"),
        Cell(variable["role"], "plain" if variable["role"] == "trainable" else "faint"),
        Cell(number(variable["size"])),
        Cell(", ".join(filter(None, notes)), "accent" if variable["sites"] > 1 else "faint"),
    ]


def _role_totals(variables: list[VariableRow]) -> list[str]:
    lines = []
    for role in VariableRole:
        sizes = [variable["size"] for variable in variables if variable["role"] == role.value]
        if sizes:
            size = known_sum(sizes)
            total = "size unknown" if size is None else counted(size, "value")
            lines.append(
                f"{styled(role.value, 'strong')}: {counted(len(sizes), 'variable')}, {total}"
            )
    return lines

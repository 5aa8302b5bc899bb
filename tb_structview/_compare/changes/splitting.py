"""Splits an edit whose ops touch, but that its author would count as several."""

from collections import deque
from collections.abc import Hashable, Mapping

from tb_structview._compare.changes.edits import Edit
from tb_structview._compare.matching.alignment import Alignment
from tb_structview._compare.side import Side
from tb_structview._ops import OpKind

MAX_SKIP_OPS = 3  # The join, and at most a padding and a scale.
_JOINS = (OpKind.ADD, OpKind.ADD_MANY, OpKind.CONCAT)

_Node = tuple[int, int]  # 0 for A or 1 for B, and a node of that side.


def split(alignment: Alignment, edit: Edit) -> list[Edit]:
    cores = _by_layers(alignment, edit) or _by_skips(alignment, edit)
    return _grown(alignment, edit, cores) if cores else [edit]


def _by_layers(alignment: Alignment, edit: Edit) -> dict[_Node, Hashable]:
    """Layers that came, layers that went, and layers with another number of sites."""
    nodes = [(0, node) for node in edit.removed] + [(1, node) for node in edit.added]
    fates = {node: fate for node in nodes if (fate := _fate(alignment, *node)) is not None}
    kinds = set(fates.values())
    if (
        len(kinds) < 2
        or is_tying(alignment, edit)
        or (kinds == {"added", "removed"} and _is_swap(alignment, fates))
    ):
        return {}
    return fates


def is_tying(alignment: Alignment, edit: Edit) -> bool:
    """One layer made way for one more use of another, as a head does for `h @ transpose(table)`.

    Or the other way round.
    """
    a, b = alignment.a, alignment.b
    before = [a.layer_of[node] for node in edit.removed if a.is_anchor(node)]
    after = [b.layer_of[node] for node in edit.added if b.is_anchor(node)]
    if len(before) != 1 or len(after) != 1:
        return False
    is_one_kept = (before[0] in alignment.layer_pairs) != (after[0] in alignment.reverse_layers)
    return is_one_kept and not _matrices(a, before[0]).isdisjoint(_matrices(b, after[0]))


def _matrices(side: Side, layer: int) -> set[frozenset[int | None]]:
    """The lengths of each kernel or table, which a tied use may transpose."""
    shapes = (side.analysis.variables[index].shape or () for index in side.layer(layer).variables)
    return {frozenset(shape) for shape in shapes if len(shape) > 1}


def _fate(alignment: Alignment, index: int, node: int) -> Hashable:
    side = (alignment.a, alignment.b)[index]
    layer = side.layer_of.get(node)
    if layer is None:
        return None
    other = (alignment.layer_pairs, alignment.reverse_layers)[index].get(layer)
    if other is None:
        return ("removed", "added")[index]
    first, second = (other, layer) if index else (layer, other)
    counts = alignment.a.layer(first).site_count, alignment.b.layer(second).site_count
    return counts if counts[0] != counts[1] else None


def _is_swap(alignment: Alignment, fates: Mapping[_Node, Hashable]) -> bool:
    """Whether one thing took another's place: a scope for a scope, or top-level layers."""
    gone, new = (
        side.scopes_covering(side.layers(node for at, node in fates if at == index))
        for index, side in enumerate((alignment.a, alignment.b))
    )
    return len(gone) == len(new) == 1 or len(gone[0]) == len(new[0]) == 1


def _by_skips(alignment: Alignment, edit: Edit) -> dict[_Node, Hashable]:
    """The skip around one layer starts where the skip around the layer before it ends."""
    if bool(edit.added) == bool(edit.removed):
        return {}
    index, nodes = (1, edit.added) if edit.added else (0, edit.removed)
    side = (alignment.a, alignment.b)[index]
    joins = [node for node in nodes if side.kind(node) in _JOINS]
    if len(joins) < 2 or len(nodes) > MAX_SKIP_OPS * len(joins) or any(map(side.is_anchor, nodes)):
        return {}
    are_skips = all(skipped_layers(side, node) for node in joins)
    return {(index, node): node for node in joins} if are_skips else {}


def _grown(alignment: Alignment, edit: Edit, cores: dict[_Node, Hashable]) -> list[Edit]:
    """Gives each of the edit's other nodes to the nearest core, so that no two parts share one."""
    parts = {owner: Edit(edit.aspect) for owner in cores.values()}
    readers: dict[int, Edit] = {}
    for index, (side, nodes) in enumerate(((alignment.a, edit.removed), (alignment.b, edit.added))):
        owners = {node: parts[owner] for (at, node), owner in cores.items() if at == index}
        unowned, pending = set(nodes) - owners.keys(), deque(owners)
        while pending:
            node = pending.popleft()
            for _, other in side.form.operands[node] + side.form.users[node]:
                if other in unowned:
                    unowned.remove(other)
                    owners[other] = owners[node]
                    pending.append(other)
        for node in nodes:
            # Ops that touch no core on their side have made way for the other side's first.
            part = owners.get(node) or next(iter(owners.values() or parts.values()))
            (part.added if index else part.removed).append(node)
            for _, user in side.form.users[node]:
                readers.setdefault(alignment.reverse.get(user, -1) if index else user, part)
    for node, fields in edit.paired.items():
        readers.get(node, next(iter(parts.values()))).paired[node] = fields
    return list(parts.values())


def skipped_layers(side: Side, node: int) -> list[int]:
    """If the node joins a value with another that is made from it: the layers in between."""
    sources = sorted({source for _, source in side.form.operands[node]})
    if side.kind(node) not in _JOINS or len(sources) != 2:
        return []
    start, end = sources
    between = {start}
    for at in sorted(_ancestors_after(side, end, start)):
        if any(source in between for _, source in side.form.operands[at]):
            between.add(at)
    return side.layers(at for at in between - {start} if side.is_anchor(at))


def _ancestors_after(side: Side, end: int, start: int) -> set[int]:
    """Nodes are in flow order, so nothing before `start` is made from it."""
    found, pending = {end}, [end]
    while pending:
        for _, source in side.form.operands[pending.pop()]:
            if start < source < end and source not in found:
                found.add(source)
                pending.append(source)
    return found

"""Lines up the variables of two graphs."""

from tb_structview._analysis.results import Analysis
from tb_structview._graph import shapes_agree
from tb_structview._views.documents import PairedVariable


def paired_variables(a: Analysis, b: Analysis, matched: dict[int, int]) -> list[PairedVariable]:
    """Weights are paired by the comparison, slots through their weights, and the rest by name."""
    taken = set(matched.values())
    renamed = {a.variables[mine].name: b.variables[theirs].name for mine, theirs in matched.items()}
    weights_a = {index for layer in a.layers for index in layer.variables}
    taken.update(index for layer in b.layers for index in layer.variables)
    free: dict[tuple[bool, str], list[int]] = {}
    for index, variable in enumerate(b.variables):
        if index not in taken:
            free.setdefault(
                (variable.slot_of is None, variable.slot_of or variable.name), []
            ).append(index)
    rows: list[PairedVariable] = []
    for index, variable in enumerate(a.variables):
        partner = matched.get(index)
        if partner is None and index not in weights_a:
            name = variable.name if variable.slot_of is None else renamed.get(variable.slot_of, "")
            candidates = free.get((variable.slot_of is None, name))
            partner = candidates.pop(0) if candidates else None
        if partner is None:
            rows.append({"a": index, "b": None, "status": "removed"})
        else:
            other = b.variables[partner]
            is_same = variable.dtype == other.dtype and shapes_agree(variable.shape, other.shape)
            rows.append({"a": index, "b": partner, "status": "same" if is_same else "changed"})
    added = set(range(len(b.variables))) - {row["b"] for row in rows}
    return rows + [{"a": None, "b": index, "status": "added"} for index in sorted(added)]

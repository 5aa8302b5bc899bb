"""Finds a model's dropouts, and says how two models' differ."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tb_structview._analysis.literals import numbers
from tb_structview._analysis.results import Analysis
from tb_structview._compare.changes.words.names import name_list
from tb_structview._compare.results import Change
from tb_structview._names import parent_scope
from tb_structview._ops import NOISE, OpKind

_RATE_DIGITS = 6  # A float32 constant is not the number that its author wrote.


class Dropout(NamedTuple):
    name: str  # Of its module or layer.
    rate: float


def find_dropouts(analysis: Analysis) -> list[Dropout]:
    """An op with a rate, or noise that is compared with one, as TensorFlow writes it."""
    graph, flow, found = analysis.graph, analysis.flow, []
    for op in analysis.model.ops:
        scope, rate = parent_scope(graph.names[op]), None
        if flow.kinds[op] in (OpKind.DROPOUT, OpKind.ATTENTION, OpKind.CELL):
            rate = graph.dialect.settings(graph, op).get("rate")
        elif flow.kinds[op] is OpKind.GREATER_EQUAL and len(flow.inputs[op]) == 2:
            noise, threshold = flow.inputs[op]
            if _is_noise(analysis, noise) and (values := numbers(graph, flow, threshold)):
                scope, rate = parent_scope(scope) or scope, values[0]  # The function has a scope.
        if isinstance(rate, float) and rate > 0:
            name = (scope or graph.names[op]).replace("/", graph.dialect.scope_separator)
            found.append(Dropout(name, round(rate, _RATE_DIGITS)))
    return found


def _is_noise(analysis: Analysis, op: int, depth: int = 2) -> bool:
    """Uniform noise is scaled and shifted to its range before it is used."""
    flow = analysis.flow
    if flow.kinds[op] in (OpKind.ADD, OpKind.MUL) and depth:
        return any(_is_noise(analysis, source, depth - 1) for source in flow.inputs[op])
    return flow.kinds[op] in NOISE


def rate_changes(before: Sequence[Dropout], after: Sequence[Dropout]) -> list[Change]:
    """Pairs them by order, since automatic names change from one build to the next."""
    names: dict[tuple[float, float], list[str]] = defaultdict(list)
    for old, new in zip(before, after, strict=True):
        if old.rate != new.rate:
            names[old.rate, new.rate].append(new.name)
    return [
        Change("model", "changed", f"{name_list(names[old, new])}: dropout {old:g} → {new:g}")
        for old, new in names
    ]


def dropout_changes(before: Sequence[Dropout], after: Sequence[Dropout]) -> list[Change]:
    if len(before) == len(after):
        return rate_changes(before, after)
    changes = []
    for kind, mine, theirs in ("removed", before, after), ("added", after, before):
        extra = list(mine)
        for other in sorted(theirs, key=lambda dropout: dropout not in mine):
            alike = [dropout for dropout in extra if dropout.rate == other.rate]
            if alike:
                extra.remove(other if other in alike else alike[0])
        for rate in dict.fromkeys(dropout.rate for dropout in extra):
            names = [dropout.name for dropout in extra if dropout.rate == rate]
            changes.append(Change("model", kind, f"{name_list(names)}: dropout {rate:g} {kind}"))
    return changes

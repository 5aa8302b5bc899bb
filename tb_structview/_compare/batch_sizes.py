"""Recognises one model that was traced at two batch sizes, where that left marks in its constants.

A fingerprint has to mask the batch size in one graph alone, so it misses some places. With both
graphs at hand, a length is the batch's if it is 16 in the one and 32 in the other.
"""

from dataclasses import replace

from tb_structview._analysis.results import Analysis
from tb_structview._compare.canonical.fingerprint import is_isomorphism
from tb_structview._compare.canonical.form import CanonicalForm, build_form
from tb_structview._compare.canonical.literals import Literal
from tb_structview._compare.canonical.ordering import order_nodes
from tb_structview._ops import OpKind


def differ_only_in_batch(
    a: Analysis, b: Analysis, batch_a: int | None, batch_b: int | None
) -> bool:
    """An open batch is taken to have the other side's size."""
    first, second = batch_a or batch_b, batch_b or batch_a
    if batch_a == batch_b or not first or not second:
        return False
    forms = [_without_constants(build_form(*side)) for side in ((a, first), (b, second))]
    if len(forms[0]) != len(forms[1]):
        return False
    orders = (
        order_nodes(form, side.graph.names).nodes for form, side in zip(forms, (a, b), strict=True)
    )
    pairs = dict(zip(*orders, strict=True))
    return is_isomorphism(forms[0], forms[1], pairs) and all(
        _agree(mine, theirs, (first, second), a.flow.kinds[forms[0].ops[node]] is OpKind.RESHAPE)
        and (repr(mine) == repr(theirs) or not _tiles_data(a, forms[0].ops[node]))
        for node, other in pairs.items()
        for (_, mine), (_, theirs) in zip(
            forms[0].labels[node].constants, forms[1].labels[other].constants, strict=True
        )
    )


def _tiles_data(analysis: Analysis, op: int) -> bool:
    """Data has its batch already, so tiling it 16 or 32 times is a choice."""
    return analysis.flow.kinds[op] is OpKind.TILE and op in analysis.model.varying


def _without_constants(form: CanonicalForm) -> CanonicalForm:
    """Keys say only which operands are constant. The labels keep their values."""
    keys = [
        ascii((label.type, label.attributes, [slot for slot, _ in label.constants], label.shapes))
        for label in form.labels
    ]
    return replace(form, keys=keys)


def _agree(mine: Literal, theirs: Literal, batches: tuple[int, int], is_reshape: bool) -> bool:
    """Whether two constants differ at most in their first length, or a shape's first entry."""

    def lengths_agree(x: tuple[object, ...], y: tuple[object, ...]) -> bool:
        if not (x and y and isinstance(x[0], int) and isinstance(y[0], int)):
            return x == y
        # A reshape may fold other axes into the batch.
        factor = max(1, x[0] // batches[0]) if is_reshape else 1
        scaled = factor * batches[0], factor * batches[1]
        return x[1:] == y[1:] and (x[0] == y[0] or (x[0], y[0]) == scaled)

    pending, seen = [(mine, theirs)], {(id(mine), id(theirs))}
    for x, y in pending:
        if repr(x) == repr(y):
            continue
        if (x.dtype, x.recipe, len(x.parts)) != (y.dtype, y.recipe, len(y.parts)):
            return False
        if x.parts:
            parts = [
                pair
                for pair in zip(x.parts, y.parts, strict=True)
                if tuple(map(id, pair)) not in seen
            ]
            seen.update((id(p), id(q)) for p, q in parts)
            pending += parts
        elif x.values is None or y.values is None:
            return False
        elif "int" in x.dtype and x.shape == y.shape and len(x.shape) == 1:
            if not lengths_agree(x.elements() or x.values, y.elements() or y.values):
                return False
        elif repr(x.values) != repr(y.values) or not lengths_agree(x.shape, y.shape):
            return False
        elif len(x.shape) == 1:
            return False  # A vector's length is as likely to be a width.
    return True

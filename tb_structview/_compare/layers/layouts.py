"""Follows the axes of a model's inputs through its reshapes and transposes.

Channels first and channels last are then one model, while a softmax over time is not one over
features. Each axis of a tensor is a list of parts, and a part knows which input axes it came from:
reshaping (batch, time, 16) to (batch, time, 2, 8) gives two parts with the labels of the 16.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple, TypeAlias

from tb_structview._graph import Shape

Labels: TypeAlias = frozenset[int]

FEATURES: Labels = frozenset({-1})  # Of an axis that a layer made from none, as a lookup does.
_OPEN = 7919  # Stands for a length that is not fixed. A prime, so that it survives products.


class Part(NamedTuple):
    labels: Labels | None  # None where they could not be followed.
    size: int
    stride: int = 1  # Within the axis that it was cut from.
    mark: str = ""  # Tells apart the two sequences of attention, whose labels are equal.


Axis: TypeAlias = tuple[Part, ...]  # Empty if its length is 1.
Layout: TypeAlias = tuple[Axis, ...]


def new_axis(labels: Labels | None, length: int | None) -> Axis:
    return () if length == 1 else (Part(labels, length or _OPEN),)


def unlabelled(shape: Shape | None) -> Layout | None:
    return None if shape is None else tuple(new_axis(None, length) for length in shape)


def labels_of(*axes: Axis) -> Labels | None:
    parts = [part.labels for axis in axes for part in axis]
    return None if None in parts else frozenset().union(*filter(None, parts))


def length_of(*axes: Axis) -> int | None:
    size = _size(axes)
    return size if size % _OPEN else None


def labels_at(layout: Layout | None, *axes: int) -> Labels | None:
    return None if layout is None else labels_of(*(layout[axis] for axis in axes))


def length_at(layout: Layout | None, *axes: int) -> int | None:
    return None if layout is None else length_of(*(layout[axis] for axis in axes))


def split_parts(layout: Layout | None, *axes: int) -> frozenset[Part]:
    """The parts in these axes that were cut from an input axis whose rest lies elsewhere."""
    if not layout:
        return frozenset()
    chosen = {axis % len(layout) for axis in axes}
    rest = labels_of(*(axis for index, axis in enumerate(layout) if index not in chosen))
    parts = (part for axis in chosen for part in layout[axis])
    return frozenset(part for part in parts if rest and part.labels and rest & part.labels)


def _size(axes: Iterable[Axis]) -> int:
    return math.prod(part.size for axis in axes for part in axis)


def resized(axis: Axis, length: int | None) -> Axis:
    """What a layer makes of an axis keeps its labels."""
    return new_axis(labels_of(axis) if axis else FEATURES, length)


def marked(axis: Axis, mark: str) -> Axis:
    return tuple(part._replace(mark=mark) for part in axis)


def replaced(layout: Layout, index: int, *axes: Axis) -> Layout:
    index %= len(layout)
    return (*layout[:index], *axes, *layout[index + 1 :])


def reshaped(layout: Layout | None, shape: Shape | None) -> Layout | None:
    lengths = None if layout is None or shape is None else _lengths(layout, shape)
    if layout is None or lengths is None:
        return unlabelled(shape)
    pending = [part for axis in reversed(layout) for part in reversed(axis)]
    result = []
    for length in lengths:
        axis = []
        while length > 1:
            part = pending.pop()
            if length % part.size == 0:
                axis.append(part)
                length //= part.size
            elif part.size % length == 0:
                rest = part.size // length
                axis.append(part._replace(size=length, stride=part.stride * rest))
                pending.append(part._replace(size=rest))
                length = 1
            else:  # The cut falls inside neither part, so their elements are mixed.
                other = pending.pop()
                pending.append(Part(labels_of((part, other)), part.size * other.size))
        result.append(tuple(axis))
    return tuple(result)


def _lengths(layout: Layout, shape: Shape) -> list[int] | None:
    total, known = _size(layout), math.prod(length or 1 for length in shape)
    open_parts = [part.size for axis in layout for part in axis if part.size % _OPEN == 0]
    if shape.count(None) == 1:
        open_parts = [total // known]
    elif shape == (None, None) and layout:  # How a product over the last axis is prepared.
        open_parts = [_size(layout[:-1]), _size(layout[-1:])]
    if shape.count(None) not in (0, len(open_parts)):
        return None
    rest = iter(open_parts)
    lengths = [next(rest) if length is None else length for length in shape]
    return lengths if math.prod(lengths) == total else None


def shuffled_axis(layout: Layout) -> int | None:
    """The first axis whose own parts are out of order, as after a shuffle of channels."""
    for index, axis in enumerate(layout):
        for outer, inner in pairwise(axis):
            if outer.labels and outer.labels == inner.labels and outer.stride < inner.stride:
                return index
    return None


def broadcast(layouts: Sequence[Layout | None], shape: Shape | None) -> Layout | None:
    """Of a result that is computed element by element from tensors of these layouts."""
    if None in layouts:
        return unlabelled(shape)
    columns = zip_longest(*(reversed(layout or ()) for layout in layouts), fillvalue=())
    axes = [_joined(column) for column in columns][::-1]
    if shape is None or len(shape) < len(axes):
        return tuple(axes)
    axes = [*[()] * (len(shape) - len(axes)), *axes]
    return tuple(axis or new_axis(frozenset(), n) for axis, n in zip(axes, shape, strict=True))


def are_crossed(layouts: Sequence[Layout | None]) -> bool | None:
    """Whether broadcasting puts one input axis in two places, as in `h / h.sum(1)`."""
    if any(layout is None or labels_of(*layout) is None for layout in layouts):
        return None
    places: list[dict[int, set[int]]] = [defaultdict(set) for _ in layouts]
    for own, layout in zip(places, layouts, strict=True):
        for place, axis in enumerate(reversed(layout or ())):
            for label in labels_of(axis) or ():
                own[label].add(place)
    return any(
        first[label].isdisjoint(second[label])
        for first, second in pairwise(places)
        for label in first.keys() & second.keys()
    )


def _joined(axes: Sequence[Axis]) -> Axis:
    present = [axis for axis in axes if axis]
    if len({labels_of(axis) for axis in present}) <= 1:
        return present[0] if present else ()
    return new_axis(labels_of(*present), max(_size([axis]) for axis in present))


def contracted(
    equation: str, layouts: Sequence[Layout]
) -> tuple[list[dict[str, Axis]], list[str], list[str]]:
    """Reads an einsum: each operand's axes by letter, the summed letters, and the result's."""
    terms, result = equation.replace(" ", "").split("->")
    operands, longest = [], 0
    for term, layout in zip(terms.split(","), layouts, strict=True):
        count = len(layout) - len(term.replace("...", ""))
        letters = _spelled(term, count)
        operands.append(dict(zip(letters, layout, strict=True)))
        longest = max(longest, count)
    kept = _spelled(result, longest)
    summed = [
        letter for letter in dict.fromkeys(k for own in operands for k in own) if letter not in kept
    ]
    return operands, summed, kept


def _spelled(term: str, count: int) -> list[str]:
    before, dots, after = term.partition("...")
    return [*before, *(str(place) for place in range(-count, 0) if dots), *after]

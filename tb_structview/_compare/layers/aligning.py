"""Pairs the steps of two models. A poor pairing can word a slip badly, but cannot hide one."""

import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from tb_structview._compare.layers.steps import Step, StepKind, in_order, readers_of
from tb_structview._layer_specs import LayerKind

# SequenceMatcher is quadratic in equal items. Past this many steps, they are paired in order.
_MAX_ALIGNED_STEPS = 1500
_FAMILIES = {StepKind.SOFTMAX: StepKind.FUNCTION, StepKind.REDUCE: StepKind.POOL}
_FAMILIES |= dict.fromkeys((StepKind.MULTIPLY, StepKind.COMBINE), StepKind.ADD)


def kind_key(step: Step) -> Hashable:
    return step.kind.value, step.spec and step.spec.kind.value


def size_key(step: Step) -> Hashable:
    """Only what every kind of file tells."""
    return kind_key(step), step.word.lower(), step.spec and step.spec.units


def _bias_key(step: Step) -> Hashable:
    """An adapter's second layer is as wide as the layer that it adapts, and has no bias."""
    return size_key(step), step.settings.get("bias")


def _full_key(step: Step) -> Hashable:
    window = step.spec and (
        step.spec.variant,
        step.spec.kernel,
        step.spec.stride,
        step.spec.dilation,
    )
    return size_key(step), window, step.settings.get("taking"), step.settings.get("bias")


def _family_key(step: Step) -> Hashable:
    is_norm = step.is_layer(LayerKind.NORMALIZATION)
    return _FAMILIES.get(step.kind, step.kind), is_norm


def signatures(results: list[Step]) -> dict[Step, tuple[int, ...]]:
    """Sums up what lies before and after each step, so that equal graphs are listed alike."""
    steps = in_order(results)
    readers, depths = readers_of(steps), dict[Step, int]()
    for step in steps:
        depths[step] = 1 + max((depths[source] for source in step.inputs), default=0)
    columns = []
    for key in (size_key, _full_key):
        before: dict[Step, int] = {}
        for step in steps:
            sources = [before[source] for source in step.inputs]
            own = zlib.crc32(ascii(key(step)).encode())
            before[step] = hash((own, *(sorted(sources) if step.commutes else sources)))
        after: dict[Step, int] = {}
        for step in reversed(steps):
            uses = (
                hash((after[r], 0 if r.commutes else r.inputs.index(step))) for r in readers[step]
            )
            after[step] = hash((before[step], *sorted(uses)))
        columns += [before, after]
    return {step: (-depths[step], *(column[step] for column in columns)) for step in steps}


def listed_alike(results: list[Step]) -> list[Step]:
    """Every step after its inputs, in an order that does not depend on the file's."""
    signature = signatures(results)
    for step in signature:
        if step.commutes:
            step.inputs = sorted(step.inputs, key=signature.__getitem__)
    return in_order(sorted(results, key=signature.__getitem__))


def align(a: list[Step], b: list[Step]) -> dict[Step, Step]:
    keys = (kind_key,) if list(map(kind_key, a)) == list(map(kind_key, b)) else ()
    return dict(_paired(a, b, keys or (_bias_key, size_key, kind_key, _family_key)))


def _paired(
    a: list[Step], b: list[Step], keys: Sequence[Callable[[Step], Hashable]]
) -> Iterator[tuple[Step, Step]]:
    """By the first key, and what lies between those pairs by the next."""
    if not (a and b and keys):
        return
    last = (0, 0)
    for first, second in (
        *_common(*([keys[0](s) for s in side] for side in (a, b))),
        (len(a), len(b)),
    ):
        yield from _paired(a[last[0] : first], b[last[1] : second], keys[1:])
        if first < len(a):
            yield a[first], b[second]
        last = (first + 1, second + 1)


def _common(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    shorter = min(len(a), len(b))
    head = next((i for i in range(shorter) if a[i] != b[i]), shorter)
    tail = next((i for i in range(shorter - head) if a[-1 - i] != b[-1 - i]), shorter - head)
    yield from ((index, index) for index in range(head))
    first, second = a[head : len(a) - tail], b[head : len(b) - tail]
    if max(len(first), len(second)) > _MAX_ALIGNED_STEPS:
        pairs = enumerate(zip(first, second, strict=False), start=head)
        yield from ((index, index) for index, (mine, theirs) in pairs if mine == theirs)
    else:
        for i, j, size in SequenceMatcher(
            None, first, second, autojunk=False
        ).get_matching_blocks():
            yield from ((head + i + offset, head + j + offset) for offset in range(size))
    yield from ((len(a) - back, len(b) - back) for back in range(tail, 0, -1))

"""What went wrong in training, and in which layer. Each rule would rather miss than accuse."""

import math
from collections.abc import Sequence
from itertools import takewhile
from statistics import median
from typing import Literal, NamedTuple

from tb_structview._graph import VariableRole
from tb_structview._layer_specs import LayerKind
from tb_structview._results.histograms import Histogram, LayerFacts, Quantity
from tb_structview._results.logdir import Results
from tb_structview._results.metrics import words_of
from tb_structview._wording import listed

# Embeddings start near 1 in PyTorch and norms' scales at 1, fifty times a healthy kernel.
_KERNEL_KINDS = (LayerKind.DENSE, LayerKind.CONVOLUTION, LayerKind.RECURRENT, LayerKind.ATTENTION)
_NEIGHBOURS_EACH_SIDE = 2
_LARGE_RATIO = 10
# The factor by which a kernel scales its input. Glorot and He give at most 1.4. This spares a
# layer that is large only because it has few inputs, or because its neighbours start at zero.
_LARGE_GAIN = 4
# Each sigmoid layer costs a factor of 5 to 10, so this takes four of them.
_VANISHING_RATIO = 1000
_NEXT_RATIO = 50  # For the second layer, which is one such factor nearer the loss.


class TrainingFinding(NamedTuple):
    kind: Literal["not-finite", "large-weights", "vanishing-gradients"]
    message: str
    layers: tuple[str, ...]
    step: int  # The first that shows it.


def training_findings(
    layers: Sequence[LayerFacts], histograms: Sequence[Histogram], results: Results
) -> list[TrainingFinding]:
    found = [
        _not_finite_layers(layers, histograms) or _not_finite_loss(results),
        *_large_weights(layers, _kernels(layers, histograms, "weights")),
        _vanishing_gradients(layers, histograms),
    ]
    return sorted(filter(None, found), key=lambda finding: finding.step)


def _lasting_since(steps: Sequence[int], holds: Sequence[bool]) -> int | None:
    """The step from which something holds to the end."""
    length = len(list(takewhile(bool, reversed(holds))))
    return steps[-length] if length else None


def _not_finite_layers(
    layers: Sequence[LayerFacts], histograms: Sequence[Histogram]
) -> TrainingFinding | None:
    starts = []
    for subject, _, points in histograms:
        broken = [not point.is_finite for point in points.values()]
        step = _lasting_since(list(points), broken)
        if step is None:
            continue
        trained = subject.variable and subject.variable.role is VariableRole.TRAINABLE
        # Mixed precision overflows a gradient now and then, and a mask is -inf all along.
        if subject.quantity == "gradients":
            if broken[-2:] == [True, True]:
                starts.append((step, subject))
        elif trained or not broken[0]:
            starts.append((step, subject))
    if not starts:
        return None
    first = min(step for step, _ in starts)
    earliest = [subject for step, subject in starts if step == first]
    quantity = max(subject.quantity for subject in earliest)  # Weights, where they are among them.
    names = tuple(dict.fromkeys(layers[s.layer].name for s in earliest if s.quantity == quantity))
    message = f"{listed(names)}: {quantity} are not finite from step {first:,}"
    return TrainingFinding("not-finite", message, names, first)


def _not_finite_loss(results: Results) -> TrainingFinding | None:
    starts = [
        (_lasting_since(series.steps, [not math.isfinite(v) for v in series.values]) or 0, key)
        for key, (_, _, series) in results.metrics.items()
        if not math.isfinite(series.values[-1]) and "loss" in words_of(key)
        if len(series.values) == 1 or any(map(math.isfinite, series.values)) or _all_nan(results)
    ]
    if not starts:
        return None
    step, key = min(starts)
    return TrainingFinding("not-finite", f"{key} is not finite from step {step:,}", (), step)


def _all_nan(results: Results) -> bool:
    """One loss that is never finite beside a sound one is a term with no examples, not a fault."""
    losses = [tagged for key, tagged in results.metrics.items() if "loss" in words_of(key)]
    return not any(math.isfinite(loss.series.values[-1]) for loss in losses)


def _kernels(
    layers: Sequence[LayerFacts], histograms: Sequence[Histogram], quantity: Quantity
) -> list[Histogram]:
    """One histogram for each layer that multiplies by a matrix, from the inputs to the outputs."""
    kernels: dict[int, Histogram] = {}
    for histogram in histograms:
        logged, layer, variable = histogram.subject
        if logged != quantity or variable is None or layers[layer].kind not in _KERNEL_KINDS:
            continue
        if len(variable.shape) > 1 if variable.shape else "bias" not in variable.name:
            kernels.setdefault(layer, histogram)
    return [kernels[layer] for layer in sorted(kernels, key=lambda layer: layers[layer].depth)]


def _large_weights(layers: Sequence[LayerFacts], kernels: list[Histogram]) -> list[TrainingFinding]:
    found = []
    for place, kernel in enumerate(kernels):
        start = max(0, place - _NEIGHBOURS_EACH_SIDE)
        neighbours = kernels[start:place] + kernels[place + 1 : place + 1 + _NEIGHBOURS_EACH_SIDE]
        steps = [step for step, point in kernel.points.items() if point.is_finite]
        ratios = [_excess(kernel, neighbours, step) for step in steps]
        large = [ratio >= _LARGE_RATIO for ratio in ratios]
        step = steps[0] if large and large[0] else _lasting_since(steps, large)
        if step is not None:
            name = layers[kernel.subject.layer].name
            times = _rounded(ratios[steps.index(step)])
            message = f"{name}: weights are {times}× as large as its neighbours' at step {step:,}"
            found.append(TrainingFinding("large-weights", message, (name,), step))
    return found


def _excess(kernel: Histogram, neighbours: list[Histogram], step: int) -> float:
    """How many times its neighbours' size a kernel is; zero if it is small enough in itself."""
    point, variable = kernel.points[step], kernel.subject.variable
    # Layouts differ, so this takes the fewest inputs that any layout would give.
    if variable and variable.size and variable.shape:
        inputs = variable.size / max(filter(None, variable.shape))
    else:
        inputs = math.sqrt(point.elements)
    if point.size * math.sqrt(inputs) < _LARGE_GAIN:
        return 0.0
    others = [other.points.get(step) for other in neighbours]
    sizes = [other.size for other in others if other and other.is_finite and other.size]
    return point.size / median(sizes) if sizes else 0.0


def _vanishing_gradients(
    layers: Sequence[LayerFacts], histograms: Sequence[Histogram]
) -> TrainingFinding | None:
    """All the first layers' gradients end far under the last's, and those just after are small too.

    One small gradient is no fault. Queries and keys have one, but their values do not. The first
    half of a new adapter has one, but its second half does not.
    """
    kernels = _kernels(layers, histograms, "gradients")
    depths = sorted({layers[kernel.subject.layer].depth for kernel in kernels})
    if len(depths) < 2:
        return None
    last = kernels[-1]
    first, second = ([k for k in kernels if layers[k.subject.layer].depth == d] for d in depths[:2])
    if len(first) < sum(each.depth == depths[0] and each.kind in _KERNEL_KINDS for each in layers):
        return None  # The signal may pass through one that is frozen, as it does beside an adapter.
    first += [  # Embeddings and norms before the first kernel.
        each
        for each in histograms
        if each.subject.quantity == "gradients" and layers[each.subject.layer].depth < depths[0]
    ]

    def share(kernel: Histogram, step: int, by_norm: bool = False) -> float:
        """Of the last layer's gradient."""
        point, reference = kernel.points.get(step), last.points[step]
        if point is None or not point.is_finite or not 0 < reference.size < math.inf:
            return math.inf
        # A wide layer spreads a healthy gradient over many elements.
        width = math.sqrt(point.elements / max(reference.elements, 1)) if by_norm else 1.0
        return point.size * max(width, 1.0) / reference.size

    def has_vanished(step: int) -> bool:
        largest = max(share(each, step, by_norm=True) for each in first)
        following = max(share(each, step) for each in second)
        return largest == 0 or (largest * _VANISHING_RATIO < 1 and following * _NEXT_RATIO < 1)

    steps = [step for step in last.points if step in kernels[0].points]
    step = _lasting_since(steps, list(map(has_vanished, steps)))
    # One step proves nothing: a layer that starts at zero blocks the first gradient.
    if step is None or step == steps[-1]:
        return None
    vanished = takewhile(lambda kernel: share(kernel, steps[-1]) * _VANISHING_RATIO < 1, kernels)
    names = tuple(layers[kernel.subject.layer].name for kernel in vanished)
    head = layers[last.subject.layer].name
    message = (
        f"{listed(names, 2)}: gradients vanish from step {step:,}, "
        f"to under 1/{_VANISHING_RATIO:,} of those of {head}"
    )
    return TrainingFinding("vanishing-gradients", message, names, step)


def _rounded(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):,.0f}" if ratio < 1e6 else f"{ratio:.0e}"

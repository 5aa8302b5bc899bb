"""Ties each histogram to the layer whose weights, gradients or activations it shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from tb_structview._analysis.results import Analysis, Role, Variable
from tb_structview._layer_specs import LayerKind
from tb_structview._results.logdir import Tagged
from tb_structview._results.logged import Statistics, statistics_of

Quantity: TypeAlias = Literal["weights", "gradients", "activations"]

_QUANTITY_WORDS: dict[str, Quantity] = {
    **dict.fromkeys(("grad", "grads", "gradient", "gradients"), "gradients"),
    **dict.fromkeys(("activation", "activations", "act", "acts"), "activations"),
    **dict.fromkeys(("out", "output", "outputs"), "activations"),
}
_FILLERS = re.compile("hist(ograms?)?|summaries|weights|param(eter)?s?|values|data", re.I)
# What writers make of "kernel:0", and "_grad" after it.
_ENDING = re.compile(r"(.+?)(?:_[0-9])?(?:_(grad|out))?")
_CELL_SCOPE = re.compile(r"/\w+_cell(?:_[0-9]+)?/")


class LayerFacts(NamedTuple):
    name: str
    kind: LayerKind
    depth: int


class Subject(NamedTuple):
    quantity: Quantity
    layer: int
    variable: Variable | None  # None for activations.


class Histogram(NamedTuple):
    subject: Subject
    logged: Tagged
    points: dict[int, Statistics]  # By step, in order.


class LayerIndex:
    """The little of an analysis that histograms need, so that a sweep can keep one for each run."""

    def __init__(self, analysis: Analysis) -> None:
        self.layers = [
            LayerFacts(
                layer.name,
                layer.spec.kind,
                min((analysis.sites[site].depth for site in layer.sites), default=0),
            )
            for layer in analysis.layers
        ]
        # A weight that is tied between layers goes to the first of them.
        owners = {
            variable: index
            for index, layer in reversed(list(enumerate(analysis.layers)))
            for variable in layer.variables
        }
        self._weights = [
            Subject("weights", layer, analysis.variables[variable])
            for variable, layer in owners.items()
        ]
        self._by_graph = dict(_summary_ops(analysis, owners))

    def join(self, histograms: list[Tagged]) -> list[Histogram]:
        """In the layers' order. A histogram that names no layer, or not clearly, is left out."""
        if not histograms:
            return []
        variables = _by_ending((s.variable.name, s) for s in self._weights if s.variable)
        layers = _by_ending(
            (layer.name, Subject("activations", index, None))
            for index, layer in enumerate(self.layers)
        )
        joined = []
        claims: defaultdict[tuple[Subject, str], list[tuple[int, Histogram]]] = defaultdict(list)
        for logged in histograms:
            points = dict(zip(logged.series.steps, statistics_of(logged.series), strict=True))
            if subject := self._by_graph.get(logged.tag):
                joined.append(Histogram(subject, logged, points))
            elif match := _by_name(logged.tag, variables) or _by_name(logged.tag, layers, True):
                subject, unexplained = match
                size = subject.variable and subject.variable.size
                if not (unexplained and size and next(iter(points.values())).elements > size):
                    histogram = Histogram(subject, logged, points)
                    claims[subject, logged.folder].append((unexplained, histogram))
        for rivals in claims.values():
            # fc.bias wins over ema.fc.bias. Of critic.fc.bias and actor.fc.bias neither does.
            fewest = min(unexplained for unexplained, _ in rivals)
            best = [histogram for unexplained, histogram in rivals if unexplained == fewest]
            if len(best) == 1 or fewest == 0:
                joined += best
        return sorted(joined, key=lambda histogram: histogram.subject.layer)


def _summary_ops(analysis: Analysis, owners: dict[int, int]) -> Iterator[tuple[str, Subject]]:
    """In TF1 a summary is an op of the graph that takes its tag and the tensor to log."""
    flow, roles = analysis.flow, analysis.roles

    def weight(op: int, quantity: Quantity) -> Subject | None:
        variable = analysis.variable_of.get(op, -1)
        if variable not in owners:
            return None
        return Subject(quantity, owners[variable], analysis.variables[variable])

    def subject_of(op: int) -> Subject | None:
        if op in analysis.variable_of:
            return weight(op, "weights")
        if roles[op] is Role.GRADIENT:
            updates = [user for user in flow.consumers[op] if roles[user] is Role.OPTIMIZER]
            found = {weight(source, "gradients") for u in updates for source in flow.inputs[u]}
            found.discard(None)
            return found.pop() if len(found) == 1 else None
        if op in analysis.model.varying:
            last_trip = flow.feeders[op][len(flow.inputs[op]) :]  # What a loop's exit hands on.
            if (site := analysis.site_of.get(last_trip[0] if last_trip else op)) is not None:
                return Subject("activations", analysis.sites[site].layer, None)
        return None

    if Role.SUMMARY not in roles:
        return
    for op, role in enumerate(roles):
        if role is Role.SUMMARY and len(flow.inputs[op]) == 2:
            tag = analysis.graph.details.constant(flow.inputs[op][0])
            if tag and tag.values and (subject := subject_of(flow.inputs[op][1])):
                yield str(tag.values[0]), subject


_Names: TypeAlias = dict[tuple[str, ...], Subject | None]  # None where a name fits several.


def _parts(name: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"[/.]", re.sub(r":[0-9]+", "", name))))


def _by_ending(named: Iterable[tuple[str, Subject]]) -> _Names:
    """Whole names, and their endings of two parts or more: Keras leaves out outer models' names."""
    whole = {_parts(name): subject for name, subject in named}
    endings: _Names = {}
    for parts, subject in whole.items():
        for start in range(1, len(parts) - 1):
            if not parts[start].isdigit():
                endings[parts[start:]] = None if parts[start:] in endings else subject
    return endings | whole


def _by_name(tag: str, names: _Names, is_layer: bool = False) -> tuple[Subject, int] | None:
    """The longest run of the tag's parts that is a name, and how many other parts mean nothing."""
    # Keras logs `lstm/lstm_cell/kernel` for what its config calls `lstm/kernel`.
    for parts in dict.fromkeys([_parts(tag), _parts(_CELL_SCOPE.sub("/", tag))]):
        for length in range(len(parts), 0, -1):
            for start in range(len(parts) - length + 1):
                before, after = parts[:start], parts[start + length :]
                name = parts[start : start + length]
                if name not in names and (ending := _ENDING.fullmatch(name[-1])):
                    # A layer's number is part of its name: dense_1 is not dense.
                    stem = name[-1].removesuffix("_out") if is_layer else ending[1]
                    name, after = (*name[:-1], stem), (*filter(None, [ending[2]]), *after)
                if name in names:
                    return _qualified(names[name], before, after)
    return None


def _qualified(
    subject: Subject | None, before: tuple[str, ...], after: tuple[str, ...]
) -> tuple[Subject, int] | None:
    def unexplained(parts: tuple[str, ...]) -> int:
        return sum(p.lower() not in _QUANTITY_WORDS and not _FILLERS.fullmatch(p) for p in parts)

    # What follows a name says that it is something else: kernel/Adam, weight.exp_avg.
    if subject is None or unexplained(after):
        return None
    said = {_QUANTITY_WORDS.get(part.lower()) for part in (*before, *after)} - {None}
    if subject.variable is None:
        return (subject, unexplained(before)) if said == {"activations"} else None
    if "gradients" in said:
        subject = subject._replace(quantity="gradients")
    return subject, unexplained(before)

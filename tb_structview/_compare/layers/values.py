"""What is known of each tensor while a model's ops are turned into steps."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tb_structview._analysis.results import Analysis, Site
from tb_structview._compare.layers import functions, layouts
from tb_structview._compare.layers.functions import POINTS, Samples
from tb_structview._compare.layers.layouts import Labels, Layout
from tb_structview._compare.layers.steps import Step, StepKind
from tb_structview._graph import Shape
from tb_structview._ops import OpKind
from tb_structview._portable import PortableOp

# What a rule raises for an op that is not as it expects. The op is then an unknown step.
RULE_FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Fixed(NamedTuple):
    """A tensor that does not depend on the values of the inputs."""

    numbers: tuple[Any, ...] | None = None  # Flat, or one number if all are equal.
    weights: frozenset[int] = frozenset()  # The variables that it is made of.

    @property
    def scalar(self) -> float | None:
        is_one = self.numbers and len(set(self.numbers)) == 1
        return self.numbers[0] if self.numbers and is_one and not self.weights else None


class Statistic(NamedTuple):
    """Arithmetic on a tensor and its means, which may turn out to be a norm."""

    source: Step
    samples: Samples  # With the points taken as the elements along the averaged axes.
    operands: tuple["Value", ...]  # Those without a mean in them.
    labels: Labels | None
    length: int | None  # How many elements a mean covers.
    epsilon: float = 0.0
    weights: frozenset[int] = frozenset()  # Taken to be 1 where they scale, and else 0.


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor that depends on the inputs: a function of each element of a step's result."""

    source: Step
    layout: Layout | None
    samples: Samples = POINTS
    ops: tuple[int, ...] = ()  # Those that spell the function.
    thresholds: frozenset[float] = frozenset()  # Where it may jump, unseen between two points.
    statistic: Statistic | None = None

    def laid_out(self, layout: Layout | None) -> "Value":
        return replace(self, layout=layout)


@dataclass
class Operation:
    """One op, with what is known of its operands."""

    context: "Context"
    op: int
    kind: OpKind
    portable: PortableOp
    settings: dict[str, Any]
    operands: list[Value | Fixed]

    @property
    def data(self) -> list[Value]:
        return [operand for operand in self.operands if isinstance(operand, Value)]

    @property
    def weights(self) -> frozenset[int]:
        return frozenset().union(*(o.weights for o in self.operands if isinstance(o, Fixed)))

    @property
    def site(self) -> Site | None:
        analysis = self.context.analysis
        return analysis.sites[analysis.site_of[self.op]] if self.op in analysis.site_of else None

    def shape(self, port: int = 0) -> Shape | None:
        return self.context.analysis.graph.details.shape(self.op, port)

    def step(self, kind: StepKind, operands: list[Any] | None = None, **fields: Any) -> Step:
        """It reads the op's first varying operand, unless others are given."""
        given = self.data[:1] if operands is None else operands
        inputs = [self.context.step_of(operand, self.op) for operand in given]
        return Step(kind, inputs, [self.op], **fields)

    def unknown(self) -> Step:
        analysis = self.context.analysis
        attributes = repr(dict(analysis.graph.details.attributes(self.op)))
        spec = analysis.flow.specs[self.op]
        notes = {"spelling": (analysis.graph.dialect.name, spec.identity, attributes)}
        step = self.step(StepKind.UNKNOWN, self.operands, word=spec.word, notes=notes)
        step.layers = () if self.site is None or not self.weights else (self.site.layer,)
        return step


class Context:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self._functions: dict[Step, list[Step]] = {}
        self._layers_of: dict[int, list[int]] = {}
        for index, layer in enumerate(analysis.layers):
            for variable in layer.variables:
                self._layers_of.setdefault(variable, []).append(index)

    def layers_of(self, weights: frozenset[int]) -> tuple[int, ...]:
        return tuple(sorted({self._layers_of[w][0] for w in weights if w in self._layers_of}))

    def step_of(self, operand: Value | Fixed | Step, reader: int) -> Step:
        if isinstance(operand, Step):
            return operand
        if isinstance(operand, Fixed):
            return self._leaf(operand, reader)
        if functions.agree(operand.samples, POINTS):
            return operand.source
        known = self._functions.setdefault(operand.source, [])
        for step in known:
            if functions.agree(step.samples, operand.samples) and not operand.thresholds:
                return step
        word = functions.function_word(operand.samples)
        specs = self.analysis.flow.specs
        spelled = " · ".join(dict.fromkeys(specs[op].word for op in operand.ops))
        step = Step(StepKind.FUNCTION, [operand.source], list(operand.ops), word or spelled)
        step.samples = operand.samples
        step.settings["thresholds"] = tuple(sorted(operand.thresholds - {0}))
        known.append(step)
        return step

    def _leaf(self, fixed: Fixed, reader: int) -> Step:
        if not fixed.weights:
            return Step(StepKind.CONSTANT, [], [reader], settings={"values": fixed.numbers})
        sizes = [self.analysis.variables[weight].size for weight in fixed.weights]
        count = None if None in sizes else sum(filter(None, sizes))
        step = Step(StepKind.LEARNED, [], [reader], settings={"parameters": count})
        step.layers, step.weights = self.layers_of(fixed.weights), fixed.weights
        return step


def lost(step: Step, shape: Shape | None) -> Value:
    """A result whose axes could not be followed."""
    return Value(step, layouts.unlabelled(shape))

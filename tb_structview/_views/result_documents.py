"""The documents about what runs logged. Like those of `documents.py`, they type the frontend.

    sweep/<baseline>/<metric>    SweepDocument
    curves/<graph>               CurvesDocument
    training/<graph>             TrainingDocument

`<baseline>` is a catalog id. `<metric>` is "lowest:" or "highest:" and a metric's key, in unpadded
URL-safe base64. Either may be "-", for the likeliest. A value that is not finite is null.
"""

from typing import Literal, TypeAlias, TypedDict

from tb_structview._views.documents import Problem

# Against the baseline. "within-spread": by less than seeds alone move the metric.
Effect: TypeAlias = Literal["better", "worse", "within-spread", "equal"]
Quantity: TypeAlias = Literal["weights", "gradients", "activations"]


class MetricChoice(TypedDict):
    key: str
    higher_is_better: bool


class Curve(TypedDict):
    steps: list[int]
    values: list[float | None]


class RunFinding(TypedDict):
    kind: str
    message: str
    layers: list[str]
    step: int


class SweepRun(TypedDict):
    graph: str
    name: str
    best: float | None


class RowScore(TypedDict):
    """Means over the row's runs that log the metric."""

    best: float | None
    last: float | None
    lowest: float | None  # Of the runs' best values.
    highest: float | None
    run_count: int
    difference: float | None  # From the baseline's `best`.
    effect: Effect | None
    curve: Curve  # Of the first run.


class SweepRow(TypedDict):
    """The runs of one model with one setting."""

    runs: list[SweepRun]
    is_baseline: bool
    same_model: bool  # As the baseline.
    like: str  # The run that `edit` starts from, where that is not the baseline.
    edit: str  # For the baseline, the model in brief.
    hparams: list[str]  # Those that differ from the baseline's: "lr 0.1 → 0.5".
    findings: list[RunFinding]
    fingerprint: str
    layer_kinds: list[str]
    layers: list[str]  # "name: form" for each layer, to filter by.
    parameters: int | None  # These three are as in a ModelGroup.
    least_parameters: int
    parameters_text: str
    flops: int | None
    score: RowScore | None


class SweepDocument(TypedDict):
    rows: list[SweepRow]  # The baseline's, then from the best to the worst.
    metric: MetricChoice | None
    metrics: list[MetricChoice]
    conclusion: str  # Which edit helped most, and whether seeds could explain it.
    model_count: int
    problems: list[Problem]
    notes: list[str]
    done: int  # Ask again while this is under `total`.
    total: int


class MetricCurve(MetricChoice):
    curve: Curve
    lowest: float | None
    highest: float | None


class CurvesDocument(TypedDict):
    metrics: list[MetricCurve]  # The likeliest first.


class HistogramEntry(TypedDict):
    layer: int
    quantity: Quantity
    variable: str  # Empty for activations.
    run: str  # With `tag`, as TensorBoard lists it.
    tag: str
    steps: list[int]
    low: list[float | None]
    high: list[float | None]
    mean: list[float | None]
    deviation: list[float | None]


class BoxSize(TypedDict):
    """The root mean square of a box's weights, gradients or activations at their last step."""

    box: int
    quantity: Quantity
    size: float | None


class Cost(TypedDict):
    micros: float
    allocated_bytes: int


class BoxCost(TypedDict):
    """Of a box and all inside it."""

    box: int
    forward: Cost
    backward: Cost
    update: Cost


class ProfileEntry(TypedDict):
    name: str
    step: int | None  # None for a profiler's capture, which can span several steps.
    boxes: list[BoxCost]
    total: Cost
    between: Cost  # Reshapes and plumbing between the outermost boxes.
    unplaced: Cost  # What ran under a name that no box has.


class TrainingDocument(TypedDict):
    histograms: list[HistogramEntry]
    sizes: list[BoxSize]
    findings: list[RunFinding]
    profiles: list[ProfileEntry]
    problems: list[Problem]

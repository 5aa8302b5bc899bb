"""The documents that the frontend draws. Its TypeScript types are generated from these.

The tab fetches each from `v1/<key>`, and an export embeds them under the same keys:

    catalog                      CatalogDocument
    overview                     OverviewDocument
    model/<graph>                ModelDocument
    variables/<graph>            VariablesDocument
    ops/<graph>                  OpsDocument
    attributes/<graph>/<page>    AttributesDocument
    cost/<graph>                 CostDocument, in cost_document.py
    compare/<graph>/<graph>      CompareDocument

`<graph>` is a catalog id, or `<id>~<scope>` for the model under one name scope, with the scope in
unpadded URL-safe base64. While its work is under way the tab gets 202 and a ProgressDocument; a
failure is a 4xx and an ErrorDocument. No document holds a weight's value or a local path.
"""

from typing import Literal, TypeAlias, TypedDict

OPS_PER_PAGE = 500

BoxKind: TypeAlias = Literal[
    "input",
    "output",
    "layer",  # One site of a layer. Opens to its ops.
    "ops",  # Unweighted ops: a pooling, a residual add, a Fold block. Opens to them.
    "scope",
    "section",  # Neighbours that are drawn as one box only where the window has no room for them.
    "loop",
    "cond",
    "branch",
    "loom",
    "repeat",  # Its children are steps, of which one is shown until it is unfolded.
    "step",
    "aside",  # The ops of one role outside the model. A chip, not part of the drawing.
]
# When an edge is drawn as a label on its target: a mask always, and the positions that every step
# of a repeat reads while that repeat is on screen. Data that every step reads stays an edge, which
# may run across from a stack beside the repeat.
Stub: TypeAlias = Literal["never", "always", "in-repeat", "across"]
Side: TypeAlias = Literal["a", "b", "both"]
Status: TypeAlias = Literal["same", "added", "removed", "changed", "holds-change"]


class ErrorDocument(TypedDict):
    error: str


class ProgressDocument(TypedDict):
    stage: str
    fraction: float


class CatalogGraph(TypedDict):
    id: str  # URL-safe, and the same after a reload or a restart.
    run: str
    label: str  # Tells it from the run's other graphs.
    format: str
    preferred: bool  # The one that its run opens with.
    revision: str  # Changes when its content does.


class Problem(TypedDict):
    source: str
    message: str


class CatalogDocument(TypedDict):
    graphs: list[CatalogGraph]
    problems: list[Problem]
    notes: list[str]
    scanning: bool  # More graphs may come.


class ModelGroup(TypedDict):
    """The graphs that hold one model."""

    fingerprint: str
    graphs: list[str]
    other_fingerprints: dict[str, str]  # By id: a Keras run's JSON has its own.
    layer_count: int
    parameters: int | None  # The trainable ones, or all if all are frozen.
    least_parameters: int  # The same, or a lower bound where that is unknown.
    parameters_text: str
    trainable_parameters: int | None
    all_parameters: int | None
    layer_kinds: list[str]
    layers: list[str]  # "name: form" for each layer, to filter by.
    difference: str  # One line: how it differs from the first group.


class OverviewDocument(TypedDict):
    groups: list[ModelGroup]
    problems: list[Problem]
    done: int  # Ask again while this is under `total`.
    total: int


class Box(TypedDict):
    """A box's id is its index in its document. Parents come first, and siblings in flow order."""

    key: str  # Unique, and stable for one graph, so that a link can hold it.
    parent: int | None
    kind: BoxKind
    title: str  # "word_cell"
    subtitle: str  # "LSTM 300", "35 steps, shared weights", an input's shape.
    note: str  # Stands in for the subtitle while a frame is open: "Fold", "loop", or nothing.
    path: str  # The full name of its layer or scope.
    layer: int | None
    layer_kind: str | None  # Also set on a scope that is one layer to a person, such as attention.
    parameters: int | None  # Each weight inside counted once; None where unknown.
    op_count: int  # Of the box and all inside it.
    count: int | None  # A repeat's steps or a loop's trips.
    twin: int | None  # Inside a later step of a repeat: the same box in the first step.
    device: str
    class_name: str  # Of its module, where the file tells.
    source: str  # "model.py:12"
    dtype: str  # Of its weights.
    frozen: bool  # All its weights are.
    symbol: str  # "+" for a residual sum, which is drawn as that sign alone.
    state: list[str]  # The shapes of what it hands to itself on the next trip of its loop.
    open: bool  # On the first screen of a link of version 1. Others go by `opening`.


class Edge(TypedDict):
    """Joins two boxes that have no children. The frontend lifts it to what is on screen."""

    source: int
    target: int
    shape: str  # As it leaves its source, or the loops that it leaves.
    read_shape: str  # As its target reads it, after the reshapes and slices on its way.
    stub: Stub
    carried: bool  # State, from one step of an unrolled cell to the next.
    inferred: bool
    back: bool  # Returns to an earlier box, as a loop's state does.


class Opening(TypedDict):
    """Frames to open together on the first screen, if the drawing then still fits the window."""

    boxes: list[int]
    framed: bool  # Otherwise only what they hold is drawn.
    needed: bool  # Open them even if it does not fit.
    after: int | None  # Only if the entry with this index was opened.


class LayerEntry(TypedDict):
    name: str
    kind: str
    form: str
    parameters: int | None
    site_count: int
    boxes: list[int]
    variables: list[int]  # Indices into the VariablesDocument.


class FindingEntry(TypedDict):
    kind: str
    message: str
    boxes: list[int]


class ModelDocument(TypedDict):
    format: str
    op_count: int
    parameters: int | None  # Trained or frozen.
    parameters_text: str  # For the headline: "at least 650 trainable parameters".
    trainable_parameters: int | None
    boxes: list[Box]
    edges: list[Edge]
    opening: list[Opening]  # The most informative first.
    layers: list[LayerEntry]
    findings: list[FindingEntry]
    caveats: list[str]
    warnings: list[str]
    copies: list[str]  # Name scopes that hold a copy of a model, to offer in compare.
    copy_pairs: list[list[str]]  # The scope of the original, and that of a whole copy of it.


class VariableEntry(TypedDict):
    name: str
    path: list[str]
    shape: str
    dtype: str
    size: int | None
    bytes: int | None
    role: str
    device: str
    partitions: int
    slots: list[int]
    slot_of: int | None
    layers: list[int]


class VariablesDocument(TypedDict):
    variables: list[VariableEntry]


class OpsDocument(TypedDict):
    """Every op, by column. The frontend groups them by name scope inside any box."""

    names: list[str]
    types: list[int]  # Indices into `texts`, as are shapes and devices.
    shapes: list[int]
    devices: list[int]
    texts: list[str]
    inputs: list[list[int]]
    boxes: list[int]  # The innermost box that holds each op.
    minor: list[int]  # Constants and plumbing, which are drawn only in the raw graph or on request.
    variables: dict[str, str]  # The name of the variable that an op holds, by the op's index.
    calls: dict[str, str]  # The function's name, by the name scope of each inlined call.


class OpAttributes(TypedDict):
    attributes: list[list[str]]  # Pairs of name and readable value.
    ports: list[int]  # Which output of each input it reads.
    controls: list[int]
    dtype: str
    role: str


class AttributesDocument(TypedDict):
    ops: list[OpAttributes]  # From op `page * OPS_PER_PAGE` on.


class PairedBox(TypedDict):
    """A place in the union of two drawings. An id is an index, and parents come first."""

    key: str
    parent: int | None
    a: int | None  # The box in `CompareDocument.a`.
    b: int | None
    status: Status
    open: bool


class PairedEdge(Edge):
    """Joins PairedBoxes. `shape` and `read_shape` are side A's."""

    side: Side
    shape_b: str
    read_shape_b: str
    changed: bool  # On one side only, between boxes that both sides have.


class DifferenceEntry(TypedDict):
    op_a: int | None
    op_b: int | None
    name: str
    field: str
    before: str | None
    after: str | None


class ChangeEntry(TypedDict):
    part: str
    kind: str
    message: str
    detail: str
    consequences: list[str]
    differences: list[DifferenceEntry]
    boxes: list[int]  # PairedBoxes.
    ops_a: list[int]
    ops_b: list[int]


class PairedVariable(TypedDict):
    a: int | None  # An index into that side's VariablesDocument.
    b: int | None
    status: Status


class ComparedSide(TypedDict):
    """One side's drawing, in which an edited step is taken out of its repeat."""

    boxes: list[Box]
    op_boxes: list[int]  # Stands in for `OpsDocument.boxes`.
    layers: list[LayerEntry]
    trainable_parameters: int | None


class CompareDocument(TypedDict):
    verdict: str
    same_layers: bool | None  # Only of graphs that are compared by their layers.
    reason: str
    caveats: list[str]
    has_unseen: bool  # Either file lacks something that could hide an edit.
    flops_change: str  # "+12% FLOPs". Empty for the same model, or where one side's are unknown.
    flops_text: str  # The same, with both figures and the inputs that they hold at.
    parameter_change: str  # "+50 trainable parameters"
    a: ComparedSide
    b: ComparedSide
    boxes: list[PairedBox]
    edges: list[PairedEdge]
    opening: list[Opening]  # Of PairedBoxes.
    changes: list[ChangeEntry]
    renames: list[list[str]]
    variables: list[PairedVariable]
    op_pairs: list[list[int]]

"""The documents about one graph."""

from functools import cached_property

from tb_structview._analysis.results import Analysis, Finding
from tb_structview._compare.copies import all_findings, check_copies
from tb_structview._parameters import parameters_text
from tb_structview._views.boxes import BoxTable
from tb_structview._views.cost_document import CostDocument, cost_document
from tb_structview._views.documents import (
    OPS_PER_PAGE,
    AttributesDocument,
    FindingEntry,
    ModelDocument,
    OpsDocument,
    VariablesDocument,
)
from tb_structview._views.drawing.draw import draw
from tb_structview._views.drawing.opening import opening_order
from tb_structview._views.ops import attributes_document, ops_document
from tb_structview._views.variables import variables_document

# These are shown by file format. Another framework that writes a GraphDef is shown by name.
_PLAIN_DIALECTS = ("TensorFlow", "Keras JSON")


class GraphDocuments:
    """Builds each document when it is asked for. Only the drawing is kept."""

    def __init__(self, analysis: Analysis, format: str) -> None:
        self.analysis = analysis
        self.format = format

    @cached_property
    def table(self) -> BoxTable:
        return BoxTable(self.analysis, draw(self.analysis, self.analysis.repeats))

    @property
    def page_count(self) -> int:
        return -(-len(self.analysis.graph) // OPS_PER_PAGE)

    def model(self) -> ModelDocument:
        analysis, table = self.analysis, self.table
        layer_boxes = {entry["name"]: entry["boxes"] for entry in table.layers}
        return {
            "format": self.format
            if analysis.graph.dialect.name in _PLAIN_DIALECTS
            else analysis.graph.dialect.name,
            "op_count": len(analysis.graph),
            "parameters": analysis.parameters.total.exact,
            "parameters_text": parameters_text(analysis.parameters),
            "trainable_parameters": analysis.trainable_parameters,
            "boxes": table.boxes,
            "edges": table.edges(),
            "opening": opening_order(table.drawing.root),
            "layers": table.layers,
            "findings": [self._finding(finding, layer_boxes) for finding in all_findings(analysis)],
            "caveats": list(analysis.caveats),
            "warnings": list(analysis.graph.warnings),
            "copies": table.drawing.copies,
            "copy_pairs": [
                [check.original_scope, check.scope]
                for check in check_copies(analysis)
                if check.original_scope and check.scope
            ],
        }

    def cost(self) -> CostDocument:
        return cost_document(self.table)

    def variables(self) -> VariablesDocument:
        return variables_document(self.analysis)

    def ops(self) -> OpsDocument:
        return ops_document(self.analysis, self.table.op_boxes)

    def attributes(self, page: int) -> AttributesDocument:
        return attributes_document(self.analysis, page)

    def _finding(self, finding: Finding, layer_boxes: dict[str, list[int]]) -> FindingEntry:
        if finding.ops:
            boxes = {self.table.box_of(op) for op in finding.ops}
        else:
            boxes = {box for name in finding.layers for box in layer_boxes.get(name, ())}
        return {"kind": finding.kind, "message": finding.message, "boxes": self._outermost(boxes)}

    def _outermost(self, ids: set[int]) -> list[int]:
        """An unused Loom stands for the boxes in it, if all of them are meant."""
        for loom in (box for box in self.table.drawing.boxes if box.is_unused):
            inside = {box.id for box in loom.walk() if box.pieces}
            if inside <= ids:
                ids = ids - inside | {loom.id}
        return sorted(ids)

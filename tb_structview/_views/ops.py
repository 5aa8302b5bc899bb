"""The documents that list every op."""

from tb_structview._analysis.results import Analysis
from tb_structview._ops import OpKind
from tb_structview._views.documents import OPS_PER_PAGE, AttributesDocument, OpsDocument
from tb_structview._wording import shape_text

_MINOR_KINDS = (OpKind.CONST, OpKind.NO_OP, OpKind.LOOP_RESULT, OpKind.COPY)


def ops_document(analysis: Analysis, op_boxes: list[int]) -> OpsDocument:
    graph = analysis.graph
    texts: dict[str, int] = {}

    def numbered(column: list[str]) -> list[int]:
        return [texts.setdefault(text, len(texts)) for text in column]

    shapes = [graph.details.shape(op) for op in range(len(graph))]
    for op, variable in graph.variables.items():
        shapes[op] = variable.shape  # The op's own may be that of a handle.
    shape_texts = {shape: "" if shape is None else shape_text(shape) for shape in set(shapes)}
    passed = analysis.flow.passed
    return {
        "names": graph.names,
        "types": numbered(graph.types),
        "shapes": numbered([shape_texts[shape] for shape in shapes]),
        "devices": numbered([graph.details.device(op) for op in range(len(graph))]),
        "texts": list(texts),
        "inputs": [list(sources) for sources in graph.inputs],
        "boxes": op_boxes,
        "minor": [
            op
            for op, kind in enumerate(analysis.flow.kinds)
            if op in passed or kind in _MINOR_KINDS
        ],
        "variables": {str(op): variable.name for op, variable in graph.variables.items()},
        "calls": {graph.names[op]: function for op, function in sorted(graph.calls.items())},
    }


def attributes_document(analysis: Analysis, page: int) -> AttributesDocument:
    graph = analysis.graph
    return {
        "ops": [
            {
                "attributes": [list(pair) for pair in graph.details.shown_attributes(op).items()],
                "ports": [tensor.port for tensor in graph.operands(op)],
                "controls": list(graph.controls.get(op, ())),
                "dtype": graph.details.dtype(op) or "",
                "role": analysis.roles[op].value,
            }
            for op in range(len(graph))[page * OPS_PER_PAGE : (page + 1) * OPS_PER_PAGE]
        ]
    }

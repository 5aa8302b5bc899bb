"""What a box says besides its title: its class, its source line, its weights' types, its state."""

from tb_structview._analysis.results import Analysis
from tb_structview._graph import WEIGHT_ROLES, Tensor, VariableRole
from tb_structview._names import last_part, parent_scope
from tb_structview._ops import OpKind
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._wording import shape_text

_SYMBOLS = {OpKind.ADD: "+", OpKind.ADD_MANY: "+", OpKind.MUL: "×"}


def class_name(analysis: Analysis, box: DrawnBox) -> str:
    """A repeat goes by the class of its steps, not that of their list."""
    graph = analysis.graph
    if not graph.module_classes:
        return ""
    step = box.children[0] if box.kind == "repeat" else box
    path, separator = step.path, graph.dialect.scope_separator
    scope = path.replace(separator, "/")
    # The step "block.0.layer" is the module "block.0", which holds only that list.
    if step.kind == "step" and not last_part(scope).isdecimal() and separator in step.title:
        scope = parent_scope(scope)
    return graph.module_classes.get(scope, "") if path else ""


def source_line(analysis: Analysis, box: DrawnBox) -> str:
    """Where its main op was called, as "model.py:12"."""
    found = box.pieces and box.ops and analysis.graph.source_lines.get(box.pieces[0].anchor)
    return f"{found.file}:{found.line}" if found else ""


def weight_types(analysis: Analysis, layers: frozenset[int]) -> tuple[str, bool]:
    """The dtypes of their weights, and whether all of them are frozen."""
    weights = [
        variable
        for layer in layers
        for index in analysis.layers[layer].variables
        if (variable := analysis.variables[index]).role in WEIGHT_ROLES
    ]
    dtypes = ", ".join(sorted({weight.dtype for weight in weights if weight.dtype}))
    return dtypes, {weight.role for weight in weights} == {VariableRole.FROZEN}


def symbol(analysis: Analysis, box: DrawnBox) -> str:
    """The sign for a lone op that joins two paths between layers, as a residual sum does."""
    if box.kind != "ops" or len(box.pieces) != 1 or not analysis.sites:
        return ""
    (piece,) = box.pieces
    is_join = len(piece.ops) == 1 and len(piece.sources) > 1
    return _SYMBOLS.get(analysis.flow.kinds[piece.anchor], "") if is_join else ""


def tensor_shape(analysis: Analysis, tensor: Tensor) -> str:
    flow = analysis.flow
    is_list = flow.kinds[tensor.op] in (OpKind.LIST_WRITE, OpKind.PUSH)
    if is_list and (written := flow.operand(tensor.op, "value")) is not None:
        # The result is only a handle to a list of tensors.
        tensor = next(operand for operand in flow.operands(tensor.op) if operand.op == written)
    shape = analysis.graph.details.shape(*tensor)
    return "" if shape is None else shape_text(shape)

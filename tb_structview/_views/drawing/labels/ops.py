"""Names a box of unweighted ops as a person would."""

from tb_structview._analysis.data_flow import PASSING_KINDS
from tb_structview._analysis.naming import authors_name, is_flatten, letters
from tb_structview._analysis.results import Analysis
from tb_structview._layer_wording import layer_text
from tb_structview._names import parent_scope
from tb_structview._ops import ACTIVATIONS, OpKind
from tb_structview._views.drawing.elements import DrawnBox

_MAX_LISTED_TYPES = 3
_WORDS = {OpKind.ATTENTION: "attention", OpKind.CHOICE: "choose branch"}


def label_ops(analysis: Analysis, box: DrawnBox) -> None:
    """The author's name is the title where there is one, with what the ops do below it."""
    ops = [op for piece in box.pieces for op in piece.ops]
    names = analysis.graph.names
    description = describe_ops(analysis, ops, box.ops)
    box.path = box.path or (names[ops[0]] if len(ops) == 1 else parent_scope(names[ops[-1]]))
    name = box.title or authors_name(analysis, ops[-1])
    box.title = name or description
    if name and description.startswith(f"{name} ") and len(ops) == 1:
        box.title = description  # "dropout 0.1" says all that the name "dropout" does.
    elif name and not (letters(name) == letters(description) and description.isalpha()):
        box.subtitle = description


def changes_resolution(analysis: Analysis, op: int) -> bool:
    graph, kind = analysis.graph, analysis.flow.kinds[op]
    stride = kind is OpKind.CONV and graph.dialect.settings(graph, op).get("stride")
    is_strided = isinstance(stride, tuple) and set(stride) != {1}
    return is_strided or kind in (OpKind.POOL, OpKind.RESIZE)


def describe_ops(analysis: Analysis, ops: list[int], with_constants: list[int]) -> str:
    flow = analysis.flow
    main = [op for op in ops if flow.kinds[op] not in PASSING_KINDS] or ops
    present = {flow.kinds[op] for op in with_constants}
    if len(main) > 1 and (idiom := _idiom([flow.kinds[op] for op in main], present)):
        return idiom
    examples = {flow.specs[op].identity: op for op in main}
    words = list(dict.fromkeys(op_word(analysis, op) for op in examples.values()))
    return " · ".join(words[:_MAX_LISTED_TYPES]) + (" …" if words[_MAX_LISTED_TYPES:] else "")


def _idiom(main: list[OpKind], present: set[OpKind]) -> str:
    if OpKind.ATTENTION in main or (OpKind.SOFTMAX in main and main.count(OpKind.MATMUL) > 1):
        return "attention"
    if main.count(OpKind.SIGMOID) > 1 and OpKind.MUL in main:
        return "gates"
    if OpKind.UNIFORM_NOISE in present and present & {OpKind.FLOOR, OpKind.GREATER_EQUAL}:
        return "dropout"
    if present & {OpKind.NORMAL_NOISE, OpKind.NOISE_LIKE} and OpKind.ADD in main:
        return "sample from normal"
    if set(main) == {OpKind.GREATER_EQUAL, OpKind.SELECT}:
        return "length mask"
    return "gelu" if OpKind.ERF in present else ""


def op_word(analysis: Analysis, op: int) -> str:
    graph, spec = analysis.graph, analysis.flow.specs[op]
    if spec.kind is OpKind.DROPOUT:
        rate = graph.dialect.settings(graph, op).get("rate")
        return f"dropout {rate:.3g}" if isinstance(rate, float) else "dropout"
    if op in graph.declared_layers:
        return layer_text(graph.declared_layers[op].spec)
    if spec.kind in ACTIVATIONS:
        return spec.word
    if is_flatten(analysis, op):
        return "flatten"
    word = _WORDS.get(spec.kind) or "".join(
        part[:1].upper() + part[1:] for part in spec.word.split("_")
    )
    window = spec.kind is OpKind.POOL and graph.dialect.settings(graph, op).get("window")
    return f"{word} {'×'.join(map(str, window))}" if isinstance(window, tuple) else word

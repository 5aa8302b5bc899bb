"""Names a box of unweighted ops as a person would."""

import re

from tb_structview._analysis.results import Analysis
from tb_structview._layer_wording import layer_text
from tb_structview._names import last_part, parent_scope
from tb_structview._views.drawing import op_tables
from tb_structview._views.drawing.elements import DrawnBox
from tb_structview._views.drawing.names import stem
from tb_structview._views.drawing.op_tables import plain_type, short_type

_MAX_LISTED_TYPES = 3
ATTENTION = "attention"

_NOT_LETTERS = re.compile(r"[^a-z]+")


def label_ops(analysis: Analysis, box: DrawnBox) -> None:
    """The author's name is the title where there is one, with what the ops do below it."""
    ops = [op for piece in box.pieces for op in piece.ops]
    names = analysis.graph.names
    description = describe_ops(analysis, ops, box.ops)
    box.path = box.path or (names[ops[0]] if len(ops) == 1 else parent_scope(names[ops[-1]]))
    name = box.title or authors_name(analysis, ops[-1])
    if not name:
        box.title = description
    else:
        box.title = name
        box.subtitle = (
            "" if _letters(name) == _letters(description) and description.isalpha() else description
        )


def describe_ops(analysis: Analysis, ops: list[int], all_ops: list[int]) -> str:
    types = analysis.flow.types
    main = [op for op in ops if plain_type(types[op]) not in op_tables.MOVERS] or ops
    if len(main) > 1:
        idiom = _idiom(
            [plain_type(types[op]) for op in main], {plain_type(types[op]) for op in all_ops}
        )
        if idiom:
            return idiom
    examples = {types[op]: op for op in main}
    words = list(dict.fromkeys(_word(analysis, op) for op in examples.values()))
    if len(words) <= _MAX_LISTED_TYPES:
        return " · ".join(words)
    return " · ".join(words[:_MAX_LISTED_TYPES]) + " …"


def _idiom(main: list[str], present: set[str]) -> str:
    if present & op_tables.FUSED_ATTENTION:
        return ATTENTION
    if "softmax" in main and sum(op_type in op_tables.PRODUCTS for op_type in main) > 1:
        return ATTENTION
    if main.count("sigmoid") > 1 and "mul" in main:
        return "gates"
    if present & op_tables.RANDOM_MASKS and present & op_tables.MASK_THRESHOLDS:
        return "dropout"
    if present & op_tables.NORMAL_NOISE and "add" in main:
        return "sample from normal"
    if set(main) == {"greaterequal", "select"}:
        return "length mask"
    if "erf" in present or "erfc" in present:
        return "gelu"
    return ""


def _word(analysis: Analysis, op: int) -> str:
    graph = analysis.graph
    if op in graph.declared_layers:
        return layer_text(graph.declared_layers[op].spec)
    op_type = analysis.flow.types[op]
    plain = plain_type(op_type)
    if plain in op_tables.ACTIVATIONS:
        return short_type(op_type).lower()
    if plain in op_tables.FUSED_ATTENTION:
        return ATTENTION
    if plain == "reshape" and "flatten" in graph.names[op].lower():
        return "flatten"
    word = op_tables.WORDS.get(plain) or "".join(
        part[:1].upper() + part[1:] for part in short_type(op_type).split("_")
    )
    return f"{word} {_window(analysis, op)}".strip() if "pool" in plain else word


def _window(analysis: Analysis, op: int) -> str:
    attributes = analysis.graph.details.attributes(op)
    for key in op_tables.WINDOW_ATTRIBUTES:
        sizes = attributes.get(key)
        if isinstance(sizes, tuple):
            if key == "ksize":  # It has an entry for the batch and one for the channels.
                channels_first = str(attributes.get("data_format", "")).startswith("NC")
                sizes = sizes[2:] if channels_first else sizes[1:-1]
            return "×".join(map(str, sizes))
    return ""


def authors_name(analysis: Analysis, op: int) -> str:
    """The op's name, unless a framework made it up from the op's type."""
    graph = analysis.graph
    name = last_part(graph.names[op])
    if op in graph.declared_layers:
        return name
    letters, type_letters = _letters(stem(name)), _letters(short_type(graph.types[op]))
    is_automatic = (
        type_letters.startswith(letters.removesuffix("d"))  # "MaxPool2d" is a MaxPool.
        or (name[:1].isupper() and letters in _letters(graph.types[op]))
        or letters in op_tables.AUTOMATIC_NAMES
        or plain_type(stem(name)) in op_tables.HELPER_SCOPES
    )
    return "" if is_automatic else name


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text.lower())

"""Tells the names that an author chose from those that a framework made up."""

import re

from tb_structview._analysis.results import Analysis
from tb_structview._names import last_part
from tb_structview._ops import ACTIVATIONS, OpKind

_AUTOMATIC_SUFFIX = re.compile(r"(?<=.)(?:_\d+)+$")
_NOT_LETTERS = re.compile(r"[^a-z]+")


def stem(name: str) -> str:
    """The name without the numbers that a framework adds to keep it unique."""
    return _AUTOMATIC_SUFFIX.sub("", name) if name[-1:].isdecimal() else name


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text.lower())


def authors_name(analysis: Analysis, op: int) -> str:
    """The op's own name: "logits", but nothing for "MatMul_3"."""
    graph = analysis.graph
    name = last_part(graph.names[op])
    if op in graph.declared_layers:
        return name
    habits, own = graph.dialect.naming, letters(stem(name))
    op_type = letters(graph.types[op].rpartition("::")[2])
    is_automatic = (
        op_type.startswith(own.removesuffix("d"))  # "MaxPool2d" is a MaxPool.
        or (name[:1].isupper() and own in op_type)
        or own in habits.op_names
        or own in habits.helper_scopes
    )
    return "" if is_automatic else name


def is_library_scope(analysis: Analysis, scope: str) -> bool:
    """Whether a library function opened it, as `tf.nn.moments` or an activation does."""
    dialect, word = analysis.graph.dialect, letters(last_part(scope))
    return word in dialect.naming.helper_scopes or any(
        word == letters(op_type.rpartition("::")[2])
        for kind in ACTIVATIONS
        for op_type in dialect.table.kinds.get(kind, "").split()
    )


def region_title(analysis: Analysis, name: str) -> str:
    """The author's part of a loop's or cond's scope: "rnn" of "encoder/rnn/while"."""
    habits = analysis.graph.dialect.naming
    parts = [part for part in name.split("/") if stem(part) not in habits.region_scopes]
    parts = parts or [last_part(name)]
    return "/".join(parts[-2:] if stem(parts[-1]) in habits.loop_functions else parts[-1:])


def is_flatten(analysis: Analysis, op: int) -> bool:
    """Only its name or its type tells it from any other reshape."""
    graph = analysis.graph
    is_reshape = analysis.flow.kinds[op] is OpKind.RESHAPE
    return is_reshape and "flatten" in f"{graph.names[op]} {graph.types[op]}".lower()
